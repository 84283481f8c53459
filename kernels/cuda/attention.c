#include "kernels/cuda/arguments.h"
#include "kernels/cuda/attention_arguments.h"
#include "kernels/cuda/attention_geometry.h"
#include "kernels/cuda/attention_source.h"
#include "kernels/cuda/routines.h"

enum { MERGING_WARPS = 4, MAP_RANK = 5 };

static size_t workspace(const struct target *target, const struct routine_call *call) {
    struct attention_geometry g = attention_geometry_choose(target, call);
    int64_t splits = attention_cut_keys(target, call, &g, 1).splits;
    return splits > 1 ? (size_t)(g.packs * g.rows * splits) * attention_record_bytes(call) : 0;
}

static struct attention_tensor tensor_at(char *address, const struct argument *x, bool interleaved) {
    struct attention_strides s = attention_strides_of(x, interleaved);
    return (struct attention_tensor){address, s.request, s.batch, s.head, (int32_t)s.row, (int32_t)s.column};
}

static struct attention_tensor tensor_of(const struct launch *launch, const struct argument *x,
                                         bool interleaved) {
    return tensor_at(launch_argument(launch, x), x, interleaved);
}

static struct attention_tensor keys_of(const struct launch *launch, const struct routine_call *call,
                                       int which) {
    struct argument x = attention_operand(call, which);
    if (!attention_is_placed(call, which)) return tensor_of(launch, &x, false);
    return tensor_at(device_address((CUdeviceptr)x.layout.offset * dtype_size(x.type.dtype)), &x, false);
}

static struct attention_words words_of(const struct launch *launch, const struct argument *x) {
    return (struct attention_words){(const int64_t *)launch_argument(launch, x), x->request_stride};
}

static struct attention_deposit deposit_of(const struct launch *launch, const struct routine_call *call,
                                           int which) {
    const struct argument *x = attention_deposit_of(call, which);
    if (!x) return (struct attention_deposit){0};
    return (struct attention_deposit){{launch_argument(launch, x), x->request_stride},
                                      words_of(launch, x + 1),
                                      (int32_t)x->type.shape.rank,
                                      (int32_t)(argument_bytes(x) / 16)};
}

static struct attention_arguments arguments_of(const struct launch *launch, const struct step *step,
                                               const struct attention_geometry *g) {
    const struct argument *in = step->call.inputs;
    struct attention_sizes n = attention_sizes_of(&step->call);
    struct attention_form form = attention_form_of(step->call.settings);
    return (struct attention_arguments){
        .q = tensor_of(launch, &in[ATTENTION_Q], false),
        .k = keys_of(launch, &step->call, ATTENTION_K),
        .v = keys_of(launch, &step->call, ATTENTION_V),
        .mask = tensor_of(launch, &in[ATTENTION_MASK], false),
        .scale = tensor_of(launch, &in[ATTENTION_SCALE], false),
        .out = tensor_of(launch, step->call.outputs, form.interleaved),
        .query_count = words_of(launch, &in[ATTENTION_QUERY_COUNT]),
        .key_count = words_of(launch, &in[ATTENTION_KEY_COUNT]),
        .k_place = words_of(launch, &in[ATTENTION_K]),
        .v_place = words_of(launch, &in[ATTENTION_V]),
        .deposits = {deposit_of(launch, &step->call, ATTENTION_K),
                     deposit_of(launch, &step->call, ATTENTION_V)},
        .records = (float *)launch_address(launch, step->workspace),
        .tickets = launch->tickets,
        .factor = (float)form.factor,
        .fill = (float)form.fill,
        .unseen = form.strict ? NAN : 0,
        .batch = (int32_t)n.batch,
        .packs_in_batch = (int32_t)(g->packs / n.batch),
        .packs_per_key_head = (int32_t)(n.group / g->packed),
        .rows = (int32_t)g->rows,
        .keys = (int32_t)n.keys,
        .row_blocks = (int32_t)g->row_blocks,
        .splits = 1,
        .stretch = (int32_t)n.keys,
    };
}

/* Sets which of the pieces of work this part does, and returns how many those are. */
static int64_t take_share(const struct launch *launch, struct attention_arguments *arguments,
                          int64_t pieces) {
    arguments->first = (int32_t)launch_share(launch, &pieces, launch->libraries->target->processors);
    arguments->end = arguments->first + (int32_t)pieces;
    return pieces;
}

