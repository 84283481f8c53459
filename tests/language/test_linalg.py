"""Linear algebra against NumPy and SciPy. A basis is not unique, so it is checked by what it must satisfy."""

import itertools
import os
import time
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import harness
import numpy as np
import scipy.linalg
import tensord
from comparing import ComparingTest, mentioned, slopes

ON_GPU = os.environ.get("TENSORD_TEST_DEVICE", "cpu") != "cpu"
DTYPES = ["float32", "float64", "complex64", "complex128"]
# Each way in which a back end shares the work out: alone and in batches, small and large.
SQUARE = [(0, 0), (0, 3, 3), (2, 0, 0), (1, 1), (5, 5), (2, 3, 4, 4), (9, 37, 37), (2, 70, 70), (200, 200)]
OBLONG = [(0, 3), (2, 3, 0), (4, 1), (1, 4), (2, 3, 7, 4), (9, 3, 50), (9, 60, 40), (700, 90)]
NUMPY = vars(np) | vars(np.linalg) | {"solve_triangular": scipy.linalg.solve_triangular}
NUMPY["lstsq"] = lambda *args: np.linalg.lstsq(*args)[0]

AGREEING = """
solve(a, v); solve(a, b); solve(a, stack); solve(stack, v); solve(stack, b); solve(stack[:, None], stack)
solve(a, b[:, :0]); solve(whole, [1, 2]); inv(whole); det(whole); det(a[::-1]); slogdet(stack[:, ::-1])
slogdet(flat); det(flat); det(graded); inv(graded); solve(graded, v); cholesky(stack, upper=True)
solve_triangular(a, v); solve_triangular(a, b, lower=True); solve_triangular(z, b, 2, unit_diagonal=True)
solve_triangular(z, v, 'T', True); solve_triangular(z, z, 'C'); solve_triangular(stack, stack, 1)
matrix_power(stack, -3); matrix_power(whole, -1); matrix_rank(flat); matrix_rank(a * 0); matrix_rank(b[:0])
matrix_rank(stack, rtol=[0.1, 0.5, 0.9]); pinv(flat); pinv(stack, rtol=0.6); pinv(b.T); pinv(a * 0)
lstsq(b, v); lstsq(b.T, b[:2]); lstsq(flat, b); lstsq(a, v, 0.6); lstsq(z[:, :3], v); lstsq(b[:, :0], v)
matrix_norm(stack); matrix_norm(z, ord='nuc', keepdims=True); matrix_norm(b, ord=2); matrix_norm(b, ord=-2)
matrix_norm(b, ord=1); matrix_norm(z, ord=-1); matrix_norm(b, ord=inf); matrix_norm(stack, ord=-inf)
matrix_norm(b[:0], ord=1); matrix_norm(whole); eigvalsh(z); svdvals(whole)
svd(b).S; eigh(a).eigenvalues; qr(b, 'complete').Q.shape[1] * v; slogdet(a).sign; unique_counts(whole).counts
"""
REFUSED = {
    "invalid_argument": """
        solve(flat, v); inv(flat); inv(stack * [[[1]], [[0]], [[1]]]); matrix_power(flat, -1); cholesky(-a)
        cholesky(a * nan); cholesky(a * 0); solve_triangular(a - a * eye(4), v); solve_triangular(a, v, 3)
        qr(a, 'r'); matrix_norm(a, ord=3); matrix_norm(a, ord='max'); matrix_norm(v); svd(a) + 1""",
    "shape_mismatch": """
        solve(b, v); solve(a, b.T); solve(a, 1); solve(stack, stack[:2]); det(v); eigh(b); lstsq(b.T, v)""",
    "unknown_name": "svd(a).s; svd(a).T; (a + 1).S; nonzero(a).values",
    "unsupported": "grad(sum(svdvals(a)), a); grad(sum(qr(a).Q), a)",
    "too_large": "eigvalsh(ones([20000, 20000])); det(broadcast_to(v[0], [50000, 50000]))",
}
LOSSES = """
solve(a, v); solve(a, stack); solve(stack, b); inv(stack); det(stack); det(flat); slogdet(a[::-1]).logabsdet
cholesky(stack); cholesky(a, upper=True); matrix_power(a, -2); solve_triangular(a, b)
solve_triangular(stack, v, 1, True); solve_triangular(a, stack, lower=True, unit_diagonal=True)
"""


def expressions(text: str) -> list[str]:
    return [each.strip() for line in text.strip().splitlines() for each in line.split(";")]


