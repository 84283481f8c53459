/* Headers over storage: who shares it, what it is charged, and that it keeps its bytes. */
#include "proto/fault.h"
#include "server/sessions/tensor.h"
#include "tests/support/harness.h"
#include "tests/support/testing.h"

#define ROOMY (4 * GIB)
#define BYTES(count) (&(struct tensor_type){DT_U8, *SHAPE((int64_t)(count))})

static struct backend *backend;

struct limits {
    size_t session, tenant, daemon; /* 0 for ROOMY */
};

static struct purse open_purse(struct limits limits) {
    struct account *daemon = account_create_root(backend, limits.daemon ? limits.daemon : ROOMY);
    struct account *tenant = account_create(daemon, "tenant", limits.tenant ? limits.tenant : daemon->limit);
    struct account *session =
        account_create(tenant, "session", limits.session ? limits.session : tenant->limit);
    account_release(daemon);
    account_release(tenant);
    return (struct purse){session};
}

static void close_purse(struct purse *purse) {
    purse_empty(purse);
    for (const struct account *account = purse->account; account; account = account->parent)
        assert_int_equal(account->used + account->excused, 0);
    account_release(purse->account);
}

static size_t bytes_of(const struct tensor *tensor) {
    return tensor_type_bytes(&tensor->type);
}

/* Sets its bytes from `start` on. */
static bool fill(struct tensor *tensor, size_t start, char value) {
    size_t length = bytes_of(tensor) - start;
    char *bytes = memset(must_alloc(length + 1, 1), value, length);
    bool ok = tensor_write(tensor, start, bytes, length, &(struct error){0});
    free(bytes);
    return ok;
}

static bool holds(const struct tensor *tensor, size_t start, size_t end, char value) {
    size_t length = end - start;
    char *bytes = must_alloc(length + 1, 1);
    *bytes = value;
    bool ok = tensor_read(tensor, start, bytes + 1, length, &(struct error){0}) &&
              !memcmp(bytes, bytes + 1, length);
    free(bytes);
    return ok;
}

static struct tensor *create(struct purse *purse, size_t bytes, char value) {
    struct error err;
    assert_true(purse_pay(purse, bytes, &err));
    struct tensor *tensor = tensor_create_reserved(purse->account, BYTES(bytes), &err);
    assert_true(tensor && fill(tensor, 0, value));
    return tensor;
}

static struct tensor *extend(struct tensor *old, struct purse *purse, size_t added, char value) {
    struct error err;
    struct tensor *longer = tensor_extend(old, purse, BYTES(bytes_of(old) + added), 0, true, &err);
    assert_true(longer && fill(longer, bytes_of(old), value));
    return longer;
}

/* As a request that commits. */
static struct tensor *append(struct tensor *old, struct purse *purse, size_t added, char value) {
    struct tensor *longer = extend(old, purse, added, value);
    tensor_release(old);
    purse_empty(purse);
    return longer;
}

/* The next tensor of about this size finds these bytes in its memory, unless something clears them. */
static void litter(size_t bytes) {
    struct purse other = open_purse((struct limits){.session = 2 * bytes + 1});
    tensor_release(create(&other, bytes, 'x'));
    other.account->limit = ROOMY;
    tensor_release(create(&other, bytes, 'x'));
    close_purse(&other);
}

