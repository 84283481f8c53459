"""tensorctl import."""

import json

import harness
import numpy as np
from command import CommandTest
from onnx_bytes import adder, external, graph, model, node, tensor, value

WEIGHT = np.arange(300_000, dtype=np.float32)
REFUSED, FILE = 1, 8


class Import(CommandTest):
    def setUp(self):
        super().setUp()
        self.use_session("s")
        (self.folder / "a").mkdir()
        (self.folder / "a/m.data").write_bytes(WEIGHT.tobytes())

    def write(self, file):
        (self.folder / "a/m.onnx").write_bytes(file)
        return "a/m.onnx"

    def tensors(self):
        return json.loads(self.ok("tensors", "--json"))

    def test_a_model_and_its_data_go_under_one_bar(self):
        path = self.write(adder(external("w", WEIGHT, "./m.data")))
        status, shown = self.on_terminal("import", "m", path, "--as", "bfloat16")
        self.assertEqual((status, shown.count("\n")), (0, 1), shown)
        self.assertIn("100%", shown)
        self.assertEqual(self.tensors(), {"m.w": {"dtype": "bfloat16", "shape": [len(WEIGHT)]}})

    def test_a_model_may_come_from_a_pipe(self):
        self.ok("import", "m", "-", stdin=adder(tensor("w", np.float32([1, 2]))))
        self.assertEqual(json.loads(self.ok("call", "m", "x=[2,2]", "--json"))["y"]["data"], [3, 4])

    def test_a_failure_leaves_nothing(self):
        rows = [
            (REFUSED, "needs", adder(external("w", WEIGHT, "m.data", 4))),
            (REFUSED, "cut short", adder(tensor("w", WEIGHT))[:9000]),
            (FILE, "a/none", adder(external("w", WEIGHT, "none"))),
            (FILE, "outside", adder(external("w", WEIGHT, "../a/m.data"))),
            (FILE, "outside", adder(external("w", WEIGHT, str(self.folder / "a/m.data")))),
        ]
        for status, words, file in rows:
            with self.subTest(words):
                self.assertIn(words, self.fails(status, "import", "m", self.write(file)))
                self.assertEqual(self.tensors(), {})

    def test_a_tensor_of_the_files_name_is_spared(self):
        np.save(self.folder / "mine.npy", np.float32([1]))
        self.ok("put", "m.data", "mine.npy")
        path = self.write(adder(external("w", WEIGHT, "m.data")))
        self.assertIn("already has", self.fails(FILE, "import", "m", path))
        self.assertEqual(self.tensors(), {"m.data": {"dtype": "float32", "shape": [1]}})

    def test_odd_names_are_sent_and_printed_safely(self):
        name = 'y "\x1b[2J'
        nodes = [node("Add", ["a b", "a b"], output) for output in (name, "z")]
        self.ok("import", "m", self.write(model(graph(nodes, [value("a b")], [value(name), value("z")]))))
        np.save(self.folder / "x.npy", np.float32([1]))
        self.assertEqual(json.loads(self.ok("call", "m", "a b=@x.npy", "--json"))[name]["data"], [2])
        self.assertNotIn("\x1b", self.ok("call", "m", "a b=[1]"))


if __name__ == "__main__":
    harness.main()
