/* Every formula, reduction and cast for every type, as loops that the compiler vectorises. */
#include "kernels/cpu/loops.h"

#include "kernels/cpu/vector_math.h"
#include "kernels/formulas/helpers.h"

/* X(dtype, type to compute in, type in memory, ...) */
#define FLOAT_TYPES(X, ...) X(F32, float, float, __VA_ARGS__) X(F64, double, double, __VA_ARGS__)
#define COMPLEX_TYPES(X, ...) X(C64, Complexf, Complexf, __VA_ARGS__) X(C128, Complex, Complex, __VA_ARGS__)
#define BOOL_TYPES(X, ...) X(BOOL, bool, uint8_t, __VA_ARGS__)
#define WORD_TYPES(X, ...) X(U64, uint64_t, uint64_t, __VA_ARGS__)
#define INTEGER_TYPES(X, ...)               \
    X(I8, int8_t, int8_t, __VA_ARGS__)      \
    X(I16, int16_t, int16_t, __VA_ARGS__)   \
    X(I32, int32_t, int32_t, __VA_ARGS__)   \
    X(I64, int64_t, int64_t, __VA_ARGS__)   \
    X(U8, uint8_t, uint8_t, __VA_ARGS__)    \
    X(U16, uint16_t, uint16_t, __VA_ARGS__) \
    X(U32, uint32_t, uint32_t, __VA_ARGS__)
#define ALL_TYPES(X, ...)       \
    FLOAT_TYPES(X, __VA_ARGS__) \
    BOOL_TYPES(X, __VA_ARGS__)  \
    WORD_TYPES(X, __VA_ARGS__)  \
    INTEGER_TYPES(X, __VA_ARGS__)

