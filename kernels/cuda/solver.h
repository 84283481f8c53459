/* Factorisations through cuSOLVER and cuBLAS, which are loaded on first use. All need the context current. */
#pragma once

#include "kernels/cuda/driver.h"
#include "kernels/matrices/job.h"

#include <pthread.h>

struct solver {
    pthread_mutex_t lock; /* which the scheduler never takes */
    struct solver_library *library;
    struct solver_handles *launching, *idle; /* the scheduler's, and others */
};

void solver_init(struct solver *solver);
void solver_close(struct solver *solver);

/* Whether one call does all the job's matrices. */
bool solver_batches(const struct matrix_job *job);

/* Whether the job only puts a few kernels on its stream, as the scheduler may and a graph can record. */
bool solver_is_brief(const struct matrix_job *job);

/* These two may take long. Threads: any but the scheduler's. */
bool solver_load(struct solver *solver, struct error *err);
size_t solver_workspace(struct solver *solver, const struct matrix_job *job);

struct solver_place {
    CUstream stream;
    char *workspace, *blas_workspace;
    size_t workspace_bytes, blas_workspace_bytes;
};

/* Threads: the scheduler's if the job is brief, and otherwise any other. */
bool solver_run(struct solver *solver, const struct matrix_job *job, const struct solver_place *place,
                struct error *err);
