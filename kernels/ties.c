#include "kernels/ties.h"

#include "kernels/trace/trace.h"

static bool trace_for_ties(struct ties *ties, const struct trace_request *request, const unsigned char *axes,
                           struct error *err) {
    int count = program_operand_count(request->program);
    struct arena arena = {0};
    struct latitude latitude = {GRAIN_COARSE, arena_array(&arena, (size_t)count, sizeof *latitude.operands)};
    struct trace t;
    if (!latitude.operands) return error_no_memory(err);
    for (int i = 0; i < count; i++)
        latitude.operands[i] = (struct treatment){axes ? axes[i] : 0, .is_copied = true};
    bool ok = trace_loosely(&t, request, &latitude, NULL, &arena, err);
    for (int i = 0; ok && i < count; i++) ties[i].value = t.pinned[i];
    for (int i = 0; ok && i < t.cells.count; i++) {
        const struct cell *cell = &t.cells.items[i];
        if (cell->kind == CELL_EXTENT) ties[cell->operand].lengths[cell->detail] = t.scalars.items[i]->pinned;
    }
    trace_clear(&t);
    arena_clear(&arena);
    return ok;
}

bool ties_find(struct ties *ties, struct trace_request request, const unsigned char *axes, int64_t guess,
               struct error *err) {
    int64_t counts[MAX_QUESTIONS];
    struct error why;
    for (int i = 0; i < MAX_QUESTIONS; i++) counts[i] = guess;
    request.resolved =
        (struct resolved_counts){counts, COUNT(counts), .are_guesses = true, .has_masks = true};
    if (trace_for_ties(ties, &request, axes, &why)) return true;
    if (why.code == ERR_OVERLOADED) return *err = why, false;
    if (!trace_for_ties(ties, &request, NULL, &why)) return why.code != ERR_OVERLOADED || (*err = why, false);
    for (int i = 0; i < program_operand_count(request.program); i++) /* since the engine will do likewise */
        for (int axis = 0; axis < request.operands[i].type.shape.rank; axis++)
            ties[i].lengths[axis].is_set = axes[i] >> axis & 1;
    return true;
}
