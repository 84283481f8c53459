/* put, of one named tensor or of any number of bundles. */
#include "clients/c/tensorctl/base/connection.h"
#include "clients/c/tensorctl/base/files.h"
#include "clients/c/tensorctl/commands/commands.h"
#include "clients/c/tensorctl/print/progress.h"
#include "proto/npy.h"
#include "proto/safetensors.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ZIP_MAGIC "PK\3\4" /* an npz is a zip */

enum contents { CONTENTS_UNKNOWN, CONTENTS_ONE_TENSOR, CONTENTS_BUNDLE };

/* Only a regular file is looked into, since a pipe would lose what is read. */
static enum contents peek(const char *path) {
    struct stat about;
    char start[16];
    FILE *file = !stat(path, &about) && S_ISREG(about.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file) return CONTENTS_UNKNOWN;
    size_t length = fread(start, 1, sizeof start, file);
    fclose(file);
    if (npy_has_magic(start, length)) return CONTENTS_ONE_TENSOR;
    bool is_zip = length >= strlen(ZIP_MAGIC) && !memcmp(start, ZIP_MAGIC, strlen(ZIP_MAGIC));
    return is_zip || safetensors_has_magic(start, length) ? CONTENTS_BUNDLE : CONTENTS_UNKNOWN;
}

static const char *ending_of(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && !strchr(dot, '/') ? dot : "";
}

static bool ends_like_tensors(const char *path) {
    static const char *const endings[] = {".safetensors", ".npz", ".npy", ".json"};
    for (size_t i = 0; i < COUNT(endings); i++)
        if (!strcasecmp(ending_of(path), endings[i])) return true;
    return false;
}

static bool describes_one_tensor(const struct invocation *in) {
    return flag_is_given(in, FLAG_DTYPE) || flag_is_given(in, FLAG_SHAPE);
}

/* A tensor's name can look like any path, and a file that is called "w" must not get in the way of `put w
 * w.npy`. So of two words, the first is a file only if it exists and plainly holds tensors. */
static bool starts_with_name(const struct invocation *in) {
    if (in->word_count != 2) return false;
    const char *first = in->words[0], *second = in->words[1];
    struct stat about;
    if (describes_one_tensor(in) || !strcmp(second, "-") || !strcmp(first, second) || stat(first, &about) ||
        S_ISDIR(about.st_mode))
        return true;
    bool is_like_second = !strcmp(ending_of(first), ending_of(second));
    return !ends_like_tensors(first) &&
           !(is_like_second && (S_ISFIFO(about.st_mode) || peek(first) == CONTENTS_BUNDLE));
}

static noreturn void fail_unnamed(const char *path) {
    fail(STATUS_REFUSED, "%s is not a bundle, so it needs a name: tensorctl put NAME FILE", path);
}

/* What can be seen from here stops the command before it has stored a part of a model. */
static void check_bundles(const struct invocation *in) {
    if (describes_one_tensor(in))
        fail(STATUS_USAGE, "--dtype and --shape describe one tensor; give its name and then one file");
    for (char **path = in->words; path < in->words + in->word_count; path++) {
        if (!strcmp(*path, "-")) continue;
        if (access(*path, R_OK)) fail_file("read", *path);
        if (file_is_csv(*path) || peek(*path) == CONTENTS_ONE_TENSOR) fail_unnamed(*path);
    }
}

static struct text upload_query(const struct invocation *in, const char *path) {
    static const enum flag flags[] = {FLAG_AS, FLAG_DTYPE, FLAG_SHAPE, FLAG_FORMAT, FLAG_SKIP};
    struct text query = {0};
    if (file_is_csv(path) && !flag_is_given(in, FLAG_FORMAT) && !flag_is_given(in, FLAG_SHAPE))
        text_put(&query, "format=csv");
    for (size_t i = 0; i < COUNT(flags); i++) {
        if (!flag_is_given(in, flags[i])) continue;
        char *value = needed(curl_easy_escape(NULL, flag_text(in, flags[i]), 0));
        text_printf(&query, "%s%s=%s", query.length ? "&" : "", flag_table[flags[i]].name, value);
        curl_free(value);
    }
    if (query.failed) fail_memory();
    return query;
}

static bool upload(struct invocation *in, const char *session, const char *name, const char *path) {
    FILE *file = file_open(path);
    struct text query = upload_query(in, path);
    progress_start(in, name ? name : path);
    bool ok = tensord_put_file(in->client, session, name, query.data, file);
    progress_end(in);
    fclose(file);
    text_clear(&query);
    return ok;
}

static void put_named(struct invocation *in, const char *session, const char *name, const char *path) {
    if (ends_like_tensors(name) && !strcmp(ending_of(name), ending_of(path)) && access(name, F_OK))
        complain("there is no file %s, so that is taken as the tensor's name", name);
    if (!upload(in, session, name, path)) fail_request(in->client, NULL);
}

static void put_bundles(struct invocation *in, const char *session) {
    check_bundles(in);
    for (size_t i = 0; i < in->word_count; i++) {
        const char *path = in->words[i];
        if (upload(in, session, NULL, path)) continue;
        const struct tensord_error *error = tensord_last_error(in->client);
        if (in->word_count > 1)
            complain("stopped at %s, with %zu of %zu files stored", path, i, in->word_count);
        if (error->status == 415 && !strcmp(path, "-")) fail_unnamed(path); /* a pipe was not looked into */
        fail_request(in->client, NULL);
    }
}

enum status put_tensors(struct invocation *in) {
    const char *session = required_session(in);
    if (starts_with_name(in))
        put_named(in, session, in->words[0], in->words[1]);
    else
        put_bundles(in, session);
    return STATUS_OK;
}
