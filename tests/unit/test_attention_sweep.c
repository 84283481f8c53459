/* Attention's fast paths against its definition, on seeded shapes, layouts, masks and dtypes. The oracle is a
 * CPU that knows no routine of attention, so it expands the op. Where there are counts, it gets only what is
 * real. */
#include "kernels/cpu/loops.h"
#include "tests/support/parallel.h"
#include "tests/support/places.h"
#include "tests/support/random.h"
#include "tests/support/testing.h"

#include <math.h>

enum { MOST_REQUESTS = 3 };

static struct harness *harness, *oracle;
static int64_t most_work; /* queries times keys times heads */

enum masking { UNMASKED, KEEPS_KEYS, KEEPS_PAIRS, ADDS_TO_KEYS, ADDS_TO_PAIRS, MASKINGS };
enum storage { PLAIN, INTERLEAVED, IN_A_CACHE, MISALIGNED, STORAGES };
enum counting { UNCOUNTED, COUNTS_QUERIES, COUNTS_KEYS, COUNTS_BOTH };

struct attention_case {
    enum dtype dtype;
    int64_t batch, key_heads, group, queries, keys, width, value_width;
    enum masking masking;
    bool causal;
    bool spoiled; /* the last key holds NaN, and a mask of keys hides it */
    const char *scale;
    enum storage storage;
    int requests;
    bool shares_keys; /* among the requests */
    bool differentiates;
    enum counting counting;
};

/* How much of a request's tensors is real. */
struct counts {
    int64_t queries, keys;
};

static int64_t ragged_length(uint64_t *seed, int least_power, int most_power) {
    static const int64_t excesses[] = {0, 0, 1, -1, 4, -9, 17};
    int64_t round =
        ((int64_t)1 << random_between(seed, least_power, most_power)) * random_between(seed, 1, 3);
    int64_t length = round + RANDOM_ITEM(seed, excesses);
    return GREATER(length, 1);
}

static void choose_lengths(struct attention_case *c, uint64_t *seed) {
    switch (random_between(seed, 0, 5)) {
    case 0: c->queries = random_between(seed, 1, 2), c->keys = ragged_length(seed, 0, 12); break;
    case 1: c->queries = ragged_length(seed, 0, 6), c->keys = ragged_length(seed, 0, 11); break;
    case 2: c->queries = c->keys = ragged_length(seed, 0, 6); break;
    case 3: c->queries = ragged_length(seed, 6, 8), c->keys = ragged_length(seed, 4, 8); break;
    default: c->queries = c->keys = ragged_length(seed, 6, 8); break;
    }
    while (c->batch * c->key_heads * c->group * c->queries * c->keys > most_work) {
        int64_t *cut = c->batch > 1       ? &c->batch
                       : c->key_heads > 1 ? &c->key_heads
                       : c->group > 1     ? &c->group
                                          : &c->queries;
        *cut = CEIL_DIV(*cut, 2);
    }
}

static struct attention_case random_case(uint64_t *seed) {
    static const enum dtype dtypes[] = {DT_F16, DT_F16, DT_BF16, DT_BF16, DT_BF16, DT_F32, DT_F32, DT_F64};
    static const int64_t widths[] = {8, 20, 32, 32, 40, 64, 64, 64, 80, 128, 128, 128, 192, 256, 3};
    static const int64_t counts[] = {1, 1, 2, 3, 4, 7};
    static const char *const scales[] = {"None", "None", "None", "None", "0.3", "-0.2", "pace"};
    struct attention_case c = {RANDOM_ITEM(seed, dtypes)};
    c.batch = RANDOM_ITEM(seed, counts);
    c.key_heads = RANDOM_ITEM(seed, counts);
    c.group = RANDOM_ITEM(seed, counts);
    choose_lengths(&c, seed);
    c.width = RANDOM_ITEM(seed, widths);
    c.value_width = random_between(seed, 0, 3) ? c.width : RANDOM_ITEM(seed, widths);
    c.masking = random_between(seed, 0, 2) ? (enum masking)random_between(seed, 0, MASKINGS - 1) : UNMASKED;
    c.causal = random_between(seed, 0, 1);
    c.spoiled =
        (c.causal || c.masking == KEEPS_KEYS || c.masking == ADDS_TO_KEYS) && !random_between(seed, 0, 2);
    c.scale = RANDOM_ITEM(seed, scales);
    c.storage = (enum storage)(random_between(seed, 0, 2 * STORAGES - 2) % STORAGES);
    c.requests = random_between(seed, 0, 3) ? 1 : MOST_REQUESTS;
    c.shares_keys = random_between(seed, 0, 1);
    c.differentiates = !random_between(seed, 0, 2);
    c.spoiled &= !c.differentiates || c.masking == KEEPS_KEYS || c.masking == ADDS_TO_KEYS;
    return c;
}

