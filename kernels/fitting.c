#include "kernels/fitting.h"

#include "kernels/plan/payload.h"
#include "kernels/routines/places.h"
#include "kernels/trace/trace.h"

/* Copying a tensor into a batch is worth it up to these sizes: one that the request replaces, and all that it
 * only reads. */
#define LARGEST_FETCH (4 * MIB)
#define MOST_FETCHED_TO_READ MIB

/* From here on one request is nearly a batch, so padding gains little, and costs what it adds. */
#define HEAVY_SECONDS 0.002
#define HEAVY_PAYLOAD (256 * KIB)

#define LONGEST_UNROLLED_SECONDS 0.05 /* since a loop gives way, and notices a hang-up, between pieces */

struct fitting {
    struct trace trace;
    struct plan *plan;
    const struct plan_options *options;
};

static void build_plan(void *context) {
    struct fitting *f = context;
    if (!f->trace.latitude->is_revised) plan_build(f->plan, &f->trace, f->options);
}

static size_t largest_fetch(const struct plan *plan) {
    size_t largest = 0;
    for (const struct step *step = plan->steps.items; step < plan->steps.items + plan->steps.count; step++)
        if (step->implementation && step->call.routine == &fetch_routine)
            largest = GREATER(largest, argument_bytes(step->call.outputs));
    return largest;
}

bool fitting_copies_much(const struct plan *plan) {
    for (const struct step *step = plan->steps.items; step < plan->steps.items + plan->steps.count; step++)
        if (step->implementation && step->call.routine == &deposit_routine &&
            argument_bytes(&step->call.inputs[DEPOSIT_X]) > LARGEST_FETCH)
            return true;
    return largest_fetch(plan) > LARGEST_FETCH;
}

static bool is_only_read(const struct operand *operand, int index, const struct plan *plan) {
    for (int i = 0; i < plan->cut.carries.count; i++)
        if (plan->cut.carries.items[i].from == CARRY_OPERAND && plan->cut.carries.items[i].index == index)
            return operand->is_own;
    return operand->is_own && !operand->stored_as;
}

/* Returns whether there were any. */
static bool leave_large_operands(const struct trace_request *request, struct latitude *latitude,
                                 const struct plan *plan, size_t fetched) {
    const struct operand *operands = request->operands;
    size_t only_read = 0;
    bool any = false;
    for (int i = 0; i < trace_operand_count(request); i++)
        if (is_only_read(&operands[i], i, plan)) only_read += tensor_type_bytes(&operands[i].type);
    for (int i = 0; i < trace_operand_count(request); i++) {
        if (operands[i].kind != OPERAND_STORED || latitude->operands[i].stays) continue;
        bool is_large =
            is_only_read(&operands[i], i, plan)
                ? only_read > MOST_FETCHED_TO_READ
                : fetched > LARGEST_FETCH && tensor_type_bytes(&operands[i].type) > LARGEST_FETCH / 2;
        if (is_large) any = latitude->operands[i].stays = true;
    }
    return any;
}

/* Roomy buckets are only for tensors that are read through their places, since a copy would fill the room. */
static bool take_back_latitude(const struct trace *t, const struct plan *plan) {
    const struct trace_request *request = t->request;
    struct latitude *latitude = t->latitude;
    if (t->has_unrolled_freely && cost_seconds(plan->cost, 1) > LONGEST_UNROLLED_SECONDS)
        return latitude->unrolling = UNROLL_SELECTING, true;
    size_t fetched = largest_fetch(plan);
    if (fetched && plan->is_padded && latitude->grain == GRAIN_ROOMY)
        return latitude->grain = GRAIN_COARSE, true;
    if (fetched && leave_large_operands(request, latitude, plan, fetched)) return true;
    bool is_roomy = false;
    for (int i = 0; latitude->grain == GRAIN_ROOMY && i < plan->cells.count; i++)
        is_roomy |= plan->cells.items[i].kind == CELL_BUCKET && plan->cells.items[i].detail == GRAIN_ROOMY;
    if (!plan->is_padded || latitude->grain >= GRAIN_FINE || is_roomy) return false;
    latitude->grain = GRAIN_FINE;
    return plan->cost.each > HEAVY_SECONDS || payload_bytes(plan) > HEAVY_PAYLOAD;
}

/* An error under padding may be the padding's, and otherwise would speak of its shapes. */
static bool may_do_better(const struct trace *t, struct latitude *latitude, const struct error *err) {
    if (err->code == ERR_TOO_LARGE && t->has_unrolled && latitude->unrolling != UNROLL_NEVER)
        return latitude->unrolling++, true;
    bool has_varying = false;
    for (int i = 0; i < t->operand_count; i++) has_varying |= latitude->operands[i].varying;
    if (!has_varying || latitude->grain == GRAIN_EXACT || err->code == ERR_OVERLOADED ||
        err->code == ERR_INTERNAL)
        return false;
    latitude->grain =
        latitude->grain == GRAIN_ROOMY && err->code == ERR_TOO_LARGE ? GRAIN_COARSE : GRAIN_EXACT;
    return true;
}

bool fitting_plan(struct plan *plan, const struct trace_request *request, struct treatment *treatments,
                  struct history *history, const struct target *target, const struct plan_options *options,
                  struct error *err) {
    struct latitude latitude = {GRAIN_ROOMY, treatments};
    for (;;) {
        struct arena arena = {0};
        struct fitting f = {.plan = plan, options};
        latitude.is_revised = false;
        err->code = ERR_NONE;
        bool ok = trace_loosely(&f.trace, request, &latitude, target, &arena, err) &&
                  attempt_run(&f.trace.graph.attempt, build_plan, &f),
             was_charged = f.trace.graph.attempt.charged;
        bool again = ok ? latitude.is_revised || take_back_latitude(&f.trace, plan)
                        : may_do_better(&f.trace, &latitude, err) || latitude.is_revised;
        if (ok) history_note_trace(history, &f.trace);
        trace_clear(&f.trace);
        arena_clear(&arena);
        /* Its maker goes on paying for a large plan, which the cache may not keep. */
        if (!again)
            return ok && (!was_charged || request->meter->charge(request->meter, plan->arena.bytes, err));
        plan_clear(plan);
        *plan = (struct plan){0};
    }
}
