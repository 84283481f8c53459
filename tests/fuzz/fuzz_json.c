/* A JSON tensor is read in every dtype, and whatever is read comes back from its own text with equal bits. */
#include "tests/fuzz/fuzz.h"

#include "proto/json_tensor.h"

enum { MOST_WRITTEN = 4096 }; /* a few bytes can declare an empty tensor with any number of lists */

static bool read_tensor(struct document *document, const char *text, size_t length,
                        struct json_tensor *tensor, struct error *err) {
    return document_parse(document, text, length, err) &&
           json_tensor_read(document, document->root, tensor, err);
}

static void check_round_trip(const struct test_tensor *tensor) {
    struct text text = {0};
    struct document document;
    struct json_tensor read;
    struct error err = {0};
    struct test_tensor back = test_tensor_create(tensor->type.dtype, &tensor->type.shape);
    json_tensor_write(&text, &tensor->type, tensor->elements);
    fuzz_require(read_tensor(&document, text.data, text.length, &read, &err), &err);
    assert(fuzz_same_type(&read.type, &tensor->type));
    fuzz_require(span_store(read.data, (struct reading){read.type.dtype}, back.elements, &err), &err);
    assert(!memcmp(back.elements, tensor->elements, tensor_type_bytes(&tensor->type)));
    test_tensor_clear(&back);
    document_clear(&document);
    text_clear(&text);
}

static void check_reading(const struct json_tensor *read, struct reading as) {
    struct test_tensor tensor = test_tensor_create(as.dtype, &read->type.shape);
    struct error err = {0};
    if (!(dtype_is_complex(read->type.dtype) ? span_store : span_store_numbers)(read->data, as,
                                                                                tensor.elements, &err))
        fuzz_check_refusal(&err);
    else if (json_tensor_weight(&tensor.type) <= MOST_WRITTEN)
        check_round_trip(&tensor);
    test_tensor_clear(&tensor);
}

__attribute__((constructor)) static void set_up(void) {
    document_setup();
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t size) {
    char *text = fuzz_copy(bytes, size, true);
    struct document document;
    struct json_tensor read;
    struct error err = {0};
    if (read_tensor(&document, text, size, &read, &err)) {
        bool has_pairs = dtype_is_complex(read.type.dtype);
        for (enum dtype dtype = has_pairs ? DT_C64 : 0; dtype < DT_COUNT; dtype++)
            check_reading(&read, (struct reading){dtype});
        if (!has_pairs) check_reading(&read, span_default_reading(read.data, DT_F32));
        if (!has_pairs) check_reading(&read, (struct reading){DT_U64, .wraps = true});
    } else {
        fuzz_check_refusal(&err);
    }
    document_clear(&document);
    free(text);
    return 0;
}
