/* What the decoder's files share. decoder.c walks the fields, and offers each to the reader of the message
 * that it is in. Those are in decode_messages.c and decode_tensor.c. */
#pragma once

#include "proto/onnx/model.h"
#include "proto/onnx/wire.h"

struct onnx_decoder;

struct message {
    const char *name;
    void (*read)(struct onnx_decoder *, void *target); /* the current field, which is skipped if not taken */
    void (*finish)(struct onnx_decoder *, void *target); /* or NULL */
};

struct message_frame {
    const struct message *message;
    void *target;
    uint64_t end;
    bool is_packed; /* it stands for one field of its message, which holds a run of numbers */
};

/* The bytes of a field that is not a message. They are dropped unless they go to `text` or to `pour`. */
struct field_bytes {
    uint64_t left;
    char *text;
    size_t length;
    bool is_name;
    void (*pour)(struct onnx_decoder *, const char *, size_t);
};

/* The tensor that is being read. */
struct tensor_reading {
    struct onnx_tensor *tensor;
    bool is_external, is_streaming;
    uint32_t data_field;                     /* the one that its elements come in, or 0 */
    size_t bytes;                            /* of those, so far */
    const char *key, *value, *stated_length; /* of its external data */
};

/* A graph, a node and an attribute at each depth, under a model and a function, and over a value's type. */
enum { MOST_FRAMES = 3 * (ONNX_MAX_NESTING + 1) + 8 };

struct onnx_decoder {
    struct attempt *attempt;
    struct onnx_sink *sink;
    struct onnx_model model;
    struct wire wire;
    struct wire_field field;
    struct field_bytes bytes;
    struct message_frame frames[MOST_FRAMES];
    int depth, nesting;
    bool awaits_sink; /* the current field is to be read again */
    struct tensor_reading reading;
    char *held; /* the elements of a tensor that does not stream */
    size_t held_room;
};

extern const struct message onnx_model_message;

/* Appends a zeroed item to a vector, and points at it. */
#define DECODER_APPEND(d, vector)                                                                    \
    ((vector).items = attempt_grow((d)->attempt, (vector).items, (vector).count, &(vector).capacity, \
                                   sizeof(__typeof__(*(vector).items))),                             \
     &(vector).items[(vector).count++])

noreturn void decoder_refuse(struct onnx_decoder *d, const char *format, ...) PRINTF_LIKE(2);

/* Fails if the model's structure would pass its limit with so many more bytes. */
void decoder_check_room(struct onnx_decoder *d, uint64_t bytes);

/* Each takes the current field, and fails if that is of another type. A string is whole by the next field. */
uint64_t decoder_take_bits(struct onnx_decoder *d, pb_wire_type_t type);
int64_t decoder_take_int(struct onnx_decoder *d);
const char *decoder_take_string(struct onnx_decoder *d);
const char *decoder_take_name(struct onnx_decoder *d);
void decoder_enter(struct onnx_decoder *d, const struct message *message, void *target);

/* True if the field is a packed run of that type. Its numbers then come as fields of their own. */
bool decoder_unpack(struct onnx_decoder *d, pb_wire_type_t type);

/* decode_tensor.c */
struct onnx_tensor *decoder_take_tensor(struct onnx_decoder *d);

/* stored_names.c */
void onnx_name_tensors(struct attempt *attempt, const struct onnx_model *model, const char *model_name);
