/* Attention on caches that requests keep at places and append to. The oracle is a CPU that expands the op,
 * and gets each request's whole cache as a plain tensor. */
#include "kernels/cpu/loops.h"
#include "tests/support/parallel.h"
#include "tests/support/places.h"
#include "tests/support/random.h"
#include "tests/support/testing.h"

#include <math.h>

enum { MOST_REQUESTS = 5, CACHES = 2 };

static struct harness *harness, *oracle;

enum storage { BY_HEADS, FLAT, WITH_A_BATCH_AXIS };

/* From the caches K and V, of H heads that are W wide and serve G of the queries' each, to k, v and n. */
static const struct form {
    const char *text;
    int fetches, deposits; /* that stay steps of their own */
    enum storage storage;
    unsigned more_short_axes;
} forms[] = {
    {"k = K.transpose(1, 0, 2); v = V.transpose(1, 0, 2)"},
    {"k = K.reshape(-1, H, W).transpose(1, 0, 2); v = V.reshape(-1, H, W).transpose(1, 0, 2)", 0, 0, FLAT},
    {"k = K.transpose(0, 2, 1, 3); v = V.transpose(0, 2, 1, 3)", 0, 0, WITH_A_BATCH_AXIS},
    {"k = broadcast_to(K.transpose(1, 0, 2)[:, None], [H, G, K.shape[0], W]).reshape(H * G, -1, W); "
     "v = broadcast_to(V[:, :, None], [V.shape[0], H, G, W]).reshape(-1, H * G, W).transpose(1, 0, 2)"},
    {"k = broadcast_to(K[:, -1], [H, K.shape[0], W]); v = broadcast_to(V[:, 0], [H, V.shape[0], W])"},
    {"k = K[1:].transpose(1, 0, 2); v = V[1:, ::-1, 3:].transpose(1, 0, 2); n = n - 1"},
    {"k = K.transpose(1, 0, 2); v = (V * 2).transpose(1, 0, 2)", 1, 1},
    {"k = K.transpose(1, 0, 2); v = V.transpose(1, 0, 2); q = q + K[0, 0]", 1, 1},
    {"k = K.transpose(1, 0, 2); v = V.transpose(1, 0, 2)", 2, 2, BY_HEADS, 1U << 1},
};

struct cache_case {
    uint64_t seed;
    const struct form *form;
    enum dtype dtype;
    int64_t heads, group, width, queries, capacity;
    int requests;
    bool strides_new_rows; /* so attention cannot deposit them */
};

struct own_cache {
    struct test_tensor whole; /* as it must be afterwards */
    char *address;
};

static struct cache_case random_case(uint64_t seed, bool gpu) {
    static const enum dtype dtypes[] = {DT_F16, DT_BF16, DT_F32};
    static const int64_t widths[] = {8, 32, 64, 64, 128}, queries[] = {1, 1, 1, 2, 4},
                         groups[] = {1, 2, 4, 7}, capacities[] = {16, 300, 2048, 9000};
    struct cache_case c = {seed, &forms[seed % COUNT(forms)]};
    c.dtype = RANDOM_ITEM(&c.seed, dtypes);
    c.heads = random_between(&c.seed, 2, 4);
    c.group = RANDOM_ITEM(&c.seed, groups);
    c.width = RANDOM_ITEM(&c.seed, widths);
    c.queries = RANDOM_ITEM(&c.seed, queries);
    c.capacity = capacities[random_between(&c.seed, 0, gpu ? 3 : 1)];
    c.requests = random_between(&c.seed, 0, 2) ? MOST_REQUESTS : 1;
    c.strides_new_rows = !random_between(&c.seed, 0, 4);
    return c;
}

static struct shape shape_of_rows(const struct cache_case *c, int64_t rows) {
    return c->form->storage == FLAT       ? *SHAPE(rows, c->heads * c->width)
           : c->form->storage == BY_HEADS ? *SHAPE(rows, c->heads, c->width)
                                          : *SHAPE(1, rows, c->heads, c->width);
}

