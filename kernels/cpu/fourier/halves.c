#include "kernels/cpu/fourier/halves.h"

#include "kernels/cpu/fourier/sweep.h"

struct conversion {
    struct lines spectra;
    struct roots roots; /* of the real length */
};

/* The frequencies k and half - k make each other. The first and the last are real, and share an element. */
INLINE void convert_pairs(struct conversion c, bool doubles, int64_t start, int64_t first, int64_t end) {
    void *data = c.spectra.data;
    int64_t last = start + c.spectra.extent - 1;
    double scale = c.spectra.swapped ? 1 : 0.5, way = c.spectra.swapped ? 1 : -0.5;
    if (!first) {
        struct point z = point_read(data, doubles, start);
        if (c.spectra.swapped) z.im = point_read(data, doubles, last).re;
        point_write(data, doubles, start, (struct point){z.re + z.im, c.spectra.swapped ? z.re - z.im : 0});
        point_write(data, doubles, last, (struct point){z.re - z.im});
    }
    for (int64_t k = GREATER(first, 1); k < end; k++) {
        struct point a = point_read(data, doubles, start + k), b = point_read(data, doubles, last - k),
                     root = roots_power(&c.roots, k);
        struct point even = {(a.re + b.re) * scale, (a.im - b.im) * scale},
                     odd = point_product((struct point){a.re - b.re, a.im + b.im},
                                         (struct point){root.im * scale, root.re * way});
        point_write(data, doubles, start + k, (struct point){even.re + odd.re, even.im + odd.im});
        point_write(data, doubles, last - k, (struct point){even.re - odd.re, odd.im - even.im});
    }
}

static void convert(const void *context, int64_t line, int64_t first, int64_t end) {
    const struct conversion *c = context;
    if (c->spectra.doubles)
        convert_pairs(*c, true, line * c->spectra.extent, first, end);
    else
        convert_pairs(*c, false, line * c->spectra.extent, first, end);
}

bool halves_convert(const struct cpu_context *cpu, struct lines spectra, int64_t count) {
    struct conversion c = {spectra};
    struct arena arena = {0};
    int64_t half = spectra.extent - 1;
    bool ok =
        roots_tabulate(&c.roots, 2 * half, &arena) && sweep_lines(cpu, count, half / 2 + 1, convert, &c);
    arena_clear(&arena);
    return ok;
}
