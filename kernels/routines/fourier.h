/* Discrete Fourier transforms over all axes but the first, with no scaling. */
#pragma once

#include "kernels/graph/routine.h"

enum { MOST_FOURIER_AXES = 3 };

/* A real signal's spectrum has only the first half of its last axis, since the rest mirrors that. Back ends
 * get such calls only where that axis's length is even. */
enum fourier_kind {
    FOURIER_FORWARD,
    FOURIER_INVERSE,
    FOURIER_FROM_REAL, /* forward */
    FOURIER_TO_REAL,   /* inverse. It ignores what no real signal gives, and may overwrite its input. */
};

static inline bool fourier_is_real(enum fourier_kind kind) {
    return kind == FOURIER_FROM_REAL || kind == FOURIER_TO_REAL;
}

static inline bool fourier_is_inverse(enum fourier_kind kind) {
    return kind == FOURIER_INVERSE || kind == FOURIER_TO_REAL;
}

static inline const struct shape *fourier_lengths(const struct routine_call *call) {
    return &call->settings[0];
}

static inline enum fourier_kind fourier_kind_of(const struct routine_call *call) {
    return (enum fourier_kind)call->settings[1].dim[0];
}

static inline int64_t fourier_half(int64_t length) {
    return length / 2 + 1;
}

/* Whether it has no prime factor above the bound. */
static inline bool fourier_is_smooth(int64_t length, int64_t bound) {
    for (int64_t factor = 2; factor <= bound && length > bound; factor++)
        while (length % factor == 0) length /= factor;
    return length <= bound;
}

/* The least length from this one on that has no prime factor above 5, and so is quick. */
static inline int64_t fourier_quick_length(int64_t least) {
    int64_t best = INT64_MAX;
    for (int64_t fives = 1; fives < 5 * least; fives *= 5)
        for (int64_t odd = fives; odd < 3 * least; odd *= 3) {
            int64_t length = odd;
            while (length < least) length *= 2;
            best = LESSER(best, length);
        }
    return best;
}

/* Whether the target has the routine, which a GPU's installation may leave out. */
bool fourier_is_available(struct graph *g);

/* Along the axes, of which there may be any number. Their extents in x fit the lengths and the kind. */
struct node *fourier_along(struct node *x, const int *axes, const int64_t *lengths, int count,
                           enum fourier_kind kind);
