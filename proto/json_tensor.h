/* Tensors in JSON: {"dtype", "shape", "data"}, or just the data. A complex element is a pair, [real,
 * imaginary]. */
#pragma once

#include "proto/charconv.h"
#include "proto/document.h"
#include "proto/text.h"

#define MAX_JSON_ELEMENTS ((int64_t)1 << 24) /* in one reply */
enum { MAX_JSON_ELEMENT_TEXT = 2 * (MAX_NUMBER_TEXT + 2) + 3 };

struct json_tensor {
    struct tensor_type type; /* the dtype is DT_NONE for untyped data */
    const struct span *data;
};

bool json_tensor_read(const struct document *document, json_t *value, struct json_tensor *tensor,
                      struct error *err);

/* The same, with the dtype that data has if it names none. */
bool json_tensor_read_as(const struct document *document, json_t *value, enum dtype implied,
                         struct json_tensor *tensor, struct error *err);

/* From the shape of some numbers to that of the complex elements that they are the parts of. */
bool json_shape_of_pairs(struct shape *shape, struct error *err);

/* What writing the data costs: its numbers, or for an empty tensor its lists. */
int64_t json_tensor_weight(const struct tensor_type *type);

/* Writes the object; with no "data" if `elements` is NULL. */
void json_tensor_write(struct text *out, const struct tensor_type *type, const void *elements);

/* Writes one element and returns its end. It needs MAX_JSON_ELEMENT_TEXT bytes. */
char *json_element_print(char *out, enum dtype dtype, const void *element);

/* Only the nested lists. */
void json_data_write(struct text *out, const struct tensor_type *type, const void *elements);
