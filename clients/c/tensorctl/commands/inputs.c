#include "clients/c/tensorctl/commands/inputs.h"

#include "clients/c/library/bundle.h"
#include "clients/c/tensorctl/base/files.h"
#include "proto/csv_matrix.h"
#include "proto/json_tensor.h"
#include "proto/npy.h"
#include "proto/safetensors.h"

#include <ctype.h>
#include <string.h>

/* Copies a file's elements into row-major order and little-endian bytes. */
static void arrange(char *out, const char *elements, const struct npy_header *header) {
    const struct shape *shape = &header->type.shape;
    size_t size = dtype_size(header->type.dtype);
    int64_t count = shape_count(shape);
    if (!header->fortran_order) memcpy(out, elements, tensor_type_bytes(&header->type));
    for (int64_t i = 0; header->fortran_order && i < count; i++) {
        int64_t from = 0;
        for (int64_t rest = i, axis = shape->rank; axis--; rest /= shape->dim[axis])
            from = from * shape->dim[axis] + rest % shape->dim[axis];
        memcpy(out + (size_t)i * size, elements + (size_t)from * size, size);
    }
    if (header->big_endian) npy_swap_bytes(out, (size_t)count, header->type.dtype);
}

static void add_npy(struct invocation *in, tensord_call *call, const char *name, const char *path,
                    const struct text *bytes) {
    struct npy_header header;
    struct error err = {.message = "it ends within its header"};
    size_t size;
    if (bytes->length < NPY_PREFIX || !npy_header_size(bytes->data, &size, &err) || size > bytes->length ||
        !npy_header_read(bytes->data, size, &header, &err))
        fail(STATUS_FILE, "%s: %s", path, err.message);
    if (bytes->length - size != tensor_type_bytes(&header.type))
        fail(STATUS_FILE, "%s has %zu bytes of data, but its dtype and shape need %zu", path,
             bytes->length - size, tensor_type_bytes(&header.type));
    char *data = invocation_array(in, bytes->length - size, 1);
    arrange(data, bytes->data + size, &header);
    struct tensord_tensor tensor = tensor_of_type(name, &header.type, data);
    tensord_call_add_tensor(call, &tensor);
}

static void add_safetensors(struct invocation *in, tensord_call *call, const char *name, const char *path,
                            struct text *bytes) {
    struct error err;
    tensord_bundle *bundle = bundle_take(bytes, BUNDLE_SAFETENSORS, &err);
    if (!bundle) fail(STATUS_FILE, "%s: %s", path, err.message);
    size_t count = tensord_bundle_count(bundle);
    if (name && count != 1)
        fail(STATUS_USAGE, "%s holds %zu tensors; write @%s alone to give each its own name", path, count,
             path);
    for (size_t i = 0; i < count; i++) {
        struct tensord_tensor tensor = *tensord_bundle_at(bundle, i);
        if (name) tensor.name = name;
        tensor.data = memcpy(invocation_array(in, tensor.bytes, 1), tensor.data, tensor.bytes);
        tensord_call_add_tensor(call, &tensor);
    }
    tensord_bundle_destroy(bundle);
}

/* It goes as untyped data, with all its digits, so that the program settles its dtype. */
static void add_csv(tensord_call *call, const char *name, const char *path, const struct text *bytes) {
    struct csv_matrix matrix;
    struct error err;
    if (!csv_matrix_read(bytes->data, bytes->length, &(struct csv_options){{DT_I64}, CSV_SKIP_HEADINGS},
                         &matrix, &err)) {
        free(matrix.elements);
        if (!csv_matrix_read(bytes->data, bytes->length, &(struct csv_options){{DT_F64}, CSV_SKIP_HEADINGS},
                             &matrix, &err))
            fail(STATUS_FILE, "%s: %s", path, err.message);
    }
    struct text json = {0};
    json_data_write(&json, &matrix.type, matrix.elements);
    tensord_call_add_json(call, name, string_of(&json));
    text_clear(&json);
    free(matrix.elements);
}

static void add_file(struct invocation *in, tensord_call *call, const char *name, const char *path) {
    struct text bytes = file_read(path);
    if (safetensors_has_magic(bytes.data, bytes.length))
        add_safetensors(in, call, name, path, &bytes);
    else if (!name)
        fail(STATUS_USAGE, "%s is not safetensors, so it needs a name, as in x=@%s", path, path);
    else if (npy_has_magic(bytes.data, bytes.length))
        add_npy(in, call, name, path, &bytes);
    else if (file_is_csv(path))
        add_csv(call, name, path, &bytes);
    else if (strlen(bytes.data) < bytes.length)
        fail(STATUS_FILE, "%s is not npy, safetensors or JSON in UTF-8", path);
    else
        tensord_call_add_json(call, name, bytes.data);
    text_clear(&bytes);
}

/* A bare word is a string: a stored tensor's name, a dtype or an op's mode. */
static void add_value(tensord_call *call, const char *name, const char *value) {
    static const char *const literals[][2] = {{"true", "true"},   {"True", "true"},        {"false", "false"},
                                              {"False", "false"}, {"null", "null"},        {"None", "null"},
                                              {"NaN", "NaN"},     {"Infinity", "Infinity"}};
    bool is_word = isalpha((unsigned char)*value) || *value == '_';
    for (size_t i = 0; is_word && i < COUNT(literals); i++)
        if (!strcmp(value, literals[i][0])) value = literals[i][1], is_word = false;
    struct text json = {0};
    text_printf(&json, is_word ? "\"%s\"" : "%s", value);
    tensord_call_add_json(call, name, string_of(&json));
    text_clear(&json);
}

/* DTYPE[SHAPE], in which either part may be missing. */
static void add_type(tensord_call *call, const char *name, const char *type) {
    const char *shape = type + strcspn(type, "[");
    struct text json = {0};
    text_put(&json, "{");
    if (shape > type)
        text_printf(&json, "\"dtype\":\"%.*s\"%s", (int)(shape - type), type, *shape ? "," : "");
    if (*shape) text_printf(&json, "\"shape\":%s", shape);
    text_put(&json, "}");
    tensord_call_add_json(call, name, string_of(&json));
    text_clear(&json);
}

static void add_input(struct invocation *in, tensord_call *call, const char *word, bool may_be_type) {
    if (*word == '@') return add_file(in, call, NULL, word + 1);
    const char *equals = strchr(word, '=');
    if (!equals || equals == word)
        fail(STATUS_USAGE, "'%.80s' is not NAME=VALUE; put quotes around a program or value that has spaces",
             word);
    const char *name = invocation_string(in, word, (size_t)(equals - word)), *value = equals + 1;
    if (*value == '@')
        add_file(in, call, name, value + 1);
    else if (may_be_type && isalpha((unsigned char)*value) && strchr(value, '['))
        add_type(call, name, value);
    else
        add_value(call, name, value);
}

void inputs_add(struct invocation *in, tensord_call *call) {
    for (const char *word; (word = take_word(in));) add_input(in, call, word, false);
}

void inputs_add_with_types(struct invocation *in, tensord_call *call) {
    for (const char *word; (word = take_word(in));) add_input(in, call, word, true);
}

void inputs_declare(struct invocation *in, tensord_call *call) {
    for (const char *word; (word = take_word(in));) {
        size_t name_length = strcspn(word, "=");
        const char *name = invocation_string(in, word, name_length),
                   *type = word + name_length + (word[name_length] == '=');
        if (*type == '{')
            tensord_call_add_json(call, name, type);
        else
            add_type(call, name, type);
    }
}
