#include "server/state/archive.h"

#include "proto/charconv.h"
#include "proto/safetensors.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A save has the lowest format that holds it, so that an earlier release opens all that it can keep whole. */
#define FORMAT_PLAIN "1"
#define FORMAT_WITH_BASE "2"
#define FORMAT_WITH_MODEL "3"
#define FORMAT_IN_DOUBLES "4"
#define WEIGHTS_ENTRY "@weights"   /* last: the names of the tensors that models own, each ending in NUL */
#define PROGRAM_PREFIX "@program/" /* no tensor's name has an @ */
#define BLOCK (4 * MIB)

/* Every file opens with this, after its length. The checksum is of the whole file with its own digits as
 * zeros. */
#define OPENING "{\"__metadata__\":{\"checksum\":\""
#define NO_CHECKSUM "0000000000000000"
enum { CHECKSUM_AT = sizeof(uint64_t) + sizeof OPENING - 1, CHECKSUM_DIGITS = sizeof NO_CHECKSUM - 1 };

struct stream {
    int fd;
    XXH64_state_t hash;
    char *block;
    struct arena arena;
    struct error *err;
};

static bool stream_open(struct stream *s, int fd, struct error *err) {
    *s = (struct stream){fd, .block = host_alloc(BLOCK), .err = err};
    XXH64_reset(&s->hash, 0);
    return s->block || error_no_memory(err);
}

static bool stream_close(struct stream *s, bool ok) {
    free(s->block);
    arena_clear(&s->arena);
    return ok;
}

static void print_checksum(const struct stream *s, char digits[CHECKSUM_DIGITS + 1]) {
    snprintf(digits, CHECKSUM_DIGITS + 1, "%016llx", (unsigned long long)XXH64_digest(&s->hash));
}

static bool put(struct stream *s, const char *bytes, size_t length) {
    XXH64_update(&s->hash, bytes, length);
    for (ssize_t done; length; bytes += done, length -= (size_t)done)
        if ((done = write(s->fd, bytes, length)) < 0)
            return error_set(s->err, ERR_STORAGE, "%s", strerror(errno));
    return true;
}

static bool take_unhashed(struct stream *s, char *bytes, size_t length) {
    for (ssize_t done; length; bytes += done, length -= (size_t)done)
        if ((done = read(s->fd, bytes, length)) <= 0)
            return error_set(s->err, ERR_STORAGE, "%s", done ? strerror(errno) : "the file is cut short");
    return true;
}

static bool take(struct stream *s, char *bytes, size_t length) {
    return take_unhashed(s, bytes, length) && XXH64_update(&s->hash, bytes, length) == XXH_OK;
}

static int wider_first(const void *a, const void *b) {
    const struct binding *first = a, *second = b;
    int by_width = (int)dtype_size(second->tensor->type.dtype) - (int)dtype_size(first->tensor->type.dtype);
    return by_width ? by_width : strcmp(first->name, second->name);
}

static size_t weight_list_length(const struct session_snapshot *snapshot) {
    size_t length = 0;
    for (size_t i = 0; i < snapshot->tensor_count; i++)
        if (snapshot->tensors[i].is_weight) length += strlen(snapshot->tensors[i].name) + 1;
    return length;
}

static const char *lowest_format(const struct session_snapshot *snapshot) {
    if (snapshot->settings.in_doubles) return FORMAT_IN_DOUBLES;
    if (weight_list_length(snapshot)) return FORMAT_WITH_MODEL;
    return *snapshot->base ? FORMAT_WITH_BASE : FORMAT_PLAIN;
}

static void write_metadata(struct text *out, const struct session_snapshot *snapshot) {
    char ttl[MAX_NUMBER_TEXT + 1];
    *print_double(ttl, snapshot->settings.ttl) = '\0';
    text_printf(out,
                "{\"checksum\":\"" NO_CHECKSUM
                "\",\"tensord_format\":\"%s\",\"ttl_seconds\":\"%s\",\"memory_limit\":\"%.0f\"",
                lowest_format(snapshot), ttl, snapshot->settings.memory_limit);
    if (snapshot->settings.in_doubles) text_put(out, ",\"default_float\":\"float64\"");
    if (*snapshot->base) text_printf(out, ",\"base\":\"%s\"", snapshot->base);
    text_put(out, snapshot->has_warning ? ",\"follows_unrestored\":\"1\"}" : "}");
}

