/* How a generated kernel's arguments begin. NVRTC compiles this text too; templates/fragment.cuh has the
 * rest.
 */
#pragma once

#ifndef __CUDACC_RTC__
#include <stdint.h>
#endif

enum { WARP = 32, TICKETS = 1024 /* of a stream, as launch.h describes */ };

/* For n below 2^31, n / value is (multiplier * n / 2^32 + n) >> shift. */
struct divisor {
    int64_t value;
    uint32_t multiplier, shift;
};

struct launch_head {
    int64_t first_block; /* a kernel may have more blocks than a grid holds */
    int64_t rows;        /* a vector of them counts once, with all its repeats */
    int64_t extent, chunk, chunks, k;
    int64_t tiled_extent[2]; /* of the two axes that make tiles, or that are repeated */
    struct divisor groups;   /* splits a group's number into its row and its chunk */
};
