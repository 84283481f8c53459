#include "clients/c/library/job.h"

#include "clients/c/library/call.h"
#include "proto/machine.h"

#include <string.h>

#define PAUSE_WHEN_HEARD "wait=0.2"
#define PAUSE_WHEN_UNHEARD "wait=10"

bool job_reply_parse(tensord_client *client, const char *reply, struct document *document) {
    struct error err;
    if (document_parse_within(document, reply, strlen(reply), MAX_BUNDLE_STRUCTURE, &err)) return true;
    return failure_from_error(&client->failure, BAD_REPLY, NOT_TENSORDS, &err), false;
}

bool job_status_read(tensord_client *client, const struct document *document, json_t *value,
                     struct job_status *status) {
    json_t *progress, *problem;
    struct error err;
    *status = (struct job_status){0};
    if (json_unpack(value, "{ss ss so so}", "name", &status->name, "state", &status->state, "progress",
                    &progress, "error", &problem) ||
        (!json_is_null(problem) &&
         json_unpack(problem, "{ss ss}", "code", &status->code, "detail", &status->detail)))
        return failure_set(&client->failure, BAD_REPLY, NOT_TENSORDS ": it describes no job");
    if (json_is_null(progress) || (status->progress = bundle_of_json(document, progress, &err))) return true;
    return failure_from_error(&client->failure, BAD_REPLY, NOT_TENSORDS, &err), false;
}

bool tensord_job_start(tensord_client *client, const char *session, const char *name,
                       const tensord_call *call) {
    struct exchange x = {"PUT", JOB_ROUTE, session, name};
    return call_to_job(client, call, &x) && exchange_send(client, &x);
}

struct watch {
    struct listener listener;
    tensord_bundle *told;
    bool has_ended;
};

static bool take_status(tensord_client *client, struct watch *watch, struct job_status *status) {
    watch->has_ended = !strcmp(status->state, "done") || !strcmp(status->state, "failed");
    bool is_news = status->progress && !(watch->told && bundle_equal(watch->told, status->progress));
    tensord_bundle_destroy(watch->told);
    watch->told = status->progress;
    return !is_news || listener_tell(watch->listener, watch->told, &client->failure);
}

static bool look(tensord_client *client, struct exchange *x, struct watch *watch) {
    char *reply = exchange_for_text(client, x);
    struct document document = {0};
    struct job_status status;
    bool ok = reply && job_reply_parse(client, reply, &document) &&
              job_status_read(client, &document, document.root, &status) &&
              take_status(client, watch, &status);
    document_clear(&document);
    free(reply);
    return ok;
}

bool tensord_job_wait(tensord_client *client, const char *session, const char *name, tensord_yielded *yielded,
                      void *context) {
    struct watch watch = {{yielded, context}};
    double deadline = clock_now() + (double)client->timeout_ms / 1000;
    const char *pause = yielded || client->timeout_ms ? PAUSE_WHEN_HEARD : PAUSE_WHEN_UNHEARD;
    bool ok = look(client, &(struct exchange){"GET", JOB_ROUTE, session, name}, &watch);
    while (ok && !watch.has_ended)
        ok = client->timeout_ms && clock_now() >= deadline
                 ? failure_set(&client->failure, NO_REPLY, "the job has not ended in time, and goes on")
                 : look(client, &(struct exchange){"GET", JOB_ROUTE, session, name, pause}, &watch);
    tensord_bundle_destroy(watch.told);
    return ok;
}

tensord_bundle *tensord_job_result(tensord_client *client, const char *session, const char *name) {
    struct exchange x = {"GET", JOB_ROUTE "/result", session, name, .format = "safetensors"};
    return exchange_for_bundle(client, &x, BUNDLE_SAFETENSORS);
}

bool tensord_job_delete(tensord_client *client, const char *session, const char *name) {
    return exchange_send(client, &(struct exchange){"DELETE", JOB_ROUTE, session, name});
}
