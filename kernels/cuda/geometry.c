#include "kernels/cuda/geometry.h"

#include "kernels/cuda/arguments.h"
#include "kernels/graph/graph.h"

#include <math.h>
#include <stdlib.h>

enum {
    BLOCK = 256,
    LARGE_BLOCK = 512,
    LARGEST_BLOCK = 1024,
    MOST_ELEMENTS = 16, /* that a thread holds, unless a resident row needs more */
    SHORTEST_TILED_AXIS = 16,
    WIDE_TILE = 2 * WARP,
    SHORTEST_WIDELY_TILED = 128,
    LONG_COLUMN = 2048,
    MANY_COLUMNS = 16384,
    FEWEST_STRETCHES = 4, /* that make another lane worth the joining of its total */
    ENOUGH_BLOCKS = 512,
    ENOUGH_THREADS = ENOUGH_BLOCKS * BLOCK,
    SHORTER_CACHED_ROW = 112 << 10, /* bytes, of which the cache holds two for each multiprocessor */
    LIGHT = 6,                      /* the weight of a few loads and sums */
    SHORT_AXIS = 8,                 /* that one thread can take whole */
    MOST_COLUMNS = 8,               /* in a vector, since each has totals of its own */
    MOST_REPEATS = 8,               /* along one axis */
    BYTES_IN_FLIGHT = 32,           /* that each thread must ask for at once, to keep memory busy */
};

static int power_of_two_between(int64_t wanted, int least, int most) {
    int power = least;
    while (power < wanted && power < most) power *= 2;
    return power;
}

static int weigh(const struct kernel *kernel) {
    int weight = 0;
    for (int i = 0; i < kernel->instruction_count; i++) {
        const struct instruction *instruction = &kernel->instructions[i];
        if (!instruction_is_per_element(kernel, instruction)) continue;
        int cost = instruction->code == DO_MAP
                       ? formula_cost(instruction->formula, instruction_operand_dtype(kernel, instruction))
                       : instruction->access >= 0;
        weight += dtype_is_inexact(instruction->dtype)
                      ? cost * GREATER((int)dtype_size(instruction->dtype) / 4, 1)
                      : cost;
    }
    return weight;
}

/* Heavy formulas hide the wait for memory themselves, and each copy of them takes long to compile. */
static int elements_per_thread(const struct geometry *g, const struct kernel *kernel) {
    return kernel_is_small(kernel) ? 1
           : g->weight <= 24       ? MOST_ELEMENTS
           : g->weight <= 48       ? MOST_ELEMENTS / 2
                                   : MOST_ELEMENTS / 4;
}

static bool moves_elements(const struct kernel *kernel, const struct instruction *instruction) {
    return instruction_moves(instruction) && instruction_is_per_element(kernel, instruction);
}

/* The turns that the first-level cache takes to serve a warp one element each: it moves a line of 128 bytes
 * in a turn. Wide vectors that move element by element are slow, since they spread the warp over many lines.
 */
static double cache_turns(const struct geometry *g, const struct kernel *kernel,
                          const struct instruction *instruction) {
    double lines = (double)dtype_size(instruction->dtype) / 4, width = g->width;
    double stride = fabs((double)instruction_strides(kernel, instruction)[g->vector_axis]);
    enum packing packing = geometry_packing(g, kernel, instruction);
    if (packing == PACKING_STRANDS)
        return fmax(lines * stride * width, 1) / geometry_strands(g, kernel, instruction).packed;
    if (packing != PACKING_NONE) return fmax(lines, 1 / width);
    if (instruction->code == DO_STORE) lines = fmax(lines, 1);
    return stride ? fmin(fmax(lines * stride * width, 1), WARP) : 1 / width;
}

/* Of the widths that divide the axis, the one that keeps the cache least busy. */
static void choose_width(struct geometry *g, const struct kernel *kernel, int widest) {
    const double indexing = 2; /* for each vector, in the same turns */
    struct geometry tried = *g;
    double least = INFINITY;
    for (tried.width = 1; tried.width <= widest && kernel->dim[g->vector_axis] % tried.width == 0;
         tried.width *= 2) {
        double turns = indexing / tried.width;
        bool packs = tried.width == 1;
        EACH_INSTRUCTION (instruction, kernel) {
            if (!moves_elements(kernel, instruction)) continue;
            turns += cache_turns(&tried, kernel, instruction);
            packs |= geometry_packing(&tried, kernel, instruction) != PACKING_NONE;
        }
        if (!packs || turns > least) continue;
        least = turns;
        g->width = tried.width;
    }
}

