/* The header of the safetensors format: a length, then JSON that places each tensor in the data after it. */
#pragma once

#include "proto/document.h"
#include "proto/text.h"

enum { SAFETENSORS_PREFIX = 9 }; /* enough to know the format and a header's size */

struct safetensors_entry {
    const char *name;
    struct tensor_type type;
    size_t offset; /* in the data */
};

struct safetensors_header {
    struct safetensors_entry *entries; /* in the order of their data, which they cover exactly */
    size_t count, data_bytes;
    json_t *metadata; /* strings by name, or NULL */
    struct document document;
    struct arena arena;
};

bool safetensors_has_magic(const char *bytes, size_t length);

/* From the first SAFETENSORS_PREFIX bytes: how many come before the data. */
bool safetensors_header_size(const char *bytes, size_t *size, struct error *err);

/* Keeps no pointer to `bytes`. Clear the header whatever the result. */
bool safetensors_header_read(const char *bytes, size_t size, struct safetensors_header *header,
                             struct error *err);

/* The same for a file of our own, whose names are unchecked and whose header may describe a full session. */
#define MAX_OWN_HEADER (64 * MIB)
bool safetensors_own_header_read(const char *bytes, size_t size, struct safetensors_header *header,
                                 struct error *err);
void safetensors_header_clear(struct safetensors_header *header);

/* Sets the offsets for data that follows in the entries' order. */
void safetensors_place_in_order(struct safetensors_entry *entries, size_t count);

/* No name needs an escape in JSON. `metadata` is a JSON object's text, or NULL. */
void safetensors_header_write(struct text *out, const struct safetensors_entry *entries, size_t count,
                              const char *metadata);
