/* The CUDA back end on a GPU: each template against the CPU, tensors past 2^32 elements, copies, the kernel
 * cache and every failure path. The back end is linked in, so that it shares this program's fault points. */
#include "kernels/cuda/compiler.h"
#include "kernels/cuda/memory.h"
#include "proto/fault.h"
#include "tests/cuda/cases.h"
#include "tests/support/parallel.h"
#include "tests/support/random.h"
#include "tests/support/testing.h"

#include <err.h>

enum { BATCH = 3, THREADS = 8 };

static struct harness *gpu, *cpu;

static struct harness *open_gpu(void) {
    struct error err;
    struct backend *backend =
        cuda_backend_open(&(struct backend_options){.streams = 1, .threads = THREADS}, &err);
    if (!backend)
        errx(getenv("TENSORD_REQUIRE_GPU") ? EXIT_FAILURE : EXIT_SKIPPED, "no GPU: %s", err.message);
    struct harness *harness = must_alloc(1, sizeof *harness);
    *harness = (struct harness){backend, .stream_lock = PTHREAD_MUTEX_INITIALIZER};
    for (int i = 0; i < 2; i++) engine_init(&harness->engines[i], backend, MAX_CACHE_BYTES);
    return harness;
}

static void compare(struct test_reply *got, struct test_reply *want, double tolerance,
                    struct text *complaint) {
    if (got->err.code || want->err.code)
        text_put(complaint, got->err.code ? got->err.message : want->err.message);
    for (int i = 0; !complaint->length && i < want->count; i++)
        test_tensor_agrees(&got->results[i].tensor, &want->results[i].tensor,
                           (struct tolerance){tolerance, tolerance}, complaint);
    test_reply_clear(got);
    test_reply_clear(want);
}

/* Each case runs once on stored tensors, and once as a batch. */
static void check_case(void *context, size_t index, struct text *complaint) {
    const struct shape_case *row = (const struct shape_case *)context + index / 2;
    int count = index % 2 ? BATCH : 1;
    struct test_program program = {row->program};
    struct test_request requests[BATCH];
    struct test_reply got[BATCH], want[BATCH];
    for (int nth = 0; nth < count; nth++) requests[nth] = shape_case_request(row, count > 1, nth);
    harness_run(gpu, &program, requests, count, got);
    harness_run(cpu, &program, requests, count, want);
    for (int nth = 0; nth < count; nth++) {
        compare(&got[nth], &want[nth], row->tolerance, complaint);
        test_request_clear(&requests[nth]);
    }
    if (complaint->length)
        text_printf(complaint, " in %s, for %s %s in a batch of %d", row->program, dtype_name(row->dtype),
                    SHAPE_TEXT(&row->x), count);
}

static void every_template_agrees_with_the_cpu(void **state) {
    (void)state;
    check_in_parallel(check_case, (void *)shape_cases, 2 * shape_case_count);
}

/* A device that claims to be very slow splits steps of modest size. */
static void long_steps_run_in_parts(void **state) {
    static const struct shape_case cases[] = {
        {"x * 2 + 1", DT_F32, {1, {20000004}}},
        {"max(x, axis=1)", DT_I8, {2, {150001, 600}}},
        {"x @ y", DT_F32, {2, {2500, 400}}, {2, {400, 31}}},
        {"x.T @ y", DT_F32, {2, {400, 2500}}, {2, {400, 31}}},
        {"x @ y", DT_F64, {2, {31, 400}}, {2, {400, 2500}}},
        {"x @ y.T", DT_F32, {2, {31, 400}}, {2, {2500, 400}}},
        {"x @ y", DT_F32, {3, {101, 90, 80}}, {3, {101, 80, 70}}},
    };
    double real = gpu->backend->speed.bytes;
    (void)state;
    gpu->backend->speed.bytes = 20e6;
    check_in_parallel(check_case, (void *)cases, 2 * COUNT(cases));
    gpu->backend->speed.bytes = real;
}

