#include "proto/attempt.h"

#include <string.h>

#define CHARGED_AT_ONCE (256 * KIB) /* so most programs cost the meter nothing */

bool attempt_run(struct attempt *attempt, void (*body)(void *), void *context) {
    if (setjmp(attempt->exit)) return false;
    body(context);
    return true;
}

void attempt_rethrow(struct attempt *attempt) {
    if (attempt->subject) error_prefix(attempt->err, attempt->subject);
    attempt->err->at = attempt->at;
    longjmp(attempt->exit, 1);
}

void attempt_fail(struct attempt *attempt, enum error_code code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    error_vformat(attempt->err, code, format, args);
    va_end(args);
    attempt_rethrow(attempt);
}

static void pay(struct attempt *attempt, size_t bytes) {
    attempt->uncharged += ROUND_UP(bytes, sizeof(max_align_t));
    if (!attempt->meter || attempt->uncharged < CHARGED_AT_ONCE) return;
    if (!attempt->meter->charge(attempt->meter, attempt->uncharged, attempt->err)) {
        error_prefix(attempt->err, "planning the program");
        longjmp(attempt->exit, 1);
    }
    attempt->charged += attempt->uncharged;
    attempt->uncharged = 0;
}

void attempt_refund(struct attempt *attempt) {
    if (attempt->charged) attempt->meter->refund(attempt->meter, attempt->charged);
    attempt->charged = 0;
}

static void *or_unwind(struct attempt *attempt, void *allocated) {
    if (allocated) return allocated;
    (void)error_no_memory(attempt->err);
    longjmp(attempt->exit, 1);
}

void *attempt_array(struct attempt *attempt, size_t count, size_t size) {
    pay(attempt, count * size); /* the arena refuses a product that wraps */
    return or_unwind(attempt, arena_array(attempt->arena, count, size));
}

char *attempt_string(struct attempt *attempt, const char *text, size_t length) {
    return memcpy(attempt_array(attempt, length + 1, 1), text, length);
}

void *attempt_grow(struct attempt *attempt, void *items, int count, int *capacity, size_t size) {
    if (count < *capacity) return items;
    *capacity = GREATER(4, 2 * count);
    void *grown = attempt_array(attempt, (size_t)*capacity, size);
    return count ? memcpy(grown, items, (size_t)count * size) : grown;
}

void *attempt_double(struct attempt *attempt, void *items, int *capacity, size_t size) {
    int more = GREATER(4, *capacity);
    pay(attempt, (size_t)more * size);
    void *grown = or_unwind(attempt, host_resize(items, (size_t)(*capacity + more) * size));
    *capacity += more;
    return grown;
}
