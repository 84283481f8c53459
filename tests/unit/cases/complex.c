#include "tests/unit/cases/cases.h"

#define Z "z = complex64 [[1, 2], [3, -4]]"
#define WIDE "z = complex128 [[1, 2], [3, -4]]"

/* Each is exact, and large enough for the GPU's wide loads, its tiles and its chunks. */
#define LARGE(label, text, want, ...)                                                                                     \
    {label " in complex64",                                                                                               \
     "k = reshape(arange(512 * 384), [512, 384]); z = complex(k % 7 - 3, k % 5 - 2)\n" text, "", want,                    \
     __VA_ARGS__},                                                                                                        \
    {                                                                                                                     \
        label " in complex128",                                                                                           \
            "k = reshape(arange(512 * 384), [512, 384]); z = astype(complex(k % 7 - 3, k % 5 - 2), 'complex128')\n" text, \
            "", want, __VA_ARGS__                                                                                         \
    }

const struct op_case complex_cases[] = {
    {"from parts", "complex(x, 2)", "x = float64 [1, -0.0]", "complex128 [[1, 2], [-0.0, 2]]"},
    {"from halves", "complex(x, x)", "x = float16 [0.5]", "complex64 [[0.5, 0.5]]"},
    {"parts", "a, b, c = real(z), imag(z), conj(z)", Z,
     "float32 [1, 3]; float32 [2, -4]; complex64 [[1, -2], [3, 4]]"},
    {"parts of reals", "a, b, c = real(x), imag(x), conj(x)", "x = int8 [3]", "int8 [3]; int8 [0]; int8 [3]"},
    {"angle", "angle(z) / pi", "z = complex128 [[0, 2], [-1, 0], [-1, -0.0]]", "float64 [0.5, 1, -1]",
     ULP4_64},
    {"angle of reals", "angle(x) / pi", "x = float32 [2, -2]", "float32 [0, 1]", ULP4},
    {"a literal", "1 + 2j", "", "complex64 [1, 2]"},
    {"literals in a list", "[1.5e1J, -2, 1_0j]", "", "complex64 [[0, 15], [-2, 0], [0, 10]]"},
    {"a literal takes a float's width", "x * 0.1j", "x = float64 [1]", "complex128 [[0, 0.1]]"},
    {"a literal and integers", "x + 1j", "x = int64 [3]", "complex64 [[3, 1]]"},
    {"a scalar input", "z * (1j * k)", Z "; k = 2", "complex64 [[-4, 2], [8, 6]]"},
    {"untyped data is real", "z + x", WIDE "; x = [0.1, 2]", "complex128 [[1.1, 2], [5, -4]]"},
    {"scalar arithmetic", "a, b, c = abs(3 + 4j), 1j ** 2 == -1, 1 if 1j else 2", "",
     "float32 5; bool true; int64 1"},
    {"float64 widens", "z + x", Z "; x = float64 1", "complex128 [[2, 2], [4, -4]]"},
    {"a chain is one kernel", "(z * z + 2j) / conj(z) - abs(z) * exp(0j * z)", "z = complex128 [[3, 4]]",
     "complex128 [[-10, 2]]", ULP4_64, .steps = 1},
    {"a quotient near overflow", "z / z", "z = complex64 [[3e38, 3e38], [1e-44, 1e-44]]",
     "complex64 [[1, 0], [1, 0]]"},
    {"a root on the cut", "sqrt(z)", "z = complex64 [[-4, 0], [-4, -0.0]]", "complex64 [[0, 2], [0, -2]]"},
    {"exp past its factor's range", "exp(z)", "z = complex64 [[89, 1]]",
     "complex64 [[2.425748e38, \"Infinity\"]]", CLOSE},
    {"whole powers", "z ** k", Z "; k = int32 [4, 0]", "complex64 [[-7, -24], [1, 0]]"},
    {"a margin", "pad(z, [1, 0], value=1j)", Z, "complex64 [[0, 1], [1, 2], [3, -4]]"},
    {"truth", "a, b = any(z), count_nonzero(z)", "z = complex64 [[0, 0], [0, 1]]", "bool true; int64 1"},
    {"sum and prod", "a, b = sum(z), prod(z)", WIDE, "complex128 [4, -2]; complex128 [11, 2]"},
    {"cumsum", "cumsum(z)", Z, "complex64 [[1, 2], [4, -2]]"},
    {"moments", "a, b = mean(z), var(z)", WIDE, "complex128 [2, -1]; float64 10", ULP4_64},
    {"vecdot conjugates", "vecdot(z, z)", Z, "complex64 [30, 0]"},
    {"matmul does not", "z[:, None] @ z[None]", WIDE,
     "complex128 [[[-3, 4], [11, 2]], [[11, 2], [-7, -24]]]"},
    {"assignment", "z[[1]] = 5j; z", WIDE, "complex128 [[1, 2], [0, 5]]"},
    {"a mask", "z[imag(z) < 0]", WIDE, "complex128 [[3, -4]]"},
    {"a loop", "w = 1j\nfor i in range(101): z, w = z * 1j, w * 1j\nz + w", WIDE,
     "complex128 [[-3, 1], [3, 3]]"},
    LARGE("a map", "all(real(z * conj(z)) == square(k % 7 - 3) + square(k % 5 - 2))", "bool true", 0),
    LARGE("a transposition", "y = z @ eye(384); all(y.T + z.T == 2 * z.T)", "bool true", 0),
    LARGE("sums",
          "all(stack([all(sum(z, a) == complex(sum(real(z), a), sum(imag(z), a))) for a in [0, 1, None]]))",
          "bool true", 0),
    LARGE(
        "a product",
        "all(z @ z.T == complex(real(z) @ real(z.T) - imag(z) @ imag(z.T), real(z) @ imag(z.T) + imag(z) @ real(z.T)))",
        "bool true", 0),
    {"no order", "z < 1", Z, "less: does not take complex", ERR_DTYPE},
    {"no order of scalars", "1j < 2", "", "less: does not take complex", ERR_DTYPE},
    {"no sort", "sort(z)", Z, "sort: does not take complex", ERR_DTYPE},
    {"no softmax", "softmax(z)", Z, "softmax: does not take complex", ERR_DTYPE},
    {"no cast to reals", "astype(z, 'float32')", Z, "cannot become float32", ERR_DTYPE},
    {"no assignment to reals", "x[0] = 1j; x", "x = float32 [1]", "cannot hold a complex", ERR_DTYPE},
    {"no index", "z[1j]", Z, "complex", ERR_DTYPE},
    {"no float", "float(z[0])", Z, "float: does not take complex", ERR_DTYPE},
    {"no gradient", "grad(sum(abs(z)), z)", Z, "no gradients", ERR_UNSUPPORTED},
    {"no gradient through them", "grad(sum(angle(x + 1j)), x)", "x = float32 [1]", "cannot pass through",
     ERR_UNSUPPORTED},
    {"a gradient beside them", "grad(sum(x * abs(z[1] + stop_gradient(x * 0j))), x)", Z "; x = float32 [1]",
     "float32 [5]"},
    {0},
};
