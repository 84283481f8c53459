#include "proto/json_tensor.h"

#include "proto/fraction.h"
#include "proto/half.h"

#include <math.h>
#include <stdatomic.h>

#define LARGEST_KNOWN_HALF 1e9F /* below which a text has at most 14 characters */

bool json_shape_of_pairs(struct shape *shape, struct error *err) {
    int64_t last = shape->rank ? shape->dim[shape->rank - 1] : 1;
    shape->rank -= last == 2;
    return last == 2 || !last ||
           error_set(err, ERR_INVALID_REQUEST,
                     "each complex number must be a pair, as in [[1, 0], [0, -1]], but the data has shape %s",
                     SHAPE_TEXT(shape));
}

static bool read_data(const struct document *document, const json_t *value, struct json_tensor *tensor,
                      struct error *err) {
    tensor->data = document_span(document, value);
    if (!tensor->data) {
        while (json_is_array(value)) { /* down to the first thing that is not data */
            size_t i = 0;
            while (json_is_integer(json_array_get(value, i))) i++;
            value = json_array_get(value, i);
        }
        if (json_is_string(value))
            return error_set(err, ERR_INVALID_REQUEST,
                             "tensor data holds the string \"%.40s\"; write numbers without quotes",
                             json_string_value(value));
        return error_set(err, ERR_INVALID_REQUEST,
                         "tensor data must be a number or nested lists of numbers, not %s",
                         json_is_object(value) ? "an object" : "null");
    }
    tensor->type.shape = tensor->data->shape;
    if (!dtype_is_complex(tensor->type.dtype)) return span_check(tensor->data, err);
    return tensor->data->defect == SPAN_DEEP_PAIRS ||
           (span_check(tensor->data, err) && json_shape_of_pairs(&tensor->type.shape, err));
}

/* Flat data fills any shape of its size. Nested data must have the shape, as far as empty lists show it. */
static bool fills(const struct shape *data, const struct shape *shape) {
    if (shape_count(data) != shape_count(shape)) return false;
    struct shape shown = *shape;
    if (!shape_count(shape)) shown.rank = LESSER(shape->rank, data->rank);
    return data->rank <= 1 || shape_equal(data, &shown);
}

bool json_tensor_read_as(const struct document *document, json_t *value, enum dtype implied,
                         struct json_tensor *tensor, struct error *err) {
    static const char *const keys[] = {"dtype", "shape", "data", NULL};
    tensor->type.dtype = implied;
    if (!json_is_object(value)) return read_data(document, value, tensor, err);
    if (!document_check_keys(value, keys, ERR_INVALID_REQUEST, err)) return false;

    json_t *dtype = json_object_get(value, "dtype"), *shape = json_object_get(value, "shape");
    json_t *data = json_object_get(value, "data");
    if (!data) return error_set(err, ERR_INVALID_REQUEST, "a tensor needs \"data\"");
    if (dtype && !json_is_null(dtype)) {
        const char *name = document_string(dtype);
        if (!name) return error_set(err, ERR_INVALID_REQUEST, "dtype must be a string, such as \"float32\"");
        if (!dtype_parse(name, &tensor->type.dtype, err)) return false;
    }
    if (!read_data(document, data, tensor, err)) return false;
    if (!shape || json_is_null(shape)) return true;
    struct shape shown = tensor->type.shape;
    if (!document_shape(document, shape, &tensor->type.shape, err) || !shape_check(&tensor->type.shape, err))
        return false;
    return fills(&shown, &tensor->type.shape) ||
           error_set(err, ERR_INVALID_REQUEST, "data of shape %s does not fill the shape %s",
                     SHAPE_TEXT(&shown), SHAPE_TEXT(&tensor->type.shape));
}

bool json_tensor_read(const struct document *document, json_t *value, struct json_tensor *tensor,
                      struct error *err) {
    return json_tensor_read_as(document, value, DT_NONE, tensor, err);
}

int64_t json_tensor_weight(const struct tensor_type *type) {
    int64_t weight = (int64_t)dtype_part_count(type->dtype);
    for (int i = 0; i < type->shape.rank && type->shape.dim[i]; i++) weight *= type->shape.dim[i];
    return weight;
}

