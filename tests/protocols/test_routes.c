/* The route table and proto/openapi.json say the same. */
#include "server/api/assets.h"
#include "server/http/router.h"
#include "tests/api/support/exchange.h"

#include <ctype.h>

static json_t *operation_of(const json_t *paths, const struct route *route) {
    char method[8] = "", path[128];
    for (size_t i = 0; route->method[i]; i++) method[i] = (char)tolower(route->method[i]);
    const char *new_session = strstr(route->path, "{new}");
    snprintf(path, sizeof path, "%.*s%s",
             new_session ? (int)(new_session - route->path) : (int)sizeof path - 1, route->path,
             new_session ? "{session}" : "");
    return json_object_get(json_object_get(paths, path), method);
}

static unsigned query_of(const json_t *document, const json_t *operation) {
    static const char *const keys[QUERY_KEYS] = {
        [QUERY_FORMAT] = "format",   [QUERY_DTYPE] = "dtype", [QUERY_SHAPE] = "shape", [QUERY_AS] = "as",
        [QUERY_PROFILE] = "profile", [QUERY_WAIT] = "wait",   [QUERY_SKIP] = "skip"};
    unsigned query = 0;
    size_t i;
    json_t *parameter;
    json_array_foreach (json_object_get(operation, "parameters"), i, parameter) {
        const char *id = strrchr(json_string_value(json_object_get(parameter, "$ref")), '/') + 1, *name = "";
        json_unpack((json_t *)document, "{s{s{s{ss}}}}", "components", "parameters", id, "name", &name);
        for (enum query_key key = 0; key < QUERY_KEYS; key++)
            query |= (unsigned)!strcmp(name, keys[key]) << key;
    }
    return query;
}

static void they_have_the_same_routes_keys_and_queries(void **state) {
    (void)state;
    const char *file = embedded_text(&assets, "proto/openapi.json");
    json_t *document = json_loads(file, JSON_REJECT_DUPLICATES, NULL);
    json_t *paths = json_object_get(document, "paths"), *item;
    for (const struct route *route = routes; route->method; route++) {
        const json_t *operation = operation_of(paths, route);
        if (!operation || route->is_public != json_is_array(json_object_get(operation, "security")) ||
            route->query != query_of(document, operation))
            fail_msg("%s %s is missing from proto/openapi.json, or differs there", route->method,
                     route->path);
    }
    const char *path;
    size_t operations = 0;
    json_object_foreach (paths, path, item)
        operations += json_object_size(item) - !!json_object_get(item, "parameters");
    assert_int_equal(operations, router_route_count());
    json_decref(document);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(they_have_the_same_routes_keys_and_queries)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
