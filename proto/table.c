#include "proto/host.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <sys/auxv.h>

/* Clients choose the keys, so the hash is seeded with the random bytes the kernel gave this process. */
static uint64_t seed;

#define HASH_FUNCTION(key, length, hash) ((hash) = (unsigned)XXH3_64bits_withSeed(key, length, seed))
#define uthash_malloc(bytes) host_alloc(bytes)
#include "proto/table.h"

__attribute__((constructor)) static void choose_seed(void) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the kernel hands it over */
    seed = XXH3_64bits((const void *)getauxval(AT_RANDOM), 16);
}

bool table_add(struct table *table, struct table_entry *entry, const void *key, size_t length) {
    HASH_ADD_KEYPTR(hh, table->first, key, length, entry);
    return entry->hh.tbl != NULL;
}

struct table_entry *table_find(const struct table *table, const void *key, size_t length) {
    return table->first ? table_find_hashed(table, key, length, table_hash(key, length)) : NULL;
}

unsigned table_hash(const void *key, size_t length) {
    unsigned hash;
    HASH_VALUE(key, length, hash);
    return hash;
}

struct table_entry *table_find_hashed(const struct table *table, const void *key, size_t length,
                                      unsigned hash) {
    struct table_entry *found;
    HASH_FIND_BYHASHVALUE(hh, table->first, key, length, hash, found);
    return found;
}

void table_remove(struct table *table, struct table_entry *entry) {
    HASH_DELETE(hh, table->first, entry);
}

size_t table_count(const struct table *table) {
    return HASH_COUNT(table->first);
}

void table_clear(struct table *table) {
    HASH_CLEAR(hh, table->first);
}