static void the_first_append_gets_its_spare_room(void **state) {
    static const struct {
        const char *label;
        struct limits limits;
        size_t before, after, wanted_room;
        bool moves;
        size_t charged, room;
    } cases[] = {
        {"nothing to nothing", {0}, 0, 0, 0, false, 0, 0},
        {"nothing added", {0}, 1000, 1000, 0, false, 1000, 1000},
        {"from nothing", {0}, 0, 8, 0, true, 264, 264},
        {"a small one doubles", {0}, 900, 1000, 0, true, 2000, 2000},
        {"a large one gets an eighth", {0}, 7 * MIB, 8 * MIB, 0, true, 9 * MIB, 9 * MIB},
        {"and no more if it asks", {0}, 7 * MIB, 8 * MIB, 16 * MIB, true, 9 * MIB, 9 * MIB},
        {"a larger one moves to a range", {0}, 31 * MIB, 40 * MIB, 0, true, 45 * MIB, 46 * MIB},
        {"70% of a session", {.session = MIB}, 700 * KIB, 704 * KIB, 0, false, 896 * KIB, 2 * MIB},
        {"70% of a tenant", {.tenant = 10 * MIB}, 7 * MIB, 7 * MIB + 8, 0, false, 8064 * KIB + 9, 8 * MIB},
        {"70% of the daemon", {.daemon = 10 * MIB}, 7 * MIB, 7 * MIB + 8, 0, false, 8064 * KIB + 9, 8 * MIB},
        {"none near a limit", {.session = 10 * MIB}, 8 * MIB, 9 * MIB, 10 * MIB, false, 9 * MIB, 10 * MIB},
        {"up to the last byte", {.daemon = 1000}, 700, 1000, 0, false, 1000, 2 * MIB},
    };
    (void)state;
    EACH_ROW (row, cases) {
        litter(row->room);
        struct purse purse = open_purse(row->limits);
        struct error err;
        struct tensor *old = create(&purse, row->before, 'a');
        struct tensor *longer = tensor_extend(old, &purse, BYTES(row->after), row->wanted_room, true, &err);
        EXPECT(row->label, longer && (longer->address != old->address) == row->moves);
        EXPECT(row->label, tensor_room(old) == row->before && holds(old, 0, row->before, 'a'));
        tensor_release(old);
        EXPECT(row->label, purse.account->used == row->charged && tensor_room(longer) == row->room);
        EXPECT(row->label, holds(longer, 0, row->before, 'a') && holds(longer, row->after, row->room, 0));
        tensor_release(longer);
        close_purse(&purse);
    }
}

static void only_the_longest_header_appends_in_place(void **state) {
    struct purse purse = open_purse((struct limits){0});
    (void)state;
    struct tensor *first = append(create(&purse, 100, 'a'), &purse, 100, 'a');
    struct tensor *second = extend(first, &purse, 10, 'b'), *rival = extend(first, &purse, 10, 'c');
    assert_ptr_equal(second->address, first->address);
    assert_ptr_not_equal(rival->address, first->address);
    assert_true(holds(second, 200, 210, 'b') && holds(rival, 0, 200, 'a') && holds(rival, 200, 210, 'c'));
    tensor_release(rival);

    struct tensor *as_long = extend(second, &purse, 0, 0), *third = extend(second, &purse, 10, 'd');
    tensor_release(second);
    tensor_release(third);
    rival = extend(first, &purse, 10, 'e');
    assert_true(holds(as_long, 200, 210, 'b'));
    tensor_release(rival);
    tensor_release(as_long);

    struct purse guest = {account_create(purse.account->parent, "session", ROOMY)};
    size_t used = purse.account->used;
    struct tensor *borrowed = extend(first, &guest, 10, 'f'), *again = extend(first, &purse, 10, 'g');
    assert_ptr_not_equal(borrowed->address, first->address);
    assert_ptr_equal(again->address, first->address);
    assert_int_equal(purse.account->used, used);
    assert_int_equal(guest.account->used, tensor_room(borrowed));
    tensor_release(first);
    tensor_release(again);
    tensor_release(borrowed);
    account_release(guest.account);
    close_purse(&purse);
}

static void an_append_that_is_dropped_leaves_nothing(void **state) {
    struct purse purse = open_purse((struct limits){.session = 40 * MIB});
    (void)state;
    struct tensor *db = create(&purse, 9 * MIB, 'a');
    for (int round = 0; round < 2; round++) {
        struct tensor *longer = extend(db, &purse, 10 * MIB, 'b'),
                      *longest = extend(longer, &purse, 10 * MIB, 'c');
        assert_ptr_equal(longest->address, db->address);
        tensor_release(longer);
        assert_true(holds(longest, 9 * MIB, 19 * MIB, 'b'));
        tensor_release(longest);
        assert_int_equal(purse.account->used, 9 * MIB);
        assert_true(holds(db, 0, 9 * MIB, 'a'));
    }
    tensor_release(db);
    close_purse(&purse);
}

