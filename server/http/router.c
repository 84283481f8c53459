#include "server/http/router.h"

#include <assert.h>
#include <string.h>
#include <strings.h>

static const char *const query_keys[QUERY_KEYS] = {"format",  "dtype", "shape", "as",
                                                   "profile", "wait",  "skip"};

/* What stood for each placeholder, which its first letter tells apart. No path has more than two. */
struct captures {
    struct capture {
        char kind;
        const char *text;
        size_t length;
    } items[2];
    int count;
};

/* One slash at the end is allowed. A tensor's name takes the rest, so its slashes need no escape. */
static bool path_matches(const char *pattern, const char *path, struct captures *found) {
    found->count = 0;
    while (*pattern) {
        if (*pattern != '{') {
            if (*pattern++ != *path++) return false;
            continue;
        }
        size_t length = pattern[1] == 't' ? strlen(path) : strcspn(path, "/");
        if (!length) return false;
        found->items[found->count++] = (struct capture){pattern[1], path, length};
        path += length;
        pattern = strchr(pattern, '}') + 1;
    }
    return !*path || !strcmp(path, "/");
}

static char *decode(struct request *req, const char *text, size_t length) {
    char *decoded = arena_string(&req->arena, text, length);
    if (!decoded) return (void)error_no_memory(&req->err), NULL;
    size_t decoded_length = MHD_http_unescape(decoded);
    if (decoded_length == strlen(decoded)) return decoded;
    error_format(&req->err, ERR_INVALID_REQUEST, "the URL holds %%00, which no name or value may");
    return NULL;
}

static enum MHD_Result read_query_item(void *context, enum MHD_ValueKind kind, const char *key,
                                       const char *value) {
    struct request *req = context;
    char known[64] = "";
    (void)kind;
    if (!*key) return MHD_YES;
    for (enum query_key i = 0; i < QUERY_KEYS; i++) {
        if (!(req->route->query >> i & 1)) continue;
        snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s", *known ? ", " : "",
                 query_keys[i]);
        if (strcmp(key, query_keys[i]) != 0) continue;
        if (req->query[i])
            return error_format(&req->err, ERR_INVALID_REQUEST, "the query gives '%s' twice", key), MHD_NO;
        req->query[i] = value ? decode(req, value, strlen(value)) : "";
        return req->query[i] ? MHD_YES : MHD_NO;
    }
    error_format(&req->err, ERR_INVALID_REQUEST, "unknown query key '%.40s'; this route takes %s", key,
                 *known ? known : "none");
    return MHD_NO;
}

static bool split_model(struct request *req, char *model, const char **session) {
    char *dot = strchr(model, '.');
    if (!dot)
        return error_set(&req->err, ERR_NOT_FOUND,
                         "there is no model '%.80s'; a model is a stored program, named SESSION.PROGRAM",
                         model);
    *dot = '\0';
    return name_check_session(*session = model, &req->err) &&
           name_check_label("program", req->name = dot + 1, &req->err);
}

static bool read_name(struct request *req, char kind, char *name, const char **session) {
    struct error *err = &req->err;
    switch (kind) {
    case 's': return name_check_session(*session = name, err);
    case 'n': return name_check_session(req->name = name, err);
    case 'p': return name_check_label("program", req->name = name, err);
    case 'j': return name_check_label("job", req->name = name, err);
    case 't': return name_check_tensor(req->name = name, err);
    case 'm': return split_model(req, name, session);
    case 'v':
        return !strcmp(name, MODEL_VERSION) ||
               error_set(err, ERR_NOT_FOUND, "a model's only version is " MODEL_VERSION ", not '%.40s'",
                         name);
    default: return req->name = name, true;
    }
}

static bool read_names(struct request *req, const struct captures *found) {
    const char *session = NULL;
    for (const struct capture *capture = found->items; capture < found->items + found->count; capture++) {
        char *name = decode(req, capture->text, capture->length);
        if (!name || !read_name(req, capture->kind, name, &session)) return false;
    }
    return !session || (req->session = registry_find(&req->tenant->sessions, session, &req->err));
}

bool is_inference_path(const char *path) {
    return !strncmp(path, "/v2", 3) && (!path[3] || path[3] == '/');
}

size_t router_route_count(void) {
    size_t count = 0;
    while (routes[count].method) count++;
    assert(count < MOST_ROUTES);
    return count;
}

/* Without one, `allowed_methods` has those that the path does take. */
static const struct route *find_route(struct request *req, struct captures *found) {
    char *allowed = req->allowed_methods;
    const char *method = strcmp(req->method, MHD_HTTP_METHOD_HEAD) ? req->method : MHD_HTTP_METHOD_GET;
    if (req->other_origin && !strcmp(method, preflight_route.method)) return &preflight_route;
    for (const struct route *route = routes; route->method; route++) {
        if (!path_matches(route->path, req->path, found)) continue;
        if (!strcmp(route->method, method)) return route;
        snprintf(allowed + strlen(allowed), sizeof req->allowed_methods - strlen(allowed), "%s%s",
                 *allowed ? ", " : "", route->method);
    }
    return NULL;
}

/* A client that takes us for a proxy sends a whole URL, whose host then counts in place of the header's. */
static bool read_target(struct request *req) {
    size_t scheme = !strncasecmp(req->path, "http://", 7)    ? 7
                    : !strncasecmp(req->path, "https://", 8) ? 8
                                                             : 0;
    req->host = request_header(req, MHD_HTTP_HEADER_HOST);
    if (!scheme) return true;
    const char *host = req->path + scheme;
    size_t length = strcspn(host, "/");
    req->path = host[length] ? host + length : "/";
    if (!length || memchr(host, '@', length))
        return error_set(&req->err, ERR_INVALID_REQUEST, "the request's URL must name a host, and no user");
    return (req->host = arena_string(&req->arena, host, length)) || error_no_memory(&req->err);
}

/* There, a misspelt key would change an answer. The rest is called by probes, scrapers, browsers and other
 * servers' clients, which add keys of their own. */
static bool checks_query(const struct route *route) {
    return !strncmp(route->path, "/v1/", 4);
}

bool router_match(struct request *req) {
    struct captures found = {0};
    if (!read_target(req) || !guard_admits_page(req)) return false;
    req->route = find_route(req, &found);
    if (req->route == &preflight_route) return true;
    if (!(req->route && req->route->is_public) &&
        !(guard_identify(req) && service_is_ready(req->service, &req->err)))
        return false;
    if (!req->route && *req->allowed_methods)
        return error_set(&req->err, ERR_METHOD, "this route takes %s, not %.16s", req->allowed_methods,
                         req->method);
    if (!req->route)
        return error_set(&req->err, ERR_NOT_FOUND,
                         "there is no route %.100s; start with GET /v1/info or GET /v1/ops", req->path);
    if (checks_query(req->route))
        MHD_get_connection_values(req->connection, MHD_GET_ARGUMENT_KIND, read_query_item, req);
    return !req->err.code && read_names(req, &found) && formats_negotiate(req);
}
