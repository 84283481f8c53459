/* Jobs through the LAPACK that is part of OpenBLAS. */
#pragma once

#include "kernels/matrices/job.h"

/* An estimate for one of the call's matrices, on cores of that speed in all. */
double lapack_seconds(const struct routine_call *call, const struct speed *speed);
extern const struct speed one_core;

size_t lapack_scratch_bytes(const struct matrix_job *job);

/* Does the job's first matrix in place, on the caller's thread. It cannot be stopped. */
void lapack_run(const struct matrix_job *job, char *scratch);
