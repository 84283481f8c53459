"""The rows of the science section. In each group, `n(a, b)` is a on a GPU and b on the CPU."""

import re

from row import Data, Row, normal, uniform


class ScienceRow(Row):
    """The rival is Python in which `xp` is CuPy or NumPy. The targets are for our time over the rival's.

    Results that are not unique, such as eigenvectors, are checked through the formulas in `compared`.
    `tolerance` is for the error's length over the result's, where the problem magnifies rounding.
    """

    def __init__(self, name, program, rival, *, on_gpu=1.1, on_cpu=1.5, compared=(), tolerance=0, **rest):
        super().__init__(name, program, rival, **rest)
        self.on_gpu, self.on_cpu, self.tolerance = on_gpu, on_cpu, tolerance
        self.compared = compared or self.results


def pairs(*shape, dtype="complex64", imaginary=1):
    parts = f"random_normal({{shape}}, {{seed}}), random_normal({{shape}}, {{seed}} + 1000) * {imaginary}"
    return Data(f"complex({parts})", list(shape), dtype)


def alike(name, rival, **rest):
    """A row whose program is the rival without its namespaces."""
    return ScienceRow(name, re.sub(r"xp\.(fft\.|linalg\.)?", "", rival), rival, **rest)


def positive(*shape):
    noise = "random_normal({shape}, {seed})"
    return Data(f"{noise} @ {noise}.mT / {shape[-1]} + eye({shape[-1]})", list(shape), "float32")


def factorisations(size, *shape):
    def row(op, results, compared=(), more="", **data):
        rival = f"{results.replace(' ', ', ')} = xp.linalg.{op}({', '.join(data)}{more})"
        return alike(f"{op}_{size}", rival, results=results, compared=compared, **data)

    any_shape = [
        row("qr", "q r", ["q @ r", "abs(r)"], a=normal(*shape)),
        row("svd", "u s vh", ["s", "u * s[..., None, :] @ vh"], ", False", a=normal(*shape)),
    ]
    square = [
        row("solve", "x", a=positive(*shape), b=normal(*shape[:-1], 1)),
        row("cholesky", "c", a=positive(*shape)),
        row("eigh", "w v", ["w", "v * w[..., None, :] @ v.swapaxes(-1, -2)"], a=positive(*shape)),
    ]
    return square + any_shape if shape[-1] == shape[-2] else any_shape


def linear_algebra(n):
    return [
        *factorisations("small", n(100_000, 20_000), 8, 8),
        *factorisations("tall", n(1_000_000, 20_000), 256),
        *factorisations("large", n(4096, 1024), n(4096, 1024)),
    ]


def fourier(n):
    points, side = n(2**24, 2**20), n(4096, 1024)
    line, square, frames = normal(points), normal(side, side), normal(n(2**14, 2**10), 1024)
    by_pairs = "out = xp.fft.ifft(xp.fft.fft(x) * h)"
    by_halves = "out = xp.fft.irfft(xp.fft.rfft(x) * h)"
    return [
        alike("fft", "out = xp.fft.fft(x)", x=pairs(points)),
        alike("fft_complex128", "out = xp.fft.fft(x)", x=pairs(points, dtype="complex128")),
        alike("ifft", "out = xp.fft.ifft(x)", x=pairs(points)),
        alike("rfft", "out = xp.fft.rfft(x)", x=line),
        alike("irfft", "out = xp.fft.irfft(x)", x=pairs(points // 2 + 1, imaginary=0)),
        alike("fft_prime", "out = xp.fft.fft(x)", x=pairs(n(4194301, 262139))),
        alike("fft_decimal", "out = xp.fft.fft(x)", x=pairs(n(10**7, 10**6), dtype="complex128")),
        alike("fft_square", "out = xp.fft.fftn(x)", x=pairs(side, side)),
        alike("rfft_square", "out = xp.fft.rfftn(x)", x=square),
        alike("fft_of_columns", "out = xp.fft.fft(x, axis=0)", x=pairs(side, side)),
        alike("rfft_of_frames", "out = xp.fft.rfft(x)", x=frames),
        alike("rfft_of_frames_float64", "out = xp.fft.rfft(x)", x=normal(*frames.shape, dtype="float64")),
        alike("filter", by_pairs, x=pairs(points), h=pairs(points), on_gpu=1),
        alike("filter_of_reals", by_halves, x=line, h=normal(points // 2 + 1), on_gpu=1),
    ]


def statistics(n):
    x, doubles = normal(n(2**26, 2**22)), normal(n(2**26, 2**22), dtype="float64")
    return [
        alike("median", "out = xp.median(x)", x=x, on_cpu=None),
        alike("median_float64", "out = xp.median(x)", x=doubles, on_cpu=None),
        alike("median_of_rows", "out = xp.median(x, axis=1)", x=normal(n(8192, 512), 8192), on_cpu=None),
        alike("quantiles", "out = xp.quantile(x, q)", x=x, q=uniform(3, dtype="float64"), on_cpu=None),
        alike(
            "histogram",
            "out, edges = xp.histogram(x, 100)",
            results="out edges",
            x=x,
            tolerance=1e-4,
            on_cpu=None,
        ),
        alike(
            "histogram_float64",
            "out, edges = xp.histogram(x, 1000)",
            results="out edges",
            x=doubles,
            on_cpu=None,
        ),
        alike("cumprod", "out = xp.cumprod(1 + x / 9999)", x=doubles, tolerance=1e-8, on_cpu=None),
    ]


def complex_numbers(n):
    z, wide = pairs(n(2**26, 2**21)), pairs(n(2**25, 2**21), dtype="complex128")
    chain, faster = "out = (z * w + 2j) / (xp.conj(w) + 9) - z * z", {"on_gpu": 1, "on_cpu": None}
    square = pairs(*[n(4096, 512)] * 2)
    return [
        alike("complex_chain", chain, z=z, w=z, **faster),
        alike("complex_chain_complex128", chain, z=wide, w=wide, **faster),
        alike(
            "complex_interference",
            "out = xp.abs(z * xp.exp(1j * x) + 1) ** 2",
            z=z,
            x=normal(*z.shape),
            **faster,
        ),
        alike("complex_multiply", "out = z * w", z=z, w=z, on_cpu=None),
        alike("complex_sum", "out = xp.sum(xp.conj(z) * w)", z=wide, w=wide, **faster),
        alike("complex_product", "out = z @ w", z=square, w=square, on_cpu=None),
    ]


def rows(n):
    return [row for group in (linear_algebra, fourier, statistics, complex_numbers) for row in group(n)]
