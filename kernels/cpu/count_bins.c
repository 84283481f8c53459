/* Threads count their own shares, and add those up. Bins past the first few thousand are shared instead. */
#include "kernels/cpu/steps.h"
#include "kernels/routines/bins.h"

#include <string.h>

enum { BLOCK = 2048, MOST_OWN_BINS = 4096 };

DEFINE_BIN_FUNCTIONS(static inline, int64_t)

struct counting {
    const struct run *run;
    enum dtype dtype;
    const char *x;
    struct bins bins;
    int64_t *counts;
};

static bool count_share(void *context, int64_t first, int64_t end) {
    const struct counting *c = context;
    struct bins bins = c->bins;
    struct watch watch = {c->run};
    int64_t own[MOST_OWN_BINS], own_bins = LESSER(bins.count, MOST_OWN_BINS);
    double block[BLOCK];
    memset(own, 0, (size_t)own_bins * sizeof *own);
    for (; first < end && watch_allows(&watch, BLOCK); first += BLOCK) {
        size_t count = (size_t)LESSER(end - first, BLOCK);
        cpu_convert(block, DT_F64, c->x + (size_t)first * dtype_size(c->dtype), c->dtype, count);
        for (size_t i = 0; i < count; i++) {
            int64_t bin = bins_find(&bins, block[i]);
            if (bin >= own_bins)
                __atomic_fetch_add(&c->counts[bin], 1, __ATOMIC_RELAXED);
            else if (bin >= 0)
                own[bin]++;
        }
    }
    for (int64_t bin = 0; bin < own_bins; bin++)
        __atomic_fetch_add(&c->counts[bin], own[bin], __ATOMIC_RELAXED);
    return !watch.overdue;
}

static bool run_count_bins(const struct cpu_context *cpu, const struct step *step) {
    const struct argument *x = &step->call.inputs[0], *edges = &step->call.inputs[1];
    int64_t count = argument_count(step->call.outputs), requests = run_requests(cpu->run, step);
    int64_t *counts = (int64_t *)cpu_argument(cpu, step->call.outputs);
    bool ok = true;
    memset(counts, 0, (size_t)(requests * count) * sizeof *counts);
    for (int64_t nth = 0; ok && nth < requests; nth++) {
        struct counting c = {
            cpu->run, x->type.dtype,
            cpu_argument(cpu, x) + (size_t)(nth * x->request_stride) * dtype_size(x->type.dtype),
            bins_between((const double *)cpu_argument(cpu, edges) + nth * edges->request_stride, count),
            counts + nth * count};
        ok = pool_run(cpu->pool, argument_count(x), ELEMENTS_PER_THREAD, count_share, &c);
    }
    return ok;
}

const struct cpu_routine cpu_count_bins = {{"count_bins"}, run_count_bins};
