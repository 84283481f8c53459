#include "tests/support/places.h"

#include "kernels/routines/attention.h"
#include "kernels/routines/places.h"
#include "kernels/trace/trace.h"

#include <err.h>

static struct value build_fetch(struct trace *t, const struct value *args) {
    struct tensor_type padded = {arg_dtype(t, args[1]), arg_shape(t, args[2])};
    return value_of(place_fetch(value_tensor(t, args[0]), &padded, (unsigned)arg_int(args[3])));
}

static struct value build_deposit(struct trace *t, const struct value *args) {
    return value_of(
        place_deposit(value_tensor(t, args[0]), value_tensor(t, args[1]), value_tensor(t, args[2])));
}

static struct value build_append(struct trace *t, const struct value *args) {
    struct node *x = value_tensor(t, args[0]);
    return value_of(
        place_append(x, value_tensor(t, args[1]), &(struct tensor_type){x->is.dtype, arg_shape(t, args[2])}));
}

static struct node *tensor_or_null(struct trace *t, struct value value) {
    return value.kind == VALUE_NONE ? NULL : value_tensor(t, value);
}

static struct value build_attention(struct trace *t, const struct value *args) {
    struct node *inputs[ATTENTION_INPUTS] = {[ATTENTION_QUERY_COUNT] = tensor_or_null(t, args[6]),
                                             tensor_or_null(t, args[7])};
    for (int i = ATTENTION_Q; i <= ATTENTION_MASK; i++) inputs[i] = tensor_or_null(t, args[i]);
    struct node *q = value_tensor(t, args[0]), *mask = inputs[ATTENTION_MASK];
    enum dtype wide = dtype_widened(q->is.dtype);
    struct attention_form form = {1, args[8].kind == VALUE_NONE ? -INFINITY : args[8].scalar->number.real,
                                  arg_int(args[4])};
    if (mask && mask->is.dtype != DT_BOOL && mask->is.dtype != q->is.dtype)
        inputs[ATTENTION_MASK] = graph_cast(mask, wide);
    if (args[5].kind == VALUE_TENSOR)
        inputs[ATTENTION_SCALE] = graph_cast(value_tensor(t, args[5]), wide);
    else
        form.factor =
            args[5].kind == VALUE_NONE ? 1 / sqrt((double)node_row_length(q)) : args[5].scalar->number.real;
    return value_of(attention_of(inputs, form));
}

void test_places_add_ops(void) {
    static const struct op_row rows[] = {
        {"fetch", "place, dtype: dtype, shape: ints, short_axes: int = 0", .build = build_fetch},
        {"deposit", "x, place, then", .build = build_deposit},
        {"append_to", "x, place, shape: ints", .build = build_append},
        {"counted_attention",
         "q, k, v, mask = None, causal: flag = False, scale = None, query_count = None, key_count = None, fill = None",
         .build = build_attention},
        {0}};
    struct error err;
    if (!catalogue_add_group("Tests", rows, &err)) errx(EXIT_FAILURE, "%s", err.message);
}

void *test_upload(struct harness *harness, const void *host, size_t bytes) {
    struct backend *backend = harness->backend;
    struct error err;
    void *address = NULL;
    if (bytes && !(backend->vtable->alloc(backend, bytes, &address, &err) &&
                   backend->vtable->write(backend, address, host, bytes, &err)))
        errx(EXIT_FAILURE, "%s", err.message);
    return address;
}

struct test_tensor test_place(const void *address, const struct shape *extents) {
    struct test_tensor tensor = test_tensor_create(DT_I64, SHAPE(PLACE_EXTENTS + extents->rank));
    int64_t *place = tensor.elements;
    place[PLACE_ADDRESS] = (intptr_t)address;
    memcpy(place + PLACE_EXTENTS, extents->dim, (size_t)extents->rank * sizeof *place);
    return tensor;
}

struct test_tensor test_count(int64_t count) {
    struct test_tensor tensor = test_tensor_create(DT_I64, RANK_ZERO);
    *(int64_t *)tensor.elements = count;
    return tensor;
}
