"""Published models, as ONNX files, against onnxruntime. Each runs at two shapes."""

from pathlib import Path

import harness
import numpy as np
import onnx
import torch
from exporting import exported
from huggingface_hub import hf_hub_download
from importing import Arrays, ImportingTest, by_onnxruntime
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.optimizer import optimize_model
from transformers import AutoModelForCausalLM, AutoModelForImageClassification, DynamicCache

MINILM = "Xenova/all-MiniLM-L6-v2"
VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
random = np.random.default_rng(0)


def published(repository: str, file: str) -> bytes:
    return Path(hf_hub_download(repository, file)).read_bytes()


def texts(count: int, length: int) -> Arrays:
    ids = random.integers(1000, 9000, (count, length))
    mask = np.arange(length) < length - 2 * np.arange(count)[:, None]
    return {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": ids * 0}


class Step(torch.nn.Module):
    """A decoder that takes its past keys and values as tensors, and gives them back longer."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(name)

    def forward(
        self, ids: torch.Tensor, keys: torch.Tensor, values: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        cache = DynamicCache()
        for layer in range(self.model.config.num_hidden_layers):
            cache.update(keys[layer], values[layer], layer)
        logits = self.model(ids, past_key_values=cache).logits
        return (
            logits,
            torch.stack([c.keys for c in cache.layers]),
            torch.stack([c.values for c in cache.layers]),
        )


class Models(ImportingTest):
    def test_minilm(self) -> None:
        model = published(MINILM, "onnx/model.onnx")
        self.assert_agrees(model, texts(3, 9), texts(1, 70), within=1e-4)
        plan = self.explained(texts(1, 5))
        self.assertEqual((plan["batches"], plan["notes"]), (True, []))
        self.assertEqual([step["kind"] for step in plan["steps"]].count("attention"), 6)

    def test_minilm_as_float16(self) -> None:
        model = published(MINILM, "onnx/model.onnx")
        self.assert_agrees(model, texts(3, 9), texts(1, 70), query="?as=float16", within=0.02)

    def test_quantised_minilm(self) -> None:
        # A last digit may tip an activation into its next step of 255, and that spreads, even between two
        # settings of onnxruntime. So the whole must only differ by less than quantising does.
        model, exact = (published(MINILM, f"onnx/{name}.onnx") for name in ("model_quantized", "model"))
        self.put(model)
        for inputs in texts(3, 9), texts(1, 70):
            runs = self.answers(inputs), by_onnxruntime(model, inputs), by_onnxruntime(exact, inputs)
            ours, theirs, unquantised = (run["last_hidden_state"] for run in runs)
            self.assertLess(np.linalg.norm(ours - theirs), np.linalg.norm(unquantised - theirs))

    def test_quantised_minilm_from_each_activation_to_the_next(self) -> None:
        model = onnx.load_from_string(published(MINILM, "onnx/model_quantized.onnx"))
        quantisers = [node for node in model.graph.node if node.op_type == "DynamicQuantizeLinear"]
        names = {node.input[0] for node in quantisers}
        model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
        runs = [texts(3, 9), texts(1, 70)]
        for inputs in runs:
            activations = by_onnxruntime(model.SerializeToString(), inputs)
            inputs |= {f"given{name}": activations[name] for name in names}
        for node in quantisers:
            node.input[0] = f"given{node.input[0]}"
        model.graph.input.extend(
            onnx.helper.make_tensor_value_info(f"given{name}", onnx.TensorProto.FLOAT, [None] * 3)
            for name in names
        )
        self.assert_agrees(model.SerializeToString(), *runs, within=1e-4)

    def test_minilm_as_onnxruntime_fuses_it(self) -> None:
        file = hf_hub_download(MINILM, "onnx/model.onnx")
        model = optimize_model(file, "bert", num_heads=12, hidden_size=384, opt_level=0).model
        self.assertIn("SkipLayerNormalization", [node.op_type for node in model.graph.node])
        self.assert_agrees(model.SerializeToString(), texts(3, 9), texts(1, 70), within=1e-4)

    def test_minilm_in_four_bits(self) -> None:
        quantiser = MatMulNBitsQuantizer(hf_hub_download(MINILM, "onnx/model.onnx"), block_size=32)
        quantiser.process()
        model = quantiser.model.model
        self.assertIn("MatMulNBits", [node.op_type for node in model.graph.node])
        self.assert_agrees(model.SerializeToString(), texts(3, 9), texts(1, 70), within=1e-4)

    def test_resnet_50(self) -> None:
        network = AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
        runs = [
            {"pixel_values": random.normal(size=shape).astype(np.float32)}
            for shape in [(2, 3, 224, 224), (1, 3, 150, 201)]
        ]
        for dynamo in False, True:
            with self.subTest(dynamo=dynamo):
                self.assert_agrees(exported(network, runs, dynamo), *runs, within=1e-3)

    def test_distilgpt2_with_a_past(self) -> None:
        def step(new: int, known: int) -> Arrays:
            keys, values = random.normal(size=(2, 6, 1, 12, known, 64)).astype(np.float32)
            return {"ids": random.integers(0, 50000, (1, new)), "keys": keys, "values": values}

        decoder, runs = Step("distilbert/distilgpt2"), [step(7, 2), step(1, 20)]
        for dynamo in False, True:
            with self.subTest(dynamo=dynamo):
                self.assert_agrees(exported(decoder, runs, dynamo), *runs, within=1e-3)

    def test_a_piper_voice_without_noise(self) -> None:
        scales = np.array([0, 1, 0], np.float32)
        runs = [
            {"input": random.integers(1, 100, (1, n)), "input_lengths": np.array([n]), "scales": scales}
            for n in (9, 30)
        ]
        self.assert_agrees(published(*VOICE), *runs, within=1e-3)


if __name__ == "__main__":
    harness.main()
