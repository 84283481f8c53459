/* A matrix of numbers as CSV, which libcsv splits. Rows and columns count from 1 as a spreadsheet shows them,
 * so headings and blank lines count too. */
#pragma once

#include "proto/meter.h"
#include "proto/number.h"
#include "proto/shape.h"
#include "proto/text.h"

enum { CSV_SKIP_HEADINGS = -1 }; /* the opening rows that have no number */

struct csv_options {
    struct reading as;
    int64_t skip;            /* so many rows, or CSV_SKIP_HEADINGS */
    struct meter *meter;     /* pays for the elements; may be NULL */
    bool (*goes_on)(void *); /* asked now and then; may be NULL. It sets the error when it says no. */
    void *context;
};

struct csv_matrix {
    struct tensor_type type;
    char *elements; /* the caller frees them, whatever the result */
};

bool csv_matrix_read(const char *text, size_t length, const struct csv_options *options,
                     struct csv_matrix *matrix, struct error *err);

/* Appends `count` elements of a matrix, the first of which has that index in row-major order. */
void csv_matrix_write(struct text *out, enum dtype dtype, const char *elements, size_t first, size_t count,
                      size_t columns);
