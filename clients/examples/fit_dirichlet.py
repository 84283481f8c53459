"""Fits a Dirichlet distribution to proportions, by Newton's method on the likelihood, in float64.

Usage: fit_dirichlet.py URL
"""

import sys

import numpy as np
import tensord
from numpy.typing import NDArray

# The likelihood needs only the mean logarithms. The first guess matches the data's moments.
START = """
mean_log = mean(log(p), axis=0)
m = mean(p, axis=0)
alpha = m * (sum(m * (1 - m)) / sum(var(p, axis=0)) - 1)
"""
# The Hessian is diag(q) plus z in every element, so a step needs no matrix.
STEP = """
g = digamma(sum(alpha)) - digamma(alpha) + mean_log
q = -polygamma(1, alpha)
z = polygamma(1, sum(alpha))
step = (g - sum(g / q) / (1 / z + sum(1 / q))) / q
alpha = maximum(alpha - step, alpha / 10)  # a full step could pass zero
change = max(abs(step) / alpha)
"""


def sample() -> NDArray[np.float64]:
    return np.random.default_rng(0).dirichlet([0.5, 2, 7, 30], size=100_000)


def fit(session: tensord.Session, proportions: NDArray[np.float64]) -> NDArray[np.float64]:
    session.run(START, p=proportions, store=["mean_log", "alpha"])
    for _ in range(100):
        if session.run(STEP, store="alpha")["change"] < 1e-10:
            return session.get("alpha")
    raise ArithmeticError("the fit did not converge")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tensord.Client(sys.argv[1]).session() as session:
        print(f"alpha: {fit(session, sample()).tolist()}")
