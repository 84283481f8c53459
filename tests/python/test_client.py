"""Sessions, transfers, programs and ops through the package."""

import os
import subprocess
import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import harness
import ml_dtypes
import numpy as np
import tensord
from client_test import ClientTest
from safetensors.numpy import save_file

MIB = 1 << 20
GRID = np.arange(24).reshape(2, 3, 4)
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
ARRAYS = {
    **{name: np.array([np.iinfo(name).min, np.iinfo(name).max], name) for name in INTEGERS},
    **{name: np.array([-0.0, 0.1, np.nan, -np.inf], name) for name in ("float16", "float32", "float64")},
    "bool": GRID % 3 == 0,
    "transposed": GRID.T,
    "strided": GRID[:, ::-1, ::2],
    "strided vector": np.arange(9)[::3],
    "strided single": np.arange(9)[::9],
    "broadcast": np.broadcast_to(np.float32(2), (2, 3)),
    "big-endian": GRID.astype(">f4"),
    "big-endian and transposed": GRID.astype(">i2").T,
    "unaligned": np.frombuffer(bytes(range(17)), np.int64, offset=1),
    "long long": np.arange(3, dtype=np.longlong),
    "rank 0": np.array(2.5),
    "empty": np.zeros((3, 0), np.int8),
    "large": np.arange(MIB + 1, dtype=np.float32),
}


class Transfers(ClientTest):
    def test_every_array_comes_back_as_it_went(self):
        for label, array in ARRAYS.items():
            with self.subTest(label):
                expected = array.astype(array.dtype.newbyteorder("="))
                self.session.put("a", array)
                for back in self.session.get("a"), self.client.run("x", x=array)["result"]:
                    self.assert_same(back, expected)
                    self.assertEqual(back.tobytes(), expected.tobytes())
                    self.assertTrue(back.flags.writeable and back.flags.aligned)

    def test_arrays_of_all_widths_share_a_request(self):
        inputs = {f"x{i}": array for i, array in enumerate(ARRAYS.values())}
        program = "\n".join(f"y{name} = {name}" for name in inputs)
        reply = self.client.run(program, inputs, outputs=[f"y{name}" for name in inputs])
        for name, array in inputs.items():
            np.testing.assert_array_equal(reply[f"y{name}"], array)

    def test_outputs_come_in_the_programs_order(self):
        outputs = self.client.run("score, row = topk([3, 9], k=1)")
        self.assertEqual(
            [(name, array.tolist()) for name, array in outputs.items()], [("score", [9]), ("row", [1])]
        )

    def test_bfloat16_goes_up_as_it_is_and_comes_down_as_float32(self):
        values = np.array([1.00390625, -3e38, np.nan], np.float32)
        rounded = values.astype(ml_dtypes.bfloat16)
        self.session.put("sent", rounded)
        self.session.put("converted", values, "bfloat16")
        self.session.put("single", rounded[0])
        self.assert_same(self.session.get("single"), np.array(1, np.float32))
        for name in "sent", "converted":
            self.assertEqual(self.session.tensors()[name], ("bfloat16", (3,)))
            self.assert_same(self.session.get(name), rounded.astype(np.float32))

    def test_lists_are_untyped(self):
        self.session.put("plain", [[1, 2]])
        self.session.put("wide", [2**53 + 1], np.int64)
        self.assert_same(self.session.get("plain"), np.array([[1, 2]], np.float32))
        self.assert_same(self.session.get("wide"), np.array([2**53 + 1]))

    def test_what_has_no_tensor_is_refused_before_it_is_sent(self):
        for value in (
            np.ones(2, np.clongdouble),
            np.array(["a"]),
            None,
            "text",
            [object()],
            np.ma.array([1], mask=True),
        ):
            with self.subTest(value), self.requests(0), self.assertRaises(TypeError):
                self.session.put("a", value)

    def test_names_stay_names(self):
        self.session.put("user/7:h.0", [1])
        for name in "a?as=int8", "a#b", "a b", "..", "é":
            with self.subTest(name), self.refused("invalid_request"):
                self.session.put(name, [1])
        with self.assertRaises(ValueError):
            self.session.put("", np.ones(1))
        self.assertEqual(list(self.session.tensors()), ["user/7:h.0"])
        self.session.drop("user/7:h.0")
        self.assertEqual(self.session.tensors(), {})

    def test_load_converts_only_floats(self):
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "model.safetensors")
        save_file({"h.0.weight": np.eye(2, dtype=np.float32), "ids": np.arange(3)}, path)
        types = self.session.load(path, np.float16)
        self.assertEqual(types, {"h.0.weight": ("float16", (2, 2)), "ids": ("int64", (3,))})
        self.assert_same(self.session.get("h.0.weight"), np.eye(2, dtype=np.float16))
        path.write_bytes(path.read_bytes()[:-1])
        with self.refused("invalid_request"):
            self.session.load(path)
        self.assertEqual(self.session.tensors(), types)

    def test_transfers_hold_no_second_copy(self):
        array = np.ones(32 * MIB, np.uint8)
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "big.safetensors")
        save_file({"a": array}, path)
        for label, transfer, needed in [
            ("put", lambda: self.session.put("a", array), 0),
            ("load", lambda: self.session.load(path), 0),
            ("input", lambda: self.session.run("x[0]", x=array), 0),
            ("get", lambda: self.session.get("a"), array.nbytes),
        ]:
            tracemalloc.start()
            transfer()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            self.assertLess(peak, needed + 4 * MIB, label)