static void expect_answer(const char *text, const struct test_request *request, const char *answer) {
    struct test_reply reply;
    struct test_tensor want;
    struct text why = {0};
    harness_run(gpu, &(struct test_program){text}, request, 1, &reply);
    test_tensor_parse(answer, &want);
    if (reply.err.code) fail_msg("%s: %s", text, reply.err.message);
    if (!test_tensor_agrees(&reply.results[reply.count - 1].tensor, &want, (struct tolerance){0}, &why))
        fail_msg("%s: %s", text, why.data);
    test_tensor_clear(&want);
    test_reply_clear(&reply);
}

/* After a few runs a plan like this one is a graph, which must still read each request's own inputs. */
static void repeated_runs_see_new_inputs(void **state) {
    (void)state;
    for (int i = 0; i < 10; i++) {
        struct text inputs = {0}, answer = {0};
        text_printf(&inputs, "x = float32 [%d, 1]; i = int64 [%d]; w = stored float32 [[1, 2], [3, 4]]", i,
                    i % 2);
        text_printf(&answer, "float32 [%d]", 2 * (i % 2 ? 3 * i + 7 : i + 3));
        struct test_request request = test_request_parse(inputs.data);
        expect_answer("cumsum((x * 2) @ w)[i]", &request, answer.data);
        test_request_clear(&request);
        text_clear(&inputs);
        text_clear(&answer);
    }
}

/* Each size has a graph of its own, and those that are not round borrow their products' algorithms. */
static void batches_of_changing_sizes_see_their_own_inputs(void **state) {
    static const int sizes[] = {2, 9, 10, 19, 37};
    static const struct shape_case cases[] = {
        {"sort((x / 64) @ (y / 64), 1) * 2", DT_F16, {2, {3, 64}}, {2, {64, 48}}},
        {"sort((x * 2) @ (y + 1), 2) * 2", DT_F32, {3, {2, 5, 40}}, {3, {2, 40, 24}}},
    };
    static struct test_request requests[37];
    static struct test_reply got[37], want[37];
    struct text complaint = {0};
    (void)state;
    for (int round = 0; round < 8 * (int)COUNT(sizes); round++) {
        int count = sizes[(size_t)round % COUNT(sizes)];
        EACH_ROW (row, cases) {
            for (int nth = 0; nth < count; nth++) requests[nth] = shape_case_request(row, true, nth + round);
            harness_run(gpu, &(struct test_program){row->program}, requests, count, got);
            harness_run(cpu, &(struct test_program){row->program}, requests, count, want);
            assert_int_equal(got->batch, count);
            for (int nth = 0; nth < count; nth++) {
                compare(&got[nth], &want[nth], row->tolerance, &complaint);
                test_request_clear(&requests[nth]);
            }
            if (complaint.length) fail_msg("%s in %s, in a batch of %d", complaint.data, row->program, count);
        }
    }
}

static void offsets_go_past_32_bits(void **state) {
    /* x has 2^32 + 2^16 elements. Each is its position modulo 251, but for the last, which is 255. */
    static const struct {
        const char *program, *answer;
    } cases[] = {
        {"x[-3:]", "uint8 [145, 146, 255]"},
        {"x[[4294967296, -1]]", "uint8 [123, 255]"},
        {"argmax(x)", "int64 4295032831"},
        {"topk(x, 2)", "int64 [4295032831, 250]"},
        {"flatnonzero(x == 255)", "int64 [4295032831]"},
        {"max(reshape(x, (65537, 65536)), axis=0)[-2:]", "uint8 [250, 255]"},
        {"max(reshape(x, (-1, 4096)), axis=1)[-2:]", "uint8 [250, 255]"},
        {"reshape(reshape(x, (65537, 65536)).T, (-1,))[-2:]", "uint8 [122, 255]"},
    };
    (void)state;
    if (gpu->backend->free_memory < 16 * GIB) skip();
    struct test_reply made;
    struct test_request request = {0};
    struct name_list x = {(const char *[]){"x"}, 1};
    const char *text = "i = arange(2**32 + 2**16); x = astype(where(i == 4295032831, 255, i % 251), 'uint8')";
    harness_run(gpu, &(struct test_program){text, .stores = x, .leave_on_device = true}, &request, 1, &made);
    if (made.err.code) fail_msg("%s", made.err.message);
    test_request_add(&request, "x", made.results->tensor, true);
    EACH_ROW (row, cases) expect_answer(row->program, &request, row->answer);
    gpu->backend->vtable->free(gpu->backend, made.results->tensor.address);
}

