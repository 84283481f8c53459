/* The decimal digits of finite floats. */
#pragma once

#include "proto/dtype.h"

enum { MAX_PRECISION = 20 };

/* The value is digits[0].digits[1...] times 10^exponent, and is zero if there are none. */
struct decimal {
    bool negative;
    int exponent, count;
    char digits[MAX_PRECISION + 12]; /* with no zero at either end */
};

/* x rounded to float16, float32 or float64. */
double round_to_dtype(double x, enum dtype dtype);

/* The fewest digits that identify x among its dtype's values. */
struct decimal decimal_shortest(double x, enum dtype dtype);

/* The exact value rounded to so many places: after the first digit, or for x below 1e8, after the point. */
struct decimal decimal_scientific(double x, int places);
struct decimal decimal_positional(double x, int places);

/* The digit that counts 10^power. */
char decimal_digit(const struct decimal *decimal, int power);
