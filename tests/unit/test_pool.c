#include "kernels/cpu/pool.h"
#include "tests/support/random.h"
#include "tests/support/testing.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { THREADS = 4, MOST_ITEMS = 300, ROUNDS = 300, CALLERS = 40 };

static struct pool *pool;

/* Not atomic, so that ThreadSanitizer checks what a loop's return promises. */
struct tally {
    int visits[MOST_ITEMS];
    int64_t failing;
};

static bool count_visits(void *context, int64_t first, int64_t end) {
    struct tally *tally = context;
    for (int64_t item = first; item < end; item++) tally->visits[item]++;
    return tally->failing < first || tally->failing >= end;
}

/* Returns its seed if all went well. */
static void *run_loops(void *seed) {
    for (int round = 0; round < ROUNDS; round++) {
        int64_t count = (int64_t)(random_next(seed) % MOST_ITEMS);
        struct tally tally = {.failing = (int64_t)(random_next(seed) % (4UL * MOST_ITEMS))};
        bool ok = pool_run(pool, count, 1 + round % 7, count_visits, &tally);
        if (ok != (tally.failing >= count)) return NULL;
        for (int item = 0; item < MOST_ITEMS; item++)
            if (tally.visits[item] > (item < count) || (ok && tally.visits[item] < (item < count)))
                return NULL;
    }
    return seed;
}

static void many_callers_each_have_every_item_once(void **state) {
    pthread_t callers[CALLERS];
    uint64_t seeds[CALLERS];
    (void)state;
    for (int i = 0; i < CALLERS; i++) {
        seeds[i] = (uint64_t)i + 1;
        assert_int_equal(pthread_create(&callers[i], NULL, run_loops, &seeds[i]), 0);
    }
    for (int i = 0; i < CALLERS; i++) {
        void *result;
        pthread_join(callers[i], &result);
        assert_ptr_equal(result, &seeds[i]);
    }
}

static bool meet(void *barrier, int64_t first, int64_t end) {
    pthread_barrier_wait(barrier);
    return end == first + 1;
}

static void every_sleeping_thread_comes(void **state) {
    pthread_barrier_t barrier;
    (void)state;
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (useconds_t pause = 0; pause < 2000; pause += 20) {
        usleep(pause);
        assert_true(pool_run(pool, THREADS, 1, meet, &barrier));
    }
    pthread_barrier_destroy(&barrier);
}

struct nest {
    int depth;
    atomic_int *leaves;
};

/* The first of two items goes deeper, so that all levels are open at once. */
static bool descend(void *context, int64_t first, int64_t end) {
    const struct nest *nest = context;
    *nest->leaves += end == 2;
    return first || !nest->depth ||
           pool_run(pool, 2, 1, descend, &(struct nest){nest->depth - 1, nest->leaves});
}

static void loops_past_those_that_can_be_shared_still_run(void **state) {
    atomic_int leaves = 0;
    (void)state;
    assert_true(pool_run(pool, 2, 1, descend, &(struct nest){99, &leaves}));
    assert_int_equal(leaves, 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(many_callers_each_have_every_item_once),
                                       cmocka_unit_test(every_sleeping_thread_comes),
                                       cmocka_unit_test(loops_past_those_that_can_be_shared_still_run)};
    pool = pool_create(THREADS);
    int failed = cmocka_run_group_tests_name("pool", tests, NULL, NULL);
    pool_destroy(pool);
    return failed;
}
