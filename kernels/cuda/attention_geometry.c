#include "kernels/cuda/attention_geometry.h"

#include "kernels/cuda/arguments.h"
#include "kernels/cuda/attention_arguments.h"
#include "kernels/cuda/compiler.h"

#include <stdlib.h>

enum { AMPERE = 80, WIDEST = 256, MOST_ROWS = 1 << 30, MOST_SPLITS = 64 };

/* Of what a block reads. */
enum {
    SPLIT_BYTES = 32 << 10,      /* the least that a split gets */
    UNSPLIT_BYTES = 64 << 10,    /* less is not worth a merge */
    UNMERGED_BYTES = 192 << 10,  /* nor this a second kernel */
    STRAGGLER_BYTES = 512 << 10, /* nor this more blocks than the device holds */
};

static int64_t element_bytes(const struct routine_call *call) {
    return (int64_t)dtype_size(call->inputs->type.dtype);
}

static struct attention_strides strides_of(const struct routine_call *call, int which) {
    struct argument x = attention_operand(call, which);
    return attention_strides_of(&x, false);
}

static bool is_aligned(const struct routine_call *call, int which) {
    struct argument x = attention_operand(call, which);
    struct attention_strides s = strides_of(call, which);
    int64_t all = x.layout.offset | s.request | s.batch | s.head | s.row | argument_row_length(&x);
    return all * element_bytes(call) % 16 == 0;
}

static bool fits_tensor_map(const struct routine_call *call, int which) {
    struct attention_strides s = strides_of(call, which);
    return s.batch >= 0 && s.head >= 0 && s.row > 0;
}

static size_t tiled_bytes(const struct routine_call *call, const struct attention_geometry *g) {
    struct attention_sizes n = attention_sizes_of(call);
    int64_t row = ROUND_UP(n.width, 16) * element_bytes(call) + 16;
    int64_t both_rows = row + ROUND_UP(n.value_width, 16) * element_bytes(call) + 16;
    int64_t streamed = (int64_t)g->stages * g->keys * g->key_warps, resident = attention_block_rows(g);
    if (attention_is_gradient(call))
        return (size_t)(both_rows * (streamed + resident)) +
               sizeof(struct attention_statistics) * (size_t)streamed;
    size_t records = g->key_warps > 1 ? attention_record_bytes(call) * (size_t)(resident * g->key_warps) : 0;
    return GREATER((size_t)(both_rows * streamed + row * resident), records);
}

/* False if it is as small as it can be. */
static bool shrink(struct attention_geometry *g) {
    if (g->stages > 2) return g->stages--;
    if (g->keys > 16) return g->keys /= 2;
    if (g->row_tiles > 1) return g->row_tiles--;
    if (g->key_warps > 1) return g->key_warps /= 2;
    return g->row_warps > 1 && (g->row_warps /= 2);
}

static void choose_tiled(const struct target *target, const struct routine_call *call,
                         struct attention_geometry *g) {
    struct attention_sizes n = attention_sizes_of(call);
    int64_t widest = GREATER(n.width, n.value_width), sequences = n.batch * n.key_heads;
    g->packed = (int)n.group;
    g->rows = n.queries * n.group;
    g->row_tiles = g->row_warps = g->key_warps = 1;
    if (attention_is_gradient(call)) {
        g->row_warps = (int)LESSER(CEIL_DIV(GREATER(g->rows, n.keys), 16), 4);
        g->keys = g->tensor_cores && widest <= 64 ? 64 : 32;
        g->stages = 2;
    } else if (g->rows <= 16 && n.keys > 32) {
        g->key_warps = widest * element_bytes(call) <= 128 ? 8 : 4;
        g->keys = 16;
        g->stages = 3;
    } else {
        bool fills_device = g->rows >= 256 && sequences * g->rows >= (int64_t)128 * target->processors;
        g->row_tiles = fills_device && n.value_width <= (g->tensor_cores ? 128 : 64) ? 2 : 1;
        g->row_warps = CEIL_DIV(g->rows, 16) <= MOST_ROW_WARPS ? (int)CEIL_DIV(g->rows, 16) : 4;
        g->keys = !g->tensor_cores || n.keys <= 32 || widest * g->row_tiles > 128 ? 32
                  : widest <= 32                                                  ? 80
                                                                                  : 64;
        g->stages = 2;
    }
    while (tiled_bytes(call, g) > target->shared_bytes && shrink(g)) {
    }
    g->shared_bytes = tiled_bytes(call, g);
    g->merges_itself = g->key_warps > 1;
}

static bool suits_hopper(const struct target *target, const struct routine_call *call,
                         const struct attention_geometry *g) {
    struct attention_sizes n = attention_sizes_of(call);
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++)
        if (!fits_tensor_map(call, i)) return false;
    if (attention_is_gradient(call) &&
        (!fits_tensor_map(call, ATTENTION_FLOW) || GREATER(n.width, n.value_width) > 128))
        return false;
    int64_t blocks = n.batch * n.key_heads * n.group * CEIL_DIV(n.queries, 64);
    bool wants_splits = !attention_is_gradient(call) && 2 * blocks < target->processors && n.keys > 2048;
    return target->architecture == HOPPER && g->tensor_cores && g->aligned &&
           n.queries > (GREATER(n.width, n.value_width) > 32 ? 64 : 128) && n.keys > 64 && !wants_splits;
}

