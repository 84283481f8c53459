#include "proto/dtype.h"

#include <string.h>

#define AS_INFO(id, ...) [DT_##id] = {__VA_ARGS__},
const struct dtype_info dtype_table[DT_COUNT] = {DTYPES(AS_INFO)};

bool dtype_parse(const char *name, enum dtype *dtype, struct error *err) {
    for (*dtype = 0; *dtype < DT_COUNT; ++*dtype)
        if (!strcmp(name, dtype_name(*dtype))) return true;
#define AS_WORD(id, name, ...) " " name
    return error_set(err, ERR_INVALID_REQUEST, "'%.40s' is not a dtype; use one of" DTYPES(AS_WORD), name);
}

enum dtype dtype_promote(enum dtype a, enum dtype b) {
    if (dtype_is_complex(a) || dtype_is_complex(b))
        return dtype_complex(dtype_promote(dtype_part(a), dtype_part(b)));
    if (dtype_table[a].kind > dtype_table[b].kind) {
        enum dtype higher = a;
        a = b;
        b = higher;
    }
    enum dtype_kind low = dtype_table[a].kind, high = dtype_table[b].kind;
    if (low == high && a != b && dtype_size(a) == dtype_size(b)) return DT_F32; /* the two half types */
    if (low == high) return dtype_size(a) > dtype_size(b) ? a : b;
    if (low == KIND_BOOL || high == KIND_FLOAT) return b;
    if (dtype_size(a) > dtype_size(b)) return a;
    return b == DT_U8 ? DT_I16 : b == DT_U16 ? DT_I32 : b == DT_U32 ? DT_I64 : DT_NONE;
}
