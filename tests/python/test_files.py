"""Files as NumPy, safetensors and others really write them, and what the daemon writes as they read it."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import struct
import tarfile
import tempfile
import urllib.error
import urllib.request
import warnings
import zipfile
from pathlib import Path

import harness
import ml_dtypes
import numpy as np
from client_test import ClientTest

MIB = 1 << 20
GRID = np.arange(24).reshape(2, 3, 4)
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = ["bool", *INTEGERS, "float16", "float32", "float64"]
ARRAYS = {
    **{name: GRID.astype(name) for name in DTYPES},
    "fortran": np.asfortranarray(GRID),
    "layer/0.T": GRID[0].T.astype(">f4"),
    "scalar": np.array(2.5),
    "empty": np.zeros((0, 3), np.int8),
    "long.npy": np.arange(400_000, dtype=np.int32),
}
FLOAT8 = {
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
    "F8_E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "F8_E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "F8_E8M0": ml_dtypes.float8_e8m0fnu,
}


def written(write, *args, **named):
    file = io.BytesIO()
    write(file, *args, **named)
    return file.getvalue()


def npy(array):
    return written(np.save, array)


def zipped(*members, method=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive, warnings.catch_warnings(action="ignore"):
        for name, content in members:
            archive.writestr(name, content)
    return file.getvalue()


def safetensors(code, data):
    header = json.dumps({"x": {"dtype": code, "shape": [len(data)], "data_offsets": [0, len(data)]}}).encode()
    return struct.pack("<Q", len(header)) + header + data


def tarred(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("w.npy"))


class FileTest(ClientTest):
    def send(self, method, path, body=None, media_type="application/octet-stream"):
        url = f"{self.url}/v1/sessions/{self.session.name}/{path}"
        try:
            reply = urllib.request.urlopen(
                urllib.request.Request(url, body, {"Content-Type": media_type}, method=method)
            )
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return reply.status, reply.read()

    def accepted(self, *request):
        status, body = self.send(*request)
        self.assertLess(status, 300, body[:400])
        return body

    def assert_refused(self, status, words, *request):
        actual, body = self.send(*request)
        self.assertEqual(actual, status, body[:400])
        self.assertIn(words, json.loads(body)["detail"])

    def assert_native(self, actual, expected):
        self.assert_same(actual, expected.astype(expected.dtype.newbyteorder("=")))


class Npz(FileTest):
    flags = ("--host-memory-limit", "16MiB", "--memory-limit", "64MiB")

    def test_every_layout_goes_up_and_comes_down(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for save in np.savez, np.savez_compressed:
            save(folder / "up.npz", **ARRAYS)
            self.assertEqual(self.session.load(folder / "up.npz").keys(), ARRAYS.keys())
            self.session.export(folder / "down.npz")
            with np.load(folder / "down.npz") as file:
                self.assertCountEqual(file.files, ARRAYS)
                for name, array in ARRAYS.items():
                    self.assert_native(file[name], array)
        for name in "down.npz", "down.safetensors":
            self.session.export(folder / name)
            with self.client.session() as copy:
                self.assertEqual(copy.load(folder / name), self.session.tensors())

    def test_an_empty_session_comes_down_and_goes_up(self):
        file = self.accepted("GET", "tensors?format=npz")
        self.assertEqual(np.load(io.BytesIO(file)).files, [])
        self.assertEqual(json.loads(self.accepted("PUT", "tensors?format=npz", file)), {})

    def test_one_tensor_and_conversions(self):
        self.accepted("PUT", "tensors/x?as=uint8", written(np.savez, GRID))
        self.assert_same(self.session.get("x"), GRID.astype(np.uint8))
        both = written(np.savez, w=GRID / 2, ids=GRID)
        self.assert_refused(400, "2 tensors", "PUT", "tensors/x", both)
        self.accepted("PUT", "tensors?as=bfloat16", both)
        self.assertEqual([self.session.tensors()[name].dtype for name in ("w", "ids")], ["bfloat16", "int64"])
        self.assert_refused(406, "bfloat16", "GET", "tensors?format=npz")

    def test_calls_take_it_and_give_it(self):
        x, y = np.asfortranarray(GRID, ">i4"), GRID.astype(np.int32)
        inputs = written(np.savez_compressed, x=x, y=y)
        self.session.put_program(
            "p", "a = x + y; b = x", dict.fromkeys("xy", ("int32", [2, 3, 4])), outputs=["a", "b"]
        )
        for path, expected in ("ops/add", {"result": 2 * y}), ("programs/p/run", {"a": 2 * y, "b": y}):
            file = np.load(io.BytesIO(self.accepted("POST", f"{path}?format=npz", inputs)))
            self.assertCountEqual(file.files, expected)
            for name, array in expected.items():
                self.assert_same(file[name], array)
        self.assert_refused(415, "no place for a program", "POST", "run", inputs)
        self.assert_refused(415, "no place for a program", "PUT", "programs/q", inputs)

    def test_a_zipped_folder_is_read_without_its_litter(self):
        file = zipped(("d/", ""), ("d/a.npy", npy(GRID)), ("__MACOSX/d/._a.npy", "x"), ("d/.DS_Store", "x"))
        self.assertEqual(list(json.loads(self.accepted("PUT", "tensors", file))), ["d/a"])

    def test_a_bad_one_stores_nothing(self):
        good, array = ("a.npy", npy(GRID)), npy(np.full(9, 0x55, np.uint8))
        for words, file in [
            ("cut short", zipped(good)[:-30]),
            ("CRC", zipped(good, ("b.npy", array)).replace(b"\x55" * 9, b"\x56" * 9)),
            ("need", zipped(good, ("b.npy", array[:-1]))),
            ("need", zipped(good, ("b.npy", array + b"\0"))),
            ("notes.txt: this member", zipped(good, ("notes.txt", "some words about it"))),
            ("twice", zipped(good, good)),
            ("twice", zipped(good, ("a", array))),
            ("cannot name", zipped(good, ("b c.npy", array))),
            ("deflate", zipped(good, method=zipfile.ZIP_LZMA)),
            ("labels.npy: the npy descr '<U3' holds strings", written(np.savez, a=GRID, labels=["cat"])),
        ]:
            with self.subTest(words):
                self.assert_refused(400, words, "PUT", "tensors", file)
        self.assert_refused(400, "not an npz", "PUT", "tensors?format=npz", b'{"a": [1, 2, 3]}')
        self.assertEqual(self.session.tensors(), {})

    def test_what_it_inflates_to_is_within_the_limits(self):
        fits, bomb = (written(np.savez_compressed, x=np.zeros(size * MIB, np.uint8)) for size in (20, 65))
        self.assert_refused(507, "bytes are wanted", "PUT", "tensors", bomb)
        self.assert_refused(413, "host memory", "POST", "ops/sum", fits)
        self.accepted("PUT", "tensors", fits)
        self.assert_refused(413, "safetensors", "GET", "tensors?format=npz")
        self.assert_refused(
            413, "safetensors", "PUT", "tensors", written(np.savez, np.zeros(17 * MIB, np.uint8))
        )


class Conversions(FileTest):
    def test_every_format_refuses_what_json_does(self):
        edges = [0, 1, 2, -1, 0.5, 127, 128, -129, 255, 256, 65519, 65520, 2**31, 2**32, 2**63 - 1, 2**63]
        edges += [-(2**63), 2**64 - 1, 2**64, 3.4e38, 1e39, float("nan"), float("inf")]
        for sent in "int8", "int64", "uint64", "float32", "float64":
            for edge in edges:
                with np.errstate(over="ignore"):
                    if sent in INTEGERS and not (
                        type(edge) is int and np.iinfo(sent).min <= edge <= np.iinfo(sent).max
                    ):
                        continue
                    array = np.array([0, edge], sent)
                digits = [
                    int(value) if np.isfinite(value) and value % 1 == 0 else value for value in array.tolist()
                ]
                for stored in (
                    "bool",
                    "int8",
                    "uint8",
                    "int32",
                    "int64",
                    "uint64",
                    "float16",
                    "bfloat16",
                    "float32",
                ):
                    untyped = self.outcome(stored, json.dumps(digits).encode(), "application/json")
                    self.assertEqual(self.outcome(stored, npy(array)), untyped, (sent, edge, stored))

    def outcome(self, dtype, *body):
        status, _ = self.send("PUT", f"tensors/x?as={dtype}", *body)
        return self.accepted("GET", "tensors/x") if status < 300 else status

    def test_a_number_that_does_not_fit_is_named_and_nothing_is_stored(self):
        late = np.append(np.zeros(MIB, np.int16), np.int16(300))
        typed = b'{"dtype": "int16", "data": [300]}'
        for path, body, words in [
            ("tensors/x?as=uint8&format=json", typed, "uint8 cannot hold 300"),
            ("tensors/x?as=uint8&dtype=int16&format=json", b"[300]", "uint8 cannot hold 300"),
            ("tensors/x?as=uint8", npy(late.astype(">i2")), "uint8 cannot hold 300"),
            (f"tensors/x?as=int8&dtype=int16&shape={late.size}", late.tobytes(), "int8 cannot hold 300"),
            ("tensors/x?as=uint64", safetensors("I8", b"\xff"), "uint64 cannot hold -1"),
            ("tensors?as=float16", written(np.savez, a=[1.0], b=[1e5]), "b: float16 cannot hold 1e+05"),
            (
                "tensors?as=int32&format=json",
                b'{"a": {"dtype": "float32", "data": 1.5}}',
                "a: int32 cannot hold 1.5",
            ),
            ("tensors?as=float16", safetensors("F8_E8M0", b"\xf0"), "x: float16 cannot hold"),
        ]:
            with self.subTest(path):
                self.assert_refused(422, words, "PUT", path, body)
        self.assertEqual(self.session.tensors(), {})

    def test_8_bit_floats_are_widened_exactly(self):
        codes = np.arange(256 * 3).astype(np.uint8)
        for code, dtype in FLOAT8.items():
            file, expected = safetensors(code, codes.tobytes()), codes.view(dtype).astype(np.float32)
            self.assert_refused(400, "?as=", "PUT", "tensors", file)
            self.assert_refused(400, "?as=", "POST", "ops/sum", file)
            for path in "tensors?as=bfloat16", "tensors/x?as=float32":
                self.accepted("PUT", path, file)
                actual, known = self.session.get("x"), ~np.isnan(expected)
                self.assert_same(actual, expected)
                self.assert_same(np.signbit(actual[known]), np.signbit(expected[known]))


class ForeignFiles(FileTest):
    def test_each_is_called_what_it_is_on_every_route(self):
        self.session.put_program("p", "1")
        files = [
            ("GGUF", b"GGUF" + struct.pack("<IQQ", 3, 1, 1)),
            ("PyTorch", zipped(("model/data.pkl", pickle.dumps({})), ("model/version", "3"))),
            ("PyTorch", zipped(("model/data.pkl", bytes(5000)))[:2000]),
            ("PyTorch", pickle.dumps(0x1950A86A20F9469CFC6C, 2)),
            ("pickle", pickle.dumps(GRID)),
            ("Keras", zipped(("config.json", "{}"), ("model.weights.h5", ""))),
            ("git lfs pull", b"version https://git-lfs.github.com/spec/v1\r\nsize 9\r\n"),
            ("HTML", b"\xef\xbb\xbf\n  <html lang=en>Sign in</html>"),
            ("XML", b'<?xml version="1.0"?><Error>AccessDenied</Error>'),
            ("HDF5", b"\x89HDF\r\n\x1a\n" + bytes(900)),
            ("ONNX", b"\x08\x09\x12\x07pytorch"),
            ("gzip", gzip.compress(npy(GRID))),
            ("bzip2", bz2.compress(npy(GRID))),
            ("xz", lzma.compress(npy(GRID))),
            ("tar", written(tarred)),
        ]
        routes = [
            "PUT tensors",
            "PUT tensors/x",
            "POST run",
            "POST ops/sum",
            "PUT programs/q",
            "POST programs/p/run",
        ]
        for words, file in files:
            for route in [r for r in routes if (words, r) != ("ONNX", "PUT programs/q")]:
                for media_type in "application/x-www-form-urlencoded", "application/x-safetensors":
                    with self.subTest(words, route=route, media_type=media_type):
                        self.assert_refused(400, words, *route.split(), file, media_type)

    def test_described_bytes_are_taken_whatever_they_look_like(self):
        for file in gzip.compress(b"a"), npy(GRID), written(np.savez, GRID):
            self.accepted("PUT", f"tensors/x?dtype=uint8&shape={len(file)}", file)
            self.assertEqual(self.session.get("x").tobytes(), file)

    def test_a_program_may_open_as_a_file_does(self):
        self.accepted("POST", "run", b"GGUF = 1; TFL3 = GGUF", "text/plain")

    def test_an_npy_of_other_things_says_what_they_are(self):
        for words, array in [
            ("strings", np.array([b"ab"])),
            ("objects", np.array({"a": 1})),
            ("records", np.zeros(2, [("shape", "i4"), ("descr", "f4")])),
            ("dates", np.zeros(2, "M8[s]")),
            ("bfloat16", np.zeros(2, ml_dtypes.bfloat16)),
        ]:
            self.assert_refused(400, words, "PUT", "tensors/x", npy(array))


if __name__ == "__main__":
    harness.main()