static int hopper_groups(const struct target *target, const struct routine_call *call) {
    struct attention_sizes n = attention_sizes_of(call);
    if (attention_is_gradient(call)) return 2;
    /* Smaller pieces fill more processors, and even out the causal rule. */
    int64_t pieces = CEIL_DIV(n.queries, attention_form_of(call->settings).causal ? 128 : 64);
    if (n.batch * n.key_heads * n.group * pieces <= target->processors) return 1;
    /* Narrow heads spend most of their time on the softmax, which a third group hides better. */
    return GREATER(n.width, n.value_width) <= 64 && n.queries > 2048 &&
                   !argument_is_given(&call->inputs[ATTENTION_MASK])
               ? 3
               : 2;
}

static void choose_hopper(const struct target *target, const struct routine_call *call,
                          struct attention_geometry *g) {
    struct attention_sizes n = attention_sizes_of(call);
    int64_t row = ROUND_UP(n.width, HOPPER_PANEL) * element_bytes(call),
            value_row = ROUND_UP(n.value_width, HOPPER_PANEL) * element_bytes(call);
    int64_t own_row = attention_is_gradient(call) ? row + value_row : GREATER(row, value_row),
            passing_row = row + value_row;
    bool is_wide = GREATER(n.width, n.value_width) > (attention_is_gradient(call) ? 64 : 128);
    if (attention_is_gradient(call)) passing_row += sizeof(struct attention_statistics);
    g->on_hopper = true;
    g->packed = g->row_tiles = g->key_warps = 1;
    g->rows = n.queries;
    g->row_warps = hopper_groups(target, call) * HOPPER_GROUP_WARPS;
    g->takes_turns = n.keys > 1024;
    g->keys = is_wide ? 64 : 128;
    g->stages = attention_is_gradient(call) ? 4 : 2;
    g->own_stages = is_wide ? 1 : 2;
    g->shared_bytes =
        (size_t)(own_row * attention_block_rows(g) * g->own_stages + passing_row * g->keys * g->stages) +
        HOPPER_BARRIER_BYTES + KIB; /* to align the tiles */
}

struct attention_geometry attention_geometry_choose(const struct target *target,
                                                    const struct routine_call *call) {
    struct attention_sizes n = attention_sizes_of(call);
    struct attention_geometry g = {.tensor_cores = element_bytes(call) == 2 && target->architecture >= AMPERE,
                                   true};
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++) g.aligned &= is_aligned(call, i);
    if (attention_is_gradient(call)) g.aligned &= is_aligned(call, ATTENTION_FLOW);
    (suits_hopper(target, call, &g) ? choose_hopper : choose_tiled)(target, call, &g);
    g.packs = n.batch * n.key_heads * n.group / g.packed;
    g.row_blocks = CEIL_DIV(g.rows, attention_block_rows(&g));
    return g;
}

bool attention_has_kernel(const struct target *target, const struct routine_call *call) {
    struct attention_sizes n = attention_sizes_of(call);
    for (int i = 0; i < call->input_count; i++) {
        struct attention_strides s = strides_of(call, i);
        if (llabs(s.row) > INT32_MAX || llabs(s.column) > INT32_MAX) return false;
    }
    return call->inputs->type.dtype != DT_F64 && GREATER(n.width, n.value_width) <= WIDEST &&
           n.keys < MOST_ROWS && argument_count(call->inputs) / n.width < MOST_ROWS &&
           n.key_heads * n.group < MOST_ROWS / WIDEST &&
           attention_geometry_choose(target, call).shared_bytes <= target->shared_bytes;
}

/* What a key costs a block, as the bytes that it could read in that time. */
static int64_t key_bytes(const struct routine_call *call, const struct attention_geometry *g) {
    struct attention_sizes n = attention_sizes_of(call);
    int64_t slowness = g->key_warps > 1 ? 1 : g->tensor_cores ? 2 : 8; /* of its products, beside its reads */
    return (n.width + n.value_width) * element_bytes(call) * slowness;
}

struct attention_cut attention_cut_keys(const struct target *target, const struct routine_call *call,
                                        const struct attention_geometry *g, int64_t requests) {
    int64_t keys = attention_sizes_of(call).keys, pieces = g->packs * g->row_blocks * requests;
    int64_t wanted = (int64_t)target->processors * (g->key_warps > 1 ? 1 : 2) / pieces;
    int64_t unsplit_bytes = g->merges_itself ? UNSPLIT_BYTES : UNMERGED_BYTES;
    /* Even on a full device, a long request among short ones would leave its blocks running alone. */
    if (wanted < 2 && g->merges_itself && pieces <= TICKETS &&
        argument_is_given(&call->inputs[ATTENTION_KEY_COUNT]))
        wanted = 2, unsplit_bytes = STRAGGLER_BYTES;
    struct attention_cut cut = {1, unsplit_bytes / key_bytes(call, g), SPLIT_BYTES / key_bytes(call, g)};
    if (!g->on_hopper && keys > cut.unsplit_keys)
        cut.splits = GREATER(LESSER(LESSER(wanted, MOST_SPLITS), keys / cut.least_stretch), 1);
    return cut;
}

size_t attention_record_bytes(const struct routine_call *call) {
    return sizeof(float) * (size_t)(RECORD_SUMS + ROUND_UP(attention_sizes_of(call).value_width, 16));
}
