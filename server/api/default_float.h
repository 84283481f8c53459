/* The setting "default_float", which a session, a run or a stored program may have. */
#pragma once

#include "server/http/request.h"

#define DEFAULT_FLOAT_KEY "default_float"

/* Leaves `in_doubles` as it is unless the object has the setting. */
bool default_float_read(const json_t *object, bool *in_doubles, struct error *err);

static inline bool default_float_is_double(const struct request *req) {
    return req->session && req->session->in_doubles;
}