static bool launch_tiled(const struct launch *launch, const struct step *step,
                         const struct attention_geometry *g, struct error *err) {
    struct attention_arguments arguments = arguments_of(launch, step, g);
    int64_t requests = run_requests(launch->run, step), packs = g->packs * requests;
    struct attention_cut cut = attention_cut_keys(launch->libraries->target, &step->call, g, requests);
    int64_t splits = launch->parts > 1 ? 1 : cut.splits;
    arguments.unsplit_keys = (int32_t)cut.unsplit_keys;
    arguments.least_stretch = (int32_t)cut.least_stretch;
    arguments.stretch = (int32_t)ROUND_UP(CEIL_DIV(arguments.keys, splits), (int64_t)g->keys * g->key_warps);
    arguments.splits = CEIL_DIV(arguments.keys, arguments.stretch);
    struct grid grid = {take_share(launch, &arguments, packs * g->row_blocks) * arguments.splits,
                        g->row_warps * g->key_warps * WARP, g->shared_bytes, .takes_turn = true};
    if (!launch_generated(launch, 0, grid, &arguments, err)) return false;
    if (arguments.splits == 1 || g->merges_itself) return true;
    arguments.end = (int32_t)(packs * g->rows);
    return launch_generated(
        launch, 1,
        (struct grid){CEIL_DIV(arguments.end, MERGING_WARPS), MERGING_WARPS * WARP, .takes_turn = true},
        &arguments, err);
}

