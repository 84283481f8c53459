/* The header of NumPy's .npy format. Versions 1 to 3 are read, and version 1 is written. */
#pragma once

#include "proto/shape.h"
#include "proto/text.h"

enum { NPY_PREFIX = 12 }; /* enough to know a header's size */
enum { NPY_LONGEST_HEADER = 65536 };

struct npy_header {
    struct tensor_type type;
    bool big_endian, fortran_order;
};

bool npy_has_magic(const char *bytes, size_t length);

/* From the first NPY_PREFIX bytes: how many come before the data. */
bool npy_header_size(const char *bytes, size_t *size, struct error *err);
bool npy_header_read(const char *bytes, size_t size, struct npy_header *header, struct error *err);

/* Turns big-endian elements into little-endian ones, in place. */
void npy_swap_bytes(char *elements, size_t count, enum dtype dtype);

/* The dtype must have an npy code. */
void npy_header_write(struct text *out, const struct tensor_type *type);
