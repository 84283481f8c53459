#pragma once

#include <stdint.h>

/* New slices for a tensor, all on the device. Both begin at an allocation's start. */
struct slice_change {
    char *tensor;            /* [outer, targets] slices */
    const char *slices;      /* [outer, count] of them */
    const uint64_t *indices; /* in range, and ascending; of equal ones, the last counts */
    int64_t outer, targets, count, slice_bytes;
};