/* The bytes for each element that come from the device's memory rather than from a cache. */
static int streamed_bytes(const struct kernel *kernel) {
    size_t bytes = 0;
    EACH_INSTRUCTION (instruction, kernel)
        if (instruction_is_per_element(kernel, instruction) &&
            (instruction->code == DO_GATHER || instruction_streams(kernel, instruction)))
            bytes += dtype_size(instruction->dtype);
    return (int)bytes;
}

/* The bytes for each element that repeats along the axis would load once for all. */
static int shared_bytes(const struct kernel *kernel, int axis) {
    size_t bytes = 0;
    EACH_INSTRUCTION (load, kernel) {
        if (load->code != DO_LOAD || !instruction_is_per_element(kernel, load) ||
            instruction_strides(kernel, load)[axis])
            continue;
        bool varies = false;
        for (int other = 0; other < kernel->rank; other++)
            varies |= kernel->dim[other] > 1 && instruction_strides(kernel, load)[other];
        bytes += varies ? dtype_size(load->dtype) : 0;
    }
    return kernel->dim[axis] > 1 ? (int)bytes : 0;
}

/* The row axis other than `taken` along which most is shared, or -1. */
static int most_shared_axis(const struct geometry *g, const struct kernel *kernel, int taken) {
    int best = -1, most = 0;
    for (int axis = 0; axis < kernel->row_rank; axis++) {
        /* Along its own axis a vector shares already, and short lines would leave a warp's stores ragged. */
        bool is_unfit = axis == g->vector_axis && (g->width > 1 || kernel->dim[axis] / WARP < 4);
        int bytes = axis == taken || is_unfit ? 0 : shared_bytes(kernel, axis);
        if (bytes <= most) continue;
        best = axis;
        most = bytes;
    }
    return best;
}

static int64_t vectors_along(const struct geometry *g, const struct kernel *kernel, int axis) {
    return kernel->dim[axis] / (axis == g->vector_axis ? g->width : 1);
}

/* Up to `most` repeats, but no more than cover the axis in as many rounds. */
static struct repetition repeat_along(const struct geometry *g, const struct kernel *kernel, int axis,
                                      int most) {
    if (axis < 0 || most < 2 || vectors_along(g, kernel, axis) < 2) return (struct repetition){0, 1};
    int64_t vectors = vectors_along(g, kernel, axis);
    return (struct repetition){axis, (int)CEIL_DIV(vectors, CEIL_DIV(vectors, LESSER(most, MOST_REPEATS)))};
}

/* Spends up to `most` repeats on the axes along which loads are shared. */
static void repeat_to_share(struct geometry *g, const struct kernel *kernel, int most) {
    int outer = most_shared_axis(g, kernel, -1), inner = most_shared_axis(g, kernel, outer);
    if (inner >= 0 && inner < outer) {
        int first = inner;
        inner = outer;
        outer = first;
    }
    g->repeats[OUTER] =
        repeat_along(g, kernel, outer, inner >= 0 && most > 4 && !streamed_bytes(kernel) ? most / 2 : most);
    g->repeats[INNER] = repeat_along(g, kernel, inner, most / g->repeats[OUTER].count);
}

/* Repeats only to share index arithmetic and to have more loads under way. An outer axis keeps neighbouring
 * threads on neighbouring memory. */
static void repeat_to_fill(struct geometry *g, const struct kernel *kernel, int most) {
    int axis = 0;
    while (axis < kernel->row_rank - 1 && kernel->dim[axis] % most && kernel->dim[axis] / most < 4) axis++;
    g->repeats[OUTER] = repeat_along(g, kernel, axis, most);
}

/* How many times fewer threads would still fill a device, up to `most`. */
static int spare_threads(int64_t threads, int most) {
    return power_of_two_between(threads / ENOUGH_THREADS, 1, most);
}

static bool reads_across(const struct kernel *kernel, const struct instruction *instruction, int axis) {
    if (instruction->code != DO_LOAD) return false;
    const int64_t *stride = kernel->accesses[instruction->access].stride;
    return llabs(stride[axis]) == 1 && llabs(stride[kernel->rank - 1]) > 1;
}

bool geometry_turns(const struct geometry *g, const struct kernel *kernel,
                    const struct instruction *instruction) {
    return g->template == TEMPLATE_TILED && reads_across(kernel, instruction, g->tile_axis);
}

