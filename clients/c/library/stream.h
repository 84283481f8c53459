/* A reply in JSON lines: what a program yields, and then how it ended. */
#pragma once

#include "clients/c/library/failure.h"

#define JSON_LINES "application/x-ndjson"

struct listener {
    tensord_yielded *hear; /* or NULL */
    void *context;
};

bool listener_tell(struct listener listener, const tensord_bundle *values, struct failure *failure);

bool reply_is_stream(CURL *curl); /* once its headers have come */

/* Tells the listener of each yield that these bytes complete. What follows the last stays in `rest`. */
bool stream_take(struct text *rest, const char *bytes, size_t length, struct listener listener,
                 struct failure *failure);

/* At the reply's end, leaves in `rest` only the outputs' JSON, or fails with the program's error. */
bool stream_conclude(struct text *rest, struct failure *failure);
