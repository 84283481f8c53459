/* What rests on LU and Cholesky factors: linear systems, inverses and determinants. The internal ops take
 * stacks, in which each right-hand side is a row. */
#include "kernels/trace/trace.h"

#define SQUARE "{\"x\": [[4, 2], [2, 10]]}"

/* Right-hand sides that share one matrix are solved together. */
#define SYSTEM(left, right, solution)                                                                             \
    "sides = _in_system(" right "[:, None] if " right ".ndim == 1 else " right ", " left ")\n"                    \
    "stack = _stacked(" left " if " left ".ndim == 2 else _in_system(" left ", sides), True)\n"                   \
    "each = _stacked(sides.mT)\n"                                                                                 \
    "rows = reshape(each, [1, len(each) * each.shape[1], each.shape[2]]) if len(stack) == 1 else each\n" solution \
    "\n"                                                                                                          \
    "x = _unstacked(reshape(x, each.shape), sides).mT\n"                                                          \
    "x[..., 0] if " right ".ndim == 1 else x"

const struct op_row system_ops[] = {
    {"solve", "x1: inexact, x2: inexact",
     "The x with x1 @ x = x2, where x2 is a vector or matrices. A singular matrix is an error.",
     "{\"x1\": [[0, 2], [3, 1]], \"x2\": [4, 5]}",
     SYSTEM("x1", "x2", "x = _solve(_regular(stack), rows, False)")},
    {"solve_triangular",
     "a: inexact, b: inexact, trans: number_or_word = 0, lower: flag = False, unit_diagonal: flag = False",
     "As solve, reading one triangle of a. With a trans of 1 or \"T\" that is transposed, and with 2 or \"C\" also conjugated.",
     "{\"a\": [[2, 1], [0, 4]], \"b\": [4, 8]}",
     "is_plain, is_conjugate = trans == 0 or trans == 'N', trans == 2 or trans == 'C'\n"
     "assert is_plain or is_conjugate or trans == 1 or trans == 'T', 'trans must be 0, 1, 2, \"N\", \"T\" or \"C\"'\n" SYSTEM(
         "a", "b",
         "assert unit_diagonal or all(diagonal(stack) != 0), 'the matrix is singular: its diagonal has a zero'\n"
         "x = _substitute(conj(stack) if is_conjugate else stack, rows, not is_plain, lower, unit_diagonal)")},
    {"inv", "x: inexact", "The inverse. A singular matrix is an error.", SQUARE,
     "a = _regular(_stacked(x, True))\n"
     "_unstacked(_solve(a, _identities(a), True), x)"},
    {"det", "x: inexact", "The determinant.", SQUARE, "_unstacked(_det(_stacked(x, True)), x)"},
    {"slogdet", "x: inexact", "The determinant's sign, and the logarithm of its magnitude.", SQUARE,
     "a = _stacked(x, True)\n"
     "factors, pivots, _ = _lu(a.mT)\n"
     "turn = prod(sign(_doubled(stop_gradient(diagonal(factors)))), 1) * _parity(pivots)\n"
     "_unstacked(_like(turn, a), x), _unstacked(_log_det(a), x)",
     .outputs = "sign, logabsdet"},
    {"cholesky", "x: inexact, upper: flag = False",
     "The lower L with L @ conj(L.mT) = x, or its conjugate transpose, from that triangle of x alone. A matrix that is not positive definite is an error.",
     SQUARE,
     "l = _unstacked(_lower_factor(_stacked(x.mT if upper else x, True)), x)\n"
     "l.mT if upper else l"},

    {"_regular", "a", .definition = "assert all(_lu(a.mT)[2] == 0), 'the matrix is singular'\na"},
    {"_solve", "a, rows, transposed: flag",
     .definition = "factors, pivots, _ = _lu(a.mT); _lu_solve(rows, factors, pivots, transposed)[0]",
     .derivative = "_solve_derivative"},
    {"_solve_derivative", "g, r, a, rows, transposed: flag",
     .definition = "back = _solve(a, g, not transposed)\n"
                   "-(r.mT @ back if transposed else back.mT @ r), back"},
    /* A row-major matrix is its own transpose in column-major. */
    {"_substitute", "a, rows, transposed: flag, lower: flag, unit: flag",
     .definition = "_triangular_solve(rows, a, not transposed, not lower, unit)[0]",
     .derivative = "_substitute_derivative"},
    {"_substitute_derivative", "g, r, a, rows, transposed: flag, lower: flag, unit: flag",
     .definition = "back = _substitute(a, g, not transposed, lower, unit)\n"
                   "whole, k = -(r.mT @ back if transposed else back.mT @ r), 1 if unit else 0\n"
                   "tril(whole, -k) if lower else triu(whole, k), back"},

    {"_parity", "pivots", .definition = "1 - 2 * (sum(pivots != arange(pivots.shape[1]) + 1, 1) % 2)"},
    /* In double precision. Where the product leaves the range on its way, logarithms may not. */
    {"_det_of_factors", "factors, pivots",
     .definition =
         "d = _doubled(diagonal(factors))\n"
         "p = prod(d, 1)\n"
         "where(isfinite(p) & (p != 0), p, prod(sign(d), 1) * exp(sum(log(abs(d)), 1))) * _parity(pivots) + 0"},
    {"_det", "a", .definition = "factors, pivots, _ = _lu(a.mT); _like(_det_of_factors(factors, pivots), a)",
     .derivative = "_det_derivative"},
    {"_det_derivative", "g, r, a", .definition = "[g[:, None, None] * _cofactors(a)]"},
    /* A singular matrix has them too: they are those of a neighbour, whose pivots are only nearly zero. */
    {"_cofactors", "a",
     .definition =
         "factors, pivots, _ = _lu(a.mT)\n"
         "ones, peak = _identities(a), _largest(a, (1, 2))\n"
         "factors = where((ones == 1) & (factors == 0), where(peak > 0, peak, _epsilon(a)) * _epsilon(a), factors)\n"
         "_like(_det_of_factors(factors, pivots)[:, None, None] * _lu_solve(ones, factors, pivots, False)[0], a)",
     .derivative = "_cofactors_derivative"},
    {"_cofactors_derivative", "g, r, a",
     .definition = "turned = _solve(a, _identities(a), False)\n"
                   "[sum(g * r, (1, 2), True) * turned - turned @ g.mT @ r]"},
    {"_log_det", "a", .definition = "_like(sum(log(abs(_doubled(diagonal(_lu(a.mT)[0])))), 1), real(a))",
     .derivative = "_log_det_derivative"},
    {"_log_det_derivative", "g, r, a", .definition = "[g[:, None, None] * _solve(a, _identities(a), False)]"},

    /* The libraries differ in whether they complain of NaN. cuSOLVER is much quicker with the lower triangle
     * of a large matrix. */
    {"_lower_factor", "a",
     .definition =
         "turns = _is_on_gpu(a) and a.shape[1] > 32\n"
         "factor, status = _cholesky(a.mT if turns else a, turns)\n"
         "assert all((status[:, None] == 0) & (real(diagonal(factor)) > 0)), 'the matrix is not positive definite'\n"
         "factor.mT if turns else factor",
     .derivative = "_lower_factor_derivative"},
    {"_lower_factor_derivative", "g, r, a",
     .definition =
         "half = tril(1 - _identities(a) / 2)\n"
         "s = _substitute(r, _substitute(r, r.mT @ tril(g) * half, True, True, False).mT, True, True, False)\n"
         "[(s + s.mT) * half]"},
    {0},
};
