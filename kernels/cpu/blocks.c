#include "kernels/cpu/blocks.h"

#include "proto/machine.h"

#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_PAGE (2 * MIB)
#define SMALLEST_SPARE (256 * KIB)
#define SPARE_SECONDS 1.0
enum { CACHE_LINE = 64 };

/* It stands just before a block's address. */
struct header {
    void *allocation;
    size_t bytes;
};

static struct header *header_of(void *address) {
    return (struct header *)address - 1;
}

static void release(void *address) {
    if (address) free(header_of(address)->allocation);
}

void blocks_init(struct blocks *blocks) {
    *blocks = (struct blocks){PTHREAD_MUTEX_INITIALIZER};
}

void blocks_clear(struct blocks *blocks) {
    for (int i = 0; i < SPARE_BLOCKS; i++) release(blocks->spares[i].address);
    blocks_init(blocks);
}

static void *take_spare(struct blocks *blocks, size_t bytes) {
    void *found = NULL, *stale[SPARE_BLOCKS] = {0};
    pthread_mutex_lock(&blocks->lock);
    for (int i = 0; i < SPARE_BLOCKS; i++) {
        struct spare_block *spare = &blocks->spares[i];
        if (!spare->address) continue;
        if (!found && header_of(spare->address)->bytes == bytes)
            found = spare->address;
        else if (clock_now() - spare->freed_at > SPARE_SECONDS)
            stale[i] = spare->address;
        else
            continue;
        *spare = (struct spare_block){0};
    }
    pthread_mutex_unlock(&blocks->lock);
    for (int i = 0; i < SPARE_BLOCKS; i++) release(stale[i]);
    return found;
}

void *blocks_take(struct blocks *blocks, size_t bytes) {
    void *address = take_spare(blocks, bytes), *allocation;
    if (address) return address;
    size_t alignment = bytes >= 2 * HUGE_PAGE ? HUGE_PAGE : CACHE_LINE;
    if (posix_memalign(&allocation, CACHE_LINE, alignment + bytes)) return NULL;
    address = (char *)allocation + (alignment - (uintptr_t)allocation % alignment);
    *header_of(address) = (struct header){allocation, bytes};
    if (alignment == HUGE_PAGE) madvise(address, bytes, MADV_HUGEPAGE);
    return address;
}

/* An empty place if there is one and the rest leave room for that many bytes, or else the oldest spare's. */
static struct spare_block *place_for(struct blocks *blocks, size_t bytes) {
    struct spare_block *oldest = NULL, *empty = NULL;
    for (struct spare_block *spare = blocks->spares; spare < blocks->spares + SPARE_BLOCKS; spare++) {
        if (!spare->address) {
            empty = spare;
            continue;
        }
        bytes += header_of(spare->address)->bytes;
        if (!oldest || spare->freed_at < oldest->freed_at) oldest = spare;
    }
    return oldest && (!empty || bytes > MOST_SPARE_BYTES) ? oldest : empty;
}

void blocks_return(struct blocks *blocks, void *address) {
    size_t bytes = header_of(address)->bytes;
    if (bytes < SMALLEST_SPARE || bytes > LARGEST_SPARE) return release(address);
    for (bool is_kept = false; !is_kept;) {
        pthread_mutex_lock(&blocks->lock);
        struct spare_block *place = place_for(blocks, bytes);
        void *evicted = place->address;
        is_kept = !evicted;
        *place = is_kept ? (struct spare_block){address, clock_now()} : (struct spare_block){0};
        pthread_mutex_unlock(&blocks->lock);
        release(evicted);
    }
}