static struct test_tensor tensor_from(enum dtype dtype, const struct shape *shape, float *elements) {
    struct test_tensor tensor = test_tensor_create(dtype, shape);
    cpu_convert(tensor.elements, dtype, elements, DT_F32, (size_t)shape_count(shape));
    free(elements);
    return tensor;
}

static const char *const views[STORAGES] = {"", ".transpose(0, 2, 1, 3)", "[:, :, :-5]", "[..., 1:]"};

/* What its storage's view turns into [batch, heads, length, width]. All that the view leaves out is NaN, and
 * so are the rows after the finite ones. */
static struct test_tensor random_operand(const struct attention_case *c, const struct shape *seen,
                                         int64_t finite, uint64_t *seed) {
    const int64_t *dim = seen->dim, margin = c->storage == MISALIGNED;
    struct shape shape =
        c->storage == INTERLEAVED
            ? *SHAPE(dim[0], dim[2], dim[1], dim[3])
            : *SHAPE(dim[0], dim[1], dim[2] + (c->storage == IN_A_CACHE ? 5 : 0), dim[3] + margin);
    float *elements = must_alloc((size_t)shape_count(&shape), sizeof *elements);
    for (int64_t i = 0; i < shape_count(&shape); i++) {
        int64_t line = i / shape.dim[3],
                position = c->storage == INTERLEAVED ? line / dim[1] % dim[2] : line % shape.dim[2];
        elements[i] = position >= finite || i % shape.dim[3] < margin ? NAN : 2 * (float)random_real(seed);
    }
    return tensor_from(c->dtype, &shape, elements);
}

/* Some rows hide nothing, and some hide everything. */
static struct test_tensor random_mask(const struct attention_case *c, struct counts real, uint64_t *seed) {
    static const int tenths_hidden[] = {0, 1, 3, 3, 3, 9, 10};
    bool of_keys = c->masking == KEEPS_KEYS || c->masking == ADDS_TO_KEYS, adds = c->masking >= ADDS_TO_KEYS;
    struct shape shape = {
        4, {c->batch, c->keys % 2 ? 1 : c->key_heads * c->group, of_keys ? 1 : c->queries, c->keys}};
    float *elements = must_alloc((size_t)shape_count(&shape), sizeof *elements);
    for (int64_t i = 0, tenths = 0; i < shape_count(&shape); i++) {
        if (i % c->keys == 0) tenths = RANDOM_ITEM(seed, tenths_hidden);
        bool hides =
            random_between(seed, 0, 9) < tenths || (of_keys && c->spoiled && i % c->keys == real.keys - 1);
        elements[i] = !adds ? (float)!hides : hides ? -INFINITY : (float)random_real(seed);
        if (adds && (i % c->keys >= real.keys || i / c->keys % shape.dim[2] >= real.queries))
            elements[i] = NAN;
    }
    return tensor_from(!adds ? DT_BOOL : c->queries % 2 ? DT_F32 : c->dtype, &shape, elements);
}

static int64_t random_count(uint64_t *seed, int64_t capacity) {
    switch (random_between(seed, 0, 4)) {
    case 0: return capacity;
    case 1: return random_between(seed, 1, LESSER(capacity, 20));
    default: return random_between(seed, 1, capacity);
    }
}

