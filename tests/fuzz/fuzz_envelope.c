/* An inference request: JSON up to the first NUL, and binary tensors after it. What is accepted can be read
 * in full, and its binary inputs share out exactly the bytes that came. */
#include "tests/fuzz/fuzz.h"

#include "server/inference/envelope.h"

static void check_inputs(const struct envelope *envelope, const char *binary, size_t length) {
    const char *next = binary;
    for (const struct sent_input *in = envelope->inputs; in < envelope->inputs + envelope->input_count;
         in++) {
        const struct operand *operand = &in->operand;
        assert(in->name && shape_valid(&operand->type.shape) && !operand->span != !operand->bytes);
        if (operand->bytes) {
            assert(operand->bytes == next);
            next += tensor_type_bytes(&operand->type);
            continue;
        }
        struct test_tensor tensor = test_tensor_create(operand->type.dtype, &operand->type.shape);
        struct error err = {0};
        if (!span_store(operand->span, (struct reading){operand->type.dtype}, tensor.elements, &err))
            fuzz_check_refusal(&err);
        test_tensor_clear(&tensor);
    }
    assert(next == binary + length);
}

__attribute__((constructor)) static void set_up(void) {
    document_setup();
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t size) {
    size_t json_length = strnlen(bytes, size), binary_length = size - LESSER(json_length + 1, size);
    char *json = fuzz_copy(bytes, json_length, true);
    const char *binary = bytes + size - binary_length;
    struct document document;
    struct envelope envelope;
    struct arena arena = {0};
    struct error err = {0};
    if (document_parse(&document, json, json_length, &err) &&
        envelope_read(&envelope, &document, binary, binary_length, &arena, &err))
        check_inputs(&envelope, binary, binary_length);
    else
        fuzz_check_refusal(&err);
    arena_clear(&arena);
    document_clear(&document);
    free(json);
    return 0;
}
