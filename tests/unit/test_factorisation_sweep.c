/* Each way in which a back end runs a factorisation must give back the matrix. Requests come in batches, of
 * which one fails alone, and often enough for a GPU to replay them. */
#include "tests/support/harness.h"
#include "tests/support/parallel.h"
#include "tests/support/testing.h"

#include <string.h>

enum { REQUESTS = 3, SPOILT = 1, ROUNDS_TO_REPLAY = 6 };
#define MOST_ROUNDINGS 10 /* for each row, as LAPACK's own tests count */

static struct harness *harness;

static const struct size {
    int count, rows, columns;
    const char *dtype;
} sizes[] = {{3, 5, 5, "float32"},   {2, 32, 32, "complex128"}, {8, 40, 35, "complex64"},
             {1, 90, 70, "float64"}, {1, 66, 66, "complex64"},  {1, 600, 20, "float32"},
             {8, 700, 3, "float64"}};

/* `x` and `flat` are of that size, and `flat` has rank 2. `p` is positive definite, unless the request's
 * weight is 0. Each form gives what must vanish. */
static const char *const forms[] = {
    "[gap(p @ solve(p, H(x)), H(x)), gap(p @ inv(p), one), gap(solve(one * 2, p) * 2, p)]",
    "l = cholesky(p)\n[gap(l @ H(l), p), gap(l @ solve_triangular(l, p, lower=True), p)]",
    "q, r = qr(flat)\n[gap(q @ r, flat), gap(H(q) @ q, one), gap(inv(p) @ p, one)]",
    "u, s, vh = svd(flat, False)\n[gap(u * s[:, None] @ vh, flat), gap(H(u) @ u, one), gap(vh @ H(vh), one), gap(inv(p) @ p, one)]",
    "w, v = eigh(p)\n[gap(v * w[:, None] @ H(v), p), gap(H(v) @ v, one), gap(inv(p) @ p, one)]",
    "w, v = eig(p)\n[gap(v * w[:, None], p @ v), gap(inv(p) @ p, one)]",
};

static void write_program(struct text *text, const struct size *size, const char *form) {
    text_printf(text, "shape = [%d, %d, %d]\ndtype = '%s'\n", size->count, size->rows, size->columns,
                size->dtype);
    text_printf(text, "x = astype(random_normal(shape, 1)%s, dtype) * weight\n",
                *size->dtype == 'c' ? " + 1j * random_normal(shape, 2)" : "");
    text_printf(text,
                "def H(m): return conj(m.mT)\n"
                "def gap(got, wanted): return astype(max(abs(got - wanted)) / max(abs(wanted)), 'float64')\n"
                "one = eye(shape[2], dtype)\n"
                "p, flat = H(x) @ x / shape[1] + one * weight * 3, x[..., :2] @ x[:, :2]\n%s",
                form);
}

static void check_case(void *context, size_t index, struct text *complaint) {
    const struct size *size = &sizes[index / COUNT(forms)];
    struct text text = {0};
    (void)context;
    write_program(&text, size, forms[index % COUNT(forms)]);
    struct test_request requests[REQUESTS] = {test_request_parse("weight = float32 1"),
                                              test_request_parse("weight = float32 0"),
                                              test_request_parse("weight = float32 2")};
    bool is_double = strstr("float64 complex128", size->dtype), replays = harness->backend->replays;
    double most = MOST_ROUNDINGS * size->rows * (is_double ? 0x1p-52 : 0x1p-23);
    for (int round = 0; round < (replays && size->rows <= 32 ? ROUNDS_TO_REPLAY : 1) && !complaint->length;
         round++) {
        struct test_reply replies[REQUESTS];
        harness_run(harness, &(struct test_program){text.data}, requests, REQUESTS, replies);
        for (struct test_reply *reply = replies; reply < replies + REQUESTS; reply++) {
            if (reply->err.code != (reply - replies == SPOILT ? ERR_ARGUMENT : ERR_NONE))
                text_printf(complaint, "request %td: '%s'\n", reply - replies, reply->err.message);
            for (int64_t i = 0; !reply->err.code && i < shape_count(&reply->results->tensor.type.shape);
                 i++) {
                double gap = test_tensor_get(&reply->results->tensor, i).real;
                if (!(gap <= most)) text_printf(complaint, "gap %d is %g, above %g\n", (int)i, gap, most);
            }
            test_reply_clear(reply);
        }
    }
    if (complaint->length) text_printf(complaint, "in\n%s", text.data);
    for (int i = 0; i < REQUESTS; i++) test_request_clear(&requests[i]);
    text_clear(&text);
}

static void factors_give_back_the_matrix(void **state) {
    (void)state;
    check_in_parallel(check_case, NULL, COUNT(sizes) * COUNT(forms));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(factors_give_back_the_matrix)};
    harness = harness_open(harness_wants_gpu(argc, argv));
    int failed = cmocka_run_group_tests_name("factorisation_sweep", tests, NULL, NULL);
    harness_close(harness);
    return failed;
}
