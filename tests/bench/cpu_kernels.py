"""The CPU back end beside NumPy, on the same cores and data."""

import ctypes

import numpy as np
from daemon import Daemon
from report import median_seconds


def softmax(m):
    e = np.exp(m - m.max(1, keepdims=True))
    return e / e.sum(1, keepdims=True)


def square_product(a):
    """The call that NumPy makes for a @ a, into the daemon's OpenBLAS in place of NumPy's own copy."""
    row_major, as_it_is, n, out = 101, 111, len(a), np.empty_like(a)
    multiply, matrix = ctypes.CDLL("libopenblas.so.0").cblas_sgemm, [np.ctypeslib.ndpointer(), ctypes.c_int]
    multiply.argtypes = [*[ctypes.c_int] * 6, ctypes.c_float, *matrix, *matrix, ctypes.c_float, *matrix]
    multiply(row_major, as_it_is, as_it_is, n, n, n, 1, a, n, a, n, 0, out, n)
    return out


def run(options, report):
    with Daemon(options, device="cpu") as daemon:
        shapes = {"x": [2**24], "y": [2**24], "m": [4096, 4096], "a": [2048, 2048]}
        daemon.store(
            **{name: f"random_normal({shape}, {seed})" for seed, (name, shape) in enumerate(shapes.items())}
        )
        x, y, m, a = (daemon.fetch(name) for name in shapes)
        print(daemon.json("GET", "/v1/info")["device"]["name"], "beside NumPy", np.__version__)
        rows = [
            ("y * sigmoid(x) + 1", lambda: y / (1 + np.exp(-x)) + 1, 2),
            ("softmax(m)", lambda: softmax(m), 2),
            ("squared_error(x, y)", lambda: np.square(x - y).sum() / 2, 2),
            (
                "a @ a",
                lambda: square_product(a),
                1 / 1.1,
            ),  # last, since OpenBLAS's threads spin for a while after it
        ]
        for program, rival, lead in rows:
            ours = median_seconds(lambda program=program: daemon.store(out=program), 21)
            theirs, wanted = median_seconds(rival, 21), rival()
            np.testing.assert_allclose(
                daemon.fetch("out"), wanted, rtol=1e-4, atol=1e-4 * np.abs(wanted).mean()
            )
            report.figure(program, ours * 1000, "ms")
            report.figure("  NumPy", theirs * 1000, "ms")
            report.figure("  lead over NumPy", theirs / ours, "times", at_least=round(lead, 2))
