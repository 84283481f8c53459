/* A row to a thread. Its keys are counted by the highest digit in which they differ, and only the digits that
 * hold a rank are kept and narrowed further. */
#include "kernels/cpu/steps.h"
#include "kernels/routines/sort_keys.h"

#include <string.h>

enum { X, RANKS };
enum { SHORTEST_ROW = 129, MOST_RANKS = 64, DIGITS = 256, FEW_KEYS = 16 };

DEFINE_KEY_FUNCTIONS(static inline, uint64_t)

struct selecting {
    const struct cpu_context *cpu;
    const struct step *step;
};

struct row {
    struct watch watch;
    const int64_t *ranks;
    int64_t rank_count;
    uint64_t found[MOST_RANKS];
};

/* Keys that would lie from `first` on in the sorted row, and as much room. */
struct keys {
    uint64_t *at, *spare;
    int64_t first, count;
};

static bool holds(struct keys some, int64_t rank) {
    return rank >= some.first && rank < some.first + some.count;
}

static bool holds_any(struct keys some, const struct row *row) {
    bool any = false;
    for (int i = 0; i < row->rank_count; i++) any |= holds(some, row->ranks[i]);
    return any;
}

static void read_sorted(struct row *row, struct keys some) {
    for (int i = 0; i < row->rank_count; i++)
        if (holds(some, row->ranks[i])) row->found[i] = some.at[row->ranks[i] - some.first];
}

static void sort_few(uint64_t *keys, int64_t count) {
    for (int64_t i = 1; i < count; i++)
        for (int64_t j = i; j; j--) {
            uint64_t a = keys[j - 1], b = keys[j];
            keys[j - 1] = LESSER(a, b), keys[j] = GREATER(a, b);
        }
}

static void narrow(struct row *row, struct keys some) {
    uint64_t differing = 0;
    if (some.count <= FEW_KEYS)
        sort_few(some.at, some.count);
    else
        WATCHED_FOR (i, some.count, &row->watch) differing |= some.at[i] ^ *some.at;
    if (!differing) {
        read_sorted(row, some);
        return;
    }
    int shift = GREATER(56 - __builtin_clzll(differing), 0);
    int64_t counts[DIGITS] = {0}, next[DIGITS];
    bool kept[DIGITS];
    WATCHED_FOR (i, some.count, &row->watch) counts[some.at[i] >> shift & (DIGITS - 1)]++;
    for (int64_t digit = 0, before = 0; digit < DIGITS; before += counts[digit++]) {
        next[digit] = before;
        kept[digit] =
            counts[digit] && holds_any((struct keys){.first = some.first + before, counts[digit]}, row);
    }
    WATCHED_FOR (i, some.count,
                 &row->watch) { /* the others of a digit overwrite each other, which takes no branch */
        uint64_t digit = some.at[i] >> shift & (DIGITS - 1);
        some.spare[next[digit]] = some.at[i];
        next[digit] += kept[digit];
    }
    for (int64_t digit = 0, before = 0; digit < DIGITS && !row->watch.overdue; before += counts[digit++])
        if (kept[digit])
            narrow(row,
                   (struct keys){some.spare + before, some.at + before, some.first + before, counts[digit]});
}

static bool select_rows(void *context, int64_t first, int64_t end) {
    const struct selecting *s = context;
    const struct argument *x = &s->step->call.inputs[X], *ranks = &s->step->call.inputs[RANKS];
    int64_t rows = x->type.shape.dim[0], length = argument_row_length(x);
    size_t size = dtype_size(x->type.dtype);
    struct key_rule rule = key_rule_of(x->type.dtype, false);
    struct row row = {{s->cpu->run}, .rank_count = argument_count(ranks)};
    uint64_t *keys =
        (uint64_t *)run_address(s->cpu->run, s->cpu->block, s->step->workspace) + 2 * first * length;
    for (int64_t nth = first; nth < end && !row.watch.overdue; nth++) {
        const void *own =
            cpu_argument(s->cpu, x) + (size_t)(nth / rows * x->request_stride + nth % rows * length) * size;
        char *out = cpu_argument(s->cpu, s->step->call.outputs) + (size_t)(nth * row.rank_count) * size;
        row.ranks = (const int64_t *)cpu_argument(s->cpu, ranks) + nth / rows * ranks->request_stride;
        WATCHED_FOR (i, length, &row.watch)
            keys[i] =
                key_from_bits(&rule, size == 4 ? ((const uint32_t *)own)[i] : ((const uint64_t *)own)[i]);
        if (!row.watch.overdue) narrow(&row, (struct keys){keys, keys + length, 0, length});
        for (int i = 0; i < row.rank_count; i++)
            memcpy(out + (size_t)i * size, &(uint64_t){key_to_bits(&rule, row.found[i])}, size);
    }
    return !row.watch.overdue;
}

static bool run_select(const struct cpu_context *cpu, const struct step *step) {
    const int64_t *dim = step->call.inputs[X].type.shape.dim;
    return pool_run(cpu->pool, dim[0] * run_requests(cpu->run, step), CEIL_DIV(ELEMENTS_PER_THREAD, dim[1]),
                    select_rows, &(struct selecting){cpu, step});
}

static bool supports(const struct target *target, const struct routine_call *call) {
    (void)target;
    return dtype_size(call->inputs[X].type.dtype) >= 4 &&
           argument_row_length(&call->inputs[X]) >= SHORTEST_ROW &&
           argument_count(&call->inputs[RANKS]) <= MOST_RANKS;
}

static size_t workspace(const struct target *target, const struct routine_call *call) {
    (void)target;
    return 2 * sizeof(uint64_t) * (size_t)argument_count(&call->inputs[X]);
}

const struct cpu_routine cpu_select = {{"select", supports, workspace}, run_select};