static bool write_header(struct stream *s, const struct session_snapshot *snapshot) {
    size_t weight_list = weight_list_length(snapshot);
    size_t count = snapshot->tensor_count + snapshot->program_count + (weight_list > 0);
    struct safetensors_entry *entries = arena_array(&s->arena, count, sizeof *entries), *entry = entries;
    char(*names)[sizeof PROGRAM_PREFIX + MAX_LABEL] =
        arena_array(&s->arena, snapshot->program_count, sizeof *names);
    if (!entries || !names) return error_no_memory(s->err);
    for (size_t i = 0; i < snapshot->tensor_count; i++)
        *entry++ = (struct safetensors_entry){snapshot->tensors[i].name, snapshot->tensors[i].tensor->type};
    for (size_t i = 0; i < snapshot->program_count; i++) {
        snprintf(names[i], sizeof *names, PROGRAM_PREFIX "%s", snapshot->programs[i]->name);
        *entry++ =
            (struct safetensors_entry){names[i], {DT_U8, {1, {(int64_t)snapshot->programs[i]->length}}}};
    }
    if (weight_list) *entry = (struct safetensors_entry){WEIGHTS_ENTRY, {DT_U8, {1, {(int64_t)weight_list}}}};
    struct text header = {0}, metadata = {0};
    write_metadata(&metadata, snapshot);
    safetensors_place_in_order(entries, count);
    if (!metadata.failed) safetensors_header_write(&header, entries, count, metadata.data);
    bool ok = metadata.failed || header.failed ? error_no_memory(s->err) : put(s, header.data, header.length);
    text_clear(&metadata);
    text_clear(&header);
    return ok;
}

static bool write_tensor(struct stream *s, const struct tensor *tensor) {
    for (size_t done = 0, bytes = tensor_type_bytes(&tensor->type); done < bytes; done += BLOCK)
        if (!tensor_read(tensor, done, s->block, LESSER(BLOCK, bytes - done), s->err) ||
            !put(s, s->block, LESSER(BLOCK, bytes - done)))
            return false;
    return true;
}

bool archive_write(int fd, const struct session_snapshot *snapshot, struct error *err) {
    struct stream s;
    qsort(snapshot->tensors, snapshot->tensor_count, sizeof *snapshot->tensors,
          wider_first); /* so that all are aligned */
    bool ok = stream_open(&s, fd, err) && write_header(&s, snapshot);
    for (size_t i = 0; ok && i < snapshot->tensor_count; i++)
        ok = write_tensor(&s, snapshot->tensors[i].tensor);
    for (size_t i = 0; ok && i < snapshot->program_count; i++)
        ok = put(&s, snapshot->programs[i]->text, snapshot->programs[i]->length);
    for (size_t i = 0; ok && i < snapshot->tensor_count; i++)
        ok = !snapshot->tensors[i].is_weight ||
             put(&s, snapshot->tensors[i].name, strlen(snapshot->tensors[i].name) + 1);
    char checksum[CHECKSUM_DIGITS + 1];
    print_checksum(&s, checksum);
    if (ok && pwrite(fd, checksum, CHECKSUM_DIGITS, CHECKSUM_AT) != CHECKSUM_DIGITS)
        ok = error_set(err, ERR_STORAGE, "%s", strerror(errno));
    return stream_close(&s, ok);
}

static const char *metadata_text(const struct safetensors_header *header, const char *key) {
    const char *text = json_string_value(json_object_get(header->metadata, key));
    return text ? text : "";
}

static bool read_header(struct stream *s, struct safetensors_header *header) {
    struct stat file;
    uint64_t length;
    if (!take_unhashed(s, (char *)&length, sizeof length)) return false;
    if (fstat(s->fd, &file) || length > (uint64_t)file.st_size || length > MAX_OWN_HEADER ||
        length < CHECKSUM_AT + CHECKSUM_DIGITS)
        return error_set(s->err, ERR_STORAGE, "it does not open as a saved session does");
    size_t size = sizeof length + length;
    char *bytes = arena_array(&s->arena, size, 1);
    if (!bytes) return error_no_memory(s->err);
    memcpy(bytes, &length, sizeof length);
    if (!take_unhashed(s, bytes + sizeof length, length) ||
        !safetensors_own_header_read(bytes, size, header, s->err))
        return false;
    const char *format = metadata_text(header, "tensord_format");
    if (strcmp(format, FORMAT_PLAIN) != 0 && strcmp(format, FORMAT_WITH_BASE) != 0 &&
        strcmp(format, FORMAT_WITH_MODEL) != 0 && strcmp(format, FORMAT_IN_DOUBLES) != 0)
        return error_set(
            s->err, ERR_STORAGE,
            "its format is '%.20s', and this release reads " FORMAT_PLAIN " to " FORMAT_IN_DOUBLES, format);
    memset(bytes + CHECKSUM_AT, '0', CHECKSUM_DIGITS);
    XXH64_update(&s->hash, bytes, size);
    return (uint64_t)file.st_size == size + header->data_bytes ||
           error_set(s->err, ERR_STORAGE, "it has %lld bytes, but its header needs %zu",
                     (long long)file.st_size, size + header->data_bytes);
}

