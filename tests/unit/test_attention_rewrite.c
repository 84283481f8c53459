/* Attention as programs write it out. The plan must show the routine, or must not, and the results must be
 * those of a CPU that knows no such routine. */
#include "tests/support/harness.h"
#include "tests/support/parallel.h"
#include "tests/support/random.h"
#include "tests/support/testing.h"

static struct harness *harness, *oracle;

static const struct {
    const char *name;
    enum dtype dtype;
    struct shape shape;
} tensors[] = {
    {"q", DT_F32, {4, {2, 4, 5, 8}}},      {"k", DT_F32, {4, {2, 4, 7, 8}}},
    {"v", DT_F32, {4, {2, 4, 7, 16}}},     {"hq", DT_F16, {4, {2, 4, 5, 8}}},
    {"hk", DT_F16, {4, {2, 4, 7, 8}}},     {"hv", DT_F16, {4, {2, 4, 7, 8}}},
    {"qkv", DT_F32, {5, {2, 6, 3, 4, 8}}}, {"bias", DT_F32, {3, {4, 5, 7}}},
    {"real", DT_BOOL, {4, {2, 1, 1, 7}}},  {"pace", DT_F32, {0}},
    {"many", DT_F32, {2, {40000, 8}}},
};

#define S "q @ k.mT"
#define LOWER "arange(7) <= arange(2, 7)[:, None]"
#define PLAIN "float32 [2, 4, 5, 8] on [2, 4, 7, 16]"

