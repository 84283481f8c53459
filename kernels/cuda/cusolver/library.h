/* The functions of cuSOLVER and cuBLAS that factorisations use, and their handles. */
#pragma once

#include "kernels/cuda/solver.h"

#include <cusolverDn.h>

#define CUSOLVER_FUNCTIONS(X)  \
    X(Create)                  \
    X(Destroy)                 \
    X(SetStream)               \
    X(CreateSyevjInfo)         \
    X(DestroySyevjInfo)        \
    X(CreateGesvdjInfo)        \
    X(DestroyGesvdjInfo)       \
    X(CreateParams)            \
    X(DestroyParams)           \
    X(XsyevBatched_bufferSize) \
    X(XsyevBatched)
#define CUBLAS_FUNCTIONS(X) X(Create_v2) X(Destroy_v2) X(SetStream_v2) X(SetWorkspace_v2)

/* These come in four dtypes, which differ only in what their pointers point to. */
#define TYPED_CUSOLVER_FUNCTIONS(X) /* for real numbers, for complex ones */ \
    X(getrf_bufferSize, getrf_bufferSize)                                    \
    X(getrf, getrf)                                                          \
    X(getrs, getrs)                                                          \
    X(potrf_bufferSize, potrf_bufferSize)                                    \
    X(potrf, potrf)                                                          \
    X(potrfBatched, potrfBatched)                                            \
    X(geqrf_bufferSize, geqrf_bufferSize)                                    \
    X(geqrf, geqrf)                                                          \
    X(orgqr_bufferSize, ungqr_bufferSize)                                    \
    X(orgqr, ungqr)                                                          \
    X(syevd_bufferSize, heevd_bufferSize)                                    \
    X(syevd, heevd)                                                          \
    X(syevjBatched_bufferSize, heevjBatched_bufferSize)                      \
    X(syevjBatched, heevjBatched)                                            \
    X(gesvd_bufferSize, gesvd_bufferSize)                                    \
    X(gesvd, gesvd)                                                          \
    X(gesvdjBatched_bufferSize, gesvdjBatched_bufferSize)                    \
    X(gesvdjBatched, gesvdjBatched)
#define TYPED_CUBLAS_FUNCTIONS(X) X(getrfBatched) X(getrsBatched) X(geqrfBatched) X(trsm_v2) X(trsmBatched)

#define AS_CUSOLVER_POINTER(name) __typeof__(cusolverDn##name) *(name);
#define AS_CUBLAS_POINTER(name) __typeof__(cublas##name) *(name);
#define AS_TYPED_CUSOLVER_POINTER(name, complex) __typeof__(cusolverDnS##name) *(name);
#define AS_TYPED_CUBLAS_POINTER(name) __typeof__(cublasS##name) *(name);

struct solver_library {
    CUSOLVER_FUNCTIONS(AS_CUSOLVER_POINTER)
    CUBLAS_FUNCTIONS(AS_CUBLAS_POINTER)
    struct typed_functions {
        TYPED_CUSOLVER_FUNCTIONS(AS_TYPED_CUSOLVER_POINTER)
        TYPED_CUBLAS_FUNCTIONS(AS_TYPED_CUBLAS_POINTER)
    } typed[DT_COUNT];
};

/* They serve one thread at a time. */
struct solver_handles {
    struct solver_handles *next;
    const struct solver_library *library;
    cusolverDnHandle_t solver;
    cublasHandle_t blas;
    cusolverDnParams_t parameters;
    syevjInfo_t eigh_settings;
    gesvdjInfo_t svd_settings;
};

/* Once solver_load has succeeded: idle handles or new ones, or NULL for want of memory. Give them back only
 * when their work on the device has ended. Threads: any but the scheduler's, which has its own. */
struct solver_handles *solver_take_handles(struct solver *solver);
void solver_return_handles(struct solver *solver, struct solver_handles *handles);
