"""The rows of the science section. In each group, `n(a, b)` is a on a GPU and b on the CPU."""

import re

from row import Row, normal, uniform


class ScienceRow(Row):
    """The rival is Python in which `xp` is CuPy or NumPy. The targets are for our time over the rival's.

    Results that are not unique, such as eigenvectors, are checked through the formulas in `compared`.
    `tolerance` is for the error's length over the result's, where the problem magnifies rounding.
    """

    def __init__(self, name, program, rival, *, on_gpu=1.1, on_cpu=1.5, compared=(), tolerance=0, **rest):
        super().__init__(name, program, rival, **rest)
        self.on_gpu, self.on_cpu, self.tolerance = on_gpu, on_cpu, tolerance
        self.compared = compared or self.results


def alike(name, rival, **rest):
    """A row whose program is the rival without its namespaces."""
    return ScienceRow(name, re.sub(r"xp\.(fft\.|linalg\.)?", "", rival), rival, **rest)


def linear_algebra(n):
    return [
        ScienceRow("gram", "out = x.T @ x", "out = x.T @ x", on_cpu=None, x=normal(n(2**20, 2**15), 256)),
    ]


def fourier(n):
    return []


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
    return []


def rows(n):
    return [row for group in (linear_algebra, fourier, statistics, complex_numbers) for row in group(n)]
