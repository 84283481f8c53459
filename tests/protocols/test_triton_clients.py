"""NVIDIA's own clients of the Open Inference Protocol work unchanged."""

import asyncio
import csv
import json
import shutil
import tempfile
import unittest
import urllib.request
from pathlib import Path

import harness
import ml_dtypes
import numpy as np
import tritonclient.http as triton
import tritonclient.http.aio as triton_aio
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

WEIGHTS = np.arange(12, dtype=np.float32).reshape(3, 4) / 8
MODELS = {
    "layer": {
        "program": "y = x @ w; best = argmax(y, 1)",
        "inputs": {"x": {"dtype": "float32", "shape": [-1, 3]}},
        "outputs": ["y", "best"],
    },
    "scaled": {"program": "sum(x) * by", "inputs": {"x": {"dtype": "float32", "shape": [-1, -1]}, "by": {}}},
    "search": {
        "program": "score, row = topk(w @ q * scale, k=k)",
        "inputs": {"q": {"dtype": "float32", "shape": [-1]}, "k": {}, "scale": {}},
    },
}
DTYPES = ["bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))]
DTYPES += ["float16", "float32", "float64"]


def as_input(name, array, binary=True, datatype=None):
    sent = triton.InferInput(name, array.shape, datatype or np_to_triton_dtype(array.dtype))
    return sent.set_data_from_numpy(array, binary_data=binary)


def extremes(dtype):
    if dtype == "bool":
        return np.array([True, False])
    if dtype.startswith("float"):
        info = np.finfo(dtype)
        return np.array(
            [info.min, info.max, info.smallest_subnormal, -0.0, 0.1, np.inf, -np.inf, np.nan], dtype
        )
    return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)


class ModelTest(harness.DaemonTest):
    @classmethod
    def put(cls, path, body):
        request = urllib.request.Request(
            f"{cls.url}/v1/sessions/s{path}", json.dumps(body).encode(), method="PUT"
        )
        urllib.request.urlopen(request).close()

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.address = cls.url.removeprefix("http://")
        cls.put("", {})
        cls.put("/tensors/w", WEIGHTS.tolist())
        for name, model in MODELS.items():
            cls.put(f"/programs/{name}", model)


