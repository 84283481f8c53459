/* Protobuf's wire format, read with nanopb from pieces that may end anywhere. */
#pragma once

#include "proto/base.h"

#include <pb.h>

enum { WIRE_LONGEST_FIELD = 20 }; /* a tag and a number, both padded */

struct wire {
    const char *next; /* what is left of the piece */
    size_t left;
    uint64_t position;                     /* in the whole stream, after the last that was read or taken */
    pb_byte_t carried[WIRE_LONGEST_FIELD]; /* the start of a field that an earlier piece cut short */
    size_t carried_count;
};

struct wire_field {
    uint32_t number;
    pb_wire_type_t type;
    uint64_t value; /* a number's bits, or the length of the bytes that follow */
};

enum wire_outcome { WIRE_READ, WIRE_NEEDS_MORE, WIRE_BROKEN };

/* Within a packed field there are no tags, and the field keeps its number and type. */
enum wire_outcome wire_read(struct wire *wire, struct wire_field *field, bool is_packed);

/* Passes over that many bytes of the piece, and returns them. */
const char *wire_take(struct wire *wire, size_t length);
