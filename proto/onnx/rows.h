/* The table of ONNX ops. A row is a `def` of the program language, in one of the files of ops/.
 *
 * Its parameters are the op's inputs, in order, and then its attributes, by name and with their defaults.
 * `Softmax_12` serves the opsets up to 12, `Softmax` the rest, and `ms_Gelu` the domain com.microsoft. Other
 * names in lower case are helpers. Three parameters are special: `inputs` takes all inputs as a list,
 * `stream` numbers the node, and `outputs` says how many are wanted from an op that returns a list of them.
 *
 * Comments above it may say more of a parameter:
 *     # mode: a | b                           the values that are supported, which may be just None
 *     # last axis of w: 1                     how a weight is read fastest, so that it is stored that way
 *     # last axis of half b: -2 unless flag   the same for a large weight of 16-bit floats alone */
#pragma once

#include "proto/attempt.h"
#include "proto/text.h"

struct onnx_parameter {
    const char *name;
    const char *fallback; /* as it is written, or NULL */
};

struct onnx_row {
    const char *name;
    const char *text; /* with the comments above it */
    size_t op_length; /* of the name without its opset */
    int64_t last_opset;
    VECTOR(struct onnx_parameter) parameters;
    bool is_used;
};

typedef VECTOR(struct onnx_row) onnx_rows;

onnx_rows onnx_rows_read(struct attempt *attempt);

/* NULL if there is none. */
struct onnx_row *onnx_rows_find(const onnx_rows *rows, const char *op, int64_t opset);

/* Marks it as used, with all that it calls. */
void onnx_row_use(const onnx_rows *rows, struct onnx_row *row);

int onnx_row_parameter(const struct onnx_row *row, const char *name); /* its position, or -1 */

/* What a comment above it says of the subject, or NULL. */
const char *onnx_row_note(struct attempt *attempt, const struct onnx_row *row, const char *subject);
