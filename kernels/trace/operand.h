/* What a request binds to a name that its program reads. */
#pragma once

#include "proto/span.h"

enum operand_kind {
    OPERAND_ABSENT,
    OPERAND_STORED, /* on the device */
    OPERAND_INLINE, /* in the request */
    OPERAND_NUMBER, /* a scalar that an earlier piece left */
    OPERAND_WORD,   /* a string such as a dtype's name */
};

struct operand {
    enum operand_kind kind;
    struct tensor_type type; /* inline data may be untyped, and is then a scalar if its rank is 0 */
    const struct span *span; /* inline data is either text */
    const void *bytes;       /* or elements of its dtype, or with neither, zeros */
    const char *word;
    const struct number *number;
    unsigned may_vary; /* a bit for each axis whose length is declared to */

    /* Of a stored tensor. */
    void *address;
    size_t room;      /* the bytes from there on that may be read */
    bool is_own;      /* the other requests of a batch may each have another */
    int stored_as;    /* 1 + the number of the store that replaces it; -1 if any result may; or 0 */
    bool keeps_shape; /* its name has never had another */
};

static inline bool operand_is_scalar(const struct operand *operand) {
    return operand->kind == OPERAND_NUMBER ||
           (operand->kind == OPERAND_INLINE && operand->type.dtype == DT_NONE && !operand->type.shape.rank);
}

/* Of one that is on the host, and has one element. */
bool operand_number(const struct operand *operand, struct number *number, struct error *err);

/* The same for one of the first few, of a typed vector. Past its end it is 0. */
enum { MOST_READ_ELEMENTS = 2 * MAX_RANK };
bool operand_element(const struct operand *operand, int at, struct number *number, struct error *err);

/* What earlier pieces have answered: a mask's count, or 0 for any other question. Whatever else they found
 * follows the other operands: a mask's words and their running counts, or a value. */
struct resolved_counts {
    const int64_t *counts;
    int count;
    bool are_guesses; /* then none counts for more than its mask's length */
    bool has_masks;
    int operands;
};
enum { OPERANDS_PER_COUNT = 2, MAX_QUESTIONS = 256, MOST_CARRIED = 4096 };
