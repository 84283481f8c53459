/* Which call of the libraries serves a job, and with how much workspace. */
#include "kernels/cuda/cusolver/library.h"
#include "kernels/cuda/rows/rows.h"
#include "proto/host.h"

#include <math.h>

/* The longest side at which a batched call is better even for one matrix, and the longest at which it is for
 * many. */
enum { MOST_JACOBI = 32, MANY = 8 };
static const struct {
    int alone, among_many;
} batched_sides[FACTORISATION_COUNT] = {[MATRIX_LU] = {64, 512},
                                        [MATRIX_LU_SOLVE] = {64, 512},
                                        [MATRIX_CHOLESKY] = {64, 512},
                                        [MATRIX_TRIANGULAR_SOLVE] = {64, 512},
                                        [MATRIX_HOUSEHOLDER] = {32, 256},
                                        [MATRIX_EIGH] = {MOST_JACOBI, 512},
                                        [MATRIX_SVD] = {MOST_JACOBI, MOST_JACOBI}};

enum { MOST_IN_ONE_CALL = 1 << 17, ALIGNMENT = 256 };
#define ENOUGH_WORKSPACE (256 * MIB) /* for a batched call, which then takes fewer matrices at a time */

enum { MOST_OBLONG = 64 };

/* That of a square matrix which takes about as long. */
static int side_of(const struct matrix_job *job) {
    int side = (int)sqrt((double)job->rows * job->columns);
    side = GREATER(side, GREATER(job->rows, job->columns) / MOST_OBLONG);
    return job->kind == MATRIX_HOUSEHOLDER ? side : GREATER(side, job->rows);
}

bool solver_batches(const struct matrix_job *job) {
    int side = side_of(job);
    return !(job->arrays[1].is_shared && job->count > 1) &&
           side <= (job->count < MANY ? batched_sides[job->kind].alone : batched_sides[job->kind].among_many);
}

bool solver_is_brief(const struct matrix_job *job) {
    return job->kind < MATRIX_REFLECTIONS && side_of(job) <= batched_sides[job->kind].alone &&
           solver_batches(job);
}

/* One call, with its arrays as any dtype's functions take them. */
struct call {
    const struct solver_handles *handles;
    const struct solver_library *library;
    const struct typed_functions *typed;
    const struct matrix_job *job;
    int m, n, count;
    void *a, *first, *second, *third;
    cusolverEigMode_t mode;
    cudaDataType type, real_type;
    size_t device_bytes, host_bytes; /* of workspace */
    int elements;                    /* the same, for the calls that count so */
    void *work, *host_work;
    CUstream stream;
};

static cudaDataType data_type(enum dtype dtype) {
    return dtype == DT_F32   ? CUDA_R_32F
           : dtype == DT_F64 ? CUDA_R_64F
           : dtype == DT_C64 ? CUDA_C_32F
                             : CUDA_C_64F;
}

static struct call call_of(const struct solver_handles *handles, const struct matrix_job *job) {
    const struct job_array *arrays = job->arrays;
    return (struct call){handles,
                         handles->library,
                         &handles->library->typed[job->dtype],
                         job,
                         job->rows,
                         job->columns,
                         (int)job->count,
                         arrays[0].address,
                         arrays[1].address,
                         arrays[2].address,
                         arrays[3].address,
                         job->wants_vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR,
                         data_type(job->dtype),
                         data_type(dtype_part(job->dtype))};
}

#define SOLVER(function, ...) ((int)c->typed->function(c->handles->solver, __VA_ARGS__))
#define GENERIC(function, ...) \
    ((int)c->library->function(c->handles->solver, c->handles->parameters, __VA_ARGS__))
#define BLAS(function, ...) ((int)c->typed->function(c->handles->blas, __VA_ARGS__))
#define LOWER CUBLAS_FILL_MODE_LOWER

static cublasFillMode_t triangle(const struct call *c) {
    return c->job->lower ? LOWER : CUBLAS_FILL_MODE_UPPER;
}

static bool uses_jacobi(const struct call *c) {
    return c->n <= MOST_JACOBI;
}

static int measure_batched(struct call *c) {
    int n = c->n;
    if (c->job->kind == MATRIX_SVD)
        return SOLVER(gesvdjBatched_bufferSize, c->mode, n, n, c->a, n, c->first, c->second, n, c->third, n,
                      &c->elements, c->handles->svd_settings, c->count);
    if (c->job->kind == MATRIX_EIGH && uses_jacobi(c))
        return SOLVER(syevjBatched_bufferSize, c->mode, LOWER, n, c->a, n, c->first, &c->elements,
                      c->handles->eigh_settings, c->count);
    if (c->job->kind == MATRIX_EIGH)
        return GENERIC(XsyevBatched_bufferSize, c->mode, LOWER, n, c->type, c->a, n, c->real_type, c->first,
                       c->type, &c->device_bytes, &c->host_bytes, c->count);
    c->device_bytes = 2 * (size_t)c->count * sizeof(void *);
    return 0;
}

