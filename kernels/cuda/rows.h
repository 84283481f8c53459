/* Sorts, scans and masks: the kernels that nvcc compiles ahead of time. See struct row_job. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LONGEST_SORTED_ROW ((int64_t)UINT32_MAX)

struct rows {
    CUstream stream;
    const void *in, *second, *source;
    void *out, *workspace;
    size_t workspace_bytes;
    size_t source_bytes; /* for one request */
    int64_t requests;
    int64_t rows, extent, room; /* for one request */
    size_t element_size;
    bool floating;
};

/* The driver would otherwise load each kernel at its first launch, and stall the scheduler. */
CUresult rows_load_kernels(void);

/* Without a workspace, a sort counts ranks. */
CUresult rows_sort(const struct rows *job);
CUresult rows_scan(const struct rows *job);
CUresult rows_nonzero(const struct rows *job);

enum { ROWS_SCAN_TILE = 2048 };

#ifdef __cplusplus
}
#endif
