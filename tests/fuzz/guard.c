#include "tests/fuzz/guard.h"

#include "tests/support/harness.h"

#include <sanitizer/asan_interface.h>
#include <sched.h>

#define MOST_SECONDS 200e-6 /* by the plan's estimate; instrumented code takes a hundred times as long */
#define MOST_BYTES (256 * KIB)
#define STAGING_MARGIN (16 * KIB)

static const struct backend_vtable *unguarded;

static bool prepare_if_tiny(struct backend *cpu, const struct plan *plan, void **prepared,
                            struct error *err) {
    size_t bytes = plan_region_start(plan, REGION_OPERAND, 1);
    for (int i = 0; i < plan->results.count; i++)
        if (plan->results.items[i].kept >= 0) bytes += tensor_type_bytes(&plan->results.items[i].type);
    if (cost_seconds(plan->cost, 1) > MOST_SECONDS || bytes > MOST_BYTES ||
        plan->results.count > MAX_TEST_RESULTS)
        return error_set(err, ERR_TOO_LARGE, "the plan is too large to run here");
    return unguarded->prepare(cpu, plan, prepared, err);
}

static void expose_buffers(const struct run *run, char *block, int step) {
    const struct plan *plan = run->plan;
    ASAN_UNPOISON_MEMORY_REGION(block + plan_region_start(plan, REGION_FAULTS, run->batch),
                                plan_region_bytes(plan, REGION_FAULTS, run->batch));
    for (int i = 0; i < plan->buffers.count; i++) {
        const struct buffer *buffer = &plan->buffers.items[i];
        bool live =
            buffer->region == REGION_SCRATCH && buffer->first_step <= step && step <= buffer->last_step;
        if (buffer->bytes && (live || buffer->region < REGION_SCRATCH))
            ASAN_UNPOISON_MEMORY_REGION(run_address(run, block, i),
                                        buffer->bytes * (size_t)(buffer->per_request ? run->batch : 1));
    }
}

/* A tiny plan's block is always staged. */
static bool submit_by_steps(struct backend *cpu, int stream, const struct run *run, int first, int end,
                            struct error *err) {
    char *block = cpu->staging[stream];
    size_t block_bytes = plan_region_start(run->plan, REGION_SCRATCH, run->batch) + STAGING_MARGIN;
    size_t scratch_bytes = plan_region_bytes(run->plan, REGION_SCRATCH, run->batch);
    bool ok = true;
    for (int step = first; ok && step < end; step++) {
        ASAN_POISON_MEMORY_REGION(block, block_bytes);
        ASAN_POISON_MEMORY_REGION(run->scratch, scratch_bytes);
        expose_buffers(run, block, step);
        enum stream_state state;
        ok = unguarded->submit(cpu, stream, run, step, step + 1, err);
        while (ok && (ok = unguarded->poll(cpu, stream, &state, err)) && state != STREAM_DONE) sched_yield();
    }
    ASAN_UNPOISON_MEMORY_REGION(block, block_bytes);
    ASAN_UNPOISON_MEMORY_REGION(run->scratch, scratch_bytes);
    return ok &&
           unguarded->submit(cpu, stream, run, end, end, err); /* a plan may have no steps to poll for */
}

void guard_install(struct backend *cpu) {
    static struct backend_vtable guarded;
    unguarded = cpu->vtable;
    guarded = *unguarded;
    guarded.prepare = prepare_if_tiny;
    guarded.submit = submit_by_steps;
    cpu->vtable = &guarded;
}