static void appends_fill_a_limit_and_are_then_refused(void **state) {
    static const struct {
        const char *label;
        struct limits limits;
        size_t limit; /* the session's from then on */
        size_t percent;
    } cases[] = {
        {"a small session", {.session = MIB}, MIB, 70},
        {"a small daemon", {.daemon = MIB}, MIB, 70},
        {"a tenant", {.tenant = 20 * MIB}, 20 * MIB, 70},
        {"from nothing", {.daemon = 20 * MIB}, 20 * MIB, 0},
        {"a limit that was set later", {0}, 10 * MIB, 70},
    };
    (void)state;
    EACH_ROW (row, cases) {
        struct purse purse = open_purse(row->limits);
        size_t step = row->limit / 256, start = row->limit / 100 * row->percent, moves = 0;
        struct tensor *db = create(&purse, start, 'a');
        purse.account->limit = row->limit;
        while (bytes_of(db) + step <= row->limit) {
            const char *address = db->address;
            db = append(db, &purse, step, 'b');
            moves += db->address != address;
            size_t spare = purse.account->used - bytes_of(db);
            EXPECT(row->label, !spare || purse.account->used <= row->limit / 8 * 7);
            EXPECT(row->label, bytes_of(db) < 2 * MIB || spare <= bytes_of(db) / 8);
        }
        EXPECT(row->label, moves <= (start ? 1 : 10));
        EXPECT(row->label, holds(db, 0, start, 'a') && holds(db, start, bytes_of(db), 'b'));
        struct error err;
        EXPECT(row->label, !tensor_extend(db, &purse, BYTES(row->limit + 1), 0, true, &err));
        EXPECT(row->label, err.code == ERR_OUT_OF_MEMORY);
        tensor_release(db);
        close_purse(&purse);
    }
}

static void slow_work_and_waiting_are_left_to_the_caller(void **state) {
    struct purse purse = open_purse((struct limits){.session = 10 * MIB});
    struct error err;
    (void)state;
    struct tensor *small = create(&purse, 8, 'a'), *db = create(&purse, 7 * MIB, 'a');
    assert_null(tensor_extend(small, &purse, BYTES(16), 0, false, &err));
    assert_true(!err.code && !purse.lacking);
    assert_null(tensor_extend(db, &purse, BYTES(8 * MIB), 0, false, &err));
    assert_true(!err.code && !purse.lacking);
    tensor_release(small);

    struct charge scratch = {.working = 3 * MIB};
    assert_int_equal(account_reserve(purse.account, scratch, &err), RESERVED);
    assert_null(tensor_extend(db, &purse, BYTES(8 * MIB), 0, true, &err));
    assert_true(!err.code && purse.lacking == MIB);
    account_refund(purse.account, scratch);
    assert_int_equal(account_reserve(purse.account, (struct charge){purse.lacking}, &err), RESERVED);
    purse.reserved += purse.lacking;
    scratch.working = 2 * MIB; /* the next batch takes all the rest */
    assert_int_equal(account_reserve(purse.account, scratch, &err), RESERVED);
    db = append(db, &purse, MIB, 'b');
    account_refund(purse.account, scratch);

    db = append(db, &purse, 1, 'b');
    struct tensor *quick = tensor_extend(db, &purse, BYTES(8 * MIB + 2), 100 * MIB, false, &err);
    assert_true(quick && quick->address == db->address);
    tensor_release(quick);
    tensor_release(db);
    close_purse(&purse);
}

static void a_wish_for_room_is_granted_early(void **state) {
    static const size_t limits[] = {ROOMY, 32 * MIB};
    (void)state;
    EACH_ROW (limit, limits) {
        struct purse purse = open_purse((struct limits){*limit});
        struct error err;
        struct tensor *db = append(append(create(&purse, 15 * MIB, 'a'), &purse, MIB, 'a'), &purse, MIB, 'a');
        size_t wanted = tensor_room(db) + 1;
        struct tensor *longer = tensor_extend(db, &purse, BYTES(17 * MIB + 1), wanted, true, &err);
        assert_true(longer && tensor_room(longer) >= wanted && holds(longer, 0, 17 * MIB, 'a'));
        tensor_release(db);
        tensor_release(longer);
        close_purse(&purse);
    }
}

/* Each thread appends its own letter to whatever is the latest, and commits if it still is. */
enum { RACERS = 4, ROUNDS = 300 };
#define ROW (16 * KIB)

