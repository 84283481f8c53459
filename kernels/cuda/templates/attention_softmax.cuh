/* The running softmax of a warp's rows, over tiles of KEYS keys. */
#pragma once

#include "kernels/cuda/templates/attention_tiles.cuh"

typedef Tiles<SUM_WIDTH> Sums;

constexpr int KEY_WORDS = (KEYS + WARP - 1) / WARP;

struct alignas(8 * sizeof(Mask)) EightMasks {
    uint32_t words[2 * sizeof(Mask)];
};

struct Softmax {
    const Problem &p;
    int first_row;
    float peak[LANE_ROWS], total[LANE_ROWS]; /* the total is of the lane's own columns */
    float kept[LANE_ROWS];                   /* what the last tile's peak leaves of the sums before it */
    /* The coming tile's mask, dealt out to the warp's lanes if it is of keys, and else to each row's four. */
    Mask key_mask[KEY_WORDS];
    EightMasks mask_chunks[LANE_ROWS][KEY_WORDS];

    __forceinline__ Softmax(const Problem &p, int first_row) : p(p), first_row(first_row) {
        EACH_ROW (r) peak[r] = -INFINITY, total[r] = 0;
    }

    __forceinline__ int row(int r) const {
        return first_row + lane_row(r);
    }

    __forceinline__ const Mask *mask_row(int r) const {
        return p.row_of<Mask>(p.args.mask, MASK_IS_OF_KEYS ? 0 : min(row(r), p.rows - 1));
    }

    /* Starts to read the mask of the tile that is to be weighed next. */
    __forceinline__ void look_ahead(int first_key) {
        if constexpr (HAS_MASK && MASK_IS_OF_KEYS) {
            UNROLL for (int word = 0; word < KEY_WORDS; word++) key_mask[word] =
                p.mask_at(mask_row(0), min(first_key + word * WARP + lane(), p.args.keys - 1));
        } else if constexpr (MASK_IN_CHUNKS) {
            EACH_ROW (r)
                UNROLL for (int word = 0; word < KEY_WORDS; word++) mask_chunks[r][word] =
                    *(const EightMasks *)(mask_row(r) +
                                          min(first_key + word * WARP + 8 * (lane() % 4), p.args.keys - 8));
        }
    }

    /* There is nothing to do where it leaves all scores as they are. */
    __forceinline__ void apply_key_mask(Scores &s) const {
        unsigned changed[KEY_WORDS], any = 0;
        UNROLL for (int word = 0; word < KEY_WORDS; word++) any |= changed[word] =
            __ballot_sync(ALL_LANES, ((float)key_mask[word] == 0) == MASK_KEEPS);
        if (!any) return;
        EACH_COLUMN (tile, c, KEYS) {
            int bit = 8 * (tile % 4) + c, own = 2 * (lane() % 4);
            float mask = MASK_KEEPS ? !(changed[tile / 4] >> own & 1u << bit)
                                    : __shfl_sync(ALL_LANES, (float)key_mask[tile / 4], own + bit);
            EACH_ROW (r) s.at(r, tile, c) = p.masked(s.at(r, tile, c), mask);
        }
    }

    __forceinline__ void apply_mask_chunks(Scores &s) const {
        EACH_ROW (r) UNROLL for (int word = 0; word < KEY_WORDS; word++) {
                const uint32_t *chunk = mask_chunks[r][word].words;
                uint32_t pairs[4];
                UNROLL for (int i = 0; i < 4; i++) pairs[i] =
                    MASK_KEEPS ? chunk[i / 2] >> 16 * (i % 2) : chunk[i];
                transpose_words(pairs);
                EACH_COLUMN (i, c, WARP) {
                    float &score = s.at(r, 4 * word + i, c);
                    score = p.masked(score, from_bits<Mask>(pairs[i] >> 8 * sizeof(Mask) * c));
                }
            }
    }

    __forceinline__ void apply_mask(Scores &s, int first_key) const {
        int own_key = first_key + 2 * (lane() % 4);
        EACH_ROW (r) {
            const Mask *mask = mask_row(r);
            EACH_COLUMN (tile, c, KEYS) {
                Mask element =
                    8 * tile + c < p.keys - own_key ? p.mask_at(mask, own_key + 8 * tile + c) : Mask();
                s.at(r, tile, c) = p.masked(s.at(r, tile, c), element);
            }
        }
    }

