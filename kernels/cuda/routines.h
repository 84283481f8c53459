/* The routines that a GPU implements. */
#pragma once

#include "kernels/cuda/launch.h"

struct cuda_routine {
    struct implementation is;
    /* Does ahead of time what would stall the scheduler, or refuses the call. Threads: any. May be NULL. */
    bool (*prepare)(struct libraries *libraries, const struct routine_call *call, struct error *err);
    bool (*launch)(const struct launch *launch, const struct step *step, struct error *err);
    bool splits; /* it launches only the launch's part of a long step */
    /* Writes the source of each kernel that it will launch, of which there may be MOST_STEP_KERNELS. They are
     * compiled and kept as fused kernels are, so each defines KERNEL_NAME. Threads: any. May be NULL. */
    void (*generate)(const struct target *target, const struct routine_call *call, struct text *sources);
    /* Whether this launch may take long on the host, and so is made as aside.h describes. May be NULL. */
    bool (*blocks)(const struct launch *launch, const struct step *step);
};

/* Each is defined as cuda_NAME. */
#define CUDA_ROUTINES(X)  \
    X(matmul)             \
    X(linear)             \
    X(siblings)           \
    X(int8_matmul)        \
    X(attention)          \
    X(attention_gradient) \
    X(placed_attention)   \
    X(conv)               \
    X(conv_transpose)     \
    X(conv_weights)       \
    X(count_bins)         \
    X(select)             \
    X(lu)                 \
    X(lu_solve)           \
    X(cholesky)           \
    X(triangular_solve)   \
    X(householder)        \
    X(reflections)        \
    X(eigh)               \
    X(svd)                \
    X(eig)                \
    X(sort)               \
    X(fourier)            \
    X(scan)               \
    X(scatter)            \
    X(fetch)              \
    X(deposit)            \
    X(append)             \
    X(expand)
#define AS_CUDA_DECLARATION(name) extern const struct cuda_routine cuda_##name;
CUDA_ROUTINES(AS_CUDA_DECLARATION)

static inline const struct cuda_routine *cuda_routine_of(const struct step *step) {
    return CONTAINER_OF(step->implementation, struct cuda_routine, is);
}
