/* The element types, and their names in each format. */
#pragma once

#include "proto/error.h"

#define DTYPES(X) /* id, name, kind, bytes, npy code, safetensors code, Open Inference datatype */ \
    X(BOOL, "bool", KIND_BOOL, 1, "b1", "BOOL", "BOOL")                                            \
    X(I8, "int8", KIND_SIGNED, 1, "i1", "I8", "INT8")                                              \
    X(I16, "int16", KIND_SIGNED, 2, "i2", "I16", "INT16")                                          \
    X(I32, "int32", KIND_SIGNED, 4, "i4", "I32", "INT32")                                          \
    X(I64, "int64", KIND_SIGNED, 8, "i8", "I64", "INT64")                                          \
    X(U8, "uint8", KIND_UNSIGNED, 1, "u1", "U8", "UINT8")                                          \
    X(U16, "uint16", KIND_UNSIGNED, 2, "u2", "U16", "UINT16")                                      \
    X(U32, "uint32", KIND_UNSIGNED, 4, "u4", "U32", "UINT32")                                      \
    X(U64, "uint64", KIND_UNSIGNED, 8, "u8", "U64", "UINT64")                                      \
    X(F16, "float16", KIND_FLOAT, 2, "f2", "F16", "FP16")                                          \
    X(BF16, "bfloat16", KIND_FLOAT, 2, NULL, "BF16", "BF16")                                       \
    X(F32, "float32", KIND_FLOAT, 4, "f4", "F32", "FP32")                                          \
    X(F64, "float64", KIND_FLOAT, 8, "f8", "F64", "FP64")                                          \
    X(C64, "complex64", KIND_COMPLEX, 8, "c8", "C64", "COMPLEX64")                                 \
    X(C128, "complex128", KIND_COMPLEX, 16, "c16", "C128", "COMPLEX128")

#define AS_DTYPE_ID(id, ...) DT_##id,
enum dtype { DTYPES(AS_DTYPE_ID) DT_COUNT, DT_NONE = DT_COUNT };
enum dtype_kind { KIND_BOOL, KIND_SIGNED, KIND_UNSIGNED, KIND_FLOAT, KIND_COMPLEX };
enum { WIDEST_ELEMENT = 16 }; /* bytes */

struct dtype_info {
    const char *name;
    enum dtype_kind kind;
    size_t size;
    const char *npy, *safetensors, *datatype;
};
extern const struct dtype_info dtype_table[DT_COUNT];

static inline const char *dtype_name(enum dtype dtype) {
    return dtype_table[dtype].name;
}

static inline size_t dtype_size(enum dtype dtype) {
    return dtype_table[dtype].size;
}

static inline bool dtype_is_float(enum dtype dtype) {
    return dtype_table[dtype].kind == KIND_FLOAT;
}

/* An element is its real part, and then its imaginary part. */
static inline bool dtype_is_complex(enum dtype dtype) {
    return dtype == DT_C64 || dtype == DT_C128;
}

static inline bool dtype_is_inexact(enum dtype dtype) {
    return dtype_table[dtype].kind >= KIND_FLOAT;
}

/* Of a complex element's two parts. Any other is its own. */
static inline enum dtype dtype_part(enum dtype dtype) {
    return dtype == DT_C64 ? DT_F32 : dtype == DT_C128 ? DT_F64 : dtype;
}

static inline size_t dtype_part_count(enum dtype dtype) {
    return dtype_is_complex(dtype) ? 2 : 1;
}

/* The narrowest complex type that holds a float or a complex one. */
static inline enum dtype dtype_complex(enum dtype dtype) {
    return dtype_part(dtype) == DT_F64 ? DT_C128 : DT_C64;
}

/* The type that arithmetic on `dtype` is done in. */
static inline enum dtype dtype_widened(enum dtype dtype) {
    return dtype == DT_F16 || dtype == DT_BF16 ? DT_F32 : dtype;
}

#define COMPLEX_ADVICE "take real, imag or abs first" /* for what refuses complex numbers */

/* Fails with ERR_INVALID_REQUEST. */
bool dtype_parse(const char *name, enum dtype *dtype, struct error *err);

/* The type of a result that combines both, or DT_NONE for uint64 with a signed type. */
enum dtype dtype_promote(enum dtype a, enum dtype b);