static struct counts fill_request(struct test_request *request, const struct attention_case *c,
                                  uint64_t shared_seed, uint64_t seed) {
    bool alone = c->requests == 1, stores_keys = alone || c->shares_keys;
    uint64_t *key_seed = stores_keys ? &shared_seed : &seed;
    int64_t heads = c->key_heads * c->group;
    struct counts real = {c->queries, c->keys};
    if (c->counting & COUNTS_QUERIES) real.queries = random_count(&seed, c->queries);
    if (c->counting & COUNTS_KEYS) real.keys = random_count(key_seed, c->keys);
    test_request_add(request, "queries", test_count(real.queries), false);
    test_request_add(request, "keys", test_count(real.keys), stores_keys);
    struct test_tensor pace = test_tensor_create(DT_F32, RANK_ZERO);
    test_tensor_set(&pace, 0, number_from_real(random_real(&seed) / 4));
    test_request_add(request, "pace", pace, false);
    test_request_add(request, "q",
                     random_operand(c, SHAPE(c->batch, heads, c->queries, c->width), real.queries, &seed),
                     alone);
    for (int i = 0; i < 2; i++)
        test_request_add(request, i ? "v" : "k",
                         random_operand(c,
                                        SHAPE(c->batch, c->key_heads, c->keys, i ? c->value_width : c->width),
                                        real.keys - c->spoiled, key_seed),
                         stores_keys);
    struct attention_case plain = {c->dtype};
    if (c->differentiates)
        test_request_add(
            request, "flow",
            random_operand(&plain, SHAPE(c->batch, heads, c->queries, c->value_width), c->queries, &seed),
            alone);
    if (c->masking) test_request_add(request, "mask", random_mask(c, real, &seed), alone);
    return real;
}

/* Half types round the weights and then the result, so errors go with the size of the terms: 1 for the result
 * itself, and for a gradient that of its greatest element or of a score's slope. */
static struct tolerance tolerance_of(const struct attention_case *c, const struct test_tensor *want) {
    enum dtype dtype = c->dtype;
    double size = c->differentiates ? sqrt((double)c->value_width) : 1;
    for (int64_t i = 0; c->differentiates && i < shape_count(&want->type.shape); i++)
        size = fmax(size, 2 * fabs(test_tensor_get(want, i).real));
    double unit = dtype == DT_BF16 ? 0x1p-7 : dtype == DT_F16 ? 0x1p-10 : dtype == DT_F32 ? 1e-5 : 1e-13;
    return (struct tolerance){unit * size, unit};
}

static void compare(const struct test_reply *got, const struct test_reply *want,
                    const struct attention_case *c, struct text *complaint) {
    if (got->err.code || want->err.code) {
        text_put(complaint, got->err.code ? got->err.message : want->err.message);
        return;
    }
    for (int i = 0; i < want->count && !complaint->length; i++)
        if (!test_tensor_agrees(&got->results[i].tensor, &want->results[i].tensor,
                                tolerance_of(c, &want->results[i].tensor), complaint))
            text_printf(complaint, " in %s", want->results[i].name);
}

/* Padded queries give zeros. With `real`, the program cuts the padding off, and needs no counts. */
static struct text program_of(const struct attention_case *c, const struct counts *real) {
    struct text program = {0};
    const char *view = views[c->storage], *mask = c->masking ? "mask" : "None";
    text_printf(&program, "a = q%s; b = k%s; c = v%s; ", view, view, view);
    if (!c->counting) {
        text_printf(&program, "r = attention(a, b, c, %s, %d, %s)", mask, c->causal, c->scale);
    } else if (real) {
        text_printf(&program, "m = %d; n = %d; ", (int)real->queries, (int)real->keys);
        text_printf(&program, "r = attention(a[:, :, :m], b[:, :, :n], c[:, :, :n], %s%s, %d, %s); ", mask,
                    c->masking ? "[:, :, :m, :n]" : "", c->causal, c->scale);
        text_put(&program, "r = pad(r, [[0, 0], [0, 0], [0, a.shape[2] - m], [0, 0]])");
    } else {
        text_printf(&program, "r = counted_attention(a, b, c, %s, %d, %s, %s, %s)", mask, c->causal, c->scale,
                    c->counting & COUNTS_QUERIES ? "queries" : "None",
                    c->counting & COUNTS_KEYS ? "keys" : "None");
        text_put(&program, "; r = where(arange(a.shape[2])[:, None] < queries, r, 0)");
    }
    if (c->differentiates) text_put(&program, "; dq, dk, dv = grad(sum(r * flow), q, k, v)");
    return program;
}

