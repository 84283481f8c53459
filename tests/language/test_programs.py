"""Random programs with functions, loops and branches give what Python gives."""

import json
import random
import urllib.request
from typing import Any

import harness
import numpy as np
from comparing import ComparingTest, Variables, mentioned, run_in_python, slopes
from generator import VARIABLES, Generator

RESULTS = [name for names in VARIABLES.values() for name in names]
STATE = ["log", "table"]


def random_inputs(dice: random.Random, is_smooth: bool = False) -> Variables:
    numbers, length = np.random.default_rng(dice.getrandbits(32)), dice.choice([3, 4, 7, 20])

    def tensor(*shape: int) -> Any:
        return numbers.normal(size=shape) if is_smooth else numbers.integers(-20, 100, shape)

    counts = {name: dice.randint(0, 9) for name in VARIABLES["C"]}
    tensors = {"n0": tensor(), "n1": tensor(), "v0": tensor(length), "v1": tensor(length)}
    return counts | tensors | {"one": np.array(1.0)}


def as_json(value: Any) -> Any:
    return value if isinstance(value, int) else {"dtype": value.dtype.name, "data": value.tolist()}


def plain(bundle: Variables) -> Variables:
    return {name: x["data"] if isinstance(x, dict) else np.asarray(x).tolist() for name, x in bundle.items()}


class Programs(ComparingTest):
    def check_whole(self, text: str, dice: random.Random) -> None:
        """Each run has other values, and most have another length."""
        text += f"{', '.join(RESULTS)} = {', '.join(RESULTS)}\n"
        for _ in range(3):
            inputs = mentioned(text, random_inputs(dice))
            want = run_in_python(text, inputs)
            self.assertEqual(
                plain(self.session.run(text, inputs)), plain({name: want[name] for name in RESULTS})
            )

    def test_short_loops(self) -> None:
        for seed, dice in self.seeds(100):
            text = Generator(dice).program()
            with self.trying(seed, text):
                self.check_whole(text, dice)

    def test_loops_of_hundreds_of_rounds(self) -> None:
        for seed, dice in self.seeds(20):
            text = Generator(dice).program(is_long=True)
            with self.trying(seed, text):
                self.check_whole(text, dice)

    def test_stored_tensors_that_grow_and_change(self) -> None:
        for seed, dice in self.seeds(30):
            text = (
                Generator(dice, has_state=True).program(is_long=seed % 3 == 0) + "log, table = log, table\n"
            )
            state = {"log": np.arange(3), "table": np.arange(36000).reshape(-1, 3)}
            for name in STATE:
                self.session.put(name, state[name])
            with self.trying(seed, text):
                for _ in range(3):
                    inputs = mentioned(text, random_inputs(dice))
                    state = run_in_python(text, inputs | {name: state[name] for name in STATE})
                    self.session.run(text, inputs, store=STATE, outputs=[])
                    for name in STATE:
                        np.testing.assert_array_equal(self.session.get(name), state[name], name, strict=True)

    def test_streams(self) -> None:
        for seed, dice in self.seeds(30):
            text = Generator(dice, yields=True).program(is_long=seed % 5 == 0) + "yield c0, v0\nv0\n"
            with self.trying(seed, text):
                inputs = mentioned(text, random_inputs(dice))
                want = run_in_python(text, inputs)
                body = {"program": text, "inputs": {name: as_json(x) for name, x in inputs.items()}}
                with urllib.request.urlopen(f"{self.url}/v1/run", json.dumps(body).encode()) as reply:
                    *lines, last = map(json.loads, reply)
                self.assertEqual(plain(last.get("done") or self.fail(last)), plain({"result": want["v0"]}))
                self.assertEqual([plain(line["yield"]) for line in lines], [*map(plain, want["yielded"])])

    def check_gradient(self, text: str, inputs: Variables) -> None:
        """Along one direction, in which each input moves by its own cosine."""
        inputs = inputs | {"a": inputs["v0"], "b": inputs["n0"]}
        del inputs["v0"], inputs["n0"]
        inputs = mentioned(text, inputs)
        closing = "da, db = grad(loss, a, b)\nslope = sum(da * cos(a)) + db * cos(b)\n"
        got = self.session.run(text + closing, inputs, outputs=["loss", "slope"])

        def loss_at(step: float) -> float:
            moved = {name: inputs[name] + step * np.cos(inputs[name]) for name in "ab"}
            return float(run_in_python(text, inputs | moved)["loss"])

        np.testing.assert_allclose(
            [got["loss"], got["slope"]], [loss_at(0), slopes(loss_at, 1e-6)[0]], 1e-5, 1e-6
        )

    def test_gradients(self) -> None:
        for seed, dice in self.seeds(60):
            body = Generator(dice, is_smooth=True).program()
            text = f"v0, n0 = a, b\n{body}loss = sum(sin(v0) + cos(v1)) + sin(n0 + n1 * one)\n"
            with self.trying(seed, text):
                for _ in range(2):
                    self.check_gradient(text, random_inputs(dice, is_smooth=True))


if __name__ == "__main__":
    harness.main()
