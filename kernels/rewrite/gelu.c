/* There are too many ways to write gelu to list them. So a small expression of one tensor, made only of
 * smooth formulas, is evaluated at some points: two such functions that agree at all of them are the same. */
#include "kernels/rewrite/rewrite.h"

#include <math.h>

enum { MOST_PARTS = 24 };

static const double points[] = {-4.5,   -2.75, -1.625, -0.875, -0.3125, 0.125,
                                0.5625, 1.125, 1.875,  3.25,   6,       40};

struct expression {
    struct part {
        struct node *node;
        int readers; /* within the expression */
        double value;
    } parts[MOST_PARTS];
    int count;
    bool has_tanh, has_erf;
    bool x_is_a_view; /* otherwise what reads a view is x */
};

static bool is_constant(struct node *node) {
    return node_source(node)->is.kind == NODE_CONSTANT;
}

static double constant_of(struct node *node) {
    const struct node_identity *is = &node_source(node)->is;
    return number_load(is->dtype, &is->bits).real;
}

static bool is_smooth(const struct node *node) {
    if (node->is.kind != NODE_MAP || node->is.serial) return false;
    switch (node->is.formula) {
    case F_ADD:
    case F_SUBTRACT:
    case F_MULTIPLY:
    case F_SQUARE:
    case F_ERF:
    case F_TANH: return true;
    case F_DIVIDE:
    case F_POW: return is_constant(node->in[1]);
    default: return false;
    }
}

/* A bias is added by a smooth formula too, but to something else than a constant or a part. */
static bool reads_a_view(const struct node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (node->in[i]->is.kind == NODE_VIEW && !is_constant(node->in[i])) return true;
    return false;
}

static struct part *find_part(struct expression *e, const struct node *node) {
    for (struct part *part = e->parts; part < e->parts + e->count; part++)
        if (part->node == node) return part;
    return NULL;
}

/* Lists the parts with their inputs first, so x is the first of all. False if there is a second such leaf. */
static bool collect(struct expression *e, struct node *node, int depth) {
    struct part *known = find_part(e, node);
    if (known) known->readers++;
    if (known || is_constant(node)) return true;
    bool is_leaf = !is_smooth(node) || (!e->x_is_a_view && reads_a_view(node));
    if (depth == MOST_PARTS || (is_leaf && e->count)) return false;
    for (int i = 0; !is_leaf && i < node->input_count; i++)
        if (!collect(e, node->in[i], depth + 1)) return false;
    if (e->count == MOST_PARTS) return false;
    e->has_tanh |= !is_leaf && node->is.formula == F_TANH;
    e->has_erf |= !is_leaf && node->is.formula == F_ERF;
    e->parts[e->count++] = (struct part){node, 1};
    return true;
}

static double apply(enum formula formula, const struct number *operands, int count) {
    struct number result = number_from_real(NAN);
    formula_apply(formula, operands, count, &result, &(struct error){0});
    return result.real;
}

static double evaluate(struct expression *e, double x) {
    e->parts->value = x;
    for (struct part *part = e->parts + 1; part < e->parts + e->count; part++) {
        struct number operands[FORMULA_ARITY];
        for (int i = 0; i < part->node->input_count; i++) {
            struct node *input = part->node->in[i];
            operands[i] =
                number_from_real(is_constant(input) ? constant_of(input) : find_part(e, input)->value);
        }
        part->value = apply(part->node->is.formula, operands, (int)part->node->input_count);
    }
    return e->parts[e->count - 1].value;
}

/* The constants were rounded to the dtype, so the values may differ by as much. */
static bool agrees_with(struct expression *e, enum formula formula, enum dtype dtype) {
    double within = dtype == DT_BF16 ? 0x1p-9 : dtype == DT_F16 ? 0x1p-12 : 0x1p-24;
    for (size_t i = 0; i < COUNT(points); i++) {
        struct number x = number_from_real(points[i]);
        if (!(fabs(evaluate(e, points[i]) - apply(formula, &x, 1)) <= within * fabs(points[i]))) return false;
    }
    return true;
}

static struct node *as_gelu(const struct rewriter *r, struct node *node, bool x_is_a_view) {
    struct expression e = {.x_is_a_view = x_is_a_view};
    enum dtype dtype = node->is.dtype;
    if (!dtype_is_float(dtype) || dtype == DT_F64 || !collect(&e, node, 0) || e.has_tanh == e.has_erf)
        return NULL;
    for (int i = 1; i < e.count - 1; i++)
        if (rewriter_readers(r, e.parts[i].node) != e.parts[i].readers) return NULL;
    enum formula formula = e.has_erf ? F_GELU : F_GELU_TANH;
    return agrees_with(&e, formula, dtype) ? graph_map(formula, e.parts->node, NULL, NULL) : NULL;
}

struct node *rewrite_gelu(const struct rewriter *r, struct node *node) {
    if (!node->graph->has_formula[F_ERF] && !node->graph->has_formula[F_TANH]) return NULL;
    struct node *gelu = as_gelu(r, node, false);
    return gelu ? gelu : as_gelu(r, node, true);
}
