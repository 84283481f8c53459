#include "kernels/cpu/fourier/chirp.h"

/* Work on each element of some lines. */
struct sweep {
    void (*stretch)(const struct sweep *, int64_t line, int64_t first, int64_t end);
    int64_t length;
    const struct chirp *plan;
    const struct lines *lines;
    const struct roots *roots;
    const struct run *run;
};

static bool sweep_range(void *context, int64_t first, int64_t end) {
    const struct sweep *sweep = context;
    struct watch watch = {sweep->run};
    for (int64_t count; first < end && !watch.overdue; first += count) {
        int64_t at = first % sweep->length;
        count = LESSER(LESSER(end - first, sweep->length - at), WATCHED_ELEMENTS);
        if (watch_allows(&watch, count)) sweep->stretch(sweep, first / sweep->length, at, at + count);
    }
    return !watch.overdue;
}

static bool sweep_lines(const struct cpu_context *cpu, int64_t count, struct sweep sweep) {
    sweep.run = cpu->run;
    return pool_run(cpu->pool, count * sweep.length, ELEMENTS_PER_THREAD, sweep_range, &sweep);
}

static struct point swapped_if(bool swapped, struct point z) {
    return swapped ? (struct point){z.im, z.re} : z;
}

/* Element k of the chirp is exp(-pi i k^2 / length). */
static void make_chirp(const struct sweep *sweep, int64_t line, int64_t first, int64_t end) {
    int64_t period = 2 * sweep->length, power = (int64_t)((__int128_t)first * first % period);
    (void)line;
    for (int64_t k = first; k < end; k++) {
        sweep->plan->chirp[k] = roots_power(sweep->roots, power);
        power += 2 * k + 1;
        if (power >= period) power -= period;
    }
}

/* The chirp's conjugate, in both directions round the padded length, and scaled for the way back. */
static void make_filter(const struct sweep *sweep, int64_t line, int64_t first, int64_t end) {
    const struct chirp *plan = sweep->plan;
    double scale = 1 / (double)plan->padded;
    (void)line;
    for (int64_t i = first; i < end; i++) {
        int64_t k = LESSER(i, plan->padded - i);
        plan->spectrum[i] = k < plan->length
                                ? (struct point){plan->chirp[k].re * scale, -plan->chirp[k].im * scale}
                                : (struct point){0};
    }
}

static void read_padded(const struct sweep *sweep, int64_t line, int64_t first, int64_t end) {
    const struct chirp *plan = sweep->plan;
    struct lines from = *sweep->lines;
    struct point *y = plan->lines + line * plan->padded;
    for (int64_t i = first, start = lines_start(&from, line); i < end; i++)
        y[i] = i < plan->length
                   ? point_product(swapped_if(from.swapped, line_read(&from, from.type, start, i)),
                                   plan->chirp[i])
                   : (struct point){0};
}

static void filter(const struct sweep *sweep, int64_t line, int64_t first, int64_t end) {
    struct point *y = sweep->plan->lines + line * sweep->plan->padded;
    for (int64_t i = first; i < end; i++) y[i] = point_product(y[i], sweep->plan->spectrum[i]);
}

static void write_result(const struct sweep *sweep, int64_t line, int64_t first, int64_t end) {
    const struct chirp *plan = sweep->plan;
    struct lines to = *sweep->lines;
    const struct point *y = plan->lines + line * plan->padded;
    for (int64_t i = first, start = lines_start(&to, line); i < end; i++)
        line_write(&to, to.type, start, i, swapped_if(to.swapped, point_product(y[i], plan->chirp[i])));
}

static bool transform(const struct cpu_context *cpu, const struct chirp *plan, struct point *data,
                      int64_t count, bool inverse) {
    struct lines lines = {data, {LINE_COMPLEX, true}, inverse, plan->padded, 1};
    return smooth_run(cpu, &plan->smooth, lines, lines, count, plan->spare);
}

static int64_t padded_length(int64_t length) {
    return fourier_quick_length(2 * length - 1);
}

size_t chirp_workspace(int64_t length, int64_t count) {
    return (size_t)(length + (1 + 2 * count) * padded_length(length)) * sizeof(struct point);
}

bool chirp_plan(const struct cpu_context *cpu, struct chirp *plan, int64_t length, int64_t lines,
                int64_t count, void *workspace, struct arena *arena) {
    struct roots roots;
    *plan = (struct chirp){.length = length, padded_length(length), workspace};
    plan->spectrum = plan->chirp + length;
    plan->lines = plan->spectrum + plan->padded;
    plan->spare = plan->lines + count * plan->padded;
    return smooth_plan(&plan->smooth, plan->padded, lines, arena) &&
           roots_tabulate(&roots, 2 * length, arena) &&
           sweep_lines(cpu, 1, (struct sweep){make_chirp, length, plan, .roots = &roots}) &&
           sweep_lines(cpu, 1, (struct sweep){make_filter, plan->padded, plan}) &&
           transform(cpu, plan, plan->spectrum, 1, false);
}

bool chirp_run(const struct cpu_context *cpu, const struct chirp *plan, struct lines from, struct lines to,
               int64_t count) {
    return sweep_lines(cpu, count, (struct sweep){read_padded, plan->padded, plan, &from}) &&
           transform(cpu, plan, plan->lines, count, false) &&
           sweep_lines(cpu, count, (struct sweep){filter, plan->padded, plan}) &&
           transform(cpu, plan, plan->lines, count, true) &&
           sweep_lines(cpu, count, (struct sweep){write_result, plan->length, plan, &to});
}
