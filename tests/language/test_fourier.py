"""Fourier transforms and long convolutions, by the daemon and by NumPy."""

import concurrent.futures
import warnings
from typing import Any

import harness
import numpy as np
import tensord
from comparing import ComparingTest, Variables, mentioned

NUMPY = vars(np) | vars(np.fft)

# Around each change of method: every radix, lines that are split, and primes that need a chirp.
LENGTHS = [1, 2, 3, 4, 5, 7, 8, 9, 30, 63, 64, 77, 134, 251, 257, 514, 1000, 2187, 4099, 4100, 4267]

AGREEING = """
fft(z); ifft(z); fft(x); ifft(x, 9, 0); fft(z, n=2, axis=1); fft(z, norm='ortho'); ifft(z, norm='forward')
rfft(x); rfft(x, 12, 1, 'forward'); rfft(x, 1); irfft(z); irfft(z, 7, 0); irfft(z, 1)
irfft(z, 30, 1, 'ortho')
irfft(x); hfft(z); hfft(z, 5, 0, 'forward'); hfft(x, norm='ortho'); ihfft(x); ihfft(x, 4, 0, 'forward')
fftn(z); ifftn(z); fftn(z, axes=[2, 0]); fftn(z, [7, 2], [1, 0], 'ortho'); ifftn(z, [-1, 8])
fftn(z, axes=[1])
rfftn(x); rfftn(x, [3, 6], [2, 0]); rfftn(x, [1, 1, 2]); irfftn(z); irfftn(z, [4, 4, 7])
irfftn(z, axes=[2, 0])
irfftn(z, [-1, -1], [0, 1]); irfftn(z, [1, 2], [0, 1]); irfftn(z, [6, 1], [0, 1], 'forward')
fftn(deep); ifftn(deep); rfftn(deep); irfftn(deep); irfftn(deep, axes=[4, 0, 3, 1]); fftn(deep, axes=[3, 1])
fftn(z, [300, 257], [0, 2]); irfftn(z, [263, 70], [1, 2]); rfftn(x, [5000, 2], [0, 1]); ifft(z, 257, 0)
fft(z.T); fft(z[::-1, 1:, ::2]); rfft(x[1:, 1:, 1:]); ifft(fft(z) * z)
irfft(z) + irfft(z)[::-1] + real(z)[..., :1]
fft(none); rfft(none); irfft(none); fft(none, 4, 0); irfftn(none, [2, 5]); fftshift(fft(z)); ifftshift(z, 1)
convolve(z[0, 0], z[1, :, 0]); convolve(x[0, 0], z[1, :, 0], 'same')
"""

REFUSED = """
fft(x, 0); fft(x, -1); fft(x, axis=3); fft(x[0, 0, 0]); fft(none, axis=0); fft(x, norm='none')
irfft(z[..., :1])
rfft(z); ihfft(z); rfftn(z); rfftn(x[0, 0, 0]); fftn(x, [2, 3], [0]); fftn(x, [2, 2, 2, 2])
fftn(x, axes=[0, -3])
fftn(x, [0, 2]); fftn(x, [-2]); fft(x, 2 ** 41); fftn(x, [2 ** 30, 2 ** 30]); fft(x, 2.5)
"""


def expressions(table: str) -> list[str]:
    return [text for line in table.strip().splitlines() for text in line.split("; ")]


def complex_normal(rng: np.random.Generator, *shape: int) -> Any:
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def operands() -> Variables:
    rng = np.random.default_rng(1)
    return {
        "x": rng.normal(size=(3, 5, 6)),
        "z": complex_normal(rng, 4, 3, 5),
        "deep": rng.normal(size=(2, 3, 2, 3, 4)),
        "none": np.zeros((0, 4)),
    }


