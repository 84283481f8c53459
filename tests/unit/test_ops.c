/* Runs the tables in cases/ on the CPU or the GPU. */
#include "tests/support/harness.h"
#include "tests/support/parallel.h"
#include "tests/support/testing.h"
#include "tests/unit/cases/cases.h"

static struct harness *harness;

static bool results_agree(const struct op_case *row, const struct test_reply *reply, struct text *why) {
    int count = 0;
    bool ok = true;
    for (const char *at = row->want; ok && *at; at += *at == ';', count++) {
        struct test_tensor want;
        at = test_tensor_parse(at, &want);
        ok = count >= reply->count || test_tensor_agrees(&reply->results[count].tensor, &want,
                                                         (struct tolerance){0, row->within}, why);
        test_tensor_clear(&want);
    }
    if (!ok) text_printf(why, ", in result %d", count);
    if (ok && count != reply->count) text_printf(why, "got %d results, not %d", reply->count, count);
    return ok && count == reply->count;
}

static void judge(const struct op_case *row, const struct test_reply *reply, struct text *why) {
    const struct error *err = &reply->err;
    if (err->code != row->refusal || (err->code && !strstr(err->message, row->want)))
        text_printf(why, "got %s (%s), not %s (%s)", error_table[err->code].name,
                    err->code ? err->message : "", error_table[row->refusal].name, row->want);
    else if (!err->code && results_agree(row, reply, why) && row->steps && reply->steps != row->steps)
        text_printf(why, "took %d steps, not %d", reply->steps, row->steps);
}

/* Returns whether anything changed. */
static bool store_typed_inputs(struct test_request *request) {
    bool changed = false;
    for (struct test_input *input = request->inputs; input < request->inputs + request->count; input++)
        if (!input->stored && input->tensor.type.dtype != DT_NONE) changed = input->stored = true;
    return changed;
}

static void check_case(void *table, size_t index, struct text *complaint) {
    const struct op_case *row = (const struct op_case *)table + index;
    struct test_request request = test_request_parse(row->inputs);
    const char *variant = "inline";
    for (;; variant = "stored") {
        struct test_reply reply;
        harness_run(harness, &(struct test_program){row->program}, &request, 1, &reply);
        judge(row, &reply, complaint);
        test_reply_clear(&reply);
        if (complaint->length || !store_typed_inputs(&request)) break;
    }
    if (complaint->length) text_printf(complaint, "\n    %s (%s): %s", row->label, variant, row->program);
    test_request_clear(&request);
}

static void run_table(void **state) {
    const struct op_case *table = *state;
    size_t count = 0;
    while (table[count].label) count++;
    check_in_parallel(check_case, *state, count);
}

#define AS_TABLE(name) name##_cases,
#define AS_TEST(name) {#name, run_table, .initial_state = (void *)name##_cases},

static bool calls(const char *text, const char *op) {
    struct syntax syntax;
    bool parsed = syntax_parse(&syntax, text, strlen(text), NULL, &(struct error){0}), found = false;
    for (int i = 0; parsed && i < syntax.terms.count; i++)
        found |= (syntax.terms.items[i].code == TERM_CALL || syntax.terms.items[i].code == TERM_OPERATOR) &&
                 !strcmp(syntax.terms.items[i].text, op);
    syntax_clear(&syntax);
    return found;
}

static void every_op_has_a_case(void **state) {
    (void)state;
    static const struct op_case *const tables[] = {CASE_TABLES(AS_TABLE)};
    for (int i = 0; i < catalogue_count(); i++) {
        const struct op *op = catalogue_op(i);
        bool tested = false;
        EACH_ROW (table, tables)
            for (const struct op_case *row = *table; row->label && !tested; row++)
                tested = !row->refusal && calls(row->program, op->row.name);
        EXPECT(op->row.name, tested || !op_is_public(op));
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {CASE_TABLES(AS_TEST) cmocka_unit_test(every_op_has_a_case)};
    harness = harness_open(harness_wants_gpu(argc, argv));
    int failed = cmocka_run_group_tests_name("ops", tests, NULL, NULL);
    harness_close(harness);
    return failed;
}
