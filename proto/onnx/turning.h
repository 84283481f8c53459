/* A weight may be stored with one of its axes moved to the end, if its op would otherwise do that in each
 * run. That transposes each *slab*: a matrix of that axis by those that follow it. */
#pragma once

#include "proto/onnx/model.h"

/* Marks it, unless that would move nothing, or a slab is too large to hold on the host. */
void onnx_tensor_turn(struct onnx_tensor *tensor, int axis);

/* The rest are for a tensor that is marked, and its elements as they are stored. */
struct shape onnx_turned_shape(const struct onnx_tensor *tensor);
size_t onnx_turning_bytes(const struct onnx_tensor *tensor); /* of the slabs to turn at a time */
void onnx_turn_elements(const struct onnx_tensor *tensor, const char *slabs, size_t bytes, char *turned);
