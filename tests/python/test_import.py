"""Importing ONNX models: their bytes, their weights, and who owns those. What ops compute is tested apart."""

import contextlib
import http.client
import io
import itertools
import json
import tempfile
from pathlib import Path

import harness
import numpy as np
import tensord
from client_test import ClientTest
from onnx_bytes import adder, external, field, graph, model, node, opening, tensor, tensor_head, value, varint

LARGE = np.arange(3000, dtype=np.float32)
SMALL = np.float32([1, 2, 3])


def constant(weight, dtype):
    return model(graph([node("Identity", ["w"], "y")], [], [value("y", dtype)], [weight]))


def nested(depth):
    """If within If, with a weight at the bottom."""
    inner = graph([node("Identity", ["w"], "y0")], [], [value("y0")], [tensor("w", LARGE)])
    for level in range(1, depth + 1):
        other = graph([node("Identity", ["x"], f"e{level}")], [], [value(f"e{level}")])
        choice = node("If", ["c"], f"y{level}", then_branch=inner, else_branch=other)
        inputs = [value("c", "bool", []), value("x")] if level == depth else []
        inner = graph([choice], inputs, [value(f"y{level}")])
    return model(inner)


class ImportTest(ClientTest):
    def send(self, method, route, body=None, **headers):
        """A body that is not bytes goes in chunks."""
        with contextlib.closing(http.client.HTTPConnection(self.url.removeprefix("http://"))) as connection:
            connection.request(method, f"/v1/sessions/{self.session.name}/{route}", body, headers)
            reply = connection.getresponse()
            return reply.status, json.loads(reply.read() or "{}")

    def put(self, body, name="m"):
        status, reply = self.send("PUT", f"programs/{name}", body)
        self.assertIn(status, (200, 201), reply)
        return self.session.program(name.partition("?")[0])

    def state(self):
        programs = {name: self.session.program(name).definition() for name in self.session.programs()}
        return programs, self.session.tensors(), self.client.info()["memory"]["used"]

    def assert_refused(self, code, words, body, name="m", **headers):
        before = self.state()
        _, problem = self.send("PUT", f"programs/{name}", body, **headers)
        self.assertEqual(problem.get("code"), code, problem)
        self.assertIn(words, problem["detail"])
        self.assertEqual(self.state(), before)


