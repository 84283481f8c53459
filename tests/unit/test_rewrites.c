/* What is fused and rewritten, by the steps of the printed plan. The results must agree with those of the
 * plan that has neither. */
#include "tests/support/parallel.h"
#include "tests/support/random.h"
#include "tests/support/testing.h"
#include "tests/support/traced.h"

#include <math.h>

enum { REQUESTS = 3 };

struct plan_case {
    const char *program;
    struct named_type operands[6];
    const char *steps;     /* their kinds */
    const char *gpu_steps; /* if they differ */
    bool with_nan;         /* as the first operand's first element */
};

#define TYPED(name, dtype, ...)                  \
    name, {                                      \
        dtype, {                                 \
            COUNT(((int64_t[]){__VA_ARGS__})), { \
                __VA_ARGS__                      \
            }                                    \
        }                                        \
    }
#define LAYER(dtype, m, k, n)                                         \
    {                                                                 \
        {TYPED("x", dtype, m, k), true}, {TYPED("w", dtype, k, n)}, { \
            TYPED("b", dtype, n)                                      \
        }                                                             \
    }
#define TURNED(dtype, m, k, n)                                                                   \
    {                                                                                            \
        {TYPED("x", dtype, m, k), true}, {TYPED("w", dtype, n, k)}, {TYPED("v", dtype, n, k)}, { \
            TYPED("b", dtype, n)                                                                 \
        }                                                                                        \
    }
#define ROWS                                  \
    {                                         \
        {TYPED("x", DT_F32, 6, 300), true}, { \
            TYPED("w", DT_F32, 300)           \
        }                                     \
    }
#define QUANTISED(rows)                                                   \
    {                                                                     \
        {TYPED("x", DT_F16, rows, 512)}, {TYPED("w", DT_I8, 300, 512)}, { \
            TYPED("s", DT_F16, 300, 1)                                    \
        }                                                                 \
    }

#define IMAGES(dtype, channels)                                                            \
    {                                                                                      \
        {TYPED("x", dtype, 2, 9, 7, 16), true}, {TYPED("w", dtype, 16, 3, 3, channels)}, { \
            TYPED("b", dtype, 16)                                                          \
        }                                                                                  \
    }
#define CHANNELS_LAST(layers) \
    "h, v = x.transpose(0, 3, 1, 2), w.transpose(0, 3, 1, 2); (" layers ").transpose(0, 2, 3, 1)"

