/* A map over square tiles of TILE_AXIS and the last axis. A load that is contiguous along TILE_AXIS is read
 * that way, and turned in shared memory. The divisors of these two axes count tiles. */
#include "kernels/cuda/templates/transfer.cuh"

constexpr int TILE = LANES, LINES_AT_ONCE = THREADS / TILE;
typedef Fragment<ITEMS, 1> Tile;

/* Neighbouring threads take neighbours along the last axis or, if `turned`, along TILE_AXIS. */
SHARED Tile tile_fragment(const Arguments &args, bool turned) {
    Tile fragment = {};
    fragment.own[0] = fragment.stores = true;
    UNROLL for (int item = 0; item < ITEMS; item++) {
        Index(&at)[RANK] = fragment.at[item];
        int line = item * LINES_AT_ONCE + threadIdx.x / TILE, lane = threadIdx.x % TILE;
        unravel<0, RANK>(at, block_number(args), args);
        at[TILE_AXIS] = at[TILE_AXIS] * TILE + (turned ? lane : line);
        at[RANK - 1] = at[RANK - 1] * TILE + (turned ? line : lane);
        fragment.live[item] =
            at[TILE_AXIS] < (Index)args.tiled_extent[0] && at[RANK - 1] < (Index)args.tiled_extent[1];
    }
    return fragment;
}

/* Values of one size share a tile. Its odd width puts a column's cells in different banks. */
template <int SIZE> SHARED void *shared_tile() {
    __shared__ alignas(16) char cells[TILE * (TILE + 1) * SIZE];
    return cells;
}

template <class T> SHARED void turn(T *values) {
    auto *cells = (T(*)[TILE + 1]) shared_tile<sizeof(T)>();
    int line = threadIdx.x / TILE, lane = threadIdx.x % TILE;
    UNROLL for (int item = 0; item < ITEMS; item++) cells[item * LINES_AT_ONCE + line][lane] = values[item];
    __syncthreads();
    UNROLL for (int item = 0; item < ITEMS; item++) values[item] = cells[lane][item * LINES_AT_ONCE + line];
    __syncthreads();
}

KERNEL {
    take_turn();
    const Index chunk = 0;
    Tile row = tile_fragment(args, false), turned = tile_fragment(args, true);
    INSTRUCTIONS
}
