/* How the command ends. Scripts rely on these statuses, so they never change. */
#pragma once

#include "proto/text.h"

#include <stdnoreturn.h>
#include <tensord.h>

#define STATUSES(X) /* id, number, meaning */                                  \
    X(OK, 0, "Success")                                                        \
    X(REFUSED, 1, "The daemon refused the request, or a check or load failed") \
    X(USAGE, 2, "The command line is wrong")                                   \
    X(UNREACHABLE, 3, "No connection, or no reply in time")                    \
    X(NOT_FOUND, 4, "No such session, tensor, stored program, job or op")      \
    X(DENIED, 5, "The key is missing or wrong, or the request is forbidden")   \
    X(BUSY, 6, "The daemon is busy, starting or stopping; try again")          \
    X(BROKEN, 7, "A fault or a lack of room, in the daemon or here")           \
    X(FILE, 8, "A local file could not be read or written")                    \
    X(INTERRUPTED, 130, "Ctrl-C")

#define AS_STATUS_ID(id, number, meaning) STATUS_##id = number,
enum status { STATUSES(AS_STATUS_ID) };

enum status status_of_error(const struct tensord_error *error);

/* Both print to stderr. `program` is the text that the error's place is in, or NULL. */
void complain(const char *format, ...) PRINTF_LIKE(1);
void complain_of(const struct tensord_error *error, const char *program);

/* Each complains and ends the process, which is all the cleaning up that a command needs. */
noreturn void fail(enum status status, const char *format, ...) PRINTF_LIKE(2);
noreturn void fail_request(const tensord_client *client, const char *program);
noreturn void fail_file(const char *verb, const char *path); /* with errno */
noreturn void fail_memory(void);

/* Returns its argument, unless an allocation gave NULL. */
void *needed(void *allocated) __attribute__((returns_nonnull));

/* The text's string; "" if it is empty. */
const char *string_of(const struct text *text) __attribute__((returns_nonnull));
