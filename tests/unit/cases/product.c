#include "tests/unit/cases/cases.h"

#define PRODUCT_IN(dtype)                                                                               \
    {                                                                                                   \
        dtype, "x @ y", "x = " dtype " [[1, 2, 3], [4, 5, 6]]; y = " dtype " [[1, 0], [0, 1], [2, 2]]", \
            dtype " [[7, 8], [16, 17]]"                                                                 \
    }
#define SQUARE "m = float32 [[1, 2], [3, 4]]; v = float32 [1, 10]"

const struct op_case product_cases[] = {
    PRODUCT_IN("float16"),
    PRODUCT_IN("bfloat16"),
    PRODUCT_IN("float32"),
    PRODUCT_IN("float64"),
    PRODUCT_IN("int32"),
    {"vectors", "a, b, c = m @ v, v @ m, v @ v", SQUARE, "float32 [21, 43]; float32 [31, 42]; float32 101"},
    {"transposed operands", "a, b = m.T @ m, m @ m.T", SQUARE,
     "float32 [[10, 14], [14, 20]]; float32 [[5, 11], [11, 25]]"},
    {"a reversed operand", "m[::-1] @ v", SQUARE, "float32 [43, 21]"},
    {"batches broadcast", "x @ y",
     "x = float32 (2, 1, 1, 2) [1, 2, 3, 4]; y = float32 (2, 2, 2) [1, 0, 0, 1, 0, 1, 1, 0]",
     "float32 (2, 2, 1, 2) [1, 2, 2, 1, 3, 4, 4, 3]"},
    {"an untyped query", "db @ q", "db = float16 [[1, 2], [3, 4]]; q = [0.5, 1]", "float16 [2.5, 5.5]"},
    {"mixed dtypes", "db @ q", "db = int8 [[1, 2], [3, 4]]; q = float32 [0.5, 1]", "float32 [2.5, 5.5]"},
    {"halves accumulate in float32", "ones([2, 6000], 'float16') @ ones([6000, 2], 'float16')", NULL,
     "float16 [[6000, 6000], [6000, 6000]]"},
    {"no TF32 unless asked for", "(full([64, 64], 1 + 2 ** -20) @ eye(64))[63, 63]", NULL,
     "float32 1.00000095"},
    {"TF32", "matmul(m, m, precision='tf32')", SQUARE, "float32 [[7, 10], [15, 22]]"},
    {"integers wrap", "x @ x", "x = int8 [16, 1]", "int8 1"},
    {"bools", "x @ x", "x = bool [[true, true], [false, false]]", "bool [[1, 1], [0, 0]]"},
    {"an empty inner axis", "zeros([2, 0]) @ zeros([0, 1])", NULL, "float32 [[0], [0]]"},
    {"inner axes differ", "m @ [1, 2, 3]", SQUARE, "2 columns, but y has 3 rows", ERR_SHAPE},
    {"rank 0", "m @ 2", SQUARE, "rank 0", ERR_SHAPE},
    {"vecdot", "a, b = vecdot(m, v), vecdot(m, m, 0)", SQUARE, "float32 [21, 43]; float32 [10, 20]"},
    {"einsum", "a, b = einsum('ij,j', m, v), einsum('ij, jk, k -> i', m, m, v)", SQUARE,
     "float32 [21, 43]; float32 [107, 235]"},
    {"einsum's diagonals", "a, b = einsum('ii', m), einsum('ii->i', m)", SQUARE, "float32 5; float32 [1, 4]"},
    {"einsum's order and ellipsis", "a, b = einsum('ba', m), einsum('...j,...j', m, v)", SQUARE,
     "float32 [[1, 3], [2, 4]]; float32 [21, 43]"},
    {"einsum without a sum", "einsum('i,j->ji', v, m[0])", SQUARE, "float32 [[1, 10], [2, 20]]"},
    {"einsum's lengths differ", "einsum('ij,j', m, [1, 2, 3])", SQUARE, "differ in length", ERR_SHAPE},
    {"einsum lacks a term", "einsum('ij', m, v)", SQUARE, "fewer terms", ERR_ARGUMENT},
    {"einsum's term is too long", "einsum('ijk', m)", SQUARE, "more than 2 axes", ERR_SHAPE},
    {"einsum's result is unknown", "einsum('ij->k', m)", SQUARE, "must be an operand's", ERR_ARGUMENT},
    {"vecdot does not stretch its axis", "vecdot(m, [1])", SQUARE, "along the axis", ERR_SHAPE},
    {0},
};
