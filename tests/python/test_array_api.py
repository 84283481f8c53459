"""tensord.array_api gives NumPy's values, dtypes and shapes, and refuses what NumPy refuses."""

import pickle

import harness
import numpy as np
import tensord.array_api as xp
from client_test import ClientTest

RANDOM = np.random.default_rng(17)
# `big` and `many` are too large to travel with requests.
DATA = {
    "v": RANDOM.normal(size=7),
    "m": RANDOM.normal(size=(4, 5)),
    "t": RANDOM.normal(size=(2, 3, 4)).astype(np.float32),
    "big": RANDOM.normal(size=(40, 30)),
    "sq": RANDOM.normal(size=(2, 4, 4)) + 4 * np.eye(4),
    "z": RANDOM.normal(size=(3, 6)) + 1j * RANDOM.normal(size=(3, 6)),
    "k": np.array([3, 0, 2, 2, 1], np.int32),
    "many": RANDOM.integers(0, 9, 1000),
    "px": np.array([0, 7, 200, 255], np.uint8),
    "b": np.array([True, False, True, True]),
    "none": np.zeros((0, 3)),
}

FORMULAS = """
k / 2; k * 0.5; k + t[0, 0, :1]; px + 1; px < -1; px == 1000; 2 ** k; m ** 2; k // 2; -k % 3; px >> 1; 1 << k
b + b; b * 2; ~b; b ^ True; b @ b; t * np.float64(2); np.arange(7) - v; v[:2] + [1, 2]; 1j * t; abs(z)
z / z[0]; xp.sqrt(k); xp.floor(k); xp.round(m); xp.sign(z); xp.real(z); xp.imag(z); xp.conj(z)
xp.logical_and(k, 2); xp.copysign(1.0, t); xp.maximum(k, 2); xp.clip(px, -5, 100); xp.clip(k, 0.5, 2)
xp.clip(t, max=0); xp.isnan(k)
xp.where(b, 0, 0.5); v // 0.3; xp.asarray([[0], [2**63]], dtype=xp.uint64) > xp.asarray([-1, 0, 2**63 - 1])
xp.where(b, px, 3); xp.where(m > 0, 1.0, k); xp.astype(m, xp.int8)
xp.astype(z, xp.bool); xp.asarray([v, v])

xp.zeros((2, 3)); xp.ones(2, dtype=xp.int8); xp.full((2,), True); xp.full(3, 2j); xp.full_like(px, 7)
xp.arange(5); xp.arange(10, 0, -3, dtype=xp.uint8); xp.arange(0.5, 2, 0.25); xp.arange(3, 1)
xp.eye(2, 3, k=1); xp.linspace(0, 1, 5); xp.linspace(0, 1j, 4, endpoint=False); xp.tril(t, k=1); xp.triu(m)
xp.meshgrid(v, k, px)

xp.sum(px); xp.sum(b); xp.sum(big, axis=0); xp.sum(t, axis=()); xp.sum(none, axis=0)
xp.prod(k, dtype=xp.int8); xp.mean(k); xp.mean(z, axis=1); xp.var(t, axis=(0, -1), correction=1)
xp.std(big, keepdims=True); xp.median(v); xp.max(m, axis=1); xp.min(b); xp.argmax(t)
xp.argmin(m, axis=0, keepdims=True); xp.all(k); xp.any(z, axis=0); xp.count_nonzero(many)
xp.cumulative_sum(px, include_initial=True); xp.cumulative_prod(m, axis=1); xp.diff(m, n=2, prepend=m[:, :1])
xp.diff(b); xp.sort(big, axis=0); xp.argsort(many, stable=True); xp.searchsorted(xp.sort(v), m, side="right")
xp.isin(k, px); xp.nonzero(t > 0); xp.bincount(many); xp.sort(xp.unique_values(many)); xp.unique_all(k)
xp.unique_counts(many); xp.unique_inverse(many)

xp.reshape(big, (-1, 8)); xp.expand_dims(m, axis=(0, -1)); xp.squeeze(m[:1], axis=0); xp.flip(t, axis=(0, 2))
xp.permute_dims(t, (2, 0, 1)); xp.moveaxis(t, (0, 1), (-1, 0)); t.mT; big.T; xp.broadcast_arrays(m, k)
xp.concat([k, v]); xp.concat([m, t], axis=None); xp.stack([m, m], axis=-1); xp.stack([*many[:300]])
xp.unstack(m); xp.roll(m, 7); xp.roll(t, (1, -1), axis=(0, 2)); xp.tile(k, (2, 2)); xp.repeat(m, 2, axis=0)
xp.repeat(m, k, axis=1); xp.take(big, k, axis=1); xp.take_along_axis(m, xp.argsort(m), axis=1); none.T @ none
none + 1

big[-1]; big[::-3, None, 5:2:-1]; big[50:]; big[k, 1:3]; big[k[0]]; big[[1, -2], [0, 3]]; big[big > 1]
big[..., 0]; t[1, :, k]; t[:, k % 3, None, k]; t[..., b]; t[0, 1:, b]; t[:, [0, 1, 2], b]; m[True]
m[:, xp.asarray(False)]; m[[]]

m @ k; v @ v; t @ m; px @ m; big.T @ big; xp.tensordot(t, m, axes=1); xp.tensordot(t, m, axes=((2,), (0,)))
xp.vecdot(z, z[0]); xp.vecdot(k, k); xp.linalg.outer(k, v); xp.linalg.cross(t, t[0] + 1, axis=-2)
xp.linalg.diagonal(t, offset=2); xp.linalg.trace(sq, offset=-1); xp.linalg.vector_norm(z, axis=0, ord=1)
xp.linalg.solve(sq, m); xp.linalg.solve(sq, px); xp.linalg.inv(sq); xp.linalg.det(sq); xp.linalg.slogdet(sq)
xp.linalg.cholesky(sq @ sq.mT, upper=True); xp.linalg.matrix_power(sq, -2); xp.linalg.pinv(z)
xp.linalg.matrix_rank(big); xp.linalg.matrix_norm(m, ord="nuc"); xp.linalg.matrix_norm(sq, ord=-xp.inf)
xp.linalg.svdvals(z); abs(xp.linalg.svd(big, full_matrices=False).U)
abs(xp.linalg.qr(big, mode="complete").R); xp.linalg.eigvalsh(m @ m.T)
abs(xp.linalg.eigh(m @ m.T).eigenvectors); xp.sort(abs(xp.linalg.eigvals(sq)))

xp.fft.fft(z, n=7); xp.fft.ifft(v, norm="ortho"); xp.fft.rfft(t, axis=1); xp.fft.irfft(z); xp.fft.hfft(z, n=5)
xp.fft.ihfft(k); xp.fft.fftn(big); xp.fft.ifftn(z, axes=(0,)); xp.fft.rfftn(t, s=(2, 5), axes=(2, 0))
xp.fft.irfftn(z); xp.fft.fftfreq(5, d=0.5); xp.fft.rfftfreq(6); xp.fft.fftshift(m)
xp.fft.ifftshift(m, axes=1)
"""

