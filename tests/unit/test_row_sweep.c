/* Reductions, scans, sorts, selections, histograms and masks, on and beside each length at which a kernel, a
 * tile or a split changes. The elements are small whole numbers, so the host's plain loops give the exact
 * answer. */
#include "tests/support/harness.h"
#include "tests/support/parallel.h"
#include "tests/support/random.h"
#include "tests/support/testing.h"
#include "tests/support/wholes.h"

#include <stdio.h>

enum { USUAL = 8, RARE = 100 }; /* the magnitudes of most elements, and of a few that stand out */
enum { MOST_REQUESTS = 3 };

static const int64_t edges[] = {2,     16,    32,    34,    64,    128,     256,     512,
                                1024,  1088,  2048,  3072,  4096,  6144,    8192,    8704,
                                16384, 17408, 32768, 49152, 65536, 1 << 17, 1 << 18, 1 << 22};

static struct harness *harness;
static int64_t most_elements;

/* Each writes a row's result and returns its length. */
typedef int64_t row_answer(const int8_t *row, int64_t length, int64_t k, int64_t *out);

static int64_t running_sums(const int8_t *row, int64_t length, int64_t k, int64_t *out) {
    (void)k;
    for (int64_t i = 0, sum = 0; i < length; i++) out[i] = sum += row[i];
    return length;
}

static int64_t total(const int8_t *row, int64_t length, int64_t k, int64_t *out) {
    *out = out[running_sums(row, length, k, out) - 1];
    return 1;
}

static int64_t falling_order(const int8_t *row, int64_t length, int64_t k, int64_t *out) {
    int64_t starts[2 * RARE + 2] = {0};
    (void)k;
    for (int64_t i = 0; i < length; i++) starts[RARE - row[i] + 1]++;
    for (int i = 0; i <= 2 * RARE; i++) starts[i + 1] += starts[i];
    for (int64_t i = 0; i < length; i++) out[starts[RARE - row[i]]++] = i;
    return length;
}

static int64_t first_k(const int8_t *row, int64_t length, int64_t k, int64_t *out) {
    falling_order(row, length, k, out);
    return k;
}

static int64_t greatest_k(const int8_t *row, int64_t length, int64_t k, int64_t *out) {
    first_k(row, length, k, out);
    for (int64_t i = 0; i < k; i++) out[i] = (int64_t)row[out[i]];
    return k;
}

static int64_t falling_values(const int8_t *row, int64_t length, int64_t k, int64_t *out) {
    (void)k;
    return greatest_k(row, length, length, out);
}

static int64_t best_position(const int8_t *row, int64_t length, int64_t k, int64_t *out) {
    (void)k;
    return first_k(row, length, 1, out);
}

static int64_t greatest(const int8_t *row, int64_t length, int64_t k, int64_t *out) {
    (void)k;
    return greatest_k(row, length, 1, out);
}

static int64_t below_greatest(const int8_t *row, int64_t length, int64_t k, int64_t *out) {
    greatest(row, length, k, out);
    for (int64_t i = 0, peak = *out; i < length; i++) out[i] = row[i] / 2 - peak / 2;
    return length;
}

static int64_t positive_positions(const int8_t *row, int64_t length, int64_t k, int64_t *out) {
    int64_t count = 0;
    (void)k;
    for (int64_t i = 0; i < length; i++)
        if (row[i] > 0) out[count++] = i;
    return count;
}

static int64_t running_signs(const int8_t *row, int64_t length, int64_t k, int64_t *out) {
    (void)k;
    for (int64_t i = 0, sign = 1; i < length; i++) out[i] = sign *= row[i] < 0 ? -1 : 1;
    return length;
}

static int64_t lower_quartiles(const int8_t *row, int64_t length, int64_t k, int64_t *out) {
    int64_t sum = 0;
    falling_values(row, length, k, out);
    for (int64_t quarters = 0; quarters <= 4; quarters++)
        sum += out[length - 1 - (length - 1) * quarters / 4];
    *out = sum;
    return 1;
}

/* The positive elements' counts, weighted by their bins. */
static int64_t sum_of_bins(const int8_t *row, int64_t length, int64_t k, int64_t *out) {
    *out = 0;
    for (int64_t i = 0; i < length; i++) *out += row[i] > 0 && row[i] <= k ? row[i] : 0;
    return 1;
}

static const struct row_op {
    const char *program; /* of x, along its axis a */
    row_answer *answer;
    bool one_row;
} ops[] = {
    {"sum(x, a, True)", total},
    {"x.max(a, True)", greatest},
    {"argmax(x, a, True)", best_position},
    {"h = trunc(x / 2); h - h.max(a, True)", below_greatest},
    {"cumsum(x, a)", running_sums},
    {"cumprod(where(x < 0, -1, ones_like(x)), a)", running_signs},
    {"sum(quantile(x, arange(5) / 4, a, method='lower', keepdims=True), 0, dtype='int64')", lower_quartiles},
    {"reshape(histogram(x, k, [0.5, k + 0.5])[0] @ arange(1, k + 1), [1, 1])", sum_of_bins, true},
    {"argsort(x, a, True)", falling_order},
    {"sort(x, a, True)", falling_values},
    {"topk(x, k, a)[1]", first_k},
    {"topk(-x, k, a, False)[1]", first_k},
    {"topk(x, k, a)[0]", greatest_k},
    {"expand_dims(flatnonzero(x > 0), 1 - a)", positive_positions, true},
};