static struct test_tensor random_tensor(struct cache_case *c, struct shape shape) {
    struct test_tensor tensor = test_tensor_create(c->dtype, &shape);
    size_t count = (size_t)shape_count(&shape);
    float *elements = must_alloc(count, sizeof *elements);
    for (size_t i = 0; i < count; i++) elements[i] = 2 * (float)random_real(&c->seed);
    cpu_convert(tensor.elements, c->dtype, elements, DT_F32, count);
    free(elements);
    return tensor;
}

/* The cache has just the room for its new rows, which is NaN until they are written. */
static struct own_cache add_cache(struct cache_case *c, struct test_request *request,
                                  struct test_request *plain, int which, int64_t keys, int64_t added) {
    static const char *const names[CACHES][4] = {{"K", "new_K", "K_tail", "K_whole"},
                                                 {"V", "new_V", "V_tail", "V_whole"}};
    struct own_cache cache = {random_tensor(c, shape_of_rows(c, keys))};
    struct test_tensor copy = test_tensor_create(c->dtype, &cache.whole.type.shape),
                       new = random_tensor(c, shape_of_rows(c, c->queries));
    struct shape tail = shape_of_rows(c, added);
    size_t bytes = tensor_type_bytes(&copy.type), old = bytes / (size_t)keys * (size_t)(keys - added);
    memcpy((char *)cache.whole.elements + old, new.elements, bytes - old);
    memcpy(memset(copy.elements, 0xff, bytes), cache.whole.elements, old);
    cache.address = test_upload(harness, copy.elements, bytes);
    memcpy(copy.elements, cache.whole.elements, bytes);
    test_request_add(plain, names[which][0], copy, false);
    test_request_add(request, names[which][1], new, false);
    test_request_add(request, names[which][2], test_place(cache.address + old, &tail), false);
    test_request_add(request, names[which][3], test_place(cache.address, &copy.type.shape), false);
    return cache;
}

static void fill_requests(struct cache_case *c, struct test_request *request, struct test_request *plain,
                          struct own_cache caches[CACHES]) {
    int64_t queries = random_between(&c->seed, 1, c->queries),
            most = c->capacity >> random_between(&c->seed, 0, 1) * 3;
    int64_t keys = random_between(&c->seed, queries + 1, GREATER(most, queries + 1));
    for (int i = 0; i < CACHES; i++) caches[i] = add_cache(c, request, plain, i, keys, queries);
    uint64_t seed = c->seed;
    for (int i = 0; i < 2; i++) {
        struct test_request *each = i ? plain : request;
        c->seed = seed;
        test_request_add(each, "q", random_tensor(c, *SHAPE(c->heads * c->group, c->queries, c->width)),
                         false);
        test_request_add(each, "m", test_count(queries), false);
        test_request_add(each, "n", test_count(keys), false);
    }
}

static struct text program_of(const struct cache_case *c, bool with_places) {
    struct text program = {0};
    struct shape padded = shape_of_rows(c, c->capacity);
    unsigned short_axes = 1U << (c->form->storage == WITH_A_BATCH_AXIS) | c->form->more_short_axes;
    text_printf(&program, "H = %d; G = %d; W = %d; ", (int)c->heads, (int)c->group, (int)c->width);
    for (const char *x = "KV"; with_places && *x; x++) {
        if (c->strides_new_rows)
            text_printf(&program, "new_%c = stack([new_%c, -new_%c], -1)[..., 0]; ", *x, *x, *x);
        text_printf(&program, "%c_kept = deposit(new_%c, %c_tail, %c_whole); ", *x, *x, *x, *x);
        text_printf(&program, "%c = fetch(%c_kept, '%s', %s, %u); ", *x, *x, dtype_name(c->dtype),
                    SHAPE_TEXT(&padded), short_axes);
    }
    text_printf(&program, "%s; r = counted_attention(q, k, v, None, True, None, m, n); ", c->form->text);
    text_put(&program, "r = where(arange(q.shape[1])[:, None] < m, r, 0)");
    return program;
}

