/* Long queries on Hopper, by the method of FlashAttention-3. A group's softmax runs while the tensor cores
 * work on its last tile's values, and on the other groups' products. */
#include "kernels/cuda/templates/attention_rings.cuh"
#include "kernels/cuda/templates/attention_softmax.cuh"

typedef attention_hopper_arguments HopperArguments;

struct Rings {
    Ring<BLOCK_ROWS, PANELS, OWN_STAGES, (PANELS > VALUE_PANELS ? PANELS : VALUE_PANELS)>
        q; /* results leave through it */
    Ring<KEYS, PANELS, STAGES> k;
    Ring<KEYS, VALUE_PANELS, STAGES> v;

    __forceinline__ explicit Rings(Layout layout) : q(layout), k(layout), v(layout) {
    }
};

SHARED void fetch_all(const HopperArguments &args, const Rings &rings) {
    EACH_PIECE (args.common, false) {
        const Piece piece(args.common, round);
        const Problem p(args.common, piece.pack);
        int key = piece.last_tile(p);
        rings.k.fetch(nth, args.maps[MAP_K], p.args.k, p, p.key_head, key);
        rings.q.fetch(own, args.maps[MAP_Q], p.args.q, p, p.head, piece.first_row);
        _Pragma("unroll 1") for (; key >= 0; key -= KEYS, nth++) {
            if (key) rings.k.fetch(nth + 1, args.maps[MAP_K], p.args.k, p, p.key_head, key - KEYS);
            rings.v.fetch(nth, args.maps[MAP_V], p.args.v, p, p.key_head, key);
        }
    }
}

/* The groups take turns to start their products. Barrier 0 is the block's. */
SHARED void await_turn(int group) {
    if (TURNS && GROUPS > 1) meet_at<2 * GROUP_THREADS>(1 + group);
}

SHARED void pass_turn(int group) {
    if (TURNS && GROUPS > 1) pass_by<2 * GROUP_THREADS>(group + 1 == GROUPS ? 1 : 2 + group);
}

/* The warp's results take the place of its queries, and are stored from there in the background. */
SHARED void store_results(const HopperArguments &args, const Softmax &softmax, Sums &sums, uint32_t q,
                          int warp) {
    const Problem &p = softmax.p;
    const uint32_t own = q + warp % 4 * WARP_ROWS * PANEL_ROW_BYTES;
    unsigned spoiled = softmax.normalise(sums);
    meet_at<GROUP_THREADS>(1 + GROUPS + warp / 4);
    UNROLL for (int column = 0; column < PADDED_VALUE_WIDTH; column += 16) {
        uint32_t words[4];
        round_tiles(words, sums, 0, column / 8);
        write_matrices(own + column / PANEL * BLOCK_ROWS * PANEL_ROW_BYTES, lane() % 8 + lane() / 16 * 8,
                       column % PANEL + lane() / 8 % 2 * 8, words);
    }
    publish_boxes();
    UNROLL for (int panel = 0; panel < VALUE_PANELS; panel++) if (!lane())
        store_box(own + panel * BLOCK_ROWS * PANEL_ROW_BYTES, args.maps[MAP_RESULT], panel * PANEL,
                  softmax.first_row, p.head, p.batch, p.request);
    if (!__any_sync(ALL_LANES, spoiled)) return;
    await_boxes_stored();
    softmax.mend(spoiled);
}

SHARED void release_queries(const Rings &rings, int own) {
    await_boxes_read();
    rings.q.release(own);
}

/* A weight of 0 does not stop a NaN in the padding. Each group clears it all, so as to wait for no other. */
SHARED void clear_values_from(uint32_t v, int real_rows, int group) {
    UNROLL for (int panel = 0; panel < VALUE_PANELS; panel++)
        _Pragma("unroll 1") for (int at = real_rows * PANEL_ROW_BYTES + threadIdx.x % GROUP_THREADS * 16;
                                 at < KEYS * PANEL_ROW_BYTES; at += GROUP_THREADS * 16)
            clear_chunk(v + panel * KEYS * PANEL_ROW_BYTES + at);
    publish_boxes();
    meet_at<GROUP_THREADS>(1 + GROUPS + group);
}

SHARED void compute_all(const HopperArguments &args, const Rings &rings, int warp) {
    const int group = warp / 4;
    Scores scores;
    Weights weights;
    if (group == GROUPS - 1) pass_turn(group);
    EACH_PIECE (args.common, false) {
        if (OWN_STAGES == 1 && own) release_queries(rings, own - 1);
        const uint32_t q = rings.q.await_own(own, warp);
        start_scores<PADDED_WIDTH>(scores, q, rings.k.await(nth));
        const Piece piece(args.common, round);
        const Problem p(args.common, piece.pack);
        Softmax softmax(p, piece.first_row + warp * WARP_ROWS);
        int key = piece.last_tile(p);
        softmax.look_ahead(key);
        await_products<0>();
        pin(scores.x[0]);
        rings.k.release(nth);
        softmax.weigh(scores, key);
        weights.round(scores);
        if (OWN_STAGES > 1 && own) release_queries(rings, own - 1);
        if (COUNTS_KEYS && key + KEYS > p.keys) clear_values_from(rings.v.await(nth), p.keys - key, group);
        Sums sums = {};
        pin(sums.x[0]);
        _Pragma("unroll 1") for (key -= KEYS; key >= 0; key -= KEYS, nth++) {
            softmax.look_ahead(key);
            const uint32_t k = rings.k.await(nth + 1);
            await_turn(group);
            start_scores<PADDED_WIDTH>(scores, q, k);
            start_values(sums, weights, rings.v.await(nth));
            pass_turn(group);
            await_products<1>();
            pin(scores.x[0]);
            rings.k.release(nth + 1);
            softmax.weigh(scores, key);
            pin(scores.x[0]);
            rings.v.hold_order(nth);
            await_products<0>();
            pin(sums.x[0]);
            pin(scores.x[0]);
            rings.v.release(nth);
            weights.round(scores);
            softmax.rescale(sums);
            pin(sums.x[0]);
        }
        start_values(sums, weights, rings.v.await(nth));
        await_products<0>();
        pin(sums.x[0]);
        rings.v.release(nth++);
        store_results(args, softmax, sums, q, warp);
    }
    await_boxes_read();
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, 1)
    fused(const __grid_constant__ HopperArguments args) {
    extern __shared__ uint4 shared[];
    if (!threadIdx.x) UNROLL for (int i = 0; i < MAPS; i++) prefetch_map(args.maps[i]);
    const Rings rings((Layout(shared)));
    divide_work([&] { fetch_all(args, rings); }, [&](int warp) { compute_all(args, rings, warp); });
}
