#include "tests/api/support/files.h"

#include "tests/api/support/exchange.h"

static void put_framed(struct text *file, size_t length_bytes, struct text *header, const void *data,
                       size_t bytes) {
    for (size_t i = 0; i < length_bytes; i++)
        text_append(file, &(uint8_t){(uint8_t)(header->length >> 8 * i)}, 1);
    text_append(file, header->data, header->length);
    text_append(file, data, bytes);
    text_clear(header);
}

struct text npy_file(int version, const char *descr, bool fortran_order, const char *shape, const void *data,
                     size_t bytes) {
    struct text file = {0}, header = {0};
    size_t length_bytes = version == 1 ? 2 : 4;
    text_put(&file, "\x93NUMPY");
    text_append(&file, (char[]){(char)version, 0}, 2);
    text_printf(&header, "{'descr': '%s', 'fortran_order': %s, 'shape': %s, }", descr,
                fortran_order ? "True" : "False", shape);
    while ((file.length + length_bytes + header.length + 1) % 64) text_put(&header, " ");
    text_put(&header, "\n");
    put_framed(&file, length_bytes, &header, data, bytes);
    return file;
}

struct text safetensors_file(const char *header, const void *data, size_t bytes) {
    struct text file = {0}, json = {0};
    put_unquoted(&json, header);
    put_framed(&file, 8, &json, data, bytes);
    return file;
}

/* Takes the contents, which are shorter than 16 KiB. */
static void put_message(struct text *out, int field, struct text contents) {
    text_printf(out, "%c%c%c", field << 3 | 2, (int)(contents.length & 127) | 128,
                (int)(contents.length >> 7));
    text_append(out, contents.data, contents.length);
    text_clear(&contents);
}

static struct text onnx_weight(char name, int count) {
    struct text tensor = {0}, elements = {0};
    text_printf(&tensor, "\x08%c%c\x10\x03\x42\x01%c", (count & 127) | 128, count >> 7, name);
    text_printf(&elements, "%*s", count, "");
    put_message(&tensor, 9, elements);
    return tensor;
}

struct text onnx_file(void) {
    struct text model = {0}, graph = {0};
    text_put(&graph, "\n\016\n\1a\n\1b\022\1y\042\3Add"); /* its node */
    put_message(&graph, 5, onnx_weight('a', 2000));
    put_message(&graph, 5, onnx_weight('b', 1));
    text_put(&graph, "\142\3\n\1y");            /* its output */
    text_put(&model, "\010\010\102\2\020\021"); /* the versions of the format and the opset */
    put_message(&model, 7, graph);
    return model;
}
