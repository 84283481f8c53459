/* Sorts, selections, histograms, scans, scatters, masks and places: the kernels that nvcc compiles ahead of
 * time. A workspace's size is for one request, and does not depend on a job's addresses or its number of
 * requests. */
#pragma once

#include <cuda.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "kernels/slice_change.h"
#include "proto/shape.h"

#define LONGEST_SORTED_ROW ((int64_t)UINT32_MAX)
#define MOST_SCATTERED ((int64_t)INT32_MAX) /* elements, of x and of the values */

struct sort_job {
    const void *x;
    void *values;
    int64_t *positions;
    void *workspace;
    enum dtype dtype;
    bool descending;
    int key_bits; /* any higher ones are 0 in every key */
    int64_t requests;
    int64_t rows, extent, kept; /* for one request */
};

struct rank_job {
    const void *x;
    const int64_t *ranks;
    void *out, *workspace;
    enum dtype dtype; /* of 4 or 8 bytes */
    int64_t requests;
    int64_t x_stride, ranks_stride; /* from one request's elements to the next's */
    int64_t rows, extent, count;    /* for one request */
};

struct bin_job {
    const void *x;
    const double *edges;
    int64_t *counts;
    enum dtype dtype;
    int64_t requests;
    int64_t x_stride, edges_stride; /* from one request's elements to the next's */
    int64_t count, bins;            /* for one request */
};

struct scan_job {
    const void *x;
    const int64_t *segments; /* or NULL */
    void *out, *workspace;
    enum dtype dtype;
    bool multiplies;
    int64_t requests;
    int64_t outer, extent, inner; /* for one request */
};

/* A tensor of three axes for each request. Strides count elements. */
struct slices {
    const void *elements;
    int64_t request_stride, outer_stride, slice_stride, inner_stride;
};

struct scatter_job {
    struct slices x, values; /* [outer, targets, inner] and [outer, count, inner] */
    const uint32_t *indices;
    void *out, *workspace;
    enum dtype dtype;
    bool adds;
    int64_t requests;
    int64_t outer, targets, count, inner; /* for one request */
};

struct expand_job {
    const uint64_t *words;
    const int64_t *ends;
    const void *source; /* or NULL, for the positions */
    void *out;
    size_t element_size;
    int64_t requests;
    int64_t word_count, source_count, length; /* for one request */
};

/* Half spectra of [planes, rows, half], for real signals of an even length. */
struct mirror_job {
    void *spectra;
    bool doubles;
    int64_t count, planes, rows, half;
};

struct each_request {
    char *address;
    int64_t stride; /* in bytes */
};

struct place_job {
    struct each_request padded, place;
    struct each_request origin; /* from which a place's address counts; zeroed if it is absolute */
    struct shape shape;
    int64_t stride[MAX_RANK]; /* of the padded tensor, in bytes */
    int64_t element_size, requests;
    struct each_request then, then_copy; /* a place that is copied too, unless its length is 0 */
    int64_t then_length;
    bool overlaps; /* the kernels before it */
};

/* Two tables, one after the other, of `count` evenly spaced addresses each. */
struct pointer_tables {
    void **pointers;
    void *starts[2];
    size_t strides[2]; /* in bytes */
    int64_t count;
};

/* Comes before all the others. The driver would otherwise load each kernel at its first launch, and stall the
 * scheduler. */
CUresult rows_load_kernels(void);

size_t rows_sort_workspace(const struct sort_job *job);
size_t rows_ranks_workspace(const struct rank_job *job);
size_t rows_scan_workspace(const struct scan_job *job);
size_t rows_scatter_workspace(const struct scatter_job *job);

CUresult rows_sort(const struct sort_job *job, CUstream stream);
CUresult rows_ranks(const struct rank_job *job, CUstream stream);
CUresult rows_count_bins(const struct bin_job *job, CUstream stream);
CUresult rows_scan(const struct scan_job *job, CUstream stream);
CUresult rows_scatter(const struct scatter_job *job, CUstream stream);
CUresult rows_change(const struct slice_change *change, CUstream stream);
CUresult rows_expand(const struct expand_job *job, CUstream stream);
CUresult rows_mirror(const struct mirror_job *job, CUstream stream);
CUresult rows_fetch(const struct place_job *job, CUstream stream);
CUresult rows_deposit(const struct place_job *job, CUstream stream);
CUresult rows_point_at(const struct pointer_tables *tables, CUstream stream);
/* These two change square column-major matrices in place. */
CUresult rows_keep_triangle(void *matrices, enum dtype dtype, int64_t n, int64_t count, bool lower,
                            CUstream stream);
CUresult rows_adjoint(void *matrices, enum dtype dtype, int64_t n, int64_t count, CUstream stream);

#ifdef __cplusplus
}
#endif
