#include "kernels/matrices/lapack.h"

#include <lapack.h>
#include <string.h>

/* Room for the blocked algorithms, in columns and in elements. LAPACK's own answer comes as a float, which
 * rounds large sizes down. */
enum { BLOCK_COLUMNS = 140, BLOCK_ELEMENTS = 4160 };

const struct speed one_core = {.operations = 2e9, .flops = {[DT_F32] = 40e9, [DT_F64] = 20e9}};

/* The operations for each element, which tell in small matrices, and the share of a product's rate in large
 * ones. */
static const struct {
    double each_element, efficiency;
} paces[FACTORISATION_COUNT] = {[MATRIX_LU] = {10, 0.9},          [MATRIX_LU_SOLVE] = {10, 1},
                                [MATRIX_CHOLESKY] = {10, 0.9},    [MATRIX_TRIANGULAR_SOLVE] = {10, 1},
                                [MATRIX_HOUSEHOLDER] = {20, 0.6}, [MATRIX_REFLECTIONS] = {20, 0.7},
                                [MATRIX_EIGH] = {150, 0.6},       [MATRIX_SVD] = {300, 0.4},
                                [MATRIX_EIG] = {600, 0.5}};
enum { OPERATIONS_PER_CALL = 500 };

double lapack_seconds(const struct routine_call *call, const struct speed *speed) {
    struct matrix_job job = matrix_job_of(call);
    return (OPERATIONS_PER_CALL + paces[job.kind].each_element * job.rows * job.columns) / speed->operations +
           matrix_product_seconds(call, speed) / paces[job.kind].efficiency;
}

struct scratch_sizes {
    int work, reals, integers;
};

static struct scratch_sizes scratch_sizes(const struct matrix_job *job) {
    int n = job->columns, squares = job->wants_vectors ? n * n : 0;
    int blocks = n * LESSER(GREATER(job->rows, 8), BLOCK_COLUMNS);
    bool is_complex = dtype_is_complex(job->dtype);
    switch (job->kind) {
    case MATRIX_HOUSEHOLDER:
    case MATRIX_REFLECTIONS: return (struct scratch_sizes){n * LESSER(job->rows, BLOCK_COLUMNS)};
    case MATRIX_EIGH:
        return (struct scratch_sizes){2 * squares + blocks + BLOCK_ELEMENTS,
                                      is_complex * (2 * squares + 6 * n), 8 * n};
    case MATRIX_SVD:
        return (struct scratch_sizes){4 * squares + blocks + BLOCK_ELEMENTS,
                                      is_complex * (5 * squares + 7 * n), 8 * n};
    case MATRIX_EIG: return (struct scratch_sizes){blocks + BLOCK_ELEMENTS, 2 * n};
    default: return (struct scratch_sizes){0};
    }
}

size_t lapack_scratch_bytes(const struct matrix_job *job) {
    struct scratch_sizes sizes = scratch_sizes(job);
    return (size_t)sizes.work * dtype_size(job->dtype) +
           (size_t)sizes.reals * dtype_size(dtype_part(job->dtype)) + (size_t)sizes.integers * sizeof(int);
}

#define REAL(name, ...)                                                    \
    (job->dtype == DT_F32 ? (void)LAPACK_s##name(__VA_ARGS__, job->status) \
                          : (void)LAPACK_d##name(__VA_ARGS__, job->status))
#define COMPLEX(name, ...)                                                 \
    (job->dtype == DT_C64 ? (void)LAPACK_c##name(__VA_ARGS__, job->status) \
                          : (void)LAPACK_z##name(__VA_ARGS__, job->status))
#define EITHER(real, complex) (dtype_is_complex(job->dtype) ? (complex) : (real))
#define ANY(...) EITHER(REAL(__VA_ARGS__), COMPLEX(__VA_ARGS__))

static void solve(const struct matrix_job *job) {
    void *b = job->arrays[0].address, *a = job->arrays[1].address, *pivots = job->arrays[2].address;
    const int *n = &job->rows, *sides = &job->columns;
    const char *operation = job->transposed ? "T" : "N";
    if (job->kind == MATRIX_LU_SOLVE)
        ANY(getrs, operation, n, sides, a, n, pivots, b, n);
    else
        ANY(trtrs, job->lower ? "L" : "U", operation, job->unit_diagonal ? "U" : "N", n, sides, a, n, b, n);
}

static void find_spectrum(const struct matrix_job *job, char *scratch) {
    struct scratch_sizes sizes = scratch_sizes(job);
    const int *n = &job->rows, *size = &sizes.work;
    size_t real_bytes = dtype_size(dtype_part(job->dtype));
    void *a = job->arrays[0].address, *values = job->arrays[1].address, *first = job->arrays[2].address,
         *second = job->arrays[3].address;
    void *work = scratch, *reals = scratch + (size_t)sizes.work * dtype_size(job->dtype),
         *integers = (char *)reals + (size_t)sizes.reals * real_bytes;
    void *imaginary = (char *)values + (size_t)*n * real_bytes;
    const char *vectors = !job->wants_vectors ? "N" : job->kind == MATRIX_SVD ? "A" : "V";
    if (job->kind == MATRIX_EIGH)
        EITHER(REAL(syevd, vectors, "L", n, a, n, values, work, size, integers, &sizes.integers),
               COMPLEX(heevd, vectors, "L", n, a, n, values, work, size, reals, &sizes.reals, integers,
                       &sizes.integers));
    else if (job->kind == MATRIX_SVD)
        EITHER(REAL(gesdd, vectors, n, n, a, n, values, first, n, second, n, work, size, integers),
               COMPLEX(gesdd, vectors, n, n, a, n, values, first, n, second, n, work, size, reals, integers));
    else
        EITHER(REAL(geev, "N", vectors, n, a, n, values, imaginary, first, n, first, n, work, size),
               COMPLEX(geev, "N", vectors, n, a, n, values, first, n, first, n, work, size, reals));
}

static void clear_other_triangle(const struct matrix_job *job) {
    size_t n = (size_t)job->rows, size = dtype_size(job->dtype);
    for (size_t column = 0; column < n; column++) {
        size_t first = job->lower ? 0 : column + 1, end = job->lower ? column : n;
        memset(job->arrays->address + (column * n + first) * size, 0, (end - first) * size);
    }
}

void lapack_run(const struct matrix_job *job, char *scratch) {
    void *a = job->arrays[0].address, *vector = job->arrays[1].address, *work = scratch;
    const int *m = &job->rows, *n = &job->columns, size = scratch_sizes(job).work;
    switch (job->kind) {
    case MATRIX_LU: ANY(getrf, m, n, a, m, vector); break;
    case MATRIX_CHOLESKY:
        ANY(potrf, job->lower ? "L" : "U", n, a, n);
        clear_other_triangle(job);
        break;
    case MATRIX_HOUSEHOLDER: ANY(geqrf, m, n, a, m, vector, work, &size); break;
    case MATRIX_REFLECTIONS:
        EITHER(REAL(orgqr, m, n, &job->reflections, a, m, vector, work, &size),
               COMPLEX(ungqr, m, n, &job->reflections, a, m, vector, work, &size));
        break;
    case MATRIX_LU_SOLVE:
    case MATRIX_TRIANGULAR_SOLVE: solve(job); break;
    default: find_spectrum(job, scratch);
    }
}