def noise(shape: tuple[int, ...], dtype: str = "float64") -> Any:
    rng = np.random.default_rng(zlib.crc32(f"{shape} {dtype}".encode()))
    x = rng.standard_normal(shape)
    return (x + 1j * rng.standard_normal(shape) if "complex" in dtype else x).astype(dtype)


def operands() -> dict[str, Any]:
    return {
        "a": noise((4, 4)) + 5 * np.eye(4),
        "stack": noise((3, 4, 4)) + 6 * np.eye(4),
        "b": noise((4, 2)),
        "v": noise((4,)),
        "z": noise((4, 4), "complex128"),
        "whole": np.array([[0, 2], [3, 2]]),
        "flat": np.array([[1.0, 2, 0, 1], [2, 4, 0, 2], [0, 1, 4, 0], [1, 0, 2, 8]]),
        "graded": noise((4, 4)) * np.array([[1e100], [1e50], [1e-70], [1e-60]]),
    }


def hard_matrices(n: int, dtype: str) -> dict[str, Any]:
    x, info = noise((n, n), dtype) + noise((n, n), dtype).T, np.finfo(dtype)
    grades = np.geomspace(1, info.eps**2, n, dtype=dtype)
    return {
        "zeros": x * 0,
        "ones": x * 0 + 1,
        "identity": np.eye(n, dtype=dtype),
        "of rank 2": x[:, :2] @ x[:2],
        "graded": x * grades * grades[:, None],
        "huge": x * (info.max / (64 * n)),
        "tiny": x * (info.tiny * 2**30),
    }


def adjoint(x: Any) -> Any:
    return x.conj().mT


def doubled(x: Any) -> Any:
    return x.astype(np.result_type(x, np.float64))


def assert_near(got: Any, wanted: Any, dtype: Any, slack: float = 1) -> None:
    """To within some roundings of the greatest element for each row, as LAPACK's own tests count."""
    assert got.shape == wanted.shape, f"{got.shape} is not {wanted.shape}"
    roundings = slack * (30 + 10 * max(wanted.shape[-2:], default=1))
    most = roundings * float(np.finfo(dtype).eps) * np.abs(wanted).max(initial=0)
    np.testing.assert_allclose(got, wanted, rtol=0, atol=most, equal_nan=False)


def assert_orthonormal(columns: Any) -> None:
    gram = adjoint(doubled(columns)) @ columns
    assert_near(gram, np.broadcast_to(np.eye(gram.shape[-1]), gram.shape), columns.dtype)


