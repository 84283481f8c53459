/* A bundle's dtypes were checked when it was read, but its names may hold anything. */
#include "clients/c/tensorctl/print/tensors.h"

#include "clients/c/library/bundle.h"
#include "clients/c/tensorctl/print/element.h"
#include "clients/c/tensorctl/print/line.h"
#include "clients/c/tensorctl/print/table.h"
#include "proto/json_tensor.h"

#include <math.h>

static struct tensor_type type_of(const struct tensord_tensor *tensor) {
    struct tensor_type type;
    struct error err;
    if (!tensor_read_type(tensor, &type, &err)) fail(STATUS_BROKEN, "%s", err.message);
    return type;
}

struct tensor_style tensors_style(const struct invocation *in) {
    return (struct tensor_style){
        flag_is_given(in, FLAG_JSON),
        .array = {flag_count(in, FLAG_PRECISION, 8, 0, MAX_PRECISION), flag_is_given(in, FLAG_FULL)}};
}

/* In printable ASCII. JSON itself lets DEL through. */
static void put_name(struct text *json, const char *name) {
    json_t *string = needed(json_string(name));
    char *escaped = needed(json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII));
    for (const char *c = escaped; *c; c++) text_printf(json, *c == '\x7f' ? "\\u%04x" : "%c", *c);
    free(escaped);
    json_decref(string);
}

void tensors_print_json(const tensord_bundle *bundle) {
    const struct tensord_tensor *tensor;
    struct text json = {0};
    text_put(&json, "{");
    for (size_t i = 0; (tensor = tensord_bundle_at(bundle, i)); i++) {
        struct tensor_type type = type_of(tensor);
        if (tensor->data && !tensor->bytes && json_tensor_weight(&type) > MAX_JSON_ELEMENTS)
            fail(STATUS_REFUSED, "%s is empty, but has too many rows for JSON", tensor->name);
        text_put(&json, i ? "," : "");
        put_name(&json, tensor->name);
        text_put(&json, ":");
        json_tensor_write(&json, &type, tensor->data);
    }
    text_put(&json, "}");
    puts(string_of(&json));
    text_clear(&json);
}

void tensors_print(const tensord_bundle *bundle, const struct tensor_style *style) {
    if (style->json) {
        tensors_print_json(bundle);
        return;
    }
    const struct tensord_tensor *tensor;
    for (size_t i = 0; (tensor = tensord_bundle_at(bundle, i)); i++) {
        struct tensor_type type = type_of(tensor);
        if (style->always_named || tensord_bundle_count(bundle) > 1)
            print_line("%s: %s %s", tensor->name, tensor->dtype, SHAPE_TEXT(&type.shape));
        array_print(&type, tensor->data, &style->array);
    }
}

struct text tensors_in_brief(const tensord_bundle *bundle) {
    struct text brief = {0};
    const struct tensord_tensor *tensor;
    for (size_t i = 0; (tensor = tensord_bundle_at(bundle, i)); i++) {
        struct tensor_type type = type_of(tensor);
        char value[MAX_ELEMENT_TEXT];
        text_printf(&brief, "%s%s=", i ? " " : "", tensor->name);
        if (tensor->rank) {
            text_printf(&brief, "%s%s", tensor->dtype, SHAPE_TEXT(&type.shape));
        } else {
            element_write_alone(value, type.dtype, tensor->data);
            text_put(&brief, value);
        }
    }
    return brief;
}

double tensors_scalar_value(const struct tensord_tensor *scalar) {
    enum dtype dtype = type_of(scalar).dtype;
    struct number number = number_load(dtype, scalar->data);
    if (dtype_is_complex(dtype)) return hypot(number.real, number.imaginary);
    return dtype_is_float(dtype) ? number.real : (double)number.whole;
}

static bool has_only_scalars(const tensord_bundle *bundle) {
    for (size_t i = 0; i < tensord_bundle_count(bundle); i++)
        if (tensord_bundle_at(bundle, i)->rank) return false;
    return true;
}

void tensors_print_yield(const tensord_bundle *bundle, const struct tensor_style *style) {
    if (style->json || !has_only_scalars(bundle)) {
        tensors_print(bundle, &(struct tensor_style){style->json, .always_named = true, style->array});
        return;
    }
    struct text line = tensors_in_brief(bundle);
    print_line("%s", string_of(&line));
    text_clear(&line);
}

void tensors_print_list(const tensord_bundle *bundle) {
    struct columns table = {"lllr"};
    const struct tensord_tensor *tensor;
    columns_add_row(&table, (const char *[]){"NAME", "DTYPE", "SHAPE", "SIZE"});
    for (size_t i = 0; (tensor = tensord_bundle_at(bundle, i)); i++) {
        struct tensor_type type = type_of(tensor);
        columns_add_row(&table, (const char *[]){tensor->name, tensor->dtype, SHAPE_TEXT(&type.shape),
                                                 SIZE_TEXT((double)tensor->bytes)});
    }
    columns_finish(&table);
}