class TritonClient(ModelTest):
    def setUp(self):
        self.client = self.enterContext(triton.InferenceServerClient(self.address, concurrency=16))

    def echo(self, dtype):
        self.put("/programs/echo", {"program": "y = x", "inputs": {"x": {"dtype": dtype, "shape": [-1]}}})

    def test_health_and_metadata(self):
        self.assertTrue(self.client.is_server_live() and self.client.is_server_ready())
        self.assertTrue(self.client.is_model_ready("s.layer") and self.client.is_model_ready("s.layer", "1"))
        self.assertFalse(self.client.is_model_ready("s.nothing"))
        self.assertIn("binary_tensor_data", self.client.get_server_metadata()["extensions"])
        self.assertEqual(
            self.client.get_model_metadata("s.layer")["outputs"],
            [
                {"name": "y", "datatype": "FP32", "shape": [-1, 4]},
                {"name": "best", "datatype": "INT64", "shape": [-1]},
            ],
        )
        self.assertEqual(self.client.get_model_config("s.layer")["input"][0]["dims"], [3])
        self.assertIn("s.search", [model["name"] for model in self.client.get_model_repository_index()])

    def test_every_dtype_keeps_its_bits_in_every_form(self):
        for dtype in DTYPES:
            self.echo(dtype)
            x = extremes(dtype)
            for binary_in, binary_out in np.ndindex(2, 2):
                with self.subTest(dtype, binary_in=binary_in, binary_out=binary_out):
                    wanted = triton.InferRequestedOutput("y", binary_data=bool(binary_out))
                    y = self.client.infer("s.echo", [as_input("x", x, binary_in)], outputs=[wanted]).as_numpy(
                        "y"
                    )
                    self.assertEqual((y.dtype, y.tobytes()), (x.dtype, x.tobytes()))

    def test_bfloat16(self):
        self.echo("bfloat16")
        x = np.array([1.5, -3e38, 0], ml_dtypes.bfloat16)
        y = self.client.infer("s.echo", [as_input("x", x, datatype="BF16")]).as_numpy("y")
        np.testing.assert_array_equal(y, x)

    def test_empty_and_large_tensors(self):
        self.echo("int32")
        for count, binary in [(0, False), (0, True), (200_000, False), (3_000_000, True)]:
            with self.subTest(count=count, binary=binary):
                x = np.arange(count, dtype=np.int32)
                wanted = triton.InferRequestedOutput("y", binary_data=binary)
                y = self.client.infer("s.echo", [as_input("x", x, binary)], outputs=[wanted]).as_numpy("y")
                np.testing.assert_array_equal(y, x)

    def test_scalars_as_the_metadata_shows_them(self):
        shown = {port["name"]: port for port in self.client.get_model_metadata("s.search")["inputs"]}
        self.assertEqual([shown[name]["datatype"] for name in ("k", "scale")], ["INT64", "FP32"])
        q = np.array([1, 0, -2, 0], np.float32)
        for binary in (False, True):
            inputs = {"q": q, "k": np.array([2]), "scale": np.array([0.5], np.float32)}
            reply = self.client.infer("s.search", [as_input(*item, binary) for item in inputs.items()])
            np.testing.assert_array_equal(reply.as_numpy("row"), [0, 1])
            np.testing.assert_array_equal(reply.as_numpy("score"), (WEIGHTS @ q * 0.5)[:2], strict=True)

    def check_layer(self, rows, replies):
        for number, (x, reply) in enumerate(zip(rows, replies, strict=True)):
            self.assertEqual(reply.get_response()["id"], str(number))
            np.testing.assert_array_equal(reply.as_numpy("y"), x @ WEIGHTS)

    def test_requests_at_once_get_their_own_answers(self):
        rows = np.arange(64 * 6, dtype=np.float32).reshape(64, 2, 3)
        pending = [
            self.client.async_infer("s.layer", [as_input("x", x, number % 2)], request_id=str(number))
            for number, x in enumerate(rows)
        ]
        self.check_layer(rows, [request.get_result() for request in pending])

    def test_asyncio(self):
        rows = np.arange(32 * 3, dtype=np.float32).reshape(32, 1, 3)

        async def infer_all():
            async with triton_aio.InferenceServerClient(self.address) as client:
                return await asyncio.gather(
                    *(
                        client.infer("s.layer", [as_input("x", x, n % 2)], request_id=str(n))
                        for n, x in enumerate(rows)
                    )
                )

        self.check_layer(rows, asyncio.run(infer_all()))

    def test_errors_reach_the_caller_as_text(self):
        x = [as_input("x", np.ones((1, 3), np.float32))]
        for words, call in {
            "did you mean 'layer'": lambda: self.client.infer("s.layers", x),
            "declares no input 'x'": lambda: self.client.infer("s.search", x),
            "send it uncompressed": lambda: self.client.infer(
                "s.layer", x, request_compression_algorithm="gzip"
            ),
            "no route": lambda: self.client.load_model("s.layer"),
        }.items():
            with self.subTest(words), self.assertRaisesRegex(InferenceServerException, words):
                call()

    def test_a_client_that_would_take_a_compressed_reply_gets_a_plain_one(self):
        x = np.ones((1, 3), np.float32)
        reply = self.client.infer("s.layer", [as_input("x", x)], response_compression_algorithm="gzip")
        np.testing.assert_array_equal(reply.as_numpy("y"), x @ WEIGHTS)


@unittest.skipUnless(
    shutil.which("perf_analyzer"), "perf_analyzer is not on PATH; its wheel needs glibc 2.38"
)
class PerfAnalyzer(ModelTest):
    def measure(self, model, *flags):
        """Sends a fixed count of requests, so that nothing rests on the machine's speed."""
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        report = folder / "report.csv"
        printed = self.output_of(
            "perf_analyzer", "-u", self.address, "-m", model, "--request-count", "200", "-f", report, *flags
        )
        self.assertIn("Request count: 200", printed)
        (row,) = csv.DictReader(report.read_text().splitlines())
        self.assertGreater(float(row["Inferences/Second"]), 0)

    def test_each_mode_and_format(self):
        for mode, form, concurrency in [
            ("--sync", "binary", "1"),
            ("--sync", "json", "4"),
            ("--async", "binary", "32"),
            ("--async", "json", "8"),
        ]:
            with self.subTest(mode=mode, form=form):
                formats = ("--input-tensor-format", form, "--output-tensor-format", form)
                self.measure("s.layer", mode, *formats, "--concurrency-range", concurrency)

    def test_a_batch_and_a_version(self):
        self.measure("s.layer", "-b", "16", "-x", "1")

    def test_random_data_for_a_scalar(self):
        self.measure("s.scaled", "--shape", "x:4,5")

    def test_a_variable_extent_and_scalars(self):
        data = self.enterContext(tempfile.NamedTemporaryFile("w", suffix=".json"))
        json.dump({"data": [{"q": [1.0, 2.0, 3.0, 4.0], "k": [2], "scale": [0.5]}]}, data)
        data.flush()
        self.measure("s.search", "--shape", "q:4", "--input-data", data.name)


if __name__ == "__main__":
    harness.main()
