#include "kernels/cuda/replay.h"

#include "proto/fault.h"

#include <string.h>

enum { FEWEST_STEPS = 4, REPEATS_BEFORE_RECORDING = 3 };

/* A large block lies somewhere new each time, and a batch already shares its launches. */
static bool worth_replaying(const struct run *run) {
    return run->batch == 1 && !run->block && run->plan->steps.count >= FEWEST_STEPS;
}

static void forget_graph(struct placement *placement) {
    if (placement->graph) cuGraphExecDestroy(placement->graph);
    placement->graph = NULL;
    placement->repeats = 0;
}

/* The nth of a placement's addresses. The last is the scratch. */
static const void *address_in(const struct run *run, int n) {
    if (n == run->plan->io_buffers) return run->scratch;
    return run->plan->buffers.items[n].region >= REGION_OPERAND ? run_address(run, NULL, n) : NULL;
}

static bool lies_there(const struct run *run, const struct placement *placement) {
    for (int i = 0; placement->addresses && i <= run->plan->io_buffers; i++)
        if (placement->addresses[i] != address_in(run, i)) return false;
    return placement->addresses != NULL;
}

/* A graph holds addresses, so it serves only the runs that have the same. NULL if there is no memory. */
static struct placement *find_placement(struct replay *replay, const struct run *run) {
    struct placement *all = replay->placements;
    size_t at = 0;
    while (at < REMEMBERED_PLACEMENTS - 1 && !lies_there(run, &all[at])) at++;
    struct placement found = all[at];
    memmove(all + 1, all, at * sizeof *all);
    *all = found;
    if (lies_there(run, all)) return all;
    forget_graph(all);
    if (!all->addresses) all->addresses = host_zalloc((size_t)run->plan->io_buffers + 1, sizeof(void *));
    for (int i = 0; all->addresses && i <= run->plan->io_buffers; i++) all->addresses[i] = address_in(run, i);
    return all->addresses ? all : NULL;
}

/* Nothing runs while it is recorded. If that fails, the plan is launched step by step as before. */
static void record(struct placement *placement, CUstream stream, enqueue_fn *enqueue, void *context) {
    CUgraph graph = NULL;
    if (cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)) return;
    bool whole = enqueue(context, &(struct error){0});
    if (cuStreamEndCapture(stream, &graph) || !whole || cuGraphInstantiate(&placement->graph, graph, 0))
        placement->graph = NULL;
    if (graph) cuGraphDestroy(graph);
}

bool replay_or_enqueue(struct replay *replay, const struct run *run, CUstream stream, enqueue_fn *enqueue,
                       void *context, struct error *err) {
    if (!worth_replaying(run)) return enqueue(context, err);
    struct placement *placement = find_placement(replay, run);
    if (!placement) return error_no_memory(err);
    if (placement->repeats <= REPEATS_BEFORE_RECORDING && placement->repeats++ == REPEATS_BEFORE_RECORDING)
        record(placement, stream, enqueue, context);
    if (!placement->graph) return enqueue(context, err);
    if (fault_fires(FAULT_LAUNCH)) return error_set(err, ERR_INTERNAL, "a launch failed");
    return driver_ok(cuGraphLaunch(placement->graph, stream), "launch a graph", err);
}

void replay_clear(struct replay *replay) {
    for (int i = 0; i < REMEMBERED_PLACEMENTS; i++) {
        forget_graph(&replay->placements[i]);
        free((void *)replay->placements[i].addresses);
    }
}
