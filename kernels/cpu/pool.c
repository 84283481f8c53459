/* There is no lock, since all threads come for a share at the same moment, and would queue for longer than a
 * share takes. */
#include "kernels/cpu/pool.h"

#include "proto/host.h"
#include "proto/machine.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SHARES_PER_THREAD = 4 }; /* so that a thread that starts late does not hold the others up */
enum { MOST_LOOPS = 30, STOPPING = 1 << MOST_LOOPS };

/* Waking a thread takes longer than many loops do, and a plan's loops come close together. So a thread spins
 * this long before it sleeps, unless cores are few. */
#define SPIN_SECONDS 100e-6

/* A number whose change a thread can wait for. */
struct signal {
    atomic_uint value, sleepers;
};

/* Its caller returns only when it has no visitors, so a visitor who finds it open may read it. */
struct loop {
    atomic_flag is_claimed;
    bool (*body)(void *, int64_t, int64_t);
    void *context;
    int64_t count, share;
    _Atomic int64_t taken;
    atomic_bool ok;
    struct signal visitors;
};

struct pool {
    struct loop loops[MOST_LOOPS];
    struct signal open; /* a bit for each loop with items to take, and STOPPING */
    double spin_seconds;
    int helpers;
    pthread_t threads[];
};

static void await_change(const struct pool *pool, struct signal *signal, unsigned seen) {
    for (double end = clock_now() + pool->spin_seconds; clock_now() < end;)
        if (signal->value != seen) return;
    signal->sleepers++;
    syscall(SYS_futex, &signal->value, FUTEX_WAIT_PRIVATE, seen, NULL);
    signal->sleepers--;
}

static void announce(struct signal *signal) {
    if (signal->sleepers) syscall(SYS_futex, &signal->value, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static void run_shares(struct pool *pool, int index) {
    struct loop *loop = &pool->loops[index];
    for (int64_t first; (first = atomic_fetch_add(&loop->taken, loop->share)) < loop->count;) {
        int64_t end = LESSER(first + loop->share, loop->count);
        if (end == loop->count) pool->open.value &= ~(1U << index);
        if (loop->ok && !loop->body(loop->context, first, end)) loop->ok = false;
    }
}

static void visit(struct pool *pool, int index) {
    struct signal *visitors = &pool->loops[index].visitors;
    visitors->value++;
    if (pool->open.value >> index & 1) run_shares(pool, index);
    if (!--visitors->value) announce(visitors);
}

static void *help(void *context) {
    struct pool *pool = context;
    for (unsigned open; (open = pool->open.value) != STOPPING;)
        if (open)
            visit(pool, __builtin_ctz(open));
        else
            await_change(pool, &pool->open, 0);
    return NULL;
}

struct pool *pool_create(int threads) {
    struct pool *pool = host_zalloc(1, sizeof *pool + (size_t)threads * sizeof(pthread_t));
    if (!pool) return NULL;
    pool->spin_seconds = machine_has_cores_to_spin() ? SPIN_SECONDS : 0;
    for (; pool->helpers < threads - 1; pool->helpers++)
        if (pthread_create(&pool->threads[pool->helpers], NULL, help, pool)) return pool_destroy(pool), NULL;
    return pool;
}

void pool_destroy(struct pool *pool) {
    if (!pool) return;
    pool->open.value = STOPPING;
    announce(&pool->open);
    for (int i = 0; i < pool->helpers; i++) pthread_join(pool->threads[i], NULL);
    free(pool);
}

int pool_threads(const struct pool *pool) {
    return pool->helpers + 1;
}

bool pool_run(struct pool *pool, int64_t count, int64_t grain, bool (*body)(void *, int64_t, int64_t),
              void *context) {
    if (count <= grain || !pool->helpers) return body(context, 0, count);
    int index = 0;
    while (atomic_flag_test_and_set(&pool->loops[index].is_claimed))
        if (++index == MOST_LOOPS) return body(context, 0, count);
    struct loop *loop = &pool->loops[index];
    loop->body = body;
    loop->context = context;
    loop->count = count;
    loop->share = GREATER(grain, CEIL_DIV(count, (int64_t)pool_threads(pool) * SHARES_PER_THREAD));
    loop->taken = 0;
    loop->ok = true;
    pool->open.value |= 1U << index;
    announce(&pool->open);
    run_shares(pool, index);
    for (unsigned visitors; (visitors = loop->visitors.value);) await_change(pool, &loop->visitors, visitors);
    bool ok = loop->ok;
    atomic_flag_clear(&loop->is_claimed);
    return ok;
}
