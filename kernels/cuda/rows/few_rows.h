/* Products of a few rows of halves with matrices that lie turned, as in x @ w.T. */
#pragma once

#include <cuda.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "proto/dtype.h"

enum { FEW_ROWS_MATRICES = 3, FEW_ROWS_COLUMNS = 16 /* that a block takes */, FEW_ROWS_ALIGNMENT = 16 };

struct few_rows_matrix {
    const void *elements, *bias; /* the bias may be NULL */
    void *out;
    int64_t stride, out_stride;
    int columns; /* 0 for a matrix that is left out */
    bool relu, gelu;
};

/* Strides count elements. Every line of x and of the matrices starts and ends on FEW_ROWS_ALIGNMENT bytes. */
struct few_rows_job {
    const void *x;
    int64_t x_stride;
    int rows, depth;
    enum dtype dtype;
    struct few_rows_matrix matrices[FEW_ROWS_MATRICES];
    int processors;
    bool overlaps; /* the kernels before it */
};

/* Whether the code that this device runs was compiled with the instructions that it needs. */
bool few_rows_can_run(void);

CUresult few_rows_multiply(const struct few_rows_job *job, CUstream stream);

#ifdef __cplusplus
}
#endif
