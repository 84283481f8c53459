/* A group holds a whole row in registers, so that what follows a reduction can use the elements again. */
#include "kernels/cuda/templates/scan.cuh"

KERNEL {
    take_turn();
    const Index chunk = 0, number = group_number(args);
    Row row = row_fragment(args, number, number < (Index)args.rows);
    Stretch each = stretch_fragment(args, row, 0, row.live[0] ? (Index)args.extent : 0);
    INSTRUCTIONS
}
