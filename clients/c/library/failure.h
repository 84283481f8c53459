/* A tensord_error, with the room for its strings. */
#pragma once

#include "proto/error.h"
#include "proto/text.h"

#include <curl/curl.h>
#include <tensord.h>

#define INVALID_CALL "invalid_call"
#define CONNECTION_FAILED "connection_failed"
#define NO_REPLY "no_reply"
#define BAD_REPLY "bad_reply"
#define FILE_FAILED "file_failed"
#define CANCELLED "cancelled"
#define NO_MEMORY "no_memory"

#define NOT_TENSORDS "the reply is not tensord's"

enum { MAX_CODE = 48 };

struct failure {
    struct tensord_error error; /* `code` is NULL until it is set */
    char code[MAX_CODE], detail[1024];
};

void failure_format(struct failure *failure, const char *code, const char *format, ...) PRINTF_LIKE(3);

/* Always false, so that a failing function can return it. */
#define failure_set(...) (failure_format(__VA_ARGS__), false)
#define failure_no_memory(failure) failure_set(failure, NO_MEMORY, "the client is out of memory")

/* From one of proto's errors, which gets `code` unless it is about memory. */
void failure_from_error(struct failure *failure, const char *code, const char *subject,
                        const struct error *err);

/* From a problem in JSON. Its own status counts if the reply's is a success, as a stream's is. */
void failure_from_reply(struct failure *failure, long status, const struct text *body);

/* From a transfer that did not finish. `message` is libcurl's, and may be empty. */
void failure_from_curl(struct failure *failure, CURLcode result, const char *message);