class Decoding(ImportTest):
    flags = ("--memory-limit", "64MiB")

    def test_elements_come_in_any_of_their_spellings(self):
        for count in 3, 3000:
            floats, ints = LARGE[:count], np.arange(count) % 100 - 50
            packed = b"".join(varint(int(i)) for i in ints)
            half_bits = b"".join(varint(int(i)) for i in floats.astype(np.float16).view(np.uint16))
            rows = {
                "packed floats": (floats, field(4, floats.tobytes())),
                "floats in two runs": (floats, field(4, floats[:2].tobytes(), floats[2:].tobytes())),
                "floats one by one": (floats, field(4, *floats.tolist())),
                "doubles": (floats.astype(np.float64), field(10, floats.astype(np.float64).tobytes())),
                "halves": (floats.astype(np.float16), field(5, half_bits)),
                "int8 in int32": (ints.astype(np.int8), field(5, packed)),
                "int64 one by one": (ints, field(7, *ints.tolist())),
                "uint64": (ints.astype(np.uint64), field(11, packed)),
                "bools that are not 1": (ints != 0, field(9, ints.astype(np.int8).tobytes())),
            }
            for label, (want, data) in rows.items():
                head = tensor_head("w", want.dtype.name, want.shape)
                for order, weight in {"type first": head + data, "data first": data + head}.items():
                    with self.subTest(label, count=count, order=order):
                        self.assert_same(self.put(constant(weight, want.dtype.name)).run()["y"], want)

    def test_a_body_may_be_cut_anywhere(self):
        file = adder(tensor("w", LARGE))
        for step in 1, 7:
            program = self.put(file[at : at + step] for at in range(0, len(file), step))
            self.assert_same(program.run(x=LARGE)["y"], 2 * LARGE)

    def test_its_media_type_tells_a_model_that_opens_otherwise(self):
        file = field(2, "a producer") + adder(tensor("w", SMALL))
        self.assertEqual(self.send("PUT", "programs/m", file, **{"Content-Type": "application/onnx"})[0], 201)

    def test_every_truncation_is_refused(self):
        file = adder(tensor("w", LARGE))
        self.put(file)
        for length in [*range(1, 60), 5000, *range(len(file) - 60, len(file))]:
            with self.subTest(length):
                self.assert_refused("invalid_request", "ONNX model", file[:length])
        self.assert_refused("invalid_request", "cut short", iter([file[:5000]]))

    def test_broken_and_absurd_files_are_refused(self):
        circle = graph(
            [node("Add", ["x", "y"], "a"), node("Add", ["x", "a"], "y")], [value("x")], [value("y")]
        )
        huge = tensor_head("w", "float32", [2**20, 2**20])
        rows = [
            ("invalid_request", "not protobuf", b"\x08" + b"\xff" * 40),
            ("invalid_request", "cut short", b"\x08\x08" + opening(7, 2**62)),
            ("invalid_request", "longer than", model(opening(1, 1000))),
            ("invalid_request", "wrong type", model(field(1, 5))),
            ("invalid_request", "does not make", adder(huge + field(9, b"1234"))),
            ("invalid_request", "does not make", adder(huge)),
            ("invalid_request", "does not make", adder(tensor("w", LARGE) + field(9, b"1234"))),
            ("invalid_request", "does not make", adder(tensor_head("w", "float32", [1]) + field(7, 1))),
            ("invalid_request", "data twice", adder(tensor("w", SMALL) + field(4, 1.0))),
            ("invalid_request", "changes after", adder(tensor("w", LARGE) + field(1, 2))),
            ("invalid_request", "has the shape", adder(tensor_head("w", "float32", [-1]))),
            ("invalid_request", "has the shape", adder(tensor_head("w", "float32", [2**62, 4]))),
            ("invalid_request", "UTF-8", adder(tensor(b"\xff", SMALL))),
            ("invalid_request", "UTF-8", adder(tensor(b"a\0b", SMALL))),
            ("invalid_request", "32 deep", nested(33)),
            ("invalid_request", "", model(circle)),
            ("unsupported", "8 axes", adder(tensor("w", np.ones([1] * 9, np.float32)))),
            ("unsupported", "STRING", adder(field(1, 1) + field(2, 8) + field(6, "a") + field(8, "w"))),
            (
                "unsupported",
                "Frob",
                model(graph([node("Frob", ["w"], "y")], [], [value("y")], [tensor("w", LARGE)])),
            ),
            ("too_large", "memory limit", adder(tensor("w", np.zeros(2**24, np.float32)))),
        ]
        self.put(adder(tensor("w", LARGE)))
        for code, words, file in rows:
            with self.subTest(words):
                self.assert_refused(code, words, file)

    def test_subgraphs_nest_32_deep_and_hold_weights(self):
        self.assert_same(self.put(nested(32)).run(c=True, x=SMALL)["y32"], LARGE)

    def test_a_model_may_be_longer_than_a_program(self):
        names = ["x", *(f"{step}{'x' * 200}" for step in range(10_000))]
        nodes = [node("Identity", [before], after) for before, after in itertools.pairwise(names)]
        program = self.put(model(graph(nodes, [value("x")], [value(names[-1])])))
        self.assertGreater(len(program.definition()["program"]), 2**20)
        self.assert_same(program.run(x=SMALL)[names[-1]], SMALL)

    def test_a_model_that_does_not_fit_leaves_nothing(self):
        self.session = self.enterContext(self.client.session(memory_limit=20_000))
        weights = [tensor("a", LARGE), tensor("b", LARGE)]
        file = model(graph([node("Add", "ab", "y")], [], [value("y")], weights))
        self.assert_refused("out_of_memory", "", file)
        self.put(file, "m?as=float16")

    def test_conversion_saturates_and_keeps_infinities(self):
        weight = np.float32([-3e38, 1e5, np.inf, -np.inf, np.nan, 1.5] * 500)
        program = self.put(constant(tensor("w", weight), "float32"), "m?as=float16")
        want = np.float16([-65504, 65504, np.inf, -np.inf, np.nan, 1.5] * 500)
        self.assert_same(self.session.get("m.w"), want)
        self.assert_same(program.run()["y"], want.astype(np.float32))
        self.assert_refused("invalid_request", "float16 or bfloat16", adder(tensor("w", SMALL)), "m?as=int8")
        self.assert_refused("invalid_request", "not one", b"1 + 1", "m?as=float16")


