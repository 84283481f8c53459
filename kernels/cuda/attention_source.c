#include "kernels/cuda/attention_source.h"

#include "kernels/cuda/attention_geometry.h"

static const char *type_in_memory(enum dtype dtype) {
    return dtype == DT_F16    ? "Float16"
           : dtype == DT_BF16 ? "BFloat16"
           : dtype == DT_F32  ? "float"
                              : "uint8_t";
}

/* Whether a weight's exponent can be one multiply-add of the product of a query and a key. The gradient has
 * no way to mend a row where that fails. */
static bool folds(const struct routine_call *call) {
    struct attention_form form = attention_form_of(call->settings);
    return !attention_is_gradient(call) && !dtype_is_float(call->inputs[ATTENTION_MASK].type.dtype) &&
           form.fill == -INFINITY && !argument_is_given(&call->inputs[ATTENTION_SCALE]) &&
           form.factor > 1e-30 && form.factor < 1e30;
}

/* Whether all rows of a pack have the same. */
static bool mask_is_of_keys(const struct routine_call *call, const struct attention_geometry *g) {
    struct attention_strides s = attention_strides_of(&call->inputs[ATTENTION_MASK], false);
    return !s.row && (!s.head || g->packed == 1);
}

/* Whether it can be read eight elements at a time, and a tile of it is small enough to wait in registers. */
static bool mask_is_in_chunks(const struct routine_call *call, const struct attention_geometry *g) {
    const struct argument *mask = &call->inputs[ATTENTION_MASK];
    struct attention_strides s = attention_strides_of(mask, false);
    return argument_is_given(mask) && dtype_size(mask->type.dtype) <= 2 && !mask_is_of_keys(call, g) &&
           s.column == 1 && g->keys % 32 == 0 &&
           (mask->layout.offset | s.request | s.batch | s.head | s.row | argument_row_length(mask)) % 8 == 0;
}

/* No length is among these, so a kernel serves many. */
static void define_problem(struct text *source, const struct routine_call *call,
                           const struct attention_geometry *g) {
    struct attention_sizes n = attention_sizes_of(call);
    const struct argument *mask = &call->inputs[ATTENTION_MASK];
    struct attention_strides s = attention_strides_of(mask, false);
    enum dtype dtype = call->inputs->type.dtype;
    text_put(source, "#include \"kernels/cuda/templates/prelude.cuh\"\n");
    text_printf(source, "typedef %s Element;\ntypedef %s Mask;\n#define HALF_TYPE \"%s\"\n",
                type_in_memory(dtype), type_in_memory(mask->type.dtype), dtype == DT_BF16 ? "bf16" : "f16");
    text_printf(source, "constexpr int WIDTH = %d, VALUE_WIDTH = %d, PACKED = %d;\n", (int)n.width,
                (int)n.value_width, g->packed);
    text_printf(
        source,
        "constexpr bool CAUSAL = %d, FOLDS = %d, HAS_MASK = %d, MASK_IS_DENSE = %d, MASK_IS_OF_KEYS = %d;\n",
        attention_form_of(call->settings).causal, folds(call), argument_is_given(mask), s.column == 1,
        mask_is_of_keys(call, g));
    text_printf(source,
                "constexpr bool COUNTS_QUERIES = %d, COUNTS_KEYS = %d, K_AT_PLACE = %d, V_AT_PLACE = %d;\n",
                argument_is_given(&call->inputs[ATTENTION_QUERY_COUNT]),
                argument_is_given(&call->inputs[ATTENTION_KEY_COUNT]), attention_is_placed(call, ATTENTION_K),
                attention_is_placed(call, ATTENTION_V));
    text_printf(source, "constexpr int SPLIT_STEP = %d;\n", g->keys * g->key_warps);
}

static void define_tiles(struct text *source, const struct routine_call *call,
                         const struct attention_geometry *g) {
    text_printf(source, "#define TENSOR_CORES %d\nconstexpr bool ALIGNED = %d, MASK_IN_CHUNKS = %d;\n",
                g->tensor_cores, g->aligned, mask_is_in_chunks(call, g));
    text_printf(source, "constexpr int ROW_TILES = %d, KEYS = %d, STAGES = %d, SUM_WIDTH = %d;\n",
                g->row_tiles, g->keys, g->stages,
                (int)ROUND_UP(attention_sizes_of(call).value_width, g->on_hopper ? HOPPER_PANEL : 16));
    if (g->on_hopper)
        text_printf(source, "constexpr int GROUPS = %d, OWN_STAGES = %d;\nconstexpr bool TURNS = %d;\n",
                    g->row_warps / HOPPER_GROUP_WARPS, g->own_stages, g->takes_turns);
}

static void include(struct text *source, const char *kernel) {
    text_printf(source, "#include \"kernels/cuda/templates/attention_%s.cuh\"\n", kernel);
}

void attention_generate(const struct target *target, const struct routine_call *call, struct text *sources) {
    struct attention_geometry g = attention_geometry_choose(target, call);
    bool splits = attention_cut_keys(target, call, &g, 1).splits > 1;
    define_problem(sources, call, &g);
    define_tiles(sources, call, &g);
    if (!g.on_hopper) {
        bool deposits = attention_deposit_of(call, ATTENTION_K) || attention_deposit_of(call, ATTENTION_V);
        text_printf(sources, "constexpr int KEY_WARPS = %d, DEPOSITED_AXES = %d;\n", g.key_warps,
                    deposits ? MOST_DEPOSITED_AXES : 0);
        text_printf(sources, "constexpr bool SPLITS = %d, MERGES_ITSELF = %d;\n", splits, g.merges_itself);
    }
    include(sources, g.on_hopper ? "hopper" : "tiled");
    if (!splits || g.merges_itself) return;
    define_problem(&sources[1], call, &g);
    include(&sources[1], "merge");
}

void attention_generate_gradient(const struct target *target, const struct routine_call *call,
                                 struct text *sources) {
    struct attention_geometry g = attention_geometry_choose(target, call);
    static const char *const kernels[2][2] = {{"gradient_q", "gradient_kv"},
                                              {"hopper_gradient_q", "hopper_gradient_kv"}};
    for (int i = 0; i < 2; i++) {
        define_problem(&sources[i], call, &g);
        define_tiles(&sources[i], call, &g);
        include(&sources[i], kernels[g.on_hopper][i]);
    }
}
