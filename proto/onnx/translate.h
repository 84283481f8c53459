/* A decoded ONNX model, spelt as a stored program. */
#pragma once

#include "proto/onnx/model.h"

#include <jansson.h>

/* Returns what a PUT of the program would hold, {"program", "inputs", "outputs"}, for the caller to release,
 * and marks the model's tensors that the text reads. `as` is the dtype of its floats, or DT_NONE.
 * NULL is ERR_UNSUPPORTED, which lists every lacking op, ERR_INVALID_REQUEST, ERR_TOO_LARGE or no memory. */
json_t *onnx_translate(struct onnx_model *model, const char *name, enum dtype as, struct error *err);
