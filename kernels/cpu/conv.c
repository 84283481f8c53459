/* A convolution as products: a thread copies a block of windows to a buffer that fits in its cache, a stretch
 * of their taps at a time, and multiplies that by the weights. */
#include "kernels/cpu/blas.h"
#include "kernels/cpu/conv_work.h"
#include "kernels/cpu/tile.h"

#include <math.h>
#include <string.h>

enum { MOST_ROWS = 256, MOST_COLUMNS = 512, LONGEST_STRETCH = 320, CACHE_LINE = 64 };
enum { ROW_COST = 2 }; /* of copying and packing a window, where packing a filter costs 1 */
enum { SHUFFLES = 2 }; /* of a window, that cost what a kernel's copy of a filter does */

/* The axes that a filter sums over. */
enum { CHANNEL = MAX_SPATIAL, FILTER_RANK };

struct products {
    const struct conv_work *work;
    int64_t dim[FILTER_RANK], stride[FILTER_RANK]; /* of a filter */
    int64_t depth, longest, filters;     /* a filter's elements, a stretch's, and a group's filters */
    int64_t rows, columns, down, across; /* of a block, and how many cover a group */
};

/* Elements of a filter that are adjacent in memory, and also a range along each axis. */
struct stretch {
    struct range along[FILTER_RANK];
    int64_t start, length;
};

static struct stretch stretch_from(const struct products *p, int64_t start) {
    struct stretch s = {.start = start, 1};
    for (int axis = 0; axis < FILTER_RANK; axis++) {
        int64_t first = start / p->stride[axis] % p->dim[axis],
                most = GREATER(p->longest / p->stride[axis], 1);
        int64_t count = LESSER(p->dim[axis] - first, CEIL_DIV(p->dim[axis], CEIL_DIV(p->dim[axis], most)));
        s.along[axis] = (struct range){first, first + count};
        s.length *= count;
    }
    return s;
}

/* Copies the taps along the last spatial axis. */
static void copy_line(const struct products *p, char *to, const char *from, int64_t taps, int64_t channels) {
    const struct conv_work *work = p->work;
    int64_t step = work->c.along[2].dilation * work->c.inputs;
    if (channels == 1)
        copy_strided(to, p->stride[2], from, step, taps, (size_t)work->size);
    else if (step == channels && p->stride[2] == channels)
        memcpy(to, from, (size_t)(taps * channels * work->size));
    else
        for (int64_t tap = 0; tap < taps; tap++)
            copy_strided(to + tap * p->stride[2] * work->size, p->stride[CHANNEL],
                         from + tap * step * work->size, 1, channels, (size_t)work->size);
}

static void copy_window(const struct products *p, const struct stretch *s, const struct corner *corner,
                        int64_t group, char *to) {
    const struct conv_work *work = p->work;
    const struct window *w = work->c.along;
    struct range inside[MAX_SPATIAL], channels = s->along[CHANNEL];
    bool whole = true;
    for (int axis = 0; axis < MAX_SPATIAL; axis++) {
        inside[axis] = range_within(s->along[axis], corner->at[axis], w[axis].dilation, w[axis].extent);
        whole &= inside[axis].first == s->along[axis].first && inside[axis].end == s->along[axis].end;
    }
    if (!whole) memset(to, 0, (size_t)(s->length * work->size));
    if (inside[2].first >= inside[2].end) return;
    for (int64_t i = inside[0].first; i < inside[0].end; i++) {
        for (int64_t j = inside[1].first, k = inside[2].first; j < inside[1].end; j++) {
            int64_t line =
                (corner->at[0] + i * w[0].dilation) * w[1].extent + corner->at[1] + j * w[1].dilation;
            int64_t from = (line * w[2].extent + corner->at[2] + k * w[2].dilation) * work->c.inputs +
                           group * p->dim[CHANNEL] + channels.first;
            int64_t at =
                i * p->stride[0] + j * p->stride[1] + k * p->stride[2] + channels.first * p->stride[CHANNEL];
            copy_line(p, to + (at - s->start) * work->size, corner->image + from * work->size,
                      inside[2].end - k, channels.end - channels.first);
        }
    }
}

/* `windows` has room for the block's, and for widened copies of those and of its filters. */
static bool multiply_block(const struct products *p, const struct conv_block *block, char *windows,
                           struct watch *watch) {
    const struct conv_work *work = p->work;
    map_loop *widen = work->cpu->loops->widen[work->dtype];
    struct corner corners[MOST_ROWS];
    for (int64_t row = 0; row < block->rows; row++) corners[row] = conv_corner(work, block->position + row);
    conv_block_begin(work, block);
    for (struct stretch s = {0}; s.start + s.length < p->depth;) {
        s = stretch_from(p, s.start + s.length);
        if (!watch_allows(watch, (block->rows + block->columns) * s.length)) return false;
        for (int64_t row = 0; row < block->rows; row++)
            copy_window(p, &s, &corners[row], block->channel / p->filters,
                        windows + row * s.length * work->size);
        struct gemm g = {work->dtype,
                         block->rows,
                         block->columns,
                         s.length,
                         .a = {windows, s.length},
                         .b = {work->inputs[CONV_W] + (block->channel * p->depth + s.start) * work->size,
                               p->depth, .transposed = true},
                         .c = {block->sums, block->columns}};
        if (widen) {
            float *wide = (float *)(void *)windows + p->rows * p->longest;
            g.a = cpu_blas_widened(widen, g.a, g.m, g.k, wide);
            g.b = cpu_blas_widened(widen, g.b, g.k, g.n, wide + g.m * g.k);
        }
        cpu_blas_multiply(&g, true);
    }
    conv_block_finish(work, block);
    return true;
}

