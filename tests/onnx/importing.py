"""Imports a model, runs it, and compares its answers with another runtime's."""

import urllib.error
import urllib.request
from typing import Any

import harness
import numpy as np
import onnx
import onnxruntime
import safetensors.numpy

Arrays = dict[str, np.ndarray]
onnxruntime.set_default_logger_severity(4)


class Refusal(Exception):
    pass


def by_onnxruntime(model: bytes, inputs: Arrays) -> Arrays:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return dict(
        zip([output.name for output in session.get_outputs()], session.run(None, inputs), strict=True)
    )


def parsed(graph: str, opset: int = 21) -> bytes:
    """From ONNX's own text syntax."""
    return onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}, "own": 1]> {graph}'
    ).SerializeToString()


class ImportingTest(harness.DaemonTest):
    program = "/v1/sessions/s/programs/m"

    def send(
        self, method: str, path: str, body: bytes | None = None, media: str = "application/onnx"
    ) -> bytes:
        request = urllib.request.Request(self.url + path, body, {"Content-Type": media}, method=method)
        try:
            with urllib.request.urlopen(request) as reply:
                return reply.read()
        except urllib.error.HTTPError as error:
            with error:
                raise Refusal(error.read().decode()) from None

    def put(self, model: bytes, query: str = "") -> None:
        self.send("PUT", "/v1/sessions/s")
        self.send("PUT", self.program + query, model)

    def answers(self, inputs: Arrays) -> Arrays:
        body = safetensors.numpy.save(inputs)
        path = self.program + "/run?format=safetensors"
        return safetensors.numpy.load(self.send("POST", path, body, "application/x-safetensors"))

    def explained(self, inputs: Arrays) -> Any:
        types = {name: {"dtype": str(x.dtype), "shape": x.shape} for name, x in inputs.items()}
        return self.fetch(self.program + "/explain", {"inputs": types})

    def assert_close(self, got: Arrays, wanted: Arrays, within: float = 2e-5) -> None:
        self.assertEqual(got.keys(), wanted.keys())
        for name, x in wanted.items():
            np.testing.assert_allclose(got[name], x, rtol=within, atol=within, strict=True, err_msg=name)

    def assert_agrees(self, model: bytes, *runs: Arrays, query: str = "", within: float = 2e-5) -> None:
        self.put(model, query)
        for inputs in runs:
            self.assert_close(self.answers(inputs), by_onnxruntime(model, inputs), within)
