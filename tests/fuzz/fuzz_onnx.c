/* A model decodes alike however its bytes are cut, and one that translates gives a program that parses. */
#include "tests/fuzz/fuzz.h"

#include "proto/names.h"
#include "proto/onnx/decoder.h"
#include "proto/onnx/translate.h"
#include "proto/syntax.h"

struct decoding {
    struct onnx_sink sink;
    struct arena arena;
    struct error err;
    size_t room; /* that is left in the latest weight */
};

static bool take_weight(struct onnx_sink *sink, const char *bytes, size_t length, struct error *err) {
    struct decoding *decoding = CONTAINER_OF(sink, struct decoding, sink);
    (void)bytes, (void)err;
    assert(length <= decoding->room);
    decoding->room -= length;
    return true;
}

static bool decode_piece(struct decoding *decoding, struct onnx_decoder *decoder, const char *bytes,
                         size_t length) {
    for (struct onnx_tensor *weight; onnx_decode(decoder, &bytes, &length, &weight);) {
        if (!weight) return assert(!length), true;
        assert(!decoding->room);
        decoding->room = tensor_type_bytes(&weight->type);
    }
    return false;
}

static struct onnx_model *decode(struct decoding *decoding, const char *bytes, size_t size, size_t step) {
    struct attempt attempt = {&decoding->arena, &decoding->err};
    struct onnx_decoder *decoder = onnx_decoder_create(&attempt, &decoding->sink, (int64_t)size);
    for (size_t at = 0; at < size; at += step)
        if (!decode_piece(decoding, decoder, bytes + at, LESSER(step, size - at))) return NULL;
    return onnx_decoder_finish(decoder, "m", size % 2 ? DT_F16 : DT_NONE);
}

static void check_tensors(const struct onnx_model *model, const struct onnx_model *again) {
    assert(model->tensors.count == again->tensors.count);
    for (int i = 0; i < model->tensors.count; i++) {
        const struct onnx_tensor *tensor = model->tensors.items[i], *twin = again->tensors.items[i];
        struct error err;
        fuzz_require(name_check_tensor(tensor->stored_name, &err), &err);
        for (int j = 0; j < i; j++)
            assert(strcmp(tensor->stored_name, model->tensors.items[j]->stored_name) != 0);
        assert(fuzz_same_type(&tensor->type, &twin->type) && !tensor->elements == !twin->elements);
        assert(!tensor->elements ||
               !memcmp(tensor->elements, twin->elements, tensor_type_bytes(&tensor->type)));
    }
}

static void check_translation(struct onnx_model *model, enum dtype as) {
    struct error err = {0};
    json_t *program = onnx_translate(model, "m", as, &err);
    const json_t *text = json_object_get(program, "program");
    struct syntax syntax = {0};
    if (!program) return fuzz_check_refusal(&err);
    fuzz_require(syntax_parse(&syntax, json_string_value(text), json_string_length(text), NULL, &err) ||
                     err.code == ERR_TOO_LARGE,
                 &err);
    syntax_clear(&syntax);
    json_decref(program);
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t size) {
    struct decoding whole = {{take_weight}}, cut = {{take_weight}};
    struct onnx_model *model = decode(&whole, bytes, size, size),
                      *again = decode(&cut, bytes, size, 1 + size % 7);
    assert(!model == !again && whole.err.code == cut.err.code);
    if (model) {
        check_tensors(model, again);
        check_translation(model, size % 2 ? DT_F16 : DT_NONE);
    } else {
        fuzz_check_refusal(&whole.err);
    }
    arena_clear(&whole.arena);
    arena_clear(&cut.arena);
    return 0;
}
