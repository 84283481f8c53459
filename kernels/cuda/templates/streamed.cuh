/* A group passes over its chunk, along rows or down columns: once, and again for each round of reductions
 * that the elements need. */
#include "kernels/cuda/templates/scan.cuh"

/* A scan needs the whole block at every stretch. */
#define EACH_STRETCH                                                                                       \
    _Pragma("unroll 1") for (Index start = first;                                                          \
                             SCANS ? start < args.extent : start + start_in_stretch(0) < end;              \
                             start += STRETCH) if (Stretch each = stretch_fragment(args, row, start, end); \
                                                   true)

/* Every other round starts where the last one ended, which the cache is surest to have. No scan may: it needs
 * its order, and the whole block at each barrier. */
#define EACH_STRETCH_BACK                                                                                  \
    _Pragma("unroll 1") for (Index start = first + (end - first - 1) / STRETCH * STRETCH; start >= first;  \
                             start -= STRETCH) if (Stretch each = stretch_fragment(args, row, start, end); \
                                                   each.live[0])

KERNEL {
    take_turn();
    auto [row, chunk, first, end] = group_share(args);
    INSTRUCTIONS
}
