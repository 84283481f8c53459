/* Every op's derivative, against finite differences. A new op fails here until it has a row or a reason. */
#include "tests/support/parallel.h"
#include "tests/support/slopes.h"
#include "tests/support/testing.h"

#define OPERANDS "x = float64 [[0.31, 0.82, 0.17], [0.64, 0.23, 0.95]]; y = float64 [0.74, 0.45, 0.52]"

/* The calls of ops that (x) or (x, y) would not fit, or would not exercise. */
static const struct call_row {
    const char *op, *arguments;
} calls[] = {
    {"abs", "(x - y)"},
    {"acosh", "(x + 1)"},
    {"relu", "(x - y)"},
    {"where", "(x > y, x, y)"},
    {"digamma", "(x - 2)"},
    {"polygamma", "([0, 1, 4], x)"},
    {"zeta", "(2.5, x)"},
    {"clip", "(x, y / 2, y)"},
    {"astype", "(x, 'float64')"},
    {"gelu", "(x - y) + gelu(x * 3, 'tanh')"},
    {"layer_norm", "(x, y, y * y)"},
    {"rms_norm", "(x, y)"},
    {"attention", "(stack([x, x * y]), x, x * x, causal=True) + attention(x, x * y, x, y[:2], scale=y[2])"},
    {"einsum", "('ij,kj,j->ki', x, x * x, y)"},
    {"prod", "(x, 1)"},
    {"var", "(x, 0, correction=1)"},
    {"cumsum", "(x, 0)"},
    {"reshape", "(x.T, -1)"},
    {"broadcast_to", "(y, [2, 2, 3])"},
    {"expand_dims", "(x, 1)"},
    {"concat", "([x, y[None]])"},
    {"stack", "([x[0], y], 1)"},
    {"as_strided", "(x, [3, 3], [1, -1], 2)"},
    {"take", "(x, [2, 2, 0], 1)"},
    {"take_along_axis", "(x, [[1, 1], [0, 2]])"},
    {"index_add", "(x, [2, 0, 2], y, 1)"},
    {"index_copy", "(x, [2, 0, 2], y, 1)"},
    {"full", "([2, 3], y, 'float64')"},
    {"conv", "(x[None], x.T[:, :, None] * y[:2], y, stride=2, padding=[[2, 1]])"},
    {"conv_transpose", "(x[None], x[:, None], y[1:], stride=2, dilation=3, groups=2)"},
    {"max_pool", "(x[None, None], 2, 1, 1)"},
    {"avg_pool", "(x[None, None], 2, [1, 2], 1, True, False)"},
    {"resize",
     "(x[None, None], [5, 2]) + resize(x[None], 10, 'cubic').mean() + resize(x[None], 7, 'nearest').mean()"},
    {"pad",
     "(x, [1, 4], 'reflect') + pad(x, [1, 4], 'edge') * pad(x, [4, 1], 'wrap') + pad(x, [2, 3], value=y[0])"},
    {"topk", "(x, 2)[0]"},
    {"sort_by_key", "(x[0], y)[1]"},
    {"sparsify", "(x, 0.5)[0]"},
    {"sparsify_topk", "(x - y, 3)[0]"},
    {"cross_entropy", "(x, x[::-1])"},
    {"softmax_cross_entropy", "(x, [2, 0])"},
    {"softmax_cross_entropy_backward", "(x, x[::-1])"},
    {"total_cross_entropy", "(x, x[::-1])"},
    {"relu_backward", "(y, x - y)"},
    {"copysign", "(x - y, y - 0.5)"},
    {"permute_dims", "(x, [1, 0])"},
    {"moveaxis", "(x, 0, 1)"},
    {"roll", "(x, [1, 2], [0, 1])"},
    {"tile", "(x, [2, 1, 2])"},
    {"repeat", "(x, 2, 1)"},
    {"broadcast_arrays", "(x, y)[1]"},
    {"meshgrid", "(x[0], y)[1]"},
    {"unstack", "(x)[1]"},
    {"nonzero", "(x)[0]"},
    {"cumulative_sum", "(x, 1)"},
    {"cumulative_prod", "(x, 0, include_initial=True)"},
    {"quantile", "(x, [0.3, 0.9], 1)"},
    {"histogram", "(x, 2, [0, 1], weights=x)[0]"},
    {"bincount", "([2, 0, 2], y)"},
    {"interp", "(x, sort(y), y * y)"},
    {"convolve", "(x[0], y)"},
    {"tensordot", "(x, y, 1)"},
    {"outer", "(x[0], y)"},
    {"matrix_power", "(x[:, 1:], 3)"},
    {"solve", "(x[:, 1:], x)"},
    {"solve_triangular", "(x[:, 1:], x)"},
    {"inv", "(x[:, 1:])"},
    {"det", "(x[:, 1:])"},
    {"slogdet", "(x[:, 1:])[1]"},
    {"cholesky", "(x @ x.T)"},
    {"vector_norm", "(x - y, 1, ord=3)"},
    {"searchsorted", "(sort(y), x)"},
    {"unique_counts", "(x)[0]"},
    {"unique_inverse", "(x)[0]"},
    {"unique_all", "(x)[0]"},
    {"full_like", "(x, y)"},
};

/* These take no floats, or by design stop or refuse their gradient. */
// clang-format off
static const char *const exempt[] = {
    "stop_gradient", "zeros", "ones", "arange", "linspace", "eye", "one_hot", "empty",
    "random_uniform", "random_normal", "random_integers",
    "fftfreq", "rfftfreq", "fft", "ifft", "rfft", "irfft", "hfft", "ihfft", "fftn", "ifftn", "rfftn", "irfftn",
    "qr", "svd", "svdvals", "eigh", "eigvalsh", "eig", "eigvals", "matrix_rank", "pinv", "lstsq"};
// clang-format on

static struct harness *harness;

static const char *arguments_of(const struct op *op) {
    EACH_ROW (name, exempt)
        if (!strcmp(*name, op->row.name)) return NULL;
    EACH_ROW (row, calls)
        if (!strcmp(row->op, op->row.name)) return row->arguments;
    if (!op_is_public(op) || (op->formula < F_COUNT && !*formula_table[op->formula].derivative)) return NULL;
    return op->parameter_count > 1 && !op->parameters[1].fallback ? "(x, y)" : "(x)";
}

static void check_op(void *context, size_t index, struct text *complaint) {
    const struct op *op = catalogue_op((int)index);
    (void)context;
    const char *arguments = arguments_of(op);
    if (!arguments) return;
    struct test_request request = test_request_parse(OPERANDS);
    struct text program = {0};
    text_printf(&program, "r = %s%s", op->row.name, arguments);
    check_slopes(harness, program.data, (struct name_list){(const char *[]){"r"}, 1}, &request, complaint);
    if (complaint->length) text_printf(complaint, "    in %s", program.data);
    text_clear(&program);
    test_request_clear(&request);
}

static void derivatives_match_finite_differences(void **state) {
    (void)state;
    check_in_parallel(check_op, NULL, (size_t)catalogue_count());
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(derivatives_match_finite_differences)};
    harness = harness_open(harness_wants_gpu(argc, argv));
    int failed = cmocka_run_group_tests_name("derivatives", tests, NULL, NULL);
    harness_close(harness);
    return failed;
}
