/* The gradients of k and v. A block takes some keys through all the rows that see them, so each sum has one
 * order. */
#include "kernels/cuda/templates/attention_gradient.cuh"
#include "kernels/cuda/templates/attention_products.cuh"

struct Stage {
    attention_statistics statistics[KEYS];
    Element q[KEYS * PITCH], flow[KEYS * VALUE_PITCH];
};

extern "C" __global__ void __launch_bounds__(MOST_THREADS)
    fused(const __grid_constant__ attention_gradient_arguments all) {
    extern __shared__ uint4 shared[];
    const Arguments &args = all.common;
    const unsigned piece = args.first + blockIdx.x, pack = piece / args.row_blocks;
    const int block_keys = blockDim.x / WARP * WARP_ROWS, own_key = warp_number() * WARP_ROWS;
    const int block_key = piece % args.row_blocks * block_keys, first_key = block_key + own_key;
    const Problem p(args, pack);
    if (COUNTS_KEYS && block_key >= p.keys) return;

    Stage *stages = (Stage *)shared;
    Element *k = (Element *)(stages + STAGES), *v = k + block_keys * PITCH;
    copy_keys(k, block_keys, p, block_key, p.keys);
    Tiles<PADDED_WIDTH> dk = {};
    Tiles<PADDED_VALUE_WIDTH> dv = {};
    auto fetch = [&](int row, int stage) {
        const attention_statistics *statistics = statistics_of(all, pack, row);
        copy_queries<WIDTH>(stages[stage].q, KEYS, p, args.q, row);
        copy_queries<VALUE_WIDTH>(stages[stage].flow, KEYS, p, all.flow, row);
        for (int i = threadIdx.x; i < KEYS; i += blockDim.x)
            copy_chunk(&stages[stage].statistics[i], statistics + i, row + i < p.rows);
    };
    stream<KEYS>(
        p.first_row_seeing(block_key), p.rows, fetch, [](int) {},
        [&](int row, int stage) {
            if (first_key >= p.keys || row + KEYS <= p.first_row_seeing(first_key)) return;
            Scores weights = {}, slopes = {};
            add_scores<PADDED_WIDTH>(weights, k + own_key * PITCH, stages[stage].q);
            add_scores<PADDED_VALUE_WIDTH>(slopes, v + own_key * VALUE_PITCH, stages[stage].flow);
            score_transposed(weights, p, first_key, row);
            weigh_transposed(weights, slopes, stages[stage].statistics);
            add_values(dv, weights, stages[stage].flow);
            add_values(dk, slopes, stages[stage].q);
        });

    finish_keys(all, p, first_key, dk, dv);
}
