"""Random assignments to elements mean what they do in NumPy, as their lengths and scalars vary."""

import random
from dataclasses import dataclass

import harness
import numpy as np
import tensord
from comparing import ComparingTest, Variables, mentioned, run_in_python, slopes

BOUNDS = ["", "", "", "0", "1", "2", "-1", "-2", "40", "k", "k + 2", "-k"]
STEPS = ["", "", "", "", "2", "-1", "-2", "3"]
SINGLES = ["0", "1", "-1", "k % 2", "-1 - k % 2", "i[0]"]
INDICES = ["i", "i", "i[::-1]", "i[:, None]", "[1]", "i * 0"]


@dataclass
class Assignment:
    """Its value is the input `name`, whose shape follows that of the elements."""

    subscripts: str
    mark: str
    name: str
    kept_axes: list[bool]  # of the value, from the last; the others have extent 1

    def __str__(self) -> str:
        return f"x[{self.subscripts}] {self.mark} {self.name}\n"

    def value_shape(self, inputs: Variables) -> list[int]:
        try:
            shape = run_in_python(f"read = x[{self.subscripts}]", inputs)["read"].shape
        except IndexError:
            return []
        return [extent if kept else 1 for extent, kept in zip(shape[::-1], self.kept_axes, strict=False)][
            ::-1
        ]


def random_subscripts(dice: random.Random, rank: int) -> str:
    parts: list[str] = []
    axis, has_ellipsis = 0, False
    while axis < rank and (not parts or has_ellipsis or dice.random() < 0.7):
        kind = dice.choice(["slice"] * 4 + ["single"] * 2 + ["indices"] * 2 + [":", "None", "...", "mask"])
        covered = 1
        if kind == "slice":
            parts.append(f"{dice.choice(BOUNDS)}:{dice.choice(BOUNDS)}:{dice.choice(STEPS)}")
        elif kind in ("single", "indices"):
            parts.append(dice.choice(SINGLES if kind == "single" else INDICES))
        elif kind == "mask":
            covered = dice.randint(1, rank - axis)
            whole = [":" if axis <= other < axis + covered else "0" for other in range(rank)]
            parts.append(f"marks[{', '.join(whole)}]")
        elif kind == "...":
            if has_ellipsis:
                continue
            covered, has_ellipsis = dice.randint(0, rank - axis), True
            parts.append(kind)
        else:
            covered = 0 if kind == "None" else 1
            parts.append(kind)
        axis += covered
    return ", ".join(parts)


def random_assignments(dice: random.Random, rank: int) -> list[Assignment]:
    return [
        Assignment(
            random_subscripts(dice, rank),
            dice.choice(["=", "=", "+=", "-=", "*="]),
            f"v{n}",
            [dice.random() < 0.8 for _ in range(dice.choice([0, 1, 2, 8, 8]))],
        )
        for n in range(dice.choice([1, 1, 2, 3]))
    ]


def random_inputs(
    dice: random.Random, shape: list[int], assignments: list[Assignment], text: str
) -> Variables:
    numbers = np.random.default_rng(dice.getrandbits(32))
    inputs = {
        "x": numbers.normal(size=shape),
        "marks": numbers.random(shape) < 0.4,
        "i": numbers.integers(-2, 2, dice.randint(2, 5)),
        "k": dice.randint(0, 4),
    }
    inputs |= {each.name: numbers.normal(size=each.value_shape(inputs)) for each in assignments}
    return mentioned(text, inputs)


def random_shapes(dice: random.Random, count: int) -> list[list[int]]:
    """Some axes keep their extents, and the daemon learns to pad the others."""
    extents = [dice.choice([0, 0, 2, 3, 5]) for _ in range(dice.randint(1, 3))]
    return [[extent or dice.randint(2, 24) for extent in extents] for _ in range(count)]


class Assignments(ComparingTest):
    def expected(self, text: str, inputs: Variables) -> Variables | None:
        """None if NumPy refuses, as the daemon then must."""
        try:
            return run_in_python(text, inputs)
        except (IndexError, ValueError):
            with self.assertRaises(tensord.Error) as caught:
                self.session.run(text, inputs, outputs="x")
            self.assertIn(caught.exception.code, ("shape_mismatch", "index_out_of_range"))
            return None

    def test_results(self) -> None:
        for seed, dice in self.seeds(300):
            shapes = random_shapes(dice, 4)
            assignments = random_assignments(dice, len(shapes[0]))
            text = dice.choice(["", "x = x * 2\n", "x = x[::-1]\n"]) + "".join(map(str, assignments))
            with self.trying(seed, text):
                for shape in shapes:
                    inputs = random_inputs(dice, shape, assignments, text)
                    if want := self.expected(text, inputs):
                        got = self.session.run(text, inputs, outputs="x")["x"]
                        np.testing.assert_allclose(got, want["x"], 1e-12, 1e-12, strict=True)

    def test_stored_tensors(self) -> None:
        for seed, dice in self.seeds(100):
            shape = dice.choice([[9000], [400, 30], [30, 400], [30, 20, 16]])
            assignments = random_assignments(dice, len(shape))
            text = "".join(map(str, assignments))
            with self.trying(seed, text):
                for _ in range(3):
                    inputs = random_inputs(dice, shape, assignments, text)
                    if want := self.expected(text, inputs):
                        self.session.put("x", inputs.pop("x"))
                        self.session.run(text, inputs, store="x", outputs=[])
                        np.testing.assert_allclose(
                            self.session.get("x"), want["x"], 1e-12, 1e-12, strict=True
                        )

    def check_gradients(self, text: str, inputs: Variables, names: list[str]) -> None:
        """Along one direction, in which each input moves by its own cosine."""
        text += "loss = sum(sin(x))\n"
        targets, gradients = ", ".join(names), ", ".join(f"d{name}" for name in names)
        along = " + ".join(f"sum(d{name} * stop_gradient(cos({name})))" for name in names)
        twice = f"{gradients} = grad(loss, {targets})\nfirst = {along}\n"
        twice += f"{gradients} = grad(first, {targets})\nsecond = {along}\n"
        got = self.session.run(text + twice, inputs, outputs=["first", "second"])

        def loss_at(step: float) -> float:
            moved = {name: np.asarray(inputs[name] + step * np.cos(inputs[name])) for name in names}
            return float(run_in_python(text, inputs | moved)["loss"])

        np.testing.assert_allclose([got["first"], got["second"]], slopes(loss_at), 1e-5, 1e-5)

    def test_first_and_second_gradients(self) -> None:
        for seed, dice in self.seeds(100):
            shapes = random_shapes(dice, 3)
            assignments = random_assignments(dice, len(shapes[0]))
            text = "".join(map(str, assignments))
            with self.trying(seed, text):
                for shape in shapes:
                    inputs = random_inputs(dice, shape, assignments, text)
                    if self.expected(text, inputs):
                        inputs["u"] = inputs.pop("x")
                        self.check_gradients(
                            "x = u * 1\n" + text, inputs, ["u", *(a.name for a in assignments)]
                        )


if __name__ == "__main__":
    harness.main()
