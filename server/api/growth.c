/* A search of a large stored tensor needs other kernels once that grows. They are compiled beforehand, so
 * that the first append holds no search up. */
#include "server/api/execution.h"
#include "server/api/warm_up.h"

#include <string.h>

enum { MOST_STEPS = 256 };

/* The operand that is nearly all that the program reads, as an index is and a model's weight is not; or -1.
 */
static int dominant_operand(const struct execution *x) {
    size_t total = 0, most = 0;
    int largest = -1;
    for (int i = 0; i < x->operand_count; i++) {
        size_t bytes = x->operands[i].kind == OPERAND_STORED ? tensor_type_bytes(&x->operands[i].type) : 0;
        total += bytes;
        if (bytes > most) most = bytes, largest = i;
    }
    return most > 4 * MIB && most >= total / 4 * 3 ? largest : -1;
}

void growth_anticipate(struct execution *x) {
    struct ready_plan *ready = x->evaluation.piece;
    struct trace_request request = x->evaluation.request;
    if (!ready->backend->target.compiles_kernels || x->source.stores.count || x->rehearsal ||
        request.is_exact || x->evaluation.before || !ready->plan.cost.each ||
        ready->plan.steps.count > MOST_STEPS || atomic_exchange(&ready->is_anticipated, true))
        return;
    int index = dominant_operand(x);
    if (index < 0 || history_varying(&x->program->origin.history, &request, index)) return;
    struct operand *operands = arena_array(&x->req->arena, (size_t)x->operand_count, sizeof *operands);
    if (!operands) return;
    request.operands = memcpy(operands, x->operands, (size_t)x->operand_count * sizeof *operands);
    int outer = shape_outer_axis(&operands[index].type.shape);
    operands[index].keeps_shape = false;
    operands[index].may_vary = 1U << outer;
    operands[index].room = 2 * tensor_type_bytes(&operands[index].type);

    struct fitted_plan grown = {0};
    if (engine_sketch(x->evaluation.engine, x->program, &request, &grown, &(struct error){0}) &&
        grown.ready->plan.is_padded)
        warm_up_kernels(x->req->service, grown.ready);
    fitted_plan_clear(&grown);
}