static int occurrences(const char *text, const char *word) {
    int count = 0;
    for (; (text = strstr(text, word)); text++) count++;
    return count;
}

static void check_steps(const struct cache_case *c, const char *plan, struct text *complaint) {
    int deposits = c->strides_new_rows ? CACHES : c->form->deposits;
    if (occurrences(plan, "= fetch") != c->form->fetches || occurrences(plan, "= deposit") != deposits)
        text_printf(complaint, "it has other steps:\n%s", plan);
}

static void check_reply(const struct cache_case *c, const struct test_reply *got,
                        const struct test_request *plain, struct text *complaint) {
    struct text program = program_of(c, false);
    struct test_reply want;
    double unit = c->dtype == DT_BF16 ? 0x1p-7 : c->dtype == DT_F16 ? 0x1p-10 : 1e-5;
    harness_run(oracle, &(struct test_program){program.data}, plain, 1, &want);
    if (got->err.code || want.err.code)
        text_put(complaint, got->err.code ? got->err.message : want.err.message);
    else /* values are up to 4 in size */
        test_tensor_agrees(&got->results->tensor, &want.results->tensor, (struct tolerance){2 * unit, unit},
                           complaint);
    test_reply_clear(&want);
    text_clear(&program);
}

static void check_and_free(struct own_cache *cache, struct text *complaint) {
    struct backend *backend = harness->backend;
    size_t bytes = tensor_type_bytes(&cache->whole.type);
    char *found = must_alloc(bytes, 1);
    if (!complaint->length &&
        (!backend->vtable->read(backend, found, cache->address, bytes, &(struct error){0}) ||
         memcmp(found, cache->whole.elements, bytes) != 0))
        text_put(complaint, "a cache has other bytes");
    free(found);
    backend->vtable->free(backend, cache->address);
    test_tensor_clear(&cache->whole);
}

static void check_seed(void *gpu, size_t seed, struct text *complaint) {
    struct cache_case c = random_case(seed, *(bool *)gpu);
    struct text program = program_of(&c, true), plan = {0};
    struct test_request *requests = must_alloc(2 * (size_t)MOST_REQUESTS, sizeof *requests),
                        *plain = requests + MOST_REQUESTS;
    struct test_reply *replies = must_alloc(MOST_REQUESTS, sizeof *replies);
    struct own_cache caches[MOST_REQUESTS][CACHES];
    const int count = c.requests;
    struct name_list outputs = {(const char *[]){"r", "K_kept", "V_kept"}, seed % 2 ? 1 : 1 + CACHES};
    for (int i = 0; i < count; i++) fill_requests(&c, &requests[i], &plain[i], caches[i]);
    harness_run(harness, &(struct test_program){program.data, outputs, .listing = &plan}, requests, count,
                replies);
    for (int i = 0; i < count; i++) {
        if (!complaint->length) check_reply(&c, &replies[i], &plain[i], complaint);
        for (int which = 0; which < CACHES; which++) check_and_free(&caches[i][which], complaint);
        test_reply_clear(&replies[i]);
        test_request_clear(&requests[i]);
        test_request_clear(&plain[i]);
    }
    if (!complaint->length) check_steps(&c, plan.data, complaint);
    if (complaint->length) text_printf(complaint, ": %s; seed %zu", program.data, seed);
    free(requests);
    free(replies);
    text_clear(&program);
    text_clear(&plan);
}

static void caches_are_read_and_extended_in_place(void **state) {
    check_in_parallel(check_seed, *state, 7 * COUNT(forms));
}

int main(int argc, char **argv) {
    bool gpu = harness_wants_gpu(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(caches_are_read_and_extended_in_place, &gpu)};
    harness = harness_open(gpu);
    oracle = harness_open_without("attention");
    test_places_add_ops();
    int failed = cmocka_run_group_tests_name("placed_attention", tests, NULL, NULL);
    harness_close(oracle);
    harness_close(harness);
    return failed;
}