static int measure_single(struct call *c) {
    int m = c->m, n = c->n;
    switch (c->job->kind) {
    case MATRIX_LU: return SOLVER(getrf_bufferSize, n, n, c->a, n, &c->elements);
    case MATRIX_CHOLESKY: return SOLVER(potrf_bufferSize, triangle(c), n, c->a, n, &c->elements);
    case MATRIX_HOUSEHOLDER: return SOLVER(geqrf_bufferSize, m, n, c->a, m, &c->elements);
    case MATRIX_REFLECTIONS:
        return SOLVER(orgqr_bufferSize, m, n, c->job->reflections, c->a, m, c->first, &c->elements);
    case MATRIX_EIGH: return SOLVER(syevd_bufferSize, c->mode, LOWER, n, c->a, n, c->first, &c->elements);
    case MATRIX_SVD: return SOLVER(gesvd_bufferSize, n, n, &c->elements);
    default: return 0;
    }
}

/* Takes the job's first matrices, as many as the workspace allows, but at least one. */
static int measure(struct call *c, bool is_batched, size_t most_bytes) {
    for (c->count = is_batched ? (int)LESSER(c->job->count, MOST_IN_ONE_CALL) : 1;;
         c->count = CEIL_DIV(c->count, 2)) {
        c->device_bytes = 0;
        int status = is_batched ? measure_batched(c) : measure_single(c);
        c->device_bytes += (size_t)c->elements * dtype_size(c->job->dtype);
        if (c->count == 1 || (!status && c->device_bytes <= most_bytes)) return status;
    }
}

/* A batch of requests may be done in the other way than one alone. */
size_t solver_workspace(struct solver *solver, const struct matrix_job *job) {
    struct solver_handles *handles =
        solver_load(solver, &(struct error){0}) ? solver_take_handles(solver) : NULL;
    if (!handles) return ALIGNMENT;
    struct call single = call_of(handles, job), batched = single;
    int side = side_of(job);
    if (side > batched_sides[job->kind].alone) measure(&single, false, 0);
    if (side <= batched_sides[job->kind].among_many) measure(&batched, true, ENOUGH_WORKSPACE);
    solver_return_handles(solver, handles);
    return ROUND_UP(GREATER(GREATER(single.device_bytes, batched.device_bytes), 1), ALIGNMENT);
}

static const void *one_of(enum dtype dtype) {
    static const cuComplex in_floats = {1, 0};
    static const cuDoubleComplex in_doubles = {1, 0};
    return dtype_part(dtype) == DT_F32 ? (const void *)&in_floats : &in_doubles;
}

