#include "tests/support/tensor.h"

#include "proto/json_tensor.h"

#include <ctype.h>
#include <err.h>
#include <math.h>
#include <string.h>

void *must_alloc(size_t count, size_t size) {
    void *block = calloc(GREATER(count, 1), size);
    if (!block) errx(EXIT_FAILURE, "the test is out of memory");
    return block;
}

struct test_tensor test_tensor_create(enum dtype dtype, const struct shape *shape) {
    return (struct test_tensor){{dtype, *shape}, must_alloc((size_t)shape_count(shape), dtype_size(dtype))};
}

void test_tensor_clear(struct test_tensor *tensor) {
    free(tensor->elements);
    tensor->elements = NULL;
}

static enum dtype parse_dtype(const char **at) {
    size_t length = 0;
    while (isalnum((*at)[length])) length++;
    for (enum dtype dtype = 0; dtype < DT_COUNT; dtype++) {
        if (strlen(dtype_name(dtype)) != length || strncmp(*at, dtype_name(dtype), length) != 0) continue;
        *at = json_skip_space(*at + length);
        return dtype;
    }
    return DT_NONE;
}

const char *test_tensor_parse(const char *text, struct test_tensor *tensor) {
    const char *at = json_skip_space(text);
    enum dtype dtype = parse_dtype(&at);
    const char *data = *at == '(' ? json_skip_space(strchr(at, ')') + 1) : at;
    struct error err = {.message = "no data"};
    struct span span;
    bool ok = span_scan(data, &span) && span_check(&span, &err);
    *tensor = (struct test_tensor){{dtype, span.shape}, .span = span};
    ok = ok && (!dtype_is_complex(dtype) || json_shape_of_pairs(&tensor->type.shape, &err));
    int64_t count = ok ? shape_count(&tensor->type.shape) : 0;
    if (ok && data != at)
        ok = shape_parse(at + 1, strcspn(at + 1, ")"), &tensor->type.shape, &err) &&
             shape_count(&tensor->type.shape) == count;
    if (ok && dtype != DT_NONE) {
        *tensor = test_tensor_create(dtype, &tensor->type.shape);
        ok = span_store(&span, (struct reading){dtype}, tensor->elements, &err);
    }
    if (!ok) errx(EXIT_FAILURE, "the test's tensor '%s' is bad: %s", text, err.message);
    return json_skip_space(span.end);
}

static char *element_at(const struct test_tensor *tensor, int64_t position) {
    return (char *)tensor->elements + (size_t)position * dtype_size(tensor->type.dtype);
}

struct number test_tensor_get(const struct test_tensor *tensor, int64_t position) {
    return number_load(tensor->type.dtype, element_at(tensor, position));
}

void test_tensor_set(struct test_tensor *tensor, int64_t position, struct number number) {
    struct error err;
    if (!number_store(&number, (struct reading){tensor->type.dtype}, element_at(tensor, position), &err))
        errx(EXIT_FAILURE, "%s", err.message);
}

static bool reals_agree(double got, double want, struct tolerance tolerance) {
    if (isnan(want)) return isnan(got);
    if (isinf(want) || (tolerance.absolute == 0 && tolerance.relative == 0))
        return got == want && !signbit(got) == !signbit(want);
    return fabs(got - want) <= tolerance.absolute + tolerance.relative * fabs(want);
}

bool test_tensor_agrees(const struct test_tensor *got, const struct test_tensor *want,
                        struct tolerance tolerance, struct text *why) {
    const struct tensor_type *type = &want->type;
    if (got->type.dtype != type->dtype || !shape_equal(&got->type.shape, &type->shape)) {
        text_printf(why, "got %s %s, not %s %s", dtype_name(got->type.dtype), SHAPE_TEXT(&got->type.shape),
                    dtype_name(type->dtype), SHAPE_TEXT(&type->shape));
        return false;
    }
    if (!memcmp(got->elements, want->elements, tensor_type_bytes(type))) return true;
    for (int64_t i = 0, count = shape_count(&type->shape); i < count; i++) {
        if (!memcmp(element_at(got, i), element_at(want, i), dtype_size(type->dtype))) continue;
        struct number a = test_tensor_get(got, i), b = test_tensor_get(want, i);
        if (dtype_is_inexact(type->dtype) && reals_agree(a.real, b.real, tolerance) &&
            reals_agree(a.imaginary, b.imaginary, tolerance))
            continue;
        char texts[2][MAX_JSON_ELEMENT_TEXT + 1];
        *json_element_print(texts[0], type->dtype, element_at(got, i)) = '\0';
        *json_element_print(texts[1], type->dtype, element_at(want, i)) = '\0';
        text_printf(why, "element %lld of %s %s is %s, not %s", (long long)i, dtype_name(type->dtype),
                    SHAPE_TEXT(&type->shape), texts[0], texts[1]);
        return false;
    }
    return true;
}