class Calls(ClientTest):
    def test_each_kind_of_input(self):
        w = self.session.put("my-w", np.array([1, 2], np.int8))
        for label, x, expected in [
            ("an int adapts", 3, np.array([3, 6], np.int8)),
            ("a NumPy integer adapts", np.int64(3), np.array([3, 6], np.int8)),
            ("a list adapts", [np.int64(3), 4], np.array([3, 8], np.int8)),
            ("a float", float("inf"), np.array([np.inf, np.inf], np.float32)),
            ("a NumPy float keeps its dtype", np.float64(0.1), np.array([0.1, 0.2])),
            ("an array keeps its dtype", np.array(3), np.array([3, 6])),
            ("a string is a name", "my-w", np.array([1, 4], np.int8)),
            ("so is a remote array", w, np.array([1, 4], np.int8)),
        ]:
            with self.subTest(label), self.requests(1):
                self.assert_same(self.session.run("w * x", w="my-w", x=x)["result"], expected)

    def test_inputs_may_have_any_name(self):
        inputs = {"store": 1, "outputs": 2, "batch": np.array(4), "inputs": 8, "h.0": 16}
        program = "store + outputs + batch + inputs + h.0 + program + self"
        self.assertEqual(self.client.run(program, inputs, program=32, self=64)["result"], 127)

    def test_slips_in_inputs_are_type_errors(self):
        w = self.session.put("w", [1])
        for call in [
            lambda: self.session.run("x", {"x": 1}, x=2),
            lambda: self.session.run("x", x=None),
            lambda: self.session.run("inputs", inputs=np.ones(2)),
            lambda: self.session.run("x", x=w + 1),
            lambda: self.client.run("x", x=w),
        ]:
            with self.requests(0), self.assertRaises(TypeError):
                call()

    def test_store_outputs_and_batch(self):
        self.assertEqual(self.session.run("a = arange(3)", store="a"), {})
        with self.requests(1) as bodies:
            reply = self.session.run(
                "b = a * 2; c = sum(b); d = 0", store={"b": "u/b"}, outputs="c", batch=False
            )
        self.assertIn(b'"batch":false', bodies[0])
        self.assertEqual(reply, {"c": 6})
        self.assert_same(self.session.get("u/b"), np.array([0, 2, 4]))

    def test_stored_programs(self):
        self.session.put("db", np.array([[1, 0], [0, 1], [3, 4]], np.float64))
        declared = {"q": (np.float64, [-1]), "k": None}
        self.session.put_program("find", "score, row = topk(db @ q, k=k)", declared, outputs=["row"])
        self.assertEqual(self.session.programs(), ["find"])
        find = self.session.program("find")
        self.assertEqual(find.definition()["inputs"]["q"], {"dtype": "float64", "shape": [-1]})
        self.assert_same(find.run(q=[1, 2], k=2)["row"], np.array([2, 1]))
        self.assertEqual(list(find.run({"q": np.array([1.0, 2.0])}, k=1, store="score")), ["row"])
        self.assert_same(self.session.get("score"), np.array([11.0]))
        find.delete()
        with self.refused("not_found"):
            find.run(q=[1, 2], k=2)

    def test_ops(self):
        self.assertEqual(self.client.ops()["topk"]["outputs"], ["values", "indices"])
        self.assert_same(self.client.op("topk", x=np.array([3, 9, 1]), k=2)["indices"], np.array([1, 0]))
        self.assert_same(self.client.op("zeros", shape=(2,), dtype=np.int8)["result"], np.zeros(2, np.int8))
        self.assertEqual(self.session.op("arange", start=2, stop=None, store="a"), {})
        joined = self.session.op("concat", tensors=["a", self.session["a"], np.array([2**60 + 1]), [5]])
        self.assert_same(joined["result"], np.array([0, 1, 0, 1, 2**60 + 1, 5]))

    def test_threads_get_their_own_replies(self):
        self.session.put("n", np.array(0))

        def work(i):
            return self.session.run("n += 1; y = x * 2", x=np.full(i, i), store="n", outputs="y")["y"]

        with ThreadPoolExecutor(16) as threads:
            for i, reply in enumerate(threads.map(work, range(200))):
                self.assert_same(reply, np.full(i, 2 * i))
        self.assertEqual(self.session.get("n"), 200)

    def test_a_forked_child_gets_its_own_replies(self):
        def all_right(numbers):
            return all(client.run("x * 2", x=i)["result"] == 2 * i for i in numbers)

        client = self.enterContext(tensord.Client(self.url, timeout=10))
        client.info()
        if not (child := os.fork()):
            try:
                os._exit(0 if all_right(range(1000, 1200)) else 1)
            finally:
                os._exit(2)
        self.assertTrue(all_right(range(200)))
        self.assertEqual(os.waitpid(child, 0)[1], 0)


