/* From the bytes of a reply or a file to tensors. */
#pragma once

#include "clients/c/library/failure.h"
#include "proto/document.h"

bool tensor_read_type(const struct tensord_tensor *tensor, struct tensor_type *type, struct error *err);
struct tensord_tensor tensor_of_type(const char *name, const struct tensor_type *type, const void *data);

enum bundle_form {
    BUNDLE_SAFETENSORS,
    BUNDLE_LIST, /* a JSON object of dtypes and shapes, without data */
    BUNDLE_JSON, /* the same with data; a tensor that has none was only stored, and is left out */
};

/* Owns the bytes whatever the result. */
tensord_bundle *bundle_take(struct text *bytes, enum bundle_form form, struct error *err);

/* From a BUNDLE_JSON within a document, which it does not borrow from. */
tensord_bundle *bundle_of_json(const struct document *document, json_t *object, struct error *err);

bool bundle_equal(const tensord_bundle *a, const tensord_bundle *b); /* both with data */
