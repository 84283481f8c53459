#include "tests/cuda/cases.h"

#include "tests/support/random.h"

#define OF(...)                              \
    {                                        \
        COUNT(((int64_t[]){__VA_ARGS__})), { \
            __VA_ARGS__                      \
        }                                    \
    }
#define NONE \
    { 0 }

const struct shape_case shape_cases[] = {
    {"x * y + 1", DT_F32, OF(5), OF(5), TEMPLATE_MAP, 1},
    {"x * y + 1", DT_F32, OF(70004), OF(70004), TEMPLATE_MAP, 4},
    {"x * y + 1", DT_F32, OF(70001), OF(70001), TEMPLATE_MAP, 1},
    {"x * y + 1", DT_F16, OF(300, 264), OF(264), TEMPLATE_MAP, 8},
    {"x * y + 1", DT_BF16, OF(300, 264), OF(300, 1), TEMPLATE_MAP, 8},
    {"x * y > 3", DT_I8, OF(70000), OF(70000), TEMPLATE_MAP, 16},
    {"x[1:] - x[:-1]", DT_F64, OF(70001), NONE, TEMPLATE_MAP, 1},
    {"x[::-1, ::2] + arange(260, dtype='int32')", DT_I32, OF(300, 520), NONE, TEMPLATE_MAP, 1},
    {"y[abs(x)]", DT_I64, OF(3000), OF(101, 64), TEMPLATE_MAP, 2},
    {"sin(x) * cos(y) + tan(x / 128) + lgamma(abs(y) + 1)", DT_F32, OF(70000), OF(70000), TEMPLATE_MAP, 4,
     1e-5},
    {"a, b = sigmoid(x / 8), silu(y / 8)", DT_F16, OF(201), OF(201), TEMPLATE_MAP, 1, 1e-3},
    {"a, b = gelu(x / 8) * 2.0 ** 100, gelu(x / 8, approximate='tanh') * 2.0 ** 100", DT_BF16, OF(70000),
     NONE, TEMPLATE_MAP, 8, 8e-3},
    {"sum(as_strided(x, [96, 96, 5, 5], [100, 1, 100, 1]) * y, axis=(2, 3))", DT_F32, OF(10000), OF(5, 5),
     TEMPLATE_MAP, 1},
    {"x * y + 1", DT_F16, OF(1031, 67), OF(67), TEMPLATE_MAP, 1},
    {"x[:, None] * y", DT_F32, OF(1031), OF(1028), TEMPLATE_MAP, 4},
    {"sum(square(x[:, None] - y), axis=2)", DT_F32, OF(1031, 3), OF(1029, 3), TEMPLATE_MAP, 1},
    {"transpose(x, (2, 0, 1))", DT_U8, OF(131, 176, 3), NONE, TEMPLATE_MAP, 16},
    {"transpose(x, (0, 2, 1))", DT_F32, OF(2, 12001, 3), NONE, TEMPLATE_MAP, 1},
    {"transpose(x + 1, (1, 2, 0))", DT_F16, OF(3, 131, 168), NONE, TEMPLATE_MAP, 8},
    {"x * y", DT_F32, OF(14004, 5), OF(5), TEMPLATE_MAP, 4},
    {"concat([-x[:, 32:], x[:, :32]], axis=1) * y + x", DT_BF16, OF(2051, 64), OF(64), TEMPLATE_MAP, 8},
    {"sum(astype(x, 'float32') * y, axis=1)", DT_U8, OF(70004, 3), OF(3), TEMPLATE_MAP, 4},
    {"stack([x[:, 1::2] - y, x[:, ::2] * y], axis=2)", DT_F16, OF(2051, 128), OF(64), TEMPLATE_MAP, 4},
    {"max(reshape(x, [-1, 2, 56, 2]), axis=(1, 3))", DT_F32, OF(2402, 112), NONE, TEMPLATE_MAP, 2},
    {"(x * y + 2j) / (conj(y) + 0.5)", DT_C64, OF(70004), OF(70004), TEMPLATE_MAP, 2},
    {"real(x) * y", DT_C128, OF(300, 264), OF(264), TEMPLATE_MAP, 1},
    {"y[astype(abs(x), 'int64') % 101]", DT_C128, OF(3000), OF(101, 64), TEMPLATE_MAP, 1},
    /* Quotients are rounded correctly, within the range that shares reciprocals and past it. */
    {"(x * 1.37 + arange(4096, dtype='float32') * 0.011) / (abs(y) * 0.731 + 0.013)", DT_F32, OF(2003, 4096),
     OF(2003, 1), TEMPLATE_MAP, 4},
    {"1 / (x * 1e-26 / (y * 1e11))", DT_F32, OF(301, 256), OF(301, 1), TEMPLATE_MAP, 4},

    {"x.T", DT_F32, OF(301, 263), NONE, TEMPLATE_TILED, 1},
    {"x.T + y", DT_F64, OF(301, 263), OF(263, 301), TEMPLATE_TILED, 1},
    {"x.T * y + real(x).T", DT_C128, OF(301, 263), OF(263, 301), TEMPLATE_TILED, 1},
    {"x.T * y.T", DT_F16, OF(3001, 23), OF(3001, 23), TEMPLATE_TILED, 1},
    {"transpose(x, (2, 1, 0))", DT_U8, OF(130, 5, 140), NONE, TEMPLATE_TILED, 1},

    {"sum(x, axis=1)", DT_F32, OF(7, 3), NONE, TEMPLATE_RESIDENT, 1},
    {"x - max(x, axis=1, keepdims=True)", DT_F32, OF(270001, 3), NONE, TEMPLATE_RESIDENT, 1},
    {"sum(x, axis=1)", DT_F32, OF(70001, 12), NONE, TEMPLATE_RESIDENT, 4},
    {"min(x, axis=1)", DT_I16, OF(3, 700), NONE, TEMPLATE_RESIDENT, 1},
    {"max(x, axis=1)", DT_F32, OF(5001, 16), NONE, TEMPLATE_RESIDENT, 4},
    {"softmax(x / 16)", DT_F32, OF(33, 4096), NONE, TEMPLATE_RESIDENT, 4, 1e-6},
    {"softmax(x / 16)", DT_F64, OF(5, 16383), NONE, TEMPLATE_RESIDENT, 1, 1e-14},
    {"x - max(x * y, axis=1, keepdims=True)", DT_F16, OF(77, 1000), OF(1000), TEMPLATE_RESIDENT, 8},
    {"x - sum(x, axis=1, keepdims=True)", DT_C128, OF(5, 16383), NONE, TEMPLATE_RESIDENT, 1},
    /* Adding 0 settles the sign of a zero, which depends on the order of the factors. */
    {"prod(sign(real(x) + 0.5) * 1j, axis=1) + 0", DT_C64, OF(77, 1000), NONE, TEMPLATE_RESIDENT, 2},
    {"argmax(x, axis=1)", DT_F32, OF(77, 1000), NONE, TEMPLATE_RESIDENT, 4},
    {"any(x > 99, axis=1)", DT_I32, OF(1001, 100), NONE, TEMPLATE_RESIDENT, 4},
    {"i = astype(x, 'int64'); u = astype(x, 'uint64'); f = astype(x, 'float32')\n"
     "a, b, c, d = (sum(x, 1) + prod(x, 1) + x.max(1) + x.min(1), sum(i, 1) + prod(i, 1) + i.max(1) + i.min(1),"
     " sum(u, 1) + prod(u, 1) + u.max(1) + u.min(1), sum(f, 1) + f.max(1) + f.min(1)); isnan(a) | (b == 7) | (c == 7) | (d == 7)",
     DT_F64, OF(5, 16384), NONE, TEMPLATE_STREAMED, 2},
    {"sum(x, axis=(0, 2))", DT_I64, OF(12, 70, 90), NONE, TEMPLATE_RESIDENT, 2},

    {"sum(x)", DT_F32, OF(100004), NONE, TEMPLATE_STREAMED, 4},
    {"sum(x * y, axis=1) + 1", DT_F64, OF(3, 20001), OF(20001), TEMPLATE_STREAMED, 1},
    {"a, b = vecdot(x, y), max(real(x), axis=1)", DT_C128, OF(3, 40001), OF(40001), TEMPLATE_STREAMED, 1},
    {"sum(x, axis=0)", DT_C64, OF(1100, 260), NONE, TEMPLATE_STREAMED, 2},
    {"max(x, axis=1)", DT_U8, OF(3, 70000), NONE, TEMPLATE_STREAMED, 16},
    {"sum(x, axis=0)", DT_F32, OF(1100, 260), NONE, TEMPLATE_STREAMED, 4},
    {"min(x, axis=0)", DT_F64, OF(30001, 3), NONE, TEMPLATE_STREAMED, 1},
    {"max(x, axis=1) * y", DT_BF16, OF(9, 11, 4104), OF(4104), TEMPLATE_STREAMED, 8},
    {"sum(x.T, axis=1)", DT_I32, OF(33000, 12), NONE, TEMPLATE_STREAMED, 4},
    {"prod(sign(x) * 2 + 1, axis=0)", DT_I64, OF(20, 7), NONE, TEMPLATE_STREAMED, 1},
    {"sum(abs(x[:, None] - y), axis=2)", DT_F32, OF(301, 96), OF(403, 96), TEMPLATE_STREAMED, 4},
    {"max(x[:, None] * y, axis=2)", DT_I32, OF(5, 37), OF(1003, 37), TEMPLATE_STREAMED, 1},
    {"min(x[:, :, None] + y, axis=1)", DT_F32, OF(35, 601), OF(601, 132), TEMPLATE_STREAMED, 4},
    {"sum(as_strided(x, [7001, 31], [1, 1]) * y, axis=1)", DT_F32, OF(7031), OF(31), TEMPLATE_STREAMED, 1},
    {"d = y - x[:, None]; sum(d * max(d, axis=2, keepdims=True), axis=1)", DT_I64, OF(1031, 3), OF(103, 3),
     TEMPLATE_STREAMED, 1},
    {"a, b, c = sum(x), max(x), argmin(x)", DT_F32, OF(100004), NONE, TEMPLATE_STREAMED, 4},
    {"a, b = mean(x, axis=(0, 2)), var(x, axis=(0, 2))", DT_F32, OF(40, 3, 1001), NONE, TEMPLATE_STREAMED, 1,
     1e-6},
    {"softmax(x / 16)", DT_F32, OF(128, 16385), NONE, TEMPLATE_STREAMED, 1, 1e-6},
    {"softmax(x / 16, axis=0)", DT_F32, OF(1100, 260), NONE, TEMPLATE_STREAMED, 4, 1e-6},

    {"topk(x, 3)", DT_F32, OF(5, 7), NONE, TEMPLATE_TOP, 1},
    {"topk(x, 10)", DT_F32, OF(3, 50000), NONE, TEMPLATE_TOP, 4},
    {"topk(x, 31, largest=False)", DT_F16, OF(3, 50000), NONE, TEMPLATE_TOP, 8},
    {"topk(x + arange(70001), 32)", DT_I64, OF(70001), NONE, TEMPLATE_TOP, 1},

    {"argsort(x)", DT_F32, OF(9, 256), NONE, NO_TEMPLATE},
    {"argsort(x)", DT_F32, OF(257), NONE, NO_TEMPLATE},
    {"argsort(x, descending=True)", DT_F32, OF(300001), NONE, NO_TEMPLATE},
    {"argsort(x / y)", DT_F16, OF(70, 999), OF(999), NO_TEMPLATE},
    {"1 / sort(x / y)", DT_F32, OF(3, 20001), OF(20001), NO_TEMPLATE},
    {"1 / sort(x / y, descending=True)", DT_F64, OF(30, 201), OF(201), NO_TEMPLATE},
    {"topk(sqrt(x - 2) / y, 9000)[1]", DT_BF16, OF(2, 40001), OF(40001), NO_TEMPLATE},
    {"topk(x + (arange(400001) * 7919 % 10007) / 1024, 700)[1]", DT_F32, OF(3, 400001), NONE, NO_TEMPLATE},
    {"topk(x * 2 ** 40 + arange(90001) * 7919 % 10007, 20000)[1]", DT_I64, OF(3, 90001), NONE, NO_TEMPLATE},
    {"index_add(y, arange(5) * 7 % 3, x)", DT_F16, OF(5, 24), OF(9, 24), NO_TEMPLATE},
    {"index_add(y, arange(3001) ** 2 % 31 % 20, x)", DT_BF16, OF(3001, 72), OF(21, 72), NO_TEMPLATE},
    {"index_add(y[:, 1:], arange(20001) ** 2 % 7, x)", DT_F32, OF(20001, 20), OF(9, 21), NO_TEMPLATE},
    {"index_add(y, arange(30001) ** 2 % 40009, x / 64)", DT_F32, OF(30001, 3), OF(40009, 3), NO_TEMPLATE},
    {"index_add(y, arange(300001) ** 2 % 700001, x)", DT_F32, OF(300001), OF(700001), NO_TEMPLATE},
    {"index_add(y, astype(abs(x), 'int64'), 1)", DT_I32, OF(70001), OF(300), NO_TEMPLATE},
    {"index_copy(y, arange(999) ** 2 % 500, x, 1)", DT_I16, OF(3, 999, 12), OF(3, 501, 12), NO_TEMPLATE},
    {"argsort(x)", DT_F64, OF(300, 301), NONE, NO_TEMPLATE},
    {"max(abs(cumsum(x * y, axis=1)), axis=1)", DT_F32, OF(1003, 252), OF(252), TEMPLATE_RESIDENT, 4},
    {"cumsum(x, axis=1)", DT_F16, OF(30001, 3), NONE, TEMPLATE_RESIDENT, 1},
    {"cumsum(x - x.max(1, True), axis=1)", DT_F32, OF(2049, 1301), NONE, TEMPLATE_RESIDENT, 1},
    {"cumsum(cumsum(x[:, ::-1], axis=1), axis=1)", DT_I64, OF(2051, 777), NONE, TEMPLATE_STREAMED, 1},
    {"c = cumsum(x * y, axis=1); min(cumsum(c - c.max(1, True), axis=1) / 1024, axis=1)", DT_F64, OF(2048, 1),
     OF(16386), TEMPLATE_STREAMED, 2},
    {"cumsum(x + y, axis=0) * 2", DT_F32, OF(701, 2053), OF(2053), TEMPLATE_STREAMED, 1},
    {"max(cumsum(x, axis=0), axis=0)", DT_F64, OF(300, 301), NONE, TEMPLATE_STREAMED, 1},
    {"cumsum(x, axis=0)", DT_BF16, OF(19, 70000), NONE, TEMPLATE_STREAMED, 4},
    {"cumsum(x, axis=1)", DT_I32, OF(1001, 99, 3), NONE, TEMPLATE_STREAMED, 1},
    {"cumsum(x.T, axis=1)", DT_F32, OF(500, 260), NONE, TEMPLATE_STREAMED, 1},
    {"cumsum(x[:, None] * y, axis=2)", DT_F32, OF(61, 600), OF(35, 600), TEMPLATE_STREAMED, 4},
    {"grad(sum(cumsum(x, axis=1) * y), x)", DT_F32, OF(700, 101), OF(101), TEMPLATE_RESIDENT, 1},
    {"cumsum(x, axis=0)", DT_F32, OF(70001, 3), NONE, NO_TEMPLATE},
    {"cumsum(x, axis=1)", DT_F32, OF(700, 11), NONE, NO_TEMPLATE},
    {"cumsum(x, axis=1)", DT_F64, OF(3, 5001), NONE, NO_TEMPLATE},
    {"cumsum(x)", DT_I32, OF(4300001), NONE, NO_TEMPLATE},
    {"x[x > 90]", DT_F32, OF(5001), NONE, NO_TEMPLATE},
    {"x[x > 0]", DT_F64, OF(4099), NONE, NO_TEMPLATE},
    {"x[x > 0]", DT_I8, OF(2048), NONE, NO_TEMPLATE},
    {"flatnonzero(x > 50)", DT_F32, OF(70001), NONE, NO_TEMPLATE},
    {"x[1:][x[:-1] > 0]", DT_F32, OF(6000), NONE, NO_TEMPLATE},
    {"x[x > -50]", DT_I16, OF(200001), NONE, NO_TEMPLATE},
    {"x @ y", DT_F32, OF(33, 65), OF(65, 17), NO_TEMPLATE},
    {"y @ x", DT_F16, OF(64), OF(5000, 64), NO_TEMPLATE, 0, 1e-3},
    {"x[1:, 1:].T @ y[1:, 3:]", DT_BF16, OF(40, 33), OF(40, 50), NO_TEMPLATE, 0, 8e-3},
    {"x[1:, 1:].T @ y[1:, 3:]", DT_C64, OF(40, 33), OF(40, 50), NO_TEMPLATE},
    {"x @ y", DT_C128, OF(3, 300), OF(300, 200), NO_TEMPLATE},
    {"x @ y", DT_F64, OF(5, 3, 4), OF(5, 4, 2), NO_TEMPLATE},
    {"x @ y", DT_F32, OF(2, 3, 4), OF(2, 4, 2), NO_TEMPLATE},
    {"x @ y", DT_F32, OF(70000, 2, 3), OF(70000, 3, 2), NO_TEMPLATE},
};
const size_t shape_case_count = COUNT(shape_cases);

static struct test_tensor filled(enum dtype dtype, const struct shape *shape, uint64_t seed) {
    struct test_tensor tensor = test_tensor_create(dtype, shape);
    int64_t least = dtype_table[dtype].kind == KIND_UNSIGNED ? 0 : -100;
    struct test_tensor parts = {{dtype_part(dtype)}, tensor.elements};
    for (int64_t i = 0; i < shape_count(shape) * (int64_t)dtype_part_count(dtype); i++)
        test_tensor_set(&parts, i, number_from_whole(least + (int64_t)(random_next(&seed) % 201)));
    return tensor;
}

struct test_request shape_case_request(const struct shape_case *row, bool x_inline, int nth) {
    struct test_request request = {0};
    test_request_add(&request, "x", filled(row->dtype, &row->x, 1 + (uint64_t)nth), !x_inline);
    if (row->y.rank) test_request_add(&request, "y", filled(row->dtype, &row->y, 0), true);
    return request;
}
