/* Libraries that are loaded on first use, since they are large and an installation may leave them out. */
#pragma once

#include "proto/base.h"

struct loader_symbol {
    const char *name;
    size_t offset; /* of the pointer that receives it */
};

/* The function's name is expanded first, since a header may define it as a later version's. */
#define LOADER_SYMBOL(table_type, field, function) \
    { LOADER_TEXT(function), offsetof(table_type, field) }
#define LOADER_TEXT(function) #function

/* Sets the table's pointers, or is false if the file or a symbol is missing. The symbols end with one that
 * has no name. The code stays loaded for good, since the driver keeps its kernels. It may take long. */
bool loader_fill(void *table, const char *file, const struct loader_symbol *symbols);
