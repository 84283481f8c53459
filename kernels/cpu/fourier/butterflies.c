/* Decimation in frequency. A stage turns each block into `radix` shorter ones, and leaves the digits of the
 * frequencies reversed. */
#include "kernels/cpu/fourier/butterflies.h"

#define EACH_LANE _Pragma("omp simd") for (int l = 0; l < LANES; l++)
#define UNROLL _Pragma("GCC unroll 8")

enum { CACHED_BUNDLES = 256 }; /* in the first level */

bool butterflies_plan(struct butterflies *plan, int64_t length, struct arena *arena) {
    struct roots roots;
    *plan = (struct butterflies){length, .roots = arena_array(arena, (size_t)length, sizeof *plan->roots),
                                 arena_array(arena, (size_t)length, sizeof *plan->place)};
    if (!plan->roots || !plan->place || !roots_tabulate(&roots, length, arena)) return false;
    for (int64_t i = 0; i < length; i++) plan->roots[i] = roots_power(&roots, i);
    int *stage = plan->radices;
    for (int64_t left = length, placed = 1; left > 1; placed *= *stage++) {
        for (*stage = left % 4 ? 2 : 4; left % *stage;) ++*stage;
        left /= *stage;
        for (int64_t i = placed; i < placed * *stage; i++)
            plan->place[i] = plan->place[i - placed] + (int32_t)left;
    }
    return true;
}

INLINE void two(struct bundle *restrict a, struct bundle *restrict b, const struct bundle *x, int64_t gap) {
    EACH_LANE {
        a->re[l] = x->re[l] + x[gap].re[l], a->im[l] = x->im[l] + x[gap].im[l];
        b->re[l] = x->re[l] - x[gap].re[l], b->im[l] = x->im[l] - x[gap].im[l];
    }
}

/* a + ib, and a - ib. */
INLINE void two_across(struct bundle *restrict plus, struct bundle *restrict minus, const struct bundle *a,
                       const struct bundle *b) {
    EACH_LANE {
        plus->re[l] = a->re[l] - b->im[l], plus->im[l] = a->im[l] + b->re[l];
        minus->re[l] = a->re[l] + b->im[l], minus->im[l] = a->im[l] - b->re[l];
    }
}

INLINE void four(struct bundle *y, const struct bundle *x, int64_t gap) {
    struct bundle sums[2], differences[2];
    two(&sums[0], &differences[0], x, 2 * gap);
    two(&sums[1], &differences[1], x + gap, 2 * gap);
    two(&y[0], &y[2], sums, 1);
    two_across(&y[3], &y[1], &differences[0], &differences[1]);
}

INLINE void add_scaled(struct bundle *restrict sum, const struct bundle *x, double factor) {
    EACH_LANE sum->re[l] += factor * x->re[l], sum->im[l] += factor * x->im[l];
}

/* Opposite frequencies share their cosines and sines. The radix's roots are `step` apart. */
INLINE void odd(struct bundle *y, const struct bundle *x, int64_t gap, int radix, const struct point *roots,
                int64_t step) {
    struct bundle sums[LARGEST_RADIX / 2], differences[LARGEST_RADIX / 2], total = *x;
    UNROLL for (int i = 0; i < radix / 2; i++) {
        two(&sums[i], &differences[i], x + (i + 1) * gap, (radix - 2 * i - 2) * gap);
        add_scaled(&total, &sums[i], 1);
    }
    *y = total;
    UNROLL for (int k = 1; k <= radix / 2; k++) {
        struct bundle cosines = *x, sines = {0};
        int power = 0;
        UNROLL for (int i = 0; i < radix / 2; i++) {
            power += power + k < radix ? k : k - radix;
            add_scaled(&cosines, &sums[i], roots[power * step].re);
            add_scaled(&sines, &differences[i], roots[power * step].im);
        }
        two_across(&y[k], &y[radix - k], &cosines, &sines);
    }
}

INLINE void store_turned(struct bundle *restrict to, const struct bundle *x, struct point by) {
    EACH_LANE {
        to->re[l] = x->re[l] * by.re - x->im[l] * by.im;
        to->im[l] = x->re[l] * by.im + x->im[l] * by.re;
    }
}

INLINE void store(struct bundle *restrict to, const struct bundle *x) {
    EACH_LANE to->re[l] = x->re[l], to->im[l] = x->im[l];
}

INLINE void stage_of(const struct butterflies *plan, struct bundle *x, int64_t count, int64_t block,
                     int radix) {
    int64_t gap = block / radix, step = plan->length / block;
    struct bundle y[LARGEST_RADIX];
    for (struct bundle *end = x + count; x < end; x += block)
        for (int64_t i = 0; i < gap; i++) {
            if (radix == 2)
                two(&y[0], &y[1], x + i, gap);
            else if (radix == 4)
                four(y, x + i, gap);
            else
                odd(y, x + i, gap, radix, plan->roots, gap * step);
            UNROLL for (int k = 0; k < radix; k++) {
                if (i && k)
                    store_turned(&x[i + k * gap], &y[k], plan->roots[i * k * step]);
                else
                    store(&x[i + k * gap], &y[k]);
            }
        }
}

VECTORISED static void stage(const struct butterflies *plan, struct bundle *x, int64_t count, int64_t block,
                             int radix) {
    switch (radix) {
    case 2: stage_of(plan, x, count, block, 2); break;
    case 3: stage_of(plan, x, count, block, 3); break;
    case 4: stage_of(plan, x, count, block, 4); break;
    case 5: stage_of(plan, x, count, block, 5); break;
    default: stage_of(plan, x, count, block, radix);
    }
}

/* Depth first, until a block fits in cache. */
static void finish(const struct butterflies *plan, struct bundle *x, int64_t count, const int *radix) {
    if (count <= CACHED_BUNDLES) {
        for (int64_t block = count; *radix; block /= *radix++) stage(plan, x, count, block, *radix);
        return;
    }
    stage(plan, x, count, count, *radix);
    for (int64_t start = 0; start < count; start += count / *radix)
        finish(plan, x + start, count / *radix, radix + 1);
}

void butterflies_run(const struct butterflies *plan, struct bundle *x) {
    finish(plan, x, plan->length, plan->radices);
}
