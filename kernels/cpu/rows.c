/* Sorts, scans and masks, a row to a thread. */
#include "kernels/cpu/steps.h"

#include <string.h>

struct row_work {
    const struct step *step;
    char *in, *second, *out, *workspace;
    int64_t elements; /* in all requests */
    const char *source;
    size_t source_bytes; /* of one request */
};

static inline uint64_t key_at(const void *keys, size_t size, int64_t at) {
    return size == 4 ? ((const uint32_t *)keys)[at] : ((const uint64_t *)keys)[at];
}

static void sort_by_insertion(const char *keys, size_t size, int64_t length, int64_t *order) {
    for (int64_t i = 0; i < length; i++) {
        int64_t at = i;
        for (; at && key_at(keys, size, order[at - 1]) > key_at(keys, size, i); at--)
            order[at] = order[at - 1];
        order[at] = i;
    }
}

/* A byte at a time from the lowest. There is an even number of passes, so the last one writes `order`. */
static inline void sort_by_radix(const char *keys, size_t size, int64_t length, int64_t *order,
                                 char *spare_keys[2], int64_t *spare_order) {
    for (size_t pass = 0; pass < size; pass++) {
        const int64_t *from = pass % 2 ? spare_order : order;
        int64_t *to = pass % 2 ? order : spare_order, starts[257] = {0};
        for (int64_t i = 0; i < length; i++) starts[1 + (key_at(keys, size, i) >> 8 * pass & 255)]++;
        for (int digit = 0; digit < 256; digit++) starts[digit + 1] += starts[digit];
        for (int64_t i = 0; i < length; i++) {
            uint64_t key = key_at(keys, size, i);
            int64_t at = starts[key >> 8 * pass & 255]++;
            memcpy(spare_keys[pass % 2] + (size_t)at * size, &key, size);
            to[at] = pass ? from[i] : i;
        }
        keys = spare_keys[pass % 2];
    }
}

static void sort_row(const struct row_work *work, int64_t row) {
    size_t size = dtype_size(work->step->dtype), all = (size_t)work->elements;
    int64_t length = work->step->job.extent, first = row * length, *order = (int64_t *)work->out + first;
    const char *keys = work->in + (size_t)first * size;
    if (!work->workspace) {
        sort_by_insertion(keys, size, length, order);
        return;
    }
    char *key_room = work->workspace + all * sizeof *order + (size_t)first * size,
         *spare_keys[] = {key_room, key_room + all * size};
    if (size == 4)
        sort_by_radix(keys, 4, length, order, spare_keys, (int64_t *)work->workspace + first);
    else
        sort_by_radix(keys, 8, length, order, spare_keys, (int64_t *)work->workspace + first);
}

static void scan_row(const struct row_work *work, int64_t row) {
    const struct row_job *job = &work->step->job;
    const int64_t *segments =
        work->second ? (const int64_t *)work->second + row / job->rows * job->extent : NULL;
#define SCAN(type, Sum)                                                                         \
    for (struct {                                                                               \
             int64_t i;                                                                         \
             Sum sum;                                                                           \
         } s = {0};                                                                             \
         s.i < job->extent; s.i++) {                                                            \
        type term = ((const type *)work->in)[row * job->extent + s.i];                          \
        s.sum = !s.i || (segments && segments[s.i] != segments[s.i - 1]) ? term : s.sum + term; \
        ((type *)work->out)[row * job->extent + s.i] = (type)s.sum;                             \
    }                                                                                           \
    break
    switch (work->step->dtype) {
    case DT_F32: SCAN(float, double);
    case DT_F64: SCAN(double, long double);
    default: SCAN(uint64_t, uint64_t);
    }
}

static inline void expand_words(const struct row_work *work, int64_t row, size_t size) {
    const struct row_job *job = &work->step->job;
    const uint64_t *words = (const uint64_t *)work->in + row * job->extent;
    const char *source = work->source ? work->source + (size_t)row * work->source_bytes : NULL;
    char *out = work->out + (size_t)(row * job->room) * size, *end = out + (size_t)job->room * size;
    for (int64_t i = 0; i < job->extent; i++) {
        for (uint64_t bits = words[i]; bits; bits &= bits - 1, out += size) {
            int64_t position = MASK_WORD_BITS * i + __builtin_ctzll(bits);
            memcpy(out, source ? source + (size_t)position * size : (const char *)&position, size);
        }
    }
    memset(out, 0, (size_t)(end - out)); /* spare room holds an index that is in range */
}

static void expand_row(const struct row_work *work, int64_t row) {
    switch (dtype_size(work->step->dtype)) { /* a constant size makes each copy one move */
    case 1: expand_words(work, row, 1); break;
    case 2: expand_words(work, row, 2); break;
    case 4: expand_words(work, row, 4); break;
    default: expand_words(work, row, 8); break;
    }
}

static bool run_rows(void *context, int64_t first, int64_t end) {
    const struct row_work *work = context;
    for (int64_t row = first; row < end; row++)
        (work->step->kind == STEP_SORT   ? sort_row
         : work->step->kind == STEP_SCAN ? scan_row
                                         : expand_row)(work, row);
    return true;
}

bool cpu_run_rows(const struct cpu_context *cpu, const struct step *step) {
    const struct row_job *job = &step->job;
    int64_t rows = job->rows * run_requests(cpu->run, step);
    struct row_work work = {step,
                            run_address(cpu->run, cpu->block, job->in),
                            run_address(cpu->run, cpu->block, job->second),
                            run_address(cpu->run, cpu->block, job->out),
                            run_address(cpu->run, cpu->block, job->workspace),
                            rows * job->extent,
                            run_address(cpu->run, cpu->block, job->source),
                            job->source < 0 ? 0 : cpu->run->plan->buffers.items[job->source].bytes};
    return pool_run(cpu->pool, rows, CEIL_DIV(ELEMENTS_PER_THREAD, job->extent), run_rows, &work);
}
