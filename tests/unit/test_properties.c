/* Random programs give the same results fused and unfused, batched and alone, and on the GPU and the CPU; and
 * their gradients match finite differences. TENSORD_TEST_SEED and TENSORD_TEST_COUNT choose the programs. */
#include "tests/support/parallel.h"
#include "tests/support/slopes.h"
#include "tests/support/testing.h"
#include "tests/unit/random/generator.h"

enum { BATCH = 3, CPU_PROGRAMS = 600, GPU_PROGRAMS = 200 };

static struct harness *tested, *cpu; /* the second only beside a GPU */
static uint64_t first_seed;
static size_t program_count;
static atomic_size_t programs_batched;

static void compare(const char *property, const struct random_program *program, struct test_reply *got,
                    const struct test_reply *want, struct text *complaint) {
    size_t before = complaint->length;
    if (got->err.code || want->err.code)
        text_put(complaint, got->err.code ? got->err.message : want->err.message);
    for (int i = 0; complaint->length == before && i < program->output_count; i++)
        if (!test_tensor_agrees(&got->results[i].tensor, &want->results[i].tensor,
                                (struct tolerance){program->tolerances[i]}, complaint))
            text_printf(complaint, " in %s, within %g", program->outputs[i], program->tolerances[i]);
    if (complaint->length > before) text_printf(complaint, " (%s)\n", property);
    test_reply_clear(got);
}

static void check_agreement(void *context, size_t index, struct text *complaint) {
    (void)context;
    struct random_program program;
    random_program_generate(&program, first_seed + index, false);
    struct test_program fused = {program.text.data, {program.outputs, program.output_count}}, unfused = fused;
    unfused.unfused = true;
    struct test_request requests[BATCH];
    struct test_reply alone[BATCH], other[BATCH];
    for (int nth = 0; nth < BATCH; nth++) {
        requests[nth] = random_program_request(&program, nth);
        harness_run(tested, &fused, &requests[nth], 1, &alone[nth]);
    }

    harness_run(tested, &unfused, requests, 1, other);
    compare("fused against unfused", &program, other, alone, complaint);
    if (cpu) {
        harness_run(cpu, &fused, requests, 1, other);
        compare("the GPU against the CPU", &program, other, alone, complaint);
    }
    harness_run(tested, &fused, requests, BATCH, other);
    programs_batched += other->batch > 1;
    for (int nth = 0; nth < BATCH; nth++) {
        compare("batched against alone", &program, &other[nth], &alone[nth], complaint);
        test_reply_clear(&alone[nth]);
        test_request_clear(&requests[nth]);
    }
    if (complaint->length) random_program_describe(&program, complaint);
    text_clear(&program.text);
}

static void results_do_not_depend_on_the_method(void **state) {
    check_in_parallel(check_agreement, *state, program_count);
    if (program_count >= GPU_PROGRAMS) assert_true(programs_batched > program_count / 2);
}

static void check_gradients(void *context, size_t index, struct text *complaint) {
    (void)context;
    struct random_program program;
    random_program_generate(&program, first_seed + index, true);
    struct test_request request = random_program_request(&program, 0);
    check_slopes(tested, program.text.data, (struct name_list){program.outputs, program.output_count},
                 &request, complaint);
    if (complaint->length) random_program_describe(&program, complaint);
    test_request_clear(&request);
    text_clear(&program.text);
}

static void gradients_match_finite_differences(void **state) {
    /* They are made of the primitives tested above, and on a GPU each takes many new kernels. */
    check_in_parallel(check_gradients, *state, cpu ? CEIL_DIV(program_count, 8) : program_count);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_do_not_depend_on_the_method),
        cmocka_unit_test(gradients_match_finite_differences),
    };
    bool gpu = harness_wants_gpu(argc, argv);
    tested = harness_open(gpu);
    cpu = gpu ? harness_open(false) : NULL;
    first_seed = test_setting("TENSORD_TEST_SEED", 1);
    program_count = test_setting("TENSORD_TEST_COUNT", gpu ? GPU_PROGRAMS : CPU_PROGRAMS);
    int failed = cmocka_run_group_tests_name("properties", tests, NULL, NULL);
    harness_close(cpu);
    harness_close(tested);
    return failed;
}
