#include "clients/c/library/call.h"

#include "proto/document.h"

#include <string.h>

enum call_kind { CALL_PROGRAM, CALL_OP, CALL_STORED };

struct call_routes {
    const char *alone, *in_session;
};

static const struct call_routes run_routes[] = {
    [CALL_PROGRAM] = {"/v1/run", SESSION_ROUTE "/run"},
    [CALL_OP] = {"/v1/ops/{op}", SESSION_ROUTE "/ops/{op}"},
    [CALL_STORED] = {PROGRAM_ROUTE "/run", PROGRAM_ROUTE "/run"},
};

static const struct call_routes explain_routes[] = {
    [CALL_PROGRAM] = {"/v1/explain", SESSION_ROUTE "/explain"},
    [CALL_STORED] = {PROGRAM_ROUTE "/explain", PROGRAM_ROUTE "/explain"},
};

/* The JSON is kept as text, so that numbers reach the daemon with the digits that the caller wrote. */
struct tensord_call {
    enum call_kind kind;
    const char *name;
    struct text program, inputs, outputs, stores; /* each is items of JSON, with commas between */
    struct text tensors;                          /* of struct tensord_tensor */
    bool alone;
    struct arena arena;
    struct failure failure;
};

static bool is_sound(const tensord_call *call) {
    return call && !call->failure.error.code;
}

static void put_string(struct text *out, const char *string) {
    text_put(out, "\"");
    for (const unsigned char *c = (const unsigned char *)string; *c; c++)
        if (*c < ' ' || *c == '"' || *c == '\\')
            text_printf(out, "\\u%04x", *c);
        else
            text_append(out, c, 1);
    text_put(out, "\"");
}

static void add_string(tensord_call *call, struct text *list, const char *what, const char *string) {
    json_error_t problem = {0};
    json_t *checked = json_pack_ex(&problem, 0, "s", string);
    if (!checked && json_error_code(&problem) == json_error_out_of_memory)
        (void)failure_no_memory(&call->failure);
    else if (!checked)
        failure_format(&call->failure, INVALID_CALL, "%s is %s", what, string ? "not UTF-8" : "NULL");
    json_decref(checked);
    if (list->length) text_put(list, ",");
    put_string(list, checked ? string : "");
}

static const char *keep(tensord_call *call, const char *string) {
    const char *copy = string ? arena_string(&call->arena, string, strlen(string)) : NULL;
    if (string && !copy) (void)failure_no_memory(&call->failure);
    return copy;
}

static tensord_call *create(enum call_kind kind, const char *name) {
    tensord_call *call = host_zalloc(1, sizeof *call);
    if (!call) return NULL;
    call->kind = kind;
    call->name = keep(call, name);
    return call;
}

tensord_call *tensord_call_program(const char *text) {
    tensord_call *call = create(CALL_PROGRAM, NULL);
    if (call) add_string(call, &call->program, "the program", text ? skip_byte_order_mark(text) : NULL);
    return call;
}

tensord_call *tensord_call_op(const char *name) {
    return create(CALL_OP, name);
}

tensord_call *tensord_call_stored(const char *name) {
    return create(CALL_STORED, name);
}

void tensord_call_destroy(tensord_call *call) {
    if (!call) return;
    struct text *texts[] = {&call->program, &call->inputs, &call->outputs, &call->stores, &call->tensors};
    for (size_t i = 0; i < COUNT(texts); i++) text_clear(texts[i]);
    arena_clear(&call->arena);
    free(call);
}

void tensord_call_add_tensor(tensord_call *call, const struct tensord_tensor *tensor) {
    if (!is_sound(call)) return;
    if (!tensor) {
        failure_format(&call->failure, INVALID_CALL, "an input's tensor is NULL");
        return;
    }
    struct tensord_tensor copy = *tensor;
    copy.name = keep(call, tensor->name);
    copy.dtype = keep(call, tensor->dtype);
    text_append(&call->tensors, &copy, sizeof copy);
}

void tensord_call_add_json(tensord_call *call, const char *name, const char *json) {
    if (is_sound(call)) add_string(call, &call->inputs, "an input's name", name);
    if (!is_sound(call)) return;
    if (!json || !*json_skip_space(json)) {
        failure_format(&call->failure, INVALID_CALL, "%.200s: it has no value", name);
        return;
    }
    struct document document; /* one whole value, so it cannot run on into the rest of the request */
    struct error err;
    if (document_parse(&document, json, strlen(json), &err))
        text_printf(&call->inputs, ":%s", skip_byte_order_mark(json));
    else
        failure_from_error(&call->failure, INVALID_CALL, name, &err);
    document_clear(&document);
}

