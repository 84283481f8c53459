/* The powers of exp(-2 pi i / n), as products from two tables of about sqrt(n) each. */
#pragma once

#include "proto/host.h"

/* Not C's complex type, whose product looks for infinities. */
struct point {
    double re, im;
};

static inline struct point point_product(struct point a, struct point b) {
    return (struct point){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

struct roots {
    struct point *coarse, *fine;
    int fine_bits;
};

/* False if the arena has no room. */
bool roots_tabulate(struct roots *roots, int64_t n, struct arena *arena);

/* The power is from 0 to below n. */
static inline struct point roots_power(const struct roots *roots, int64_t power) {
    return point_product(roots->coarse[power >> roots->fine_bits],
                         roots->fine[power & (((int64_t)1 << roots->fine_bits) - 1)]);
}
