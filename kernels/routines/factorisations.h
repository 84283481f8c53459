/* What the routines over LAPACK and cuSOLVER share.
 *
 * Each takes stacks of matrices as [count, columns, rows], which is column-major. Its first output is what
 * the library makes of the first input in place, and its last is a status for each matrix: 0, or the
 * library's complaint. The ops in kernels/ops/ see to shapes, checks and gradients. */
#pragma once

#include "kernels/graph/routine.h"

#include <assert.h>

#define FACTORISATIONS(X) /* id, routine */ \
    X(LU, lu)                               \
    X(LU_SOLVE, lu_solve)                   \
    X(CHOLESKY, cholesky)                   \
    X(TRIANGULAR_SOLVE, triangular_solve)   \
    X(HOUSEHOLDER, householder)             \
    X(REFLECTIONS, reflections)             \
    X(EIGH, eigh)                           \
    X(SVD, svd)                             \
    X(EIG, eig)
#define AS_FACTORISATION_ID(id, routine) MATRIX_##id,
enum factorisation { FACTORISATIONS(AS_FACTORISATION_ID) FACTORISATION_COUNT };

/* The libraries count elements in 32 bits, and those that iterate want work space for five matrices. */
enum { MOST_MATRIX_ELEMENTS = INT32_MAX, MOST_SPECTRAL_ELEMENTS = 1 << 28 };

static inline bool matrices_fit(const struct routine_call *call, int64_t most, struct error *err) {
    for (const struct argument *in = call->inputs; in < call->inputs + call->input_count; in++) {
        const int64_t *dim = in->type.shape.dim;
        if (argument_count(in) / dim[0] > most)
            return error_set(err, ERR_TOO_LARGE,
                             "a matrix of %lld by %lld is past the limit of %lld elements", (long long)dim[2],
                             (long long)dim[1], (long long)most);
    }
    return true;
}

static inline bool matrices_are_allowed(const struct routine_call *call, struct error *err) {
    return matrices_fit(call, MOST_MATRIX_ELEMENTS, err);
}

static inline bool spectra_are_allowed(const struct routine_call *call, struct error *err) {
    return matrices_fit(call, MOST_SPECTRAL_ELEMENTS, err);
}

/* A batch may share one matrix that its requests' right-hand sides are solved with. */
static inline void matrices_arrange_with(struct node **inputs, int count) {
    assert(inputs[0]->is.shape.dim[0] == inputs[1]->is.shape.dim[0]);
    bool per_request = inputs[0]->is.per_request || inputs[1]->is.per_request;
    bool is_shared = inputs[1]->is.shape.dim[0] == 1 && !inputs[1]->is.per_request;
    inputs[0] = view_dense(inputs[0], per_request);
    for (int i = 1; i < count; i++) inputs[i] = view_dense(inputs[i], per_request && !is_shared);
}

static inline int64_t matrices_count(const struct routine_call *call) {
    return call->inputs->type.shape.dim[0];
}

static inline int64_t matrices_columns(const struct routine_call *call) {
    return call->inputs->type.shape.dim[1];
}

static inline int64_t matrices_rows(const struct routine_call *call) {
    return call->inputs->type.shape.dim[2];
}

/* Sets the first and the last output. */
static inline void matrices_infer(struct routine_call *call) {
    call->outputs->type = call->inputs->type;
    call->outputs[call->output_count - 1].type = (struct tensor_type){DT_I32, *SHAPE(matrices_count(call))};
}

static inline struct tensor_type matrices_vectors(const struct routine_call *call, enum dtype dtype,
                                                  int64_t length) {
    return (struct tensor_type){dtype, *SHAPE(matrices_count(call), length)};
}

/* An output of the input's type, or if the first setting does not want it, a placeholder. */
static inline struct tensor_type matrices_if_wanted(const struct routine_call *call) {
    return call->settings->dim[0] ? call->inputs->type : matrices_vectors(call, call->inputs->type.dtype, 1);
}

static inline struct work matrices_work(const struct routine_call *call, double flops_each) {
    struct work work = {.flops = flops_each * (double)matrices_count(call)};
    if (dtype_is_complex(call->inputs->type.dtype)) work.flops *= 4;
    for (const struct argument *in = call->inputs; in < call->inputs + call->input_count; in++)
        *(in->request_stride || !call->per_request ? &work.bytes : &work.shared_bytes) +=
            (double)argument_bytes(in);
    for (int i = 0; i < call->output_count; i++) work.bytes += (double)argument_bytes(&call->outputs[i]);
    return work;
}

static inline struct work matrices_cubic_work(const struct routine_call *call, double factor) {
    double rows = (double)matrices_rows(call);
    return matrices_work(call, factor * rows * rows * (double)matrices_columns(call));
}

/* Of reflections that clear all below the diagonal. */
static inline struct work matrices_reflection_work(const struct routine_call *call) {
    double least = (double)LESSER(matrices_rows(call), matrices_columns(call)),
           greatest = (double)GREATER(matrices_rows(call), matrices_columns(call));
    return matrices_work(call, 2 * least * least * (greatest - least / 3));
}

/* The ops that have a gradient take it before it gets here. */
static inline void matrices_refuse_gradient(const struct node *call, const struct flow *outputs,
                                            const bool *wanted, struct flow *inputs) {
    (void)outputs, (void)wanted, (void)inputs;
    call->graph->attempt.at = call->at;
    attempt_fail(&call->graph->attempt, ERR_UNSUPPORTED,
                 "%s has no gradient; wrap its result in stop_gradient", call->op);
}

#define FACTORISATION(allowing)                                                              \
    .is_allowed = (allowing), .derivative = matrices_refuse_gradient, .takes_complex = true, \
    .takes_empty = true
