/* Shapes, and what a tensor is without its data. */
#pragma once

#include "proto/dtype.h"
#include "proto/text.h"

enum { MAX_RANK = 8 };

/* Sizes in bytes, and sums of a few of them, stay far from overflow below this. */
#define MAX_ELEMENTS ((int64_t)1 << 56)

struct shape {
    int64_t rank;
    int64_t dim[MAX_RANK];
};

struct tensor_type {
    enum dtype dtype;
    struct shape shape;
};

/* No negative extent, and the product of the others than zero is within MAX_ELEMENTS.
 * Everything below expects a valid shape. */
bool shape_valid(const struct shape *shape);

/* shape_valid, as an ERR_INVALID_REQUEST. */
bool shape_check(const struct shape *shape, struct error *err);

int64_t shape_product(const struct shape *shape, int64_t first_axis, int64_t end_axis);
bool shape_equal(const struct shape *a, const struct shape *b);

/* NumPy's broadcast of two shapes, which may not be valid; false if they do not fit together. */
bool shape_broadcast(const struct shape *a, const struct shape *b, struct shape *both);

static inline int64_t shape_count(const struct shape *shape) {
    return shape_product(shape, 0, shape->rank);
}

/* The first axis whose extent is not 1, or else the last. A tensor that grows along it grows at its end. */
static inline int shape_outer_axis(const struct shape *shape) {
    int axis = 0;
    while (axis < shape->rank - 1 && shape->dim[axis] == 1) axis++;
    return axis;
}

static inline size_t tensor_type_bytes(const struct tensor_type *type) {
    return (size_t)shape_count(&type->shape) * dtype_size(type->dtype);
}

struct shape_text {
    char text[MAX_RANK * 21 + 3];
};
struct shape_text shape_format(const struct shape *shape); /* "[2,3]" */
#define SHAPE_TEXT(shape) (shape_format(shape).text)

/* For people: "[2, 3]", and "int8 [2, 3]". */
void shape_print(struct text *out, const struct shape *shape);
void tensor_type_print(struct text *out, const struct tensor_type *type);

/* Reads "2,3", with or without brackets and spaces; an empty list is rank 0. */
bool shape_parse(const char *text, size_t length, struct shape *shape, struct error *err);
