/* Replies that hold tensors, in whichever format the client asked for. */
#pragma once

#include "server/api/shown.h"

enum { JSON_BYTES_PER_ELEMENT = 24 };       /* near the most */
#define QUICK_REPLY_BYTES (2 * QUICK_BYTES) /* as estimated with that */

/* Whether one reply may have so many in JSON. False with the request's error set, which ends in `remedy`. */
bool bundle_check_json_elements(struct request *req, double elements, const char *remedy);

/* Whether the reply's format can carry tensors of these types. False with the request's error set. */
bool bundle_check(struct request *req, const struct bundle *bundle);

/* The same for one that can only be JSON, as in a stream or a job's progress. */
bool bundle_check_as_item(struct request *req, const struct bundle *bundle);

/* Whether bundle_reply belongs on a worker. */
bool bundle_is_slow(const struct request *req, const struct bundle *bundle);

/* Whether it is on the host, and so small that the scheduler's thread may copy or print it. */
bool bundle_is_tiny(const struct bundle *bundle);

/* Adds it to the text, which then grows by about bundle_json_bytes at most. False with the request's error
 * set. */
bool bundle_write_json(struct request *req, struct text *out, const struct bundle *bundle);
size_t bundle_json_bytes(const struct bundle *bundle);

/* Ends a stage. Binary formats other than npz are read from the device as the client takes them. */
bool bundle_reply(struct request *req, unsigned status, const struct bundle *bundle);
