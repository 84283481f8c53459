/* Matrix products of seeded shapes, layouts and dtypes. The elements are -1, 0 and 1, so every order of
 * adding gives the same whole number, and one lost term shows. */
#include "kernels/cpu/loops.h"
#include "tests/support/harness.h"
#include "tests/support/parallel.h"
#include "tests/support/random.h"
#include "tests/support/testing.h"

#include <stdio.h>

enum { SAMPLES = 1024, MOST_REQUESTS = 3 };

static struct harness *harness;
static int64_t most_elements; /* of an operand */

/* [batch, rows, columns], as a view of a tensor that may be turned and have a margin. */
struct matrix_case {
    int64_t batch, rows, columns, margin;
    bool transposed;
};

struct product_case {
    enum dtype dtype;
    struct matrix_case a, b;
    int requests; /* if there are several, a is an input of each */
    bool tf32;
};

static int64_t ragged_extent(uint64_t *seed, int64_t most) {
    int64_t round = (int64_t)1 << random_between(seed, 0, 12);
    static const int64_t excesses[] = {0, 0, 0, 8, 8, -8, 1, -1, 24};
    int64_t extent = round * random_between(seed, 1, 3) + RANDOM_ITEM(seed, excesses);
    return LESSER(GREATER(extent, 1), most);
}

/* Libraries cut a long sum into parts of whole stages, so many of these are just past such a length. */
static int64_t ragged_depth(uint64_t *seed) {
    int64_t parts = random_between(seed, 2, 64), stages = random_between(seed, 1, 24);
    switch (random_between(seed, 0, 3)) {
    case 0: return ragged_extent(seed, INT64_MAX);
    case 1: return ((int64_t)1 << random_between(seed, 10, 17)) + 8 * random_between(seed, -2, 7);
    case 2: return parts * stages * 64 + 8 * random_between(seed, 0, parts / 8);
    default: return 8 * random_between(seed, 1, 8192) + random_between(seed, 0, 7) / 7;
    }
}

static struct matrix_case random_layout(uint64_t *seed, int64_t batch, int64_t rows, int64_t columns) {
    static const int64_t margins[] = {0, 0, 0, 0, 8, 1};
    return (struct matrix_case){random_between(seed, 0, 3) ? batch : 1, rows, columns,
                                RANDOM_ITEM(seed, margins), random_between(seed, 0, 1)};
}

static struct product_case random_case(uint64_t *seed) {
    static const enum dtype dtypes[] = {DT_F16, DT_F16, DT_F16, DT_BF16, DT_BF16,
                                        DT_F32, DT_F32, DT_F64, DT_I32};
    static const int64_t batches[] = {1, 1, 1, 1, 2, 7};
    int64_t batch = RANDOM_ITEM(seed, batches), k = LESSER(ragged_depth(seed), most_elements / 8);
    int64_t most = GREATER(LESSER(most_elements / k / batch, most_elements / 4096), 1);
    most -= most > 8 ? most % 8 : 0;
    int64_t m = ragged_extent(seed, most), n = ragged_extent(seed, most);
    struct product_case c = {RANDOM_ITEM(seed, dtypes)};
    c.a = random_layout(seed, batch, m, k);
    c.b = random_layout(seed, batch, k, n);
    c.requests = random_between(seed, 0, 4) ? 1 : MOST_REQUESTS;
    c.tf32 = random_between(seed, 0, 1);
    return c;
}

static struct shape stored_shape(const struct matrix_case *m) {
    return (struct shape){
        3,
        {m->batch, m->transposed ? m->columns : m->rows, (m->transposed ? m->rows : m->columns) + m->margin}};
}

static int8_t *add_operand(struct test_request *request, const char *name, const struct matrix_case *m,
                           enum dtype dtype, bool stored, uint64_t seed) {
    struct shape shape = stored_shape(m);
    size_t count = (size_t)shape_count(&shape);
    int8_t *elements = must_alloc(count, 1);
    for (size_t i = 0; i < count; i++) elements[i] = (int8_t)random_between(&seed, -1, 1);
    struct test_tensor tensor = test_tensor_create(dtype, &shape);
    cpu_convert(tensor.elements, dtype, elements, DT_I8, count);
    test_request_add(request, name, tensor, stored);
    return elements;
}

static int element(const int8_t *elements, const struct matrix_case *m, int64_t product, int64_t row,
                   int64_t column) {
    struct shape shape = stored_shape(m);
    int64_t line = product % m->batch * shape.dim[1] + (m->transposed ? column : row);
    return elements[line * shape.dim[2] + m->margin + (m->transposed ? row : column)];
}

static void check_samples(const struct product_case *c, const int8_t *a, const int8_t *b,
                          const struct test_tensor *got, uint64_t *seed, struct text *complaint) {
    int64_t count = shape_count(&got->type.shape), m = c->a.rows, n = c->b.columns;
    int64_t samples = LESSER(count, LESSER(SAMPLES, most_elements / c->a.columns));
    struct test_tensor rounded = test_tensor_create(c->dtype, &(struct shape){0});
    for (int64_t i = 0; !complaint->length && i < samples; i++) {
        int64_t at = samples == count ? i : i ? random_between(seed, 0, count - 1) : count - 1, sum = 0;
        for (int64_t term = 0; term < c->a.columns; term++)
            sum += (int64_t)element(a, &c->a, at / m / n, at / n % m, term) *
                   element(b, &c->b, at / m / n, term, at % n);
        test_tensor_set(&rounded, 0, number_from_whole(sum));
        if (test_tensor_get(got, at).real != test_tensor_get(&rounded, 0).real)
            text_printf(complaint, "element %lld is %g, not %lld", (long long)at,
                        test_tensor_get(got, at).real, (long long)sum);
    }
    test_tensor_clear(&rounded);
}