ASSIGNMENTS = """
m[1] = 2; m[:, ::-2] = v[:3]; m[m > 0] = 0; m[m > 0] = -m[m > 0]; m[b] = k; m[:, k] = m; m[[0, 0], 1] += v[:2]
big[3:5, k] = m[None, :2]; big[...] = 1; big[7:2] = 0; t[1, :, b] = 0; t[xp.asarray(True)] = 5; k[:] = v[:5]
t += m[:, 0]; m **= 3; k <<= 2; b |= px > 100; sq @= sq; z[0] = k[1]; big[1:] -= big[:-1]
"""

REFUSALS = {
    ValueError: """
        m + v; m @ m; xp.reshape(m, (3, -1)); xp.max(none); xp.concat([m, v]); xp.sum(m, axis=(0, 0)); bool(m)
        k += xp.zeros((2, 5), dtype=k.dtype); m[0] = v; xp.zeros(-1); xp.fft.fft(v, norm='x'); k ** -k
        xp.squeeze(m, axis=0); xp.fft.fft(v, n=0); xp.asarray(k, dtype=xp.int8, copy=False); xp.repeat(k, -k)
    """,
    IndexError: "m[4]; m[0, 0, 0]; m[k + 2]; m[[9]]; m[v > 0]; m[v]; m[0.5]; m[k, [0, 1]]; xp.sum(m, axis=2)",
    TypeError: "m & 1; k /= 2; len(v[0]); float(z); z // 2; m + 'a'; xp.fft.rfft(z); [1][v[0]]",
    OverflowError: "px + 256; px[0] = -1",
    np.linalg.LinAlgError: "xp.linalg.inv(sq * 0); xp.linalg.cholesky(-sq); xp.linalg.det(m)",
}


