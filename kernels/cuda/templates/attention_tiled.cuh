/* A block takes some rows of a pack through a stretch of its keys, which pass through shared memory in
 * STAGES. Its warps have different rows or, where there are few of those, KEY_WARPS different keys. */
#include "kernels/cuda/templates/attention_products.cuh"
#include "kernels/cuda/templates/attention_softmax.cuh"

constexpr int BLOCK_KEYS = KEYS * KEY_WARPS, STAGE = BLOCK_KEYS * (PITCH + VALUE_PITCH);

/* Every block writes all the new rows of its request, so none waits for another before it reads them. */
SHARED void deposit_rows(const Problem &p) {
    const attention_deposit *both = p.args.deposits;
    _Pragma("unroll 1") for (int i = threadIdx.x; i < both[0].chunks + both[1].chunks; i += blockDim.x) {
        const attention_deposit &deposit = both[i >= both[0].chunks];
        const int nth = i >= both[0].chunks ? i - both[0].chunks : i;
        const uint4 chunk = ((const uint4 *)p.start<Element>(deposit.x, 0))[nth];
        const int64_t *place = p.own(deposit.place);
        int real = 1;
        UNROLL for (int axis = 1; axis <= DEPOSITED_AXES; axis++) {
            real *= axis <= deposit.rank ? (int)place[axis] : 1; /* the extents follow the address */
        }
        if (nth * CHUNK < real) ((uint4 *)*place)[nth] = chunk;
    }
    __syncthreads();
}

/* Whether the block is the last of its pack's splits to have left its records, and so can read them all. */
SHARED bool ends_last(uint32_t *ticket, int splits) {
    __threadfence();
    __syncthreads();
    bool is_last = !threadIdx.x && atomicInc(ticket, splits - 1) == splits - 1;
    if (is_last) __threadfence();
    return __syncthreads_or(is_last);
}

extern "C" __global__ void __launch_bounds__(MOST_THREADS) fused(const __grid_constant__ Arguments args) {
    extern __shared__ uint4 shared[];
    take_turn();
    const int warp = warp_number();
    const int row_warp = KEY_WARPS > 1 ? 0 : warp, key_warp = KEY_WARPS > 1 ? warp : 0;
    const int block_rows = KEY_WARPS > 1 ? WARP_ROWS : blockDim.x / WARP * WARP_ROWS;
    /* The later splits may have no keys, so they start last. */
    const unsigned split = SPLITS ? blockIdx.x / (args.end - args.first) : 0;
    const unsigned piece = args.first + blockIdx.x - split * (args.end - args.first),
                   pack = piece / args.row_blocks;
    /* The last rows see the most keys, so they start first. */
    const int first_row = (args.row_blocks - 1 - piece % args.row_blocks) * block_rows;
    const Problem p(args, pack);
    if constexpr (DEPOSITED_AXES > 0) deposit_rows(p);
    const Splits cut(p);
    const int splits = SPLITS ? cut.count : 1, first_key = split * cut.stretch;
    if ((COUNTS_KEYS && split >= splits) || (COUNTS_QUERIES && first_row >= p.rows)) return;
    const int end_key = min(first_key + cut.stretch, p.key_end(first_row + block_rows - 1));

    Element *stages = (Element *)shared, *q = stages + STAGES * STAGE;
    copy_queries<WIDTH>(q, block_rows, p, args.q, first_row);
    Softmax softmax(p, first_row + row_warp * WARP_ROWS);
    const int own_end =
        softmax.first_row < p.rows ? min(end_key, p.key_end(softmax.first_row + WARP_ROWS - 1)) : 0;
    Sums sums = {};
    auto fetch = [&](int key, int stage) { copy_keys(stages + stage * STAGE, BLOCK_KEYS, p, key, end_key); };
    auto prepare = [&](int key) { softmax.look_ahead(key + key_warp * KEYS); };
    stream<BLOCK_KEYS>(first_key, end_key, fetch, prepare, [&](int key, int stage) {
        if (key + key_warp * KEYS >= own_end) return;
        const Element *k = stages + stage * STAGE, *v = k + BLOCK_KEYS * PITCH;
        Scores scores = {};
        add_scores<PADDED_WIDTH>(scores, q + row_warp * WARP_ROWS * PITCH, k + key_warp * KEYS * PITCH);
        softmax.weigh(scores, key + key_warp * KEYS);
        softmax.rescale(sums);
        add_values(sums, scores, v + key_warp * KEYS * VALUE_PITCH);
    });

    if constexpr (KEY_WARPS > 1) {
        auto records_of = [&](int row) { return (float *)shared + row * KEY_WARPS * RECORD; };
        __syncthreads();
        softmax.write_records(sums, [&](int row) { return records_of(row) + key_warp * RECORD; });
        __syncthreads();
        _Pragma("unroll 1") for (int row = warp; row < p.rows; row += KEY_WARPS) {
            float *onward = splits > 1 ? record_of(args, pack, row, split) : nullptr;
            merge_records(p, row, records_of(row), KEY_WARPS, onward);
        }
        if (!MERGES_ITSELF || splits == 1 || !ends_last(args.tickets + pack, splits)) return;
        _Pragma("unroll 1") for (int row = warp; row < p.rows; row += KEY_WARPS)
            merge_records(p, row, record_of(args, pack, row, 0), splits, nullptr);
    } else if (splits > 1) {
        softmax.write_records(sums, [&](int row) { return record_of(args, pack, row, split); });
    } else {
        unsigned spoiled = softmax.normalise(sums);
        softmax.store(sums);
        if (__any_sync(ALL_LANES, spoiled)) softmax.mend(spoiled);
    }
}