/* The axis along which a large load is contiguous although the last is not, or -1. */
static int find_tile_axis(const struct kernel *kernel) {
    if (kernel_is_small(kernel) || kernel->dim[kernel->rank - 1] < SHORTEST_TILED_AXIS) return -1;
    for (int axis = kernel->rank - 2; axis >= 0; axis--)
        for (int i = 0; kernel->dim[axis] >= SHORTEST_TILED_AXIS && i < kernel->instruction_count; i++)
            if (instruction_streams(kernel, &kernel->instructions[i]) &&
                reads_across(kernel, &kernel->instructions[i], axis))
                return axis;
    return -1;
}

static void deal_tiles(struct geometry *g, const struct kernel *kernel, int axis) {
    g->template = TEMPLATE_TILED;
    g->tile_axis = axis;
    g->width = 1;
    int64_t side = LESSER(kernel->dim[axis], kernel->dim[kernel->rank - 1]);
    bool large = elements_per_thread(g, kernel) == MOST_ELEMENTS &&
                 (side >= SHORTEST_WIDELY_TILED || side == WIDE_TILE);
    for (int i = 0; i < kernel->instruction_count;
         i++) /* shared memory has no room for large tiles of every size */
        large &= !geometry_turns(g, kernel, &kernel->instructions[i]) ||
                 dtype_size(kernel->instructions[i].dtype) < 8;
    g->threads = large && side >= SHORTEST_WIDELY_TILED ? LARGE_BLOCK : BLOCK;
    g->lanes = large ? WIDE_TILE : WARP;
    g->items = g->lanes * g->lanes / g->threads;
}

/* A short axis that is innermost in some tensor, as the colours of an image are, goes to one thread. */
static bool deal_short_axis(struct geometry *g, const struct kernel *kernel, int axis) {
    int last = kernel->rank - 1, count = (int)kernel->dim[axis];
    struct geometry tried = *g;
    tried.repeats[INNER] = (struct repetition){axis, count};
    tried.vector_axis = axis == last ? last - 1 : last;
    choose_width(&tried, kernel, GREATER(3 * elements_per_thread(g, kernel) / count, 1));
    bool crosses = false, stores_whole = true;
    EACH_INSTRUCTION (instruction, kernel) {
        if (instruction->code == DO_STORE)
            stores_whole &= geometry_packing(&tried, kernel, instruction) != PACKING_NONE;
        crosses |= reads_across(kernel, instruction, axis == last ? last - 1 : axis) &&
                   instruction_streams(kernel, instruction);
    }
    if (axis == last ? !stores_whole || (!crosses && g->width == count) : !crosses) return false;
    *g = tried;
    g->items = 1;
    if (count * g->width <= SHORT_AXIS / 2) g->repeats[OUTER] = repeat_along(g, kernel, g->vector_axis, 4);
    return true;
}

static void deal_map(struct geometry *g, const struct kernel *kernel) {
    int tile_axis = find_tile_axis(kernel), streamed = streamed_bytes(kernel);
    g->template = TEMPLATE_MAP;
    if (kernel_is_small(kernel)) return;
    if (tile_axis >= 0) {
        deal_tiles(g, kernel, tile_axis);
        return;
    }
    for (int axis = kernel->rank - 1; kernel->rank > 1 && axis >= kernel->per_request; axis--)
        if (kernel->dim[axis] <= SHORT_AXIS && deal_short_axis(g, kernel, axis)) return;
    int enough = streamed ? GREATER(BYTES_IN_FLIGHT / (streamed * g->width), g->width > 1 ? 2 : 4) : g->items;
    int vectors = power_of_two_between(enough, 1, g->items);
    vectors = LESSER(vectors, GREATER(spare_threads(kernel->rows / g->width, vectors), 2));
    if (kernel->rank > 1 && (g->width == 1 || !streamed)) {
        if (!streamed) repeat_to_share(g, kernel, vectors);
        if (2 * geometry_repeats(g) <= vectors) {
            g->repeats[INNER] = (struct repetition){0, 1};
            repeat_to_fill(g, kernel, vectors);
        }
    }
    g->items = geometry_repeats(g) > 1 ? 1 : LESSER(vectors, streamed ? vectors : 2);
}

static void deal_resident(struct geometry *g, const struct kernel *kernel) {
    int64_t vectors = kernel->extent / g->width;
    int wanted = g->items;
    int fewest = power_of_two_between(vectors, 1, g->width > 1 ? 4 : 8); /* so that loads fill sectors */
    g->template = TEMPLATE_RESIDENT;
    g->lanes = power_of_two_between(CEIL_DIV(vectors, g->items), fewest,
                                    kernel->extent / MOST_ELEMENTS > BLOCK ? LARGE_BLOCK : BLOCK);
    if (!kernel_is_small(kernel) && kernel->extent <= SHORT_AXIS && (g->width == 1 || vectors == 3))
        g->lanes = 1; /* several would idle, or mostly exchange totals */
    g->threads = GREATER(g->lanes, BLOCK);
    g->items = (int)CEIL_DIV(vectors, g->lanes);
    if (kernel_is_small(kernel))
        g->items = power_of_two_between(g->items, 1, INT32_MAX);
    else if (wanted >= 2 * g->items)
        repeat_to_fill(g, kernel, spare_threads(kernel->rows * g->lanes, wanted >= 4 * g->items ? 4 : 2));
}