static const struct {
    const char *program;
    const char *summary; /* of the routine's step; NULL if there must be none */
    int steps;           /* in all, where that is the point */
} cases[] = {
    {"softmax(" S ") @ v", PLAIN, 1},
    {"softmax(" S " / sqrt(8)) @ v", PLAIN, 1},
    {"softmax(0.3 * (" S ")) @ v", PLAIN, 1},
    {"softmax((q * 0.5) @ (k / 3).mT) @ v", PLAIN, 1},
    {"softmax(" S " * pace) @ v", PLAIN, 1},
    {"softmax(" S " / (pace + 2)) @ v", PLAIN},
    {"s = " S "; e = exp(s - max(s, axis=-1, keepdims=True)); (e / sum(e, -1, True)) @ v", PLAIN, 1},
    {"softmax(q[0, 0] @ k[0, 0].T) @ v[0, 0]", "float32 [1, 1, 5, 8] on [1, 1, 7, 16]", 1},
    {"softmax(q[0, 0, :2] @ many.T) @ many", "float32 [1, 1, 2, 8] on [1, 1, 40000, 8]", 1},
    {"softmax(softmax(" S ") @ k @ k.mT) @ v", PLAIN, 2},

    {"softmax(" S " / 3 + bias) @ v", PLAIN ", mask float32 [1, 4, 5, 7]", 1},
    {"softmax(" S " - bias[0]) @ v", PLAIN ", mask float32 [1, 1, 5, 7]"},
    {"softmax(where(real, " S " / 3, -inf)) @ v", PLAIN ", mask bool [2, 1, 1, 7]", 1},
    {"softmax(where(real, -1e9, " S ")) @ v", PLAIN ", mask bool [2, 1, 1, 7]"},
    {"softmax(where(real, " S ", 0.5)) @ v", PLAIN ", mask bool [2, 1, 1, 7]", 1},
    {"softmax(where(real, " S ", -inf) / 2) @ v", PLAIN ", mask bool [2, 1, 1, 7]", 1},
    {"softmax(where(real, " S " + bias, -inf)) @ v", PLAIN ", mask float32 [2, 4, 5, 7]"},
    {"softmax(where(real, " S ", -inf) + bias) @ v", PLAIN ", mask float32 [2, 4, 5, 7]"},
    {"softmax(" S " + (1 - astype(real, 'float32')) * -3e38) @ v", PLAIN ", mask float32 [2, 1, 1, 7]"},
    /* Rows that see nothing are NaN, or with a finite number the values' mean. */
    {"softmax(where(bias[0, :, :1] > 0, " S ", -inf)) @ v", PLAIN ", mask bool [1, 1, 5, 1]"},
    {"softmax(" S " + where(bias[0, :, :1] > 0, 0, -inf)) @ v", PLAIN ", mask float32 [1, 1, 5, 1]"},
    {"softmax(" S " + where(bias[0, :, :1] > 0, 0, -3e38)) @ v", PLAIN ", mask float32 [1, 1, 5, 1]"},
    {"p = softmax(" S " + where(bias[0, :, :1] > 0, 0, -inf)); where(isnan(p), 0, p) @ v",
     PLAIN ", mask float32 [1, 1, 5, 1]"},
    {"p = softmax(hq @ hk.mT); where(isnan(p), 0, p) @ hv", "float16 [2, 4, 5, 8] on [2, 4, 7, 8]", 1},
    {"where(bias[..., :1] > 0, 0, softmax(" S ")) @ v", PLAIN},
    {"softmax(where(tril(ones([7, 5]), -2), k @ q.mT, -inf)) @ q",
     "float32 [2, 4, 7, 8] on [2, 4, 5, 8], causal", 1},
    {"softmax(where(tril(ones([7, 5]), -2), k @ q.mT, -1e9)) @ q",
     "float32 [2, 4, 7, 8] on [2, 4, 5, 8], mask bool [1, 1, 7, 5]"},

    {"softmax(where(" LOWER ", " S ", -inf)) @ v", PLAIN ", causal", 1},
    {"softmax(where(arange(5)[:, None] + 2 < arange(7), -inf, " S ")) @ v", PLAIN ", causal", 1},
    {"softmax(where(arange(5)[:, None] - arange(7) > -3, " S ", -1e9)) @ v", PLAIN ", causal", 1},
    {"softmax(" S " + triu(full([5, 7], -inf), 3)) @ v", PLAIN ", causal", 1},
    {"softmax(" S " - (1 - tril(ones([5, 7]), 2)) * 1e10) @ v", PLAIN ", causal", 1},
    {"softmax(where(tril(ones([9, 9]))[2:7, :7] == 0, -inf, " S ")) @ v", PLAIN ", causal", 1},
    {"softmax(where((" LOWER ") & real, " S ", -inf)) @ v", PLAIN ", causal, mask bool [2, 1, 1, 7]", 1},
    {"softmax(where(" LOWER ", " S ", -inf) + bias) @ v", PLAIN ", causal, mask float32 [1, 4, 5, 7]", 1},
    {"softmax(where(tril(ones([5, 7])), " S ", -inf)) @ v", PLAIN ", mask bool [1, 1, 5, 7]"},
    {"softmax(where(" LOWER ", -inf, " S ")) @ v", PLAIN ", mask bool [1, 1, 5, 7]"},
    {"softmax(where(" LOWER ", " S ", -3)) @ v", PLAIN ", mask bool [1, 1, 5, 7]"},

    {"softmax(hq @ hk.mT / 3) @ hv", "float16 [2, 4, 5, 8] on [2, 4, 7, 8]", 1},
    {"astype(softmax(astype(hq, 'float32') @ astype(hk, 'float32').mT + bias), 'float16') @ hv",
     "float16 [2, 4, 5, 8] on [2, 4, 7, 8], mask float32 [1, 4, 5, 7]", 1},
    {"softmax(astype(hq, 'float32') @ astype(hk, 'float32').mT) @ astype(hv, 'float32')",
     "float32 [2, 4, 5, 8] on [2, 4, 7, 8]"},

    {"x = qkv.transpose(2, 0, 3, 1, 4); (softmax(x[0] @ x[1].mT) @ x[2]).transpose(0, 2, 1, 3).reshape(2, 6, 32)",
     "float32 [2, 4, 6, 8] on [2, 4, 6, 8]", 1},
    {"x = qkv.transpose(2, 0, 3, 1, 4); softmax(x[0] @ x[1].mT) @ x[2]",
     "float32 [2, 4, 6, 8] on [2, 4, 6, 8]", 2},
    {"x = broadcast_to(k[:, :2, None], [2, 2, 2, 7, 8]).reshape(k.shape); softmax(q @ x.mT + bias) @ x",
     "float32 [2, 4, 5, 8] on [2, 2, 7, 8], mask float32 [1, 4, 5, 7]", 1},
    {"softmax(where(" LOWER ", q.reshape(2, 2, 2, 5, 8) @ k[:, :2, None].mT, -inf)) @ v[:, :2, None]",
     "float32 [2, 4, 5, 8] on [2, 2, 7, 16], causal", 1},
    {"softmax(q @ k[0, 0].T + bias) @ v[0, 0]",
     "float32 [1, 8, 5, 8] on [1, 1, 7, 16], mask float32 [1, 8, 5, 7]"},

    {"p = softmax(" S "); p @ v + sum(p)"},
    {"s = " S "; softmax(s) @ v + max(s)"},
    {"softmax(" S ", -2) @ v"},
    {"softmax(q @ q.mT, -2).mT @ q"},
    {"softmax(" S ", [-2, -1]) @ v"},
    {"where(bias > 0, 0, softmax(" S ")) @ v"},
    {"p = softmax(" S "); where(p > 0.2, 0, p) @ v"},
    {"softmax(tanh(" S ")) @ v"},
    {"softmax(" S " * bias) @ v"},
    {"softmax((" S " + bias) * 2) @ v"},
    {"softmax(bias - " S ") @ v"},
    {"softmax(where(real, " S ", bias)) @ v"},
    {"softmax((q @ k.mT).reshape(2, 4, 7, 5)) @ q"},
    {"grad(sum(square(softmax(" S ") @ v)), q)"},
};

