#include "kernels/cache.h"

#include <utlist.h>

void cache_init(struct cache *cache, size_t limit) {
    *cache = (struct cache){PTHREAD_MUTEX_INITIALIZER, .limit = limit};
}

void cached_release(struct cached *item) {
    if (!item || --item->references) return;
    text_clear(&item->key);
    item->destroy(item);
}

static struct cached *use_locked(struct cache *cache, struct cached *item) {
    item->references++;
    if (item->next) {
        DL_DELETE(cache->by_age, item);
        DL_APPEND(cache->by_age, item);
    }
    return item;
}

static struct cached *find_locked(struct cache *cache, const struct text *key, unsigned hash) {
    struct table_entry *entry = table_find_hashed(&cache->table, key->data, key->length, hash);
    return entry ? use_locked(cache, CONTAINER_OF(entry, struct cached, entry)) : NULL;
}

static bool index_locked(struct cache *cache, struct cached *item) {
    item->ticket = ++cache->last_ticket;
    if (!table_add(&cache->tickets, &item->by_ticket, &item->ticket, sizeof item->ticket)) return false;
    if (table_add(&cache->table, &item->entry, item->key.data, item->key.length)) return true;
    table_remove(&cache->tickets, &item->by_ticket);
    return false;
}

static void remove_locked(struct cache *cache, struct cached *item) {
    table_remove(&cache->table, &item->entry);
    table_remove(&cache->tickets, &item->by_ticket);
    DL_DELETE(cache->by_age, item);
    item->prev = NULL;
    cache->bytes -= item->bytes + item->key.capacity;
}

/* Destroying may take long, so it is done outside the lock. */
static void shrink(struct cache *cache, size_t limit) {
    for (;;) {
        pthread_mutex_lock(&cache->lock);
        struct cached *oldest = cache->bytes > limit ? cache->by_age : NULL;
        if (oldest) remove_locked(cache, oldest);
        pthread_mutex_unlock(&cache->lock);
        if (!oldest) return;
        cached_release(oldest);
    }
}

void cache_clear(struct cache *cache) {
    shrink(cache, 0);
}

bool cache_is_half_full(struct cache *cache) {
    pthread_mutex_lock(&cache->lock);
    bool is = cache->bytes >= cache->limit / 2;
    pthread_mutex_unlock(&cache->lock);
    return is;
}

struct cached *cache_find(struct cache *cache, const struct text *key) {
    unsigned hash = table_hash(key->data, key->length);
    pthread_mutex_lock(&cache->lock);
    struct cached *item = find_locked(cache, key, hash);
    pthread_mutex_unlock(&cache->lock);
    cache->hits += item != NULL;
    return item;
}

struct cached *cache_recall(struct cache *cache, unsigned long ticket) {
    pthread_mutex_lock(&cache->lock);
    struct table_entry *entry = table_find(&cache->tickets, &ticket, sizeof ticket);
    struct cached *item = entry ? use_locked(cache, CONTAINER_OF(entry, struct cached, by_ticket)) : NULL;
    pthread_mutex_unlock(&cache->lock);
    cache->hits += item != NULL;
    return item;
}

struct cached *cache_take(struct cache *cache, struct cached *item) {
    unsigned hash = table_hash(item->key.data, item->key.length);
    item->references = 1;
    pthread_mutex_lock(&cache->lock);
    struct cached *earlier = find_locked(cache, &item->key, hash);
    /* With no memory for the tables, the item still serves this one caller. */
    if (!earlier && index_locked(cache, item)) {
        item->references++;
        DL_APPEND(cache->by_age, item);
        cache->bytes += item->bytes + item->key.capacity;
    }
    pthread_mutex_unlock(&cache->lock);
    cache->misses++; /* only now, so that whoever sees the count also finds the item */
    if (earlier) cached_release(item);
    shrink(cache, cache->limit);
    return earlier ? earlier : item;
}

void cache_forget(struct cache *cache, struct cached *item) {
    pthread_mutex_lock(&cache->lock);
    bool present = item->prev;
    if (present) remove_locked(cache, item);
    pthread_mutex_unlock(&cache->lock);
    if (present) cached_release(item);
}

void cache_forget_those(struct cache *cache, bool (*test)(const struct cached *, const void *context),
                        const void *context) {
    struct cached *forgotten = NULL, *item, *next;
    pthread_mutex_lock(&cache->lock);
    DL_FOREACH_SAFE (cache->by_age, item, next) {
        if (!test(item, context)) continue;
        remove_locked(cache, item);
        LL_PREPEND(forgotten, item);
    }
    pthread_mutex_unlock(&cache->lock);
    LL_FOREACH_SAFE (forgotten, item, next) cached_release(item);
}
