#include "clients/c/tensorctl/base/files.h"

#include "proto/document.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BLOCK = 64 * KIB };

FILE *file_open(const char *path) {
    static bool stdin_taken;
    bool is_stdin = !strcmp(path, "-");
    if (is_stdin && stdin_taken) fail(STATUS_USAGE, "only one thing can come from stdin");
    stdin_taken |= is_stdin;
    FILE *file = is_stdin ? stdin : fopen(path, "rbe");
    struct stat about;
    if (!file || fstat(fileno(file), &about)) fail_file("read", path);
    if (S_ISDIR(about.st_mode)) errno = EISDIR, fail_file("read", path);
    return file;
}

struct text file_read(const char *path) {
    FILE *file = file_open(path);
    struct text bytes = {0};
    do text_advance(&bytes, fread(needed(text_reserve(&bytes, BLOCK)), 1, BLOCK, file));
    while (!feof(file) && !ferror(file));
    if (ferror(file)) fail_file("read", path);
    fclose(file);
    return bytes;
}

const char *file_read_text(struct invocation *in, const char *path) {
    struct text bytes = file_read(path);
    if (strlen(bytes.data) < bytes.length)
        fail(STATUS_FILE, "%s is binary or UTF-16; it must be UTF-8 text", path);
    const char *text = invocation_string(in, bytes.data, bytes.length);
    text_clear(&bytes);
    return skip_byte_order_mark(text);
}

bool file_is_csv(const char *path) {
    const char *ending = strrchr(path, '.');
    return ending && (!strcasecmp(ending, ".csv") || !strcasecmp(ending, ".tsv"));
}

const char *file_format(const struct invocation *in, const char *path) {
    static const struct {
        const char *ending, *format;
    } endings[] = {{".npy", "npy"},   {".npz", "npz"}, {".safetensors", "safetensors"},
                   {".json", "json"}, {".raw", "raw"}, {".bin", "raw"},
                   {".csv", "csv"}};
    const char *given = flag_text(in, FLAG_FORMAT), *ending = strrchr(path, '.');
    if (given) return given;
    for (size_t i = 0; ending && i < COUNT(endings); i++)
        if (!strcasecmp(ending, endings[i].ending)) return endings[i].format;
    if (flag_is_given(in, FLAG_ALL)) return "safetensors";
    fail(STATUS_USAGE,
         "'%s' does not end in .npy, .npz, .safetensors, .json, .csv, .raw or .bin; give --format", path);
}

static char target[PATH_MAX], draft[PATH_MAX + 32];
static volatile sig_atomic_t has_draft;

static void remove_draft(void) {
    if (has_draft) unlink(draft);
}

static void end_on_signal(int number) {
    remove_draft();
    raise(number);
}

static void remove_draft_at_any_end(void) {
    static const int signals[] = {SIGHUP, SIGINT, SIGTERM};
    at_quick_exit(remove_draft);
    signal(SIGXFSZ, SIG_IGN); /* the write fails instead */
    for (size_t i = 0; i < COUNT(signals); i++) {
        struct sigaction before;
        if (!sigaction(signals[i], NULL, &before) && before.sa_handler != SIG_IGN) /* as under nohup */
            sigaction(signals[i], &(struct sigaction){.sa_handler = end_on_signal, .sa_flags = SA_RESETHAND},
                      NULL);
    }
}

/* It lies beside the file that a link leads to, since only there can a rename replace that. */
static FILE *open_draft(const char *path, mode_t mode) {
    if (!realpath(path, target)) {
        if (errno != ENOENT) return NULL;
        snprintf(target, sizeof target, "%s", path);
    }
    const char *slash = strrchr(target, '/');
    snprintf(draft, sizeof draft, "%.*s.tensorctl-XXXXXX", slash ? (int)(slash + 1 - target) : 0, target);
    remove_draft_at_any_end();
    int descriptor = mkstemp(draft);
    has_draft = descriptor >= 0;
    if (!has_draft) return NULL;
    fchmod(descriptor, mode); /* some file systems have no modes */
    return fdopen(descriptor, "wb");
}

static FILE *open_path(const char *path) {
    struct stat about;
    if (!stat(path, &about)) {
        if (!S_ISREG(about.st_mode)) return fopen(path, "wbe");
        return access(path, W_OK) ? NULL : open_draft(path, about.st_mode & 0777);
    }
    mode_t mask = umask(0);
    umask(mask);
    return open_draft(path, 0666 & ~mask);
}

FILE *output_open(const char *path) {
    FILE *file = !strcmp(path, "-") || !strcmp(path, "/dev/stdout") ? stdout : open_path(path);
    if (!file) fail_file("write", path);
    if (isatty(fileno(file)))
        fail(STATUS_USAGE,
             "a file would garble the terminal; redirect it, or name no file to have it printed");
    return file;
}

void output_commit(FILE *file, const char *path) {
    if (fflush(file) || (has_draft && fsync(fileno(file))) || (file != stdout && fclose(file)) ||
        (has_draft && rename(draft, target)))
        fail_file("write", path);
    has_draft = false;
}
