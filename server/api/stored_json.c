#include "server/api/stored_json.h"

/* Passes charges on, and adds them up. */
struct tally {
    struct meter meter, *payer;
    size_t bytes;
};

static bool charge(struct meter *meter, size_t bytes, struct error *err) {
    struct tally *tally = CONTAINER_OF(meter, struct tally, meter);
    tally->bytes += bytes;
    return tally->payer->charge(tally->payer, bytes, err);
}

static void destroy(struct cached *cached) {
    struct stored_json *json = CONTAINER_OF(cached, struct stored_json, cached);
    document_clear(&json->document);
    free(json);
}

/* The document points into the key, which outlasts the session's own copy of the text. */
static struct cached *parse(struct request *req, const struct stored_program *program) {
    struct stored_json *json = host_zalloc(1, sizeof *json);
    if (!json) return (void)error_no_memory(&req->err), NULL;
    json->cached = (struct cached){.references = 1, .destroy = destroy};
    struct text *key = &json->cached.key;
    struct tally tally = {{charge}, request_meter(req), sizeof *json};
    text_append(key, program->text, program->length);
    if ((!key->failed || error_no_memory(&req->err)) &&
        document_parse_charged(&json->document, key->data, key->length, MAX_JSON_STRUCTURE, &tally.meter,
                               &req->err)) {
        json->cached.bytes = tally.bytes;
        return cache_take(&req->service->stored_json, &json->cached);
    }
    cached_release(&json->cached);
    return NULL;
}

struct stored_json *stored_json_recall(struct request *req, const struct stored_program *program) {
    struct cached *cached = cache_recall(&req->service->stored_json, program->json_ticket);
    return cached ? CONTAINER_OF(cached, struct stored_json, cached) : NULL;
}

struct stored_json *stored_json_find(struct request *req, struct stored_program *program) {
    struct stored_json *json = stored_json_recall(req, program);
    if (json) return json;
    struct cached *cached =
        cache_find(&req->service->stored_json, &(struct text){program->text, program->length});
    if (!cached && !(cached = parse(req, program))) return NULL;
    program->json_ticket = cached->ticket;
    return CONTAINER_OF(cached, struct stored_json, cached);
}
