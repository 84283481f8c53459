"""The rows of the science section. In each group, `n(a, b)` is a on a GPU and b on the CPU."""

from row import Row, normal


class ScienceRow(Row):
    """The rival is Python in which `xp` is CuPy or NumPy. The targets are for our time over the rival's.

    Results that are not unique, such as eigenvectors, are checked through the formulas in `compared`.
    `tolerance` is for the error's length over the result's, where the problem magnifies rounding.
    """

    def __init__(self, name, program, rival, *, on_gpu=1.1, on_cpu=1.5, compared=(), tolerance=0, **rest):
        super().__init__(name, program, rival, **rest)
        self.on_gpu, self.on_cpu, self.tolerance = on_gpu, on_cpu, tolerance
        self.compared = compared or self.results


def linear_algebra(n):
    return [
        ScienceRow("gram", "out = x.T @ x", "out = x.T @ x", on_cpu=None, x=normal(n(2**20, 2**15), 256)),
    ]


def fourier(n):
    return []


def statistics(n):
    return []


def complex_numbers(n):
    return []


def rows(n):
    return [row for group in (linear_algebra, fourier, statistics, complex_numbers) for row in group(n)]
