#include "server/api/default_float.h"
#include "server/api/handlers.h"
#include "server/api/warm_up.h"

#include <string.h>

/* What a PUT or a POST asks for. */
struct changes {
    struct session_settings settings;
    bool sets_base;
    const char *base; /* NULL for none */
};

static const struct changes no_changes = {{-1, -1, -1}};

/* As it will be after the changes. */
static json_t *describe(struct session *session, const struct changes *changes) {
    struct session_summary summary = session_summarise(session);
    struct session_settings settings = changes->settings;
    if (settings.ttl < 0) settings.ttl = session->ttl;
    if (settings.memory_limit < 0) settings.memory_limit = (double)session->account->limit;
    if (settings.in_doubles < 0) settings.in_doubles = session->in_doubles;
    const char *base = !changes->sets_base ? summary.base : changes->base ? changes->base : "";
    const char *warning = session->warning;
    json_t *description = json_pack(
        "{ss ss sI sI sI so sI ss ss}", "name", session->name, "base", base, "bytes",
        (json_int_t)summary.bytes, "tensors", (json_int_t)summary.tensors, "programs",
        (json_int_t)summary.programs, "ttl_seconds", json_plain_number(settings.ttl), "memory_limit",
        (json_int_t)settings.memory_limit, DEFAULT_FLOAT_KEY, "float64", "warning", warning ? warning : "");
    /* json_pack's optional strings would also go missing when memory runs out. */
    if (!*base) json_object_del(description, "base");
    if (!settings.in_doubles) json_object_del(description, DEFAULT_FLOAT_KEY);
    if (!warning) json_object_del(description, "warning");
    return description;
}

static bool read_setting(const struct document *document, const char *key, double *value, struct error *err) {
    json_t *given = json_object_get(document->root, key);
    struct number number;
    if (!given || json_is_null(given)) return true;
    if (!document_number(document, given, key, &number, err)) return false;
    *value = number.real;
    return (number.kind != NUMBER_BOOL && *value >= 0 && *value <= 0x1p60) ||
           error_set(err, ERR_ARGUMENT, "%s must be a finite number from 0 up", key);
}

static bool read_base(struct request *req, const json_t *given, struct changes *changes) {
    const char *name = document_string(given);
    changes->sets_base = given;
    if (!given || json_is_null(given)) return true;
    if (!name) return error_set(&req->err, ERR_ARGUMENT, "base must be a session's name, or null for none");
    if (!name_check_session(name, &req->err)) return req->err.code = ERR_ARGUMENT, false;
    return (changes->base = arena_string(&req->arena, name, strlen(name))) || error_no_memory(&req->err);
}

static bool read_default_float(const json_t *root, struct session_settings *settings, struct error *err) {
    bool in_doubles = false;
    if (!default_float_read(root, &in_doubles, err)) return false;
    if (json_is_string(json_object_get(root, DEFAULT_FLOAT_KEY))) settings->in_doubles = in_doubles;
    return true;
}

static bool read_changes(struct request *req, struct changes *changes) {
    static const char *const keys[] = {"ttl_seconds", "memory_limit", "base", DEFAULT_FLOAT_KEY, NULL};
    if (!req->body.length) return true;
    if (req->body.length > QUICK_BYTES)
        return error_set(&req->err, ERR_TOO_LARGE,
                         "a session's settings are past the limit of 32 KiB; upload tensors to its /tensors");
    struct document document;
    bool ok = request_parse(req, &document, req->body.data, req->body.length) &&
              (json_is_object(document.root) || document_is_empty(&document, document.root) ||
               error_set(&req->err, ERR_INVALID_REQUEST,
                         "the body must be a JSON object, as in {\"ttl_seconds\": 600}")) &&
              document_check_keys(document.root, keys, ERR_ARGUMENT, &req->err) &&
              read_setting(&document, keys[0], &changes->settings.ttl, &req->err) &&
              read_setting(&document, keys[1], &changes->settings.memory_limit, &req->err) &&
              read_base(req, json_object_get(document.root, keys[2]), changes) &&
              read_default_float(document.root, &changes->settings, &req->err);
    document_clear(&document);
    return ok;
}