/* For copies of `rows` rows of a panel, with zeros past the tensor's edges. */
static CUresult map_tensor(struct tensor_map *map, const struct attention_tensor *x,
                           const struct shape *shape, int64_t requests, int rows) {
    const int64_t *dim = shape->dim;
    const int64_t extents[] = {dim[2], dim[1], dim[0], requests},
                  strides[] = {x->row, x->head, x->batch, x->request};
    cuuint64_t mapped_extents[MAP_RANK] = {(cuuint64_t)dim[3]}, mapped_strides[MAP_RANK - 1];
    for (int i = 0; i < MAP_RANK - 1; i++) {
        mapped_extents[i + 1] = (cuuint64_t)(strides[i] ? extents[i] : 1);
        mapped_strides[i] = (cuuint64_t)(strides[i] ? strides[i] : x->row) * sizeof(uint16_t);
    }
    return cuTensorMapEncodeTiled(
        (CUtensorMap *)map, CU_TENSOR_MAP_DATA_TYPE_UINT16, MAP_RANK, x->address, mapped_extents,
        mapped_strides, (cuuint32_t[]){HOPPER_PANEL, (cuuint32_t)rows, 1, 1, 1},
        (cuuint32_t[]){1, 1, 1, 1, 1}, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
        CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

/* A block stays for many pieces. It takes them back and forth, which evens out a section of two rounds or
 * more. */
static struct grid hopper_grid(const struct launch *launch, const struct attention_geometry *g,
                               struct attention_arguments *arguments, int64_t packs) {
    int64_t processors = launch->libraries->target->processors, pieces = packs * arguments->row_blocks;
    int64_t sections = GREATER(pieces / (2 * processors - processors / 16), 1);
    arguments->packs = (int32_t)packs;
    arguments->section = (int32_t)CEIL_DIV(packs, sections);
    pieces = take_share(launch, arguments, pieces);
    return (struct grid){LESSER(pieces, processors), (g->row_warps + HOPPER_GROUP_WARPS) * WARP,
                         g->shared_bytes};
}

/* For boxes of so many rows. */
static bool map_tensors(struct tensor_map maps[MAPS], const struct launch *launch, const struct step *step,
                        const struct attention_arguments *arguments,
                        const struct attention_tensor *result_like, const int rows[MAPS], struct error *err) {
    const struct attention_tensor *tensors[] = {&arguments->q, &arguments->k, &arguments->v, result_like};
    struct shape shapes[MAPS];
    for (int i = 0; i < MAPS; i++)
        shapes[i] = step->call.inputs[i == MAP_RESULT ? ATTENTION_Q : i].type.shape;
    shapes[MAP_RESULT].dim[3] = shapes[MAP_V].dim[3];
    CUresult result = CUDA_SUCCESS;
    for (int i = 0; !result && i < MAPS; i++)
        result = map_tensor(&maps[i], tensors[i], &shapes[i], run_requests(launch->run, step), rows[i]);
    return driver_ok(result, "describe a tensor", err);
}

static bool launch_hopper(const struct launch *launch, const struct step *step,
                          const struct attention_geometry *g, struct error *err) {
    struct attention_hopper_arguments arguments = {.common = arguments_of(launch, step, g)};
    struct attention_arguments *common = &arguments.common;
    struct grid grid = hopper_grid(launch, g, common, g->packs * run_requests(launch->run, step));
    const int rows[] = {attention_block_rows(g), g->keys, g->keys, attention_block_rows(g) / g->row_warps};
    return map_tensors(arguments.maps, launch, step, common, &common->out, rows, err) &&
           launch_generated(launch, 0, grid, &arguments, err);
}

static bool launch_attention(const struct launch *launch, const struct step *step, struct error *err) {
    struct attention_geometry g = attention_geometry_choose(launch->libraries->target, &step->call);
    return (g.on_hopper ? launch_hopper : launch_tiled)(launch, step, &g, err);
}

const struct cuda_routine cuda_attention = {{"attention", attention_has_kernel, workspace},
                                            .launch = launch_attention,
                                            .splits = true,
                                            .generate = attention_generate};

/* Hopper's kernel needs addresses that the host knows, and gains more than a fetch costs. */
static bool follows_places(const struct target *target, const struct routine_call *call) {
    return attention_has_kernel(target, call) && !attention_geometry_choose(target, call).on_hopper;
}

const struct cuda_routine cuda_placed_attention = {{"placed_attention", follows_places, workspace},
                                                   .launch = launch_attention,
                                                   .splits = true,
                                                   .generate = attention_generate};

static size_t gradient_workspace(const struct target *target, const struct routine_call *call) {
    struct attention_geometry g = attention_geometry_choose(target, call);
    return (size_t)(g.packs * g.row_blocks * attention_block_rows(&g)) * sizeof(struct attention_statistics);
}

static bool launch_gradient_kernel(const struct launch *launch, const struct step *step, bool of_keys,
                                   struct error *err) {
    const struct routine_call *call = &step->call;
    struct attention_geometry g = attention_geometry_choose(launch->libraries->target, call);
    bool interleaved = attention_form_of(call->settings).interleaved;
    int own = attention_block_rows(&g);
    struct attention_hopper_gradient_arguments arguments = {
        .gradient = {arguments_of(launch, step, &g), tensor_of(launch, &call->inputs[ATTENTION_FLOW], false),
                     tensor_of(launch, &call->inputs[ATTENTION_PULL], false),
                     tensor_of(launch, &call->outputs[ATTENTION_K], interleaved),
                     tensor_of(launch, &call->outputs[ATTENTION_V], interleaved),
                     (struct attention_statistics *)launch_address(launch, step->workspace),
                     (int32_t)g.row_blocks * own}};
    struct attention_arguments *common = &arguments.gradient.common;
    int64_t packs = g.packs * run_requests(launch->run, step) / (of_keys ? common->packs_per_key_head : 1);
    if (of_keys) common->row_blocks = CEIL_DIV(common->keys, own);
    if (!g.on_hopper) {
        struct grid grid = {take_share(launch, common, packs * common->row_blocks), g.row_warps * WARP,
                            g.shared_bytes};
        return launch_generated(launch, of_keys, grid, &arguments.gradient, err);
    }
    int queries = of_keys ? g.keys : own, keys = of_keys ? own : g.keys;
    struct grid grid = hopper_grid(launch, &g, common, packs);
    return map_tensors(arguments.maps, launch, step, common, &arguments.gradient.flow,
                       (int[]){queries, keys, keys, queries}, err) &&
           launch_generated(launch, of_keys, grid, &arguments, err);
}

/* The second kernel needs all of the first. In parts, each has half of them. */
static bool launch_gradient(const struct launch *launch, const struct step *step, struct error *err) {
    if (launch->parts == 1)
        return launch_gradient_kernel(launch, step, false, err) &&
               launch_gradient_kernel(launch, step, true, err);
    struct launch half = *launch;
    bool of_keys = launch->part >= launch->parts / 2;
    half.parts = (launch->parts + of_keys) / 2;
    half.part -= of_keys ? launch->parts / 2 : 0;
    return launch_gradient_kernel(&half, step, of_keys, err);
}

const struct cuda_routine cuda_attention_gradient = {
    {"attention_gradient", attention_has_kernel, gradient_workspace},
    .launch = launch_gradient,
    .splits = true,
    .generate = attention_generate_gradient};