/* Rows lie 2^31 bytes apart and more. Each element of x is its row's number plus 1. */
static void products_step_over_long_rows(void **state) {
    (void)state;
    if (gpu->backend->free_memory < 24 * GIB) skip();
    expect_answer("x = astype(broadcast_to(arange(8)[:, None] + 1, [8, 2**30 + 64]), 'float16')\n"
                  "(x[:, -256:] @ ones([256, 64], 'float16'))[:, -1]",
                  &(struct test_request){0}, "float16 [256, 512, 768, 1024, 1280, 1536, 1792, 2048]");
}

static void check_copy(void *context, size_t index, struct text *complaint) {
    struct backend *backend = context;
    size_t bytes = (index / 3 + 1) * MIB + index % 3 - 1; /* on and beside the ends of pieces */
    char *sent = must_alloc(bytes, 1), *back = must_alloc(bytes, 1);
    uint64_t seed = index;
    for (size_t i = 0; i < bytes; i++) sent[i] = (char)random_next(&seed);
    struct error err;
    void *address = NULL;
    if (!backend->vtable->alloc(backend, bytes, &address, &err) ||
        !backend->vtable->write(backend, address, sent, bytes, &err) ||
        !backend->vtable->read(backend, back, address, bytes, &err))
        text_put(complaint, err.message);
    else if (memcmp(sent, back, bytes) != 0)
        text_printf(complaint, "%zu bytes came back changed", bytes);
    backend->vtable->free(backend, address);
    free(sent);
    free(back);
}

static void copies_round_trip(void **state) {
    (void)state;
    check_in_parallel(check_copy, gpu->backend, 30);
}

static void memory_works_without_pools(void **state) {
    struct memory memory;
    void *address = NULL;
    char back[sizeof "tensor"] = "";
    (void)state;
    expect_answer("sum(arange(5))", &(struct test_request){0}, "int64 10"); /* makes the context current */
    assert_int_equal(memory_open(&memory, 0, false), CUDA_SUCCESS);
    assert_int_equal(memory_alloc(&memory, sizeof back, &address), CUDA_SUCCESS);
    assert_int_equal(memory_write(&memory, address, "tensor", sizeof back), CUDA_SUCCESS);
    assert_int_equal(memory_read(&memory, back, address, sizeof back), CUDA_SUCCESS);
    assert_string_equal(back, "tensor");
    memory_free(&memory, address);
    memory_close(&memory);
}

static void ptx_for_an_unknown_device_loads(void **state) {
    struct compiler compiler;
    struct text source = {0}, code = {0};
    CUmodule module;
    bool from_disk;
    (void)state;
    expect_answer("sum(arange(5))", &(struct test_request){0}, "int64 10");
    compiler_open(&compiler, 76, NULL); /* there is no such device */
    text_put(&source, "extern \"C\" __global__ void fused(int *x) { ++*x; }");
    assert_true(compiler_build(&compiler, &source, &code, &from_disk, &(struct error){0}));
    assert_true(compiler.makes_ptx);
    assert_int_equal(cuModuleLoadData(&module, code.data), CUDA_SUCCESS);
    cuModuleUnload(module);
    compiler_close(&compiler);
    text_clear(&source);
    text_clear(&code);
}

static void too_much_memory_is_refused(void **state) {
    struct error err;
    void *address;
    (void)state;
    assert_false(gpu->backend->vtable->alloc(gpu->backend, 4096 * GIB, &address, &err));
    assert_int_equal(err.code, ERR_OUT_OF_MEMORY);
    expect_answer("sum(arange(5))", &(struct test_request){0}, "int64 10");
}

