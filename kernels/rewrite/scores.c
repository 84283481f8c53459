#include "kernels/rewrite/scores.h"

#include "kernels/graph/padding.h"
#include "kernels/rewrite/triangle.h"
#include "kernels/routines/routines.h"

#include <assert.h>

enum { MOST_STEPS = 12 };

#define ABSORBING (-1e30) /* a score that is added to this changes nothing in float32 */

struct reader {
    const struct rewriter *r;
    struct scores *scores;
    bool is_masked;
    bool nearly_causal; /* the only mask is causal, but with a finite number in place of -inf */
};

static bool is_map(const struct node *node, enum formula formula) {
    return node && node->is.kind == NODE_MAP && node->is.formula == formula;
}

static bool is_float_cast(const struct node *node) {
    return node->is.kind == NODE_CAST && dtype_is_float(node->is.dtype) &&
           dtype_is_float(node->in[0]->is.dtype);
}

/* NaN if it is no constant. */
static double constant_of(struct node *node) {
    const struct node *source = node_source(node);
    return source->is.kind == NODE_CONSTANT ? number_load(source->is.dtype, &source->is.bits).real : NAN;
}

struct node *scaled_input(const struct node *node, double *factor) {
    for (int i = 0; is_map(node, F_MULTIPLY) ? i < 2 : is_map(node, F_DIVIDE) && i < 1; i++) {
        double constant = constant_of(node->in[!i]);
        if (!isnormal(constant)) continue;
        *factor *= is_map(node, F_DIVIDE) ? 1 / constant : constant;
        return node->in[i];
    }
    return NULL;
}

struct node *without_repeats(struct node *x) {
    assert(x);
    if (x->is.kind == NODE_CAST) return graph_cast(without_repeats(x->in[0]), x->is.dtype);
    struct view view = view_of(x);
    for (int axis = 0; axis < view.shape.rank; axis++)
        if (!view.layout.stride[axis]) view.shape.dim[axis] = 1;
    return view_node(&view);
}

/* What the node is all of, behind reshapes and the casts that only it reads; NULL if it is a part. */
static struct node *origin(const struct rewriter *r, struct node *node) {
    struct view view = view_of(node);
    if (!view_is_whole(&view)) return NULL;
    bool passes_on = is_float_cast(view.source) || is_map(view.source, F_STOP_GRADIENT);
    return passes_on && rewriter_readers(r, node) == 1 ? origin(r, view.source->in[0]) : view.source;
}

static struct node *origin_with_readers(const struct rewriter *r, struct node *node, int readers) {
    node = origin(r, node);
    return node && rewriter_readers(r, node) == readers ? node : NULL;
}

/* Steps behind the filling of padding along an axis, counted from the end. Returns its count, or NULL. */
static struct node *behind_padding(const struct rewriter *r, struct node **node, int from_end) {
    struct node *filled = origin_with_readers(r, *node, 1);
    int axis = filled ? (int)filled->is.shape.rank - from_end : -1;
    struct node *count = axis < 0 ? NULL : padding_count_behind(filled, axis);
    if (count) *node = filled->in[1];
    return count;
}

/* The x of `x op reduction(x)`, where the reduction is along rows of that length. */
static struct node *beside_its_reduction(const struct rewriter *r, const struct node *node, enum formula op,
                                         enum formula reduction, int64_t length, const struct node *count) {
    if (!is_map(node, op) || node->is.shape.rank < 2 || node_row_length(node) != length) return NULL;
    struct node *x = origin_with_readers(r, node->in[0], 2);
    struct view spread = view_of(node->in[1]);
    if (spread.layout.stride[spread.shape.rank - 1]) return NULL;
    spread.shape.rank--;
    struct node *reduced = origin_with_readers(r, view_node(&spread), 1);
    if (!reduced || reduced->is.kind != NODE_REDUCE || reduced->is.formula != reduction ||
        reduced->is.inner != 1)
        return NULL;
    while (reduced->in[0]->is.kind == NODE_REDUCE && reduced->in[0]->is.chunk < reduced->in[0]->is.extent)
        reduced = reduced->in[0];
    struct node *terms = reduced->in[0];
    if (count && (node_row_length(terms) != length || behind_padding(r, &terms, 1) != count)) return NULL;
    return reduced->is.extent == length && origin(r, terms) == x ? x : NULL;
}

/* The quotient that gives the weights. Exporters clear the rows that saw no key afterwards, either by
 * where(isnan(p), 0, p) or by a condition for each row. */
