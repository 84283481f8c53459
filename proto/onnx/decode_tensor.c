/* TensorProto. A large tensor streams if its type comes before its elements, as every writer has it. The
 * elements of any other are held until it ends. */
#include "proto/onnx/decoder.h"
#include "proto/onnx/decoding.h"

#include <errno.h>

enum {
    DIMS = 1,
    DATA_TYPE,
    SEGMENT,
    FLOAT_DATA,
    INT32_DATA,
    INT64_DATA = 7,
    NAME,
    RAW_DATA,
    DOUBLE_DATA,
    UINT64_DATA,
    EXTERNAL_DATA = 13,
    DATA_LOCATION
};

static uint32_t typed_field(enum dtype dtype) {
    switch (dtype) {
    case DT_F32: return FLOAT_DATA;
    case DT_F64: return DOUBLE_DATA;
    case DT_I64: return INT64_DATA;
    case DT_U32:
    case DT_U64: return UINT64_DATA;
    default: return INT32_DATA;
    }
}

static bool holds_varints(uint32_t field) {
    return field == INT32_DATA || field == INT64_DATA || field == UINT64_DATA;
}

static noreturn void refuse_size(struct onnx_decoder *d) {
    const struct onnx_tensor *tensor = d->reading.tensor;
    decoder_refuse(d, "the data of the tensor '%.80s' does not make %s of shape %s", tensor->name,
                   dtype_name(tensor->type.dtype), SHAPE_TEXT(&tensor->type.shape));
}

static void settle_type(struct onnx_decoder *d) {
    struct onnx_tensor *tensor = d->reading.tensor;
    uint32_t field = d->reading.data_field;
    if (tensor->data_type <= 0) decoder_refuse(d, "the tensor '%.80s' has no type", tensor->name);
    if ((tensor->type.dtype = onnx_dtype(tensor->data_type)) == DT_NONE)
        attempt_fail(d->attempt, ERR_UNSUPPORTED,
                     "the model's tensor '%.80s' is of %s, which has no dtype here", tensor->name,
                     onnx_data_type_name(tensor->data_type));
    if (!shape_valid(&tensor->type.shape))
        decoder_refuse(d, "the tensor '%.80s' has the shape %s", tensor->name,
                       SHAPE_TEXT(&tensor->type.shape));
    if (field && field != RAW_DATA && field != typed_field(tensor->type.dtype)) refuse_size(d);
}

static void hold(struct onnx_decoder *d, const char *bytes, size_t length) {
    size_t held = d->reading.bytes;
    if (held + length > d->held_room) {
        decoder_check_room(d, d->held_room = 2 * (held + length));
        char *larger = attempt_array(d->attempt, d->held_room, 1);
        d->held = held ? memcpy(larger, d->held, held) : larger;
    }
    memcpy(d->held + held, bytes, length);
}

static void pour(struct onnx_decoder *d, const char *bytes, size_t length) {
    struct tensor_reading *reading = &d->reading;
    if (!reading->is_streaming)
        hold(d, bytes, length);
    else if (length > tensor_type_bytes(&reading->tensor->type) - reading->bytes)
        refuse_size(d);
    else if (!d->sink->write(d->sink, bytes, length, d->attempt->err))
        attempt_rethrow(d->attempt);
    reading->bytes += length;
}

/* A type that the bytes at hand could not fill is refused before it takes any memory. */
static void begin_elements(struct onnx_decoder *d) {
    struct tensor_reading *reading = &d->reading;
    const struct tensor_type *type = &reading->tensor->type;
    reading->data_field = d->field.number;
    if (!reading->tensor->data_type || !type->shape.rank) return;
    settle_type(d);
    if (shape_count(&type->shape) <= ONNX_SMALL_ELEMENTS) return;
    uint64_t least =
        holds_varints(d->field.number) ? (uint64_t)shape_count(&type->shape) : tensor_type_bytes(type);
    if (least > d->frames[d->depth - 1].end - d->wire.position) refuse_size(d);
    d->awaits_sink = reading->is_streaming = true;
}

/* Floats are packed as they lie in memory. An integer that is held keeps all 8 bytes, until its type is sure.
 */
static void take_elements(struct onnx_decoder *d) {
    struct tensor_reading *reading = &d->reading;
    uint32_t field = d->field.number;
    if (d->field.type == PB_WT_STRING && !d->field.value) return;
    if (!reading->data_field) begin_elements(d);
    if (d->awaits_sink) return;
    if (field != reading->data_field)
        decoder_refuse(d, "the tensor '%.80s' has its data twice", reading->tensor->name);
    if (holds_varints(field)) {
        if (decoder_unpack(d, PB_WT_VARINT)) return;
        pour(d, (const char *)&(int64_t){decoder_take_int(d)},
             reading->is_streaming ? dtype_size(reading->tensor->type.dtype) : sizeof(int64_t));
    } else if (field == RAW_DATA || d->field.type == PB_WT_STRING) {
        decoder_take_bits(d, PB_WT_STRING);
        d->bytes.pour = pour;
    } else {
        bool is_float = field == FLOAT_DATA;
        pour(d, (const char *)&(uint64_t){decoder_take_bits(d, is_float ? PB_WT_32BIT : PB_WT_64BIT)},
             is_float ? sizeof(float) : sizeof(double));
    }
}

