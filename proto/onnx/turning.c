#include "proto/onnx/turning.h"

#include <string.h>

#define LARGEST_SLAB (128 * MIB)
#define SMALL_SLABS_AT_ONCE MIB
enum { BAND = 64 }; /* rows whose cache lines are all used before the next */

struct slab {
    size_t rows, columns, size, bytes;
};

static struct slab slab_of(const struct onnx_tensor *tensor, int axis) {
    const struct shape *shape = &tensor->type.shape;
    struct slab slab = {(size_t)shape->dim[axis], (size_t)shape_product(shape, axis + 1, shape->rank),
                        dtype_size(tensor->stored_dtype)};
    slab.bytes = slab.rows * slab.columns * slab.size;
    return slab;
}

void onnx_tensor_turn(struct onnx_tensor *tensor, int axis) {
    if (axis < 0) axis += (int)tensor->type.shape.rank;
    if (!tensor->stored_name || axis < 0 || axis >= tensor->type.shape.rank) return;
    struct slab slab = slab_of(tensor, axis);
    tensor->is_turned = slab.rows > 1 && slab.columns > 1 && slab.bytes <= LARGEST_SLAB;
    tensor->turned_axis = axis;
}

struct shape onnx_turned_shape(const struct onnx_tensor *tensor) {
    struct shape shape = tensor->type.shape;
    for (int axis = tensor->turned_axis; axis < shape.rank - 1; axis++) shape.dim[axis] = shape.dim[axis + 1];
    shape.dim[shape.rank - 1] = tensor->type.shape.dim[tensor->turned_axis];
    return shape;
}

size_t onnx_turning_bytes(const struct onnx_tensor *tensor) {
    return ROUND_UP(SMALL_SLABS_AT_ONCE, slab_of(tensor, tensor->turned_axis).bytes);
}

static inline void transpose(struct slab slab, size_t size, const char *from, char *to) {
    for (size_t first = 0; first < slab.rows; first += BAND)
        for (size_t column = 0; column < slab.columns; column++)
            for (size_t row = first; row < LESSER(first + BAND, slab.rows); row++)
                memcpy(to + (column * slab.rows + row) * size, from + (row * slab.columns + column) * size,
                       size);
}

void onnx_turn_elements(const struct onnx_tensor *tensor, const char *slabs, size_t bytes, char *turned) {
    struct slab slab = slab_of(tensor, tensor->turned_axis);
    for (size_t at = 0; at < bytes; at += slab.bytes)
        switch (slab.size) { /* a constant size makes each copy one instruction */
        case 1: transpose(slab, 1, slabs + at, turned + at); break;
        case 2: transpose(slab, 2, slabs + at, turned + at); break;
        case 4: transpose(slab, 4, slabs + at, turned + at); break;
        default: transpose(slab, slab.size, slabs + at, turned + at);
        }
}
