#include "kernels/plan/cells.h"

#include <string.h>

static bool is_small_whole(const struct number *number) {
    return number->kind == NUMBER_WHOLE && number->whole == (int32_t)number->whole;
}

/* A model has hundreds of cells for its caches' lengths, and most are sums and products that cannot overflow.
 */
static bool evaluate_briefly(const struct cell *cell, const struct number *values, struct number *value) {
    if (cell->kind != CELL_FORMULA || (cell->detail != F_ADD && cell->detail != F_MULTIPLY)) return false;
    const struct number *a = &values[cell->arguments[0]], *b = &values[cell->arguments[1]];
    if (!is_small_whole(a) || !is_small_whole(b)) return false;
    *value = number_from_whole(cell->detail == F_ADD ? a->whole + b->whole : a->whole * b->whole);
    return true;
}

static bool evaluate_up_to(const struct plan *plan, const struct operand *operands, struct number *values,
                           int *done, int end, struct error *err) {
    for (; *done < end; ++*done) {
        const struct cell *cell = &plan->cells.items[*done];
        struct number arguments[FORMULA_ARITY];
        if (evaluate_briefly(cell, values, &values[*done])) continue;
        for (int j = 0; j < cell->count; j++) arguments[j] = values[cell->arguments[j]];
        if (!cell_evaluate(cell, operands, arguments, &values[*done], err)) return err->at = cell->at, false;
    }
    return true;
}

static bool are_same(const struct number *a, const struct number *b) {
    uint64_t bits[2];
    memcpy(&bits[0], &a->real, sizeof *bits);
    memcpy(&bits[1], &b->real, sizeof *bits);
    return bits[0] == bits[1] && (!a->integral || a->whole == b->whole);
}

/* A cell may exist only because of how an earlier guard came out, so none is evaluated before its turn. */
bool cells_evaluate(const struct plan *plan, const struct operand *operands, struct number *values,
                    int *failed, struct error *err) {
    int done = 0;
    for (*failed = 0; *failed < plan->guards.count; ++*failed) {
        int cell = plan->guards.items[*failed];
        if (!evaluate_up_to(plan, operands, values, &done, cell + 1, err)) return false;
        if (!are_same(&values[cell], &plan->cells.items[cell].number)) return true;
    }
    *failed = -1;
    return evaluate_up_to(plan, operands, values, &done, plan->cells.count, err);
}

struct tensor_type cells_result_type(const struct result *result, const struct number *values) {
    struct tensor_type type = result->type;
    for (int axis = 0; axis < type.shape.rank; axis++)
        if (result->lengths[axis] >= 0) type.shape.dim[axis] = (int64_t)values[result->lengths[axis]].whole;
    return type;
}
