/* The arithmetic of attention's gradient. A score's slope is its weight times (flow . value - pull). One
 * kernel sums slopes for each query, and leaves the rows' statistics. Another then sums for each key, so no
 * sum needs atomics. */
#pragma once

#include "kernels/cuda/templates/attention_softmax.cuh"

typedef attention_gradient_arguments GradientArguments;

SHARED attention_statistics *statistics_of(const GradientArguments &all, int pack, int row) {
    return all.statistics + (int64_t)pack * all.statistics_pitch + row;
}

/* A warp's rows, on their way through the keys. */
template <int COLUMNS> struct QueryGradient {
    const GradientArguments &all;
    Softmax softmax;
    float pull[LANE_ROWS];
    Tiles<COLUMNS> sums = {};

    __forceinline__ QueryGradient(const GradientArguments &all, const Problem &p, int first_row)
        : all(all), softmax(p, first_row) {
        EACH_ROW (r) pull[r] = *p.row_of<float>(all.pull, min(softmax.row(r), p.rows - 1));
    }

    /* From the products of flows and values, once the tile is weighed. The sums are then ready for them. */
    __forceinline__ void make_slopes(Scores &slopes, Scores &weights) {
        EACH_ROW (r)
            EACH_COLUMN (tile, c, KEYS)
                slopes.at(r, tile, c) = weights.at(r, tile, c) * (slopes.at(r, tile, c) - pull[r]);
        softmax.rescale(sums);
    }

    __forceinline__ void finish(int pack) {
        const Problem &p = softmax.p;
        EACH_ROW (r) {
            float share = normaliser(p, sum_of<4>(softmax.total[r]));
            sums.scale_row(r, share * p.scale);
            if (lane() % 4 == 0)
                *statistics_of(all, pack, softmax.row(r)) = {base_of(softmax.peak[r]), share, pull[r]};
        }
        store_rows<WIDTH>(sums, p.rows - softmax.first_row,
                          [&](int i) { return p.row_of<Element>(p.args.out, softmax.first_row + i); });
    }
};

/* From the products of a warp's keys, which are its rows here, and of KEYS rows of the pack, to their scores.
 */
SHARED void score_transposed(Scores &s, const Problem &p, int first_key, int first_row) {
    const int own_row = first_row + 2 * (lane() % 4);
    EACH_ROW (r) {
        s.scale_row(r, p.scale);
        if constexpr (HAS_MASK)
            EACH_COLUMN (tile, c, KEYS) {
                const Mask *mask = p.row_of<Mask>(
                    p.args.mask, MASK_IS_OF_KEYS ? 0 : min(own_row + 8 * tile + c, p.rows - 1));
                s.at(r, tile, c) =
                    p.masked(s.at(r, tile, c), p.mask_at(mask, min(first_key + lane_row(r), p.keys - 1)));
            }
    }
    if (first_row >= p.first_row_seeing(first_key + WARP_ROWS - 1) && first_row + KEYS <= p.rows) return;
    EACH_ROW (r) {
        int from = p.first_row_seeing(first_key + lane_row(r)) - own_row, to = p.rows - own_row;
        EACH_COLUMN (tile, c, KEYS)
            if (8 * tile + c < from || 8 * tile + c >= to) s.at(r, tile, c) = -INFINITY;
    }
}

/* Turns those scores into weights, and the products of values and flows into slopes. */
SHARED void weigh_transposed(Scores &weights, Scores &slopes, const attention_statistics *statistics) {
    EACH_COLUMN (tile, c, KEYS) {
        const attention_statistics row = statistics[8 * tile + 2 * (lane() % 4) + c];
        EACH_ROW (r) {
            weights.at(r, tile, c) = weight_under(weights.at(r, tile, c), row.base) * row.share;
            slopes.at(r, tile, c) = weights.at(r, tile, c) * (slopes.at(r, tile, c) - row.pull);
        }
    }
}

template <class Keys, class Values>
SHARED void finish_keys(const GradientArguments &all, const Problem &p, int first_key, Keys &dk, Values &dv) {
    EACH_ROW (r) dk.scale_row(r, p.scale);
    store_rows<WIDTH>(dk, p.keys - first_key, [&](int i) { return p.key_of(all.dk, first_key + i); });
    store_rows<VALUE_WIDTH>(dv, p.keys - first_key, [&](int i) { return p.key_of(all.dv, first_key + i); });
}
