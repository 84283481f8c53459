"""explain, on a client, a session, a stored program and a remote array."""

import harness
import numpy as np
from client_test import ClientTest
from tensord import Explanation, Step, TensorType


class Explaining(ClientTest):
    def test_an_input_is_a_type_or_what_a_run_takes(self):
        w = self.session.put("w", np.ones((2, 3), np.int16))
        types = [("int16", [2, 3]), (np.int16, np.array([2, 3])), (np.dtype("i2"), (2, 3))]
        for x in [*types, self.session.tensors()["w"], np.ones((2, 3), np.int16), "w", w]:
            plan = self.session.explain("y = x * k + pair", x=x, k=np.int16(2), pair=((1,), (2,)))
            self.assertEqual(plan.outputs, {"y": TensorType("int16", (2, 3))})
            self.assertEqual((plan.batches, plan.notes, plan.ms), (True, (), None))

    def test_options_are_a_runs_and_nothing_is_stored(self):
        inputs = {"profile": ("bfloat16", [9])}
        plan = self.session.explain(
            "a = profile[profile > 0]\nb = a + 1", inputs, store={"b": "kept"}, outputs="a", profile=True
        )
        self.assertEqual(plan.outputs, {"kept": ("bfloat16", (-1,)), "a": ("bfloat16", (-1,))})
        self.assertTrue(any("it stores" in note for note in plan.notes))
        self.assertEqual(plan.ms, sum(step.ms for step in plan.steps))
        self.assertEqual(self.session.tensors(), {})
        self.assertFalse(self.client.explain("arange(3)", batch=False).batches)

    def test_a_stored_program(self):
        program = self.session.put_program(
            "p", "y = x @ v", {"x": ("float32", [-1, 3]), "v": ("float32", [3, 2])}
        )
        plan = program.explain(x=("float32", [5, 3]), batch=False, profile=True)
        self.assertEqual(plan.outputs["y"].shape, (5, 2))
        self.assertEqual([(step.kind, step.lines, step.flops) for step in plan.steps], [("matmul", (1,), 60)])
        self.assertIsNotNone(plan.ms)
        with self.refused("invalid_argument"):
            program.explain()

    def test_a_remote_array_is_explained_in_one_request(self):
        w = self.session.put("w", np.ones((4, 3), np.float32))
        with self.requests(1):
            plan = np.tanh(w @ np.ones((3, 2), np.float32)).explain(profile=True)
        self.assertEqual(plan.outputs, {"result": ("float32", (4, 2))})
        self.assertIn("matmul", [step.kind for step in plan.steps])
        self.assertIsNotNone(plan.ms)

    def test_a_fault_has_a_caret(self):
        with self.refused("unknown_name") as caught:
            self.client.explain("1 + softmx(x)", x=("float32", [2]))
        self.assertEqual(caught.exception.__notes__, ["    1 + softmx(x)\n        ^"])

    def test_it_prints_as_a_table(self):
        steps = (
            Step("kernel", (1, 2, 3, 7), "add", 100, 999, 0.5),
            Step("sort", (), "big", 3 << 20, 2.5e9, 12),
        )
        plan = Explanation({"y": TensorType("int8", (-1, 2))}, 1536, False, steps, ("no \x1b[2J",))
        table = [
            "LINES  KIND      BYTES  FLOPS       MS  SUMMARY",
            "1-3,7  kernel    100 B    999   0.5000  add",
            "-      sort    3.0 MiB  2.5 G  12.0000  big",
            "",
            "output: y int8 [-1, 2]",
            "time: 12.5000 ms",
            "memory: 1.5 KiB",
            "batches: no",
            "note: no \\u001b[2J",
        ]
        self.assertEqual(str(plan).splitlines(), table)
        self.assertEqual(repr(plan), str(plan))
        self.assertNotIn("MS", str(self.client.explain("a = 1", outputs=[])))


if __name__ == "__main__":
    harness.main()
