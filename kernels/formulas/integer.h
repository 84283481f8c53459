/* Helpers of the integer formulas and of casts. NVRTC compiles this text too, after proto/half.h. */
#pragma once

#ifndef __CUDACC_RTC__
#include "proto/half.h"

#include <stdbool.h>
#endif

#define U(x) ((uint64_t)(x))
#define IS_SIGNED ((T)-1 < (T)1)
#define IS_NEGATIVE(x) (IS_SIGNED & ((int64_t)(x) < 0))

/* Rounds down. The two cases that trap in hardware are taken first. */
SHARED uint64_t signed_quotient(int64_t a, int64_t b) {
    if (b == 0) return 0;
    if (b == -1) return 0 - U(a);
    return U(a / b - (a % b != 0 && (a < 0) != (b < 0)));
}

SHARED uint64_t integer_power(uint64_t base, uint64_t exponent) {
    uint64_t power = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1) power *= base;
    return power;
}

SHARED uint64_t shift_right(uint64_t x, uint64_t count, bool is_negative) {
    uint64_t sign = 0 - U(is_negative);
    return count < 64 ? ((x ^ sign) >> count) ^ sign : sign;
}

/* An unsigned number of the same width that sorts as wanted. */
SHARED uint64_t integer_sort_key(uint64_t x, unsigned bytes, bool is_signed, bool descending) {
    uint64_t top = U(1) << (8 * bytes - 1), all = top + (top - 1);
    return (x ^ (is_signed ? top : 0) ^ (descending ? all : 0)) & all;
}

SHARED uint64_t count_ones(uint64_t x) {
#ifdef __CUDACC_RTC__
    return __popcll(x);
#else
    return U(__builtin_popcountll(x));
#endif
}

SHARED uint64_t multiply_high(uint64_t a, uint64_t b) {
    uint64_t a_low = (uint32_t)a, b_low = (uint32_t)b, a_high = a >> 32, b_high = b >> 32;
    uint64_t middle = a_high * b_low + (a_low * b_low >> 32);
    return a_high * b_high + (middle >> 32) + (((uint32_t)middle + a_low * b_high) >> 32);
}

/* How many of the sorted words are at most `limit`. */
SHARED int64_t count_at_most(const uint64_t *sorted, int64_t length, uint64_t limit) {
    int64_t below = 0;
    for (; length > 1; length -= length / 2) below += sorted[below + length / 2] <= limit ? length / 2 : 0;
    return below + (sorted[below] <= limit);
}

/* The first two words of Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). */
SHARED uint64_t philox(uint64_t seed, uint64_t stream, uint64_t counter) {
    uint32_t key0 = (uint32_t)seed, key1 = (uint32_t)(seed >> 32);
    uint32_t x0 = (uint32_t)counter, x1 = (uint32_t)(counter >> 32);
    uint32_t x2 = (uint32_t)stream, x3 = (uint32_t)(stream >> 32);
    for (int round = 0; round < 10; round++, key0 += 0x9e3779b9U, key1 += 0xbb67ae85U) {
        uint64_t first = U(0xd2511f53U) * x0, second = U(0xcd9e8d57U) * x2;
        x0 = (uint32_t)(second >> 32) ^ x1 ^ key0;
        x1 = (uint32_t)second;
        x2 = (uint32_t)(first >> 32) ^ x3 ^ key1;
        x3 = (uint32_t)first;
    }
    return U(x1) << 32 | x0;
}

/* Casts the float x to the integer type T: it truncates and saturates, and NaN gives 0. */
#define GREATEST_OF_T (~U(0) >> (64 - 8 * sizeof(T) + IS_SIGNED))
#define LEAST_OF_T ((T)(IS_SIGNED ? ~GREATEST_OF_T : 0))
#define SATURATE(x)                                    \
    ((x) != (x)                     ? (T)0             \
     : (x) >= (double)GREATEST_OF_T ? (T)GREATEST_OF_T \
     : (x) <= (double)LEAST_OF_T    ? LEAST_OF_T       \
                                    : (T)(x))

/* What a failed check records: its rank, greatest for the earliest check, above the value that it refused. */
#define FAULT_VALUE_BITS 44
#define FAULT_VALUE_LIMIT (((int64_t)1 << (FAULT_VALUE_BITS - 1)) - 1)
SHARED uint64_t fault_word(uint64_t rank, int64_t value) {
    int64_t held = value > FAULT_VALUE_LIMIT    ? FAULT_VALUE_LIMIT
                   : value < -FAULT_VALUE_LIMIT ? -FAULT_VALUE_LIMIT
                                                : value;
    return rank << FAULT_VALUE_BITS | U(held + FAULT_VALUE_LIMIT);
}