static void check_case(struct harness *tested, const struct attention_case *c, uint64_t seed,
                       struct text *complaint) {
    struct text program = program_of(c, NULL), plan = {0};
    struct test_request *requests = must_alloc(MOST_REQUESTS, sizeof *requests);
    struct test_reply got[MOST_REQUESTS], want;
    struct counts real[MOST_REQUESTS] = {0};
    for (int i = 0; i < c->requests; i++)
        real[i] = fill_request(&requests[i], c, seed, seed + 1 + (uint64_t)i);
    harness_run(tested, &(struct test_program){program.data, .listing = &plan}, requests, c->requests, got);
    for (int i = 0; i < c->requests; i++) {
        struct text exact = program_of(c, &real[i]);
        harness_run(oracle, &(struct test_program){exact.data}, &requests[i], 1, &want);
        if (!complaint->length) compare(&got[i], &want, c, complaint);
        test_reply_clear(&got[i]);
        test_reply_clear(&want);
        test_request_clear(&requests[i]);
        text_clear(&exact);
    }
    if (!complaint->length && tested != oracle && c->dtype != DT_F64 && strstr(plan.data, "= matmul"))
        text_put(complaint, "it has no fast path");
    if (complaint->length)
        text_printf(
            complaint,
            ": %s, for %s and [batch, key heads, group, queries, keys, widths] of %s, masking %d%s, in a batch of %d",
            program.data, dtype_name(c->dtype),
            SHAPE_TEXT(
                SHAPE(c->batch, c->key_heads, c->group, c->queries, c->keys, c->width, c->value_width)),
            c->masking, c->spoiled ? ", spoiled" : "", c->requests);
    free(requests);
    text_clear(&program);
    text_clear(&plan);
}

struct sweep {
    struct harness *tested;
    size_t seeds;
    bool counts;
};

static void check_seed(void *context, size_t index, struct text *complaint) {
    static const enum counting countings[] = {COUNTS_QUERIES, COUNTS_KEYS, COUNTS_BOTH, COUNTS_BOTH};
    const struct sweep *sweep = context;
    uint64_t seed = index;
    struct attention_case c = random_case(&seed);
    if (sweep->counts) c.counting = RANDOM_ITEM(&seed, countings), c.requests = MOST_REQUESTS;
    check_case(sweep->tested, &c, seed, complaint);
    if (complaint->length) text_printf(complaint, "; seed %zu", index);
}

static void seeded_cases_agree(void **state) {
    check_in_parallel(check_seed, *state, ((struct sweep *)*state)->seeds);
}