static bool multiply_blocks(void *context, int64_t first, int64_t end) {
    const struct products *p = context;
    const struct conv_work *work = p->work;
    int64_t lines = work->size < work->wide_size ? 2 * p->rows + p->columns : p->rows;
    char *memory =
        host_alloc((size_t)((p->rows * p->columns + lines * p->longest) * work->wide_size) + CACHE_LINE);
    if (!memory) return false;
    char *windows = memory + (-(uintptr_t)memory % CACHE_LINE),
         *sums = windows + lines * p->longest * work->wide_size;
    struct watch watch = {work->cpu->run};
    bool ok = true;
    cpu_blas_enter();
    for (int64_t item = first; ok && item < end; item++) {
        int64_t column = item % p->across * p->columns, group = item / p->across % work->c.groups;
        int64_t position = item / p->across / work->c.groups * p->rows;
        struct conv_block block = {position, LESSER(p->rows, work->positions - position),
                                   group * p->filters + column, LESSER(p->columns, p->filters - column),
                                   sums};
        ok = multiply_block(p, &block, windows, &watch);
    }
    cpu_blas_leave();
    free(memory);
    return ok;
}

/* Takes the blocks with which the busiest thread is done first, counting what each block copies and packs. */
static void choose_blocks(struct products *p, int64_t threads) {
    enum { PRODUCTS_PER_COPY = 16 };
    const struct conv_work *work = p->work;
    int64_t fewest_down = CEIL_DIV(work->positions, MOST_ROWS),
            fewest_across = CEIL_DIV(p->filters, MOST_COLUMNS);
    double best = INFINITY;
    p->rows = p->columns = 1;
    for (int64_t more = 1; more <= threads; more++) {
        int64_t columns =
            LESSER(ROUND_UP(CEIL_DIV(p->filters, fewest_across * more), LOOP_LANES), p->filters);
        int64_t beside = CEIL_DIV(p->filters, columns) * work->c.groups;
        int64_t rounds = CEIL_DIV(fewest_down * beside, threads);
        int64_t rows = CEIL_DIV(work->positions, rounds * threads / beside);
        double cost =
            (double)rounds * (double)(rows * columns + PRODUCTS_PER_COPY * (ROW_COST * rows + columns));
        if (cost >= best) continue;
        best = cost;
        p->rows = rows;
        p->columns = columns;
    }
    p->down = CEIL_DIV(work->positions, p->rows);
    p->across = CEIL_DIV(p->filters, p->columns);
}

static bool convolve(const struct conv_work *work) {
    const struct convolution *c = &work->c;
    struct products p = {work, {c->along[0].size, c->along[1].size, c->along[2].size, c->inputs / c->groups}};
    bool channels_last = argument_is_dense(&work->call->inputs[CONV_W]);
    p.stride[CHANNEL] = channels_last ? 1 : work->taps;
    p.stride[2] = channels_last ? p.dim[CHANNEL] : 1;
    for (int axis = 2; axis--;) p.stride[axis] = p.stride[axis + 1] * p.dim[axis + 1];
    p.depth = work->taps * p.dim[CHANNEL];
    p.filters = c->outputs / c->groups;
    p.longest = LESSER(p.depth, LONGEST_STRETCH);
    double flops =
        2 * (double)work->positions * (double)(c->groups * GREATER(p.filters, LOOP_LANES)) * (double)p.depth;
    choose_blocks(&p, (int64_t)fmin(pool_threads(work->cpu->pool), 1 + flops / flops_per_thread(work->cpu)));
    int64_t blocks = p.down * c->groups * p.across;
    return pool_run(work->cpu->pool, blocks,
                    (int64_t)ceil(flops_per_thread(work->cpu) / flops * (double)blocks), multiply_blocks, &p);
}

static bool run_conv(const struct cpu_context *cpu, const struct step *step) {
    return conv_run(cpu, step, convolve);
}

/* Weights whose channels come first are read as they lie, and the windows shuffled to match, if those are the
 * fewer. */
static bool supports(const struct target *target, const struct routine_call *call) {
    const struct argument *w = &call->inputs[CONV_W];
    int64_t filters = w->type.shape.dim[0];
    (void)target;
    bool few_windows = argument_count(call->outputs) / filters <= SHUFFLES * filters;
    return dtype_is_float(w->type.dtype) && argument_count(w) / filters <= INT32_MAX &&
           (argument_is_dense(w) || (few_windows && conv_has_channels_first(w)));
}

const struct cpu_routine cpu_conv = {{"conv", supports}, run_conv};
