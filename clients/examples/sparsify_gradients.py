"""Fits least squares while sending only the largest 2% of each gradient, as a worker in a cluster might.

The session plays the worker, and this script the server that holds the weights. With error feedback, what a
step leaves out is added to the next gradient, so it is sent late rather than lost.

Usage: sparsify_gradients.py URL
"""

import sys

import numpy as np
import tensord

ROWS, WIDTH, KEPT, STEPS = 4000, 500, 10, 300

DATA = """
x = random_normal([rows, width], seed=1)
y = x @ random_normal([width], seed=2)
"""
STEP = """
batch = random_integers([64], 0, x.shape[0], seed=step)
loss = mean(square(x[batch] @ w - y[batch]))
update = rate * grad(loss, w) + feedback * unsent
values, indices = sparsify_topk(update, k=k)
unsent = index_add(update, indices, -values)
"""


def train(session: tensord.Session, kept: int, feedback: bool) -> float:
    """Returns the loss at the end, as a share of the loss at the start."""
    weights = np.zeros(WIDTH, np.float32)
    session.put("unsent", np.zeros_like(weights))
    for step in range(STEPS):
        inputs = {"w": weights, "step": step, "rate": 0.01, "k": kept, "feedback": float(feedback)}
        sent = session.run(STEP, inputs, store="unsent", outputs=["values", "indices"])
        weights[sent["indices"]] -= sent["values"]
    x, y = session["x"], session["y"]
    return float(np.square(x @ weights - y).mean() / np.square(y).mean())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tensord.Client(sys.argv[1]).session() as session:
        session.run(DATA, rows=ROWS, width=WIDTH, store=["x", "y"])
        print(f"loss with whole gradients: {train(session, WIDTH, feedback=False):.2e}")
        print(f"loss with the largest 2%: {train(session, KEPT, feedback=False):.2e}")
        print(f"loss with the largest 2% and error feedback: {train(session, KEPT, feedback=True):.2e}")
