/* One request's way through a program. Where a value on the device decides what comes next, the program is
 * cut there, and runs as several pieces. Each is an ordinary plan, and whoever runs them need not know why
 * they were cut:
 *
 *     while (evaluation_plan(e, ...)) {
 *         run e->piece, on the program's operands and then e->carried;
 *         if (evaluation_is_at_end(e)) break;
 *         evaluation_carry the results that it kept, and evaluation_advance;
 *     }
 *
 * Threads: one at a time. */
#pragma once

#include "kernels/engine.h"

/* What an earlier piece left on the device. */
struct carried {
    void *address;
    void *owner;
};

/* Set the first four members, and zero the rest. */
struct evaluation {
    struct engine *engine;
    struct known_program *program;
    struct trace_request request;
    void (*release)(void *owner); /* of what is carried; may be NULL */

    struct ready_plan *piece; /* or NULL */
    struct number *cells;     /* of its plan */
    struct carried *carried;
    int carried_count;
    int64_t *values; /* that earlier pieces found */
};

/* Where a piece's payload lies once it has run: on the host, or else on the device. */
struct payload {
    const char *host, *device;
};

/* Finds the next piece. Unless `may_block`, it fails with ERR_NONE rather than do what takes long. */
bool evaluation_plan(struct evaluation *e, bool may_block, struct error *err);

/* The same for a piece that is only to be looked at, so nothing is compiled or cached. It blocks. */
bool evaluation_sketch(struct evaluation *e, struct error *err);

static inline bool evaluation_is_at_end(const struct evaluation *e) {
    return !e->piece->plan.is_cut;
}

/* Lets go of a padded piece that has proved too large, so that the next is planned for the exact lengths.
 * False if it is not one. */
bool evaluation_give_up_padding(struct evaluation *e);

/* Of the piece's kept results, from the first. The others are appends, made only for it to read. */
int evaluation_count_to_carry(const struct evaluation *e);

/* Takes the owner's reference, whatever the result. */
bool evaluation_carry(struct evaluation *e, struct carried kept, struct error *err);

/* Reads what the piece found, and lets go of it. */
bool evaluation_advance(struct evaluation *e, struct payload payload, struct error *err);

/* The same for a sketch, which has not run: each value is taken to be as near to the guess as it can be. */
bool evaluation_assume(struct evaluation *e, int64_t guess, struct error *err);

/* At the end: the type of a result, whose first extent may have been found only by running it. */
bool evaluation_result_type(const struct evaluation *e, struct payload payload, const struct result *result,
                            struct tensor_type *type, struct error *err);

/* Lets go of what is carried, which a reply does not need. */
void evaluation_drop_carried(struct evaluation *e);

/* Then it can start again. */
void evaluation_clear(struct evaluation *e);
