/* A number as a client wrote it, before it has a dtype. */
#pragma once

#include "proto/dtype.h"

__extension__ typedef __int128 int128;

enum number_kind { NUMBER_BOOL, NUMBER_WHOLE, NUMBER_REAL, NUMBER_COMPLEX }; /* of a mixture: the greatest */

struct number {
    int128 whole; /* set if `integral`; exact within 64 bits, signed or not, and beyond them otherwise */
    double real;
    enum number_kind kind;
    bool integral; /* true of 2.0 too */
    double imaginary;
};

struct number number_from_bool(bool value);
struct number number_from_whole(int128 value);
struct number number_from_real(double value);
struct number number_from_complex(double real, double imaginary);

/* Reads a decimal number that the caller has checked. False if it is beyond float64. */
bool number_parse(const char *first, const char *end, struct number *number, struct error *err);

static inline bool number_fits_int64(const struct number *number) {
    return number->integral && number->whole >= INT64_MIN && number->whole <= INT64_MAX;
}

enum relation { RELATION_BELOW = 1, RELATION_AT = 2, RELATION_ABOVE = 4 }; /* of a value to a number */
enum range_end { END_NONE, END_LEAST, END_GREATEST };

/* How untyped data is read. `by_default` says that nothing asked for the dtype: whole numbers that
 * float32 would change are then refused, since they are probably ids. */
struct reading {
    enum dtype dtype;
    bool by_default;
    bool wraps; /* uint64 takes int64's negative numbers too, as a cast would */
    /* Each number stands for that end of a range of the dtype's values. With `relations`, the range is the
     * integers that are in one of them to the number; if none is, it runs from 1 to 0. Without, the number is
     * the end itself, and may lie beyond the dtype on its own side. */
    enum range_end end;
    unsigned relations;
};

/* Writes one element, unless its dtype cannot hold the number. `out` need not be aligned. */
bool number_store(const struct number *number, struct reading as, void *out, struct error *err);
struct number number_load(enum dtype dtype, const void *element);
