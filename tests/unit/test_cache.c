#include "kernels/cache.h"
#include "tests/support/tensor.h"
#include "tests/support/testing.h"

static int alive;

static void destroy(struct cached *item) {
    alive--;
    free(item);
}

static struct cached *add(struct cache *cache, const char *key, size_t bytes) {
    struct cached *item = must_alloc(1, sizeof *item);
    *item = (struct cached){.bytes = bytes, .destroy = destroy};
    text_put(&item->key, key);
    alive++;
    return cache_take(cache, item);
}

static bool has(struct cache *cache, char *key) {
    struct cached *item = cache_find(cache, &(struct text){key, strlen(key)});
    cached_release(item);
    return item;
}

static void the_least_recently_used_goes_first(void **state) {
    (void)state;
    struct cache cache;
    cache_init(&cache, 5 * MIB);
    cached_release(add(&cache, "a", 2 * MIB));
    cached_release(add(&cache, "b", 2 * MIB));
    assert_true(has(&cache, "a"));
    cached_release(add(&cache, "c", 2 * MIB));
    assert_true(has(&cache, "a") && !has(&cache, "b") && has(&cache, "c"));
    cache_clear(&cache);
    assert_int_equal(alive, 0);
}

static void the_first_of_equals_stays(void **state) {
    (void)state;
    struct cache cache;
    cache_init(&cache, MIB);
    struct cached *first = add(&cache, "a", 1), *second = add(&cache, "a", 1);
    assert_ptr_equal(first, second);
    assert_int_equal(alive, 1);
    cached_release(first);
    cached_release(second);
    cache_clear(&cache);
    assert_int_equal(alive, 0);
}

static void a_holder_outlives_the_cache_entry(void **state) {
    (void)state;
    struct cache cache;
    cache_init(&cache, MIB);
    struct cached *too_large = add(&cache, "a", GIB), *forgotten = add(&cache, "b", 1);
    cache_forget(&cache, forgotten);
    cache_forget(&cache, forgotten);
    assert_true(!has(&cache, "a") && !has(&cache, "b") && !cache.bytes);
    assert_int_equal(alive, 2);
    cached_release(too_large);
    cached_release(forgotten);
    assert_int_equal(alive, 0);
}

static void a_ticket_finds_its_item_while_that_is_cached(void **state) {
    (void)state;
    struct cache cache;
    cache_init(&cache, MIB);
    struct cached *first = add(&cache, "a", 1);
    unsigned long ticket = first->ticket;
    assert_null(cache_recall(&cache, 0));
    assert_ptr_equal(cache_recall(&cache, ticket), first);
    cached_release(first);
    cache_forget(&cache, first);
    cached_release(first);
    cached_release(add(&cache, "a", 1));
    assert_null(cache_recall(&cache, ticket));
    cache_clear(&cache);
    assert_int_equal(alive, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_least_recently_used_goes_first),
        cmocka_unit_test(the_first_of_equals_stays),
        cmocka_unit_test(a_holder_outlives_the_cache_entry),
        cmocka_unit_test(a_ticket_finds_its_item_while_that_is_cached),
    };
    return cmocka_run_group_tests_name("cache", tests, NULL, NULL);
}