class Names(ImportTest):
    def test_weights_get_valid_and_distinct_names_each_time(self):
        names = ["a b", "a_b", "a_b:2", "é", "x" * 300, "x" * 301, "/fc/W.0"]
        weights = [tensor(name, LARGE + i) for i, name in enumerate(names)]
        file = model(graph([node("Sum", names, "y")], [], [value("y")], weights))
        self.assert_same(self.put(file).run()["y"], 7 * LARGE + 21)
        first = self.state()
        self.assertLessEqual({"m.a_b", "m.a_b:2", "m./fc/W.0"}, first[1].keys())
        self.assertEqual(len(first[1]), len(names))
        self.put(file)
        self.assertEqual(self.state(), first)

    def test_inputs_and_outputs_keep_any_name(self):
        given, made = 'in "put`\\ é:0', "out\nput/0"
        program = self.put(model(graph([node("Add", [given, given], made)], [value(given)], [value(made)])))
        self.assert_same(program.run({given: SMALL})[made], 2 * SMALL)
        self.assertEqual(
            self.send("POST", "programs/m/run", json.dumps({"inputs": {given: [1]}}))[1][made]["data"], [2]
        )
        path = f"/v2/models/{self.session.name}.m"
        self.assertEqual(self.fetch(path)["inputs"], [{"name": given, "datatype": "FP32", "shape": [-1]}])
        sent = {"name": given, "datatype": "FP32", "shape": [1], "data": [4]}
        (output,) = self.fetch(f"{path}/infer", {"inputs": [sent]})["outputs"]
        self.assertEqual((output["name"], output["data"]), (made, [8]))

    def test_an_unread_input_may_be_sent_or_left_out(self):
        inputs = [value("x"), value("spare", "int64"), value("w")]
        program = self.put(model(graph([node("Add", "xw", "y")], inputs, [value("y")], [tensor("w", SMALL)])))
        self.assertEqual(self.send("PUT", "programs/copy", json.dumps(program.definition()))[0], 201)
        for extra in {}, {"spare": [1]}:
            self.assert_same(program.run(x=SMALL, **extra)["y"], 2 * SMALL)
        for extra in "", ", spare=[1]":
            self.assert_same(self.session.run(f'y = call("m", x=x{extra})', x=SMALL)["y"], 2 * SMALL)
        self.assertEqual(
            [port["name"] for port in self.fetch(f"/v2/models/{self.session.name}.m")["inputs"]],
            ["x", "spare"],
        )
        with self.refused("invalid_argument"):
            program.run(spare=[1])

    def test_any_program_may_ignore_an_input_that_it_does_not_read(self):
        self.put(json.dumps({"program": "arange(2)", "inputs": {"k": {"ignored": True}}}))
        reply = self.fetch(f"/v2/models/{self.session.name}.m/infer", {"inputs": []})
        self.assertEqual(reply["outputs"][0]["data"], [0, 1])
        self.assertEqual(self.session.program("m").explain(profile=True).outputs.keys(), {"result"})
        misdeclared = {"program": "x + 1", "inputs": {"x": {"ignored": True}}}
        self.assert_refused("invalid_argument", "cannot be ignored", json.dumps(misdeclared))


class Ownership(ImportTest):
    def test_another_import_or_a_delete_drops_only_its_weights(self):
        self.session.put("m.mine", SMALL)
        self.put(adder(tensor("w", LARGE)), "mm")
        self.assertEqual(self.send("PUT", "programs/m", adder(tensor("w", LARGE))), (201, {"name": "m"}))
        self.assertEqual(self.send("PUT", "programs/m", adder(tensor("v", LARGE), "v"))[0], 200)
        self.assertCountEqual(self.session.tensors(), ["m.mine", "mm.w", "m.v"])
        self.session.program("m").delete()
        self.assertCountEqual(self.session.tensors(), ["m.mine", "mm.w"])
        self.assertEqual(self.session.info()["bytes"], SMALL.nbytes + LARGE.nbytes)

    def test_it_still_owns_them_after_new_text_and_new_values(self):
        program = self.put(adder(tensor("w", LARGE)))
        self.session.put("m.w", 2 * LARGE)
        self.assert_same(program.run(x=LARGE)["y"], 3 * LARGE)
        self.session.put_program("m", "1 + 1").delete()
        self.assertEqual(self.session.tensors(), {})

    def test_a_tensor_of_the_users_is_a_conflict(self):
        self.put(adder(tensor("w", LARGE)))
        self.session.drop("m.w")
        self.session.put("m.w", SMALL)
        self.assert_refused("conflict", "m.w", adder(tensor("w", LARGE)))

    def test_a_bases_model_is_hidden_and_uncovered_whole(self):
        self.put(adder(tensor("w", LARGE)))
        self.session = self.enterContext(self.client.session(base=self.session))
        program = self.put(adder(tensor("w", -LARGE)))
        self.assert_same(program.run(x=LARGE)["y"], 0 * LARGE)
        program.delete()
        self.assert_same(program.run(x=LARGE)["y"], 2 * LARGE)

    def test_a_save_records_the_weights(self):
        flags = ("--state-dir", self.enterContext(tempfile.TemporaryDirectory()))

        @contextlib.contextmanager
        def running():
            with harness.another_daemon(*flags) as url, tensord.Client(url) as client:
                self.url, self.session = url, client.session("s")
                yield

        with running():
            self.put(adder(tensor("w", LARGE)))
            self.session.put("m.mine", SMALL)
        with running():
            self.assert_same(self.session.program("m").run(x=LARGE)["y"], 2 * LARGE)
            self.session.program("m").delete()
            self.assertCountEqual(self.session.tensors(), ["m.mine"])


