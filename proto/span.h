/* A span is JSON data (a number, a truth value, or nested lists of them) kept as text until its dtype is
 * known. The text belongs to a NUL-terminated body that outlives the span. */
#pragma once

#include "proto/number.h"
#include "proto/shape.h"

enum span_defect {
    SPAN_SOUND,
    SPAN_DEEP_PAIRS, /* pairs in the shape, at the greatest rank: too deep for any but a complex dtype */
    SPAN_RAGGED,
    SPAN_TOO_DEEP,
    SPAN_HAS_NULL,
};

struct span {
    const char *text, *end;
    struct shape shape; /* meaningless with a defect */
    enum number_kind kind;
    enum span_defect defect;
};

/* Scans the data that starts at `text`. If something else is there, or among it, or the JSON is broken,
 * returns false with span->end at that place. */
bool span_scan(const char *text, struct span *span);

/* Steps through the items of a list, sound or not. Start with a zeroed item. */
bool span_next_item(const struct span *list, struct span *item);

/* Turns a defect into its error. What follows needs a sound span. */
bool span_check(const struct span *span, struct error *err);

/* Converts every element into `out`, in row-major order. A complex one takes a pair of numbers. */
bool span_store(const struct span *span, struct reading as, void *out, struct error *err);

/* The same for untyped data, where each number is an element whatever the dtype. */
bool span_store_numbers(const struct span *span, struct reading as, void *out, struct error *err);

/* Reads the first `count` elements. */
bool span_numbers(const struct span *span, struct number *numbers, int64_t count, struct error *err);

/* The dtype of data that nothing gives one. */
static inline struct reading span_default_reading(const struct span *span, enum dtype default_float) {
    return (struct reading){span->kind == NUMBER_BOOL ? DT_BOOL : default_float, true};
}

static inline const char *json_skip_space(const char *at) {
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t') at++;
    return at;
}
