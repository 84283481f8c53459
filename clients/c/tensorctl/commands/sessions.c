#include "clients/c/tensorctl/base/connection.h"
#include "clients/c/tensorctl/commands/commands.h"
#include "clients/c/tensorctl/commands/each.h"
#include "clients/c/tensorctl/print/line.h"
#include "clients/c/tensorctl/print/table.h"
#include "proto/names.h"

#include <string.h>

static void pass_on_warning(json_t *session) {
    if (json_object_get(session, "warning"))
        complain("warning: %s: %s", string_at(session, "name"), string_at(session, "warning"));
}

static bool any_has_base(json_t *sessions) {
    json_t *session;
    size_t i;
    json_array_foreach (sessions, i, session)
        if (json_object_get(session, "base")) return true;
    return false;
}

enum status list_sessions(struct invocation *in) {
    json_t *reply = fetch_json(in, &(struct exchange){"GET", "/v1/sessions"}), *session;
    if (flag_is_given(in, FLAG_JSON)) return print_json_take(reply), STATUS_OK;
    json_t *sessions = json_object_get(reply, "sessions");
    bool with_bases = any_has_base(sessions);
    struct columns table = {with_bases ? "lrrrrl" : "lrrrr"};
    size_t i;
    columns_add_row(&table, (const char *[]){"NAME", "TENSORS", "PROGRAMS", "SIZE", "TTL", "BASE"});
    json_array_foreach (sessions, i, session) {
        double ttl = number_at(session, "ttl_seconds");
        pass_on_warning(session);
        columns_add(&table, "%s", string_at(session, "name"));
        columns_add(&table, "%.0f", number_at(session, "tensors"));
        columns_add(&table, "%.0f", number_at(session, "programs"));
        columns_add(&table, "%s", SIZE_TEXT(number_at(session, "bytes")));
        columns_add(&table, ttl > 0 ? "%.10g s" : "none", ttl);
        if (with_bases)
            columns_add(&table, "%s", json_object_get(session, "base") ? string_at(session, "base") : "none");
    }
    columns_finish(&table);
    json_array_foreach (json_object_get(reply, "unrestored"), i, session) pass_on_warning(session);
    json_decref(reply);
    return STATUS_OK;
}

static double read_size(const char *text) {
    char *unit;
    double number = strtod(text, &unit);
    unit += *unit == ' ';
    for (size_t i = 0; i < COUNT(size_units); i++) {
        double size = number * (double)(UINT64_C(1) << 10 * i);
        if (!strcmp(*unit ? unit : "B", size_units[i]) && size >= 1 && size <= 0x1p60) return size;
    }
    fail(STATUS_USAGE, "--memory-limit needs bytes, KiB, MiB, GiB or TiB, as in 8GiB, not '%s'", text);
}

static void put_base(struct text *settings, const char *base) {
    struct error err;
    if (*base && !name_check_session(base, &err)) fail(STATUS_USAGE, "--base: %s", err.message);
    if (*base)
        text_printf(settings, ",\"base\":\"%s\"", base);
    else
        text_put(settings, ",\"base\":null");
}

static void put_default_float(struct text *settings, const char *dtype) {
    if (strcmp(dtype, "float32") != 0 && strcmp(dtype, "float64") != 0)
        fail(STATUS_USAGE, "--default-float needs float32 or float64, not '%s'", dtype);
    text_printf(settings, ",\"default_float\":\"%s\"", dtype);
}

enum status create_session(struct invocation *in) {
    const char *name = take_word(in), *limit = flag_text(in, FLAG_MEMORY_LIMIT);
    if (!name && flag_is_given(in, FLAG_SESSION)) name = flag_text(in, FLAG_SESSION);
    struct exchange x = {name ? "PUT" : "POST", name ? SESSION_ROUTE : "/v1/sessions", name,
                         .body.media_type = "application/json"};
    double ttl = flag_number(in, FLAG_TTL, -1, 0, 1e9);
    text_printf(&x.body.head, ttl < 0 ? "{\"ttl_seconds\":null" : "{\"ttl_seconds\":%.17g", ttl);
    if (limit) text_printf(&x.body.head, ",\"memory_limit\":%.0f", read_size(limit));
    if (flag_is_given(in, FLAG_BASE)) put_base(&x.body.head, flag_text(in, FLAG_BASE));
    if (flag_is_given(in, FLAG_DEFAULT_FLOAT))
        put_default_float(&x.body.head, flag_text(in, FLAG_DEFAULT_FLOAT));
    text_put(&x.body.head, "}");
    json_t *session = fetch_json(in, &x);
    pass_on_warning(session);
    if (flag_is_given(in, FLAG_JSON)) return print_json_take(session), STATUS_OK;
    print_line("%s", string_at(session, "name"));
    json_decref(session);
    return STATUS_OK;
}

static bool delete_one(tensord_client *client, const char *none, const char *name) {
    (void)none;
    return tensord_session_delete(client, name);
}

static bool save_one(tensord_client *client, const char *none, const char *name) {
    (void)none;
    return tensord_session_save(client, name);
}

enum status delete_sessions(struct invocation *in) {
    return for_each_name(in, NULL, delete_one);
}

enum status save_sessions(struct invocation *in) {
    return for_each_name(in, NULL, save_one);
}