void tensord_call_add_output(tensord_call *call, const char *variable) {
    if (!is_sound(call)) return;
    if (call->kind != CALL_PROGRAM) {
        failure_format(&call->failure, INVALID_CALL, "the outputs of an op or a stored program are fixed");
        return;
    }
    add_string(call, &call->outputs, "an output's name", variable);
}

void tensord_call_add_store(tensord_call *call, const char *name, const char *variable) {
    if (!is_sound(call)) return;
    if (!name) {
        failure_format(&call->failure, INVALID_CALL, "a name to store is NULL");
        return;
    }
    if (call->kind == CALL_OP && variable) {
        failure_format(&call->failure, INVALID_CALL,
                       "an op has no variables; give a name to store for each output, in order");
        return;
    }
    add_string(call, &call->stores, "a name to store", variable ? variable : name);
    if (call->kind == CALL_OP) return;
    text_put(&call->stores, ":");
    put_string(&call->stores, name);
}

void tensord_call_set_batch(tensord_call *call, bool batch) {
    if (call) call->alone = !batch;
}

static void add_member(struct text *out, const char *start, const struct text *items, const char *end) {
    out->failed |= items->failed;
    if (items->length) text_printf(out, "%s%s%s%s", out->length > 1 ? "," : "", start, items->data, end);
}

static void write_request(struct text *out, const tensord_call *call, const char *stored) {
    bool is_op = call->kind == CALL_OP;
    text_put(out, "{");
    if (call->alone) text_put(out, "\"batch\":false");
    if (stored) text_printf(out, "%s\"stored\":", call->alone ? "," : ""), put_string(out, stored);
    add_member(out, "\"program\":", &call->program, "");
    add_member(out, is_op ? "" : "\"inputs\":{", &call->inputs, is_op ? "" : "}");
    add_member(out, "\"outputs\":[", &call->outputs, "]");
    add_member(out, is_op ? "\"store\":[" : "\"store\":{", &call->stores, is_op ? "]" : "}");
    text_put(out, "}");
}

/* With tensors, the JSON becomes a string in their metadata. `stored` is a program to name in it, or NULL. */
static bool write_body(struct body *body, const tensord_call *call, const char *stored,
                       struct failure *failure) {
    *body = (struct body){.media_type = "application/json"};
    write_request(&body->head, call, stored);
    if (body->head.failed || call->tensors.failed) return failure_no_memory(failure);
    if (!call->tensors.length) return true;
    struct text metadata = {0};
    text_put(&metadata, "{\"request\":");
    put_string(&metadata, body->head.data);
    text_put(&metadata, "}");
    text_clear(&body->head);
    bool ok = metadata.failed ? failure_no_memory(failure)
                              : body_of_tensors(body, (const void *)call->tensors.data,
                                                call->tensors.length / sizeof(struct tensord_tensor),
                                                metadata.data, failure);
    text_clear(&metadata);
    return ok;
}

static bool check_call(tensord_client *client, const tensord_call *call) {
    if (!call) return failure_no_memory(&client->failure);
    return is_sound(call) || failure_set(&client->failure, call->failure.code, "%s", call->failure.detail);
}

static bool to_exchange(tensord_client *client, const char *session, const tensord_call *call,
                        const struct call_routes *routes, struct exchange *x) {
    if (!check_call(client, call)) return false;
    if (!routes[call->kind].alone)
        return failure_set(&client->failure, INVALID_CALL,
                           "an op call cannot be explained; write it as a program");
    *x = (struct exchange){"POST", session ? routes[call->kind].in_session : routes[call->kind].alone,
                           session, call->name};
    if (write_body(&x->body, call, NULL, &client->failure)) return true;
    exchange_clear(x);
    return false;
}

bool call_to_exchange(tensord_client *client, const char *session, const tensord_call *call,
                      const char *format, struct exchange *x) {
    if (!to_exchange(client, session, call, run_routes, x)) return false;
    x->format = format;
    return true;
}

bool call_to_job(tensord_client *client, const tensord_call *call, struct exchange *x) {
    if (!check_call(client, call)) return false;
    if (call->kind == CALL_OP)
        return failure_set(&client->failure, INVALID_CALL,
                           "an op call cannot be a job; write it as a program");
    if (write_body(&x->body, call, call->name, &client->failure)) return true;
    exchange_clear(x);
    return false;
}

bool call_to_explanation(tensord_client *client, const char *session, const tensord_call *call, bool profile,
                         struct exchange *x) {
    if (!to_exchange(client, session, call, explain_routes, x)) return false;
    x->query = profile ? "profile=true" : NULL;
    return true;
}