static const struct plan_case cases[] = {
    {"tanh(x[::2, ::-1].T * w[:, None] + 1)", ROWS, "kernel"},
    {"take(x, full([], 1, 'int64'), 1) + take(x, full([], -2, 'int64'), 1)", ROWS, "kernel"},
    {"softmax(x * w)", ROWS, "kernel"},
    {"layer_norm(x, w, w)", ROWS, "kernel"},
    {"x - mean(x, axis=0)", ROWS, "kernel kernel"},

    {"x @ w + b", LAYER(DT_F32, 5, 24, 40), "matmul kernel", "linear"},
    {"relu(b + x @ w)", LAYER(DT_F32, 1, 257, 509), "matmul kernel", "linear"},
    {"relu(x @ w + b)", LAYER(DT_F32, 33, 31, 7), "matmul kernel", "linear", .with_nan = true},
    {"relu(x @ w + b)", LAYER(DT_F16, 64, 64, 64), "matmul kernel", "linear", .with_nan = true},
    {"relu(x @ w + b)", LAYER(DT_BF16, 1, 63, 65), "matmul kernel", "linear", .with_nan = true},
    {"maximum(x @ w, 0)", LAYER(DT_F16, 700, 96, 1032), "matmul kernel", "linear"},
    {"relu(x @ w + b) @ w.T", LAYER(DT_F16, 2, 11528, 64), "matmul kernel matmul", "linear matmul"},
    {"gelu(x @ w + b, approximate='tanh')", LAYER(DT_BF16, 130, 72, 264), "matmul kernel", "linear",
     .with_nan = true},
    {"h = x @ w + b; 0.5 * h * (1 + tanh(0.7978845608 * (h + 0.044715 * h ** 3)))", LAYER(DT_F16, 9, 33, 17),
     "matmul kernel", "linear"},
    {"h = x @ w + b; h * (1 + tanh(h * (0.7978845608 + 0.0356774081 * h * h))) / 2", LAYER(DT_F16, 9, 32, 16),
     "matmul kernel", "linear"},
    {"h = x @ w + b; 0.5 * h * (1 + tanh(0.8 * (h + 0.04 * h ** 3)))", LAYER(DT_F16, 9, 32, 16),
     "matmul kernel"},
    {"h = x @ w + b; h * (erf(h / 1.41421356) + 1) * 0.5", LAYER(DT_F16, 9, 32, 16), "matmul kernel"},
    {"h = x @ w + b; h * (erf(h / 1.5) + 1) * 0.5", LAYER(DT_F32, 9, 32, 16), "matmul kernel"},
    {"gelu(x @ w + b, approximate='tanh')", LAYER(DT_F32, 9, 32, 16), "matmul kernel"},
    {"softmax(x @ w + b)", LAYER(DT_F32, 9, 32, 16), "matmul kernel"},
    {"x @ w + b[:, None]", LAYER(DT_F32, 16, 32, 16), "matmul kernel"},
    {"x @ w + b[::-1]", LAYER(DT_F32, 16, 32, 16), "matmul kernel"},
    {"x @ w[:, 1:] + b[1:]", LAYER(DT_F16, 16, 32, 17), "matmul kernel"},
    {"x @ w + x[0]", LAYER(DT_F32, 4, 16, 16), "matmul kernel"},
    {"relu(x.reshape(3, 4, 8) @ w.reshape(3, 8, 16) + b[:16])", LAYER(DT_F16, 12, 8, 48), "matmul kernel",
     "linear"},

    {"relu(x @ w.T + b)", TURNED(DT_F16, 5, 136, 37), "matmul kernel", "linear", .with_nan = true},
    {"gelu(x @ w.T + b, approximate='tanh')", TURNED(DT_BF16, 19, 520, 50), "matmul kernel", "linear",
     .with_nan = true},
    {"(x @ w.T) * (x @ v.T)", TURNED(DT_BF16, 1, 264, 33), "matmul matmul kernel", "siblings kernel"},
    {"(x @ w[:9].T + b[:9]).T @ relu(x @ v.T) @ (x @ w.T + b).T", TURNED(DT_F16, 11, 128, 21),
     "matmul kernel matmul kernel matmul matmul kernel matmul", "siblings matmul matmul"},
    {"x @ w[:9].T + x @ w[9:18].T + x @ w[18:].T + x @ v[:9].T + x @ v[18:].T", TURNED(DT_F16, 3, 200, 27),
     "matmul matmul matmul matmul matmul kernel", "siblings siblings kernel"},
    {"h = x @ w.T; (h @ w) @ v.T + (h @ w) @ w.T + x @ v.T", TURNED(DT_F16, 2, 128, 7),
     "matmul matmul matmul matmul matmul kernel", "siblings matmul siblings kernel"},
    {"(x @ w.T) * (x @ v.T)", TURNED(DT_F16, 16, 2048, 1000), "matmul matmul kernel", "siblings kernel"},
    {"(x @ w.T) * (x @ v.T)", TURNED(DT_F32, 1, 264, 33), "matmul matmul kernel"},
    {"x @ (x @ w.T @ v).T + x @ w[:2].T", TURNED(DT_F16, 2, 128, 8), "matmul matmul matmul matmul kernel",
     "siblings matmul matmul kernel"},

    {"grad(sum(square(relu(x @ w.T))), w)", LAYER(DT_F32, 8, 16, 16), "matmul kernel matmul"},

    {"x @ (astype(w, 'float16') * s).T", QUANTISED(1), "kernel"},
    {"(astype(w, 'float16') * s) @ x[0]", QUANTISED(1), "kernel"},
    {"x @ (astype(w, 'float16') * s).T", QUANTISED(16), "kernel matmul"},

    {CHANNELS_LAST("relu(conv(h, v, b, padding=1) + h)"), IMAGES(DT_F16, 16), "conv", .with_nan = true},
    {CHANNELS_LAST("h + (conv(h, v, padding=1) + b[:, None, None])"), IMAGES(DT_F32, 16), "conv"},
    {CHANNELS_LAST("conv(max_pool(conv(h, v, b), 2) * 2, v, padding=1)"), IMAGES(DT_F32, 16),
     "conv kernel conv"},
    {CHANNELS_LAST("relu(conv(h, v, b, groups=16))"), IMAGES(DT_BF16, 1), "conv", "kernel"},

    {"x @ w + 1", {{TYPED("x", DT_F32, 100, 3, 3), true}, {TYPED("w", DT_F32, 100, 3, 1)}}, "kernel"},
    {"x.mT @ w", {{TYPED("x", DT_F16, 70, 4, 2)}, {TYPED("w", DT_F16, 70, 4, 5), true}}, "kernel"},

    {"astype(x, 'int32') @ astype(w.T, 'int32')",
     {{TYPED("x", DT_I8, 64, 128), true}, {TYPED("w", DT_I8, 48, 128)}},
     "kernel kernel matmul kernel",
     "int8_matmul"},
};

