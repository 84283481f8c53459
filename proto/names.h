/* What sessions, programs and tensors may be called, and the nearest name to a misspelt one. */
#pragma once

#include "proto/error.h"
#include "proto/table.h"
#include "proto/text.h"

enum { MAX_LABEL = 64, MAX_SESSION_NAME = 128, MAX_TENSOR_NAME = 200 };

/* `what` is "tenant", "program" or "job". */
bool name_check_label(const char *what, const char *name, struct error *err);
bool name_check_session(const char *name, struct error *err);
bool name_check_tensor(const char *name, struct error *err);

/* Set `wanted`, offer every name that exists, and put `advice` at the end of the message. HTTP threads look
 * for hints, so one stops comparing after about a millisecond's work, which is some thousands of names. */
struct hint {
    const char *wanted;
    size_t distance, effort;
    char advice[2 * MAX_TENSOR_NAME]; /* "; did you mean 'x'?", or empty while nothing is near */
};
void hint_offer(struct hint *hint, const char *name);

/* Offers a table's keys, which are strings. However many it has, one that is a single slip away is found. */
void hint_offer_keys(struct hint *hint, const struct table *table);

bool name_is_utf8(const char *name, size_t length);

/* Adds it as a JSON string. A variable's name is UTF-8, and may hold anything. */
void name_write_json(struct text *out, const char *name);
