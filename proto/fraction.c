#include "proto/fraction.h"

#include "proto/half.h"

#include <math.h>
#include <string.h>

enum { FRACTION_BITS = 23, BIAS = 127 };
#define ZEROS 0x3030303030303030U

/* Of a number below 10^8, one to a byte and the first in the lowest. Each step halves all parts at once. */
static uint64_t eight_digits(uint64_t number) {
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & 0x7f0000007f;
    uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = (pairs * 103 >> 10) & 0xf000f000f000f;
    return tens | (pairs - 10 * tens) << 8;
}

/* The ten places of the shortest decimal that reads back as mantissa / 2^shift. In units of its last possible
 * place, from 1 to 10 whole numbers do that, so at most one of them ends in 0. */
static uint64_t ten_places(uint64_t mantissa, int shift) {
    static const uint64_t scales[] = {100000000, 1000000000, 10000000000}, units[] = {100, 10, 1};
    int row = (shift > 26) + (shift > 29);
    uint64_t exact = mantissa * scales[row], reach = scales[row] / 2;
    uint64_t nearest = (exact + (UINT64_C(1) << (shift - 1)) - 1 + (exact >> shift & 1)) >> shift;
    uint64_t shorter = ((exact + reach) >> shift) / 10 * 10;
    uint64_t if_shorter = -(uint64_t)(shorter > (exact - reach) >> shift);
    return ((shorter & if_shorter) | (nearest & ~if_shorter)) * units[row];
}

char *fraction_print(char *out, float value) {
    uint32_t bits = float_bits(fabsf(value)), fraction = bits % (1U << FRACTION_BITS);
    if (!(fabsf(value) >= 1e-3F && fabsf(value) < 1) || !fraction) return NULL;
    uint64_t places =
        ten_places(fraction | 1U << FRACTION_BITS, BIAS + FRACTION_BITS - (int)(bits >> FRACTION_BITS));
    uint64_t first = eight_digits(places / 100), last = eight_digits(places % 100000000);
    *out = '-';
    out += value < 0;
    out[0] = '0';
    out[1] = '.';
    memcpy(out + 2, &(uint64_t){first | ZEROS}, 8);
    memcpy(out + 4, &(uint64_t){last | ZEROS}, 8);
    return out + (last ? 12 - __builtin_clzll(last) / 8 : 10 - __builtin_clzll(first) / 8);
}
