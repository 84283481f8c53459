"""Each row of the table of ONNX ops gives what onnxruntime or ONNX's reference does."""

import copy
import itertools
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cases
import harness
import microsoft_cases
import numpy as np
from importing import Arrays, ImportingTest, by_onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator


def built(root: cases.Node) -> tuple[bytes, Arrays]:
    nodes, constants, inputs, names = [], [], {}, (f"v{n}" for n in itertools.count())

    def add(value: Any) -> list[str]:
        if value is None:
            return [""]
        if isinstance(value, cases.Node):
            given = [add(item)[0] for item in value.inputs]
            nodes.append(
                helper.make_node(
                    value.op, given, [next(names) for _ in range(value.outputs)], **value.attributes
                )
            )
            return list(nodes[-1].output)
        name, x = next(names), np.asarray(value)
        if isinstance(value, np.ndarray):
            inputs[name] = value
        else:
            constants.append(numpy_helper.from_array(x.astype(np.float32) if x.dtype == float else x, name))
        return [name]

    outputs = [helper.make_empty_tensor_value_info(name) for name in add(root)]
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
    ]
    graph = helper.make_graph(nodes, "case", declared, outputs, constants)
    opsets = [helper.make_opsetid("", root.opset), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return model.SerializeToString(), inputs


def by_reference(model: bytes, inputs: Arrays) -> Arrays:
    evaluator = ReferenceEvaluator(model)
    return dict(zip(evaluator.output_names, evaluator.run(None, inputs), strict=True))


class Ops(ImportingTest):
    def imported(self, number: int, case: cases.Node) -> tuple[Arrays, list[str]]:
        """Its answers, and the rows that it calls."""
        own, (model, inputs) = copy.copy(self), built(case)
        own.program += str(number)
        own.put(model)
        text = own.fetch(own.program)["program"]
        return own.answers(inputs), re.findall(r"^\S+(?:, \S+)* = (\w+)\(", text, re.MULTILINE)

    def test_every_row(self) -> None:
        compared = [
            *[(case, by_onnxruntime, case) for case in cases.FOR_ONNXRUNTIME + microsoft_cases.CASES],
            *[(case, by_reference, case) for case in cases.FOR_REFERENCE],
            *[(old, by_onnxruntime, new) for old, new in cases.OLD_FORMS],
        ]
        with ThreadPoolExecutor() as pool:  # since a GPU has kernels to compile for each
            every = [row[0] for row in compared + cases.RANDOM]
            ours = {id(case): pool.submit(self.imported, n, case) for n, case in enumerate(every)}
        for case, oracle, equal in compared:
            with self.subTest(case.op, opset=case.opset, attributes=case.attributes):
                self.assert_close(ours[id(case)].result()[0], oracle(*built(equal)))
        for case, mean, deviation in cases.RANDOM:
            with self.subTest(case.op):
                (draws,) = ours[id(case)].result()[0].values()
                np.testing.assert_allclose([draws.mean(), draws.std()], [mean, deviation], atol=0.05)

        used = {row for run in ours.values() for row in run.result()[1]}
        texts = "".join(file.read_text() for file in (harness.ROOT / "proto/onnx/ops").iterdir())
        self.assertEqual(set(re.findall(r"^def ((?:ms_)?[A-Z]\w*)", texts, re.MULTILINE)) - used, set())

    def test_the_manual_has_the_table(self) -> None:
        table = self.output_of(sys.executable, harness.ROOT / "docs/generate_onnx_ops.py")
        self.assertEqual(table, (harness.ROOT / "docs/onnx-ops.md").read_text())


if __name__ == "__main__":
    harness.main()
