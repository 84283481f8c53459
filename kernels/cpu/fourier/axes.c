/* The routine, an axis at a time. It computes in double precision, and how depends only on one request's
 * shape. */
#include "kernels/cpu/fourier/chirp.h"
#include "kernels/cpu/fourier/halves.h"
#include "kernels/routines/fourier.h"

enum { ELEMENTS_AT_A_TIME = 1 << 19 }; /* of lines that go through the workspace */

struct axis {
    int64_t length, lines; /* of one request */
    struct lines from, to;
};

static const struct argument *spectrum_of(const struct routine_call *call) {
    return fourier_kind_of(call) == FOURIER_TO_REAL ? call->inputs : call->outputs;
}

/* As if it were transformed within the spectrum. Axis 0 of that only counts the transforms. */
static struct axis axis_of(const struct routine_call *call, int nth, void *spectrum) {
    const struct tensor_type *type = &spectrum_of(call)->type;
    enum fourier_kind kind = fourier_kind_of(call);
    int64_t extent = type->shape.dim[nth + 1];
    bool is_real = fourier_is_real(kind) && nth == fourier_lengths(call)->rank - 1;
    struct lines lines = {spectrum, type->dtype == DT_C128, fourier_is_inverse(kind), extent,
                          shape_product(&type->shape, nth + 2, type->shape.rank)};
    return (struct axis){extent - is_real, shape_count(&type->shape) / extent, lines, lines};
}

static int64_t lines_at_a_time(const struct axis *axis, int64_t requests) {
    return LESSER(axis->lines * requests, CEIL_DIV(ELEMENTS_AT_A_TIME, axis->length));
}

static size_t workspace(const struct target *target, const struct routine_call *call) {
    size_t most = 0, element = dtype_size(spectrum_of(call)->type.dtype);
    (void)target;
    for (int nth = 0; nth < fourier_lengths(call)->rank; nth++) {
        struct axis axis = axis_of(call, nth, NULL);
        int64_t count = lines_at_a_time(&axis, 1);
        size_t bytes = !fourier_is_smooth(axis.length, LARGEST_RADIX) ? chirp_workspace(axis.length, count)
                       : smooth_splits(axis.length, axis.lines) ? (size_t)(count * axis.length) * element
                                                                : 0;
        most = GREATER(most, bytes);
    }
    return most;
}

static bool run_axis(const struct cpu_context *cpu, const struct step *step, struct axis axis) {
    int64_t requests = run_requests(cpu->run, step), total = axis.lines * requests;
    bool is_smooth = fourier_is_smooth(axis.length, LARGEST_RADIX);
    int64_t most =
        is_smooth && !smooth_splits(axis.length, axis.lines) ? total : lines_at_a_time(&axis, requests);
    void *spare = run_address(cpu->run, cpu->block, step->workspace);
    struct arena arena = {0};
    struct chirp plan;
    bool ok = is_smooth ? smooth_plan(&plan.smooth, axis.length, axis.lines, &arena)
                        : chirp_plan(cpu, &plan, axis.length, axis.lines, most, spare, &arena);
    for (int64_t first = 0; ok && first < total; first += most) {
        int64_t count = LESSER(most, total - first);
        axis.from.first = axis.to.first = first;
        ok = is_smooth ? smooth_run(cpu, &plan.smooth, axis.from, axis.to, count, spare)
                       : chirp_run(cpu, &plan, axis.from, axis.to, count);
    }
    arena_clear(&arena);
    return ok;
}

static bool run_last_axis(const struct cpu_context *cpu, const struct step *step, struct axis axis) {
    enum fourier_kind kind = fourier_kind_of(&step->call);
    int64_t total = axis.lines * run_requests(cpu->run, step);
    axis.from.data = cpu_argument(cpu, step->call.inputs);
    axis.to.data = cpu_argument(cpu, step->call.outputs);
    (kind == FOURIER_TO_REAL ? &axis.to : &axis.from)->extent = axis.length;
    return (kind != FOURIER_TO_REAL || halves_convert(cpu, axis.from, total)) && run_axis(cpu, step, axis) &&
           (kind != FOURIER_FROM_REAL || halves_convert(cpu, axis.to, total));
}

/* The last axis leads from the input to the output. The others are transformed in the spectrum. */
static bool run_fourier(const struct cpu_context *cpu, const struct step *step) {
    const struct routine_call *call = &step->call;
    int last = (int)fourier_lengths(call)->rank - 1;
    bool ok = true;
    for (int i = 0; ok && i <= last; i++) {
        int nth = fourier_kind_of(call) == FOURIER_TO_REAL ? i : last - i;
        ok = (nth == last ? run_last_axis
                          : run_axis)(cpu, step, axis_of(call, nth, cpu_argument(cpu, spectrum_of(call))));
    }
    return ok;
}

const struct cpu_routine cpu_fourier = {{"fourier", .workspace = workspace}, run_fourier};