/* More pieces of work than a GPU has processors, many splits of the keys, and scores of great size. */
static const struct attention_case large_cases[] = {
    {DT_BF16, 3, 5, 3, 520, 520, 128, 128, UNMASKED, true, false, "None", PLAIN, 1},
    {DT_F16, 2, 7, 2, 400, 777, 64, 64, KEEPS_KEYS, true, true, "None", INTERLEAVED, 3, true},
    {DT_F16, 5, 9, 1, 385, 130, 256, 256, UNMASKED, true, false, "None", IN_A_CACHE, 1},
    {DT_F16, 4, 12, 1, 400, 100, 64, 64, UNMASKED, false, false, "None", MISALIGNED, 1},
    {DT_F32, 4, 6, 2, 400, 300, 64, 64, ADDS_TO_KEYS, true, false, "None", PLAIN, 1},
    {DT_F16, 40, 12, 1, 68, 68, 32, 32, KEEPS_KEYS, false, false, "None", INTERLEAVED, 3},
    {DT_BF16, 1, 1, 8, 1, 40001, 128, 128, KEEPS_KEYS, true, true, "None", IN_A_CACHE, 1},
    {DT_F16, 1, 2, 1, 150, 9000, 64, 64, UNMASKED, true, false, "None", PLAIN, 3, true},
    {DT_BF16, 2, 3, 3, 520, 700, 128, 128, UNMASKED, true, false, "None", INTERLEAVED, 1,
     .differentiates = true},
    {DT_F16, 3, 12, 1, 520, 520, 64, 64, KEEPS_KEYS, false, true, "None", PLAIN, 3, .differentiates = true},
    {DT_F16, 1, 3, 2, 300, 131, 80, 40, ADDS_TO_PAIRS, true, false, "pace", IN_A_CACHE, 1,
     .differentiates = true},
    {DT_F16, 1, 2, 4, 2100, 500, 64, 64, UNMASKED, true, true, "None", PLAIN, 1},
    {DT_BF16, 3, 8, 2, 300, 328, 64, 64, ADDS_TO_PAIRS, false, false, "None", PLAIN, 1},
    {DT_F16, 2, 2, 1, 131, 200, 128, 128, KEEPS_PAIRS, true, false, "None", PLAIN, 3, .differentiates = true},
    {DT_F16, 2, 2, 3, 20, 72, 64, 64, ADDS_TO_PAIRS, false, false, "None", PLAIN, 1},
    {DT_F16, 50, 12, 1, 100, 100, 64, 40, UNMASKED, false, false, "None", INTERLEAVED, 1},
    {DT_F16, 1, 2, 1, 150, 150, 8, 64, UNMASKED, true, false, "1e12", PLAIN, 1},
    {DT_F16, 1, 2, 4, 1, 9000, 8, 64, UNMASKED, false, false, "1e12", PLAIN, 1},
    {DT_F16, 2, 7, 2, 520, 1300, 64, 64, UNMASKED, true, false, "None", PLAIN, 3, .counting = COUNTS_BOTH},
    {DT_BF16, 1, 9, 4, 520, 520, 192, 192, KEEPS_KEYS, false, true, "None", PLAIN, 3,
     .counting = COUNTS_BOTH},
    {DT_F16, 1, 6, 3, 700, 700, 64, 64, UNMASKED, true, false, "None", INTERLEAVED, 3, false, true,
     COUNTS_BOTH},
    {DT_F16, 1, 2, 1, 150, 9000, 64, 64, UNMASKED, true, false, "None", PLAIN, 3, .counting = COUNTS_BOTH},
    {DT_BF16, 5, 8, 4, 1, 4000, 64, 64, UNMASKED, false, false, "None", PLAIN, 3, .counting = COUNTS_KEYS},
};

static void check_large(void *context, size_t index, struct text *complaint) {
    (void)context;
    check_case(harness, &large_cases[index], index, complaint);
}

static void large_cases_agree(void **state) {
    (void)state;
    check_in_parallel(check_large, NULL, COUNT(large_cases));
}

int main(int argc, char **argv) {
    bool gpu = harness_wants_gpu(argc, argv);
    most_work = gpu ? 1 << 21 : 1 << 18;
    harness = harness_open(gpu);
    oracle = harness_open_without("attention");
    test_places_add_ops();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_cases_agree),
        cmocka_unit_test_prestate(seeded_cases_agree, (&(struct sweep){harness, gpu ? 300 : 120})),
        {"counted_cases_agree", seeded_cases_agree,
         .initial_state = &(struct sweep){harness, gpu ? 200 : 50, true}},
        {"the_definition_takes_counts", seeded_cases_agree,
         .initial_state = &(struct sweep){oracle, 25, true}}};
    if (!gpu) cmocka_set_skip_filter("large_cases_agree");
    int failed = cmocka_run_group_tests_name("attention_sweep", tests, NULL, NULL);
    harness_close(oracle);
    harness_close(harness);
    return failed;
}
