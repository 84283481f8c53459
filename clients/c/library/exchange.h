/* One request, and its reply. Failures go to the client. */
#pragma once

#include "clients/c/library/body.h"
#include "clients/c/library/bundle.h"
#include "clients/c/library/client.h"
#include "clients/c/library/stream.h"

#define SESSION_ROUTE "/v1/sessions/{session}"
#define TENSOR_ROUTE SESSION_ROUTE "/tensors/{tensor}"
#define PROGRAM_ROUTE SESSION_ROUTE "/programs/{program}"

#define MAX_PROBLEM_BYTES (64 * KIB) /* what is kept of an error's body */

struct exchange {
    const char *method, *route;
    const char *session, *name; /* for the route's {session}, and for its other blank */
    const char *query;
    const char *format; /* of the reply; it takes the place of a query */
    struct body body;
    const char *accept;
    bool is_upload; /* progress counts the body, and not the reply */
    FILE *sink;     /* takes a successful reply in place of `reply` */
    struct text reply;
    struct listener listener; /* hears a stream's yields, which are not kept unless all text is wanted */
    bool is_stream, wants_all_text;

    struct text url; /* from here on, set by exchange_prepare */
    struct curl_slist *headers;
};

/* Only for those who drive libcurl themselves. */
bool exchange_prepare(tensord_client *client, struct exchange *x);
void exchange_clear(struct exchange *x);
long reply_status(CURL *curl); /* 0 until there is one */

/* Each sends the request and clears the exchange, whatever the result. */
bool exchange_send(tensord_client *client, struct exchange *x);
char *exchange_for_text(tensord_client *client, struct exchange *x);
tensord_bundle *exchange_for_bundle(tensord_client *client, struct exchange *x, enum bundle_form form);