class Sessions(ClientTest):
    def names(self):
        return {session["name"] for session in self.client.sessions()} - {self.session.name}

    def test_only_a_random_session_goes_at_the_end(self):
        with (
            self.assertRaises(KeyError),
            self.client.session() as random,
            self.client.session("kept") as kept,
        ):
            kept.put("a", [1])
            self.assertEqual(self.names(), {random.name, "kept"})
            raise KeyError
        self.assertEqual(self.names(), {"kept"})
        self.assertEqual(self.client.session("kept").get("a"), 1)
        kept.delete()
        self.assertEqual(self.names(), set())

    def test_a_session_may_be_gone_before_the_end(self):
        with self.client.session(ttl_seconds=60, memory_limit=4096) as session:
            self.assertEqual((session.info()["ttl_seconds"], session.info()["memory_limit"]), (60, 4096))
            session.delete()
        self.assertEqual(self.names(), set())

    def test_a_session_sees_its_base(self):
        with self.client.session() as first, self.client.session() as second:
            first.put("w", np.array([1, 2]))
            first.put_program("p", "w * 2")
            second.put("w", np.array([5]))
            with self.client.session(base=first) as user:
                self.assertTrue(user.name.startswith(f"{first.name}:"))
                self.assertEqual(self.client.session(user.name).info()["base"], first.name)
                self.assertEqual(user.program("p").run()["result"].tolist(), [2, 4])
                self.assertEqual((user["w"].shape, user.tensors()), ((2,), {}))
                with self.assertRaises(tensord.Error) as refusal:
                    first.delete()
                self.assertEqual(refusal.exception.code, "conflict")
                user.set_base(second.name)
                self.assertEqual(user.get("w").tolist(), [5])
                user.set_base(None)
                self.assertNotIn("base", user.info())

    def test_a_program_may_keep_its_files_byte_order_mark(self):
        text = "\ufeffa = 1\r\na + 1\r\n"
        self.assertEqual(self.client.run(text)["result"], 2)
        with self.client.session() as session:
            self.assertEqual(session.put_program("p", text).run()["result"], 2)

    def test_urls_as_people_write_them(self):
        instance = self.fetch("/v1/info")["instance"]
        for url in f"{self.url}/", f" {self.url}\n", self.url.removeprefix("http://"):
            with self.subTest(url), tensord.Client(url) as client:
                self.assertEqual(client.info()["instance"], instance)
        for url in "", "ftp://localhost", "http://me:secret@localhost", "http://localhost:port":
            with self.subTest(url), self.assertRaises(ValueError):
                tensord.Client(url)


