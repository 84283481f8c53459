#include "proto/text.h"

#include "proto/host.h"

#include <stdarg.h>
#include <stdio.h>

char *text_grow(struct text *text, size_t bytes) {
    size_t needed = GREATER(text->length + bytes + 1, 256);
    size_t capacity = GREATER(needed, text->capacity + text->capacity / 2);
    char *data = host_resize(text->data, capacity);
    text->failed = !data;
    if (!data) return NULL;
    text->data = data;
    text->capacity = capacity;
    return data + text->length;
}

void text_printf(struct text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *room = text_reserve(text, length);
    if (!room) return;
    va_start(args, format);
    vsnprintf(room, length + 1, format, args);
    va_end(args);
    text_advance(text, length);
}

void text_clear(struct text *text) {
    free(text->data);
    *text = (struct text){0};
}
