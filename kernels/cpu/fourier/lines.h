/* The lines of a complex tensor along one axis. */
#pragma once

#include "kernels/cpu/fourier/butterflies.h"

struct lines {
    void *data;
    bool doubles;
    bool swapped;   /* the two parts change places, before and after, which inverts a transform */
    int64_t extent; /* of the axis, which may be more than is transformed */
    int64_t inner;  /* the elements from one of a line to the next */
    int64_t first;  /* the line that counts as 0 */
};

/* In elements. */
static inline int64_t lines_start(const struct lines *lines, int64_t nth) {
    int64_t line = lines->first + nth;
    if (lines->inner == 1) return line * lines->extent; /* spares two divisions */
    return line / lines->inner * lines->extent * lines->inner + line % lines->inner;
}

INLINE struct point point_read(const void *data, bool doubles, int64_t at) {
    if (doubles) return ((const struct point *)data)[at];
    return (struct point){((const float *)data)[2 * at], ((const float *)data)[2 * at + 1]};
}

INLINE void point_write(void *data, bool doubles, int64_t at, struct point z) {
    if (doubles)
        ((struct point *)data)[at] = z;
    else
        ((float *)data)[2 * at] = (float)z.re, ((float *)data)[2 * at + 1] = (float)z.im;
}
