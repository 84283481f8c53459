/* The functions that are each one of the daemon's routes. */
#include "clients/c/library/call.h"

#include "proto/names.h"

#include <jansson.h>
#include <string.h>

char *tensord_request(tensord_client *client, const char *method, const char *path, const char *json) {
    if (!*method || method[strspn(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")] || *path != '/' ||
        strchr(path, '{')) {
        failure_format(&client->failure, INVALID_CALL,
                       "a request needs a method and a path, as in GET /v1/info");
        return NULL;
    }
    struct exchange x = {method, path, .body.media_type = json ? "application/json" : NULL};
    if (json) text_put(&x.body.head, json);
    return exchange_for_text(client, &x);
}

/* The check leaves no character that needs an escape. */
static bool ask_for_base(tensord_client *client, struct exchange *x, const char *base) {
    struct error err;
    if (base && !name_check_session(base, &err)) {
        failure_format(&client->failure, INVALID_CALL, "%s", err.message);
        return false;
    }
    x->body.media_type = "application/json";
    if (base)
        text_printf(&x->body.head, "{\"base\":\"%s\"}", base);
    else
        text_put(&x->body.head, "{\"base\":null}");
    return true;
}

static bool open_session(tensord_client *client, struct exchange *x) {
    *client->warning = '\0';
    char *reply = exchange_for_text(client, x);
    if (!reply) return false;
    json_t *description = json_loads(reply, 0, NULL);
    const char *warning = json_string_value(json_object_get(description, "warning"));
    snprintf(client->warning, sizeof client->warning, "%s", warning ? warning : "");
    for (char *c = client->warning; *c; c++)
        if (*c < ' ' || *c > '~') *c = '?';
    json_decref(description);
    free(reply);
    return true;
}

bool tensord_session_create(tensord_client *client, const char *session) {
    return open_session(client, &(struct exchange){"PUT", SESSION_ROUTE, session});
}

bool tensord_session_set_base(tensord_client *client, const char *session, const char *base) {
    struct exchange x = {"PUT", SESSION_ROUTE, session};
    return ask_for_base(client, &x, base) && open_session(client, &x);
}

const char *tensord_session_warning(const tensord_client *client) {
    return *client->warning ? client->warning : NULL;
}

char *tensord_session_create_temporary(tensord_client *client) {
    return tensord_session_create_temporary_on(client, NULL);
}

char *tensord_session_create_temporary_on(tensord_client *client, const char *base) {
    struct exchange x = {"POST", "/v1/sessions"};
    char *reply = !base || ask_for_base(client, &x, base) ? exchange_for_text(client, &x) : NULL;
    if (!reply) return NULL;
    json_t *session = json_loads(reply, 0, NULL);
    const char *name = json_string_value(json_object_get(session, "name"));
    if (name) {
        memcpy(reply, name, strlen(name) + 1); /* it came out of that text, so it fits */
    } else {
        failure_format(&client->failure, BAD_REPLY, NOT_TENSORDS ": it names no session");
        free(reply);
        reply = NULL;
    }
    json_decref(session);
    return reply;
}

bool tensord_session_save(tensord_client *client, const char *session) {
    return exchange_send(client, &(struct exchange){"POST", SESSION_ROUTE "/save", session});
}

bool tensord_session_delete(tensord_client *client, const char *session) {
    return exchange_send(client, &(struct exchange){"DELETE", SESSION_ROUTE, session});
}

static const char *tensors_route(const char *name) {
    return name ? TENSOR_ROUTE : SESSION_ROUTE "/tensors";
}

bool tensord_put(tensord_client *client, const char *session, const struct tensord_tensor *tensors,
                 size_t count) {
    struct exchange x = {"PUT", tensors_route(NULL), session, .is_upload = true};
    struct error err;
    for (size_t i = 0; i < count; i++)
        if (tensors[i].name && !name_check_tensor(tensors[i].name, &err))
            return failure_from_error(&client->failure, INVALID_CALL, tensors[i].name, &err), false;
    if (body_of_tensors(&x.body, tensors, count, NULL, &client->failure)) return exchange_send(client, &x);
    exchange_clear(&x);
    return false;
}

tensord_bundle *tensord_get(tensord_client *client, const char *session, const char *name) {
    struct exchange x = {"GET", tensors_route(name), session, name, .format = "safetensors"};
    return exchange_for_bundle(client, &x, BUNDLE_SAFETENSORS);
}

tensord_bundle *tensord_list(tensord_client *client, const char *session) {
    return exchange_for_bundle(client, &(struct exchange){"GET", tensors_route(NULL), session}, BUNDLE_LIST);
}

bool tensord_delete(tensord_client *client, const char *session, const char *name) {
    return exchange_send(client, &(struct exchange){"DELETE", TENSOR_ROUTE, session, name});
}

bool tensord_put_file(tensord_client *client, const char *session, const char *name, const char *query,
                      FILE *file) {
    if (!file) return failure_set(&client->failure, INVALID_CALL, "the file is NULL");
    return exchange_send(client, &(struct exchange){"PUT", tensors_route(name), session, name, query,
                                                    .body.file = file, .is_upload = true});
}

bool tensord_get_file(tensord_client *client, const char *session, const char *name, const char *format,
                      FILE *file) {
    if (!file || !format)
        return failure_set(&client->failure, INVALID_CALL, "the file or its format is NULL");
    if (!name && !strcmp(format, "json")) /* that would be only the list */
        return failure_set(&client->failure, INVALID_CALL,
                           "a whole session comes as safetensors, not as json");
    return exchange_send(client, &(struct exchange){"GET", tensors_route(name), session, name,
                                                    .format = format, .sink = file});
}

tensord_bundle *tensord_run(tensord_client *client, const char *session, const tensord_call *call) {
    return tensord_stream(client, session, call, NULL, NULL);
}

tensord_bundle *tensord_stream(tensord_client *client, const char *session, const tensord_call *call,
                               tensord_yielded *yielded, void *context) {
    struct exchange x;
    if (!call_to_exchange(client, session, call, NULL, &x)) return NULL;
    x.accept = "application/x-safetensors, " JSON_LINES;
    x.listener = (struct listener){yielded, context};
    return exchange_for_bundle(client, &x, BUNDLE_SAFETENSORS);
}

char *tensord_explain(tensord_client *client, const char *session, const tensord_call *call, bool profile) {
    struct exchange x;
    return call_to_explanation(client, session, call, profile, &x) ? exchange_for_text(client, &x) : NULL;
}

bool tensord_program_put(tensord_client *client, const char *session, const char *name,
                         const tensord_call *program) {
    struct exchange x;
    if (!call_to_exchange(client, session, program, NULL, &x)) return false;
    return exchange_send(client, &(struct exchange){"PUT", PROGRAM_ROUTE, session, name, .body = x.body});
}

bool tensord_program_delete(tensord_client *client, const char *session, const char *name) {
    return exchange_send(client, &(struct exchange){"DELETE", PROGRAM_ROUTE, session, name});
}
