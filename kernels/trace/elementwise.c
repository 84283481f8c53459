/* Applying a formula: to scalars on the host, or with promotion and broadcasting to tensors. */
#include "kernels/trace/trace.h"

#include <math.h>
#include <string.h>

static struct reading operand_reading(struct trace *t, enum typing typing, const struct value *args,
                                      int count) {
    if (typing == TYPING_LOGIC) return (struct reading){DT_BOOL};
    if (typing == TYPING_WORD) return (struct reading){DT_U64};
    if (typing == TYPING_FLOAT) return value_common_float(t, args, count);
    if (typing == TYPING_PAIR)
        return (struct reading){dtype_widened(value_common_float(t, args, count).dtype)};
    struct reading as = typing == TYPING_SELECT ? value_common(t, args + 1, 2) : value_common(t, args, count);
    if ((typing == TYPING_COUNTING || typing == TYPING_INTEGER) && as.dtype == DT_BOOL) as.dtype = DT_I8;
    if (typing == TYPING_NO_BOOL && as.dtype == DT_BOOL)
        trace_fail(t, ERR_DTYPE, "does not take bools; use ^ or ~, or convert them with astype");
    if ((typing == TYPING_BITS || typing == TYPING_INTEGER) && dtype_is_float(as.dtype))
        trace_fail(t, ERR_DTYPE, "needs integers or bools, not %s%s", dtype_name(as.dtype),
                   as.by_default ? ", which untyped data is; give it a dtype"
                                 : "; put brackets around comparisons");
    return as;
}

/* Literals reach kernels as data, so a compiler cannot see the few that allow a cheaper formula. */
static bool is_literal(struct value value, double number) {
    const struct node *source = value.kind == VALUE_TENSOR ? node_source(value.node) : NULL;
    struct number known = number_from_real(NAN);
    if (source && source->is.kind == NODE_CONSTANT) known = number_load(source->is.dtype, source->is.element);
    if (value.kind == VALUE_SCALAR && value.scalar->cell < 0) known = value.scalar->number;
    return known.real == number && known.imaginary == 0;
}

static struct node *power(struct trace *t, struct node *base, struct node *exponent, struct value given,
                          const struct extents *extents) {
    if (is_literal(given, 1)) return base;
    if (is_literal(given, 2)) return graph_map(F_SQUARE, base, NULL, NULL);
    if (is_literal(given, 3) && dtype_size(base->is.dtype) >= 4)
        return graph_map(F_MULTIPLY, graph_map(F_SQUARE, base, NULL, NULL), base, NULL);
    if (dtype_table[base->is.dtype].kind == KIND_SIGNED) {
        exponent = extents_clear(t, exponent, extents, ALL_AXES);
        exponent = graph_check(
            exponent, graph_map(F_GREATER_EQUAL, exponent, graph_whole(exponent, 0), NULL),
            (struct check){ERR_ARGUMENT, "exponent", "is negative, which integers cannot take; use floats"});
    }
    return graph_map(F_POW, base, exponent, NULL);
}

static struct node *apply_to_tensors(struct trace *t, enum formula formula, const struct value *args,
                                     int count, const struct extents *extents) {
    enum typing typing = formula_table[formula].typing;
    bool compares = formula_relations(formula) || formula == F_REACHES;
    struct node *exact = compares ? comparison_by_range(t, formula, args) : NULL;
    if (exact) return exact;

    struct reading as = compares ? comparison_reading(t, args) : operand_reading(t, typing, args, count);
    struct node *in[FORMULA_ARITY] = {0};
    enum dtype dtypes[FORMULA_ARITY];
    struct shape shape = {0};
    for (int i = 0; i < count; i++) {
        bool is_condition = typing == TYPING_LOGIC || (typing == TYPING_SELECT && !i);
        in[i] = is_condition ? value_at_full_width(t, args[i]) : value_read(t, args[i], as);
        dtypes[i] = is_condition ? DT_BOOL : as.dtype;
        shape = trace_broadcast(t, &shape, &in[i]->is.shape);
    }
    /* A cast fuses with what reads it only if the broadcast comes first. */
    for (int i = 0; i < count; i++) in[i] = graph_cast(view_broadcast(in[i], &shape), dtypes[i]);
    if (formula == F_DIVIDE && is_literal(args[0], 1)) return graph_map(F_RECIPROCAL, in[1], NULL, NULL);
    return formula == F_POW && in[1] ? power(t, in[0], in[1], args[1], extents)
                                     : graph_map(formula, in[0], in[1], in[2]);
}

struct value trace_formula(struct trace *t, enum formula formula, const struct value *args, int count) {
    enum typing typing = formula_table[formula].typing;
    bool all_scalars = typing != TYPING_WORD && typing != TYPING_KEY;
    for (int i = 0; i < count; i++) all_scalars &= args[i].kind == VALUE_SCALAR;
    if (all_scalars) return scalar_apply(t, formula, args, count);
    struct value bare[FORMULA_ARITY];
    memcpy(bare, args, (size_t)count * sizeof *args);
    struct extents extents = lengths_broadcast(t, bare, count);
    return value_with(t, value_of(apply_to_tensors(t, formula, bare, count, &extents)), &extents);
}
