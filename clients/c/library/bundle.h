/* From the bytes of a reply or a file to tensors. */
#pragma once

#include "clients/c/library/failure.h"
#include "proto/shape.h"

bool tensor_read_type(const struct tensord_tensor *tensor, struct tensor_type *type, struct error *err);
struct tensord_tensor tensor_of_type(const char *name, const struct tensor_type *type, const void *data);

/* Reads safetensors, or a JSON object of tensors with or without their data. Owns the bytes whatever the
 * result. */
tensord_bundle *bundle_take(struct text *bytes, struct error *err);
