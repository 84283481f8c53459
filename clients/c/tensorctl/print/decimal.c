#include "clients/c/tensorctl/print/decimal.h"

#include "proto/half.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { TEXT_SIZE = 64 };

double round_to_dtype(double x, enum dtype dtype) {
    return dtype == DT_F16   ? float16_widen(float16_round(float_round_odd(x)))
           : dtype == DT_F32 ? (float)x
                             : x;
}

/* Reads digits with a point, an exponent, both or neither. */
static struct decimal read_decimal(const char *text, double x) {
    struct decimal decimal = {signbit(x) != 0, (int)strcspn(text, ".e") - 1};
    for (; *text && *text != 'e'; text++)
        if (*text == '0' && !decimal.count)
            decimal.exponent--;
        else if (*text != '.')
            decimal.digits[decimal.count++] = *text;
    if (*text) decimal.exponent += (int)strtol(text + 1, NULL, 10);
    while (decimal.count && decimal.digits[decimal.count - 1] == '0') decimal.count--;
    if (!decimal.count) decimal.exponent = 0;
    return decimal;
}

struct decimal decimal_scientific(double x, int places) {
    char text[TEXT_SIZE];
    snprintf(text, sizeof text, "%.*e", places, fabs(x));
    return read_decimal(text, x);
}

struct decimal decimal_positional(double x, int places) {
    char text[TEXT_SIZE];
    snprintf(text, sizeof text, "%.*f", places, fabs(x));
    return read_decimal(text, x);
}

char decimal_digit(const struct decimal *decimal, int power) {
    int at = decimal->exponent - power;
    return (char)(at >= 0 && at < decimal->count ? decimal->digits[at] : '0');
}

/* Above a power of two the gaps double, so the next decimal up may identify x when the nearest does not. */
static bool identify(double x, enum dtype dtype, int count, struct decimal *found) {
    struct decimal nearest = decimal_scientific(x, count - 1);
    uint64_t digits = 0;
    for (int i = 0; i < count; i++)
        digits = digits * 10 + (uint64_t)(decimal_digit(&nearest, nearest.exponent - i) - '0');
    for (uint64_t last = digits + (fabs(frexp(x, &(int){0})) == 0.5); digits <= last; digits++) {
        char text[TEXT_SIZE];
        snprintf(text, sizeof text, "%" PRIu64 "e%d", digits, nearest.exponent - count + 1);
        double back = dtype == DT_F32 ? strtof(text, NULL) : round_to_dtype(strtod(text, NULL), dtype);
        if (back == fabs(x)) return *found = read_decimal(text, x), true;
    }
    return false;
}

struct decimal decimal_shortest(double x, enum dtype dtype) {
    struct decimal shortest = {0};
    for (int fewest = 1, most = dtype == DT_F64 ? DBL_DECIMAL_DIG : FLT_DECIMAL_DIG; fewest <= most;) {
        int count = (fewest + most) / 2;
        if (identify(x, dtype, count, &shortest))
            most = count - 1;
        else
            fewest = count + 1;
    }
    return shortest;
}
