/* Batches of transforms, against sums that are written out. One request of each batch is all NaN, which must
 * not reach its neighbours. Each batch runs several times, so that a GPU records it, and must repeat. */
#include "tests/support/harness.h"
#include "tests/support/parallel.h"
#include "tests/support/random.h"
#include "tests/support/testing.h"

#include <math.h>
#include <string.h>

enum { MOST_REQUESTS = 87, SPOILT = 1, REPEATS = 6 };

static struct harness *harness;

/* Of z and its real part x, by way of `plain`, which is z's transform along the last axis. */
static const struct {
    const char *got, *wanted;
} forms[] = {
    {"fft(z)", "plain(z)"},
    {"ifft(z) * n", "conj(plain(conj(z)))"},
    {"rfft(x)", "plain(x)[:, :n // 2 + 1]"},
    {"rfftn(x)", "plain(plain(x)[:, :n // 2 + 1].T).T"},
    {"irfft(z, n) * n", "real(plain(conj(z) * doubled))"},
    {"irfftn(z, z.shape) * z.size", "real(plain(plain(conj(z).T).T * doubled))"},
};

static const char preamble[] =
    "def plain(y):\n"
    "    k = arange(y.shape[1])\n"
    "    angles = astype(k[:, None] * k % len(k), 'float64') * (-2 * pi / len(k))\n"
    "    return astype(y, 'complex128') @ complex(cos(angles), sin(angles))\n"
    "x, z, n = parts[0], complex(parts[0], parts[1]), parts.shape[2]\n"
    "doubled = sign(n - 2 * arange(n)) + (arange(n) > 0)\n";

static const struct size {
    int64_t rows, length;
    int requests;
    enum dtype dtype;
} sizes[] = {{1, 2, 5, DT_F32},   {1, 15, MOST_REQUESTS, DT_F32},
             {3, 14, 23, DT_F64}, {1, 256, 7, DT_F32},
             {5, 257, 3, DT_F64}, {2, 526, 6, DT_F32},
             {131, 6, 2, DT_F32}};

static struct test_request random_request(const struct size *size, bool spoilt, uint64_t *seed) {
    struct test_request request = {0};
    struct test_tensor parts = test_tensor_create(size->dtype, SHAPE(2, size->rows, size->length));
    for (int64_t i = 0; i < shape_count(&parts.type.shape); i++)
        test_tensor_set(&parts, i, number_from_real(spoilt ? NAN : random_real(seed)));
    test_request_add(&request, "parts", parts, false);
    return request;
}

static void check_case(void *context, size_t index, struct text *complaint) {
    const struct size *size = &sizes[index / COUNT(forms)];
    const char *got = forms[index % COUNT(forms)].got, *wanted = forms[index % COUNT(forms)].wanted;
    struct test_request *requests = must_alloc(MOST_REQUESTS, sizeof *requests);
    struct test_reply *replies = must_alloc(MOST_REQUESTS, sizeof *replies);
    double errors[MOST_REQUESTS] = {0}, most = size->dtype == DT_F64 ? 1e-14 : 2e-6;
    uint64_t seed = index;
    struct text program = {0};
    (void)context;
    text_printf(&program, "%swanted = %s\nnorm(abs(%s - wanted)) / norm(abs(wanted))", preamble, wanted, got);
    for (int i = 0; i < size->requests; i++) requests[i] = random_request(size, i == SPOILT, &seed);
    for (int round = 0; round < REPEATS; round++) {
        harness_run(harness, &(struct test_program){program.data}, requests, size->requests, replies);
        for (int i = 0; i < size->requests; i++) {
            double error =
                replies[i].err.code ? INFINITY : test_tensor_get(&replies[i].results->tensor, 0).real;
            bool right = i == SPOILT ? isnan(error) : error < most && (!round || error == errors[i]);
            if ((!right || replies[i].batch != size->requests) && !complaint->length)
                text_printf(complaint,
                            "%s of %s: request %d in a batch of %d has an error of %g in round %d. %s", got,
                            SHAPE_TEXT(SHAPE(size->rows, size->length)), i, replies[i].batch, error, round,
                            replies[i].err.message);
            errors[i] = error;
            test_reply_clear(&replies[i]);
        }
    }
    for (int i = 0; i < size->requests; i++) test_request_clear(&requests[i]);
    text_clear(&program);
    free(requests);
    free(replies);
}

static void batches_agree_with_plain_sums(void **state) {
    (void)state;
    check_in_parallel(check_case, NULL, COUNT(sizes) * COUNT(forms));
}

/* A GPU makes the chirps of such lengths itself. A tone's spectrum is one spike. */
static void long_primes_find_a_tone(void **state) {
    static const char *const spectra[] = {"fft(tone)", "n * ifft(conj(tone))", "2 * rfft(real(tone))",
                                          "fftn(stack([tone, tone]))[0] / 2"};
    (void)state;
    EACH_ROW (spectrum, spectra) {
        struct text program = {0};
        struct test_reply reply;
        text_printf(&program,
                    "n = 2300003\ntone = exp(arange(n, dtype='float64') * 10 * pi / n * 1j)\n"
                    "s = %s / n\nmax(abs(s - (arange(len(s)) == 5)))",
                    *spectrum);
        harness_run(harness, &(struct test_program){program.data}, &(struct test_request){0}, 1, &reply);
        EXPECT(reply.err.message, !reply.err.code);
        EXPECT(*spectrum, test_tensor_get(&reply.results->tensor, 0).real < 1e-13);
        test_reply_clear(&reply);
        text_clear(&program);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(batches_agree_with_plain_sums),
                                       cmocka_unit_test(long_primes_find_a_tone)};
    bool gpu = harness_wants_gpu(argc, argv);
    if (!gpu) cmocka_set_skip_filter("long_primes*");
    harness = harness_open(gpu);
    int failed = cmocka_run_group_tests_name("fourier_sweep", tests, NULL, NULL);
    harness_close(harness);
    return failed;
}