/* Whether loads that several rows share are at least half of all, as in a sum over all pairs. */
static bool shares_much(const struct geometry *g, const struct kernel *kernel) {
    int axis = most_shared_axis(g, kernel, -1);
    return !kernel_is_small(kernel) && kernel->rows * kernel->chunks / 2 >= ENOUGH_BLOCKS && axis >= 0 &&
           shared_bytes(kernel, axis) >= streamed_bytes(kernel);
}

/* Shared loads leave registers free, so light formulas get more elements than usual. */
static void repeat_rows(struct geometry *g, const struct kernel *kernel) {
    int elements = elements_per_thread(g, kernel) * (g->weight <= LIGHT ? 4 : 1),
        streamed = streamed_bytes(kernel);
    int most =
        LESSER(elements / g->width, g->vector_axis < kernel->row_rank ? GREATER(16 / g->width, 4) : 16);
    int64_t most_threads = kernel->rows * kernel->extent / g->width / FEWEST_STRETCHES;
    if (streamed && most_shared_axis(g, kernel, most_shared_axis(g, kernel, -1)) < 0) most = LESSER(most, 4);
    while (kernel->rows * kernel->chunks / most < ENOUGH_BLOCKS) most /= 2;
    repeat_to_share(g, kernel, GREATER(spare_threads(most_threads, most), LESSER(most, 4)));
    int held = geometry_repeats(g) * g->width;
    if (!streamed || kernel->rank > kernel->row_rank + 1)
        elements = LESSER(elements, MOST_ELEMENTS); /* more would only take registers */
    for (g->items = 1; g->items < 4 && 2 * g->items * held <= elements;) g->items *= 2;
}

static void deal_rows(struct geometry *g, const struct kernel *kernel) {
    g->template = TEMPLATE_STREAMED;
    if (!shares_much(g, kernel)) {
        g->items = kernel_is_small(kernel) ? 4 : LESSER(g->items, g->width > 1 ? 8 : MOST_ELEMENTS);
        bool few_and_long = kernel->chunk / 2 > RESIDENT_EXTENT && kernel->rows / 2 < ENOUGH_BLOCKS;
        if (few_and_long) g->threads = LARGEST_BLOCK;
        g->lanes = power_of_two_between(kernel->chunk / g->items / g->width, WARP, g->threads);
        if (kernel_scans(kernel)) g->lanes = WARP; /* which needs no barrier */
        return;
    }
    repeat_rows(g, kernel);
    int64_t groups = kernel->rows * kernel->chunks / geometry_repeats(g), vectors = kernel->chunk / g->width;
    int fewest = power_of_two_between(vectors / FEWEST_STRETCHES, g->width > 1 ? 2 : 4,
                                      streamed_bytes(kernel) ? WARP : 8);
    g->lanes = power_of_two_between(LESSER(ENOUGH_THREADS / groups, vectors / g->items), fewest, BLOCK);
    while (g->items > 1 && g->items > vectors / g->lanes) g->items /= 2;
}

/* Teams lie side by side as far as rows do, and the block's other threads are their lanes. */
static void deal_columns(struct geometry *g, const struct kernel *kernel) {
    g->template = TEMPLATE_STREAMED;
    int most_items = LESSER(g->items, g->width > 1 ? 8 : MOST_ELEMENTS);
    if (kernel_is_small(kernel)) most_items = kernel->chunk > BLOCK ? 4 : 1;
    g->items = power_of_two_between(kernel->chunk, 1, most_items);
    if (shares_much(g, kernel)) repeat_rows(g, kernel);
    int groups = power_of_two_between(kernel->dim[g->vector_axis] / g->width, 1, WARP);
    int64_t all_groups = kernel->rows / g->width / geometry_repeats(g) * kernel->chunks;
    if (kernel->chunk > LONG_COLUMN && geometry_repeats(g) == 1) g->threads = LARGE_BLOCK;
    while (groups > 8 && all_groups / groups < ENOUGH_BLOCKS) groups /= 2;
    g->lanes = power_of_two_between(kernel->chunk / g->items / FEWEST_STRETCHES, 1, g->threads / groups);
    /* Lanes make up for narrow rows, to read whole lines, and for few rows, to shorten the wait. */
    if (!kernel_is_small(kernel) && (groups < 8 || all_groups * g->lanes < ENOUGH_THREADS / 4)) {
        g->lanes = power_of_two_between(kernel->chunk / FEWEST_STRETCHES, 1, g->threads / groups);
        g->items = power_of_two_between(kernel->chunk / g->lanes, 1, g->items);
    }
    if (groups == WARP && all_groups / 4 >= ENOUGH_THREADS) g->lanes = 1;
}

