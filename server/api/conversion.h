/* What ?as= does. A number may be rounded to a float, but otherwise must keep its value, as one in JSON must.
 */
#pragma once

#include "proto/dtype.h"
#include "proto/float8.h"

/* Whether any elements could be converted. */
bool conversion_check(enum dtype to, enum dtype from, struct error *err);

/* Fails with ERR_ARGUMENT, and names the first element that `to` cannot hold. */
bool convert_elements(char *out, enum dtype to, const char *in, enum dtype from, size_t count,
                      struct error *err);
bool convert_float8(char *out, enum dtype to, const char *in, const struct float8 *from, size_t count,
                    struct error *err);

/* To a float, whose largest value stands in for the finite ones beyond it. */
void convert_saturating(char *out, enum dtype to, const char *in, enum dtype from, size_t count);
