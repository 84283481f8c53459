#include "proto/number.h"

#include "proto/charconv.h"
#include "proto/half.h"

#include <math.h>
#include <stdlib.h>

#define BEYOND_INTEGERS 0x1p100

struct number number_from_bool(bool value) {
    return (struct number){value, value, NUMBER_BOOL, true};
}

struct number number_from_whole(int128 value) {
    /* The wide conversion is a library call. */
    double real = value == (int64_t)value ? (double)(int64_t)value : (double)value;
    return (struct number){value, real, NUMBER_WHOLE, true};
}

struct number number_from_real(double value) {
    struct number number = {0, value, NUMBER_REAL, isfinite(value) && value == trunc(value)};
    if (number.integral) number.whole = (int128)fmax(-BEYOND_INTEGERS, fmin(value, BEYOND_INTEGERS));
    return number;
}

struct number number_from_complex(double real, double imaginary) {
    return (struct number){0, real, NUMBER_COMPLEX, .imaginary = imaginary};
}

bool number_parse(const char *first, const char *end, struct number *number, struct error *err) {
    const char *digit = first + (*first == '-');
    uint64_t magnitude = 0;
    if (end - digit <= 18)
        for (; digit < end && *digit >= '0' && *digit <= '9'; digit++)
            magnitude = magnitude * 10 + (uint64_t)(*digit - '0');
    if (digit == end) {
        int sign = *first == '-' ? -1 : 1;
        *number = (struct number){sign * (int128)magnitude, sign * (double)magnitude, NUMBER_WHOLE, true};
        return true;
    }
    *number = number_from_real(parse_double(first, end));
    if (isinf(number->real))
        return error_set(err, ERR_ARGUMENT, "%.*s is beyond float64; write Infinity if that is meant",
                         (int)LESSER(end - first, 40), first);
    if (fabs(number->real) >= 0x1p53 && fabs(number->real) < BEYOND_INTEGERS)
        number->whole = (int128)strtold(first, NULL); /* its mantissa holds any 64-bit integer */
    while (digit < end && *digit >= '0' && *digit <= '9') digit++;
    if (digit == end) number->kind = NUMBER_WHOLE;
    return true;
}

static bool refuse(const struct number *number, enum error_code code, const char *why, enum dtype dtype,
                   struct error *err) {
    char text[MAX_NUMBER_TEXT + 1];
    if (number->kind == NUMBER_REAL || number->whole < INT64_MIN || number->whole > UINT64_MAX)
        *print_double(text, number->real) = '\0';
    else if (number->whole < 0)
        *print_int64(text, (int64_t)number->whole) = '\0';
    else
        *print_uint64(text, (uint64_t)number->whole) = '\0';
    return error_set(err, code, "%s cannot hold %s%s", dtype_name(dtype), text, why);
}

struct range {
    int128 least, greatest;
};

static struct range integer_range(enum dtype dtype) {
    int128 span = (int128)1 << (dtype == DT_BOOL ? 1 : 8 * dtype_size(dtype));
    int128 least = dtype_table[dtype].kind == KIND_SIGNED ? -span / 2 : 0;
    return (struct range){least, least + span - 1};
}

static bool integer_holds(enum dtype dtype, int128 value) {
    struct range range = integer_range(dtype);
    return value >= range.least && value <= range.greatest;
}

/* The integers of the dtype that are in one of the relations to the number. */
static struct range related_range(const struct number *number, enum dtype dtype, unsigned relations) {
    const struct range none = {1, 0};
    if (isnan(number->real)) return none;
    double held = fmax(-BEYOND_INTEGERS, fmin(number->real, BEYOND_INTEGERS));
    int128 down = number->integral ? number->whole : (int128)floor(held), up = down + !number->integral;
    struct range range = integer_range(dtype);
    bool at = relations & RELATION_AT;
    if (!(relations & RELATION_BELOW)) range.least = GREATER(range.least, at ? up : down + 1);
    if (!(relations & RELATION_ABOVE)) range.greatest = LESSER(range.greatest, at ? down : up - 1);
    return range.least <= range.greatest ? range : none;
}