static bool read_program(struct stream *s, const struct safetensors_entry *entry, struct session *session) {
    size_t length = tensor_type_bytes(&entry->type);
    char *text = host_zalloc(length + 1, 1);
    bool ok =
        text ? take(s, text, length) && session_put_program(session, entry->name + strlen(PROGRAM_PREFIX),
                                                            text, &(bool){0}, s->err)
             : error_no_memory(s->err);
    free(text);
    return ok;
}

static bool read_tensor(struct stream *s, const struct safetensors_entry *entry, struct session *session) {
    struct charge charge = {tensor_type_bytes(&entry->type)};
    if (!name_check_tensor(entry->name, s->err) ||
        account_reserve(session->account, charge, s->err) != RESERVED)
        return false;
    struct binding binding = {entry->name, tensor_create_reserved(session->account, &entry->type, s->err)};
    bool ok = binding.tensor;
    for (size_t done = 0, bytes = tensor_type_bytes(&entry->type); ok && done < bytes; done += BLOCK)
        ok = take(s, s->block, LESSER(BLOCK, bytes - done)) &&
             tensor_write(binding.tensor, done, s->block, LESSER(BLOCK, bytes - done), s->err);
    ok = ok && session_commit(session, &binding, 1, s->err);
    tensor_release(binding.tensor);
    return ok;
}

static bool read_weight_list(struct stream *s, const struct safetensors_entry *entry,
                             struct session *session) {
    size_t length = tensor_type_bytes(&entry->type);
    char *names = arena_array(&s->arena, length + 1, 1);
    if (!names) return error_no_memory(s->err);
    if (!take(s, names, length)) return false;
    for (const char *name = names; name < names + length; name += strlen(name) + 1)
        if (!session_mark_weight(session, name))
            return error_set(s->err, ERR_STORAGE, "it lacks the weight '%.200s'", name);
    return true;
}

static bool read_entry(struct stream *s, const struct safetensors_entry *entry, struct session *session) {
    if (!strcmp(entry->name, WEIGHTS_ENTRY)) return read_weight_list(s, entry, session);
    return (strncmp(entry->name, PROGRAM_PREFIX, strlen(PROGRAM_PREFIX)) ? read_tensor
                                                                         : read_program)(s, entry, session);
}

bool archive_read(int fd, struct registry *registry, struct session *session, struct error *err) {
    struct stream s;
    struct safetensors_header header = {0};
    bool ok = stream_open(&s, fd, err) && read_header(&s, &header);
    const char *base = metadata_text(&header, "base");
    ok = ok && (!*base || registry_set_base(registry, session, base, err));
    for (const struct safetensors_entry *entry = header.entries; ok && entry < header.entries + header.count;
         entry++)
        ok = read_entry(&s, entry, session);
    char checksum[CHECKSUM_DIGITS + 1];
    print_checksum(&s, checksum);
    if (ok && strcmp(checksum, metadata_text(&header, "checksum")) != 0)
        ok = error_set(err, ERR_STORAGE, "its checksum does not match its contents");
    if (ok && *metadata_text(&header, "follows_unrestored")) session_set_warning(session, UNRESTORED_WARNING);
    /* Last, since a session may hold more than a limit that was lowered later. */
    if (ok)
        session_configure(
            session, (struct session_settings){strtod(metadata_text(&header, "ttl_seconds"), NULL),
                                               strtod(metadata_text(&header, "memory_limit"), NULL),
                                               !strcmp(metadata_text(&header, "default_float"), "float64")});
    safetensors_header_clear(&header);
    return stream_close(&s, ok);
}

uint64_t archive_stated_checksum(int fd) {
    char digits[CHECKSUM_DIGITS + 1] = "";
    return pread(fd, digits, CHECKSUM_DIGITS, CHECKSUM_AT) == CHECKSUM_DIGITS ? strtoull(digits, NULL, 16)
                                                                              : 0;
}
