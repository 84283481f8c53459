/* NVRTC needs no GPU, so every formula, cast and template is compiled wherever the toolkit is. */
#include "kernels/cuda/compiler.h"
#include "kernels/cuda/generate.h"
#include "proto/document.h"
#include "tests/cuda/cases.h"
#include "tests/support/parallel.h"
#include "tests/support/testing.h"

enum { MOST_INSTRUCTIONS = 3 * F_COUNT + 16 * DT_COUNT };

static struct compiler oldest, hopper;
static struct engine engine;

static void compile(struct compiler *compiler, const struct kernel *kernel, const char *label,
                    struct text *complaint) {
    struct geometry geometry = geometry_choose(kernel);
    struct text source = {0}, cubin = {0};
    struct error err;
    bool from_disk;
    generate_source(&source, kernel, &geometry);
    if (!compiler_build(compiler, &source, &cubin, &from_disk, &err))
        text_printf(complaint, "%s: %s\n%s", label, err.message, source.data);
    else if (memcmp(cubin.data, "\177ELF", 4) != 0)
        text_printf(complaint, "%s: the result is no cubin", label);
    text_clear(&source);
    text_clear(&cubin);
}

/* A map that stores each of its values, so that the compiler can drop none. */
struct sampler {
    struct kernel kernel;
    struct instruction instructions[MOST_INSTRUCTIONS];
    struct access accesses[MOST_INSTRUCTIONS];
};

static int add(struct sampler *s, struct instruction instruction) {
    bool moves = instruction.code == DO_LOAD || instruction.code == DO_STORE;
    instruction.access = moves ? s->kernel.access_count++ : -1;
    if (moves) s->accesses[instruction.access] = (struct access){.stride = {1}};
    s->instructions[s->kernel.instruction_count] = instruction;
    return s->kernel.instruction_count++;
}

static int add_unary(struct sampler *s, enum instruction_code code, enum dtype dtype, int arg) {
    return add(s, (struct instruction){code, dtype, .arg = {arg, -1, -1}});
}

static void add_result(struct sampler *s, enum dtype dtype, int value) {
    add_unary(s, DO_STORE, dtype,
              dtype_widened(dtype) == dtype ? value : add_unary(s, DO_ROUND, dtype, value));
}

static bool computes_in(enum formula formula, enum dtype dtype) {
    if (dtype_is_complex(dtype)) return complex_formula_table[formula].text;
    bool floats = dtype_is_float(dtype), bools = dtype == DT_BOOL, words = dtype == DT_U64;
    bool integers = !floats && !bools && !words;
#define AS_VERDICT(id, name, operands, typing, ...) \
    false TYPES_##typing(|| floats, || bools, || words, || integers),
    const bool verdicts[F_COUNT] = {FORMULAS(AS_VERDICT)};
    return verdicts[formula];
}

/* The special functions come apart, so that the others must do without their header. */
static void check_dtype(void *context, size_t index, struct text *complaint) {
    enum dtype dtype = (enum dtype)(index / 2);
    bool special = index % 2;
    struct sampler *s = must_alloc(1, sizeof *s);
    s->kernel =
        (struct kernel){FORM_MAP, 1, 1, {1}, 1, 1, 1, 1, .instructions = s->instructions, s->accesses};
    int condition = add_unary(s, DO_LOAD, DT_BOOL, -1), operands[3];
    for (int i = 0; i < 3; i++) operands[i] = add_unary(s, DO_LOAD, dtype, -1);
    for (enum dtype to = 0; !special && to < DT_COUNT; to++)
        if (!dtype_is_complex(dtype) || dtype_is_complex(to) || to == DT_BOOL)
            add_result(s, to, add_unary(s, DO_CAST, to, operands[0]));
    /* A half type computes in float32, so its formulas would be the same ones again. */
    for (enum formula formula = 0; dtype_widened(dtype) == dtype && formula < F_COUNT; formula++) {
        enum typing typing = formula_table[formula].typing;
        if (!computes_in(formula, dtype) || formula_is_special(formula) != special) continue;
        struct instruction map = {
            DO_MAP,
            formula_result_dtype(formula, dtype),
            formula,
            {typing == TYPING_SELECT ? condition : operands[0], operands[1], operands[2]}};
        add_result(s, map.dtype, add(s, map));
    }
    compile(context, &s->kernel, dtype_name(dtype), complaint);
    free(s);
}

static void formulas_and_casts_compile(void **state) {
    (void)state;
    check_in_parallel(check_dtype, &oldest, 2UL * DT_COUNT);
}

static struct ready_plan *plan_case(const struct shape_case *row, struct error *err) {
    struct program_source source = {row->program, strlen(row->program), .default_outputs = true};
    struct known_program *known = engine_program(&engine, &source, true, err);
    if (!known) return NULL;
    struct operand operands[MAX_TEST_INPUTS] = {0};
    for (int i = 0; i < program_operand_count(&known->program); i++) {
        const char *name = program_operand_name(&known->program, i);
        if (!strcmp(name, "x")) operands[i] = (struct operand){OPERAND_STORED, {row->dtype, row->x}};
        if (!strcmp(name, "y")) operands[i] = (struct operand){OPERAND_STORED, {row->dtype, row->y}};
    }
    struct fitted_plan fitted = {0};
    engine_plan(&engine, known, &(struct trace_request){&known->program, operands}, true, &fitted, err);
    struct ready_plan *ready = fitted.ready;
    free(fitted.cells);
    cached_release(&known->cached);
    return ready;
}

