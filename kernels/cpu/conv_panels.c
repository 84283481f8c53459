/* A convolution in float32 that copies no windows. A thread packs a panel of filters, some of their channels
 * at a time, and passes it over a block of positions. The weights may have their channels first or last. */
#include "kernels/cpu/blas.h"
#include "kernels/cpu/conv_work.h"
#include "kernels/cpu/panels.h"

#include <math.h>

enum { MOST_ROWS = 66 * PANEL_ROWS, FEWEST_FILTERS = 8, CACHE_LINE = 64 };
enum {
    PACKING_ROWS = 12,
    READING_COLUMNS = 4
}; /* that cost as much as packing a filter, and reading a row */

struct sweep {
    const struct conv_work *work;
    const struct panel_loops *loops;
    int64_t channels, filters, at_once; /* of a group, and the channels of a panel */
    int64_t rows, down, across;         /* of a block, and how many cover a group */
    bool channels_last;
    int64_t taps[MOST_PANEL_TAPS], lines[MOST_PANEL_TAPS]; /* their offsets from a window's corner */
    bool has_lines; /* the taps along the last axis adjoin, and a panel has all of them */
};

struct scratch {
    _Alignas(CACHE_LINE) float panel[PANEL_DEPTH * WIDEST_PANEL];
    float sums[MOST_ROWS * WIDEST_PANEL];
    const float *corners[MOST_ROWS];
    uint64_t inside[MOST_ROWS];
    int places[PANEL_DEPTH];
};

/* A bit for each tap that is not in the padding. */
static uint64_t taps_inside(const struct conv_work *work, const struct corner *corner) {
    uint64_t inside = 1;
    for (int64_t axis = MAX_SPATIAL, taps = 1; axis--; taps *= work->c.along[axis].size) {
        const struct window *w = &work->c.along[axis];
        struct range range =
            range_within((struct range){0, w->size}, corner->at[axis], w->dilation, w->extent);
        uint64_t inner = inside;
        for (inside = 0; range.first < range.end; range.first++) inside |= inner << range.first * taps;
    }
    return inside;
}

/* Spare rows of the last tile are all padding. */
static void find_windows(const struct sweep *s, const struct conv_block *block, struct scratch *scratch) {
    const struct conv_work *work = s->work;
    const struct window *w = work->c.along;
    struct corner corner = {0};
    for (int64_t row = 0; row < block->rows; row++) {
        corner.at[2] += w[2].stride;
        if (!row || corner.at[2] + w[2].before == w[2].count * w[2].stride)
            corner = conv_corner(work, block->position + row);
        int64_t position = (corner.at[0] * w[1].extent + corner.at[1]) * w[2].extent + corner.at[2];
        scratch->corners[row] = (const float *)corner.image + position * work->c.inputs;
        scratch->inside[row] = taps_inside(work, &corner);
    }
    for (int64_t row = block->rows; row % PANEL_ROWS; row++) {
        scratch->corners[row] = *scratch->corners;
        scratch->inside[row] = 0;
    }
}

/* The panel's rows go by tap, and then by channel. */
static void pack(const struct sweep *s, const struct conv_block *block, int64_t first, int64_t count,
                 struct scratch *scratch) {
    int64_t taps = s->work->taps, depth = taps * s->channels;
    const float *filters = (const float *)s->work->inputs[CONV_W] + block->channel * depth;
    int *place = scratch->places;
    for (int64_t channel = 0; channel < count; channel++)
        for (int64_t tap = 0; tap < taps; tap++)
            place[s->channels_last ? tap * count + channel : channel * taps + tap] =
                (int)(tap * count + channel);
    bool is_one_run = !s->channels_last || count == s->channels;
    if (is_one_run)
        s->loops->pack(filters + first * taps, block->columns, depth, place, taps * count, scratch->panel);
    for (int64_t tap = 0; !is_one_run && tap < taps; tap++)
        s->loops->pack(filters + tap * s->channels + first, block->columns, depth, place + tap * count, count,
                       scratch->panel);
}

static void pass_over(const struct sweep *s, const struct conv_block *block, int64_t first, int64_t count,
                      struct scratch *scratch) {
    int64_t taps = s->work->taps, line = s->work->c.along[2].size;
    for (int64_t row = 0; row < block->rows; row += PANEL_ROWS) {
        struct tile_windows windows = {.offsets = s->taps, taps, count};
        bool by_lines = s->has_lines;
        for (int r = 0; r < PANEL_ROWS; r++) {
            windows.corners[r] = scratch->corners[row + r] + first;
            windows.inside[r] = scratch->inside[row + r];
            by_lines &= windows.inside[r] == UINT64_MAX >> (MOST_PANEL_TAPS - taps);
        }
        if (by_lines) windows.offsets = s->lines, windows.runs /= line, windows.length *= line;
        s->loops->multiply(&windows, scratch->panel, scratch->sums + row * block->columns, block->rows - row,
                           block->columns, block->columns);
    }
}

