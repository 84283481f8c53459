/* A tensor on stdout, laid out as NumPy's print does it. */
#pragma once

#include "clients/c/tensorctl/print/decimal.h"
#include "proto/shape.h"

struct array_style {
    int precision; /* up to MAX_PRECISION */
    bool full;     /* leaves nothing out, however large */
};

void array_print(const struct tensor_type *type, const void *elements, const struct array_style *style);
