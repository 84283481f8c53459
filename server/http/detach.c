/* A request that goes on without its connection, as a job or the program of a stream does. It stays where it
 * is, since its state points into it, and a new request takes its place at the connection. */
#include "server/http/router.h"

#include <string.h>

struct request *request_detach(struct request *req, struct patron *patron) {
    reply_add_last_headers(req);
    struct request *reply = req->err.code ? NULL : host_alloc(sizeof *reply);
    if (!reply) return req->err.code ? NULL : ((void)error_no_memory(&req->err), NULL);
    request_suspend(req);
    *reply = (struct request){req->service,
                              req->connection,
                              req->client,
                              req->method,
                              req->path,
                              .tenant = req->tenant,
                              .route = req->route,
                              .arrived_at = req->arrived_at,
                              .suspension = req->suspension,
                              .suspended = true,
                              .handling = true,
                              .has_last_headers = true,
                              .status = req->status,
                              .response = req->response};
    memcpy(reply->id, req->id, sizeof reply->id);
    reply->client->request = reply;
    req->connection = NULL;
    req->client = NULL;
    req->method = req->path = req->host = req->other_origin = NULL;
    req->response = NULL;
    req->patron = patron;
    req->service->detached++;
    return reply;
}

void request_end_detached(struct request *req) {
    struct service *service = req->service;
    bool was_stopped = req->err.code == ERR_UNAVAILABLE || req->err.code == ERR_TIMEOUT;
    if (was_stopped && req->session && req->session->deleted)
        error_format(&req->err, ERR_NOT_FOUND, DELETED_MEANWHILE, req->session->name);
    request_clear(req);
    req->patron->end(req->patron, req);
    free(req);
    service->detached--;
}