static uint64_t float_element(const struct number *number, enum dtype dtype) {
    switch (dtype) {
    case DT_F16: return float16_round(float_round_odd(number->real));
    case DT_BF16: return bfloat16_round(float_round_odd(number->real));
    case DT_F32: return float_bits((float)number->real);
    default: return double_bits(number->real);
    }
}

static struct number end_of_range(const struct number *number, struct reading as) {
    bool least = as.end == END_LEAST;
    if (dtype_is_float(as.dtype)) {
        uint64_t element = float_element(number, as.dtype);
        struct number kept = number_load(as.dtype, &element);
        return kept.real == (least ? -INFINITY : INFINITY) ? kept : *number;
    }
    struct range range =
        as.relations ? related_range(number, as.dtype, as.relations) : integer_range(as.dtype);
    int128 end = least ? range.least : range.greatest;
    bool beyond = least ? number->whole < end : number->whole > end;
    return as.relations || beyond ? number_from_whole(end) : *number;
}

static bool store_parts(const struct number *number, enum dtype part, char *out, struct error *err) {
    struct number real = number_from_real(number->real), imaginary = number_from_real(number->imaginary);
    return number_store(&real, (struct reading){part}, out, err) &&
           number_store(&imaginary, (struct reading){part}, out + dtype_size(part), err);
}

bool number_store(const struct number *number, struct reading as, void *out, struct error *err) {
    if (dtype_is_complex(as.dtype)) return store_parts(number, dtype_part(as.dtype), out, err);
    if (number->kind == NUMBER_COMPLEX)
        return error_set(err, ERR_DTYPE, "%s cannot hold a complex number; " COMPLEX_ADVICE,
                         dtype_name(as.dtype));
    if (as.end) {
        struct number end = end_of_range(number, as);
        return number_store(&end, (struct reading){as.dtype}, out, err);
    }
    uint64_t element = (uint64_t)number->whole; /* little-endian, so its first bytes serve every width */
    if (dtype_is_float(as.dtype)) {
        element = float_element(number, as.dtype);
        struct number kept = number_load(as.dtype, &element);
        if (isinf(kept.real) && !isinf(number->real))
            return refuse(number, ERR_ARGUMENT, "; use a wider dtype", as.dtype, err);
        if (as.by_default && number->kind == NUMBER_WHOLE &&
            (kept.whole != number->whole || kept.real != number->real))
            return refuse(number, ERR_DTYPE,
                          " exactly; give a dtype, as in {\"dtype\": \"int64\", \"data\": ...}", as.dtype,
                          err);
    } else if (!number->integral ||
               !integer_holds(as.wraps && number->whole < 0 ? DT_I64 : as.dtype, number->whole)) {
        return refuse(number, ERR_ARGUMENT, "; use another dtype", as.dtype, err);
    }
    memcpy(out, &element, dtype_size(as.dtype));
    return true;
}

struct number number_load(enum dtype dtype, const void *element) {
    enum dtype part = dtype_part(dtype);
    if (part != dtype)
        return number_from_complex(number_load(part, element).real,
                                   number_load(part, (const char *)element + dtype_size(part)).real);
    uint64_t bits = 0;
    memcpy(&bits, element, dtype_size(dtype));
    switch (dtype) {
    case DT_BOOL: return number_from_bool(bits != 0);
    case DT_I8: return number_from_whole((int8_t)bits);
    case DT_I16: return number_from_whole((int16_t)bits);
    case DT_I32: return number_from_whole((int32_t)bits);
    case DT_I64: return number_from_whole((int64_t)bits);
    case DT_F16: return number_from_real(float16_widen((uint16_t)bits));
    case DT_BF16: return number_from_real(bfloat16_widen((uint16_t)bits));
    case DT_F32: return number_from_real(float_from_bits((uint32_t)bits));
    case DT_F64: return number_from_real(double_from_bits(bits));
    default: return number_from_whole(bits);
    }
}
