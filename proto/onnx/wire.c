#include "proto/onnx/wire.h"

#include <pb_decode.h>

static bool read_value(pb_istream_t *stream, struct wire_field *field) {
    uint32_t bits;
    switch (field->type) {
    case PB_WT_VARINT:
    case PB_WT_STRING: return pb_decode_varint(stream, &field->value);
    case PB_WT_64BIT: return pb_decode_fixed64(stream, &field->value);
    case PB_WT_32BIT: return pb_decode_fixed32(stream, &bits) && (field->value = bits, true);
    default: return false;
    }
}

static bool read_tag(pb_istream_t *stream, struct wire_field *field) {
    return pb_decode_tag(stream, &field->type, &field->number, &(bool){0}) && field->number;
}

enum wire_outcome wire_read(struct wire *wire, struct wire_field *field, bool is_packed) {
    size_t added = LESSER(wire->left, sizeof wire->carried - wire->carried_count);
    size_t in_view = wire->carried_count + added;
    if (!added) return WIRE_NEEDS_MORE;
    memcpy(wire->carried + wire->carried_count, wire->next, added);
    pb_istream_t stream = pb_istream_from_buffer(wire->carried, in_view);
    if ((is_packed || read_tag(&stream, field)) && read_value(&stream, field)) {
        wire->position += wire->carried_count;
        wire->carried_count = 0;
        wire_take(wire, added - stream.bytes_left);
        return WIRE_READ;
    }
    if (in_view == sizeof wire->carried) return WIRE_BROKEN;
    wire->carried_count = in_view;
    wire->left = 0;
    return WIRE_NEEDS_MORE;
}

const char *wire_take(struct wire *wire, size_t length) {
    wire->next += length;
    wire->left -= length;
    wire->position += length;
    return wire->next - length;
}
