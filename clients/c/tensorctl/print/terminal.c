#include "clients/c/tensorctl/print/terminal.h"

#include "clients/c/tensorctl/exit.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static bool reorders_text(wchar_t c) {
    return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

int terminal_put_character(FILE *out, const char **text) {
    wchar_t c;
    size_t length = mbrtowc(&c, *text, strnlen(*text, 4), &(mbstate_t){0});
    bool is_valid = length >= 1 && length <= 4;
    int width = is_valid && !reorders_text(c) ? wcwidth(c) : -1;
    if (width >= 0) {
        if (out) fwrite(*text, 1, length, out);
    } else {
        char escape[16];
        width = is_valid ? snprintf(escape, sizeof escape, "\\u%04x", (unsigned)c)
                         : snprintf(escape, sizeof escape, "\\x%02x", (unsigned char)**text);
        if (out) fputs(escape, out);
    }
    *text += is_valid ? length : 1;
    return width;
}

size_t terminal_put(FILE *out, const char *text) {
    size_t width = 0;
    while (*text) width += (size_t)terminal_put_character(out, &text);
    return width;
}

void print_line(const char *format, ...) {
    char *line;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&line, format, args);
    va_end(args);
    if (length < 0) fail_memory();
    terminal_put(stdout, line);
    putchar('\n');
    free(line);
}

void print_json_take(json_t *value) {
    char *json =
        needed(json_dumps(needed(value), JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15)));
    print_line("%s", json);
    free(json);
    json_decref(value);
}

const char *const size_units[] = {"B", "KiB", "MiB", "GiB", "TiB"};

struct size_text size_format(double bytes) {
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < COUNT(size_units); unit++) bytes /= 1024;
    struct size_text out;
    snprintf(out.text, sizeof out.text, "%.*f %s", unit > 0, bytes, size_units[unit]);
    return out;
}
