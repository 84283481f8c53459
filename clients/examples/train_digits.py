"""Trains a two-layer network on the handwritten digits, with the data and the weights staying in a session.

It trains twice, with grad and with the backward ops, and compares the gradients of the two.
The data is E. Alpaydin and C. Kaynak's; see write_digits.py.

Usage: train_digits.py URL
"""

import sys

import numpy as np
import tensord
from numpy.typing import NDArray
from write_digits import split_digits

STEPS = 300
WEIGHTS = ["w1", "b1", "w2", "b2"]
GRADIENTS = [f"d{name}" for name in WEIGHTS]

INITIALISE = """
w1 = random_normal([64, 64], seed=1) * sqrt(2 / 64); b1 = zeros(64)
w2 = random_normal([64, 10], seed=2) * sqrt(1 / 64); b2 = zeros(10)
"""
FORWARD = """
rows = random_integers([128], 0, train_labels.shape[0], seed=step)
x = train_images[rows] / 16
labels = train_labels[rows]
z = x @ w1 + b1
h = relu(z)
logits = h @ w2 + b2
"""
BACKWARD = {
    "grad": """
loss = mean(softmax_cross_entropy(logits, labels))
dw1, db1, dw2, db2 = grad(loss, w1, b1, w2, b2)
""",
    "backward ops": """
dlogits = softmax_cross_entropy_backward(softmax(logits), labels) / x.shape[0]
dz = relu_backward(dlogits @ w2.T, z)
dw1 = x.T @ dz; db1 = sum(dz, axis=0)
dw2 = h.T @ dlogits; db2 = sum(dlogits, axis=0)
""",
}
UPDATE = "w1 -= rate * dw1; b1 -= rate * db1; w2 -= rate * dw2; b2 -= rate * db2"
ACCURACY = "mean(argmax(relu(test_images / 16 @ w1 + b1) @ w2 + b2, axis=1) == test_labels)"


def train(session: tensord.Session, backward: str) -> float:
    """Trains from fresh weights, and returns the accuracy on the held-out digits."""
    session.run(INITIALISE, store=WEIGHTS)
    program = session.put_program(
        "step", FORWARD + backward + UPDATE, {"step": None, "rate": None}, store=WEIGHTS
    )
    for step in range(STEPS):
        program.run(step=step, rate=0.5 * (1 - step / STEPS))
    return float(session.run(ACCURACY)["result"])


def gradients(session: tensord.Session, backward: str) -> NDArray[np.float32]:
    """All the gradients for one batch, at the session's weights."""
    reply = session.run(FORWARD + backward, step=0, outputs=GRADIENTS)
    return np.concatenate([reply[name].ravel() for name in GRADIENTS])


def main(url: str) -> None:
    with tensord.Client(url).session() as session:
        for name, array in split_digits().items():
            session.put(name, array)
        for way, backward in BACKWARD.items():
            print(f"held-out accuracy with {way}: {train(session, backward):.4f}")
        automatic, explicit = (gradients(session, backward) for backward in BACKWARD.values())
        print(f"largest gradient: {np.abs(automatic).max():.2e}")
        print(f"largest difference between the two ways: {np.abs(automatic - explicit).max():.2e}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        main(sys.argv[1])
    except tensord.Error as error:
        sys.exit(str(error))
