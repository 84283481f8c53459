/* Aligned columns on stdout. */
#pragma once

#include "proto/text.h"

enum { MAX_COLUMNS = 8 };

struct columns {
    const char *alignments; /* 'l' or 'r' for each */
    struct text cells;      /* row by row, each with its NUL */
    size_t count, widths[MAX_COLUMNS];
};

void columns_add(struct columns *table, const char *format, ...) PRINTF_LIKE(2);
void columns_add_row(struct columns *table, const char *const *cells);

/* Prints the table and empties it. */
void columns_finish(struct columns *table);
