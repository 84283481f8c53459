#include "proto/host.h"

#include "proto/fault.h"

#include <malloc.h>
#include <stdalign.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FIRST_BLOCK = 1000, LARGEST_BLOCK = 256 * 1024 };

struct arena_block {
    struct arena_block *previous;
    alignas(max_align_t) char data[];
};

/* A block this large is mapped anew each time, and faulting in small pages takes a quarter as long as parsing
 * their JSON. The advice covers the whole mapping, since the allocator could not move one that it had split.
 */
static void *with_huge_pages(void *block, size_t bytes) {
    if (!block || bytes < HOST_MAPPED_BYTES) return block;
    size_t head = (uintptr_t)block % (size_t)getpagesize();
    madvise((char *)block - head, head + malloc_usable_size(block), MADV_HUGEPAGE);
    return block;
}

void *host_alloc(size_t bytes) {
    return fault_fires(FAULT_HOST_ALLOC) ? NULL : with_huge_pages(malloc(GREATER(bytes, 1)), bytes);
}

void *host_zalloc(size_t count, size_t size) {
    return fault_fires(FAULT_HOST_ALLOC) ? NULL
                                         : with_huge_pages(calloc(GREATER(count, 1), size), count * size);
}

void *host_resize(void *block, size_t bytes) {
    return fault_fires(FAULT_HOST_ALLOC) ? NULL : with_huge_pages(realloc(block, GREATER(bytes, 1)), bytes);
}

void *arena_array(struct arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) return NULL;
    bytes = ROUND_UP(GREATER(bytes, 1), alignof(max_align_t));
    if (!arena->blocks || bytes > (size_t)(arena->end - arena->next)) {
        size_t usual = LESSER(arena->bytes + FIRST_BLOCK, LARGEST_BLOCK), room = GREATER(bytes, usual);
        struct arena_block *block = host_alloc(sizeof *block + room);
        if (!block) return NULL;
        block->previous = arena->blocks;
        *arena = (struct arena){block, block->data, block->data + room, arena->bytes + room};
    }
    arena->next += bytes;
    return memset(arena->next - bytes, 0, bytes);
}

char *arena_string(struct arena *arena, const char *text, size_t length) {
    char *copy = arena_array(arena, length + 1, 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

void arena_clear(struct arena *arena) {
    for (struct arena_block *block = arena->blocks, *previous; block; block = previous) {
        previous = block->previous;
        free(block);
    }
    *arena = (struct arena){0};
}