/* X(dtype, type, type in memory, formula id, typing, formula) for each type that a row computes in. */
#define INSTANCES(X, id, typing, on_floats, on_integers)                                                 \
    TYPES_##typing(                                                                                      \
        FLOAT_TYPES(X, id, TYPING_##typing, on_floats), BOOL_TYPES(X, id, TYPING_##typing, on_integers), \
        WORD_TYPES(X, id, TYPING_##typing, on_integers), INTEGER_TYPES(X, id, TYPING_##typing, on_integers))

#define LOOP(name, Out, A, B, ...)                                                                       \
    static void name(size_t count, void *restrict out, const void *restrict as, const void *restrict bs, \
                     const void *restrict cs) {                                                          \
        const A *first = as;                                                                             \
        const B *second = bs, *third = cs;                                                               \
        (void)second, (void)third;                                                                       \
        for (size_t i = 0, end = count / LOOP_LANES * LOOP_LANES; i < end; i++)                          \
            ((Out *)out)[i] = (Out)(__VA_ARGS__);                                                        \
    }

/* The types of a formula's first operand and of its result, by its typing. */
#define FIRST_TYPE(typing, Stored) \
    __typeof__(__builtin_choose_expr((typing) == TYPING_SELECT, (uint8_t)0, (Stored)0))
#define RESULT_TYPE(typing, type)                \
    __typeof__(__builtin_choose_expr(            \
        (typing) == TYPING_TEST, (uint8_t)0,     \
        __builtin_choose_expr(                   \
            (typing) == TYPING_KEY, (uint64_t)0, \
            __builtin_choose_expr((typing) == TYPING_PAIR, (type)0 + (Complexf)0, (type)0))))

#define DEFINE_MAP(dtype, type, Stored, id, typing, ...)                                        \
    SHARED RESULT_TYPE(typing, type) id##_##dtype(FIRST_TYPE(typing, type) a, type b, type c) { \
        typedef type T;                                                                         \
        (void)a, (void)b, (void)c, (void)(T)0;                                                  \
        return (RESULT_TYPE(typing, type))(__VA_ARGS__);                                        \
    }                                                                                           \
    LOOP(map_##id##_##dtype, RESULT_TYPE(typing, Stored), FIRST_TYPE(typing, Stored), Stored,   \
         id##_##dtype(first[i], second[i], third[i]))
#define DEFINE_MAPS(id, name, operands, typing, cost, on_floats, on_integers, ...) \
    INSTANCES(DEFINE_MAP, id, typing, on_floats, on_integers)
FORMULAS(DEFINE_MAPS)

#define TYPE_OF_COMPLEX(Z) Z
#define TYPE_OF_PART(Z) __typeof__(RE((Z)0))
#define TYPE_OF_BOOL(Z) uint8_t
#define DEFINE_COMPLEX_MAP(dtype, Z, unused, id, typing, result, ...)            \
    SHARED TYPE_OF_##result(Z) id##_##dtype(FIRST_TYPE(typing, Z) a, Z b, Z c) { \
        typedef TYPE_OF_PART(Z) T;                                               \
        (void)b, (void)c, (void)(T)0;                                            \
        return __VA_ARGS__;                                                      \
    }                                                                            \
    LOOP(map_##id##_##dtype, TYPE_OF_##result(Z), FIRST_TYPE(typing, Z), Z,      \
         id##_##dtype(first[i], second[i], third[i]))
#define DEFINE_COMPLEX_MAPS(id, result, cost, text) \
    COMPLEX_TYPES(DEFINE_COMPLEX_MAP, id, F_##id == F_WHERE ? TYPING_SELECT : TYPING_ANY, result, text)
COMPLEX_FORMULAS(DEFINE_COMPLEX_MAPS)

/* Pairwise down to blocks, which run in independent lanes. Rows too short for that are lanes themselves. */
enum { REDUCE_LANES = 32, REDUCE_BLOCK = 1024 };
#define DEFINE_FOLD(name, Stored, In, term, combine)                                                      \
    static Stored fold_##name(const In *in, size_t length) {                                              \
        size_t half = length / 2 / REDUCE_LANES * REDUCE_LANES, done = 1;                                 \
        if (length > REDUCE_BLOCK)                                                                        \
            return combine(fold_##name(in, half), fold_##name(in + half, length - half), 0);              \
        Stored lanes[REDUCE_LANES], total = term(in[0]);                                                  \
        if (length >= REDUCE_LANES) {                                                                     \
            _Pragma("omp simd") for (int i = 0; i < REDUCE_LANES; i++) lanes[i] = term(in[i]);            \
            for (done = REDUCE_LANES; done + REDUCE_LANES <= length; done += REDUCE_LANES)                \
                _Pragma("omp simd") for (int i = 0; i < REDUCE_LANES; i++) lanes[i] =                     \
                    combine(lanes[i], term(in[done + i]), 0);                                             \
            _Pragma("GCC unroll 5") for (int width = REDUCE_LANES / 2; width; width /= 2)                 \
                _Pragma("omp simd") for (int i = 0; i < width; i++) lanes[i] =                            \
                    combine(lanes[i], lanes[i + width], 0);                                               \
            total = lanes[0];                                                                             \
        }                                                                                                 \
        for (; done < length; done++) total = combine(total, term(in[done]), 0);                          \
        return total;                                                                                     \
    }                                                                                                     \
    static void reduce_##name(size_t rows, size_t length, void *restrict out, const void *restrict in) {  \
        Stored *totals = out;                                                                             \
        const In *terms = in;                                                                             \
        bool across = length < REDUCE_LANES && rows >= REDUCE_LANES;                                      \
        for (size_t row = 0; row < rows; row++)                                                           \
            totals[row] = across ? term(terms[row * length]) : fold_##name(terms + row * length, length); \
        for (size_t i = 1; across && i < length; i++)                                                     \
            _Pragma("omp simd") for (size_t row = 0; row < rows; row++) totals[row] =                     \
                combine(totals[row], term(terms[row * length + i]), 0);                                   \
    }
#define DEFINE_REDUCE(dtype, type, Stored, id) DEFINE_FOLD(id##_##dtype, Stored, Stored, , id##_##dtype)
#define REDUCTIONS(X)      \
    ALL_TYPES(X, ADD)      \
    ALL_TYPES(X, MULTIPLY) \
    ALL_TYPES(X, MAXIMUM) ALL_TYPES(X, MINIMUM) COMPLEX_TYPES(X, ADD) COMPLEX_TYPES(X, MULTIPLY)
REDUCTIONS(DEFINE_REDUCE)
#define WIDE_SQUARE(x) SQUARE_F64(x, 0, 0)
DEFINE_FOLD(widened, double, float, (double), ADD_F64)
DEFINE_FOLD(wide_squares, double, float, WIDE_SQUARE, ADD_F64)

#define DEFINE_SPREAD(type)                                                                                \
    static void spread_##type(size_t rows, size_t length, void *restrict out, const void *restrict in) {   \
        for (size_t row = 0; row < rows; row++)                                                            \
            for (size_t i = 0; i < length; i++) ((type *)out)[row * length + i] = ((const type *)in)[row]; \
    }
DEFINE_SPREAD(uint8_t)
DEFINE_SPREAD(uint16_t)
DEFINE_SPREAD(uint32_t)
DEFINE_SPREAD(uint64_t)
DEFINE_SPREAD(Complex)

/* A macro cannot expand within itself, so the sources of casts are listed again. */
#define CASTS(X)                \
    ALL_TYPES(X, BOOL, uint8_t) \
    ALL_TYPES(X, I8, int8_t)    \
    ALL_TYPES(X, I16, int16_t)  \
    ALL_TYPES(X, I32, int32_t)  \
    ALL_TYPES(X, I64, int64_t)  \
    ALL_TYPES(X, U8, uint8_t)   \
    ALL_TYPES(X, U16, uint16_t) \
    ALL_TYPES(X, U32, uint32_t) \
    ALL_TYPES(X, U64, uint64_t) \
    ALL_TYPES(X, F32, float)    \
    ALL_TYPES(X, F64, double)
#define DEFINE_CAST(to, type, Stored, from, From)                                                     \
    SHARED type from##_as_##to(From a) {                                                              \
        typedef type T;                                                                               \
        return DT_##from >= DT_F32 && DT_##to != DT_BOOL && DT_##to < DT_F16 ? (T)SATURATE(a) : (T)a; \
    }                                                                                                 \
    LOOP(cast_##from##_##to, Stored, From, From, from##_as_##to(first[i]))
CASTS(DEFINE_CAST)

/* X(dtype, type, type in memory, dtype to cast to, its type, that in memory) */
#define COMPLEX_CASTS(X)                               \
    ALL_TYPES(X, C64, Complexf, Complexf)              \
    ALL_TYPES(X, C128, Complex, Complex)               \
    COMPLEX_TYPES(X, BOOL, bool, uint8_t)              \
    X(C64, Complexf, Complexf, C128, Complex, Complex) \
    X(C128, Complex, Complex, C64, Complexf, Complexf)
#define DEFINE_COMPLEX_CAST(from, type, From, to, To, Stored) \
    LOOP(cast_##from##_##to, Stored, From, From, (To)first[i])
COMPLEX_CASTS(DEFINE_COMPLEX_CAST)

#define DEFINE_CAST_TO_HALF(from, type, From, unused) \
    LOOP(cast_##from##_half, float, From, From, float_round_odd((double)first[i]))
ALL_TYPES(DEFINE_CAST_TO_HALF, )

#define DEFINE_HALF(name)                                                                               \
    LOOP(round_##name, float, float, float, name##_widen(name##_round(first[i])))                       \
    static void widen_##name(size_t count, void *restrict out, const void *restrict in, const void *b,  \
                             const void *c) {                                                           \
        (void)b, (void)c;                                                                               \
        for (size_t i = 0; i < count; i++) ((float *)out)[i] = name##_widen(((const uint16_t *)in)[i]); \
    }                                                                                                   \
    static void narrow_##name(size_t count, void *restrict out, const void *restrict in, const void *b, \
                              const void *c) {                                                          \
        (void)b, (void)c;                                                                               \
        for (size_t i = 0; i < count; i++) ((uint16_t *)out)[i] = name##_round(((const float *)in)[i]); \
    }
DEFINE_HALF(float16)
DEFINE_HALF(bfloat16)

#define LIST_MAP(dtype, type, Stored, id, ...) [F_##id][DT_##dtype] = map_##id##_##dtype,
#define LIST_MAPS(id, name, operands, typing, ...) INSTANCES(LIST_MAP, id, typing, 0, 0)
#define LIST_COMPLEX_MAPS(id, ...) COMPLEX_TYPES(LIST_MAP, id, )
#define LIST_COMPLEX_CAST(from, type, From, to, ...) [DT_##from][DT_##to] = cast_##from##_##to,
#define LIST_REDUCE(dtype, type, Stored, id) [F_##id][DT_##dtype] = reduce_##id##_##dtype,
#define LIST_CAST(to, type, Stored, from, From) [DT_##from][DT_##to] = cast_##from##_##to,
#define LIST_CAST_TO_HALF(from, ...) \
    [DT_##from][DT_F16] = cast_##from##_half, [DT_##from][DT_BF16] = cast_##from##_half,

const struct loops LOOPS_NAME = {
    .map = {FORMULAS(LIST_MAPS) COMPLEX_FORMULAS(LIST_COMPLEX_MAPS)},
    .reduce = {REDUCTIONS(LIST_REDUCE)},
    .widened_sum = reduce_widened,
    .wide_sum_of_squares = reduce_wide_squares,
    .spread = {[1] = spread_uint8_t,
               [2] = spread_uint16_t,
               [4] = spread_uint32_t,
               [8] = spread_uint64_t,
               [16] = spread_Complex},
    .cast = {CASTS(LIST_CAST) COMPLEX_CASTS(LIST_COMPLEX_CAST) ALL_TYPES(LIST_CAST_TO_HALF, )},
    .round = {[DT_F16] = round_float16, [DT_BF16] = round_bfloat16},
    .widen = {[DT_F16] = widen_float16, [DT_BF16] = widen_bfloat16},
    .narrow = {[DT_F16] = narrow_float16, [DT_BF16] = narrow_bfloat16},
};