class ExternalData(ImportTest):
    DATA = b"pad" + LARGE.tobytes() + np.float32([5]).tobytes()

    def model(self, location="m.data"):
        weights = [
            external("a", LARGE, location, 3),
            external("b", np.float32([5]), location, 3 + LARGE.nbytes),
        ]
        return model(graph([node("Add", "ab", "y")], [], [value("y")], weights))

    def folder_with(self, file):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "m.data").write_bytes(self.DATA)
        (folder / "m.onnx").write_bytes(file)
        return folder

    def test_it_is_copied_from_a_tensor_that_stays_the_users(self):
        self.session.put("m.data", np.frombuffer(self.DATA, np.uint8))
        program = self.put(self.model("./m.data"))
        self.assert_same(program.run()["y"], LARGE + 5)
        program.delete()
        self.assertCountEqual(self.session.tensors(), ["m.data"])

    def test_it_must_be_there_whole_and_in_the_session(self):
        on_disk = str(self.folder_with(b"") / "m.data")
        self.assert_refused("invalid_request", "first upload", self.model(on_disk))
        self.session.put("m.data", np.frombuffer(self.DATA, np.int8))
        self.assert_refused("invalid_request", "uint8", self.model())
        self.session.put("m.data", np.frombuffer(self.DATA[:-1], np.uint8))
        self.assert_refused("invalid_request", "needs 12007", self.model())
        self.assert_refused("invalid_request", "offset", adder(external("w", LARGE, "m.data", -1)))
        self.assert_refused("invalid_request", "needs", adder(external("w", LARGE, "m.data", 2**63 - 1)))

    def test_the_package_sends_both_files_with_a_bar(self):
        path = self.folder_with(self.model()) / "m.onnx"
        with contextlib.redirect_stderr(io.StringIO()) as shown:
            program = self.session.import_model("m", path, "float16", progress=True)
        self.assertRegex(shown.getvalue(), r"\rm \[#+\] 100% .*\n$")
        self.assert_same(self.session.get("m.a"), LARGE.astype(np.float16))
        self.assertEqual(program.run()["y"][1], 6)
        self.assertNotIn("m.data", self.session.tensors())

    def test_the_package_leaves_nothing_after_a_refusal(self):
        for file in self.model()[:-9], adder(external("w", LARGE, "m.data", 100)):
            with self.refused("invalid_request"):
                self.session.import_model("m", self.folder_with(file) / "m.onnx")
        self.assertEqual(self.session.tensors(), {})

    def test_the_package_spares_a_tensor_of_the_files_name(self):
        self.session.put("m.data", SMALL)
        with self.assertRaisesRegex(ValueError, "already has"):
            self.session.import_model("m", self.folder_with(self.model()) / "m.onnx")
        self.assert_same(self.session.get("m.data"), SMALL)

    def test_the_package_reads_only_in_the_models_folder(self):
        elsewhere = self.folder_with(b"")
        for location in str(elsewhere / "m.data"), f"../{elsewhere.name}/m.data":
            with self.requests(0), self.assertRaisesRegex(ValueError, "outside"):
                self.session.import_model("m", self.folder_with(self.model(location)) / "m.onnx")


if __name__ == "__main__":
    harness.main()