static struct harness *harness;
static bool gpu;

static struct test_request seeded_request(const struct plan_case *row, uint64_t seed) {
    struct test_request request = {0};
    for (const struct named_type *operand = row->operands; operand->name; operand++) {
        struct test_tensor tensor = test_tensor_create(operand->type.dtype, &operand->type.shape);
        for (int64_t i = 0; i < shape_count(&tensor.type.shape); i++)
            test_tensor_set(&tensor, i,
                            dtype_is_float(tensor.type.dtype)
                                ? number_from_real(random_real(&seed))
                                : number_from_whole(random_between(&seed, -128, 127)));
        if (row->with_nan && !request.count) test_tensor_set(&tensor, 0, number_from_real(NAN));
        test_request_add(&request, operand->name, tensor, !operand->is_inline);
    }
    return request;
}

static void list_kinds(struct text *kinds, const char *listing) {
    for (const char *step = listing; (step = strstr(step + 1, "\nstep "));) {
        const char *kind = strchr(step, '=') + 2;
        text_printf(kinds, kinds->length ? " %.*s" : "%.*s", (int)strcspn(kind, " :"), kind);
    }
}

/* A few roundings of the largest element, since terms cancel. */
static struct tolerance tolerance_of(const struct test_tensor *want) {
    enum dtype dtype = want->type.dtype;
    double largest = 0, rounding = dtype == DT_BF16 ? 0x1p-8 : dtype == DT_F16 ? 0x1p-11 : 0x1p-22;
    for (int64_t i = 0; i < shape_count(&want->type.shape); i++)
        largest = fmax(largest, fabs(test_tensor_get(want, i).real));
    return (struct tolerance){4 * rounding * largest};
}

static void check_case(void *context, size_t index, struct text *complaint) {
    const struct plan_case *row = &cases[index];
    const char *wanted = gpu && row->gpu_steps ? row->gpu_steps : row->steps;
    struct test_request *requests = must_alloc(REQUESTS, sizeof *requests);
    struct test_reply *got = must_alloc(2 * REQUESTS + 1, sizeof *got), *want = got + REQUESTS,
                      *lone = want + REQUESTS;
    struct text listing = {0}, kinds = {0};
    (void)context;
    for (int i = 0; i < REQUESTS; i++) requests[i] = seeded_request(row, index * REQUESTS + (size_t)i);
    harness_run(harness, &(struct test_program){row->program, .listing = &listing}, requests, 1, lone);
    harness_run(harness, &(struct test_program){row->program}, requests, REQUESTS, got);
    harness_run(harness, &(struct test_program){row->program, .unfused = true}, requests, REQUESTS, want);
    if (lone->err.code)
        text_put(complaint, lone->err.message);
    else if (list_kinds(&kinds, listing.data), !kinds.data || strcmp(kinds.data, wanted) != 0)
        text_printf(complaint, "the steps are not \"%s\":\n%s", wanted, listing.data);
    for (int i = 0; i < REQUESTS; i++) {
        if (got[i].err.code || want[i].err.code)
            text_printf(complaint, "%s%s", got[i].err.message, want[i].err.message);
        else if (!complaint->length)
            test_tensor_agrees(&got[i].results->tensor, &want[i].results->tensor,
                               tolerance_of(&want[i].results->tensor), complaint);
        test_request_clear(&requests[i]);
    }
    if (complaint->length) text_printf(complaint, " in case %zu, %s", index, row->program);
    for (int i = 0; i <= 2 * REQUESTS; i++) test_reply_clear(&got[i]);
    text_clear(&listing);
    text_clear(&kinds);
    free(requests);
    free(got);
}

static void plans_have_their_steps_and_results(void **state) {
    (void)state;
    check_in_parallel(check_case, NULL, COUNT(cases));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(plans_have_their_steps_and_results)};
    harness = harness_open(gpu = harness_wants_gpu(argc, argv));
    int failed = cmocka_run_group_tests_name("rewrites", tests, NULL, NULL);
    harness_close(harness);
    return failed;
}
