/* Work that allocates only from an arena, and so can be abandoned from any depth. The parser and the
 * planner run as attempts: their helpers return results, and the first error unwinds to attempt_run. */
#pragma once

#include "proto/host.h"
#include "proto/meter.h"

#include <setjmp.h>
#include <stdnoreturn.h>

struct attempt {
    struct arena *arena;
    struct error *err;
    struct location at;  /* given to errors */
    const char *subject; /* opens their messages, if set */
    struct meter *meter; /* or NULL */
    size_t charged, uncharged;
    jmp_buf exit;
};

/* Runs body(context); false if it failed. */
bool attempt_run(struct attempt *attempt, void (*body)(void *), void *context);

noreturn void attempt_fail(struct attempt *attempt, enum error_code code, const char *format, ...)
    PRINTF_LIKE(3);

/* Fails with the error that a callee has put in attempt->err. */
noreturn void attempt_rethrow(struct attempt *attempt);

/* For when its arena is cleared. */
void attempt_refund(struct attempt *attempt);

/* As arena_array and arena_string, but they never return NULL. */
void *attempt_array(struct attempt *attempt, size_t count, size_t size) __attribute__((returns_nonnull));
char *attempt_string(struct attempt *attempt, const char *text, size_t length);

/* A growing array in the arena. A push may move the items. */
#define VECTOR(type)         \
    struct {                 \
        type *items;         \
        int count, capacity; \
    }
#define VECTOR_PUSH(attempt, vector, ...)                                                                   \
    ((vector).items =                                                                                       \
         attempt_grow(attempt, (vector).items, (vector).count, &(vector).capacity, sizeof *(vector).items), \
     (vector).items[(vector).count] = (__VA_ARGS__), (vector).count++)
void *attempt_grow(struct attempt *attempt, void *items, int count, int *capacity, size_t size)
    __attribute__((returns_nonnull));

/* Grows a block of the heap, which something that outlasts the attempt must free. In the arena, a long array
 * would leave all its earlier copies behind. */
void *attempt_double(struct attempt *attempt, void *items, int *capacity, size_t size)
    __attribute__((returns_nonnull));
