/* Embeddings and probabilities are mostly floats from 0.001 to 1, and printing them is a fifth of such a
 * request. In that range 64 bits are exact, so the shortest digits need no branch, which general methods
 * mispredict for every other number. */
#pragma once

#include "proto/base.h"

/* Writes what print_float would, and may use as much room. NULL for other floats, and for a power of two. */
char *fraction_print(char *out, float value);
