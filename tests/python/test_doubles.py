"""The setting default_float."""

import contextlib
import tempfile

import harness
import numpy as np
import tensord
from client_test import ClientTest

THIRDS = np.arange(3) / 3
WANT_A_DTYPE = [
    "arange(3) / 3",
    "arange(3.0)",
    "zeros(2)",
    "one_hot([1], 2)",
    "[0.1, 2]",
    "1 / 3",
    "arange(2) * 0.1",
    "mean(arange(3))",
    "std(arange(3))",
    "softmax(arange(3))",
    "where(arange(2) > 0, 0.1, 0.2)",
]
HAVE_ONE = [
    "x * 0.1 + [1, 2]",
    "x + zeros(2, 'float32')",
    "softmax_cross_entropy(x[None], [1])",
    "softmax_cross_entropy_backward(x[None], [1])",
    "layer_norm(x)",
    "grad(sum(relu(x) * max(x)), x)",
]


class Doubles(ClientTest):
    def setUp(self):
        super().setUp()
        self.doubles = self.enterContext(self.client.session(default_float="float64"))

    def test_what_wants_a_dtype_is_float64(self):
        for program in WANT_A_DTYPE:
            with self.subTest(program):
                single, double = (s.run(program)["result"] for s in (self.session, self.doubles))
                self.assertEqual((single.dtype, double.dtype), (np.float32, np.float64))
                np.testing.assert_allclose(double, single, rtol=1e-6)
        self.assert_same(self.doubles.run("std(arange(3))")["result"], np.array(np.std(np.arange(3))))
        self.doubles.put("x", [0.1, 16777217])
        self.assert_same(self.doubles.get("x"), np.array([0.1, 16777217]))

    def test_typed_tensors_are_left_alone(self):
        for program in HAVE_ONE:
            with self.subTest(program):
                single, double = (s.run(program, x=np.float32([1, 2])) for s in (self.session, self.doubles))
                self.assert_same(double["result"], single["result"])

    def test_a_body_overrides_the_session(self):
        for session, dtype in (self.session, "float64"), (self.doubles, "float32"):
            for route, body in ("run", {"program": "ones(1)"}), ("ops/ones", {"shape": 1}):
                reply = self.fetch(f"/v1/sessions/{session.name}/{route}", {**body, "default_float": dtype})
                self.assertEqual(reply["result"]["dtype"], dtype)
        for wrong in "float16", 64:
            with self.refused("invalid_argument"):
                self.client.session(default_float=wrong)

    def test_a_stored_program_keeps_its_own(self):
        program = "def thirds():\n    return arange(3) / 3\nn = int(sum(arange(3)))\nthirds()[:n]"
        for owner, other, dtype in (self.session, "float64", "f4"), (self.doubles, "float32", "f8"):
            owner.put_program("p", program)
            self.client.session(owner.name, default_float=other)
            with self.client.session(base=owner, default_float=other) as heir:
                self.assert_same(heir.program("p").run()["result"], THIRDS.astype(dtype))
                both = heir.run("inner = call('p'); outer = arange(3) / 3", outputs=["inner", "outer"])
                self.assert_same(both["inner"], THIRDS.astype(dtype))
                self.assert_same(both["outer"], THIRDS.astype(other))

    def test_untyped_outputs_of_a_call_keep_it_too(self):
        self.doubles.put_program("p", "a, b = x / 3, [0.1, 2]", {"x": None})
        with self.client.session(base=self.doubles) as heir:
            outputs = heir.run("a, b = call('p', x=x)", x=1)
        self.assert_same(outputs["a"], np.array(1 / 3))
        self.assert_same(outputs["b"], np.array([0.1, 2]))

    def test_a_save_keeps_it(self):
        flags = ("--state-dir", self.enterContext(tempfile.TemporaryDirectory()))

        @contextlib.contextmanager
        def running():
            with harness.another_daemon(*flags) as url, tensord.Client(url) as client:
                yield client

        with running() as client:
            client.session("s").put_program("before", "ones(1)")
            client.session("s").save()
            client.session("s", default_float="float64")
        with running() as client:
            session = client.session("s")
            self.assertEqual(session.info()["default_float"], "float64")
            self.assert_same(session.run("ones(1)")["result"], np.ones(1))
            self.assert_same(session.program("before").run()["result"], np.ones(1, np.float32))


if __name__ == "__main__":
    harness.main()