static void take_extent(struct onnx_decoder *d, struct shape *shape) {
    if (decoder_unpack(d, PB_WT_VARINT)) return;
    if (shape->rank == MAX_RANK)
        attempt_fail(d->attempt, ERR_UNSUPPORTED, "the model has a tensor of more than %d axes", MAX_RANK);
    shape->dim[shape->rank++] = decoder_take_int(d);
}

static void read_entry(struct onnx_decoder *d, void *target) {
    struct tensor_reading *reading = target;
    if (d->field.number == 1) reading->key = decoder_take_name(d);
    if (d->field.number == 2) reading->value = decoder_take_name(d);
}

static int64_t read_size(struct onnx_decoder *d, const char *text) {
    char *end;
    errno = 0;
    int64_t size = strtoll(text, &end, 10);
    if (errno || end == text || *end || size < 0)
        decoder_refuse(d, "the tensor '%.80s' has '%.40s' for an offset or a length", d->reading.tensor->name,
                       text);
    return size;
}

static void finish_entry(struct onnx_decoder *d, void *target) {
    struct tensor_reading *reading = target;
    if (!strcmp(reading->key, "location"))
        reading->tensor->location = reading->value + (strncmp(reading->value, "./", 2) ? 0 : 2);
    if (!strcmp(reading->key, "offset")) reading->tensor->offset = read_size(d, reading->value);
    if (!strcmp(reading->key, "length")) reading->stated_length = reading->value;
}

static void read_tensor(struct onnx_decoder *d, void *target) {
    static const struct message entry_message = {"StringStringEntryProto", read_entry, finish_entry};
    struct onnx_tensor *tensor = target;
    if (d->reading.is_streaming && d->field.number <= DATA_TYPE)
        decoder_refuse(d, "the type of the tensor '%.80s' changes after its data", tensor->name);
    switch (d->field.number) {
    case DIMS: take_extent(d, &tensor->type.shape); break;
    case DATA_TYPE: tensor->data_type = decoder_take_int(d); break;
    case SEGMENT: attempt_fail(d->attempt, ERR_UNSUPPORTED, "the model has a tensor in segments");
    case NAME: tensor->name = decoder_take_name(d); break;
    case FLOAT_DATA:
    case INT32_DATA:
    case INT64_DATA:
    case RAW_DATA:
    case DOUBLE_DATA:
    case UINT64_DATA: take_elements(d); break;
    case EXTERNAL_DATA:
        d->reading.key = d->reading.value = "";
        decoder_enter(d, &entry_message, &d->reading);
        break;
    case DATA_LOCATION: d->reading.is_external = decoder_take_int(d); break;
    }
}

static void check_external(struct onnx_decoder *d, const struct onnx_tensor *tensor) {
    const char *length = d->reading.stated_length;
    if (!tensor->location || d->reading.data_field)
        decoder_refuse(d, "the external tensor '%.80s' must have a location, and no data", tensor->name);
    if (length && (size_t)read_size(d, length) != tensor_type_bytes(&tensor->type)) refuse_size(d);
}

static void keep_elements(struct onnx_decoder *d, struct onnx_tensor *tensor) {
    size_t count = (size_t)shape_count(&tensor->type.shape), size = dtype_size(tensor->type.dtype);
    size_t held_size = holds_varints(d->reading.data_field) ? sizeof(int64_t) : size;
    if (d->reading.bytes != count * held_size) refuse_size(d);
    char *elements = attempt_array(d->attempt, count, size);
    for (size_t i = 0; i < count; i++) memcpy(elements + i * size, d->held + i * held_size, size);
    for (size_t i = 0; tensor->type.dtype == DT_BOOL && i < count; i++)
        elements[i] = (char)(elements[i] != 0);
    tensor->elements = elements;
}

static void finish_tensor(struct onnx_decoder *d, void *target) {
    struct onnx_tensor *tensor = target;
    settle_type(d);
    if (!d->reading.is_external) tensor->location = NULL;
    if (d->reading.is_external)
        check_external(d, tensor);
    else if (!d->reading.is_streaming)
        keep_elements(d, tensor);
    else if (d->reading.bytes != tensor_type_bytes(&tensor->type))
        refuse_size(d);
}

struct onnx_tensor *decoder_take_tensor(struct onnx_decoder *d) {
    static const struct message message = {"TensorProto", read_tensor, finish_tensor};
    struct onnx_tensor *tensor = attempt_array(d->attempt, 1, sizeof *tensor);
    tensor->name = "";
    d->reading = (struct tensor_reading){tensor};
    *DECODER_APPEND(d, d->model.tensors) = tensor;
    decoder_enter(d, &message, tensor);
    return tensor;
}
