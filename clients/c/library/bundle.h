/* From the bytes of a reply or a file to tensors. */
#pragma once

#include "clients/c/library/failure.h"
#include "proto/shape.h"

bool tensor_read_type(const struct tensord_tensor *tensor, struct tensor_type *type, struct error *err);
struct tensord_tensor tensor_of_type(const char *name, const struct tensor_type *type, const void *data);

enum bundle_form {
    BUNDLE_SAFETENSORS,
    BUNDLE_LIST, /* a JSON object of dtypes and shapes, without data */
};

/* Owns the bytes whatever the result. */
tensord_bundle *bundle_take(struct text *bytes, enum bundle_form form, struct error *err);
