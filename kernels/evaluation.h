/* One request's way through a program. Where a value on the device decides what comes next, and between the
 * rounds of a long loop, the program is cut, and runs as several pieces. Each is an ordinary plan, and
 * whoever runs them need not know why they were cut:
 *
 *     while (evaluation_plan(e, ...)) {
 *         run e->piece on e->request.operands, unless evaluation_needs_no_device;
 *         if (evaluation_is_at_end(e)) break;
 *         evaluation_advance, and send what e->yields holds;
 *     }
 *
 * Threads: one at a time. */
#pragma once

#include "kernels/engine.h"

/* What a piece left on the device. */
struct kept_tensor {
    void *address;
    size_t room;
    void *owner;
};

/* Its elements are on the host, or else the owner has them. */
struct yielded_tensor {
    const char *name;
    struct tensor_type type;
    const char *elements;
    void *owner;
};

/* Set the first five members, and zero the rest. */
struct evaluation {
    struct engine *engine;
    struct known_program *program;
    struct trace_request request;
    void (*retain)(void *owner), (*release)(void *owner); /* may be NULL */

    struct ready_plan *piece;            /* or NULL */
    struct number *cells;                /* of its plan */
    struct ready_plan *before;           /* the piece that was last advanced past, or NULL */
    struct known_checkpoint *checkpoint; /* retained, or NULL */
    struct arena arena;                  /* of what that piece left */
    void **owners;                       /* for each operand that it carried */
    int carried_count;
    struct yielded_tensor *yields;
    int yield_count;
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
    return !e->piece->plan.cut.is_made;
}

static inline bool evaluation_needs_no_device(const struct evaluation *e) {
    return !evaluation_is_at_end(e) && !e->piece->plan.steps.count && !e->piece->plan.kept_count;
}

/* Lets go of a padded piece that has proved too large, so that the next is planned for the exact lengths.
 * False if it is not one. */
bool evaluation_give_up_padding(struct evaluation *e);

/* A patch must have been applied, and its tensor be in the place of its slices. Reads what the piece found,
 * retains what it has kept and is needed, and lets go of it. The yields last until the next advance. */
bool evaluation_advance(struct evaluation *e, struct payload payload, const struct kept_tensor *kept,
                        struct error *err);

/* The same for a sketch of a survey, which has not run: each count is as near to the guess as it can be. */
bool evaluation_assume(struct evaluation *e, int64_t guess, struct error *err);

/* The type of a result, whose first extent may have been found only by running it. */
bool evaluation_result_type(const struct evaluation *e, struct payload payload, const struct result *result,
                            struct tensor_type *type, struct error *err);

/* Lets go of the tensors that are carried, which a reply does not need. */
void evaluation_drop_carried(struct evaluation *e);

/* Then it must be set again. */
void evaluation_clear(struct evaluation *e);
