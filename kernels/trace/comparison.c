/* Exact comparisons of integers with numbers that their dtype may not hold. The host turns each number into
 * the range of integers for which the comparison holds, so a request's numbers are still only data. */
#include "kernels/trace/trace.h"

static bool is_integer(enum dtype dtype) {
    return dtype != DT_NONE && !dtype_is_inexact(dtype);
}

bool comparison_is_ranged(struct trace *t, struct value integers, struct value numbers) {
    struct description given = value_describe(t, numbers);
    return is_integer(value_describe(t, integers).type.dtype) && given.type.dtype == DT_NONE &&
           (given.kind == NUMBER_WHOLE || given.kind == NUMBER_REAL);
}

void comparison_range(struct trace *t, struct value numbers, enum dtype dtype, unsigned relations,
                      struct value ends[2]) {
    struct reading as = {dtype, .end = END_LEAST, .relations = relations};
    ends[0] = value_of(value_read(t, numbers, as));
    as.end = END_GREATEST;
    ends[1] = value_of(value_read(t, numbers, as));
}

static bool is_literal_of(struct value value, enum dtype dtype) {
    uint64_t element;
    return value.kind == VALUE_SCALAR && value.scalar->cell < 0 &&
           value.scalar->number.kind == NUMBER_WHOLE &&
           number_store(&value.scalar->number, (struct reading){dtype}, &element, &(struct error){0});
}

static unsigned mirrored(unsigned relations) {
    return (relations & RELATION_AT) | (relations & RELATION_BELOW ? RELATION_ABOVE : 0) |
           (relations & RELATION_ABOVE ? RELATION_BELOW : 0);
}

struct node *comparison_by_range(struct trace *t, enum formula formula, const struct value *args) {
    bool swapped = formula != F_REACHES && comparison_is_ranged(t, args[1], args[0]);
    struct value x = args[swapped], numbers = args[!swapped], ends[2];
    if (!comparison_is_ranged(t, x, numbers)) return NULL;
    if (is_literal_of(numbers, value_describe(t, x).type.dtype)) return NULL;
    if (formula == F_REACHES) return CALL_NODE(t, "greater_equal", CALL(t, "_magnitude", x), numbers);
    unsigned relations = formula == F_NOT_EQUAL ? RELATION_AT : formula_relations(formula);
    comparison_range(t, numbers, value_describe(t, x).type.dtype, swapped ? mirrored(relations) : relations,
                     ends);
    struct node *within = CALL_NODE(t, "_between", x, ends[0], ends[1]);
    return formula == F_NOT_EQUAL ? graph_map(F_LOGICAL_NOT, within, NULL, NULL) : within;
}

/* Beside a float, integers are compared in one that holds them, as far as any does. */
struct reading comparison_reading(struct trace *t, const struct value *args) {
    struct reading as = value_common(t, args, 2);
    for (int i = 0; i < 2 && dtype_is_inexact(as.dtype); i++) {
        enum dtype own = value_describe(t, args[i]).type.dtype;
        if (is_integer(own) && dtype_size(own) >= dtype_size(dtype_part(as.dtype)))
            as.dtype = dtype_promote(as.dtype, dtype_size(own) > 2 ? DT_F64 : DT_F32);
    }
    return as;
}
