/* A bounded cache of counted, immutable things, which forgets the least recently used. Threads: any. */
#pragma once

#include "proto/table.h"
#include "proto/text.h"

#include <pthread.h>
#include <stdatomic.h>

struct cached {
    struct table_entry entry, by_ticket;
    unsigned long ticket; /* never 0, and never given to another */
    struct cached *prev, *next;
    atomic_int references;
    struct text key;
    size_t bytes;
    void (*destroy)(struct cached *); /* frees all but the key */
};

struct cache {
    pthread_mutex_t lock;
    struct table table, tickets;
    unsigned long last_ticket;
    struct cached *by_age; /* oldest first */
    size_t bytes, limit;
    atomic_ulong hits, misses;
};

void cache_init(struct cache *cache, size_t limit);
void cache_clear(struct cache *cache);

bool cache_is_half_full(struct cache *cache);

/* Retained, or NULL. */
struct cached *cache_find(struct cache *cache, const struct text *key);

/* The same by its ticket, which a caller may keep in place of a long key. It keeps nothing alive. */
struct cached *cache_recall(struct cache *cache, unsigned long ticket);

/* Takes a new item with its key, bytes and destroy set. Returns it retained, or an earlier equal. */
struct cached *cache_take(struct cache *cache, struct cached *item);

/* Forgets the item, if the cache still has it. The caller keeps its own reference. */
void cache_forget(struct cache *cache, struct cached *item);

/* Forgets all that pass the test, which runs under the cache's lock. */
void cache_forget_those(struct cache *cache, bool (*test)(const struct cached *, const void *context),
                        const void *context);

void cached_release(struct cached *item);
