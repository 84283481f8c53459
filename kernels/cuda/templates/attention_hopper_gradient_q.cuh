/* The gradient of q on Hopper. A piece is some queries, which go through the keys. */
#include "kernels/cuda/templates/attention_gradient.cuh"
#include "kernels/cuda/templates/attention_rings.cuh"

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, 1)
    fused(const __grid_constant__ attention_hopper_gradient_arguments hopper) {
    extern __shared__ uint4 shared[];
    const GradientArguments &all = hopper.gradient;
    const Arguments &args = all.common;
    Layout layout(shared);
    const Ring<BLOCK_ROWS, PANELS, OWN_STAGES> queries(layout);
    const Ring<BLOCK_ROWS, VALUE_PANELS, OWN_STAGES> flows(layout);
    const Ring<KEYS, PANELS, STAGES> keys(layout);
    const Ring<KEYS, VALUE_PANELS, STAGES> values(layout);

    auto fetch = [&] {
        EACH_PIECE (args, false) {
            const Piece piece(args, round);
            const Problem p(args, piece.pack);
            queries.fetch(own, hopper.maps[MAP_Q], args.q, p, p.head, piece.first_row);
            flows.fetch(own, hopper.maps[MAP_RESULT], all.flow, p, p.head, piece.first_row);
            _Pragma("unroll 1") for (int key = piece.last_tile(p); key >= 0; key -= KEYS, nth++) {
                keys.fetch(nth, hopper.maps[MAP_K], args.k, p, p.key_head, key);
                values.fetch(nth, hopper.maps[MAP_V], args.v, p, p.key_head, key);
            }
        }
    };
    divide_work(fetch, [&](int warp) {
        EACH_PIECE (args, false) {
            const Piece piece(args, round);
            const Problem p(args, piece.pack);
            QueryGradient<PANELS * PANEL> g(all, p, piece.first_row + warp * WARP_ROWS);
            const uint32_t q = queries.await_own(own, warp), flow = flows.await_own(own, warp);
            _Pragma("unroll 1") for (int key = piece.last_tile(p); key >= 0; key -= KEYS, nth++) {
                Scores weights, slopes;
                Weights rounded;
                g.softmax.look_ahead(key);
                const uint32_t k = keys.await(nth);
                start_scores<PADDED_WIDTH>(weights, q, k);
                start_scores<PADDED_VALUE_WIDTH>(slopes, flow, values.await(nth));
                await_products<1>();
                pin(weights.x[0]);
                g.softmax.weigh(weights, key);
                pin(weights.x[0]);
                values.hold_order(nth);
                await_products<0>();
                pin(slopes.x[0]);
                values.release(nth);
                if (!key) queries.release(own), flows.release(own);
                g.make_slopes(slopes, weights);
                rounded.round(slopes);
                pin(g.sums.x[0]);
                start_values(g.sums, rounded, k);
                await_products<0>();
                pin(g.sums.x[0]);
                keys.release(nth);
            }
            g.finish(piece.pack);
        }
    });
}
