/* The import of an ONNX model. Its external data goes up first, as tensors that are deleted afterwards. */
#include "clients/c/library/exchange.h"
#include "proto/onnx/decoder.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

enum { BLOCK = 64 * KIB };

struct import {
    tensord_client *client;
    const char *session, *path;
    struct arena arena;
    const char **files; /* of external data, by their names in the model */
    size_t file_count, files_sent;
    uint64_t done, total; /* of all the files together */
    tensord_progress *progress;
    void *progress_context;
};

static bool drop_weight(struct onnx_sink *sink, const char *bytes, size_t length, struct error *err) {
    (void)sink, (void)bytes, (void)length, (void)err;
    return true;
}

static bool decode_file(struct onnx_decoder *decoder, FILE *file) {
    char block[BLOCK];
    for (size_t length; (length = fread(block, 1, sizeof block, file));) {
        const char *bytes = block;
        struct onnx_tensor *weight;
        do
            if (!onnx_decode(decoder, &bytes, &length, &weight)) return false;
        while (weight);
    }
    return true;
}

static int by_name(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* A model that does not decode has none, and is left for the daemon to refuse. */
static bool list_files(struct import *im, FILE *file) {
    struct attempt attempt = {&im->arena, &(struct error){0}};
    struct onnx_sink sink = {drop_weight};
    struct onnx_decoder *decoder = onnx_decoder_create(&attempt, &sink, -1);
    const struct onnx_model *model =
        decoder && decode_file(decoder, file) ? onnx_decoder_finish(decoder, "", DT_NONE) : NULL;
    if (!model) return true;
    if (!(im->files = arena_array(&im->arena, (size_t)model->tensors.count, sizeof *im->files)))
        return failure_no_memory(&im->client->failure);
    size_t mentions = 0;
    for (int i = 0; i < model->tensors.count; i++)
        if (model->tensors.items[i]->location) im->files[mentions++] = model->tensors.items[i]->location;
    qsort(im->files, mentions, sizeof *im->files, by_name);
    for (size_t i = 0; i < mentions; i++)
        if (!im->file_count || strcmp(im->files[im->file_count - 1], im->files[i]) != 0)
            im->files[im->file_count++] = im->files[i];
    return true;
}

static bool fail_to_read(struct import *im, const char *path) {
    return failure_set(&im->client->failure, FILE_FAILED, "cannot read %s: %s", path, strerror(errno));
}

/* A stranger's model must not make us send a file from elsewhere. */
static bool leaves_folder(const char *name) {
    return *name == '/' || !strncmp(name, "../", 3) || strstr(name, "/../");
}

static bool locate(struct import *im, const char *name, char path[PATH_MAX], uint64_t *bytes) {
    const char *slash = strrchr(im->path, '/');
    struct stat about;
    if (leaves_folder(name))
        return failure_set(&im->client->failure, FILE_FAILED,
                           "the model's external data, %.200s, lies outside its folder", name);
    snprintf(path, PATH_MAX, "%.*s%s", slash ? (int)(slash + 1 - im->path) : 0, im->path, name);
    if (stat(path, &about)) return fail_to_read(im, path);
    *bytes = (uint64_t)about.st_size;
    return true;
}

static bool measure_files(struct import *im) {
    char path[PATH_MAX];
    uint64_t bytes;
    for (size_t i = 0; i < im->file_count; i++) {
        if (!locate(im, im->files[i], path, &bytes)) return false;
        im->total += bytes;
    }
    return true;
}

static bool report_overall(void *context, uint64_t done, uint64_t total) {
    const struct import *im = context;
    (void)total;
    return !im->progress || im->progress(im->progress_context, im->done + done, im->total);
}

static bool send_file(struct import *im, const char *name) {
    char path[PATH_MAX], query[64];
    uint64_t bytes;
    if (!locate(im, name, path, &bytes)) return false;
    FILE *file = fopen(path, "rbe");
    if (!file) return fail_to_read(im, path);
    snprintf(query, sizeof query, "dtype=uint8&shape=%llu", (unsigned long long)bytes);
    bool ok = tensord_put_file(im->client, im->session, name, query, file);
    fclose(file);
    im->done += bytes;
    return ok;
}

/* Sending a file would replace a tensor of its name, which would then be deleted. */
static bool check_names_are_free(struct import *im) {
    tensord_bundle *held = im->file_count ? tensord_list(im->client, im->session) : NULL;
    bool ok = held || !im->file_count;
    for (size_t i = 0; ok && i < im->file_count; i++)
        if (tensord_bundle_find(held, im->files[i]))
            ok = failure_set(
                &im->client->failure, FILE_FAILED,
                "the session already has a tensor '%.200s', which is the name of the model's external data",
                im->files[i]);
    tensord_bundle_destroy(held);
    return ok;
}

static bool send_all(struct import *im, const char *name, const char *dtype, FILE *file) {
    char query[32];
    for (; im->files_sent < im->file_count; im->files_sent++)
        if (!send_file(im, im->files[im->files_sent])) return false;
    snprintf(query, sizeof query, "as=%s", dtype ? dtype : "");
    return exchange_send(im->client,
                         &(struct exchange){"PUT", PROGRAM_ROUTE, im->session, name, dtype ? query : NULL,
                                            .body = {.file = file, .media_type = "application/onnx"},
                                            .is_upload = true});
}

/* The import's own failure matters more than one of these. */
static bool delete_files(struct import *im, bool ok) {
    struct failure earlier = im->client->failure;
    bool deleted = true;
    for (size_t i = 0; deleted && i < im->files_sent; i++)
        deleted = tensord_delete(im->client, im->session, im->files[i]);
    if (!ok) im->client->failure = earlier;
    return ok && deleted;
}

/* A pipe cannot be read twice, and has no folder. */
static bool survey(struct import *im, FILE *file) {
    struct stat about;
    if (fstat(fileno(file), &about)) return fail_to_read(im, im->path);
    if (!S_ISREG(about.st_mode)) return true;
    im->total = (uint64_t)about.st_size;
    return list_files(im, file) && measure_files(im) &&
           (!fseek(file, 0, SEEK_SET) || fail_to_read(im, im->path));
}

bool tensord_model_import(tensord_client *client, const char *session, const char *name, const char *path,
                          const char *dtype) {
    struct import im = {client, session, path, .progress = client->progress, client->progress_context};
    struct error err;
    if (!path) return failure_set(&client->failure, INVALID_CALL, "the path is NULL");
    if (dtype && !dtype_parse(dtype, &(enum dtype){0}, &err))
        return failure_set(&client->failure, INVALID_CALL, "%s", err.message);
    FILE *file = fopen(path, "rbe");
    if (!file) return fail_to_read(&im, path);
    tensord_set_progress(client, report_overall, &im);
    bool ok = survey(&im, file) && check_names_are_free(&im) && send_all(&im, name, dtype, file);
    tensord_set_progress(client, NULL, NULL);
    ok = delete_files(&im, ok);
    tensord_set_progress(client, im.progress, im.progress_context);
    fclose(file);
    arena_clear(&im.arena);
    return ok;
}