class Linalg(ComparingTest):
    def results(self, text: str, **inputs: Any) -> list[Any]:
        return list(self.session.run(text, mentioned(text, inputs)).values())

    def each(self, check: Callable[..., None], cases: Iterable[tuple[Any, ...]]) -> None:
        """Side by side, since a GPU compiles kernels for most."""
        with ThreadPoolExecutor(12 if ON_GPU else 2) as pool:
            for case, outcome in [(case, pool.submit(check, *case)) for case in cases]:
                with self.subTest(str(case)[:100]):
                    outcome.result()

    def check_systems(self, shape: tuple[int, ...], dtype: str) -> None:
        x, b = noise(shape, dtype), noise((*shape[:-1], 3), dtype)
        a = np.linalg.qr(x).Q * np.linspace(0.7, 1.4, shape[-1], dtype=x.real.dtype)
        positive = a @ adjoint(a)
        program = """solution, inverse, d, root = solve(a, b), inv(a), det(a), cholesky(tril(positive))
parts = slogdet(a)
all = solution, inverse, d, parts.sign, exp(parts.logabsdet), root, solve_triangular(root, b, 'C', True)
r0, r1, r2, r3, r4, r5, r6 = all"""
        got = self.results(program, a=a, b=b, positive=positive)
        a, root = doubled(a), np.linalg.cholesky(doubled(positive))
        d = np.linalg.det(a)
        wanted = [
            np.linalg.solve(a, b),
            np.linalg.inv(a),
            d,
            np.sign(d),
            abs(d),
            root,
            np.linalg.solve(adjoint(root), b),
        ]
        self.assertEqual([each.dtype for each in got], [x.dtype] * 4 + [x.real.dtype] + [x.dtype] * 2)
        for ours, theirs in zip(got, wanted, strict=True):
            assert_near(ours, theirs, dtype, 1 + shape[-1] / 8 * (theirs.ndim < x.ndim))

    def check_oblong(self, x: Any, is_full: bool) -> None:
        mode, k = "complete" if is_full else "reduced", min(x.shape[-2:])
        program = f"q, r, u, s, vh, alone = *qr(x, '{mode}'), *svd(x, {is_full}), svdvals(x)"
        q, r, u, s, vh, alone = self.results(program, x=x)
        wanted = [*np.linalg.qr(x, mode), *np.linalg.svd(x, is_full)]
        self.assertEqual([(p.shape, p.dtype) for p in (q, r, u, s, vh)], [(p.shape, p.dtype) for p in wanted])
        np.testing.assert_array_equal(r, np.triu(r))
        assert_near(doubled(q) @ r, x, x.dtype)
        assert_near(doubled(u[..., :k]) * s[..., None, :] @ vh[..., :k, :], x, x.dtype)
        for values in s, alone:
            assert_near(values, wanted[3], x.dtype)
        assert_orthonormal(q)
        assert_orthonormal(u)
        assert_orthonormal(adjoint(vh))

    def check_eigenvalues(self, x: Any) -> None:
        w, v, alone, gw, gv, general = self.results(
            "w, v, alone, gw, gv, general = *eigh(x), eigvalsh(x), *eig(x), eigvals(x)", x=x
        )
        self.assertEqual([p.dtype for p in (w, v, gw, gv)], [x.real.dtype, x.dtype, *[(x * 1j).dtype] * 2])
        lower = np.tril(doubled(x), -1)
        hermitian = lower + adjoint(lower) + x.real * np.eye(x.shape[-1])
        for values in w, alone:
            assert_near(values, np.linalg.eigvalsh(hermitian), x.dtype)
        assert_near(doubled(v) * w[..., None, :] @ adjoint(v), hermitian, x.dtype, 2)
        assert_orthonormal(v)
        assert_near(doubled(x) @ gv, doubled(gv) * gw[..., None, :], x.dtype, 2)
        assert_near(np.linalg.norm(gv, axis=-2), np.ones(w.shape), x.dtype)
        for values in gw, general:
            assert_near(np.sort(abs(values)), np.sort(abs(np.linalg.eigvals(x))), x.dtype, 4)

    def test_systems_are_solved(self) -> None:
        self.each(self.check_systems, itertools.product(SQUARE, DTYPES))

    def test_qr_and_svd_rebuild_a_matrix(self) -> None:
        self.each(
            lambda shape, dtype: self.check_oblong(noise(shape, dtype), dtype in DTYPES[1:3]),
            itertools.product(SQUARE + OBLONG, DTYPES),
        )

    def test_eigenvectors_keep_their_direction(self) -> None:
        self.each(lambda *kind: self.check_eigenvalues(noise(*kind)), itertools.product(SQUARE, DTYPES))

    def test_hard_matrices_are_decomposed(self) -> None:
        def check(kind: str, n: int, dtype: str) -> None:
            x = hard_matrices(n, dtype)[kind]
            self.check_oblong(x, False)
            self.check_eigenvalues(x)

        self.each(check, itertools.product(hard_matrices(2, "float32"), [6, 32, 70], DTYPES[:2]))

    def test_results_are_numpys(self) -> None:
        def check(text: str) -> None:
            wanted = eval(text, NUMPY | operands())
            parts = wanted if isinstance(wanted, tuple) else [wanted]
            for got, part in zip(self.results(text, **operands()), parts, strict=True):
                within = 1e-5 if got.dtype == np.float32 else 1e-11
                np.testing.assert_allclose(got, part, within, within * 1e-3 * ("graded" not in text))
                self.assertEqual(got.shape, np.shape(part))

        self.each(check, zip(expressions(AGREEING)))

    def test_bad_calls_are_refused(self) -> None:
        for code, texts in REFUSED.items():
            for text in expressions(texts):
                with self.subTest(text):
                    with self.assertRaises(tensord.Error) as caught:
                        self.results(text, **operands())
                    self.assertEqual(caught.exception.code, code, caught.exception.detail)

    def test_a_matrix_that_is_not_finite_spoils_only_its_own_results(self) -> None:
        def check(n: int, bad: float) -> None:
            x = noise((3, n, n))
            x[1, -1, 0] = bad
            program = "u, s, vh, w, v, gw, gv, p, d, r = *svd(x), *eigh(x), *eig(x), pinv(x), det(x), qr(x).R"
            for part in self.results(program, x=x):
                self.assertEqual([np.isfinite(each).all() for each in part], [True, False, True])
            for text in "inv(x * bad)", "cholesky(x * bad)", "inv(where(x > 1, bad, x))":
                try:
                    self.results(text, x=x, bad=bad)
                except tensord.Error as error:
                    self.assertEqual(error.code, "invalid_argument")

        self.each(check, itertools.product([4, 40, 70], [np.nan, np.inf]))

    def test_first_and_second_derivatives_are_slopes(self) -> None:
        def check(text: str) -> None:
            inputs = mentioned(text, operands())
            ways = {name: np.cos(7 * x) for name, x in inputs.items()}
            along = " + ".join(f"sum(grad({{0}}, {name}) * way_{name})" for name in inputs)
            program = f"loss = sum(sin({text} / 9))\nfirst = {along.format('loss')}\n"
            program += "r = first" if "flat" in text else f"r, s = first, {along.format('first')}"
            got = self.results(program, **inputs, **{f"way_{name}": way for name, way in ways.items()})

            def loss(step: float) -> Any:
                moved = {name: x + step * ways[name] for name, x in inputs.items()}
                return np.sin(eval(text, NUMPY | moved) / 9).sum()

            np.testing.assert_allclose(got, slopes(loss)[: len(got)], 1e-5, 1e-8)

        self.each(check, zip(expressions(LOSSES)))

    def test_a_singular_system_fails_alone_among_others_of_any_count(self) -> None:
        shared = noise((5, 5))
        self.session.put("shared", shared)
        program = """x = b
for i in range(rounds):
    x = solve(a, x)
x, y = x, solve(shared, b[0])"""

        def check(nth: int) -> None:
            a, b = np.linalg.qr(noise((2 + nth % 11, 5, 5))).Q, noise((2 + nth % 11, 5, 2)) + nth
            rounds = 70 if nth % 8 == 0 else 2
            if nth % 4 == 1:  # which a GPU launches meanwhile, from another thread
                wide = noise((40, 50)) * nth
                assert_near(self.results("svdvals(wide)", wide=wide)[0], np.linalg.svdvals(wide), float)
            if nth % 3:
                x, y = self.results(program, a=a, b=b, rounds=rounds)
                assert_near(x, np.linalg.matrix_power(a.mT, rounds) @ b, float, rounds)
                assert_near(y, np.linalg.solve(shared, b[0]), float, 100)
                return
            a[-1, 2] = 0
            with self.assertRaises(tensord.Error) as caught:
                self.results(program, a=a, b=b, rounds=rounds)
            self.assertEqual((caught.exception.code, caught.exception.line), ("invalid_argument", 3))

        with ThreadPoolExecutor(16) as pool:
            list(pool.map(check, range(400 if ON_GPU else 100)))

    def test_fields_last_through_names_functions_and_loops(self) -> None:
        program = """def spread(parts):
    return parts.S[0] - parts.S[-1]
r, total = svd(b), 0
for i in range(70):
    total = total + r.S.sum() / 70
x, y, z = total, spread(r), r.U.T.shape[0]"""
        s = np.linalg.svdvals(operands()["b"])
        np.testing.assert_allclose(self.results(program, **operands()), [s.sum(), s[0] - s[1], 4])

    def test_vectors_that_nothing_reads_are_not_made(self) -> None:
        """These would take a terabyte."""
        s, r = self.results("x = ones([500000, 1]); s, r = svd(x).S, abs(qr(x, 'complete').R[0])")
        np.testing.assert_allclose([s, r], 500000**0.5, 1e-4)

    def test_an_order_is_a_number_or_a_word_in_a_call(self) -> None:
        for order, wanted in [("nuc", 7), ("Infinity", 4), (-1, 3)]:
            reply = self.fetch("/v1/ops/matrix_norm", {"x": [[3, 0], [0, 4]], "ord": order})
            self.assertAlmostEqual(reply["result"]["data"], wanted, 5)

    def test_a_large_factorisation_ends_at_the_timeout(self) -> None:
        """It would take many times as long."""
        with harness.another_daemon("--request-timeout", "1") as url, tensord.Client(url) as client:
            start = time.monotonic()
            with self.assertRaises(tensord.Error) as caught:
                client.run("sum(abs(eigvals(random_normal([3000, 3000], 1))))")
            self.assertEqual(caught.exception.code, "timeout")
            self.assertLess(time.monotonic() - start, 30 if ON_GPU else 5)
            self.assertEqual(client.run("sum(ones([3]))")["result"], 3)


if __name__ == "__main__":
    harness.main()
