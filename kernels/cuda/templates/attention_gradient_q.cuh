/* The gradient of q. A block takes some rows through the keys, as attention itself does. */
#include "kernels/cuda/templates/attention_gradient.cuh"
#include "kernels/cuda/templates/attention_products.cuh"

constexpr int STAGE = KEYS * (PITCH + VALUE_PITCH);

extern "C" __global__ void __launch_bounds__(MOST_THREADS)
    fused(const __grid_constant__ attention_gradient_arguments all) {
    extern __shared__ uint4 shared[];
    const Arguments &args = all.common;
    const unsigned piece = args.first + blockIdx.x, pack = piece / args.row_blocks;
    const int block_rows = blockDim.x / WARP * WARP_ROWS, own_row = warp_number() * WARP_ROWS;
    const int first_row = (args.row_blocks - 1 - piece % args.row_blocks) * block_rows;
    const Problem p(args, pack);
    if (COUNTS_QUERIES && first_row >= p.rows) return;
    const int end_key = p.key_end(first_row + block_rows - 1);

    Element *stages = (Element *)shared, *q = stages + STAGES * STAGE, *flow = q + block_rows * PITCH;
    copy_queries<WIDTH>(q, block_rows, p, args.q, first_row);
    copy_queries<VALUE_WIDTH>(flow, block_rows, p, all.flow, first_row);
    QueryGradient<PADDED_WIDTH> g(all, p, first_row + own_row);
    const int own_end = g.softmax.first_row < p.rows ? p.key_end(g.softmax.first_row + WARP_ROWS - 1) : 0;
    auto fetch = [&](int key, int stage) { copy_keys(stages + stage * STAGE, KEYS, p, key, end_key); };
    stream<KEYS>(
        0, end_key, fetch, [&](int key) { g.softmax.look_ahead(key); },
        [&](int key, int stage) {
            if (key >= own_end) return;
            const Element *k = stages + stage * STAGE, *v = k + KEYS * PITCH;
            Scores weights = {}, slopes = {};
            add_scores<PADDED_WIDTH>(weights, q + own_row * PITCH, k);
            add_scores<PADDED_VALUE_WIDTH>(slopes, flow + own_row * VALUE_PITCH, v);
            g.softmax.weigh(weights, key);
            g.make_slopes(slopes, weights);
            add_values(g.sums, slopes, k);
        });
    g.finish(pack);
}
