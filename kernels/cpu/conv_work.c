#include "kernels/cpu/conv_work.h"

#include <string.h>

enum { WIDENED_RUN = 1024 };

static bool folds(const struct argument *inputs) {
    return inputs[CONV_X].request_stride && !inputs[CONV_W].request_stride &&
           !inputs[CONV_BIAS].request_stride &&
           (inputs[CONV_RESIDUAL].request_stride || !argument_is_given(&inputs[CONV_RESIDUAL]));
}

bool conv_run(const struct cpu_context *cpu, const struct step *step,
              bool (*convolve)(const struct conv_work *)) {
    const struct routine_call *call = &step->call;
    enum dtype dtype = call->outputs->type.dtype;
    struct conv_work work = {cpu,
                             call,
                             convolution_with_rank(convolution_read(call->settings), MAX_SPATIAL),
                             dtype,
                             (int64_t)dtype_size(dtype),
                             (int64_t)dtype_size(dtype_widened(dtype))};
    int64_t requests = run_requests(cpu->run, step), folded = folds(call->inputs) ? requests : 1;
    work.positions = work.c.batch *= folded;
    work.taps = 1;
    for (int axis = 0; axis < MAX_SPATIAL; axis++) {
        work.positions *= work.c.along[axis].count;
        work.taps *= work.c.along[axis].size;
    }
    if (step->workspace >= 0) work.workspace = run_address(cpu->run, cpu->block, step->workspace);
    for (int64_t request = 0; request < requests; request += folded) {
        for (int i = CONV_X; i <= CONV_RESIDUAL; i++)
            if (argument_is_given(&call->inputs[i]))
                work.inputs[i] = cpu_argument(cpu, &call->inputs[i]) +
                                 request * call->inputs[i].request_stride * work.size;
        work.y = cpu_argument(cpu, call->outputs) + request * call->outputs->request_stride * work.size;
        if (!convolve(&work)) return false;
    }
    return true;
}

bool conv_has_channels_first(const struct argument *w) {
    int64_t rank = w->type.shape.rank;
    struct argument seen = *w;
    for (int axis = 0; axis < rank; axis++) {
        seen.type.shape.dim[axis] = w->type.shape.dim[channels_last_axis(axis, rank)];
        seen.layout.stride[axis] = w->layout.stride[channels_last_axis(axis, rank)];
    }
    return argument_is_dense(&seen);
}

struct corner conv_corner(const struct conv_work *work, int64_t position) {
    struct corner corner;
    int64_t image_bytes = work->c.inputs * work->size;
    for (int axis = MAX_SPATIAL; axis--;) {
        const struct window *w = &work->c.along[axis];
        corner.at[axis] = position % w->count * w->stride - w->before;
        position /= w->count;
        image_bytes *= w->extent;
    }
    corner.image = work->inputs[CONV_X] + position * image_bytes;
    return corner;
}

void repeat_bytes(char *bytes, size_t pattern, size_t total) {
    for (size_t done = pattern; done < total; done *= 2)
        memcpy(bytes + done, bytes, LESSER(done, total - done));
}

void conv_block_begin(const struct conv_work *work, const struct conv_block *block) {
    const char *bias = work->inputs[CONV_BIAS] ? work->inputs[CONV_BIAS] + block->channel * work->size : NULL;
    map_loop *widen = work->cpu->loops->widen[work->dtype];
    size_t row = (size_t)(block->columns * work->wide_size);
    if (!bias)
        memset(block->sums, 0, row);
    else if (widen)
        widen((size_t)block->columns, block->sums, bias, bias, bias);
    else
        memcpy(block->sums, bias, row);
    repeat_bytes(block->sums, row, (size_t)block->rows * row);
}

#define DEFINE_FINISH(name, type)                                                                   \
    static void name(int64_t count, void *out, const void *sums, const void *residual, bool relu) { \
        for (int64_t i = 0; i < count; i++) {                                                       \
            type sum = ((const type *)sums)[i];                                                     \
            if (residual) sum += ((const type *)residual)[i];                                       \
            ((type *)out)[i] = relu && sum < 0 ? 0 : sum;                                           \
        }                                                                                           \
    }
DEFINE_FINISH(finish_floats, float)
DEFINE_FINISH(finish_doubles, double)

static void finish_halves(const struct conv_work *work, int64_t count, uint16_t *out, const float *sums,
                          const uint16_t *residual) {
    const struct loops *loops = work->cpu->loops;
    for (int64_t done = 0; done < count; done += WIDENED_RUN) {
        float terms[WIDENED_RUN], finished[WIDENED_RUN];
        int64_t run = LESSER(count - done, WIDENED_RUN);
        if (residual) loops->widen[work->dtype]((size_t)run, terms, residual + done, residual, residual);
        finish_floats(run, finished, sums + done, residual ? terms : NULL, work->c.relu);
        loops->narrow[work->dtype]((size_t)run, out + done, finished, finished, finished);
    }
}

void conv_block_finish(const struct conv_work *work, const struct conv_block *block) {
    int64_t together = block->columns == work->c.outputs ? block->rows : 1, count = together * block->columns;
    for (int64_t row = 0; row < block->rows; row += together) {
        int64_t offset = ((block->position + row) * work->c.outputs + block->channel) * work->size;
        const void *residual = work->inputs[CONV_RESIDUAL] ? work->inputs[CONV_RESIDUAL] + offset : NULL;
        const void *sums = block->sums + row * block->columns * work->wide_size;
        void *out = work->y + offset;
        if (work->size < work->wide_size)
            finish_halves(work, count, out, sums, residual);
        else
            (work->dtype == DT_F64 ? finish_doubles : finish_floats)(count, out, sums, residual,
                                                                     work->c.relu);
    }
}