/* The kernel that a case is about compiles narrow for one architecture, and wide for the other. */
static void check_case(void *context, size_t index, struct text *complaint) {
    const struct shape_case *row = &shape_cases[index];
    struct error err;
    (void)context;
    if (row->template == NO_TEMPLATE) return;
    struct ready_plan *ready = plan_case(row, &err);
    bool reached = false;
    for (int i = 0; ready && !reached && i < ready->plan.steps.count; i++) {
        if (ready->plan.steps.items[i].implementation) continue;
        struct kernel kernel = ready->plan.steps.items[i].kernel;
        struct geometry geometry = geometry_choose(&kernel);
        reached = geometry.template == row->template && geometry.width == row->width;
        if (reached) compile(&hopper, &kernel, row->program, complaint);
        kernel.wide = true;
        if (reached) compile(&oldest, &kernel, row->program, complaint);
    }
    if (!reached)
        text_printf(complaint, "%s: %s", row->program,
                    ready ? "no kernel has the template and the width" : err.message);
    if (ready) cached_release(&ready->cached);
}

static void templates_compile(void **state) {
    check_in_parallel(check_case, *state, shape_case_count);
}

static struct text first_source(const struct shape_case *row) {
    struct error err;
    struct text source = {0};
    struct ready_plan *ready = plan_case(row, &err);
    assert_non_null(ready);
    const struct kernel *kernel = &ready->plan.steps.items[0].kernel;
    struct geometry geometry = geometry_choose(kernel);
    generate_source(&source, kernel, &geometry);
    cached_release(&ready->cached);
    return source;
}

static void sizes_and_scalars_are_arguments(void **state) {
    static const struct {
        struct shape_case one, other;
    } pairs[] = {
        {{"x * 2", DT_F32, {1, {5}}}, {"x * 0.125", DT_F32, {2, {31, 77}}}},
        {{"x * 2", DT_F32, {1, {1 << 20}}}, {"x * 3", DT_F32, {2, {1000, 3000}}}},
        {{"sum(x, axis=1)", DT_F32, {2, {4, 100}}}, {"sum(x, axis=1)", DT_F32, {2, {9, 127}}}},
        {{"topk(x, 3)", DT_F32, {1, {1000}}}, {"topk(x, 20)", DT_F32, {1, {5000}}}},
    };
    (void)state;
    EACH_ROW (pair, pairs) {
        struct text one = first_source(&pair->one), other = first_source(&pair->other);
        EXPECT_TEXT(pair->one.program, one.data, other.data);
        text_clear(&one);
        text_clear(&other);
    }
}

static void a_scan_goes_forwards_in_every_round(void **state) {
    struct text source = first_source(
        &(struct shape_case){"c = cumsum(x, axis=1); min(cumsum(c - c.max(1, True), axis=1), axis=1)",
                             DT_F64,
                             {2, {2048, 20000}}});
    const char *first = strstr(source.data, "EACH_STRETCH {");
    (void)state;
    assert_true(first && strstr(first + 1, "EACH_STRETCH {") && strstr(first, "scan("));
    assert_null(strstr(source.data, "EACH_STRETCH_BACK"));
    text_clear(&source);
}

static void a_device_newer_than_nvrtc_gets_ptx(void **state) {
    struct compiler future;
    struct text source = first_source(&(struct shape_case){"x * 2", DT_F32, {1, {5}}}), code = {0};
    struct error err;
    bool from_disk;
    (void)state;
    compiler_open(&future, 990, NULL);
    assert_true(compiler_build(&future, &source, &code, &from_disk, &err));
    assert_non_null(strstr(code.data, ".entry " KERNEL_NAME));
    compiler_close(&future);
    text_clear(&source);
    text_clear(&code);
}

static void bad_source_is_an_error(void **state) {
    struct text source = {0}, cubin = {0};
    struct error err;
    bool from_disk;
    (void)state;
    text_put(&source, "__global__ void fused() { nonsense(); }");
    assert_false(compiler_build(&hopper, &source, &cubin, &from_disk, &err));
    assert_int_equal(err.code, ERR_INTERNAL);
    assert_non_null(strstr(err.message, "nonsense"));
    text_clear(&source);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(formulas_and_casts_compile),
        cmocka_unit_test(templates_compile),
        cmocka_unit_test(sizes_and_scalars_are_arguments),
        cmocka_unit_test(a_scan_goes_forwards_in_every_round),
        cmocka_unit_test(a_device_newer_than_nvrtc_gets_ptx),
        cmocka_unit_test(bad_source_is_an_error),
    };
    struct harness *planner = harness_open(false);
    engine_init(&engine, planner->backend, MAX_CACHE_BYTES);
    compiler_open(&oldest, 75, NULL);
    compiler_open(&hopper, 90, NULL);
    int failed = cmocka_run_group_tests_name("cuda_compile", tests, NULL, NULL);
    compiler_close(&hopper);
    compiler_close(&oldest);
    engine_clear(&engine);
    harness_close(planner);
    return failed;
}
