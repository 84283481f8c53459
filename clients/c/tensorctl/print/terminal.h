/* Text from the daemon or from files is printed through here, so that it cannot command a terminal. Whatever
 * is not a visible character, line breaks included, appears as an escape such as \u001b. */
#pragma once

#include "proto/base.h"

#include <jansson.h>
#include <stdio.h>

/* Prints the character at *text and steps past it. Returns the columns that it takes. With `out` NULL, it
 * only measures. */
int terminal_put_character(FILE *out, const char **text);
size_t terminal_put(FILE *out, const char *text);

/* Each prints a line on stdout. */
void print_line(const char *format, ...) PRINTF_LIKE(1);
void print_json_take(json_t *value);

extern const char *const size_units[5];

struct size_text {
    char text[32];
};
struct size_text size_format(double bytes); /* "1.5 MiB" */
#define SIZE_TEXT(bytes) (size_format(bytes).text)
