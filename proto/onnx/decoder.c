#include "proto/onnx/decoder.h"

#include "proto/names.h"
#include "proto/onnx/decoding.h"

#include <assert.h>

#define MOST_STRUCTURE (256 * MIB) /* a node takes about half a KiB */
#define UNKNOWN_END ((uint64_t)INT64_MAX)

static struct message_frame *top(struct onnx_decoder *d) {
    return &d->frames[d->depth - 1];
}

void decoder_refuse(struct onnx_decoder *d, const char *format, ...) {
    va_list args;
    va_start(args, format);
    error_vformat(d->attempt->err, ERR_INVALID_REQUEST, format, args);
    va_end(args);
    error_prefix(d->attempt->err, "the ONNX model is broken");
    attempt_rethrow(d->attempt);
}

static noreturn void refuse_field(struct onnx_decoder *d, const char *fault) {
    decoder_refuse(d, "field %u of a %s %s, near byte %llu", d->field.number, top(d)->message->name, fault,
                   (unsigned long long)d->wire.position);
}

static noreturn void refuse_truncated(struct onnx_decoder *d, uint64_t length) {
    attempt_fail(
        d->attempt, ERR_INVALID_REQUEST,
        "the ONNX model is cut short after %llu bytes; with curl, send files with -T or --data-binary",
        (unsigned long long)length);
}

void decoder_check_room(struct onnx_decoder *d, uint64_t bytes) {
    if (bytes > MOST_STRUCTURE || d->attempt->arena->bytes + bytes > MOST_STRUCTURE)
        attempt_fail(d->attempt, ERR_TOO_LARGE, "the model's graph, without its weights, is past %zu MiB",
                     MOST_STRUCTURE / MIB);
}

uint64_t decoder_take_bits(struct onnx_decoder *d, pb_wire_type_t type) {
    if (d->field.type != type) refuse_field(d, "has the wrong type");
    return d->field.value;
}

int64_t decoder_take_int(struct onnx_decoder *d) {
    return (int64_t)decoder_take_bits(d, PB_WT_VARINT);
}

const char *decoder_take_string(struct onnx_decoder *d) {
    uint64_t length = decoder_take_bits(d, PB_WT_STRING);
    decoder_check_room(d, length);
    return d->bytes.text = attempt_array(d->attempt, length + 1, 1);
}

const char *decoder_take_name(struct onnx_decoder *d) {
    d->bytes.is_name = true;
    return decoder_take_string(d);
}

void decoder_enter(struct onnx_decoder *d, const struct message *message, void *target) {
    uint64_t end = d->wire.position + decoder_take_bits(d, PB_WT_STRING);
    assert(d->depth < MOST_FRAMES);
    d->frames[d->depth++] = (struct message_frame){message, target, end};
    d->bytes.left = 0;
}

bool decoder_unpack(struct onnx_decoder *d, pb_wire_type_t type) {
    if (d->field.type != PB_WT_STRING) return false;
    decoder_enter(d, top(d)->message, top(d)->target);
    top(d)->is_packed = true;
    d->field.type = type;
    return true;
}

static void check_name(struct onnx_decoder *d, const char *name, size_t length) {
    if (strlen(name) != length || !name_is_utf8(name, length)) refuse_field(d, "is not text in UTF-8");
}

static void pass_bytes(struct onnx_decoder *d) {
    struct field_bytes *field = &d->bytes;
    size_t length = LESSER(field->left, d->wire.left);
    const char *bytes = wire_take(&d->wire, length);
    if (field->pour) field->pour(d, bytes, length);
    if (field->text) memcpy(field->text + field->length, bytes, length);
    field->length += length;
    field->left -= length;
    if (field->text && field->is_name && !field->left) check_name(d, field->text, field->length);
}

static void leave_message(struct onnx_decoder *d) {
    const struct message_frame *frame = top(d);
    if (!frame->is_packed && frame->message->finish) frame->message->finish(d, frame->target);
    d->depth--;
}

static void offer_field(struct onnx_decoder *d) {
    d->awaits_sink = false;
    d->bytes = (struct field_bytes){d->field.type == PB_WT_STRING ? d->field.value : 0};
    top(d)->message->read(d, top(d)->target);
    decoder_check_room(d, 0);
}

/* False if the piece has ended first. */
static bool read_field(struct onnx_decoder *d) {
    uint64_t end = top(d)->end;
    enum wire_outcome outcome = wire_read(&d->wire, &d->field, top(d)->is_packed);
    if (outcome == WIRE_NEEDS_MORE) return false;
    if (outcome == WIRE_BROKEN)
        decoder_refuse(d, "it is not protobuf from byte %llu on", (unsigned long long)d->wire.position);
    if (d->wire.position <= end &&
        (d->field.type != PB_WT_STRING || d->field.value <= end - d->wire.position))
        return true;
    if (d->depth == 1 && end != UNKNOWN_END) refuse_truncated(d, end);
    refuse_field(d, "is longer than what holds it");
}

static void decode_piece(void *decoder) {
    struct onnx_decoder *d = decoder;
    if (d->awaits_sink) offer_field(d);
    while (!d->awaits_sink && (!d->bytes.left || d->wire.left)) {
        if (d->bytes.left)
            pass_bytes(d);
        else if (d->depth > 1 && d->wire.position == top(d)->end)
            leave_message(d);
        else if (read_field(d))
            offer_field(d);
        else
            return;
    }
}

struct onnx_decoder *onnx_decoder_create(struct attempt *attempt, struct onnx_sink *sink, int64_t length) {
    struct onnx_decoder *d = arena_array(attempt->arena, 1, sizeof *d);
    if (!d) return (void)error_no_memory(attempt->err), NULL;
    *d = (struct onnx_decoder){attempt, sink, {.producer = ""}, .depth = 1};
    d->frames[0] =
        (struct message_frame){&onnx_model_message, &d->model, length < 0 ? UNKNOWN_END : (uint64_t)length};
    return d;
}

bool onnx_decode(struct onnx_decoder *d, const char **bytes, size_t *length, struct onnx_tensor **weight) {
    d->wire.next = *bytes;
    d->wire.left = *length;
    bool ok = attempt_run(d->attempt, decode_piece, d);
    *bytes = d->wire.next;
    *length = d->wire.left;
    *weight = d->awaits_sink ? d->reading.tensor : NULL;
    return ok;
}

const struct onnx_model *onnx_decoder_model(const struct onnx_decoder *d) {
    return &d->model;
}

struct finishing {
    struct onnx_decoder *decoder;
    const char *model_name;
};

static void finish_model(void *context) {
    const struct finishing *finishing = context;
    struct onnx_decoder *d = finishing->decoder;
    if (d->depth > 1 || d->bytes.left || d->wire.carried_count)
        refuse_truncated(d, d->wire.position + d->wire.carried_count);
    if (!d->model.graph) decoder_refuse(d, "it has no graph");
    if (!d->model.opsets.count) decoder_refuse(d, "it names no opset");
    onnx_name_tensors(d->attempt, &d->model, finishing->model_name);
}

struct onnx_model *onnx_decoder_finish(struct onnx_decoder *d, const char *model_name, enum dtype as) {
    if (!attempt_run(d->attempt, finish_model, &(struct finishing){d, model_name})) return NULL;
    for (int i = 0; i < d->model.tensors.count; i++) {
        struct onnx_tensor *tensor = d->model.tensors.items[i];
        tensor->stored_dtype = onnx_stored_dtype(tensor->type.dtype, as);
    }
    return &d->model;
}