def rows(table):
    return [row.strip() for row in table.replace("\n", ";").split(";") if row.strip()]


class Namespace(ClientTest):
    def setUp(self):
        super().setUp()
        self.enterContext(xp.default_device(self.session))
        self.arrays = {name: xp.asarray(data) for name, data in DATA.items()}

    def both_scopes(self):
        return [
            {"np": np, "xp": module} | {name: module.asarray(x, copy=True) for name, x in arrays.items()}
            for module, arrays in [(xp, self.arrays), (np, DATA)]
        ]

    def assert_agrees(self, ours, theirs):
        if isinstance(theirs, tuple):
            for pair in zip(ours, theirs, strict=True):
                self.assert_agrees(*pair)
            return
        self.assertEqual((ours.device, ours.dtype, ours.shape), (self.session, theirs.dtype, theirs.shape))
        tolerance = 1000 * np.finfo(theirs.dtype).eps if theirs.dtype.kind in "fc" else 0
        np.testing.assert_allclose(np.asarray(ours), theirs, tolerance, tolerance, strict=True)

    def test_formulas(self):
        for formula in rows(FORMULAS):
            with self.subTest(formula):
                self.assert_agrees(*(eval(formula, scope) for scope in self.both_scopes()))

    def test_assignments(self):
        for statement in rows(ASSIGNMENTS):
            with self.subTest(statement):
                ours, theirs = self.both_scopes()
                name = statement.replace("[", " ").split()[0]
                targets = ours[name], theirs[name]
                exec(statement, ours)
                exec(statement, theirs)
                self.assert_agrees(*targets)
                self.assert_same(np.asarray(self.arrays[name]), DATA[name])

    def test_refusals(self):
        for error, table in REFUSALS.items():
            for statement in rows(table):
                for scope in self.both_scopes():
                    with self.subTest(statement, module=scope["xp"].__name__), self.assertRaises(error):
                        exec(statement if "= " in statement else f"({statement}).tolist()", scope)

    def test_a_singular_matrix_raises_at_the_call(self):
        with self.assertRaises(np.linalg.LinAlgError):
            xp.linalg.solve(xp.ones((2, 2)), xp.ones(2))

    def test_conversions(self):
        big, k = self.arrays["big"], self.arrays["k"]
        self.assertEqual(
            (int(k[0]), range(k[2]), f"{k[0] / 2:.2f}", bool(k[1])), (3, range(2), "1.50", False)
        )
        self.assertEqual(repr(k), "Array([3, 0, 2, 2, 1], dtype=int32)")
        self.assertIs(big.__array_namespace__(), xp)
        self.assert_same(np.from_dlpack(big), DATA["big"])
        self.assert_agrees(xp.from_dlpack(DATA["big"].T), DATA["big"].T)
        self.assert_agrees(xp.asarray(DATA["v"].astype(">f8")), DATA["v"])
        self.assert_agrees(pickle.loads(pickle.dumps(big)), DATA["big"])


if __name__ == "__main__":
    harness.main()
