/* The gradients of k and v on Hopper. A piece is some keys, which go through the queries of each head that
 * they serve. So its pack counts heads of keys, and its rows are keys. */
#include "kernels/cuda/templates/attention_gradient.cuh"
#include "kernels/cuda/templates/attention_rings.cuh"

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, 1)
    fused(const __grid_constant__ attention_hopper_gradient_arguments hopper) {
    extern __shared__ uint4 shared[];
    const GradientArguments &all = hopper.gradient;
    const Arguments &args = all.common;
    const int group = args.packs_per_key_head;
    attention_statistics(*statistics)[KEYS] =
        (attention_statistics(*)[KEYS])shared; /* beside each tile of queries */
    Layout layout(statistics + STAGES);
    const Ring<BLOCK_ROWS, PANELS, OWN_STAGES> keys(layout);
    const Ring<BLOCK_ROWS, VALUE_PANELS, OWN_STAGES> values(layout);
    const Ring<KEYS, PANELS, STAGES> queries(layout);
    const Ring<KEYS, VALUE_PANELS, STAGES> flows(layout);

    auto fetch = [&] {
        EACH_PIECE (args, true) {
            const Piece piece(args, round, false);
            const Problem p(args, piece.pack * group);
            keys.fetch(own, hopper.maps[MAP_K], args.k, p, p.key_head, piece.first_row);
            values.fetch(own, hopper.maps[MAP_V], args.v, p, p.key_head, piece.first_row);
            _Pragma("unroll 1") for (int member = 0; member < group; member++)
                _Pragma("unroll 1") for (int row = p.first_row_seeing(piece.first_row) / KEYS * KEYS;
                                         row < p.rows; row += KEYS, nth++) {
                queries.fetch(nth, hopper.maps[MAP_Q], args.q, p, p.head + member, row, sizeof *statistics);
                copy_bytes(shared_address(statistics[nth % STAGES]),
                           statistics_of(all, piece.pack * group + member, row), sizeof *statistics,
                           queries.full(nth));
                flows.fetch(nth, hopper.maps[MAP_RESULT], all.flow, p, p.head + member, row);
            }
        }
    };
    divide_work(fetch, [&](int warp) {
        EACH_PIECE (args, true) {
            const Piece piece(args, round, false);
            const int first_key = piece.first_row + warp * WARP_ROWS;
            Problem p(args, piece.pack * group);
            Tiles<PANELS *PANEL> dk = {};
            Tiles<VALUE_PANELS *PANEL> dv = {};
            const uint32_t k = keys.await_own(own, warp), v = values.await_own(own, warp);
            _Pragma("unroll 1") for (int member = 0; member < group; member++, p.head++)
                _Pragma("unroll 1") for (int row = p.first_row_seeing(piece.first_row) / KEYS * KEYS;
                                         row < p.rows; row += KEYS, nth++) {
                Scores weights, slopes;
                Weights rounded_weights, rounded_slopes;
                const uint32_t q = queries.await(nth), flow = flows.await(nth);
                start_scores<PADDED_WIDTH>(weights, k, q);
                start_scores<PADDED_VALUE_WIDTH>(slopes, v, flow);
                await_products<1>();
                pin(weights.x[0]);
                score_transposed(weights, p, first_key, row);
                await_products<0>();
                pin(slopes.x[0]);
                weigh_transposed(weights, slopes, statistics[nth % STAGES]);
                rounded_weights.round(weights);
                rounded_slopes.round(slopes);
                pin(dv.x[0]), pin(dk.x[0]);
                start_values(dv, rounded_weights, flow);
                start_values(dk, rounded_slopes, q);
                await_products<0>();
                pin(dv.x[0]), pin(dk.x[0]);
                queries.release(nth), flows.release(nth);
            }
            keys.release(own), values.release(own);
            finish_keys(all, p, first_key, dk, dv);
        }
    });
}
