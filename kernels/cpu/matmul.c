/* Products through OpenBLAS. It runs on one thread, and the pool shares out blocks of the result. */
#include "kernels/cpu/blas.h"
#include "kernels/cpu/steps.h"

#include <math.h>

enum { HALF_BLOCK = 384, FEWEST_IN_SPARE_PART = 256 * 256 };

#define HALF_BLOCK_SIZE ((size_t)HALF_BLOCK * HALF_BLOCK)

/* A call of OpenBLAS cannot be stopped, so each gets only a block of the result and a stretch of the sum. */
enum { LARGEST_BLOCK = 2048, SHORTEST_STRETCH = 256 };
#define FLOPS_PER_CALL 4e9

struct product_work {
    struct gemm gemm;
    const struct cpu_context *cpu;
    int64_t block_rows, block_columns, stretch, down, across;
};

/* OpenBLAS has no half types, so given a buffer, they are widened on the way in. */
static void add_stretch(struct gemm part, const struct loops *loops, float *buffer, bool is_first) {
    if (buffer) {
        part.a = cpu_blas_widened(loops->widen[part.dtype], part.a, part.m, part.k, buffer + HALF_BLOCK_SIZE);
        part.b =
            cpu_blas_widened(loops->widen[part.dtype], part.b, part.k, part.n, buffer + 2 * HALF_BLOCK_SIZE);
        part.c = (struct gemm_operand){(char *)buffer, part.n};
    }
    cpu_blas_multiply(&part, !is_first);
}

static bool multiply_block(const struct product_work *work, const struct gemm *g, float *buffer,
                           struct watch *watch) {
    const struct loops *loops = work->cpu->loops;
    struct gemm part = *g;
    for (int64_t done = 0; done < g->k; done += part.k) {
        part.k = LESSER(work->stretch, g->k - done);
        part.a = gemm_operand_at(g->a, g->dtype, 0, 0, done);
        part.b = gemm_operand_at(g->b, g->dtype, 0, done, 0);
        if (!watch_allows(watch, (g->m + g->n) * part.k)) return false;
        add_stretch(part, loops, buffer, !done);
    }
    for (int64_t row = 0; buffer && row < g->m; row++) {
        const float *from = buffer + row * g->n;
        loops->narrow[g->dtype]((size_t)g->n, gemm_operand_at(g->c, g->dtype, 0, row, 0).address, from, from,
                                from);
    }
    return true;
}

static bool multiply_blocks(void *context, int64_t first, int64_t end) {
    const struct product_work *work = context;
    const struct gemm *whole = &work->gemm;
    float *buffer = NULL;
    if (dtype_size(whole->dtype) == 2 && !(buffer = host_alloc(sizeof(float) * 3 * HALF_BLOCK_SIZE)))
        return false;
    struct watch watch = {work->cpu->run};
    bool ok = true;
    cpu_blas_enter();
    for (int64_t item = first; ok && item < end; item++) {
        int64_t column = item % work->across * work->block_columns,
                row = item / work->across % work->down * work->block_rows;
        int64_t matrix = item / work->across / work->down;
        struct gemm g = *whole;
        struct gemm_operand *operands[] = {&g.a, &g.b, &g.c};
        for (int i = 0; i < 3; i++) {
            operands[i]->address += (matrix % g.batch * operands[i]->batch_stride +
                                     matrix / g.batch * operands[i]->repeat_stride) *
                                    (int64_t)dtype_size(g.dtype);
            *operands[i] = gemm_operand_at(*operands[i], g.dtype, 0, i == 1 ? 0 : row, i == 0 ? 0 : column);
        }
        g.m = LESSER(work->block_rows, g.m - row);
        g.n = LESSER(work->block_columns, g.n - column);
        ok = multiply_block(work, &g, buffer, &watch);
    }
    cpu_blas_leave();
    free(buffer);
    return ok;
}

/* How many of the parts go down the result. Each packs its rows of a and its columns of b, so square is best.
 */
static int64_t squarest_split(int64_t m, int64_t n, int64_t parts) {
    int64_t best = 1;
    for (int64_t down = 2; down <= parts; down++)
        if (parts % down == 0 && m / down + n * down / parts < m / best + n * best / parts) best = down;
    return best;
}

/* The side of the fewest equal blocks that cover the extent. */
static int64_t even_block(int64_t extent, int64_t largest) {
    return ROUND_UP(CEIL_DIV(extent, CEIL_DIV(extent, largest)), 16);
}

static bool run_matmul(const struct cpu_context *cpu, const struct step *step) {
    struct product_work work = {gemm_of_run(cpu->run, cpu->block, step), cpu};
    const struct gemm *g = &work.gemm;
    int64_t matrices = g->batch * g->repeats, threads = CEIL_DIV(pool_threads(cpu->pool), matrices);
    double flops = flops_per_term(g->dtype) * (double)GREATER(g->m, 8) * (double)GREATER(g->n, 8) *
                   (double)g->k; /* a vector is bound by memory */
    /* Among many threads one is late or slow, so there are spare parts, as far as packing stays cheap. */
    int64_t each = LESSER(g->m * g->n / threads / FEWEST_IN_SPARE_PART, LESSER(threads / 4, 4));
    int64_t parts =
        (int64_t)fmax(1, fmin((double)(threads * GREATER(each, 1)), flops / flops_per_thread(cpu)));
    int64_t down = squarest_split(g->m, g->n, parts);
    bool halves = dtype_size(g->dtype) == 2;
    int64_t largest = halves ? HALF_BLOCK : LARGEST_BLOCK;
    work.block_rows = even_block(CEIL_DIV(g->m, down), largest);
    work.block_columns = even_block(CEIL_DIV(g->n, parts / down), largest);
    int64_t depth =
        (int64_t)(FLOPS_PER_CALL / flops_per_term(g->dtype)) / (work.block_rows * work.block_columns);
    work.stretch = halves ? HALF_BLOCK : ROUND_UP(depth, SHORTEST_STRETCH);
    work.down = CEIL_DIV(g->m, work.block_rows);
    work.across = CEIL_DIV(g->n, work.block_columns);
    return pool_run(cpu->pool, matrices * work.down * work.across,
                    (int64_t)ceil(flops_per_thread(cpu) / flops), multiply_blocks, &work);
}

const struct cpu_routine cpu_matmul = {{"matmul", gemm_supports}, run_matmul};
