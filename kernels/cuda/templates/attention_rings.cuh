/* What attention's kernels for Hopper share. A block stays for many pieces of work. One thread fetches their
 * tiles into rings in shared memory, and GROUPS groups of four warps multiply 64 rows each. */
#pragma once

#include "kernels/cuda/templates/attention_tiles.cuh"
#include "kernels/cuda/templates/hopper.cuh"

constexpr int BLOCK_ROWS = GROUPS * GROUP_ROWS, BLOCK_THREADS = (GROUPS + 1) * GROUP_THREADS;
constexpr int PANELS = (WIDTH + PANEL - 1) / PANEL, VALUE_PANELS = (VALUE_WIDTH + PANEL - 1) / PANEL;

/* Deals out the shared memory. */
struct Layout {
    uint32_t barriers, tiles;

    __forceinline__ explicit Layout(const void *shared) : barriers(shared_address(shared)) {
        tiles = (barriers + HOPPER_BARRIER_BYTES + SWIZZLE_BYTES - 1) / SWIZZLE_BYTES * SWIZZLE_BYTES;
    }
};

/* A tile is known by its place in the order of all that pass through the ring. Its slot has ROOM panels. */
template <int ROWS, int PANEL_COUNT, int SLOTS, int ROOM = PANEL_COUNT> struct Ring {
    static constexpr int PANEL_BYTES = ROWS * PANEL_ROW_BYTES, TILE_BYTES = ROOM * PANEL_BYTES;
    uint32_t barriers, tiles;

    __forceinline__ explicit Ring(Layout &layout) : barriers(layout.barriers), tiles(layout.tiles) {
        layout.barriers += 16 * SLOTS;
        layout.tiles += TILE_BYTES * SLOTS;
        if (!threadIdx.x)
            UNROLL for (int i = 0; i < SLOTS; i++) full(i).init(1),
                empty(i).init(GROUPS * GROUP_THREADS / WARP);
    }

    __forceinline__ Barrier full(unsigned nth) const {
        return {barriers + nth % SLOTS * 16};
    }

    __forceinline__ Barrier empty(unsigned nth) const {
        return {barriers + nth % SLOTS * 16 + 8};
    }

    /* The caller may copy some more bytes itself, which count towards `full`. An axis that broadcasts has
     * only one place in the map. */
    __forceinline__ void fetch(unsigned nth, const tensor_map &map, const attention_tensor &x,
                               const Problem &p, int head, int row, int more_bytes = 0) const {
        empty(nth).await(nth / SLOTS + 1);
        full(nth).arrive_and_expect(PANEL_COUNT * PANEL_BYTES + more_bytes);
        UNROLL for (int panel = 0; panel < PANEL_COUNT; panel++)
            copy_box(tiles + nth % SLOTS * TILE_BYTES + panel * PANEL_BYTES, map, full(nth), panel * PANEL,
                     row, x.head ? head : 0, x.batch ? p.batch : 0, x.request ? p.request : 0);
    }

    __forceinline__ uint32_t await(unsigned nth) const {
        full(nth).await(nth / SLOTS);
        return tiles + nth % SLOTS * TILE_BYTES;
    }

    /* For a tile that is there. The assembler would move a wait for products above the arithmetic that should
     * overlap them, but not above a loop. */
    __forceinline__ void hold_order(unsigned nth) const {
        await(nth);
    }

    /* Where the rows of the warp's group begin. */
    __forceinline__ uint32_t await_own(unsigned nth, int warp) const {
        return await(nth) + warp / 4 * GROUP_ROWS * PANEL_ROW_BYTES;
    }

    __forceinline__ void release(unsigned nth) const {
        if (!lane()) empty(nth).arrive();
    }
};

/* Pieces differ in length. Each section's are in order of length, by turns up and down and at last down, and
 * blocks take them back and forth, so all get about the same sum. */
struct Piece {
    int pack, first_row;