static struct node *behind_clearing(const struct rewriter *r, struct node *weights, struct scores *scores) {
    struct node *last = origin_with_readers(r, weights, 1);
    if (!is_map(last, F_WHERE) || !node_is_zero(last->in[1])) return last;
    struct node *rows = without_repeats(last->in[0]), *test = origin_with_readers(r, last->in[0], 1),
                *p = origin_with_readers(r, last->in[2], 2);
    if (last->is.shape.rank > 1 && node_row_length(rows) == 1 &&
        node_row_length(last) == node_row_length(weights)) {
        struct shape shape = last->is.shape;
        shape.dim[shape.rank - 1] = 1;
        scores->cleared = view_broadcast(rows, &shape);
        return origin_with_readers(r, last->in[2], 1);
    }
    if (!p || !is_map(test, F_ISNAN) || origin(r, test->in[0]) != p) return NULL;
    scores->form.strict = false;
    return is_float_cast(p) ? origin_with_readers(r, p->in[0], 1) : p;
}

static struct node *softmax_input(const struct rewriter *r, struct node *weights, struct scores *scores) {
    int64_t length = node_row_length(weights);
    const struct node *count = scores->key_count;
    struct node *powers =
        beside_its_reduction(r, behind_clearing(r, weights, scores), F_DIVIDE, F_ADD, length, count);
    if (!is_map(powers, F_EXP)) return NULL;
    return beside_its_reduction(r, origin_with_readers(r, powers->in[0], 1), F_SUBTRACT, F_MAXIMUM, length,
                                count);
}

/* Masks have the scores' rank. Each operand is broadcast only as far as the others need. */
static struct node *map_masks(enum formula formula, struct node *a, struct node *b, struct node *c) {
    struct shape shape;
    shape_broadcast(&a->is.shape, &b->is.shape, &shape);
    return graph_map(formula, view_broadcast(a, &shape), view_broadcast(b, &shape),
                     c ? view_broadcast(c, &shape) : NULL);
}

static struct node *number_like(const struct node *like, double value) {
    return graph_number(like->graph, number_from_real(value), (struct reading){like->is.dtype});
}

static bool keeps_or_absorbs(double fill, enum dtype dtype) {
    return fill == -INFINITY || (fill <= ABSORBING && dtype != DT_F64);
}

/* Notes a mask. If it has a triangle, it leaves the lower scores alone, and changes the upper ones by or to
 * `hidden`. Returns whether the causal rule does all that it does. */
static bool note_mask(struct reader *reader, const struct node *step, const struct triangle *triangle,
                      double hidden) {
    const int64_t *dim = step->is.shape.dim + step->is.shape.rank - 2;
    bool causal = triangle && triangle->diagonal == dim[1] - dim[0] &&
                  reader->scores->query_count == reader->scores->key_count &&
                  (!reader->scores->key_count || dim[0] == dim[1]);
    /* Where each query sees some key, no score could make up for so much. */
    double hopeless = step->is.dtype == DT_F16 ? -6e4 : -9e8;
    reader->nearly_causal = causal && !reader->is_masked && dim[1] >= dim[0] && hidden <= hopeless;
    reader->is_masked = true;
    reader->scores->shape = step->is.shape;
    reader->scores->form.causal |= causal && hidden == -INFINITY;
    return causal && hidden == -INFINITY;
}

/* where(condition == wanted, scores, fill) */
static bool keep(struct reader *reader, const struct node *step, struct node *condition, bool wanted,
                 double fill) {
    struct scores *s = reader->scores;
    struct triangle t;
    if (s->form.causal && fill != -INFINITY) return false;
    condition = without_repeats(condition);
    bool is_triangle = triangle_behind(condition, &t) && t.lower == wanted && t.upper != wanted;
    if (note_mask(reader, step, is_triangle ? &t : NULL, fill)) return true;
    if (!wanted) condition = graph_map(F_LOGICAL_NOT, condition, NULL, NULL);
    if (s->mask && s->mask->is.dtype != DT_BOOL) {
        s->mask =
            graph_cast(s->mask, GREATER(dtype_widened(s->mask->is.dtype), dtype_widened(step->is.dtype)));
        s->mask = map_masks(F_WHERE, condition, s->mask, number_like(s->mask, fill));
        return keeps_or_absorbs(fill, step->is.dtype);
    }
    if (s->mask && s->form.fill != fill) return false;
    s->mask = s->mask ? map_masks(F_LOGICAL_AND, s->mask, condition, NULL) : condition;
    s->form.fill = fill;
    return true;
}

/* The same, for each of the conditions that it joins, since one may be the causal rule. */
static bool keep_each(struct reader *reader, const struct node *step, struct node *condition, bool wanted,
                      double fill) {
    const struct node *both = node_source(condition);
    bool joins = wanted ? is_map(both, F_LOGICAL_AND) || is_map(both, F_BITWISE_AND)
                        : is_map(both, F_LOGICAL_OR) || is_map(both, F_BITWISE_OR);
    struct view parts[2] = {view_of(condition), view_of(condition)};
    for (int i = 0; joins && i < 2; i++) {
        struct view input = view_of(both->in[i]);
        joins = view_compose(&parts[i], &input);
    }
    if (!joins || fill != -INFINITY) return keep(reader, step, condition, wanted, fill);
    return keep(reader, step, view_node(&parts[0]), wanted, fill) &&
           keep(reader, step, view_node(&parts[1]), wanted, fill);
}