static void fill_request(struct test_request *request) {
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT(tensors); i++) {
        struct test_tensor tensor = test_tensor_create(tensors[i].dtype, &tensors[i].shape);
        for (int64_t at = 0; at < shape_count(&tensors[i].shape); at++) {
            double real = random_real(&seed);
            test_tensor_set(&tensor, at,
                            tensors[i].dtype == DT_BOOL ? number_from_bool(real > -0.3)
                                                        : number_from_real(real));
        }
        test_request_add(request, tensors[i].name, tensor, true);
    }
}

static void check_plan(size_t index, const struct text *plan, int steps, struct text *complaint) {
    struct text line = {0};
    text_printf(&line, "attention %s\n", cases[index].summary ? cases[index].summary : "");
    if (cases[index].summary ? !strstr(plan->data, line.data) || strstr(plan->data, "= matmul")
                             : !strstr(plan->data, "= matmul"))
        text_printf(complaint, "the plan is not as it should be:\n%s", plan->data);
    else if (cases[index].steps && steps != cases[index].steps)
        text_printf(complaint, "there are %d steps:\n%s", steps, plan->data);
    text_clear(&line);
}

static void check_case(void *context, size_t index, struct text *complaint) {
    struct text plan = {0};
    struct test_reply got, want;
    harness_run(harness, &(struct test_program){cases[index].program, .listing = &plan}, context, 1, &got);
    harness_run(oracle, &(struct test_program){cases[index].program}, context, 1, &want);
    double unit = want.results->tensor.type.dtype == DT_F16 ? 2e-3 : 1e-5;
    if (got.err.code || want.err.code)
        text_put(complaint, got.err.code ? got.err.message : want.err.message);
    else if (test_tensor_agrees(&got.results->tensor, &want.results->tensor, (struct tolerance){unit, unit},
                                complaint))
        check_plan(index, &plan, got.steps, complaint);
    if (complaint->length) text_printf(complaint, " in %s", cases[index].program);
    test_reply_clear(&got);
    test_reply_clear(&want);
    text_clear(&plan);
}

static void written_forms_become_the_routine(void **state) {
    struct test_request *request = must_alloc(1, sizeof *request);
    (void)state;
    fill_request(request);
    check_in_parallel(check_case, request, COUNT(cases));
    test_request_clear(request);
    free(request);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(written_forms_become_the_routine)};
    harness = harness_open(harness_wants_gpu(argc, argv));
    oracle = harness_open_without("attention");
    int failed = cmocka_run_group_tests_name("attention_rewrite", tests, NULL, NULL);
    harness_close(oracle);
    harness_close(harness);
    return failed;
}
