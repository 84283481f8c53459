/* Host memory: the C allocator behind a fault point, and arenas. Release with free(). */
#pragma once

#include "proto/base.h"

#include <stdlib.h>

#define HOST_MAPPED_BYTES (4 * MIB) /* from which on the daemon's blocks are mappings of their own */

void *host_alloc(size_t bytes);
void *host_zalloc(size_t count, size_t size);
void *host_resize(void *block, size_t bytes);

/* Memory that is released all at once. A zeroed arena is an empty one. Threads: one at a time. */
struct arena {
    struct arena_block *blocks;
    char *next, *end;
    size_t bytes; /* taken from the host so far */
};

/* Zeroed and aligned for any type; NULL on overflow or no memory. */
void *arena_array(struct arena *arena, size_t count, size_t size);
char *arena_string(struct arena *arena, const char *text, size_t length);
void arena_clear(struct arena *arena);
