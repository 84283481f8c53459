#include "proto/npy.h"

#include <stdio.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
enum { MAGIC_SIZE = 6, DATA_ALIGNMENT = 64 };

bool npy_has_magic(const char *bytes, size_t length) {
    return length >= MAGIC_SIZE && !memcmp(bytes, MAGIC, MAGIC_SIZE);
}

static size_t length_field_size(const char *bytes) {
    return bytes[MAGIC_SIZE] == 1 ? 2 : 4;
}

bool npy_header_size(const char *bytes, size_t *size, struct error *err) {
    if (!npy_has_magic(bytes, NPY_PREFIX))
        return error_set(err, ERR_INVALID_REQUEST,
                         "the body is not an npy file; with curl, send it with -T or --data-binary, not -d");
    if (bytes[MAGIC_SIZE] < 1 || bytes[MAGIC_SIZE] > 3 || bytes[MAGIC_SIZE + 1])
        return error_set(err, ERR_INVALID_REQUEST,
                         "npy version %d.%d is not 1, 2 or 3; with curl, send files with -T or --data-binary",
                         bytes[MAGIC_SIZE], bytes[MAGIC_SIZE + 1]);
    uint32_t length = 0;
    memcpy(&length, bytes + MAGIC_SIZE + 2, length_field_size(bytes));
    *size = MAGIC_SIZE + 2 + length_field_size(bytes) + length;
    return (*size > NPY_PREFIX && length <= NPY_LONGEST_HEADER) ||
           error_set(err, ERR_INVALID_REQUEST, "the npy header claims a length of %u bytes", length);
}

/* The header is a Python dict. Returns where the value of a key starts, or `end`. */
static const char *value_of(const char *dict, const char *end, const char *key) {
    const char *at = memmem(dict, (size_t)(end - dict), key, strlen(key));
    if (!at) return end;
    at += strlen(key);
    at += at < end; /* the closing quote */
    while (at < end && (*at == ' ' || *at == ':')) at++;
    return at;
}

static bool spells(const char *text, size_t length, const char *word) {
    return word && strlen(word) == length && !memcmp(text, word, length);
}

/* NumPy writes f4, but it also reads float32 and f, and so other programs write those. */
static enum dtype dtype_of_code(const char *code, size_t length) {
    static const char *const letters[DT_COUNT] = {
        [DT_BOOL] = "?", [DT_I8] = "b",  [DT_I16] = "h", [DT_I32] = "i", [DT_I64] = "q",
        [DT_U8] = "B",   [DT_U16] = "H", [DT_U32] = "I", [DT_U64] = "Q", [DT_F16] = "e",
        [DT_F32] = "f",  [DT_F64] = "d", [DT_C64] = "F", [DT_C128] = "D"};
    for (enum dtype dtype = 0; dtype < DT_COUNT; dtype++)
        if (dtype_table[dtype].npy &&
            (spells(code, length, dtype_table[dtype].npy) || spells(code, length, dtype_name(dtype)) ||
             spells(code, length, letters[dtype])))
            return dtype;
    return DT_NONE;
}

static const char *describe_kind(char kind) {
    switch (kind) {
    case 'U':
    case 'S': return "holds strings; turn them into numbers, such as ids or uint8 bytes";
    case 'O':
        return "holds pickled Python objects, as a dict or a ragged list gives; save each array by itself, with a numeric dtype";
    case 'M':
    case 'm': return "holds dates or durations; convert them with astype('int64')";
    case 'c': return "holds complex numbers of another width than 64 or 128 bits; convert them with astype";
    case 'V': return "holds opaque bytes, as NumPy saves bfloat16; send that as safetensors or raw bytes";
    default: return "is not bool, an integer or a float of up to 64 bits; convert it with astype";
    }
}

static bool read_descr(const char *at, const char *end, struct npy_header *header, struct error *err) {
    if (*at == '[')
        return error_set(
            err, ERR_INVALID_REQUEST,
            "the npy holds a structured array, whose elements are records; save each field as an "
            "array of its own, as numpy.savez does");
    const char *code = at + 1,
               *close = *at == '\'' || *at == '"' ? memchr(code, *at, (size_t)(end - code)) : NULL;
    if (!close) return error_set(err, ERR_INVALID_REQUEST, "the npy descr must be a string, such as '<f4'");
    header->big_endian = *code == '>';
    code += *code && strchr("<>|=", *code);
    header->type.dtype = dtype_of_code(code, (size_t)(close - code));
    return header->type.dtype != DT_NONE ||
           error_set(err, ERR_INVALID_REQUEST, "the npy descr %.*s %s", (int)LESSER(close + 1 - at, 20), at,
                     describe_kind(*code));
}

bool npy_header_read(const char *bytes, size_t size, struct npy_header *header, struct error *err) {
    const char *dict = bytes + MAGIC_SIZE + 2 + length_field_size(bytes), *end = bytes + size;
    const char *descr = value_of(dict, end, "descr"), *order = value_of(dict, end, "fortran_order");
    const char *shape = value_of(dict, end, "shape"), *shape_end = memchr(shape, ')', (size_t)(end - shape));
    if (descr < end && !read_descr(descr, end, header, err)) return false;
    if (descr == end || end - order < 5 || !shape_end || *shape != '(' ||
        (memcmp(order, "True", 4) != 0 && memcmp(order, "False", 5) != 0))
        return error_set(err, ERR_INVALID_REQUEST, "the npy header must hold descr, fortran_order and shape");
    header->fortran_order = *order == 'T';
    return shape_parse(shape, (size_t)(shape_end + 1 - shape), &header->type.shape, err);
}

void npy_swap_bytes(char *elements, size_t count, enum dtype dtype) {
    size_t size = dtype_size(dtype_part(dtype));
    count *= dtype_part_count(dtype);
    for (char *element = elements; count--; element += size)
        for (size_t low = 0, high = size - 1; low < high; low++, high--) {
            char byte = element[low];
            element[low] = element[high];
            element[high] = byte;
        }
}

void npy_header_write(struct text *out, const struct tensor_type *type) {
    char dict[sizeof(struct shape_text) + 100];
    int length = sprintf(dict, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                         dtype_size(type->dtype) == 1 ? '|' : '<', dtype_table[type->dtype].npy);
    for (int axis = 0; axis < type->shape.rank; axis++)
        length += sprintf(dict + length, axis ? ", %lld" : "%lld", (long long)type->shape.dim[axis]);
    length += sprintf(dict + length, "%s), }", type->shape.rank == 1 ? "," : "");
    int prefix = MAGIC_SIZE + 4;
    uint16_t padded = (uint16_t)(ROUND_UP(prefix + length + 1, DATA_ALIGNMENT) - prefix);
    text_append(out, MAGIC "\x01\x00", MAGIC_SIZE + 2);
    text_append(out, &padded, sizeof padded);
    text_printf(out, "%-*s\n", padded - 1, dict);
}
