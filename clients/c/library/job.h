/* What the daemon says of a job. */
#pragma once

#include "clients/c/library/exchange.h"

#define JOB_ROUTE SESSION_ROUTE "/jobs/{job}"

struct job_status {
    const char *name, *state;  /* these and the next two are the document's */
    const char *code, *detail; /* of its error, or NULL */
    tensord_bundle *progress;  /* the caller's, or NULL */
};

/* Each fails as a reply that is not tensord's. Clear the document whatever the result. */
bool job_reply_parse(tensord_client *client, const char *reply, struct document *document);
bool job_status_read(tensord_client *client, const struct document *document, json_t *value,
                     struct job_status *status);
