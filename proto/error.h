/* An error is a value: a code from the wire contract and a message that says what to mend. */
#pragma once

#include "proto/base.h"

#include <stdarg.h>

#define ERROR_CODES(X) /* id, wire name, HTTP status, title */             \
    X(INVALID_REQUEST, "invalid_request", 400, "Invalid request")          \
    X(UNAUTHORIZED, "unauthorized", 401, "Unauthorized")                   \
    X(FORBIDDEN, "forbidden", 403, "Forbidden")                            \
    X(NOT_FOUND, "not_found", 404, "Not found")                            \
    X(METHOD, "method_not_allowed", 405, "Method not allowed")             \
    X(NOT_ACCEPTABLE, "not_acceptable", 406, "Not acceptable")             \
    X(CONFLICT, "conflict", 409, "Conflict")                               \
    X(TOO_LARGE, "too_large", 413, "Too large")                            \
    X(MEDIA_TYPE, "unsupported_media_type", 415, "Unsupported media type") \
    X(SYNTAX, "syntax_error", 422, "Syntax error")                         \
    X(UNKNOWN_NAME, "unknown_name", 422, "Unknown name")                   \
    X(ARGUMENT, "invalid_argument", 422, "Invalid argument")               \
    X(SHAPE, "shape_mismatch", 422, "Shape mismatch")                      \
    X(DTYPE, "dtype_mismatch", 422, "Dtype mismatch")                      \
    X(INDEX, "index_out_of_range", 422, "Index out of range")              \
    X(UNSUPPORTED, "unsupported", 422, "Unsupported")                      \
    X(INTERNAL, "internal", 500, "Internal error")                         \
    X(OVERLOADED, "overloaded", 503, "Overloaded")                         \
    X(TIMEOUT, "timeout", 503, "Timeout")                                  \
    X(UNAVAILABLE, "unavailable", 503, "Unavailable")                      \
    X(STORAGE, "storage_failed", 507, "Storage failed")                    \
    X(OUT_OF_MEMORY, "out_of_memory", 507, "Out of device memory")

#define AS_ERROR_ID(id, ...) ERR_##id,
enum error_code { ERR_NONE, ERROR_CODES(AS_ERROR_ID) ERR_COUNT };

struct error_info {
    const char *name;
    unsigned status;
    const char *title;
};
extern const struct error_info error_table[ERR_COUNT];

/* A position in a program's text, from 1. Line 0 means nowhere. */
struct location {
    int line, column;
};

struct error {
    enum error_code code;
    struct location at;
    char message[480]; /* printable ASCII, whatever a client sent, so it is safe in logs and replies */
};

/* None of these allocates. */
void error_format(struct error *err, enum error_code code, const char *format, ...) PRINTF_LIKE(3);
void error_vformat(struct error *err, enum error_code code, const char *format, va_list args);
void error_prefix(struct error *err, const char *subject); /* "subject: message" */

/* Always false, so that a failing function can return it. */
#define error_set(...) (error_format(__VA_ARGS__), false)
#define error_no_memory(err) error_set(err, ERR_OVERLOADED, "the daemon is out of host memory; try again")
