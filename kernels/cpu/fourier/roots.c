#include "kernels/cpu/fourier/roots.h"

#include <math.h>

enum { LONGEST_SINGLE_TABLE = 32 };

/* Whole quarter turns are taken off exactly, so the angle that is left is small, and rounds well. */
static struct point root(int64_t power, int64_t n) {
    int64_t quarters = (4 * power + n / 2) / n;
    double angle = (double)(quarters * n - 4 * power) / (double)n * M_PI_2;
    struct point z = {cos(angle), sin(angle)};
    while (quarters--) z = (struct point){z.im, -z.re};
    return z;
}

bool roots_tabulate(struct roots *roots, int64_t n, struct arena *arena) {
    int bits = n > LONGEST_SINGLE_TABLE ? (64 - __builtin_clzll((uint64_t)n)) / 2 : 0;
    int64_t fine = (int64_t)1 << bits, coarse = CEIL_DIV(n, fine);
    struct point *table = arena_array(arena, (size_t)(coarse + fine), sizeof *table);
    if (!table) return false;
    *roots = (struct roots){table, table + coarse, bits};
    for (int64_t i = 0; i < coarse; i++) roots->coarse[i] = root(i * fine, n);
    for (int64_t i = 0; i < fine; i++) roots->fine[i] = root(i, n);
    return true;
}