struct row_case {
    const struct row_op *op;
    enum dtype dtype;
    int64_t rows, length, k;
    int axis, requests;
};

static struct row_case random_case(size_t index, uint64_t *seed) {
    static const enum dtype dtypes[] = {DT_F32, DT_F32, DT_F16, DT_BF16, DT_F64,
                                        DT_I8,  DT_I16, DT_I32, DT_I64};
    static const int64_t excesses[] = {-1, 0, 1, 8}, row_counts[] = {1, 1, 2, 3, 16, 33, 260, 4099},
                         ks[] = {1, 2, 31, 32, 33, 64, 65, 129, 256, 257, 796, 2500, 8577, 17280, 17281};
    struct row_case c = {&ops[index % COUNT(ops)], RANDOM_ITEM(seed, dtypes)};
    index /= COUNT(ops);
    c.length = LESSER(edges[index % COUNT(edges)], most_elements);
    c.length += excesses[index / COUNT(edges) % COUNT(excesses)];
    int64_t rows = RANDOM_ITEM(seed, row_counts), k = RANDOM_ITEM(seed, ks);
    c.rows = c.op->one_row ? 1 : LESSER(rows, 2 * most_elements / c.length);
    c.k = LESSER(k, c.length);
    c.axis = (int)random_between(seed, 0, 1);
    bool fits_a_batch = !c.op->one_row && c.rows * c.length * MOST_REQUESTS <= most_elements;
    c.requests = fits_a_batch && random_between(seed, 0, 1) ? MOST_REQUESTS : 1;
    return c;
}

/* What stands out is mostly near an end, where a kernel would lose it. */
static void fill_row(int8_t *row, int64_t length, uint64_t *seed) {
    for (int64_t i = 0; i < length; i++) row[i] = (int8_t)random_between(seed, -USUAL, USUAL);
    int64_t places[] = {0, length - 1, length - 1 - random_between(seed, 0, LESSER(length - 1, 40)),
                        random_between(seed, 0, length - 1)};
    EACH_ROW (place, places) row[*place] = (int8_t)random_between(seed, -USUAL, RARE);
}

static int64_t position_in(const struct row_case *c, int64_t length, int64_t row, int64_t i) {
    return c->axis ? row * length + i : i * c->rows + row;
}

static struct test_tensor tensor_of(const struct row_case *c, enum dtype dtype, const int64_t *values,
                                    int64_t length) {
    return tensor_of_wholes(dtype, c->axis ? SHAPE(c->rows, length) : SHAPE(length, c->rows), values);
}

/* Adds a random x to the request, and returns the answer, as int64. */
static struct test_tensor pose(const struct row_case *c, struct test_request *request, uint64_t *seed) {
    size_t count = (size_t)(c->rows * c->length);
    int8_t *row = must_alloc((size_t)c->length, 1);
    int64_t *given = must_alloc(count, sizeof *given), *wanted = must_alloc(count, sizeof *wanted),
            *answer = must_alloc((size_t)c->length, sizeof *answer), answer_length = 0;
    for (int64_t r = 0; r < c->rows; r++) {
        fill_row(row, c->length, seed);
        answer_length = c->op->answer(row, c->length, c->k, answer);
        for (int64_t i = 0; i < c->length; i++) given[position_in(c, c->length, r, i)] = (int64_t)row[i];
        for (int64_t i = 0; i < answer_length; i++) wanted[position_in(c, answer_length, r, i)] = answer[i];
    }
    test_request_add(request, "x", tensor_of(c, c->dtype, given, c->length), c->requests == 1);
    struct test_tensor whole = tensor_of(c, DT_I64, wanted, answer_length);
    free(row);
    free(given);
    free(wanted);
    free(answer);
    return whole;
}

static void check_seed(void *context, size_t index, struct text *complaint) {
    uint64_t seed = index;
    struct row_case c = random_case(index, &seed);
    struct test_request requests[MOST_REQUESTS] = {0};
    struct test_reply replies[MOST_REQUESTS];
    struct test_tensor answers[MOST_REQUESTS];
    char text[160];
    (void)context;
    snprintf(text, sizeof text, "a = %d; k = %d; %s", c.axis, (int)c.k, c.op->program);
    for (int i = 0; i < c.requests; i++) answers[i] = pose(&c, &requests[i], &seed);
    harness_run(harness, &(struct test_program){text}, requests, c.requests, replies);
    for (int i = 0; i < c.requests && !complaint->length; i++)
        expect_wholes(&replies[i], &answers[i], complaint);
    if (complaint->length)
        text_printf(complaint, " in %s, for %d of %s %s; seed %zu", text, c.requests, dtype_name(c.dtype),
                    SHAPE_TEXT(&requests->inputs->tensor.type.shape), index);
    for (int i = 0; i < c.requests; i++) {
        test_tensor_clear(&answers[i]);
        test_reply_clear(&replies[i]);
        test_request_clear(&requests[i]);
    }
}

static void rows_are_exact_around_every_edge(void **state) {
    check_in_parallel(check_seed, NULL, *(size_t *)*state * COUNT(ops) * COUNT(edges));
}

int main(int argc, char **argv) {
    bool gpu = harness_wants_gpu(argc, argv);
    size_t rounds = gpu ? 8 : 3;
    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(rows_are_exact_around_every_edge, &rounds)};
    most_elements = gpu ? 1 << 22 : 1 << 17;
    harness = harness_open(gpu);
    int failed = cmocka_run_group_tests_name("row_sweep", tests, NULL, NULL);
    harness_close(harness);
    return failed;
}
