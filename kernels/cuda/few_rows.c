#include "kernels/cuda/few_rows.h"

#include "kernels/cuda/rows/few_rows.h"

enum {
    LEAST_DEPTH = 128,  /* below which a block has too little to do */
    SHORT_DEPTH = 4096, /* that takes a block so little time that processors may idle */
    MOST_COLUMNS = 1 << 28,
    FEW_ROWS = 16,
    MOST_ROWS = 128,
    MOST_REREAD = 1 << 24, /* elements of x over all blocks, past FEW_ROWS */
};

static bool lines_are_aligned(const struct gemm *g, const struct gemm_operand *matrix) {
    uint64_t elements = (uint64_t)(matrix->leading | g->k);
    return (device_pointer(matrix->address) | elements * dtype_size(g->dtype)) % FEW_ROWS_ALIGNMENT == 0;
}

static bool kernel_reads(const struct gemm *g) {
    return (g->dtype == DT_F16 || g->dtype == DT_BF16) && g->batch == 1 && g->repeats == 1 &&
           !g->a.transposed && g->b.transposed && g->n <= MOST_COLUMNS && lines_are_aligned(g, &g->a) &&
           lines_are_aligned(g, &g->b);
}

bool few_rows_suits(const struct target *target, const struct gemm *products, int count) {
    int64_t rows = products->m, depth = products->k, blocks = 0;
    for (const struct gemm *g = products; g < products + count; g++) {
        if (!kernel_reads(g)) return false;
        blocks += CEIL_DIV(g->n, FEW_ROWS_COLUMNS);
    }
    if (depth < LEAST_DEPTH || (depth > SHORT_DEPTH && blocks < target->processors * 3 / 4)) return false;
    /* Every block reads all the rows. */
    bool rereads_little = rows <= FEW_ROWS || (double)rows * (double)depth * (double)blocks <= MOST_REREAD;
    return rows <= MOST_ROWS && rereads_little && few_rows_can_run();
}

bool few_rows_launch(const struct launch *launch, const struct gemm *products, int count, bool overlaps,
                     struct error *err) {
    struct few_rows_job job = {products->a.address,
                               products->a.leading,
                               (int)products->m,
                               (int)products->k,
                               products->dtype,
                               .processors = launch->libraries->target->processors,
                               overlaps};
    for (int i = 0; i < count; i++) {
        const struct gemm *g = &products[i];
        job.matrices[i] = (struct few_rows_matrix){g->b.address,
                                                   g->bias,
                                                   g->c.address,
                                                   g->b.leading,
                                                   g->c.leading,
                                                   (int)g->n,
                                                   g->activation == LINEAR_RELU,
                                                   g->activation == LINEAR_GELU};
    }
    return driver_ok(few_rows_multiply(&job, launch->stream), "multiply matrices", err);
}
