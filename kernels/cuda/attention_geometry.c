#include "kernels/cuda/attention_geometry.h"

#include "kernels/cuda/attention_arguments.h"
#include "kernels/cuda/compiler.h"

#include <stdlib.h>

enum { AMPERE = 80, WIDEST = 256, MOST_ROWS = 1 << 30, MOST_SPLITS = 64 };

/* Of what a block reads: less is not worth a second kernel, and a split gets at least the second. */
#define UNSPLIT_BYTES (192 * KIB)
#define SPLIT_BYTES (64 * KIB)

static int64_t element_bytes(const struct routine_call *call) {
    return (int64_t)dtype_size(call->inputs->type.dtype);
}

static bool is_aligned(const struct argument *x) {
    struct attention_strides s = attention_strides_of(x, false);
    int64_t all = x->layout.offset | s.request | s.batch | s.head | s.row | argument_row_length(x);
    return all * (int64_t)dtype_size(x->type.dtype) % 16 == 0;
}

static bool fits_tensor_map(const struct argument *x) {
    struct attention_strides s = attention_strides_of(x, false);
    return s.batch >= 0 && s.head >= 0 && s.row > 0;
}

static bool is_gradient(const struct routine_call *call) {
    return call->input_count > ATTENTION_FLOW;
}

static size_t tiled_bytes(const struct routine_call *call, const struct attention_geometry *g) {
    struct attention_sizes n = attention_sizes_of(call);
    int64_t row = ROUND_UP(n.width, 16) * element_bytes(call) + 16;
    int64_t both_rows = row + ROUND_UP(n.value_width, 16) * element_bytes(call) + 16;
    int64_t streamed = (int64_t)g->stages * g->keys * g->key_warps, resident = attention_block_rows(g);
    if (is_gradient(call))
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
    if (is_gradient(call)) {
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
}

static bool suits_hopper(const struct target *target, const struct routine_call *call,
                         const struct attention_geometry *g) {
    struct attention_sizes n = attention_sizes_of(call);
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++)
        if (!fits_tensor_map(&call->inputs[i])) return false;
    if (is_gradient(call) &&
        (!fits_tensor_map(&call->inputs[ATTENTION_FLOW]) || GREATER(n.width, n.value_width) > 128))
        return false;
    int64_t blocks = n.batch * n.key_heads * n.group * CEIL_DIV(n.queries, 64);
    bool wants_splits = !is_gradient(call) && 2 * blocks < target->processors && n.keys > 2048;
    return target->architecture == HOPPER && g->tensor_cores && g->aligned &&
           n.queries > (GREATER(n.width, n.value_width) > 32 ? 64 : 128) && n.keys > 64 && !wants_splits;
}

static int hopper_groups(const struct target *target, const struct routine_call *call) {
    struct attention_sizes n = attention_sizes_of(call);
    if (is_gradient(call)) return 2;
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
    int64_t own_row = is_gradient(call) ? row + value_row : GREATER(row, value_row),
            passing_row = row + value_row;
    bool is_wide = GREATER(n.width, n.value_width) > (is_gradient(call) ? 64 : 128);
    if (is_gradient(call)) passing_row += sizeof(struct attention_statistics);
    g->on_hopper = true;
    g->packed = g->row_tiles = g->key_warps = 1;
    g->rows = n.queries;
    g->row_warps = hopper_groups(target, call) * HOPPER_GROUP_WARPS;
    g->takes_turns = n.keys > 1024;
    g->keys = is_wide ? 64 : 128;
    g->stages = is_gradient(call) ? 4 : 2;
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
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++) g.aligned &= is_aligned(&call->inputs[i]);
    if (is_gradient(call)) g.aligned &= is_aligned(&call->inputs[ATTENTION_FLOW]);
    (suits_hopper(target, call, &g) ? choose_hopper : choose_tiled)(target, call, &g);
    g.packs = n.batch * n.key_heads * n.group / g.packed;
    g.row_blocks = CEIL_DIV(g.rows, attention_block_rows(&g));
    return g;
}

bool attention_has_kernel(const struct target *target, const struct routine_call *call) {
    struct attention_sizes n = attention_sizes_of(call);
    if (argument_is_given(&call->inputs[ATTENTION_QUERY_COUNT]) ||
        argument_is_given(&call->inputs[ATTENTION_KEY_COUNT]))
        return false;
    for (int i = 0; i < call->input_count; i++) {
        struct attention_strides s = attention_strides_of(&call->inputs[i], false);
        if (llabs(s.row) > INT32_MAX || llabs(s.column) > INT32_MAX) return false;
    }
    return call->inputs->type.dtype != DT_F64 && GREATER(n.width, n.value_width) <= WIDEST &&
           n.keys < MOST_ROWS && argument_count(call->inputs) / n.width < MOST_ROWS &&
           n.key_heads * n.group < MOST_ROWS / WIDEST &&
           attention_geometry_choose(target, call).shared_bytes <= target->shared_bytes;
}

int64_t attention_splits(const struct target *target, const struct routine_call *call,
                         const struct attention_geometry *g, int64_t requests) {
    struct attention_sizes n = attention_sizes_of(call);
    int64_t bytes = n.keys * (n.width + n.value_width) * element_bytes(call);
    if (g->key_warps == 1) bytes *= g->tensor_cores ? 2 : 8; /* its products take longer than its reads */
    if (g->on_hopper || bytes <= (int64_t)UNSPLIT_BYTES) return 1;
    int64_t resident = (int64_t)target->processors * (g->key_warps > 1 ? 1 : 2);
    int64_t wanted = resident / (g->packs * g->row_blocks * requests);
    return GREATER(LESSER(LESSER(wanted, MOST_SPLITS), bytes / (int64_t)SPLIT_BYTES), 1);
}

size_t attention_record_bytes(const struct routine_call *call) {
    return sizeof(float) * (size_t)(RECORD_SUMS + ROUND_UP(attention_sizes_of(call).value_width, 16));
}