static void check_new_plan(void *context, size_t index, struct text *complaint) {
    struct text program = {0};
    struct test_reply reply;
    (void)context;
    text_printf(&program, "atan(asinh(arange(%zu) + 0.5))", index + 2);
    harness_run(gpu, &(struct test_program){program.data}, &(struct test_request){0}, 1, &reply);
    if (reply.err.code) text_put(complaint, reply.err.message);
    test_reply_clear(&reply);
    text_clear(&program);
}

static void plans_share_one_compilation(void **state) {
    enum { PLANS = 32 };
    unsigned long compiled = gpu->backend->kernels_compiled, reused = gpu->backend->kernels_from_memory;
    check_in_parallel(check_new_plan, *state, PLANS);
    assert_int_equal(gpu->backend->kernels_compiled - compiled, 1);
    assert_int_equal(gpu->backend->kernels_from_memory - reused, PLANS - 1);
}

static void too_many_new_kernels_are_refused(void **state) {
    static const char *const ops[] = {"sin", "cos", "tanh", "erf", "atan", "asinh", "abs"};
    struct text program = {0};
    struct test_reply reply;
    (void)state;
    text_put(&program, "x = arange(4) + 0.5");
    EACH_ROW (a, ops)
        EACH_ROW (b, ops)
            EACH_ROW (c, ops) text_printf(&program, "\nx = cumsum(%s(%s(%s(x))))", *a, *b, *c);
    harness_run(gpu, &(struct test_program){program.data}, &(struct test_request){0}, 1, &reply);
    assert_int_equal(reply.err.code, ERR_TOO_LARGE);
    assert_non_null(strstr(reply.err.message, "new kernels"));
    text_clear(&program);
}

static void every_failure_leaves_the_device_working(void **state) {
    static const enum error_code codes[] = {[FAULT_DEVICE_ALLOC] = ERR_OUT_OF_MEMORY,
                                            [FAULT_COMPILE] = ERR_INTERNAL,
                                            [FAULT_LAUNCH] = ERR_INTERNAL};
    const char *text = "sum(cumsum(x @ w) * 2)";
    struct test_request request =
        test_request_parse("x = float32 [1, 2]; w = stored float32 [[1, 2], [3, 4]]");
    struct harness *warm = gpu;
    (void)state;
    for (enum fault_kind kind = FAULT_DEVICE_ALLOC; kind < FAULT_KINDS; kind++) {
        long nth = 0;
        for (bool fired = true; fired;) {
            struct test_reply reply;
            gpu = open_gpu(); /* with cold caches, every round takes the same path */
            fault_arm(kind, ++nth, false);
            harness_run(gpu, &(struct test_program){text}, &request, 1, &reply);
            fired = fault_disarm();
            assert_int_equal(reply.err.code, fired ? codes[kind] : ERR_NONE);
            test_reply_clear(&reply);
            expect_answer(text, &request, "float32 48");
            harness_close(gpu);
        }
        assert_true(nth > 1);
    }
    gpu = warm;
    test_request_clear(&request);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_template_agrees_with_the_cpu),
        cmocka_unit_test(long_steps_run_in_parts),
        cmocka_unit_test(repeated_runs_see_new_inputs),
        cmocka_unit_test(batches_of_changing_sizes_see_their_own_inputs),
        cmocka_unit_test(offsets_go_past_32_bits),
        cmocka_unit_test(products_step_over_long_rows),
        cmocka_unit_test(copies_round_trip),
        cmocka_unit_test(memory_works_without_pools),
        cmocka_unit_test(ptx_for_an_unknown_device_loads),
        cmocka_unit_test(too_much_memory_is_refused),
        cmocka_unit_test(plans_share_one_compilation),
        cmocka_unit_test(too_many_new_kernels_are_refused),
        cmocka_unit_test(every_failure_leaves_the_device_working),
    };
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    cpu = harness_open(false);
    gpu = open_gpu();
    int failed = cmocka_run_group_tests_name("cuda_device", tests, NULL, NULL);
    harness_close(gpu);
    harness_close(cpu);
    return failed;
}