static bool add(struct reader *reader, const struct node *step, struct node *term, bool subtracts) {
    struct scores *s = reader->scores;
    struct triangle t;
    term = without_repeats(term);
    bool is_triangle = triangle_behind(term, &t) && t.lower == 0;
    if (note_mask(reader, step, is_triangle ? &t : NULL, !is_triangle ? 0 : subtracts ? -t.upper : t.upper))
        return true;
    if (subtracts) term = graph_map(F_NEGATIVE, term, NULL, NULL);
    if (!s->mask) return s->mask = term, true;
    bool keeps = s->mask->is.dtype == DT_BOOL;
    if (keeps && !keeps_or_absorbs(s->form.fill, step->is.dtype)) return false;
    term = graph_cast(term, GREATER(dtype_widened(s->mask->is.dtype), dtype_widened(term->is.dtype)));
    if (keeps) s->mask = map_masks(F_WHERE, s->mask, number_like(term, 0), number_like(term, s->form.fill));
    s->mask = map_masks(F_ADD, graph_cast(s->mask, term->is.dtype), term, NULL);
    s->form.fill = -INFINITY;
    return true;
}

/* A scale that follows a mask would scale that too, which only -inf does not feel. */
static bool scale_by(struct reader *reader, const struct node *step, struct node *operand) {
    struct scores *s = reader->scores;
    double factor = 1;
    if (scaled_input(step, &factor)) {
        s->form.factor *= factor;
        return !reader->is_masked ||
               (factor > 0 && s->form.fill == -INFINITY && (!s->mask || s->mask->is.dtype == DT_BOOL));
    }
    operand = without_repeats(operand);
    if (node_count(operand) != 1 || s->scale || reader->is_masked) return false;
    s->scale = graph_widen(view_reshape(operand, RANK_ZERO));
    if (is_map(step, F_DIVIDE)) s->scale = graph_map(F_RECIPROCAL, s->scale, NULL, NULL);
    return true;
}

/* Applies a step whose input `from` is the scores. */
static bool apply(struct reader *reader, const struct node *step, int from) {
    if (step->is.kind == NODE_CAST) return true;
    if (is_map(step, F_MULTIPLY) || is_map(step, F_DIVIDE)) return scale_by(reader, step, step->in[!from]);
    if (step->is.shape.rank < 2 || node_row_length(step) != node_row_length(reader->scores->product->in[1]) ||
        (reader->is_masked && !shape_equal(&step->is.shape, &reader->scores->shape)))
        return false;
    if (!is_map(step, F_WHERE)) return add(reader, step, step->in[!from], is_map(step, F_SUBTRACT));
    double fill = constant_of(step->in[3 - from]);
    return fill < INFINITY && keep_each(reader, step, step->in[0], from == 1, fill);
}

static bool may_take_scores(const struct node *step, int input) {
    if (is_map(step, F_WHERE)) return input > 0;
    if (is_map(step, F_ADD) || is_map(step, F_MULTIPLY)) return true;
    return !input && (is_map(step, F_SUBTRACT) || is_map(step, F_DIVIDE) || is_float_cast(step));
}

/* Finds a way back to a product, and then applies the steps in their order. */
static bool read_back(struct reader *reader, const struct node *step, int depth) {
    if (!step || depth == MOST_STEPS) return false;
    if ((reader->scores->product = matmul_behind(step))) return true;
    for (int i = 0; i < step->input_count && !reader->scores->product; i++)
        if (may_take_scores(step, i) &&
            read_back(reader, origin_with_readers(reader->r, step->in[i], 1), depth + 1))
            return apply(reader, step, i);
    return false;
}

bool scores_behind(const struct rewriter *r, struct node *weights, struct scores *scores) {
    int64_t length = node_row_length(weights);
    struct node *keys = behind_padding(r, &weights, 1),
                *queries = keys ? behind_padding(r, &weights, 2) : NULL;
    *scores = (struct scores){.form = {1, -INFINITY, .strict = true}, .query_count = queries, keys};
    struct node *x = node_row_length(weights) == length ? softmax_input(r, weights, scores) : NULL;
    if (!x) return false;
    struct reader reader = {r, scores};
    scores->shape = origin(r, weights)->is.shape;
    if (!read_back(&reader, x, 0) || node_row_length(scores->product->in[1]) != node_row_length(weights))
        return false;
    if (reader.nearly_causal) {
        scores->mask = NULL;
        scores->form =
            (struct attention_form){scores->form.factor, -INFINITY, .causal = true, .strict = true};
    }
    return true;
}