static cublasOperation_t operation(const struct call *c) {
    return c->job->transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

#define TRIANGULAR_SYSTEM                        \
    CUBLAS_SIDE_LEFT, triangle(c), operation(c), \
        c->job->unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT, c->m, c->n, one_of(c->job->dtype)

/* For the calls that give V. */
static int take_adjoint(const struct call *c, int status) {
    return status || !c->job->wants_vectors
               ? status
               : (int)rows_adjoint(c->third, c->job->dtype, c->n, c->count, c->stream);
}

static int run_by_pointers(const struct call *c) {
    const struct job_array *arrays = c->job->arrays;
    void *a = c->work, *first = (void **)c->work + c->count;
    int m = c->m, n = c->n, complaint;
    struct pointer_tables tables = {c->work, {c->a, c->first}, {arrays[0].bytes, arrays[1].bytes}, c->count};
    CUresult result = rows_point_at(&tables, c->stream);
    if (result) return (int)result;
    switch (c->job->kind) {
    case MATRIX_LU: return BLAS(getrfBatched, n, a, n, c->first, c->job->status, c->count);
    case MATRIX_LU_SOLVE:
        return BLAS(getrsBatched, operation(c), m, n, first, m, c->second, a, m, &complaint, c->count);
    case MATRIX_CHOLESKY: return SOLVER(potrfBatched, triangle(c), n, a, n, c->job->status, c->count);
    case MATRIX_TRIANGULAR_SOLVE: return BLAS(trsmBatched, TRIANGULAR_SYSTEM, first, m, a, m, c->count);
    default: return BLAS(geqrfBatched, m, n, a, m, first, &complaint, c->count);
    }
}

static int run_batched(const struct call *c) {
    int n = c->n, *status = c->job->status;
    if (c->job->kind == MATRIX_SVD)
        return take_adjoint(c, SOLVER(gesvdjBatched, c->mode, n, n, c->a, n, c->first, c->second, n, c->third,
                                      n, c->work, c->elements, status, c->handles->svd_settings, c->count));
    if (c->job->kind == MATRIX_EIGH && uses_jacobi(c))
        return SOLVER(syevjBatched, c->mode, LOWER, n, c->a, n, c->first, c->work, c->elements, status,
                      c->handles->eigh_settings, c->count);
    if (c->job->kind == MATRIX_EIGH)
        return GENERIC(XsyevBatched, c->mode, LOWER, n, c->type, c->a, n, c->real_type, c->first, c->type,
                       c->work, c->device_bytes, c->host_work, c->host_bytes, status, c->count);
    return run_by_pointers(c);
}

static int run_single(const struct call *c) {
    int m = c->m, n = c->n, *status = c->job->status;
    signed char vectors = c->job->wants_vectors ? 'A' : 'N';
    switch (c->job->kind) {
    case MATRIX_LU: return SOLVER(getrf, n, n, c->a, n, c->work, c->first, status);
    case MATRIX_LU_SOLVE: return SOLVER(getrs, operation(c), m, n, c->first, m, c->second, c->a, m, status);
    case MATRIX_CHOLESKY: return SOLVER(potrf, triangle(c), n, c->a, n, c->work, c->elements, status);
    case MATRIX_TRIANGULAR_SOLVE: return BLAS(trsm_v2, TRIANGULAR_SYSTEM, c->first, m, c->a, m);
    case MATRIX_HOUSEHOLDER: return SOLVER(geqrf, m, n, c->a, m, c->first, c->work, c->elements, status);
    case MATRIX_REFLECTIONS:
        return SOLVER(orgqr, m, n, c->job->reflections, c->a, m, c->first, c->work, c->elements, status);
    case MATRIX_EIGH:
        return SOLVER(syevd, c->mode, LOWER, n, c->a, n, c->first, c->work, c->elements, status);
    default:
        return SOLVER(gesvd, vectors, vectors, n, n, c->a, n, c->first, c->second, n, c->third, n, c->work,
                      c->elements, NULL, status);
    }
}

/* Does the job's first matrices, and says how many. */
static bool run_some(struct call *c, bool is_batched, const struct solver_place *place, struct error *err) {
    int status = measure(c, is_batched, place->workspace_bytes);
    if (!status && c->device_bytes > place->workspace_bytes)
        return error_set(err, ERR_OUT_OF_MEMORY,
                         "the device had no room to start cuSOLVER when this was planned");
    if (c->host_bytes && !(c->host_work = host_alloc(c->host_bytes))) return error_no_memory(err);
    c->work = place->workspace;
    c->stream = place->stream;
    if (!status) status = is_batched ? run_batched(c) : run_single(c);
    if (c->host_work) cuStreamSynchronize(place->stream);
    free(c->host_work);
    return !status || error_set(err, ERR_INTERNAL, "cuSOLVER or cuBLAS failed with status %d", status);
}

static bool run_with(const struct solver_handles *handles, const struct matrix_job *job,
                     const struct solver_place *place, struct error *err) {
    const struct solver_library *library = handles->library;
    if (library->SetStream(handles->solver, place->stream) ||
        library->SetStream_v2(handles->blas, place->stream) ||
        library->SetWorkspace_v2(handles->blas, place->blas_workspace, place->blas_workspace_bytes))
        return error_set(err, ERR_INTERNAL, "cuSOLVER did not take the stream");
    bool ok = driver_ok(cuMemcpyDtoDAsync(device_pointer(job->arrays->address), device_pointer(job->source),
                                          (size_t)job->count * job->arrays->bytes, place->stream),
                        "copy matrices", err);
    for (int64_t done = 0; ok && done < job->count;) {
        struct matrix_job rest = matrix_job_part(job, done, job->count - done);
        struct call call = call_of(handles, &rest);
        ok = run_some(&call, solver_batches(job), place, err);
        done += call.count;
    }
    return ok && (job->kind != MATRIX_CHOLESKY ||
                  driver_ok(rows_keep_triangle(job->arrays->address, job->dtype, job->rows, job->count,
                                               job->lower, place->stream),
                            "clear a triangle", err));
}

bool solver_run(struct solver *solver, const struct matrix_job *job, const struct solver_place *place,
                struct error *err) {
    if (solver_is_brief(job)) return run_with(solver->launching, job, place, err);
    struct solver_handles *handles = solver_take_handles(solver);
    if (!handles) return error_set(err, ERR_OUT_OF_MEMORY, "the device has no room to start cuSOLVER");
    bool ok = run_with(handles, job, place, err);
    cuStreamSynchronize(place->stream);
    solver_return_handles(solver, handles);
    return ok;
}
