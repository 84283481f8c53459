#include "tests/unit/cases/cases.h"

#define SWAPPED "a = float32 [[0, 2], [4, 2]]"
#define POSITIVE "a = float64 [[4, 2], [2, 10]]"
#define TALL "a = float64 [[3, 0], [4, 0], [0, 2]]"
#define SYMMETRIC "a = float64 [[2, 1], [1, 2]]"

const struct op_case linalg_cases[] = {
    {"a pivot", "x, y = solve(a, [4, 8]), inv(a) + 0", SWAPPED,
     "float32 [1, 2]; float32 [[-0.25, 0.25], [0.5, 0]]"},
    {"determinants", "d, s, l = det(a), *slogdet(a)", SWAPPED, "float32 -8; float32 -1; float32 2.0794415",
     ULP4},
    {"halves stay halves", "s, l = slogdet(a)", "a = float16 [[0, 1], [1, 0]]", "float16 -1; float16 0"},
    {"a product that leaves the range on its way", "det(eye(4) * d)",
     "d = float64 [1e200, 1e200, 1e-200, 1e-200]", "float64 1", CLOSE_64},
    {"triangles", "l, x = cholesky(a), solve_triangular(a, [8, 20])", POSITIVE,
     "float64 [[2, 0], [1, 3]]; float64 [1, 2]", CLOSE_64},
    {"qr", "q, r = qr(a); x, y = abs(q[:2, 0]), abs(diagonal(r))", TALL, "float64 [0.6, 0.8]; float64 [5, 2]",
     CLOSE_64},
    {"singular values", "s, t, n, k = svd(a).S, svdvals(a), matrix_norm(a, ord='nuc'), matrix_rank(a)", TALL,
     "float64 [5, 2]; float64 [5, 2]; float64 7; int64 2", CLOSE_64},
    {"least squares", "x, y = lstsq(a, [7, 1, 4]), pinv(a) @ [7, 1, 4]", TALL,
     "float64 [1, 2]; float64 [1, 2]", CLOSE_64},
    {"eigenvalues", "w, v = eigh(a); x, y, z = w, v * v, eigvalsh(a)", SYMMETRIC,
     "float64 [1, 3]; float64 [[0.5, 0.5], [0.5, 0.5]]; float64 [1, 3]", CLOSE_64},
    {"a rotation", "x, y = imag(eig(a).eigenvalues), imag(eigvals(a))", "a = float64 [[0, -2], [2, 0]]",
     "float64 [2, -2]; float64 [2, -2]", CLOSE_64},
    {"cofactors of a singular matrix", "grad(det(a), a)", "a = float64 [[1, 2], [2, 4]]",
     "float64 [[4, -2], [-2, 1]]", CLOSE_64},
    {"singular", "inv(a)", "a = float32 [[1, 2], [2, 4]]", "the matrix is singular", ERR_ARGUMENT},
    {"indefinite", "cholesky(-a)", POSITIVE, "not positive definite", ERR_ARGUMENT},
    {"no such field", "svd(a).s", TALL, "no field 's'; there are U, S, Vh", ERR_UNKNOWN_NAME},
    {0},
};