class Fourier(ComparingTest):
    def result(self, text: str, inputs: Variables) -> Any:
        (got,) = self.session.run(text, mentioned(text, inputs)).values()
        return got

    def check(self, text: str, inputs: Variables) -> None:
        """Each element is within a few roundings of the largest."""
        with warnings.catch_warnings(action="ignore"):
            wanted = eval(text, NUMPY | inputs)
        within = 30 * np.finfo(wanted.dtype).eps * np.abs(wanted).max(initial=0)
        np.testing.assert_allclose(self.result(text, inputs), wanted, 0, within, strict=True)

    def test_arguments_mean_what_numpys_do(self) -> None:
        inputs = operands()
        for text in expressions(AGREEING):
            with self.subTest(text):
                self.check(text, inputs)

    def test_lengths_of_every_kind(self) -> None:
        rng = np.random.default_rng(2)
        for n in LENGTHS:
            z = complex_normal(rng, 9 if n < 1000 else 4, n)
            for given in (z, z[0].astype(np.complex64)):
                for text in ("fft(z)", "ifft(z)", "rfft(real(z))", f"irfft(z, {n})"):
                    with self.subTest(text, shape=given.shape):
                        self.check(text, {"z": given})

    def test_more_lines_than_the_workspace_holds(self) -> None:
        rng = np.random.default_rng(3)
        for shape in ((2100, 257), (70, 8192)):
            self.check("rfft(x)", {"x": rng.normal(size=shape).astype(np.float32)})

    def test_other_dtypes_become_floats(self) -> None:
        for dtype in ("bool", "int64", "float16"):
            got = self.result("fft(x)", {"x": np.array([1, 0, 1, 1], dtype)})
            np.testing.assert_array_equal(got, np.array([3, 1j, 1, -1j], np.complex64), strict=True)

    def test_a_real_signals_mean_is_real(self) -> None:
        for n in (257, 514):
            got = self.result("rfft(x)", {"x": np.random.default_rng(n).normal(size=n)})
            self.assertEqual(got[0].imag, 0)

    def test_an_inverse_leaves_a_stored_spectrum_alone(self) -> None:
        z = complex_normal(np.random.default_rng(4), 6, 9)
        self.session.run("kept = z", {"z": z}, store=["kept"])
        self.result("irfftn(kept, norm='forward')", {})
        np.testing.assert_array_equal(self.result("kept", {}), z)

    def test_bad_arguments_are_refused(self) -> None:
        inputs = operands()
        for text in expressions(REFUSED):
            with self.subTest(text):
                with self.assertRaises(tensord.Error) as caught:
                    self.result(text, inputs)
                self.assertIn(caught.exception.code, ("invalid_argument", "dtype_mismatch", "too_large"))

    def test_requests_of_mixed_lengths_at_once(self) -> None:
        def ask(seed: int) -> None:
            rng = np.random.default_rng(seed)
            x = rng.normal(size=(rng.integers(2, 6), rng.integers(20, 50)))
            self.check(
                "irfft(rfft(x, 40) * fft(x * x, 21))" if seed % 4 else "fft(x[:, :-18], axis=0)", {"x": x}
            )

        with concurrent.futures.ThreadPoolExecutor(16) as pool:
            list(pool.map(ask, range(400)))

    def test_a_long_convolution_keeps_each_sums_accuracy(self) -> None:
        rng = np.random.default_rng(5)
        noise, bell = rng.normal(size=9000), np.exp(-(np.linspace(-12, 12, 4100) ** 2))
        spoilt, fading = noise.copy(), noise.copy()
        spoilt[8000], fading[:300] = np.nan, 1e-30
        for a, v in ((noise, noise[:4100]), (fading, noise[:4100]), (bell, bell), (spoilt, bell)):
            error = self.result("convolve(a, v)", {"a": a, "v": v}) - (wanted := np.convolve(a, v))
            np.testing.assert_array_equal(np.isnan(error), np.isnan(wanted))
            self.assertFalse(np.any(np.abs(error) > 1e-12 * np.convolve(np.abs(a), np.abs(v))))

    def test_a_long_convolution_goes_by_transforms(self) -> None:
        self.assertIn("fourier", str(self.session.explain("convolve(ones([5000]), ones([5000]))")))


if __name__ == "__main__":
    harness.main()
