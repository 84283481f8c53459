#include "clients/c/tensorctl/base/caret.h"
#include "clients/c/tensorctl/base/connection.h"
#include "clients/c/tensorctl/base/terminal.h"
#include "clients/c/tensorctl/commands/call_line.h"
#include "clients/c/tensorctl/commands/commands.h"
#include "clients/c/tensorctl/commands/each.h"
#include "clients/c/tensorctl/commands/inputs.h"
#include "clients/c/tensorctl/commands/program_text.h"
#include "clients/c/tensorctl/print/line.h"
#include "clients/c/tensorctl/print/progress.h"

#include <string.h>

enum status list_programs(struct invocation *in) {
    json_t *reply =
        fetch_json(in, &(struct exchange){"GET", SESSION_ROUTE "/programs", required_session(in)});
    if (flag_is_given(in, FLAG_JSON)) return print_json_take(reply), STATUS_OK;
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(reply, "programs"), i, item)
        print_line("%s", string_at(item, "name"));
    json_decref(reply);
    return STATUS_OK;
}

enum status put_program(struct invocation *in) {
    const char *session = required_session(in), *name = take_word(in);
    struct call_line line = call_line_of_program(in);
    inputs_declare(in, line.call);
    if (!tensord_program_put(in->client, session, name, line.call)) call_line_fail(in, &line);
    tensord_call_destroy(line.call);
    return STATUS_OK;
}

enum status import_model(struct invocation *in) {
    const char *session = required_session(in), *name = take_word(in), *path = take_word(in);
    progress_start(in, name);
    bool ok = tensord_model_import(in->client, session, name, strcmp(path, "-") ? path : "/dev/stdin",
                                   flag_text(in, FLAG_AS));
    progress_end(in);
    if (!ok) fail_request(in->client, NULL);
    return STATUS_OK;
}

/* The other keys follow as comments, so that the lines keep their numbers. */
static void print_program(json_t *stored) {
    struct text text = program_text(stored);
    for (const char *line = string_of(&text); *line; line = line_after(line)) {
        for (const char *end = line + strcspn(line, "\r\n"), *at = line; at < end;)
            if (*at == '\t')
                putchar(*at++);
            else
                terminal_put_character(stdout, &at);
        putchar('\n');
    }
    text_clear(&text);
    const char *key;
    json_t *value;
    json_object_foreach (stored, key, value) {
        if (!strcmp(key, "program")) continue;
        char *json = needed(json_dumps(value, JSON_ENCODE_ANY));
        print_line("# %s: %s", key, json);
        free(json);
    }
}

enum status get_program(struct invocation *in) {
    json_t *stored =
        fetch_json(in, &(struct exchange){"GET", PROGRAM_ROUTE, required_session(in), take_word(in)});
    if (flag_is_given(in, FLAG_JSON)) return print_json_take(stored), STATUS_OK;
    print_program(stored);
    json_decref(stored);
    return STATUS_OK;
}

enum status delete_programs(struct invocation *in) {
    return for_each_name(in, required_session(in), tensord_program_delete);
}
