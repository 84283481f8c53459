/* QR, singular values and eigenvalues, and what rests on them. The internal ops take stacks. */
#include "kernels/trace/trace.h"

#define TALL "{\"x\": [[3, 0], [4, 0], [0, 2]]}"
#define SYMMETRIC "{\"x\": [[2, 1], [1, 2]]}"
#define TURN "{\"x\": [[0, -2], [2, 0]]}"
#define CONVERGED "assert all(status == 0), 'the iteration did not converge'\n"

/* Where a back end leaves it to the definition, that is the fast way, and no cause for a remark. */
static struct value build_reflected(struct trace *t, const struct value *args) {
    const struct routine *routine = catalogue_find("_reflections")->routine;
    struct inputs inputs = INPUTS(value_tensor(t, args[0]), value_tensor(t, args[1]));
    struct node **outputs = routine_try(&t->graph, routine, inputs, NO_SETTINGS);
    return value_of(*(outputs ? outputs : routine_define(&t->graph, routine, inputs, NO_SETTINGS)));
}

const struct op_row decomposition_ops[] = {
    {"qr", "x: inexact, mode: word = 'reduced'",
     "Orthonormal columns Q and an upper triangle R, with Q @ R = x. With \"complete\", Q is square.", TALL,
     "assert mode == 'reduced' or mode == 'complete', 'mode must be \"reduced\" or \"complete\"'\n"
     "q, r = _qr(_stacked(x), mode == 'complete')\n"
     "_unstacked(q, x), _unstacked(r, x)",
     .outputs = "Q, R"},
    {"svd", "x: inexact, full_matrices: flag = True",
     "Descending singular values S and their vectors, with U * S @ Vh = x. Full matrices are square.", TALL,
     "a = _stacked(x)\n"
     "q, square = _squared(a, full_matrices)\n"
     "square, scale = _tamed(square)\n"
     "_, s, u, vh, status = _svd(square.mT, True)\n" CONVERGED
     "u, vh, k = _spoilt(_straightened(u.mT), scale), _spoilt(vh.mT, scale), s.shape[1]\n"
     "if q is not None: u = concat([q[..., :k] @ u, q[..., k:]], 2) if q.shape[2] > k else q @ u\n"
     "if a.shape[1] < a.shape[2]: u, vh = vh.mT, u.mT\n"
     "_unstacked(u, x), _unstacked(abs(s) / scale[:, 0], x), _unstacked(vh, x)",
     .outputs = "U, S, Vh"},
    {"svdvals", "x: inexact", "The singular values alone.", TALL, "svd(x, False).S"},
    {"eigh", "x: inexact",
     "Ascending eigenvalues of a symmetric or Hermitian matrix, and their vectors as columns, from its lower triangle.",
     SYMMETRIC,
     "a, scale = _tamed(tril(_stacked(x, True)))\n"
     "v, w, status = _eigh(a.mT, True)\n" CONVERGED
     "_unstacked(w / scale[:, 0], x), _unstacked(_spoilt(v.mT, scale), x)",
     .outputs = "eigenvalues, eigenvectors"},
    {"eigvalsh", "x: inexact", "Those eigenvalues alone.", SYMMETRIC, "eigh(x).eigenvalues"},
    {"eig", "x: inexact",
     "Complex eigenvalues of any square matrix, in no order, and their vectors as columns. It runs on the host.",
     TURN,
     "a, scale = _tamed(_stacked(x, True))\n"
     "_, w, v, status = _eig(a.mT, True)\n" CONVERGED "w = _eigenvalues(w, a)\n"
     "if not _is_complex(a):\n"
     "    is_first, is_second = imag(w)[..., None] > 0, imag(w)[..., None] < 0\n"
     "    v = complex(where(is_second, roll(v, 1, 1), v), where(is_first, roll(v, -1, 1), where(is_second, -v, 0)))\n"
     "_unstacked(w / scale[:, 0], x), _unstacked(_spoilt(v.mT, scale), x)",
     .outputs = "eigenvalues, eigenvectors"},
    {"eigvals", "x: inexact", "Those eigenvalues alone.", TURN,
     "a, scale = _tamed(_stacked(x, True))\n"
     "_, w, _, status = _eig(a.mT, False)\n" CONVERGED "_unstacked(_eigenvalues(w, a) / scale[:, 0], x)"},
    {"matrix_rank", "x, rtol = None",
     "How many singular values exceed rtol times the greatest. The default is the dtype's epsilon times the longer side.",
     TALL, "s = svdvals(x); count_nonzero(s > _cutoff(s, x, rtol), -1)"},
    {"pinv", "x: inexact, rtol = None", "The pseudo-inverse, which takes the other singular values for 0.",
     TALL,
     "u, s, vh = svd(x, False)\n"
     "conj(vh.mT) * where(s <= _cutoff(s, x, rtol), 0, 1 / s)[..., None, :] @ conj(u.mT)"},
    {"lstsq", "a: inexact, b: inexact, rcond: number = None",
     "The shortest x that brings a @ x nearest to b, worked out in double precision. rcond is pinv's rtol.",
     "{\"a\": [[1, 0], [1, 1], [1, 2]], \"b\": [1, 3, 5]}",
     "sides = _in_system(b[:, None] if b.ndim == 1 else b, a)\n"
     "u, s, vh = svd(_doubled(a), False)\n"
     "cutoff = _cutoff(s, a, _epsilon(s) if rcond is not None and rcond < 0 else rcond)\n"
     "x = conj(vh.mT) @ (conj(u.mT) @ _doubled(sides) * where(s <= cutoff, 0, 1 / s)[..., None])\n"
     "_like(x[..., 0] if b.ndim == 1 else x, a)"},
    {"matrix_norm", "x: inexact, keepdims: flag = False, ord: number_or_word = 'fro'",
     "Of the last two axes: \"fro\"benius, \"nuc\"lear, or the greatest column sum (1), singular value (2) or row sum (inf). A negative ord takes the least.",
     TALL,
     "assert x.ndim > 1, 'needs at least two axes'\n"
     "if ord == 'fro': y = norm(x, axis=(-2, -1))\n"
     "elif ord == 'nuc': y = sum(svdvals(x), -1)\n"
     "else:\n"
     "    if ord == 2 or ord == -2: y = svdvals(x)\n"
     "    elif ord == 1 or ord == -1: y = sum(abs(x), -2)\n"
     "    else:\n"
     "        assert ord == inf or ord == -inf, 'ord must be \"fro\", \"nuc\", or 1, 2 or inf with either sign'\n"
     "        y = sum(abs(x), -1)\n"
     "    y = _largest(y, -1)[..., 0] if ord > 0 else min(y, axis=-1)\n"
     "y[..., None, None] if keepdims else y"},

    /* Powers of two keep sums of squares in range, as LAPACK does by itself. */
    {"_qr", "a, is_complete: flag",
     .definition =
         "count, rows, k = len(a), a.shape[1], minimum(a.shape[1], a.shape[2])\n"
         "width, scale = rows if is_complete else k, _scale_for(_largest(a, 1)) if _is_on_gpu(a) else 1\n"
         "packed, tau, _ = _householder((a * scale).mT)\n"
         "v = concat([packed, zeros([count, width - k, rows], a.dtype)], 1) if width > k else packed[:, :k]\n"
         "q = _reflected(v, tau) if k else broadcast_to(eye(width, a.dtype, n_cols=rows), v.shape)\n"
         "q.mT, triu(packed.mT[:, :width]) / scale"},
    {"_reflected", "packed, tau", .build = build_reflected},
    /* A square matrix with the same singular values, and the Q that leads back to a or to its transpose. */
    {"_squared", "a, is_complete: flag",
     .definition = "q = None\n"
                   "if a.shape[1] != a.shape[2]:\n"
                   "    q, r = _qr(a.mT if a.shape[1] < a.shape[2] else a, is_complete)\n"
                   "    a = r[:, :r.shape[2]]\n"
                   "q, a"},
    /* Iterations get only finite matrices of a moderate size. The scale of any other is NaN. */
    {"_tamed", "a",
     .definition = "peak = _largest(a, (1, 2))\n"
                   "scale = where((peak > 1e-6) & (peak < 1e6), 1, _scale_for(peak))\n"
                   "where(isfinite(peak), a * scale, 0), where(isfinite(peak), scale, nan)"},
    /* cuSOLVER's Jacobi method, for small matrices, leaves the vectors of tiny singular values askew. */
    {"_straightened", "u",
     .definition = "if _is_on_gpu(u) and u.shape[1] <= 32:\n"
                   "    q, r = _qr(u, False)\n"
                   "    u = where(real(diagonal(r))[:, None] < 0, -q, q)\n"
                   "u"},
    {"_spoilt", "vectors, scale", .definition = "where(isnan(scale), nan, vectors)"},
    {"_eigenvalues", "w, a",
     .definition = "w if _is_complex(a) else complex(w[:, :a.shape[1]], w[:, a.shape[1]:])"},
    {"_cutoff", "s, x, rtol = None",
     .definition =
         "s[..., :1] * (maximum(x.shape[-2], x.shape[-1]) * _epsilon(s) if rtol is None else _like(rtol, s)[..., None])"},
    {0},
};
