#include "kernels/cpu/fourier/sweep.h"

struct sweep {
    const struct run *run;
    int64_t length;
    sweep_stretch *stretch;
    const void *context;
};

static bool sweep_range(void *context, int64_t first, int64_t end) {
    const struct sweep *sweep = context;
    struct watch watch = {sweep->run};
    for (int64_t count; first < end && !watch.overdue; first += count) {
        int64_t at = first % sweep->length;
        count = LESSER(LESSER(end - first, sweep->length - at), WATCHED_ELEMENTS);
        if (watch_allows(&watch, count))
            sweep->stretch(sweep->context, first / sweep->length, at, at + count);
    }
    return !watch.overdue;
}

bool sweep_lines(const struct cpu_context *cpu, int64_t count, int64_t length, sweep_stretch *stretch,
                 const void *context) {
    return pool_run(cpu->pool, count * length, ELEMENTS_PER_THREAD / 4, sweep_range,
                    &(struct sweep){cpu->run, length, stretch, context});
}