class Secured(harness.DaemonTest):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.certificate, secret, keys = (cls.folder / name for name in ("cert.pem", "key.pem", "keys"))
        keys.write_text("team:open-sesame\n")
        make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(
            [*make.split(), "-keyout", secret, "-out", cls.certificate], check=True, capture_output=True
        )
        cls.flags = ("--keys-file", keys, "--tls-cert", cls.certificate, "--tls-key", secret)
        cls.flags += ("--state-dir", cls.folder / "state")
        super().setUpClass()

    def test_a_key_from_a_file_opens_the_daemon(self):
        with tensord.Client(self.url, "open-sesame\r\n", ca_file=self.certificate) as client:
            session = client.session("saved")
            session.put("a", np.ones(MIB))
            self.assertEqual(session.get("a").sum(), MIB)
            session.save()
            self.assertNotIn("sesame", repr(client) + repr(session))
        self.assertTrue((self.folder / "state/team/saved.safetensors").exists())

    def test_what_is_not_given_comes_from_tensorctls_variables(self):
        def connect(*arguments, **variables):
            variables = {"URL": self.url, "CA_FILE": self.certificate, "KEY": "", "KEY_FILE": ""} | variables
            environment = {f"TENSORD_{name}": str(value) for name, value in variables.items()}
            with mock.patch.dict(os.environ, environment):
                return self.enterContext(tensord.Client(*arguments))

        file = self.folder / "my key"
        file.write_bytes(b"\xef\xbb\xbfopen-sesame\r\n")
        for client in [
            connect(KEY="open-sesame"),
            connect(KEY_FILE=file),
            connect(self.url, "open-sesame", URL="ftp://unused", KEY="wrong-key", KEY_FILE="absent"),
        ]:
            self.assertIn(self.url, repr(client))
            self.assertIn("version", client.info())
        with self.assertRaisesRegex(tensord.Error, "unauthorized"):
            connect(self.url, "", KEY="open-sesame").info()
        with self.assertRaisesRegex(ValueError, "both"):
            connect(KEY="open-sesame", KEY_FILE=file)

    def test_a_wrong_key_and_an_unknown_certificate_are_errors(self):
        for options, code in [
            ({"key": "wrong-key", "ca_file": self.certificate}, "unauthorized"),
            ({"key": "open-sesame"}, "connection_failed"),
        ]:
            with tensord.Client(self.url, **options) as client, self.assertRaises(tensord.Error) as caught:
                client.info()
            self.assertEqual(caught.exception.code, code)

    def test_a_malformed_key_is_not_quoted(self):
        with self.assertRaises(ValueError) as caught:
            tensord.Client(self.url, "open\nsesame")
        self.assertNotIn("sesame", str(caught.exception))


if __name__ == "__main__":
    harness.main()
