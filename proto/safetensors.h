/* The header of the safetensors format: a length, then JSON that places each tensor in the data after it. */
#pragma once

#include "proto/document.h"
#include "proto/float8.h"
#include "proto/text.h"

enum { SAFETENSORS_PREFIX = 9 }; /* enough to know the format and a header's size */

struct safetensors_entry {
    const char *name;
    struct tensor_type type;
    size_t offset;               /* in the data */
    const struct float8 *float8; /* if set, what the elements are; the dtype is then uint8 */
};

struct safetensors_header {
    struct safetensors_entry *entries; /* in the order of their data */
    size_t count, data_bytes;
    json_t *metadata; /* strings by name, or NULL */
    struct document document;
    struct arena arena;
};

bool safetensors_has_magic(const char *bytes, size_t length);

/* From the first SAFETENSORS_PREFIX bytes: how many come before the data. */
bool safetensors_header_size(const char *bytes, size_t *size, struct error *err);

/* Keeps no pointer to `bytes`. Clear the header whatever the result. The entries cover the data exactly,
 * except that those of a saved session that are no tensors, such as its programs, are left out. Names may
 * be any, as those of inputs are. */
bool safetensors_header_read(const char *bytes, size_t size, struct meter *meter,
                             struct safetensors_header *header, struct error *err);

/* The same for a file of our own, with every entry. */
#define MAX_OWN_HEADER MAX_BUNDLE_STRUCTURE
bool safetensors_own_header_read(const char *bytes, size_t size, struct safetensors_header *header,
                                 struct error *err);
void safetensors_header_clear(struct safetensors_header *header);

/* Sets the offsets for data that follows in the entries' order. */
void safetensors_place_in_order(struct safetensors_entry *entries, size_t count);

/* `metadata` is a JSON object's text, or NULL. */
void safetensors_header_write(struct text *out, const struct safetensors_entry *entries, size_t count,
                              const char *metadata);
