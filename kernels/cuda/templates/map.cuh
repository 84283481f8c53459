/* Nothing is reduced: each thread takes ITEMS vectors, a block's width apart, or else the repeats of one. */
#include "kernels/cuda/templates/transfer.cuh"

KERNEL {
    take_turn();
    const Index chunk = 0;
    Fragment<ITEMS * REPEATS, WIDTH> row;
    row.stores = true;
    UNROLL for (int item = 0; item < ITEMS; item++) {
        Index number = (block_number(args) * ITEMS + item) * THREADS + (Index)threadIdx.x;
        place_rows(row, item, number, number < (Index)args.rows, args);
    }
    if (!STAGED_BYTES && !row.live[0]) return;
    INSTRUCTIONS
}
