#include "kernels/rewrite/triangle.h"

#include <math.h>

enum { MOST_VISITS = 64, GREATEST_EXACT = 1 << 24 };

/* What is known of a matrix. A constant is a ramp with no slopes. */
struct pattern {
    enum { UNKNOWN, RAMP, STEP } kind;
    struct number sides[2]; /* a step's lower and upper value; both are a ramp's first element */
    double down, across;    /* a ramp's slopes */
    int64_t diagonal;       /* a step's */
};

static struct pattern ramp(struct number first, double down, double across) {
    return (struct pattern){RAMP, {first, first}, down, across};
}

static bool is_sloped(struct pattern p) {
    return p.down != 0 || p.across != 0;
}

/* A ramp is followed only while its dtype holds every element exactly. */
static struct pattern exact_ramp(const struct view *view, double first, double down, double across) {
    enum dtype dtype = view->source->is.dtype;
    double tall = down * (double)(view->shape.dim[0] - 1), wide = across * (double)(view->shape.dim[1] - 1);
    bool wraps = dtype_table[dtype].kind == KIND_UNSIGNED && first + fmin(tall, 0) + fmin(wide, 0) < 0;
    bool is_whole = first == rint(first) && down == rint(down) && across == rint(across);
    if (dtype_size(dtype) < 4 || wraps || !is_whole || fabs(first) + fabs(tall) + fabs(wide) > GREATEST_EXACT)
        return (struct pattern){UNKNOWN};
    return ramp(number_from_whole((int64_t)first), down, across);
}

static struct pattern compared(struct pattern a, struct pattern b, unsigned relations) {
    double slope = a.across - b.across, gap = a.sides->real - b.sides->real;
    bool if_below = relations & RELATION_BELOW, if_at = relations & RELATION_AT,
         if_above = relations & RELATION_ABOVE;
    if (fabs(slope) != 1 || a.down - b.down != -slope || if_below == if_above || !(fabs(gap) < INT32_MAX) ||
        gap != rint(gap))
        return (struct pattern){UNKNOWN};
    bool lower = slope > 0 ? if_below : if_above;
    return (struct pattern){STEP,
                            {number_from_bool(lower), number_from_bool(!lower)},
                            .diagonal = (int64_t)(-gap * slope) - (if_at != lower)};
}

static struct pattern from_ramps(const struct view *view, const struct pattern *in) {
    const struct node *node = view->source;
    struct pattern a = in[0], b = in[node->input_count - 1];
    double x = a.sides->real, y = b.sides->real;
    if (a.kind != RAMP || b.kind != RAMP) return (struct pattern){UNKNOWN};
    switch (node->is.kind == NODE_CAST ? F_COPY : node->is.formula) {
    case F_COPY: return exact_ramp(view, x, a.down, a.across);
    case F_ADD: return exact_ramp(view, x + y, a.down + b.down, a.across + b.across);
    case F_SUBTRACT: return exact_ramp(view, x - y, a.down - b.down, a.across - b.across);
    case F_MULTIPLY:
        if (is_sloped(a) && is_sloped(b)) return (struct pattern){UNKNOWN};
        return exact_ramp(view, x * y, a.down * y + b.down * x, a.across * y + b.across * x);
    default: return compared(a, b, formula_relations(node->is.formula));
    }
}

/* The node's value on one side of the step. False unless it surely is what the device would compute. */
static bool evaluate(const struct node *node, const struct pattern *in, int side, struct number *result) {
    struct number operands[FORMULA_ARITY];
    struct error ignored;
    uint64_t bits = 0;
    for (int i = 0; i < node->input_count; i++) operands[i] = in[i].sides[side];
    *result = operands[0];
    if (node->is.kind == NODE_MAP && node->is.formula != F_COPY &&
        !formula_apply(node->is.formula, operands, (int)node->input_count, result, &ignored))
        return false;
    if (!number_store(result, (struct reading){node->is.dtype}, &bits, &ignored)) return false;
    *result = number_load(node->is.dtype, &bits);
    return true;
}

static struct pattern from_steps(const struct node *node, const struct pattern *in) {
    struct pattern out = {RAMP};
    for (int i = 0; i < node->input_count; i++) {
        if (in[i].kind != STEP) continue;
        if (out.kind == STEP && out.diagonal != in[i].diagonal) return (struct pattern){UNKNOWN};
        out = in[i];
    }
    return evaluate(node, in, 0, &out.sides[0]) && evaluate(node, in, 1, &out.sides[1])
               ? out
               : (struct pattern){UNKNOWN};
}

/* The view has two axes. */
static struct pattern pattern_of(const struct view *view, int *visits) {
    const struct node *node = view->source;
    const struct layout *at = &view->layout;
    if (dtype_is_complex(node->is.dtype)) return (struct pattern){UNKNOWN};
    if (node->is.kind == NODE_CONSTANT) return ramp(number_load(node->is.dtype, &node->is.bits), 0, 0);
    if (node->is.kind == NODE_IOTA)
        return exact_ramp(view, (double)at->offset, (double)at->stride[0], (double)at->stride[1]);
    if ((node->is.kind != NODE_MAP && node->is.kind != NODE_CAST) || ++*visits > MOST_VISITS)
        return (struct pattern){UNKNOWN};
    struct pattern in[FORMULA_ARITY] = {0};
    bool sloped = false;
    for (int i = 0; i < node->input_count; i++) {
        struct view part = *view, input = view_of(node->in[i]);
        if (view_compose(&part, &input)) in[i] = pattern_of(&part, visits);
        if (in[i].kind == UNKNOWN) return in[i];
        sloped |= is_sloped(in[i]);
    }
    return sloped ? from_ramps(view, in) : from_steps(node, in);
}

bool triangle_behind(struct node *matrices, struct triangle *triangle) {
    struct view view = view_of(matrices);
    for (; view.shape.rank > 2; view_remove_axis(&view, 0))
        if (view.shape.dim[0] > 1 && view.layout.stride[0]) return false;
    struct pattern pattern = pattern_of(&view, &(int){0});
    *triangle = (struct triangle){pattern.diagonal, pattern.sides[0].real, pattern.sides[1].real};
    return pattern.kind == STEP;
}