static char *print_real(char *out, double value, bool is_double) {
    if (!isfinite(value))
        return stpcpy(out, isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
    char *end = is_double ? print_double(out, value) : print_float(out, (float)value);
    for (const char *c = out; c < end; c++)
        if (*c == '.' || *c == 'e') return end;
    return stpcpy(end, ".0"); /* so that clients read a float, and a zero keeps its sign */
}

/* Finding a float's shortest digits is half the work of an embedding's reply, and a half type has few values.
 * So each magnitude's text is kept, with its length in the last byte. Threads that race store the same words.
 */
static char *print_half(char *out, enum dtype dtype, uint16_t bits) {
    enum { SIGN = 0x8000, WORDS = 2 };
    static _Atomic uint64_t known[2][SIGN][WORDS];
    _Atomic uint64_t *entry = known[dtype == DT_BF16][bits % SIGN];
    float value = dtype == DT_BF16 ? bfloat16_widen(bits) : float16_widen(bits);
    if (!(fabsf(value) < LARGEST_KNOWN_HALF)) return print_real(out, value, false);
    union {
        uint64_t words[WORDS];
        char text[MAX_NUMBER_TEXT];
    } is = {{entry[0], entry[1]}};
    char *length = &is.text[sizeof is.words - 1];
    if (!is.words[0] || !is.words[1]) {
        memset(&is, 0, sizeof is);
        *length = (char)(print_real(is.text, fabsf(value), false) - is.text);
        for (int i = 0; i < WORDS; i++) entry[i] = is.words[i];
    }
    *out = '-';
    out += bits / SIGN;
    return (char *)memcpy(out, is.text, sizeof is.words) + *length;
}

char *json_element_print(char *out, enum dtype dtype, const void *element) {
    if (dtype == DT_F16 || dtype == DT_BF16) {
        uint16_t bits;
        memcpy(&bits, element, sizeof bits);
        return print_half(out, dtype, bits);
    }
    if (dtype == DT_F32) {
        float value;
        memcpy(&value, element, sizeof value);
        char *end = fraction_print(out, value);
        return end ? end : print_real(out, value, false);
    }
    struct number number = number_load(dtype, element);
    switch (dtype_table[dtype].kind) {
    case KIND_BOOL: return stpcpy(out, number.whole ? "true" : "false");
    case KIND_SIGNED: return print_int64(out, (int64_t)number.whole);
    case KIND_UNSIGNED: return print_uint64(out, (uint64_t)number.whole);
    case KIND_COMPLEX:
        out = print_real(stpcpy(out, "["), number.real, dtype == DT_C128);
        return stpcpy(print_real(stpcpy(out, ","), number.imaginary, dtype == DT_C128), "]");
    default: return print_real(out, number.real, dtype == DT_F64);
    }
}

static inline const char *write_element(struct text *out, enum dtype dtype, const char *element) {
    char *room = text_reserve(out, MAX_JSON_ELEMENT_TEXT);
    if (room) text_advance(out, (size_t)(json_element_print(room, dtype, element) - room));
    return element + dtype_size(dtype);
}

/* Returns the element after the last that it wrote. */
static const char *write_data(struct text *out, const struct tensor_type *type, int axis,
                              const char *element) {
    if (axis == type->shape.rank) return write_element(out, type->dtype, element);
    bool is_last = axis + 1 == type->shape.rank;
    text_append(out, "[", 1);
    for (int64_t i = 0; i < type->shape.dim[axis]; i++) {
        if (i) text_append(out, ",", 1);
        element =
            is_last ? write_element(out, type->dtype, element) : write_data(out, type, axis + 1, element);
    }
    text_append(out, "]", 1);
    return element;
}

void json_data_write(struct text *out, const struct tensor_type *type, const void *elements) {
    write_data(out, type, 0, elements);
}

void json_tensor_write(struct text *out, const struct tensor_type *type, const void *elements) {
    text_put(out, "{\"dtype\":\"");
    text_put(out, dtype_name(type->dtype));
    text_put(out, "\",\"shape\":");
    text_put(out, SHAPE_TEXT(&type->shape));
    if (elements) {
        text_put(out, ",\"data\":");
        write_data(out, type, 0, elements);
    }
    text_put(out, "}");
}