static void check_product(const struct product_case *c, uint64_t seed, struct text *complaint) {
    char text[120];
    snprintf(text, sizeof text, "matmul(a[..., %d:]%s, b[..., %d:]%s, '%s')", (int)c->a.margin,
             c->a.transposed ? ".mT" : "", (int)c->b.margin, c->b.transposed ? ".mT" : "",
             c->tf32 ? "tf32" : "full");
    struct test_request *requests = must_alloc(MOST_REQUESTS, sizeof *requests);
    struct test_reply replies[MOST_REQUESTS];
    int8_t *a[MOST_REQUESTS], *b[MOST_REQUESTS];
    for (int i = 0; i < c->requests; i++) {
        a[i] = add_operand(&requests[i], "a", &c->a, c->dtype, c->requests == 1, seed + 1 + (uint64_t)i);
        b[i] = add_operand(&requests[i], "b", &c->b, c->dtype, true, seed);
    }
    harness_run(harness, &(struct test_program){text}, requests, c->requests, replies);
    for (int i = 0; i < c->requests; i++) {
        if (replies[i].err.code)
            text_put(complaint, replies[i].err.message);
        else
            check_samples(c, a[i], b[i], &replies[i].results->tensor, &seed, complaint);
        if (complaint->length && i == c->requests - 1)
            text_printf(complaint, " in %s, for %s %s and %s in a batch of %d", text, dtype_name(c->dtype),
                        SHAPE_TEXT(&requests->inputs[0].tensor.type.shape),
                        SHAPE_TEXT(&requests->inputs[1].tensor.type.shape), c->requests);
        test_reply_clear(&replies[i]);
        test_request_clear(&requests[i]);
        free(a[i]);
        free(b[i]);
    }
    free(requests);
}

static void check_seed(void *context, size_t index, struct text *complaint) {
    uint64_t seed = index;
    struct product_case c = random_case(&seed);
    (void)context;
    check_product(&c, seed, complaint);
    if (complaint->length) text_printf(complaint, "; seed %zu", index);
}

static void seeded_products_are_exact(void **state) {
    check_in_parallel(check_seed, NULL, *(size_t *)*state);
}

/* A GPU has a kernel of its own for x @ w.T with few rows of halves, whose lines are aligned. */
static void check_few_rows(void *context, size_t index, struct text *complaint) {
    uint64_t seed = index;
    int64_t m = random_between(&seed, 1, index % 3 ? 17 : 70),
            k = 8 * random_between(&seed, 15, index % 5 ? 200 : 1100);
    int64_t n = random_between(&seed, 2, LESSER(most_elements / k, index % 4 ? 6000 : 70));
    struct product_case c = {index % 2 ? DT_BF16 : DT_F16,
                             {1, m, k, 8 * random_between(&seed, 0, 1)},
                             {1, k, n, 8 * random_between(&seed, 0, 1), .transposed = true},
                             random_between(&seed, 0, 2) ? 1 : MOST_REQUESTS};
    (void)context;
    check_product(&c, seed, complaint);
}

static void products_of_few_rows_are_exact(void **state) {
    check_in_parallel(check_few_rows, NULL, *(size_t *)*state / 8);
}

/* On Hopper, cuBLASLt's first choice loses the last 8 terms of these. */
static const int64_t split_shapes[][3] = {{64, 11528, 64}, {32, 11528, 128},  {16, 11528, 64},
                                          {8, 11528, 256}, {128, 32776, 128}, {128, 65544, 128}};

static void check_split(void *context, size_t index, struct text *complaint) {
    const int64_t *dim = split_shapes[index / 2];
    (void)context;
    check_product(
        &(struct product_case){index % 2 ? DT_BF16 : DT_F16, {1, dim[0], dim[1]}, {1, dim[1], dim[2]}, 1},
        index, complaint);
}

static void split_sums_keep_their_last_terms(void **state) {
    (void)state;
    check_in_parallel(check_split, NULL, 2 * COUNT(split_shapes));
}

int main(int argc, char **argv) {
    bool gpu = harness_wants_gpu(argc, argv);
    size_t seeds = gpu ? 2000 : 150;
    const struct CMUnitTest tests[] = {cmocka_unit_test(split_sums_keep_their_last_terms),
                                       cmocka_unit_test_prestate(products_of_few_rows_are_exact, &seeds),
                                       cmocka_unit_test_prestate(seeded_products_are_exact, &seeds)};
    most_elements = gpu ? 1 << 23 : 1 << 19;
    harness = harness_open(gpu);
    int failed = cmocka_run_group_tests_name("product_sweep", tests, NULL, NULL);
    harness_close(harness);
    return failed;
}
