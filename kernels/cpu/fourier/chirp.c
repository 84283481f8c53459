#include "kernels/cpu/fourier/chirp.h"

#include "kernels/cpu/fourier/sweep.h"
#include "kernels/routines/fourier.h"

/* What a sweep works on. */
struct subject {
    const struct chirp *plan;
    struct lines lines;
    struct roots roots; /* of twice the length */
};

static struct point swapped_if(bool swapped, struct point z) {
    return swapped ? (struct point){z.im, z.re} : z;
}

/* Element k of the chirp is exp(-pi i k^2 / length). */
static void make_chirp(const void *context, int64_t line, int64_t first, int64_t end) {
    const struct subject *subject = context;
    int64_t period = 2 * subject->plan->length, power = (int64_t)((__int128_t)first * first % period);
    (void)line;
    for (int64_t k = first; k < end; k++) {
        subject->plan->chirp[k] = roots_power(&subject->roots, power);
        power += 2 * k + 1;
        if (power >= period) power -= period;
    }
}

/* The chirp's conjugate, in both directions round the padded length, and scaled for the way back. */
static void make_filter(const void *context, int64_t line, int64_t first, int64_t end) {
    const struct subject *subject = context;
    const struct chirp *plan = subject->plan;
    double scale = 1 / (double)plan->padded;
    (void)line;
    for (int64_t i = first; i < end; i++) {
        int64_t k = LESSER(i, plan->padded - i);
        plan->spectrum[i] = k < plan->length
                                ? (struct point){plan->chirp[k].re * scale, -plan->chirp[k].im * scale}
                                : (struct point){0};
    }
}

static void read_padded(const void *context, int64_t line, int64_t first, int64_t end) {
    const struct subject *subject = context;
    const struct chirp *plan = subject->plan;
    struct lines from = subject->lines;
    struct point *y = plan->lines + line * plan->padded;
    for (int64_t i = first, start = lines_start(&from, line); i < end; i++)
        y[i] = i < plan->length ? point_product(swapped_if(from.swapped, point_read(from.data, from.doubles,
                                                                                    start + i * from.inner)),
                                                plan->chirp[i])
                                : (struct point){0};
}

static void filter(const void *context, int64_t line, int64_t first, int64_t end) {
    const struct subject *subject = context;
    struct point *y = subject->plan->lines + line * subject->plan->padded;
    for (int64_t i = first; i < end; i++) y[i] = point_product(y[i], subject->plan->spectrum[i]);
}

static void write_result(const void *context, int64_t line, int64_t first, int64_t end) {
    const struct subject *subject = context;
    const struct chirp *plan = subject->plan;
    struct lines to = subject->lines;
    const struct point *y = plan->lines + line * plan->padded;
    for (int64_t i = first, start = lines_start(&to, line); i < end; i++)
        point_write(to.data, to.doubles, start + i * to.inner,
                    swapped_if(to.swapped, point_product(y[i], plan->chirp[i])));
}

static bool transform(const struct cpu_context *cpu, const struct chirp *plan, struct point *data,
                      int64_t count, bool inverse) {
    struct lines lines = {data, true, inverse, plan->padded, 1};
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
    struct subject subject = {plan};
    *plan = (struct chirp){.length = length, padded_length(length), workspace};
    plan->spectrum = plan->chirp + length;
    plan->lines = plan->spectrum + plan->padded;
    plan->spare = plan->lines + count * plan->padded;
    return smooth_plan(&plan->smooth, plan->padded, lines, arena) &&
           roots_tabulate(&subject.roots, 2 * length, arena) &&
           sweep_lines(cpu, 1, length, make_chirp, &subject) &&
           sweep_lines(cpu, 1, plan->padded, make_filter, &subject) &&
           transform(cpu, plan, plan->spectrum, 1, false);
}

bool chirp_run(const struct cpu_context *cpu, const struct chirp *plan, struct lines from, struct lines to,
               int64_t count) {
    return sweep_lines(cpu, count, plan->padded, read_padded, &(struct subject){plan, from}) &&
           transform(cpu, plan, plan->lines, count, false) &&
           sweep_lines(cpu, count, plan->padded, filter, &(struct subject){plan}) &&
           transform(cpu, plan, plan->lines, count, true) &&
           sweep_lines(cpu, count, plan->length, write_result, &(struct subject){plan, to});
}
