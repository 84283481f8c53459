"""run, op, call and ops; their inputs, and how their errors look."""

import io
import json

import harness
import numpy as np
import safetensors.numpy
from command import CommandTest


class Calls(CommandTest):
    def setUp(self):
        super().setUp()
        self.use_session("calls")

    def test_a_program_comes_from_a_word_a_file_or_stdin(self):
        text = '\ufeffy = x * 2  # "é" \\ \r\ny + 1\r\n'.encode()
        (self.folder / "my program").write_bytes(text)
        for words in ([text.decode()], ["-f", "my program"], ["@my program"], ["-"], ["--file", "-"]):
            self.assertEqual(self.ok("run", *words, "x=3", stdin=text), "7\n")
        self.assertEqual(self.ok("run", stdin=b"1 + 1"), "2\n")
        self.assertEqual(self.ok("run", "--", "-x", "x=3"), "-3\n")

    def test_values_keep_their_digits_and_words_are_strings(self):
        self.ok("put", "user7/h", "-", stdin=b"[1, 2]")
        for words, printed in [
            (["run", "x", 'x={"dtype": "uint64", "data": 18446744073709551615}'], "18446744073709551615"),
            (["run", "x", "x=[NaN, -Infinity]"], "[ nan -inf]"),
            (["run", "x", "x=NaN"], "nan"),
            (["run", "x * 2", "x=user7/h"], "[2. 4.]"),
            (["run", "x", 'x="user7/h"'], "[1. 2.]"),
            (["op", "sum", "x=[[1, 2]]", "axis=None", "keepdims=True"], "[[3.]]"),
            (["op", "astype", "x=[1.5]", "dtype=int8", "--no-batch"], "[1]"),
        ]:
            self.assertEqual(self.ok(*words), printed + "\n")

    def test_inputs_come_from_files_in_any_layout(self):
        x = np.arange(24, dtype=np.int32).reshape(2, 3, 4) * 1000
        for layout in (x, np.asfortranarray(x), x.astype(">i4"), np.asfortranarray(x.astype(">i4"))):
            np.save(self.folder / "x.npy", layout)
            self.assertEqual(self.ok("run", "x + k", "x=@x.npy", "k=1"), f"{x + 1}\n")
        one = safetensors.numpy.save({"other": x})
        self.assertEqual(self.ok("op", "sum", "x=@-", "axis=1", stdin=one), f"{x.sum(1)}\n")
        self.assertEqual(self.ok("run", "x", "x=@-", stdin=b"\xef\xbb\xbf[1,\r\n2]\r\n"), "[1. 2.]\n")

    def test_outputs_go_to_files(self):
        self.ok("op", "topk", "x=[3, 9, 1]", "k=2", "--to", "top.safetensors")
        self.assertEqual(
            safetensors.numpy.load_file(self.folder / "top.safetensors")["indices"].tolist(), [1, 0]
        )
        piped = self.bytes_of("run", "arange(3)", "--to", "-", "--format", "npy")
        self.assertEqual(np.load(io.BytesIO(piped)).tolist(), [0, 1, 2])

    def test_outputs_keep_their_order_whatever_their_widths(self):
        program = "m = ones(1, 'int8'); z = ones(0); a = ones(1, 'float64'); k = ones(1, 'int16')"
        outputs = json.loads(self.ok("run", program, "--output", "m,z,a,k", "--json"))
        self.assertEqual(list(outputs), list("mzak"))
        self.assertEqual([output["data"] for output in outputs.values()], [[1], [], [1], [1]])

    def test_stores(self):
        self.ok("run", "a = 1; b = 2; c = 3", "--store", "a, b=p/b", "--store", "c")
        self.assertEqual(self.ok("op", "topk", "x=[3, 9]", "k=1", "--store", "best,at"), "")
        self.assertCountEqual(json.loads(self.ok("tensors", "--json")), ["a", "p/b", "c", "best", "at"])
        self.assertEqual(self.ok("get", "p/b") + self.ok("get", "at"), "2\n[1]\n")

    def test_stored_programs(self):
        self.ok("programs", "put", "scale", "-", "x=int16[-1]", "y=int16", "k", stdin=b"z = x * k\r\n\tz + y")
        self.assertEqual(self.ok("programs"), "scale\n")
        self.assertEqual(self.ok("call", "scale", "x=[1, 2]", "y=[[1]]", "k=2"), "[[3 5]]\n")
        self.assertIn("declares [-1]", self.fails(1, "call", "scale", "x=[[1]]", "y=1", "k=2"))
        said = self.fails(1, "call", "scale", "x=[1, 2]", "y=[1, 2, 3]", "k=2")
        self.assertTrue(said.endswith("\n 2 |     z + y\n   |       ^\n"), said)
        self.assertTrue(self.ok("programs", "get", "scale").startswith("z = x * k\n\tz + y\n# inputs: "))
        self.assertEqual(json.loads(self.ok("programs", "get", "scale", "--json"))["inputs"]["k"], {})
        self.ok("programs", "delete", "scale")
        self.fails(4, "call", "scale")

    def test_the_caret_is_under_the_place(self):
        long = "1 + " * 40
        for program, number, line, indent in [
            ("a = 1\r\nb = nope(a)\r\n", 2, "b = nope(a)", 4),
            ("a = 1\rb = nope(a)", 2, "b = nope(a)", 4),
            ("\ufeffa = nope(1)", 1, "a = nope(1)", 4),
            ("a =\t1 +\tnope(1)", 1, "a = 1 + nope(1)", 8),
            ("f('é漢e\u0301', $)", 1, "f('é漢e\u0301', $)", 10),
            ("a = “1”", 1, "a = “1”", 4),
            ("f('\x1b[2J\x9b\u202e', $)", 1, r"f('\u001b[2J\u009b\u202e', $)", 27),
            ("\n" * 11 + "1 +", 12, "1 +", 3),
            (f"{long}$ {long}", 1, f"...{long[-60:]}$ {long[:28]}...", 63),
        ]:
            with self.subTest(program):
                shown = self.fails(1, "run", program).splitlines()[1:]
                self.assertEqual(
                    shown, [f" {number} | {line}", f" {' ' * len(str(number))} | {' ' * indent}^"]
                )

    def test_mistakes_get_their_status_and_cause(self):
        np.save(self.folder / "x.npy", np.arange(4))
        (self.folder / "cut.npy").write_bytes((self.folder / "x.npy").read_bytes()[:-1])
        (self.folder / "stub.npy").write_bytes(b"\x93NUMPY")
        (self.folder / "wide").write_text("x + 1", "utf-16")
        (self.folder / "latin").write_text("1 # é", "latin-1")
        safetensors.numpy.save_file({"a": np.ones(1), "b": np.ones(1)}, self.folder / "two")
        for status, cause, *words in [
            (2, "Usage:"),
            (2, "did you mean 'sessions'", "sesions"),
            (2, "did you mean 'sessions delete'", "sessions", "delet", "calls"),
            (2, "second word", "load"),
            (2, "did you mean 'json'", "info", "--jsno"),
            (2, "takes no value", "info", "--json=1"),
            (2, "--url needs a value", "info", "--url"),
            (2, "info takes no --rate", "info", "--rate", "1"),
            (2, "usage: tensorctl op OP", "op"),
            (2, "put -- before", "run", "-x"),
            (2, "not NAME=VALUE", "run", "1", "+", "2"),
            (2, "x: the JSON is broken", "run", "x", 'x=1}, "store": {"x": "x"'),
            (2, "x: it has no value", "run", "x", "x="),
            (2, "from 0 to 20", "run", "1", "--precision", "21"),
            (2, "--store needs a name", "run", "1", "--store", ""),
            (2, "needs a name, as in x=@", "run", "x", "@x.npy"),
            (2, "holds 2 tensors", "run", "x", "x=@two"),
            (2, "only one thing", "run", "-", "x=@-"),
            (2, "not UTF-8", "run", "-f", "latin"),
            (2, "an op has no variables", "op", "relu", "x=1", "--store", "a=b"),
            (2, "the session needs a name", "run", "1", "-s", ""),
            (8, "UTF-16", "run", "-f", "wide"),
            (8, "cannot read absent: No such file", "run", "x", "x=@absent"),
            (8, "has 31 bytes of data", "run", "x", "x=@cut.npy"),
            (8, "ends within its header", "run", "x", "x=@stub.npy"),
            (4, "did you mean 'topk'", "ops", "topkk"),
            (4, "not_found", "op", "../run"),
            (4, "absent", "run", "1", "-s", "absent"),
            (1, "shape_mismatch", "op", "add", "x=[1, 2]", "y=[1, 2, 3]"),
            (1, "never reads the input 'y'", "run", "1", "y=1"),
        ]:
            with self.subTest(words):
                self.assertIn(cause, self.fails(status, *words))

    def test_every_op_is_listed_and_examples_can_be_pasted(self):
        ops = {op["name"]: op for op in self.fetch("/v1/ops")["ops"]}
        listed = [line.split()[0] for line in self.ok("ops").splitlines() if line.startswith(" ")]
        self.assertEqual(listed, list(ops))
        self.assertEqual(json.loads(self.ok("ops", "topk", "--json")), ops["topk"])
        self.assertRegex(self.ok("ops", "topk"), r"^topk\(x: .*, largest: \w+ = True\) -> values, indices\n")
        kinds = {
            json.dumps([type(value).__name__ for value in op["example"].values()]): op for op in ops.values()
        }
        for op in kinds.values():
            pasted = self.shell(self.ok("ops", op["name"]).splitlines()[-1] + " --json")
            self.assertEqual(json.loads(pasted), self.fetch(f"/v1/ops/{op['name']}", op["example"]))


if __name__ == "__main__":
    harness.main()
