/* The number in one cell of a CSV file. A cell's text is trimmed, and ends with a NUL. */
#pragma once

#include "proto/number.h"

/* A decimal number with a point, if any, or a word for NaN or infinity. */
bool csv_cell_is_number(const char *cell);

/* True of "1,234.5" and "1 2" too. Such a cell is a mistake to report, and no heading to pass over. */
bool csv_cell_resembles_number(const char *cell);

/* As "12.345" is, where a comma is the decimal point. */
bool csv_cell_may_group_thousands(const char *cell);

/* The cell is a number or empty. False if the dtype cannot hold it. */
bool csv_cell_store(const char *cell, struct reading as, void *out, struct error *err);
