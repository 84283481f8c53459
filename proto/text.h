/* A growing run of bytes. Failure to grow is sticky, so a writer checks once, at the end. */
#pragma once

#include "proto/base.h"

#include <string.h>

struct text {
    char *data; /* NUL-terminated once anything was added */
    size_t length, capacity;
    bool failed;
};

char *text_grow(struct text *text, size_t bytes); /* the slow path of text_reserve */

/* Room for `bytes` more and a NUL, or NULL. The caller writes there and calls text_advance. */
static inline char *text_reserve(struct text *text, size_t bytes) {
    if (text->failed) return NULL;
    return bytes < text->capacity - text->length ? text->data + text->length : text_grow(text, bytes);
}

static inline void text_advance(struct text *text, size_t bytes) {
    text->length += bytes;
    text->data[text->length] = '\0';
}

static inline void text_append(struct text *text, const void *bytes, size_t length) {
    char *room = text_reserve(text, length);
    if (!room) return;
    if (length) memcpy(room, bytes, length);
    text_advance(text, length);
}

static inline void text_put(struct text *text, const char *string) {
    text_append(text, string, strlen(string));
}

void text_printf(struct text *text, const char *format, ...) PRINTF_LIKE(2);
void text_clear(struct text *text); /* frees the bytes */
