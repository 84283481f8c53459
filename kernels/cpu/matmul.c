/* Products through OpenBLAS. It runs on one thread, and the pool shares out blocks of the result. */
#include "kernels/cpu/steps.h"

#include <cblas.h>
#include <math.h>

enum { HALF_BLOCK = 384, FLOPS_PER_THREAD = 1 << 22, FEWEST_IN_SPARE_PART = 256 * 256 };

struct product_work {
    struct gemm gemm;
    const struct loops *loops;
    int64_t block_rows, block_columns, down, across;
};

static struct gemm_operand block_at(struct gemm_operand matrix, enum dtype dtype, int64_t row,
                                    int64_t column) {
    matrix.address += (matrix.transposed ? column * matrix.leading + row : row * matrix.leading + column) *
                      (int64_t)dtype_size(dtype);
    return matrix;
}

/* c = a b + beta c. OpenBLAS's gemm would first pack the matrix that a vector meets. */
#define DEFINE_MULTIPLY(name, type, gemm_call, gemv_call)                                                  \
    static void name(const struct gemm *g, type beta) {                                                    \
        const struct gemm_operand *a = &g->a, *b = &g->b;                                                  \
        int m = (int)g->m, n = (int)g->n, k = (int)g->k;                                                   \
        const type *left = (const type *)a->address, *right = (const type *)b->address;                    \
        type *out = (type *)g->c.address;                                                                  \
        if (n == 1)                                                                                        \
            gemv_call(a->transposed ? CblasColMajor : CblasRowMajor, CblasNoTrans, m, k, 1, left,          \
                      (int)a->leading, right, b->transposed ? 1 : (int)b->leading, beta, out,              \
                      (int)g->c.leading);                                                                  \
        else if (m == 1)                                                                                   \
            gemv_call(b->transposed ? CblasColMajor : CblasRowMajor, CblasTrans, k, n, 1, right,           \
                      (int)b->leading, left, a->transposed ? (int)a->leading : 1, beta, out, 1);           \
        else                                                                                               \
            gemm_call(CblasRowMajor, a->transposed ? CblasTrans : CblasNoTrans,                            \
                      b->transposed ? CblasTrans : CblasNoTrans, m, n, k, 1, left, (int)a->leading, right, \
                      (int)b->leading, beta, out, (int)g->c.leading);                                      \
    }
DEFINE_MULTIPLY(multiply_floats, float, cblas_sgemm, cblas_sgemv)
DEFINE_MULTIPLY(multiply_doubles, double, cblas_dgemm, cblas_dgemv)

static struct gemm_operand widened(map_loop *widen, struct gemm_operand half, int64_t rows, int64_t columns,
                                   float *room) {
    int64_t lines = half.transposed ? columns : rows, length = half.transposed ? rows : columns;
    for (int64_t line = 0; line < lines; line++) {
        const uint16_t *from = (const uint16_t *)half.address + line * half.leading;
        widen((size_t)length, room + line * length, from, from, from);
    }
    return (struct gemm_operand){(char *)room, length, .transposed = half.transposed};
}

/* OpenBLAS has no half types, so blocks are widened on the way in and rounded on the way out. */
static void multiply_halves(const struct gemm *g, const struct loops *loops, float *room) {
    float *left = room, *right = room + (size_t)HALF_BLOCK * HALF_BLOCK,
          *sums = right + (size_t)HALF_BLOCK * HALF_BLOCK;
    struct gemm wide = {DT_F32, g->m, g->n, .c = {(char *)sums, g->n}};
    for (int64_t done = 0; done < g->k; done += HALF_BLOCK) {
        wide.k = LESSER(HALF_BLOCK, g->k - done);
        wide.a = widened(loops->widen[g->dtype], block_at(g->a, g->dtype, 0, done), g->m, wide.k, left);
        wide.b = widened(loops->widen[g->dtype], block_at(g->b, g->dtype, done, 0), wide.k, g->n, right);
        multiply_floats(&wide, done ? 1 : 0);
    }
    for (int64_t row = 0; row < g->m; row++) {
        const float *from = sums + row * g->n;
        loops->narrow[g->dtype]((size_t)g->n, block_at(g->c, g->dtype, row, 0).address, from, from, from);
    }
}

static bool multiply_blocks(void *context, int64_t first, int64_t end) {
    const struct product_work *work = context;
    const struct gemm *whole = &work->gemm;
    float *room = NULL;
    if (dtype_size(whole->dtype) == 2 && !(room = host_alloc(sizeof(float) * 3 * HALF_BLOCK * HALF_BLOCK)))
        return false;
    for (int64_t item = first; item < end; item++) {
        int64_t column = item % work->across * work->block_columns,
                row = item / work->across % work->down * work->block_rows;
        int64_t matrix = item / work->across / work->down;
        struct gemm g = *whole;
        struct gemm_operand *operands[] = {&g.a, &g.b, &g.c};
        for (int i = 0; i < 3; i++) {
            operands[i]->address += (matrix % g.batch * operands[i]->batch_stride +
                                     matrix / g.batch * operands[i]->repeat_stride) *
                                    (int64_t)dtype_size(g.dtype);
            *operands[i] = block_at(*operands[i], g.dtype, i == 1 ? 0 : row, i == 0 ? 0 : column);
        }
        g.m = LESSER(work->block_rows, g.m - row);
        g.n = LESSER(work->block_columns, g.n - column);
        if (room)
            multiply_halves(&g, work->loops, room);
        else if (g.dtype == DT_F32)
            multiply_floats(&g, 0);
        else
            multiply_doubles(&g, 0);
    }
    free(room);
    return true;
}

/* How many of the parts go down the result. Each packs its rows of a and its columns of b, so square is best.
 */
static int64_t squarest_split(int64_t m, int64_t n, int64_t parts) {
    int64_t best = 1;
    for (int64_t down = 2; down <= parts; down++)
        if (parts % down == 0 && m / down + n * down / parts < m / best + n * best / parts) best = down;
    return best;
}

bool cpu_run_matmul(const struct cpu_context *cpu, const struct step *step) {
    struct product_work work = {run_gemm(cpu->run, cpu->block, step), cpu->loops};
    const struct gemm *g = &work.gemm;
    int64_t matrices = g->batch * g->repeats, threads = CEIL_DIV(pool_threads(cpu->pool), matrices);
    double flops = 2.0 * (double)GREATER(g->m, 8) * (double)GREATER(g->n, 8) *
                   (double)g->k; /* a vector is bound by memory */
    /* Among many threads one is late or slow, so there are spare parts, as far as packing stays cheap. */
    int64_t each = LESSER(g->m * g->n / threads / FEWEST_IN_SPARE_PART, LESSER(threads / 4, 4));
    int64_t parts = (int64_t)fmax(1, fmin((double)(threads * GREATER(each, 1)), flops / FLOPS_PER_THREAD));
    int64_t down = squarest_split(g->m, g->n, parts);
    work.block_rows = ROUND_UP(CEIL_DIV(g->m, down), 16);
    work.block_columns = ROUND_UP(CEIL_DIV(g->n, parts / down), 16);
    if (dtype_size(g->dtype) == 2) {
        work.block_rows = LESSER(work.block_rows, HALF_BLOCK);
        work.block_columns = LESSER(work.block_columns, HALF_BLOCK);
    }
    work.down = CEIL_DIV(g->m, work.block_rows);
    work.across = CEIL_DIV(g->n, work.block_columns);
    return pool_run(cpu->pool, matrices * work.down * work.across, (int64_t)ceil(FLOPS_PER_THREAD / flops),
                    multiply_blocks, &work);
}