    SHARED unsigned number(const Arguments &args, int round) {
        return args.first + round * gridDim.x + (round % 2 ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
    }

    SHARED bool exists(const Arguments &args, int round) {
        return number(args, round) < args.end;
    }

    /* The first round from this one on whose piece is not all padding. A block skips the others. */
    SHARED int next_real(const Arguments &args, int round, bool of_keys = false) {
        _Pragma("unroll 1") for (; (of_keys ? COUNTS_KEYS : COUNTS_QUERIES) && exists(args, round); round++) {
            const Piece piece(args, round, !of_keys);
            const Problem p(args, piece.pack * (of_keys ? args.packs_per_key_head : 1));
            if (piece.first_row < (of_keys ? p.keys : p.rows)) break;
        }
        return round;
    }

    __forceinline__ Piece(const Arguments &args, int round, bool last_is_longest = true) {
        unsigned blocks = args.row_blocks,
                 first_pack = number(args, round) / (args.section * blocks) * args.section;
        unsigned left = args.packs - first_pack, packs = min(left, args.section),
                 within = number(args, round) - first_pack * blocks;
        bool rises = (left - 1) / args.section % 2;
        pack = first_pack + within % packs;
        first_row = (rises == last_is_longest ? within / packs : blocks - 1 - within / packs) * BLOCK_ROWS;
    }

    /* The keys go from the last tile to the first. */
    __forceinline__ int last_tile(const Problem &p) const {
        return max(p.key_end(first_row + BLOCK_ROWS - 1) - 1, 0) / KEYS * KEYS;
    }
};

/* `own` counts the pieces that the block takes, and `nth` is for the tiles that pass. */
#define EACH_PIECE(args, of_keys)                                                                           \
    for (unsigned round = Piece::next_real(args, 0, of_keys), own = 0, nth = 0; Piece::exists(args, round); \
         round = Piece::next_real(args, round + 1, of_keys), own++)

/* s = own @ passing.T, for tiles of BLOCK_ROWS and of KEYS rows. */
template <int DEPTH> SHARED void start_scores(Scores &s, uint32_t own, uint32_t passing) {
    begin_products();
    UNROLL for (int depth = 0; depth < DEPTH; depth += 16) {
        int panel = depth / PANEL * PANEL_ROW_BYTES, within = depth % PANEL * sizeof(Element);
        multiply_tiles<KEYS>(s.x[0], describe_operand(own, panel * BLOCK_ROWS + within),
                             describe_operand(passing, panel * KEYS + within), depth > 0);
    }
    end_products();
}

struct Weights {
    uint32_t x[KEYS / 16][4];

    __forceinline__ void round(const Scores &s) {
        UNROLL for (int i = 0; i < KEYS / 16; i++) weights_as_operand(x[i], s.x[0], i);
    }
};

/* sums += weights @ passing */
template <int COLUMNS>
SHARED void start_values(Tiles<COLUMNS> &sums, const Weights &weights, uint32_t passing) {
    constexpr int STEP = COLUMNS % 128 ? 64 : 128, PANEL_BYTES = KEYS * PANEL_ROW_BYTES;
    begin_products();
    UNROLL for (int key = 0; key < KEYS; key += 16)
        UNROLL for (int column = 0; column < COLUMNS; column += STEP) multiply_registers<STEP>(
            &sums.x[0][column / 2], weights.x[key / 16],
            describe_operand(passing, column / PANEL * PANEL_BYTES + key * PANEL_ROW_BYTES, PANEL_BYTES));
    end_products();
}

/* Once the rings are made. The group that fetches gives most of its registers to the others. */
template <class Fetch, class Compute> SHARED void divide_work(Fetch fetch, Compute compute) {
    constexpr int EACH = 65536 / BLOCK_THREADS / 8 * 8, FEW = EACH > 128 ? 40 : 32;
    constexpr int MANY = (EACH + (EACH - FEW) / GROUPS) / 8 * 8;
    const int warp = warp_number();
    publish_barriers();
    if (warp < 4) {
        if constexpr (EACH < 256) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(FEW));
        if (!threadIdx.x) fetch();
    } else {
        if constexpr (EACH < 256) asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(MANY));
        compute(warp - 4);
    }
}
