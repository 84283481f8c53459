/* Local files, where "-" is stdin or stdout. A failure ends the command. */
#pragma once

#include "clients/c/tensorctl/base/invocation.h"

FILE *file_open(const char *path);
struct text file_read(const char *path);

/* UTF-8 text without its byte-order mark, which lasts as long as the invocation. */
const char *file_read_text(struct invocation *in, const char *path);

/* The format to write a file in: --format, or else what its name ends in. */
const char *file_format(const struct invocation *in, const char *path);

/* A file that replaces the one at `path` only on output_commit. If the process ends first, it goes. */
FILE *output_open(const char *path);
void output_commit(FILE *file, const char *path);

bool file_is_csv(const char *path); /* by its ending, since its bytes do not tell */
