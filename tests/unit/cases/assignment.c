#include "tests/unit/cases/cases.h"

#define ROW "x = int32 [10, 11, 12, 13, 14]"
#define TABLE "x = int32 [[1, 2, 3], [4, 5, 6]]"
#define GRID "x = int32 [[1, 2, 3, 4], [5, 6, 7, 8], [9, 10, 11, 12]]"
#define REALS "x = float64 [1, 2, 3, 4]; v = float64 [5, 6]"

const struct op_case assignment_cases[] = {
    {"one element", "x[1, -1] = 0; x", TABLE, "int32 [[1, 2, 3], [4, 5, 0]]", .steps = 1},
    {"a row, by a scalar input", "x[k] += [1, 2, 3]; x", TABLE "; k = -2", "int32 [[2, 4, 6], [4, 5, 6]]"},
    {"by a tensor's value", "x[argmax(x)] = 0; x", ROW, "int32 [10, 11, 12, 13, 0]"},
    {"backwards", "x[3::-2] = [1, 2]; x", ROW, "int32 [10, 2, 12, 1, 14]"},
    {"overlapping itself", "x[1:] = x[:-1]; x", ROW, "int32 [10, 10, 11, 12, 13]"},
    {"a swap", "x[0], x[1] = x[1], x[0]; x", TABLE, "int32 [[4, 5, 6], [1, 2, 3]]"},
    {"no element", "x[4:2] = 0; x", ROW, "int32 [10, 11, 12, 13, 14]"},
    {"all of them", "x[...] = [7, 8, 9]; x", TABLE, "int32 [[7, 8, 9], [7, 8, 9]]"},
    {"a tensor without axes", "x[...] += 1; x", "x = int8 4", "int8 5"},
    {"spare axes of the value", "x[:2] = [[[1, 2]]]; x", ROW, "int32 [1, 2, 12, 13, 14]"},
    {"indices that stand apart come first",
     "x = zeros([2, 2, 2], 'int8'); x[0, :, [1, 0]] = [[1, 2], [3, 4]]; x[0]", NULL, "int8 [[3, 1], [4, 2]]"},
    {"the last of repeats", "x[[1, 1, -4]] += [1, 2, 3]; x", ROW, "int32 [10, 14, 12, 13, 14]"},
    {"a mask and a number", "x[x % 2 == 0] *= -1; x", TABLE, "int32 [[1, -2, 3], [-4, 5, -6]]", .steps = 1},
    {"a mask and a vector", "x[x > 3] = [7, 8, 9]; x", TABLE, "int32 [[1, 2, 3], [7, 8, 9]]"},
    {"a mask of columns and a column", "x[:, m] = [[7], [8]]; x", TABLE "; m = bool [true, false, true]",
     "int32 [[7, 2, 7], [8, 5, 8]]"},
    {"a matrix product", "x[0] @= [[0, 1, 0], [1, 0, 0], [0, 0, 2]]; x", TABLE,
     "int32 [[2, 1, 6], [4, 5, 6]]"},
    {"margins in one pass", "x[0] = 0; x[-1] = 1; x[:, 0] = 2; x[:, -1] = 3; x", GRID,
     "int32 [[2, 0, 0, 3], [2, 6, 7, 3], [2, 1, 1, 3]]", .steps = 1},
    {"a stencil is a copy and a kernel", "x[1:-1, 1:-1] += x[2:, 1:-1] * x[1:-1, :-2]; x", GRID,
     "int32 [[1, 2, 3, 4], [5, 56, 73, 8], [9, 10, 11, 12]]", .steps = 2},
    {"a large block within its frame",
     "x = arange(1100 * 1100).reshape(1100, 1100); y = x; y[2:-1, 1:-3] -= x[2:-1, 1:-3] + 1\n"
     "a, b = sum(y == -1), sum(y == x)",
     NULL, "int64 1202312; int64 7688"},

    {"a fraction is truncated", "x[0] = -2.7; x[1] /= 4; x", ROW, "int32 [-2, 2, 12, 13, 14]"},
    {"a large fraction", "x[0] = 123456789.5; x", "x = int32 [0]", "int32 [123456789]"},
    {"a whole number that does not fit", "x[0] = 300", "x = int8 [0]", "cannot hold 300", ERR_ARGUMENT},
    {"numbers as bools", "x[:] = [0, 0.5, 256]; x", "x = bool [true, false, false]", "bool [0, 1, 1]"},
    {"rounding comes after the update", "x[0] += v; x", "x = float32 [16777216]; v = float64 1.00000001",
     "float32 [16777218]"},

    {"a list's item", "a = [x, 1]; b = a; a[1] = x[:2]; a[0] += 1; c, d, e = a[0], a[1], b[1]", ROW,
     "int32 [11, 12, 13, 14, 15]; int32 [10, 11]; int64 1"},
    {"a tuple's item", "a = (x, x); a[0] = x", ROW, "tuple", ERR_ARGUMENT},
    {"past the end", "x[5] = 0; x", ROW, "index 5", ERR_INDEX},
    {"past the end, by a scalar input", "x[k] = 0; x", ROW "; k = -6", "index -6", ERR_INDEX},
    {"past the end, in a tensor", "x[0, i] = 0; x", TABLE "; i = int8 [0, 3]", "index 3", ERR_INDEX},
    {"too many indices", "x[0, 0] = 0", ROW, "too many", ERR_ARGUMENT},
    {"a value of another shape", "x[:2] = x", ROW, "[5] cannot be assigned to elements of shape [2]",
     ERR_SHAPE},
    {"a mask of another shape", "x[m] = 0", ROW "; m = bool [true]", "does not fit", ERR_SHAPE},
    {"indices of two shapes", "x[[0, 1], [0, 1, 2]] = 0", TABLE, "do not broadcast", ERR_SHAPE},

    {"what is overwritten has no gradient", "y = x * x; y[1:3] = v * 3; a, b = grad(sum(y * y), x, v)", REALS,
     "float64 [4, 0, 0, 256]; float64 [90, 108]"},
    {"even if its slope is infinite", "y = sqrt(abs(x - 2)); y[1:3] = v; grad(sum(y[:3]), x)", REALS,
     "float64 [-0.5, 0, 0, 0]"},
    {"nor has an earlier repeat", "x[[0, 0]] = v; grad(sum(x * x), v)", REALS, "float64 [0, 12]"},
    {0},
};