/* The session's programs may now read tensors of other types, which need other plans. */
static void change_base(struct request *req, const char *base) {
    if (registry_set_base(&req->tenant->sessions, req->session, base, &req->err))
        warm_up_session(req->service, req->tenant, req->session);
}

/* The reply is made first, so that an error reply means that nothing changed. */
static bool open_session(struct request *req, const char *name, const struct changes *changes) {
    struct registry *registry = &req->tenant->sessions;
    bool created;
    if (!(req->session = registry_open(registry, name, changes->base, &created, &req->err))) return true;
    char location[MAX_SESSION_NAME + 16];
    snprintf(location, sizeof location, "/v1/sessions/%s", name);
    reply_take_json(req, created ? MHD_HTTP_CREATED : MHD_HTTP_OK, describe(req->session, changes));
    if (created) reply_add_header(req, MHD_HTTP_HEADER_LOCATION, location);
    if (!req->err.code && !created && changes->sets_base) change_base(req, changes->base);
    if (!req->err.code)
        session_configure(req->session, changes->settings);
    else if (created && registry_retire(registry, req->session, &(struct error){0}))
        registry_delete(registry, req->session);
    return true;
}

bool put_session(struct request *req) {
    struct changes changes = no_changes;
    return !read_changes(req, &changes) || open_session(req, req->name, &changes);
}

/* With a base, it opens as the base's name does, so that a balancer places the two together. */
static bool choose_name(const char *base, char name[MAX_SESSION_NAME + 1], struct error *err) {
    enum { LONGEST_FAMILY = MAX_SESSION_NAME - RANDOM_NAME_SIZE };
    int family = base ? (int)strcspn(base, ":") : 0;
    if (family > LONGEST_FAMILY)
        return error_set(err, ERR_ARGUMENT,
                         "a random name has room for %d characters of the base's; choose a name, and use PUT",
                         LONGEST_FAMILY);
    random_name(name + (base ? snprintf(name, MAX_SESSION_NAME, "%.*s:", family, base) : 0));
    return true;
}

bool post_session(struct request *req) {
    struct changes changes = {{req->service->config.session_ttl, -1, -1}};
    char name[MAX_SESSION_NAME + 1];
    return !read_changes(req, &changes) || !choose_name(changes.base, name, &req->err) ||
           open_session(req, name, &changes);
}

bool get_session(struct request *req) {
    return reply_take_json(req, MHD_HTTP_OK, describe(req->session, &no_changes));
}

/* Without memory, the list becomes NULL. */
static void append(json_t **list, json_t *item) {
    if (!json_array_append_new(*list, item)) return;
    json_decref(*list);
    *list = NULL;
}

static void list_session(struct session *session, void *list) {
    append(list, describe(session, &no_changes));
}

static void list_unrestored(const char *name, const char *warning, void *list) {
    append(list, json_pack("{ss ss}", "name", name, "warning", warning));
}

static bool send_list(struct request *req) {
    struct registry *registry = &req->tenant->sessions;
    json_t *sessions = json_array(), *unrestored = json_array();
    bool listed = registry_visit(registry, list_session, &sessions);
    registry_visit_unrestored(registry, list_unrestored, &unrestored);
    json_t *reply = listed && unrestored ? json_pack("{sO sO*}", "sessions", sessions, "unrestored",
                                                     json_array_size(unrestored) ? unrestored : NULL)
                                         : NULL;
    json_decref(sessions);
    json_decref(unrestored);
    return reply_take_json(req, MHD_HTTP_OK, reply);
}

bool list_sessions(struct request *req) {
    return request_then(req, send_list, true);
}

static bool drop_session(struct request *req) {
    reply_no_content(req);
    if (!req->err.code) store_delete_session(req->service->store, req->tenant, req->session, &req->err);
    return true;
}

bool delete_session(struct request *req) {
    return request_then(req, drop_session, true);
}

static bool write_session(struct request *req) {
    return !store_save(req->service->store, req->tenant, req->session, &req->err) || reply_no_content(req);
}

bool save_session(struct request *req) {
    if (!req->service->store)
        return request_fail(req, ERR_ARGUMENT, "this daemon has nowhere to save; start it with --state-dir");
    return request_then(req, write_session, true);
}