static struct race {
    pthread_mutex_t lock;
    struct tensor *latest;
    char letters[RACERS * ROUNDS];
    atomic_int started, wrong;
} race = {PTHREAD_MUTEX_INITIALIZER};

static void *run_racer(void *account) {
    struct purse purse = {account};
    char letter = (char)('a' + race.started++);
    for (int round = 0; round < ROUNDS; round++) {
        pthread_mutex_lock(&race.lock);
        struct tensor *old = tensor_retain(race.latest);
        pthread_mutex_unlock(&race.lock);
        size_t end = bytes_of(old);
        struct tensor *mine = tensor_extend(old, &purse, BYTES(end + ROW), 0, true, &(struct error){0});
        race.wrong += !mine || !fill(mine, end, letter) || !holds(mine, end, end + ROW, letter);
        race.wrong += end && !holds(old, end - ROW, end, race.letters[end / ROW - 1]);
        pthread_mutex_lock(&race.lock);
        if (mine && race.latest == old && round % 3) {
            race.letters[end / ROW] = letter;
            race.latest = mine;
            mine = old;
        }
        pthread_mutex_unlock(&race.lock);
        tensor_release(mine);
        tensor_release(old);
    }
    purse_empty(&purse);
    return NULL;
}

static void racing_appends_keep_each_others_rows(void **state) {
    struct purse purse = open_purse((struct limits){.session = 4 * MIB});
    pthread_t threads[RACERS];
    (void)state;
    race.latest = create(&purse, 64 * ROW, 'z');
    memset(race.letters, 'z', 64);
    purse.account->limit = ROOMY;
    EACH_ROW (thread, threads) assert_false(pthread_create(thread, NULL, run_racer, purse.account));
    EACH_ROW (thread, threads) pthread_join(*thread, NULL);
    assert_int_equal(race.wrong, 0);
    assert_true(bytes_of(race.latest) > 64 * ROW);
    for (size_t start = 0; start < bytes_of(race.latest); start += ROW)
        assert_true(holds(race.latest, start, start + ROW, race.letters[start / ROW]));
    tensor_release(race.latest);
    close_purse(&purse);
}

/* Through a plain allocation, a move, a move to a range, and its growth. */
static bool grow_through_every_form(struct purse *purse) {
    static const size_t sizes[] = {1000, 3 * MIB, 6 * MIB};
    struct error err;
    assert_true(purse_pay(purse, 100, &err));
    struct tensor *db = tensor_create_reserved(purse->account, BYTES(100), &err);
    EACH_ROW (size, sizes) {
        struct tensor *longer = db ? tensor_extend(db, purse, BYTES(*size), 0, true, &err) : NULL;
        tensor_release(db);
        db = longer;
    }
    assert_true(db || err.code);
    bool ok = db;
    tensor_release(db);
    return ok;
}

static void every_allocation_may_fail(void **state) {
    static const enum fault_kind kinds[] = {FAULT_HOST_ALLOC, FAULT_DEVICE_ALLOC};
    (void)state;
    EACH_ROW (kind, kinds)
        for (int persist = 0; persist < 2; persist++)
            for (long nth = 1, fired = true; fired; nth++) {
                struct purse purse = open_purse((struct limits){.session = 16 * MIB});
                fault_arm(*kind, nth, persist);
                bool ok = grow_through_every_form(&purse);
                fired = fault_disarm();
                assert_true(ok || fired);
                close_purse(&purse);
            }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_first_append_gets_its_spare_room),
                                       cmocka_unit_test(only_the_longest_header_appends_in_place),
                                       cmocka_unit_test(an_append_that_is_dropped_leaves_nothing),
                                       cmocka_unit_test(appends_fill_a_limit_and_are_then_refused),
                                       cmocka_unit_test(slow_work_and_waiting_are_left_to_the_caller),
                                       cmocka_unit_test(a_wish_for_room_is_granted_early),
                                       cmocka_unit_test(racing_appends_keep_each_others_rows),
                                       cmocka_unit_test(every_allocation_may_fail)};
    struct harness *harness = harness_open(harness_wants_gpu(argc, argv));
    backend = harness->backend;
    int failed = cmocka_run_group_tests_name("storage", tests, NULL, NULL);
    harness_close(harness);
    return failed;
}