static bool sweep_blocks(void *context, int64_t item, int64_t end) {
    const struct sweep *s = context;
    const struct conv_work *work = s->work;
    char *memory = host_alloc(sizeof(struct scratch) + CACHE_LINE);
    if (!memory) return false;
    struct scratch *scratch = (void *)(memory + (-(uintptr_t)memory % CACHE_LINE));
    struct watch watch = {work->cpu->run};
    for (; item < end && !watch.overdue; item++) {
        int64_t column = item % s->across * s->loops->width, group = item / s->across % work->c.groups;
        int64_t position = item / s->across / work->c.groups * s->rows;
        struct conv_block block = {position, LESSER(s->rows, work->positions - position),
                                   group * s->filters + column, LESSER(s->loops->width, s->filters - column),
                                   (char *)scratch->sums};
        find_windows(s, &block, scratch);
        conv_block_begin(work, &block);
        for (int64_t first = 0; first < s->channels && watch_allows(&watch, block.rows * PANEL_DEPTH);
             first += s->at_once) {
            int64_t count = LESSER(s->at_once, s->channels - first);
            pack(s, &block, first, count, scratch);
            pass_over(s, &block, group * s->channels + first, count, scratch);
        }
        conv_block_finish(work, &block);
    }
    free(memory);
    return !watch.overdue;
}

/* Takes the panels and the rows with which the busiest thread is done first. */
static void choose_blocks(struct sweep *s, int64_t threads) {
    const struct conv_work *work = s->work;
    double best = 0;
    for (int64_t widest = WIDEST_PANEL; widest >= WIDEST_PANEL / 2; widest /= 2) {
        const struct panel_loops *loops = panel_loops_best(LESSER(widest, s->filters));
        int64_t across = CEIL_DIV(s->filters, loops->width), beside = across * work->c.groups;
        int64_t rounds = CEIL_DIV(CEIL_DIV(work->positions, MOST_ROWS) * beside, threads);
        int64_t rows = ROUND_UP(CEIL_DIV(work->positions, rounds * threads / beside), PANEL_ROWS);
        double cost =
            (double)rounds * (double)(rows * (loops->width + READING_COLUMNS) + PACKING_ROWS * loops->width);
        if (s->loops && cost >= best) continue;
        best = cost;
        s->loops = loops;
        s->rows = rows;
        s->across = across;
    }
    s->down = CEIL_DIV(work->positions, s->rows);
}

static bool convolve(const struct conv_work *work) {
    const struct convolution *c = &work->c;
    const struct window *w = c->along;
    struct sweep s = {work, .channels = c->inputs / c->groups, c->outputs / c->groups};
    s.at_once = PANEL_DEPTH / work->taps;
    if (s.at_once > LOOP_LANES) s.at_once -= s.at_once % LOOP_LANES;
    s.channels_last = argument_is_dense(&work->call->inputs[CONV_W]);
    s.has_lines = c->inputs == s.channels && s.channels <= s.at_once && w[2].dilation == 1;
    for (int64_t tap = 0; tap < work->taps; tap++) {
        int64_t line = tap / w[2].size, plane = line / w[1].size;
        s.lines[line] = (plane * w[0].dilation * w[1].extent + line % w[1].size * w[1].dilation) *
                        w[2].extent * c->inputs;
        s.taps[tap] = s.lines[line] + tap % w[2].size * w[2].dilation * c->inputs;
    }
    double flops = 2 * (double)work->positions * (double)c->outputs * (double)(work->taps * s.channels);
    choose_blocks(&s, (int64_t)fmin(pool_threads(work->cpu->pool), 1 + flops / flops_per_thread(work->cpu)));
    int64_t blocks = s.down * c->groups * s.across;
    return pool_run(work->cpu->pool, blocks,
                    (int64_t)ceil(flops_per_thread(work->cpu) / flops * (double)blocks), sweep_blocks, &s);
}

static bool run_conv(const struct cpu_context *cpu, const struct step *step) {
    return conv_run(cpu, step, convolve);
}

/* A window's corner is an address, so it must not lie absurdly far out in the padding. */
static bool supports(const struct target *target, const struct routine_call *call) {
    const struct argument *w = &call->inputs[CONV_W];
    struct convolution c = convolution_read(call->settings);
    double reach = (double)c.inputs;
    (void)target;
    for (const struct window *along = c.along; along < c.along + c.rank; along++)
        reach *= (double)(along->before + along->extent + along->count * along->stride + window_span(along));
    return w->type.dtype == DT_F32 && panel_loops_best(1) && c.outputs / c.groups >= FEWEST_FILTERS &&
           shape_product(&w->type.shape, 1, 1 + c.rank) <= MOST_PANEL_TAPS && reach < 0x1p40 &&
           (argument_is_dense(w) || conv_has_channels_first(w));
}

const struct cpu_routine cpu_conv_panels = {{"conv", supports}, run_conv};
