/* Decodes an ONNX file as its bytes come. The elements of large tensors, its weights, pass straight through
 * to a sink, and all else becomes the model. Nothing recurses, and time and memory are linear in the bytes.
 */
#pragma once

#include "proto/onnx/model.h"

struct onnx_sink {
    /* The next bytes of the latest weight, as its `type` has them. It gets no more than that type needs. */
    bool (*write)(struct onnx_sink *, const char *bytes, size_t length, struct error *);
};

struct onnx_decoder;

/* All of it is in the attempt's arena, and errors go to the attempt's. `length` is the file's, or -1. */
struct onnx_decoder *onnx_decoder_create(struct attempt *attempt, struct onnx_sink *sink, int64_t length);

/* Decodes a piece until it is used up, or until a weight begins. In that case `*weight` is set, with its
 * type, and the rest of the piece, even if empty, is to be offered again once the sink is ready. */
bool onnx_decode(struct onnx_decoder *decoder, const char **bytes, size_t *length,
                 struct onnx_tensor **weight);

/* As far as it has come. */
const struct onnx_model *onnx_decoder_model(const struct onnx_decoder *decoder);

/* After the last piece. It gives each tensor its stored name and dtype; `as` may be DT_NONE. Those that have
 * a `location` are still without elements, small or not. NULL with the error set. */
struct onnx_model *onnx_decoder_finish(struct onnx_decoder *decoder, const char *model_name, enum dtype as);

static inline enum dtype onnx_stored_dtype(enum dtype in_file, enum dtype as) {
    return as != DT_NONE && dtype_is_float(in_file) ? as : in_file;
}
