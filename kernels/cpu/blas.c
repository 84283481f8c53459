#include "kernels/cpu/blas.h"

#include <cblas.h>
#include <pthread.h>
#include <semaphore.h>

/* OpenBLAS has 128 buffers for the whole process, and its own idle threads hold up to 63 of them. */
enum { MOST_CALLERS = 64 };
static sem_t free_buffers;

static void count_buffers(void) {
    sem_init(&free_buffers, 0, MOST_CALLERS);
}

void cpu_blas_enter(void) {
    static pthread_once_t counted = PTHREAD_ONCE_INIT;
    pthread_once(&counted, count_buffers);
    while (sem_wait(&free_buffers)) {
    }
}

void cpu_blas_leave(void) {
    sem_post(&free_buffers);
}

/* c = a b + beta c. OpenBLAS's gemm would first pack the matrix that a vector meets. Complex factors are
 * passed by address. */
#define DEFINE_MULTIPLY(name, type, pass, gemm_call, gemv_call)                                            \
    static void name(const struct gemm *g, type beta) {                                                    \
        const struct gemm_operand *a = &g->a, *b = &g->b;                                                  \
        const type one = 1;                                                                                \
        int m = (int)g->m, n = (int)g->n, k = (int)g->k;                                                   \
        const type *left = (const type *)a->address, *right = (const type *)b->address;                    \
        type *out = (type *)g->c.address;                                                                  \
        if (n == 1)                                                                                        \
            gemv_call(a->transposed ? CblasColMajor : CblasRowMajor, CblasNoTrans, m, k, pass one, left,   \
                      (int)a->leading, right, b->transposed ? 1 : (int)b->leading, pass beta, out,         \
                      (int)g->c.leading);                                                                  \
        else if (m == 1)                                                                                   \
            gemv_call(b->transposed ? CblasColMajor : CblasRowMajor, CblasTrans, k, n, pass one, right,    \
                      (int)b->leading, left, a->transposed ? (int)a->leading : 1, pass beta, out, 1);      \
        else                                                                                               \
            gemm_call(CblasRowMajor, a->transposed ? CblasTrans : CblasNoTrans,                            \
                      b->transposed ? CblasTrans : CblasNoTrans, m, n, k, pass one, left, (int)a->leading, \
                      right, (int)b->leading, pass beta, out, (int)g->c.leading);                          \
    }
DEFINE_MULTIPLY(multiply_floats, float, , cblas_sgemm, cblas_sgemv)
DEFINE_MULTIPLY(multiply_doubles, double, , cblas_dgemm, cblas_dgemv)
DEFINE_MULTIPLY(multiply_complex_floats, float _Complex, &, cblas_cgemm, cblas_cgemv)
DEFINE_MULTIPLY(multiply_complex_doubles, double _Complex, &, cblas_zgemm, cblas_zgemv)

void cpu_blas_multiply(const struct gemm *g, bool adds) {
    switch (g->dtype) {
    case DT_C128: multiply_complex_doubles(g, adds); break;
    case DT_C64: multiply_complex_floats(g, adds); break;
    case DT_F64: multiply_doubles(g, adds); break;
    default: multiply_floats(g, adds);
    }
}

struct gemm_operand cpu_blas_widened(map_loop *widen, struct gemm_operand half, int64_t rows, int64_t columns,
                                     float *buffer) {
    int64_t lines = half.transposed ? columns : rows, length = half.transposed ? rows : columns;
    for (int64_t line = 0; line < lines; line++) {
        const uint16_t *from = (const uint16_t *)half.address + line * half.leading;
        widen((size_t)length, buffer + line * length, from, from, from);
    }
    return (struct gemm_operand){(char *)buffer, length, .transposed = half.transposed};
}
