#include "proto/onnx/model.h"

static const struct data_type {
    const char *name;
    enum dtype dtype;
} data_types[] = {
    {"UNDEFINED", DT_NONE},
    {"FLOAT", DT_F32},
    {"UINT8", DT_U8},
    {"INT8", DT_I8},
    {"UINT16", DT_U16},
    {"INT16", DT_I16},
    {"INT32", DT_I32},
    {"INT64", DT_I64},
    {"STRING", DT_NONE},
    {"BOOL", DT_BOOL},
    {"FLOAT16", DT_F16},
    {"DOUBLE", DT_F64},
    {"UINT32", DT_U32},
    {"UINT64", DT_U64},
    {"COMPLEX64", DT_NONE},
    {"COMPLEX128", DT_NONE},
    {"BFLOAT16", DT_BF16},
    {"FLOAT8E4M3FN", DT_NONE},
    {"FLOAT8E4M3FNUZ", DT_NONE},
    {"FLOAT8E5M2", DT_NONE},
    {"FLOAT8E5M2FNUZ", DT_NONE},
    {"UINT4", DT_NONE},
    {"INT4", DT_NONE},
    {"FLOAT4E2M1", DT_NONE},
    {"FLOAT8E8M0", DT_NONE},
    {"UINT2", DT_NONE},
    {"INT2", DT_NONE},
};

static bool is_listed(int64_t data_type) {
    return data_type >= 0 && data_type < (int64_t)COUNT(data_types);
}

enum dtype onnx_dtype(int64_t data_type) {
    return is_listed(data_type) ? data_types[data_type].dtype : DT_NONE;
}

const char *onnx_data_type_name(int64_t data_type) {
    return is_listed(data_type) ? data_types[data_type].name : "an unknown type";
}
