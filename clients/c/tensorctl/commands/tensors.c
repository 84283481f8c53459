#include "clients/c/tensorctl/print/tensors.h"
#include "clients/c/tensorctl/commands/commands.h"
#include "clients/c/tensorctl/commands/each.h"
#include "clients/c/tensorctl/connection.h"
#include "clients/c/tensorctl/files.h"
#include "clients/c/tensorctl/print/progress.h"

#include <string.h>

enum status list_tensors(struct invocation *in) {
    tensord_bundle *bundle = tensord_list(in->client, required_session(in));
    if (!bundle) fail_request(in->client, NULL);
    if (flag_is_given(in, FLAG_JSON))
        tensors_print_json(bundle);
    else
        tensors_print_list(bundle);
    tensord_bundle_destroy(bundle);
    return STATUS_OK;
}

enum status delete_tensors(struct invocation *in) {
    return for_each_name(in, required_session(in), tensord_delete);
}

static struct text upload_query(const struct invocation *in) {
    static const enum flag flags[] = {FLAG_AS, FLAG_DTYPE, FLAG_SHAPE};
    struct text query = {0};
    for (size_t i = 0; i < COUNT(flags); i++) {
        if (!flag_is_given(in, flags[i])) continue;
        char *value = needed(curl_easy_escape(NULL, flag_text(in, flags[i]), 0));
        text_printf(&query, "%s%s=%s", query.length ? "&" : "", flag_table[flags[i]].name, value);
        curl_free(value);
    }
    if (query.failed) fail_memory();
    return query;
}

enum status put_tensors(struct invocation *in) {
    const char *session = required_session(in), *name = in->word_count > 1 ? take_word(in) : NULL;
    const char *path = take_word(in);
    if (!name && (flag_is_given(in, FLAG_DTYPE) || flag_is_given(in, FLAG_SHAPE)))
        fail(STATUS_USAGE, "--dtype and --shape describe one tensor; give its name before the file");
    FILE *file = file_open(path);
    struct text query = upload_query(in);
    progress_start(in, name ? name : path);
    bool ok = tensord_put_file(in->client, session, name, query.data, file);
    progress_end(in);
    if (!ok && !name && tensord_last_error(in->client)->status == 415)
        fail(STATUS_REFUSED, "%s is not a bundle, so it needs a name: tensorctl put NAME FILE", path);
    if (!ok) fail_request(in->client, NULL);
    fclose(file);
    text_clear(&query);
    return STATUS_OK;
}

static void print_tensors(struct invocation *in, const char *session, const char *name) {
    struct tensor_style style = tensors_style(in);
    if (flag_is_given(in, FLAG_FORMAT)) fail(STATUS_USAGE, "--format needs a file, or - for stdout");
    progress_start(in, name ? name : session);
    tensord_bundle *bundle = tensord_get(in->client, session, name);
    progress_end(in);
    if (!bundle) fail_request(in->client, NULL);
    style.always_named = !name;
    tensors_print(bundle, &style);
    tensord_bundle_destroy(bundle);
}

enum status get_tensors(struct invocation *in) {
    bool all = flag_is_given(in, FLAG_ALL);
    const char *session = required_session(in), *name = all ? NULL : take_word(in), *path = take_word(in);
    if (in->word_count || (!name && !all)) fail(STATUS_USAGE, "usage: tensorctl get NAME|--all [FILE]");
    if (!path) return print_tensors(in, session, name), STATUS_OK;
    const char *format = file_format(in, path);
    FILE *file = output_open(path);
    progress_start(in, name ? name : session);
    bool ok = tensord_get_file(in->client, session, name, format, file);
    progress_end(in);
    if (!ok) fail_request(in->client, NULL);
    output_commit(file, path);
    return STATUS_OK;
}
