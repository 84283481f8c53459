/* What clients call a stream: a reply that is sent item by item, while its request goes on making them. */
#pragma once

#include "server/http/request.h"

/* One line or event. It is charged to the tenant until it has been sent. */
struct feed_item {
    struct feed_item *prev, *next;
    struct text text;
    struct host_charge charge;
};

/* Charged for a text of up to so many bytes, and begun as the request's framing has it. The caller adds a
 * JSON value and calls feed_item_finish. Both fail with the request's error set. */
struct feed_item *feed_item_begin(struct request *req, const char *kind, size_t bytes);
bool feed_item_finish(struct request *req, struct feed_item *item);
void feed_item_destroy(struct request *req, struct feed_item *item);

/* Ends a stage, and takes the item. The first detaches the request and starts its reply. `next` runs once
 * the reader is not far behind. If the request then fails, the reply ends with its error. */
bool feed_send(struct request *req, struct feed_item *item, stage_fn *next);

/* Takes the item that is to end the reply, if the request ends with no error. */
void feed_conclude(struct request *req, struct feed_item *item);