    __forceinline__ void hide_past_ends(Scores &s, int first_key) const {
        if (first_key + KEYS <= p.key_end(first_row)) return;
        EACH_ROW (r) {
            int seen = p.key_end(row(r)) - first_key - 2 * (lane() % 4);
            EACH_COLUMN (tile, c, KEYS)
                if (8 * tile + c >= seen) s.at(r, tile, c) = -INFINITY;
        }
    }

    /* From the products of queries and keys to the scores, which are not yet scaled in a kernel that FOLDS.
     */
    __forceinline__ void score(Scores &s, int first_key) const {
        if constexpr (!FOLDS)
            EACH_ROW (r) s.scale_row(r, p.scale);
        if constexpr (HAS_MASK && MASK_IS_OF_KEYS)
            apply_key_mask(s);
        else if constexpr (MASK_IN_CHUNKS)
            apply_mask_chunks(s);
        else if constexpr (HAS_MASK)
            apply_mask(s, first_key);
        hide_past_ends(s, first_key);
    }

    __forceinline__ float weight_of(float score, float base) const {
        return power_of_two(FOLDS ? fmaf(score, p.scale * LOG2_E, -base) : (score - base) * LOG2_E);
    }

    /* Turns products into weights. Rescale the sums before these are added. */
    __forceinline__ void weigh(Scores &s, int first_key) {
        score(s, first_key);
        EACH_ROW (r) {
            float most[2] = {-INFINITY, -INFINITY}; /* two chains wait less than one */
            EACH_COLUMN (tile, c, KEYS) most[c] = fmaxf(most[c], s.at(r, tile, c));
            float greatest = greatest_of<4>(fmaxf(most[0], most[1]));
            greatest = fmaxf(peak[r], FOLDS ? __fmul_ru(greatest, p.scale * LOG2_E) : greatest);
            kept[r] = weight_under(peak[r], base_of(greatest));
            peak[r] = greatest;
        }
        EACH_ROW (r) {
            total[r] *= kept[r];
            EACH_COLUMN (tile, c, KEYS)
                total[r] += s.at(r, tile, c) = weight_of(s.at(r, tile, c), base_of(peak[r]));
        }
    }

    template <int COLUMNS> __forceinline__ void rescale(Tiles<COLUMNS> &sums) const {
        EACH_ROW (r) sums.scale_row(r, kept[r]);
    }

    /* Leaves each row's record where `place` says. */
    template <class Place> __forceinline__ void write_records(Sums &sums, Place place) const {
        EACH_ROW (r) {
            float whole = sum_of<4>(total[r]);
            if (row(r) >= p.rows) continue;
            float *record = place(row(r));
            if (lane() % 4 == 0) record[RECORD_PEAK] = peak[r], record[RECORD_TOTAL] = whole;
            UNROLL for (int tile = 0; tile < PADDED_VALUE_WIDTH / 8; tile++) *
                (float2 *)(record + RECORD_SUMS + sum_column(tile)) = {sums.at(r, tile, 0),
                                                                       sums.at(r, tile, 1)};
        }
    }

    /* Divides the sums by their totals. Returns a bit for each of the lane's rows that needs mending. */
    __forceinline__ unsigned normalise(Sums &sums) const {
        unsigned spoiled = 0;
        EACH_ROW (r) {
            float whole = sum_of<4>(total[r]), columns[2] = {};
            EACH_COLUMN (tile, c, PADDED_VALUE_WIDTH) columns[c] += sums.at(r, tile, c);
            sums.scale_row(r, normaliser(p, whole));
            spoiled |= (needs_mending(peak[r], whole, columns[0] + columns[1]) && row(r) < p.rows) << r;
        }
        return spoiled;
    }

    __forceinline__ void store(Sums &sums) const {
        store_rows<VALUE_WIDTH>(sums, p.rows - first_row,
                                [&](int i) { return p.row_of<Element>(p.args.out, first_row + i); });
    }

    /* Overwrites those rows, once they are stored. */
    __forceinline__ void mend(unsigned spoiled) const {
        __syncwarp();
        _Pragma("unroll 1") for (int i = 0; i < WARP_ROWS;
                                 i++) if (__any_sync(ALL_LANES, lane() / 4 == i % 8 && spoiled >> i / 8 & 1))
            mend_row(p, first_row + i);
    }
};
