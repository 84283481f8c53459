/* What a request binds to a name that its program reads. */
#pragma once

#include "proto/span.h"

enum operand_kind {
    OPERAND_ABSENT,
    OPERAND_STORED, /* on the device */
    OPERAND_INLINE, /* in the request */
    OPERAND_WORD,   /* a string such as a dtype's name */
};

struct operand {
    enum operand_kind kind;
    struct tensor_type type; /* inline data may be untyped, and is then a scalar if its rank is 0 */
    const struct span *span; /* inline data is either text */
    const void *bytes;       /* or elements of its dtype, or with neither, zeros */
    const char *word;
    unsigned may_vary; /* a bit for each axis whose length is declared to */

    /* Of a stored tensor. */
    void *address;
    size_t room;   /* the bytes from there on that may be read */
    bool is_own;   /* the other requests of a batch may each have another */
    int stored_as; /* 1 + the number of the store that replaces it, or 0 */
};

static inline bool operand_is_scalar(const struct operand *operand) {
    return operand->kind == OPERAND_INLINE && operand->type.dtype == DT_NONE && !operand->type.shape.rank;
}

/* An earlier piece's count of a mask. Its words and their running counts follow the program's operands. */
struct resolved_counts {
    const int64_t *counts;
    int count;
    bool are_guesses; /* then none counts for more than its mask's length */
};
enum { OPERANDS_PER_COUNT = 2, MAX_RESOLVED_COUNTS = 64 };
