/* Finding a number's bin, for both back ends. A bin holds its left edge, and only the last its right. */
#pragma once

#include "proto/base.h"

struct bins {
    const double *edges; /* they should ascend, but if not, no result is out of range */
    int64_t count;
    double first, last, density; /* the outer edges, and the bins to a unit if all were as wide */
};

/* bins_find gives -1 for a number outside them, as NaN is. It tries the bin that even spacing would give. */
#define DEFINE_BIN_FUNCTIONS(prefix, Index)                                    \
    prefix struct bins bins_between(const double *edges, int64_t count) {      \
        struct bins bins = {edges, count, edges[0], edges[count],              \
                            (double)count / (edges[count] - edges[0])};        \
        return bins;                                                           \
    }                                                                          \
    prefix Index bins_find(const struct bins *bins, double x) {                \
        if (!(x >= bins->first && x <= bins->last)) return -1;                 \
        double even = (x - bins->first) * bins->density;                       \
        Index bin = even >= 0 && even < (double)bins->count ? (Index)even : 0; \
        if (bins->edges[bin] <= x && x < bins->edges[bin + 1]) return bin;     \
        bin = 0;                                                               \
        for (Index left = (Index)bins->count; left > 1; left -= left / 2)      \
            bin += bins->edges[bin + left / 2] <= x ? left / 2 : 0;            \
        return bin;                                                            \
    }
