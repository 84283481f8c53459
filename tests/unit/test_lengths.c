/* A request gets the same answer alone at its exact lengths as it does padded, among requests of other
 * lengths, with NaN in the padding and in a neighbour. TENSORD_TEST_SEED and TENSORD_TEST_COUNT choose the
 * programs. */
#include "tests/support/parallel.h"
#include "tests/support/random.h"
#include "tests/support/testing.h"
#include "tests/unit/random/varying.h"

enum { BATCH = 4, SPOILED = 1, CPU_PROGRAMS = 1200, GPU_PROGRAMS = 150 };

static struct harness *tested, *reference;
static uint64_t first_seed;
static size_t program_count;
static atomic_size_t programs_batched;

static void compare(const struct test_reply *got, const struct test_reply *want, struct text *complaint) {
    if (got->err.code != want->err.code ||
        (got->err.code && strcmp(got->err.message, want->err.message) != 0)) {
        text_printf(complaint, "got \"%s\" for \"%s\"", got->err.code ? got->err.message : "",
                    want->err.code ? want->err.message : "");
        return;
    }
    for (int i = 0; !complaint->length && i < want->count; i++)
        if (!test_tensor_agrees(&got->results[i].tensor, &want->results[i].tensor,
                                (struct tolerance){1e-8, 1e-8}, complaint))
            text_printf(complaint, " in %s", want->results[i].name);
}

/* Returns how many of the requests ran with the first. */
static int check_batch(struct varying_program *program, const struct lengths *lengths,
                       struct text *complaint) {
    struct test_program padded = {program->text.data,
                                  {program->outputs, program->output_count},
                                  {program->stores, program->store_count},
                                  .is_served = true},
                        exact = padded;
    struct test_request requests[BATCH];
    struct test_reply together[BATCH], alone;
    exact.is_served = false;
    for (int i = 0; i < BATCH; i++) requests[i] = varying_program_request(program, lengths[i], i == SPOILED);
    harness_run(tested, &padded, requests, BATCH, together);
    for (int i = 0; i < BATCH; i++) {
        if (i != SPOILED && !complaint->length) {
            harness_run(reference, &exact, &requests[i], 1, &alone);
            compare(&together[i], &alone, complaint);
            if (complaint->length)
                text_printf(complaint, "\nat n = %d and m = %d, with seed %llu:\n%s", (int)lengths[i].n,
                            (int)lengths[i].m, (unsigned long long)program->seed, program->text.data);
            test_reply_clear(&alone);
        }
        test_reply_clear(&together[i]);
        test_request_clear(&requests[i]);
    }
    return together->batch;
}

/* Each pair is near enough to the others to share their buckets, as do their sums and products. */
static const struct lengths near_lengths[BATCH] = {{21, 6}, {22, 6}, {23, 6}, {19, 7}};

static void check_program(void *context, size_t index, struct text *complaint) {
    static const int64_t odd_lengths[] = {0, 1, 1, 2, 2, 3, 4, 15, 16, 17, 19, 32, 33};
    struct varying_program program;
    struct lengths lengths[BATCH];
    uint64_t state = first_seed + index;
    (void)context;
    varying_program_generate(&program, state);
    programs_batched += check_batch(&program, near_lengths, complaint) > 1;
    for (int i = 0; i < BATCH; i++)
        lengths[i] = (struct lengths){odd_lengths[random_next(&state) % COUNT(odd_lengths)],
                                      odd_lengths[random_next(&state) % COUNT(odd_lengths)]};
    if (!complaint->length && tested == reference) check_batch(&program, lengths, complaint);
    text_clear(&program.text);
}

static void answers_do_not_depend_on_padding_or_neighbours(void **state) {
    check_in_parallel(check_program, *state, program_count);
    if (program_count >= GPU_PROGRAMS) assert_true(programs_batched > program_count / 2);
}

static void check_form(void *context, size_t index, struct text *complaint) {
    const struct varying_form *form = &varying_forms[index];
    (void)context;
    for (uint64_t seed = 1; seed <= (tested == reference ? 6 : 1) && !complaint->length; seed++) {
        struct varying_program program;
        varying_program_of_form(&program, seed, form);
        if (!program.output_count)
            text_printf(complaint, "nothing fits %s", form->text);
        else if (check_batch(&program, near_lengths, complaint) < 2 && !form->parts)
            text_printf(complaint, "lengths do not share a batch in %s", program.text.data);
        text_clear(&program.text);
    }
}

static void each_op_batches_across_lengths(void **state) {
    check_in_parallel(check_form, *state, varying_form_count);
}

/* Long rows are reduced and ranked in chunks, and narrow floats have ways of their own. */
static void check_long_rows(void *context, size_t index, struct text *complaint) {
    static const struct lengths lengths[BATCH] = {{40001, 5}, {40100, 6}, {39000, 7}, {36900, 3}};
    struct varying_program program = {index, .outputs = {"y"}, .output_count = 1};
    text_printf(&program.text, "y = %s", ((const char **)context)[index]);
    check_batch(&program, lengths, complaint);
    text_clear(&program.text);
}

static void long_rows_ignore_their_padding(void **state) {
    static const char *expressions[] = {
        "topk(-abs(a), 5)[1]",
        "topk(astype(g * 99, 'int8'), 7, -1, False)[1]",
        "topk(a, 100)[0]",
        "argsort(a)[-3:]",
        "softmax(a) @ b",
        "cumsum(b, 0)[-1] + sum(b, 0) + max(b, axis=0)",
        "round(std(astype(b + 9, 'float16'), 0) * 9.3) + round(mean(astype(b + 9, 'float32'), 0) * 9.3)",
        "round(layer_norm(astype(g + 9, 'float32'))[:, 0] * 9.3)",
        "attention(f, b, b) + attention(b[-2:], b, b, causal=True)[0]",
        "grad(logsumexp(a), a)",
    };
    (void)state;
    check_in_parallel(check_long_rows, expressions, COUNT(expressions));
}

static void every_op_has_a_form(void **state) {
    (void)state;
    for (int i = 0; i < catalogue_count(); i++) {
        const struct op *op = catalogue_op(i);
        bool found = !op_is_public(op) || op->formula < F_COUNT;
        for (size_t j = 0; !found && j < varying_form_count; j++) {
            const char *at = strstr(varying_forms[j].text, op->row.name);
            found = at && at[strlen(op->row.name)] == '(';
        }
        if (!found) fail_msg("varying_forms.c lacks %s", op->row.name);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_op_has_a_form),
        cmocka_unit_test(each_op_batches_across_lengths),
        cmocka_unit_test(long_rows_ignore_their_padding),
        cmocka_unit_test(answers_do_not_depend_on_padding_or_neighbours),
    };
    bool gpu = harness_wants_gpu(argc, argv);
    tested = harness_open(gpu);
    reference = gpu ? harness_open(false) : tested;
    first_seed = test_setting("TENSORD_TEST_SEED", 1);
    program_count = test_setting("TENSORD_TEST_COUNT", gpu ? GPU_PROGRAMS : CPU_PROGRAMS);
    int failed = cmocka_run_group_tests_name("lengths", tests, NULL, NULL);
    if (gpu) harness_close(reference);
    harness_close(tested);
    return failed;
}
