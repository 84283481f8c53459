/* Names, numbers and constants as the program language writes them. */
#include "proto/charconv.h"
#include "proto/lexer.h"
#include "proto/number.h"
#include "proto/onnx/translation.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MOST_WRITTEN = 16 }; /* elements of a constant that is not stored */
#define MOST_MEMORY                                                                         \
    (256 * MIB) /* functions that call functions can name far more text than the file holds \
                 */

static void check_memory(struct translation *t, size_t more) {
    if (t->attempt.arena->bytes + t->body.length + more > MOST_MEMORY)
        attempt_fail(&t->attempt, ERR_TOO_LARGE, "the model's graph is too large to be written as a program");
}

static char *room_for(struct translation *t, size_t length) {
    check_memory(t, length);
    return TRANSLATION_ARRAY(t, length + 1, char);
}

static const char *spell_list(struct translation *t, const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    size_t length = (size_t)vsnprintf(NULL, 0, format, again);
    va_end(again);
    char *text = room_for(t, length);
    vsnprintf(text, length + 1, format, args);
    return text;
}

const char *spell(struct translation *t, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *text = spell_list(t, format, args);
    va_end(args);
    return text;
}

void write_line(struct translation *t, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *line = spell_list(t, format, args);
    va_end(args);
    text_printf(&t->body, "%*s%s\n", 4 * t->indent, "", line);
}

static bool is_bare(const char *name) {
    static const char *const literals[] = {"True", "False", "None", "true", "false", "null"};
    for (size_t i = 0; i < COUNT(literals); i++)
        if (!strcmp(name, literals[i])) return false;
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_') return false;
    return !isdigit((unsigned char)*name) &&
           !lexer_is_keyword(&(struct token){.text = name, .length = strlen(name)});
}

const char *spell_name(struct translation *t, const char *name) {
    if (is_bare(name)) return name;
    char *text = room_for(t, 2 * strlen(name) + 2), *end = text;
    for (*end++ = '`'; *name; *end++ = *name++)
        if (*name == '`') *end++ = '`';
    *end = '`';
    return text;
}

static const char *spell_float(struct translation *t, double number, bool is_double) {
    if (!isfinite(number)) return isnan(number) ? "nan" : number < 0 ? "-inf" : "inf";
    char text[MAX_NUMBER_TEXT + 1];
    *(is_double ? print_double(text, number) : print_float(text, (float)number)) = '\0';
    return spell(t, "%s%s", text, strpbrk(text, ".e") ? "" : ".0");
}

const char *spell_real(struct translation *t, float number) {
    return spell_float(t, number, false);
}

const char *spell_items(struct translation *t, const char *const *items, int count) {
    size_t length = 0;
    for (int i = 0; i < count; i++) check_memory(t, length += strlen(items[i]) + 2);
    char *text = room_for(t, length), *end = text;
    for (int i = 0; i < count; i++) end = stpcpy(stpcpy(end, i ? ", " : ""), items[i]);
    return text;
}

static enum dtype converted(const struct translation *t, enum dtype dtype) {
    return t->as != DT_NONE && !t->keeps_precision && dtype_is_float(dtype) ? t->as : dtype;
}

enum dtype spell_dtype(struct translation *t, int64_t data_type) {
    if (onnx_dtype(data_type) == DT_NONE)
        refuse_lacking(
            t, "there is no dtype like %s; bools, integers of 8 to 64 bits and floats of 16 to 64 work",
            onnx_data_type_name(data_type));
    return converted(t, onnx_dtype(data_type));
}

static const char *spell_element(struct translation *t, const struct onnx_tensor *tensor, int64_t at,
                                 enum dtype as) {
    enum dtype own = tensor->type.dtype;
    struct number number = number_load(own, (const char *)tensor->elements + (size_t)at * dtype_size(own));
    if (own == DT_BOOL) return number.whole ? "True" : "False";
    if (!dtype_is_float(own))
        return number.whole < 0 ? spell(t, "%lld", (long long)number.whole)
                                : spell(t, "%llu", (unsigned long long)number.whole);
    double most = as == DT_F16 ? LARGEST_HALF : as == DT_BF16 ? 0x1.fep127 : INFINITY;
    bool is_beyond = isfinite(number.real) && fabs(number.real) > most;
    return spell_float(t, is_beyond ? copysign(most, number.real) : number.real, own == DT_F64);
}

static const char *spell_elements(struct translation *t, const struct onnx_tensor *tensor, enum dtype as) {
    int count = (int)shape_count(&tensor->type.shape);
    const char **items = TRANSLATION_ARRAY(t, count, const char *);
    for (int i = 0; i < count; i++) items[i] = spell_element(t, tensor, i, as);
    return tensor->type.shape.rank ? spell(t, "[%s]", spell_items(t, items, count)) : *items;
}

static const char *spell_shape(struct translation *t, const struct shape *shape) {
    const char *extents[MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++)
        extents[axis] = spell(t, "%lld", (long long)shape->dim[axis]);
    return spell(t, "[%s]", spell_items(t, extents, (int)shape->rank));
}

/* The host knows what the text holds, so only that can go into a shape without a stop. */
const char *spell_binding(struct translation *t, struct binding binding) {
    struct onnx_tensor *tensor = binding.constant;
    if (binding.has_own_floats && !t->keeps_precision)
        return spell(t, "%s(%s, \"%s\")", spell_helper(t, "floats_as"), binding.spelling, dtype_name(t->as));
    if (!tensor) return binding.spelling;
    const struct shape *shape = &tensor->type.shape;
    enum dtype dtype = converted(t, tensor->type.dtype);
    int64_t count = shape_count(shape);
    if (!count) return spell(t, "zeros(%s, \"%s\")", spell_shape(t, shape), dtype_name(dtype));
    bool is_data = binding.is_weight && count > 1 && dtype != DT_I64 && dtype != DT_I32;
    if (tensor->stored_name && (count > MOST_WRITTEN || (is_data && !t->keeps_precision))) {
        tensor->is_wanted = true;
        const char *name = spell_name(t, tensor->stored_name);
        return tensor->is_turned
                   ? spell(t, "%s(%s, -1, %d)", spell_helper(t, "moved"), name, tensor->turned_axis)
                   : name;
    }
    const char *flat = spell(t, "%s(%s)", spell_helper(t, dtype == DT_BOOL ? "bools" : dtype_name(dtype)),
                             spell_elements(t, tensor, dtype));
    return shape->rank < 2 ? flat : spell(t, "reshape(%s, %s)", flat, spell_shape(t, shape));
}

const char *spell_setting(struct translation *t, struct binding binding) {
    const struct onnx_tensor *tensor = binding.constant;
    binding.has_own_floats = false;
    return tensor && tensor->elements && tensor->type.shape.rank < 2
               ? spell_elements(t, tensor, tensor->type.dtype)
               : spell_binding(t, binding);
}

const char *spell_value(struct translation *t, const char *name) {
    return spell_binding(t, scope_find(t, name));
}

const char *spell_helper(struct translation *t, const char *name) {
    onnx_row_use(&t->rows, onnx_rows_find(&t->rows, name, 0));
    return name;
}