/* Columns that are scanned come in one chunk, so lanes must make up for their being few. Those wait for each
 * other once for each column of a vector, so vectors stay narrow unless the columns are many. */
static void deal_scanned_columns(struct geometry *g, const struct kernel *kernel) {
    int elements = elements_per_thread(g, kernel),
        groups = power_of_two_between(2 * kernel->rows / ENOUGH_BLOCKS, WARP / 2, WARP);
    g->template = TEMPLATE_STREAMED;
    choose_width(g, kernel, power_of_two_between(kernel->rows / MANY_COLUMNS, 1, elements));
    g->items = power_of_two_between(kernel->extent, 1, elements / g->width);
    if (kernel->rows / g->width < MANY_COLUMNS) g->threads = LARGE_BLOCK;
    groups = power_of_two_between(kernel->dim[g->vector_axis] / g->width, 1, groups);
    int64_t wanted = groups < WARP / 4 ? WARP : 2 * (int64_t)ENOUGH_THREADS / (kernel->rows / g->width);
    g->lanes = power_of_two_between(LESSER(wanted, kernel->extent / g->items), 1, g->threads / groups);
}

/* Large blocks, so that few rows are under way at once and the cache keeps them between rounds. */
static void deal_rounds(struct geometry *g, const struct kernel *kernel) {
    g->template = TEMPLATE_STREAMED;
    g->threads = g->lanes =
        kernel->extent * streamed_bytes(kernel) <= SHORTER_CACHED_ROW ? LARGE_BLOCK : LARGEST_BLOCK;
    g->items = LESSER(g->items, g->width > 4 ? 2 : g->width > 1 ? 4 : 8);
}

/* Whether a row that could stay on chip is better passed over in a loop. */
static bool prefers_loop(const struct geometry *g, const struct kernel *kernel) {
    if (kernel_rounds(kernel) > 1 || kernel_is_small(kernel) || kernel->extent <= SHORT_AXIS) return false;
    if (kernel_scans(kernel)) return kernel->extent > (int64_t)elements_per_thread(g, kernel) * WARP;
    return shares_much(g, kernel) || kernel->extent > (int64_t)elements_per_thread(g, kernel) * LARGE_BLOCK;
}

static void deal_whole_rows(struct geometry *g, const struct kernel *kernel) {
    if (prefers_loop(g, kernel))
        deal_rows(g, kernel);
    else if (kernel->extent > RESIDENT_EXTENT)
        deal_rounds(g, kernel);
    else
        deal_resident(g, kernel);
}

static void deal_top(struct geometry *g) {
    g->template = TEMPLATE_TOP;
    g->threads = 4 * WARP;
    g->lanes = WARP;
    g->items = g->width > 1 ? LESSER(g->items, 4) : 4;
}

struct geometry geometry_choose(const struct kernel *kernel) {
    struct geometry g = {
        .threads = BLOCK, .lanes = 1, .width = 1, .repeats = {{0, 1}, {0, 1}}, .weight = weigh(kernel)};
    g.vector_axis = (kernel->form == FORM_COLUMNS ? kernel->row_rank : kernel->rank) - 1;
    int elements = elements_per_thread(&g, kernel);
    choose_width(&g, kernel, kernel->form == FORM_COLUMNS ? LESSER(elements, MOST_COLUMNS) : elements);
    g.items = elements / g.width;
    if (g.weight <= LIGHT && g.width > 4 && streamed_bytes(kernel) == 1) g.items = BYTES_IN_FLIGHT / g.width;
    switch (kernel->form) {
    case FORM_MAP: deal_map(&g, kernel); break;
    case FORM_RESIDENT: deal_whole_rows(&g, kernel); break;
    case FORM_ROWS: deal_rows(&g, kernel); break;
    case FORM_COLUMNS: (kernel_scans(kernel) ? deal_scanned_columns : deal_columns)(&g, kernel); break;
    case FORM_TOP: deal_top(&g); break;
    }
    return g;
}
