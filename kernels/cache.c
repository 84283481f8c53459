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

static struct cached *find_locked(struct cache *cache, const struct text *key) {
    struct table_entry *entry = table_find(&cache->table, key->data, key->length);
    if (!entry) return NULL;
    struct cached *item = CONTAINER_OF(entry, struct cached, entry);
    item->references++;
    if (item->next) {
        DL_DELETE(cache->by_age, item);
        DL_APPEND(cache->by_age, item);
    }
    return item;
}

static void remove_locked(struct cache *cache, struct cached *item) {
    table_remove(&cache->table, &item->entry);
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
    pthread_mutex_lock(&cache->lock);
    struct cached *item = find_locked(cache, key);
    pthread_mutex_unlock(&cache->lock);
    cache->hits += item != NULL;
    return item;
}

struct cached *cache_take(struct cache *cache, struct cached *item) {
    item->references = 1;
    pthread_mutex_lock(&cache->lock);
    struct cached *earlier = find_locked(cache, &item->key);
    /* With no memory for the table, the item still serves this one caller. */
    if (!earlier && table_add(&cache->table, &item->entry, item->key.data, item->key.length)) {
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
