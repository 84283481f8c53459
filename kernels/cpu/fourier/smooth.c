/* A pass gathers a sequence into each lane, transforms them, and scatters the results. The sequences are
 * whole lines if those are short and many. Otherwise a line is split, as a matrix: one pass transforms its
 * columns, turns them and transposes, and a second transforms the columns of that. */
#include "kernels/cpu/fourier/smooth.h"

#include <math.h>

enum { SHORTEST_SPLIT = 64, LONGEST_WHOLE = 4096, ELEMENTS_PER_SHARE = ELEMENTS_PER_THREAD / 4 };

struct pass {
    const struct run *run;
    const struct butterflies *butterflies;
    const struct smooth *turning; /* NULL for the last pass */
    struct lines from, to;
    int64_t count, columns; /* of lines, and in each */
};

/* In elements: where each lane's sequence starts, and how far apart its elements are. */
struct lanes {
    int64_t start[LANES], step;
};

static int64_t rows_of(int64_t length, int64_t lines) {
    if (length < SHORTEST_SPLIT || (length <= LONGEST_WHOLE && lines >= LANES / 2)) return length;
    int64_t columns = (int64_t)sqrt((double)length);
    while (length % columns) columns--;
    return length / columns;
}

bool smooth_splits(int64_t length, int64_t lines) {
    return rows_of(length, lines) < length;
}

bool smooth_plan(struct smooth *plan, int64_t length, int64_t lines, struct arena *arena) {
    int64_t rows = rows_of(length, lines);
    *plan = (struct smooth){.passes[1].length = 1};
    if (!butterflies_plan(&plan->passes[0], rows, arena)) return false;
    if (rows == length) return true;
    plan->lane_turns = arena_array(arena, (size_t)rows, sizeof *plan->lane_turns);
    if (!plan->lane_turns || !butterflies_plan(&plan->passes[1], length / rows, arena) ||
        !roots_tabulate(&plan->roots, length, arena))
        return false;
    for (int64_t k = 0; k < rows; k++)
        for (int l = 0; l < LESSER(LANES, length / rows); l++) {
            struct point turn = roots_power(&plan->roots, k * l);
            plan->lane_turns[k].re[l] = turn.re, plan->lane_turns[k].im[l] = turn.im;
        }
    return true;
}

INLINE void gather(struct lines from, bool doubles, struct lanes at, struct bundle *x, int64_t length) {
    for (int64_t i = 0; i < length; i++) {
        double *re = from.swapped ? x[i].im : x[i].re, *im = from.swapped ? x[i].re : x[i].im;
#pragma GCC unroll 8
        for (int l = 0; l < LANES; l++) {
            struct point z = point_read(from.data, doubles, at.start[l] + i * at.step);
            re[l] = z.re, im[l] = z.im;
        }
    }
}

INLINE void scatter(struct lines to, bool doubles, struct lanes at, const struct bundle *x,
                    const struct butterflies *plan, int used) {
    for (int64_t k = 0; k < plan->length; k++) {
        const struct bundle *y = &x[plan->place[k]];
        const double *re = to.swapped ? y->im : y->re, *im = to.swapped ? y->re : y->im;
#pragma GCC unroll 8
        for (int l = 0; l < used; l++)
            point_write(to.data, doubles, at.start[l] + k * at.step, (struct point){re[l], im[l]});
    }
}

/* Frequency k of column c is turned by the root to the power of k * c. */
INLINE void turn(const struct smooth *plan, struct bundle *x, int64_t column) {
    for (int64_t k = 1; k < plan->passes->length; k++) {
        struct bundle *restrict y = &x[plan->passes->place[k]];
        const struct bundle *own = &plan->lane_turns[k];
        struct point shared = roots_power(&plan->roots, k * column);
#pragma omp simd
        for (int l = 0; l < LANES; l++) {
            struct point z = point_product((struct point){y->re[l], y->im[l]},
                                           point_product(shared, (struct point){own->re[l], own->im[l]}));
            y->re[l] = z.re, y->im[l] = z.im;
        }
    }
}

static int64_t group_count(const struct pass *pass) {
    return pass->columns > 1 ? pass->count * CEIL_DIV(pass->columns, LANES) : CEIL_DIV(pass->count, LANES);
}

/* A group is neighbouring columns of one line, or else neighbouring lines. Spare lanes repeat the last. */
VECTORISED static void run_group(const struct pass *pass, int64_t group, struct bundle *x) {
    int64_t length = pass->butterflies->length, groups_each = CEIL_DIV(pass->columns, LANES);
    bool is_split = pass->columns > 1;
    int64_t line = is_split ? group / groups_each : group * LANES, column = group % groups_each * LANES;
    int used = (int)LESSER(is_split ? pass->columns - column : pass->count - line, LANES);
    struct lanes from = {.step = pass->columns * pass->from.inner},
                 to = {.step = (pass->turning ? 1 : pass->columns) * pass->to.inner};
    for (int l = 0; l < LANES; l++) {
        int64_t lane = LESSER(l, used - 1), own_line = is_split ? line : line + lane,
                own_column = is_split ? column + lane : 0;
        from.start[l] = lines_start(&pass->from, own_line) + own_column * pass->from.inner;
        to.start[l] =
            lines_start(&pass->to, own_line) + own_column * (pass->turning ? length : pass->to.inner);
    }
    if (pass->from.doubles)
        gather(pass->from, true, from, x, length);
    else
        gather(pass->from, false, from, x, length);
    butterflies_run(pass->butterflies, x);
    if (pass->turning) turn(pass->turning, x, column);
    if (pass->to.doubles)
        scatter(pass->to, true, to, x, pass->butterflies, used);
    else
        scatter(pass->to, false, to, x, pass->butterflies, used);
}

static bool run_groups(void *context, int64_t first, int64_t end) {
    const struct pass *pass = context;
    int64_t length = pass->butterflies->length;
    struct watch watch = {pass->run};
    char *block = host_alloc((size_t)(length + 1) * sizeof(struct bundle));
    if (!block) return false;
    struct bundle *x = (struct bundle *)(block + -(uintptr_t)block % sizeof *x);
    for (; first < end && watch_allows(&watch, length * LANES); first++) run_group(pass, first, x);
    free(block);
    return !watch.overdue;
}

static bool run_pass(const struct cpu_context *cpu, struct pass pass) {
    return pool_run(cpu->pool, group_count(&pass),
                    CEIL_DIV(ELEMENTS_PER_SHARE, LANES * pass.butterflies->length), run_groups, &pass);
}

bool smooth_run(const struct cpu_context *cpu, const struct smooth *plan, struct lines from, struct lines to,
                int64_t count, void *spare) {
    const struct butterflies *first = &plan->passes[0], *second = &plan->passes[1];
    if (second->length == 1) return run_pass(cpu, (struct pass){cpu->run, first, NULL, from, to, count, 1});
    struct lines between = {spare, to.doubles, .extent = first->length * second->length, 1};
    return run_pass(cpu, (struct pass){cpu->run, first, plan, from, between, count, second->length}) &&
           run_pass(cpu, (struct pass){cpu->run, second, NULL, between, to, count, first->length});
}
