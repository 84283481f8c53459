/* Calls of OpenBLAS, each on the caller's thread. */
#pragma once

#include "kernels/cpu/loops.h"
#include "kernels/gemm.h"

/* Only so many threads may be between these two. */
void cpu_blas_enter(void);
void cpu_blas_leave(void);

/* One product, which it adds to c or puts there. Operands of a half type must have been widened. */
void cpu_blas_multiply(const struct gemm *g, bool adds);

/* A copy in the buffer. */
struct gemm_operand cpu_blas_widened(map_loop *widen, struct gemm_operand half, int64_t rows, int64_t columns,
                                     float *buffer);
