/* Attention's kernels compile, and fit the shared memory, on GPUs that the tests may never meet. */
#include "kernels/cuda/attention_geometry.h"
#include "kernels/cuda/attention_source.h"
#include "kernels/cuda/compiler.h"
#include "tests/support/parallel.h"
#include "tests/support/testing.h"

static const struct target turing = {NULL, 75, 40, 64 * KIB}, ampere = {NULL, 86, 84, 99 * KIB},
                           hopper = {NULL, 90, 132, 227 * KIB};

struct kernel_case {
    const char *last_kernel;
    const struct target *target;
    enum dtype dtype, mask;
    int64_t queries, keys, width;
    bool counts;
};

static const struct kernel_case cases[] = {
    {"tiled", &turing, DT_BF16, DT_BOOL, 40, 40, 32},
    {"gradient_kv", &turing, DT_F32, DT_F32, 40, 40, 16},
    {"tiled", &ampere, DT_F16, DT_NONE, 1, 9000, 20, true},
    {"merge", &ampere, DT_F16, DT_NONE, 20, 9000, 20, true},
    {"gradient_kv", &ampere, DT_BF16, DT_NONE, 40, 40, 32},
    {"hopper", &hopper, DT_F16, DT_NONE, 4000, 4000, 64, true},
};

struct described {
    struct argument inputs[ATTENTION_PULL + 1];
    struct shape settings[5];
    struct routine_call call;
};

static struct argument dense(enum dtype dtype, int64_t length, int64_t width) {
    const struct shape *shape = SHAPE(1, 8, length, width);
    return (struct argument){{dtype, *shape}, layout_dense(shape)};
}

static const struct routine_call *describe(struct described *d, const struct kernel_case *c, bool gradient) {
    struct argument q = dense(c->dtype, c->queries, c->width), k = dense(c->dtype, c->keys, c->width);
    *d = (struct described){
        {q, k, k, dense(c->mask, c->queries, c->keys), [ATTENTION_FLOW] = q, dense(DT_F32, c->queries, 1)}};
    for (int i = ATTENTION_QUERY_COUNT; i <= ATTENTION_KEY_COUNT; i++)
        d->inputs[i].type.dtype = c->counts ? DT_I64 : DT_NONE;
    memcpy(d->settings[0].dim, &(double){0.5}, sizeof(double));
    memcpy(d->settings[1].dim, &(double){-INFINITY}, sizeof(double));
    d->settings[2].dim[0] = true;
    d->call = (struct routine_call){gradient ? &attention_gradient_routine : &attention_routine,
                                    d->settings,
                                    d->inputs,
                                    d->inputs,
                                    COUNT(d->settings),
                                    gradient ? COUNT(d->inputs) : ATTENTION_INPUTS,
                                    gradient ? 3 : 1};
    return &d->call;
}

static void generate(const struct kernel_case *c, struct text sources[2]) {
    struct described d;
    bool gradient = strstr(c->last_kernel, "gradient");
    (gradient ? attention_generate_gradient : attention_generate)(c->target, describe(&d, c, gradient),
                                                                  sources);
}

static void check_case(void *context, size_t index, struct text *complaint) {
    const struct kernel_case *c = &cases[index];
    struct text sources[2] = {0};
    struct compiler compiler;
    (void)context;
    generate(c, sources);
    if (!strstr(sources[sources[1].length > 0].data, c->last_kernel))
        text_printf(complaint, "case %zu has other kernels", index);
    compiler_open(&compiler, c->target->architecture, NULL);
    for (int i = 0; i < 2 && sources[i].length; i++) {
        struct text code = {0};
        struct error err;
        if (!compiler_build(&compiler, &sources[i], &code, &(bool){false}, &err))
            text_printf(complaint, "%s\n%s", err.message, sources[i].data);
        text_clear(&code);
        text_clear(&sources[i]);
    }
    compiler_close(&compiler);
}

static void kernels_compile(void **state) {
    (void)state;
    check_in_parallel(check_case, NULL, COUNT(cases));
}

static void usual_widths_have_kernels(void **state) {
    static const struct target *const targets[] = {&turing, &ampere, &hopper};
    static const int64_t lengths[] = {1, 100, 5000};
    (void)state;
    EACH_ROW (target, targets)
        EACH_ROW (queries, lengths)
            for (int64_t width = 8; width <= 256; width += 8)
                for (enum dtype dtype = DT_F16; dtype <= DT_F32; dtype++) {
                    struct described d;
                    struct kernel_case c = {NULL, *target, dtype, DT_NONE, *queries, 5000, width};
                    bool may_lack = *target == &turing && dtype == DT_F32 && width > 192;
                    if (!may_lack && !attention_has_kernel(*target, describe(&d, &c, false)))
                        fail_msg("%d queries of %s, %d wide, on %d", (int)*queries, dtype_name(dtype),
                                 (int)width, (*target)->architecture);
                }
}

static void lengths_are_arguments(void **state) {
    struct text one[2] = {0}, other[2] = {0};
    (void)state;
    generate(&(struct kernel_case){"tiled", &hopper, DT_F16, DT_NONE, 33, 33, 32}, one);
    generate(&(struct kernel_case){"tiled", &hopper, DT_F16, DT_NONE, 128, 128, 32}, other);
    assert_string_equal(one->data, other->data);
    text_clear(one);
    text_clear(other);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(kernels_compile),
                                       cmocka_unit_test(usual_widths_have_kernels),
                                       cmocka_unit_test(lengths_are_arguments)};
    return cmocka_run_group_tests_name("cuda_attention", tests, NULL, NULL);
}
