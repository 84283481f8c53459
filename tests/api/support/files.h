/* npy and safetensors files, written from their specifications rather than with the daemon's own code. */
#pragma once

#include "proto/text.h"

/* `shape` is Python's, as in "(2, 3)". */
struct text npy_file(int version, const char *descr, bool fortran_order, const char *shape, const void *data,
                     size_t bytes);

/* `header` is quoted as an exchange's body is. */
struct text safetensors_file(const char *header, const void *data, size_t bytes);

/* An ONNX model whose output y is the sum of two int8 weights: one that streams, and one that is small. */
struct text onnx_file(void);
