"""Models that come as ONNX files, which PyTorch's exporter makes here from random weights.

They are imported as float16. A time on the device is measured in the way that trials.py describes.
"""

import importlib.util
import io
import re
from argparse import Namespace
from functools import cache

import encoder
import numpy as np
import our_side
from daemon import SESSION, Client, Daemon
from load import Workload, apply_load
from report import Report, seconds_of
from resnet import resnet
from row import Row
from traffic import TEXT_LENGTHS, has_rivals
from trials import EMPTY, FAULTS, Trial, prepare, time_ours

PROGRAMS = f"{SESSION}/programs"
TOKENS, RIVAL_IMAGES = 32, 64
EMBED = 'x = call("minilm", input_ids=ids, attention_mask=mask.astype("int64"), token_type_ids=ids * 0)'
INPUTS = {"ids": {"dtype": "int64", "shape": [-1, -1]}, "mask": {"dtype": "bool", "shape": [-1, -1]}}


@cache
def minilm() -> tuple[bytes, encoder.Weights]:
    """Attention, layer norms and GELU are all written out, as in the published file."""
    import rival_side
    import torch
    from transformers import BertConfig, BertModel

    class Tokens(BertModel):
        def forward(self, ids: torch.Tensor, mask: torch.Tensor, kinds: torch.Tensor) -> torch.Tensor:
            added = (1 - mask[:, None, None, :].float()) * torch.finfo(torch.float32).min
            return self.encoder(self.embeddings(ids, kinds), added).last_hidden_state

    shape = {"hidden_size": encoder.WIDTH, "intermediate_size": 4 * encoder.WIDTH}
    config = BertConfig(num_hidden_layers=encoder.LAYERS, num_attention_heads=encoder.HEADS, **shape)
    config._attn_implementation = "eager"
    model = Tokens(config, add_pooling_layer=False).eval().requires_grad_(False)
    for name, weight in model.named_parameters():
        weight.copy_((torch.randn_like(weight) / 32 + name.endswith("LayerNorm.weight")).half())
    example = {name: torch.ones(2, 9).long() for name in ("input_ids", "attention_mask", "token_type_ids")}
    axes = {name: {0: "batch", 1: "length"} for name in example}
    file = rival_side.onnx_file(model, example, dynamic_axes=axes, output_names=["tokens"], opset_version=14)
    return file, {name: weight.numpy() for name, weight in model.named_parameters()}


def install_minilm(client: Client) -> encoder.Weights:
    """Under the same name as the program that is written by hand, and with the same pooling."""
    file, weights = minilm()
    client.request("PUT", f"{client.session}/programs/minilm?as=float16", file)
    program = {"program": EMBED + encoder.POOL, "inputs": INPUTS, "outputs": ["embedding"]}
    client.json("PUT", f"{client.session}/programs/embed", program)
    return weights


def settled_load(options: Namespace, daemon: Daemon, workload: Workload) -> dict[str, float]:
    """After kernels have been compiled, and graphs recorded for the usual sizes of batch."""
    apply_load(options, daemon.address, workload, 256 // options.shrink, seconds=2)
    return apply_load(options, daemon.address, workload, 256 // options.shrink)


def device_ms(options: Namespace, daemon: Daemon, row: Row) -> float:
    trial = Trial(row)
    assert not prepare(daemon, False, EMPTY).faults
    time_ours(daemon, trial, spin=options.on_gpu)
    if options.profile:
        with our_side.connect(daemon, row) as client:
            our_side.print_profile(client, row)
    return trial.seconds * 1000


def against_a_graph(report: Report, ms: float, rival_seconds: float) -> None:
    report.figure("  PyTorch as a CUDA graph", rival_seconds * 1000, "ms")
    report.figure("  tensord over it", ms / rival_seconds / 1000, "times", at_most=1.2)


def texts(options: Namespace, report: Report) -> None:
    lengths, rates = np.random.default_rng(0).permutation(TEXT_LENGTHS).tolist(), []
    for name, install in ("from ONNX", install_minilm), ("written by hand", encoder.install):
        with Daemon(options) as daemon:
            workload = encoder.Texts(install(daemon), lengths)
            result = settled_load(options, daemon, workload)
        workload.verify()
        rates.append(result["rate"])
        report.figure(f"MiniLM {name}, texts of 8 to 128 tokens", result["rate"], "req/s")
        report.figure("  mean batch", result["batch"], "")
    report.figure("  the first over the second", rates[0] / rates[1], "times", at_least=0.9)


def one_text(options: Namespace, report: Report) -> None:
    row = Row("one_text", 'out = call("embed", ids=ids, mask=mask)', "")
    workload = encoder.Texts(minilm()[1], [TOKENS])
    with Daemon(options) as daemon, our_side.connect(daemon, row) as client:
        install_minilm(client)
        client.store(ids=f"full([1, {TOKENS}], {workload.ids[0].tolist()}, 'int64')", mask="ids >= 0")
        ms = device_ms(options, daemon, row)
        workload.check(0, client.run("embedding = out"))
    workload.verify()
    report.figure(f"MiniLM from ONNX, one text of {TOKENS} tokens", ms, "ms")
    if has_rivals(options):
        against_a_graph(report, ms, encoder.rival_seconds(workload.weights, 1, TOKENS))


def first_answer(options: Namespace, report: Report) -> None:
    workload = encoder.Texts(minilm()[1], [TOKENS])
    with Daemon(options, cache="no-kernels-for-onnx") as daemon:
        upload = seconds_of(lambda: install_minilm(daemon))
        answer, reply = daemon.timed_post(workload.path, workload.bodies[0])
    workload.check(0, reply)
    workload.verify()
    report.figure("from MiniLM's upload to its answer, with no kernel cache", upload + answer, "s", at_most=3)
    report.figure("  the upload", upload, "s")


class Images(Workload):
    """An image to a request, in float32. Both it and the reply are binary."""

    media = "application/x-safetensors"
    share_of_cores = 3 / 8  # with fewer, wrk's own copying is the limit

    def __init__(self, program: str, images: np.ndarray, wanted: np.ndarray) -> None:
        def check(number: int, got: np.ndarray) -> None:
            error = np.linalg.norm(got - wanted[number]) / np.linalg.norm(wanted[number])
            assert error < 5e-3, f"{program} has an error of {error:.2g}"

        super().__init__(f"{PROGRAMS}/{program}/run?format=npy", list(images), check)

    def encode(self, body: np.ndarray) -> bytes:
        import safetensors.numpy

        return safetensors.numpy.save({"x": body[None]})

    def decode(self, reply: bytes) -> np.ndarray:
        return np.load(io.BytesIO(reply))


def resnet_50(options: Namespace, batch: int, dtype: str, channels_last: bool) -> Row:
    return resnet(f"resnet_{batch}_{dtype}", 50, batch, max(224 // options.shrink, 32), dtype, channels_last)


def tensors_of(daemon: Daemon, row: Row, device: str) -> dict:
    import rival_side

    with our_side.connect(daemon, row) as client:
        our_side.make_data(client, row)
        return rival_side.download(client, row, device)


def rival_seconds(options: Namespace, daemon: Daemon, batch: int) -> float:
    """At its best: in float16, with channels last and batch norms folded, as a CUDA graph."""
    import rival_side

    row = resnet_50(options, batch, "float16", channels_last=True)
    return rival_side.seconds(rival_side.cuda_graph(row, tensors_of(daemon, row, "cuda")), "cuda")


def images(options: Namespace, report: Report) -> None:
    import rival_side

    with Daemon(options) as daemon:
        row = resnet_50(options, 1, "float32", channels_last=False)
        tensors = tensors_of(daemon, row, "cpu")
        file = rival_side.row_as_onnx(row, tensors)
        x = tensors["x"].new_empty(8, *tensors["x"].shape[1:]).normal_()
        workload = Images("resnet", x.numpy(), rival_side.function(row)(tensors | {"x": x})[0].numpy())

        one = Row("one_image", 'out = call("resnet", x=x)', "")
        with our_side.connect(daemon, one) as client:
            client.request("PUT", f"{client.session}/programs/resnet?as=float16", file)
            client.request("PUT", f"{client.session}/tensors", workload.encode(workload.bodies[0]))
            ms = device_ms(options, daemon, one)
            workload.check(0, client.fetch("out"))
        report.figure("ResNet-50 from ONNX, one image", ms, "ms")
        if has_rivals(options):
            against_a_graph(report, ms, rival_seconds(options, daemon, 1))

        daemon.request("PUT", f"{PROGRAMS}/resnet?as=float16", file)
        result = settled_load(options, daemon, workload)
        report.figure("ResNet-50 from ONNX, an image to a request", result["rate"], "req/s")
        report.figure("  mean batch", result["batch"], "")
        image = {"dtype": "float32", "shape": tensors["x"].shape}
        daemon.json("PUT", f"{PROGRAMS}/edge", {"program": "out = x[0, -1, -1] * 2", "inputs": {"x": image}})
        delivered = settled_load(options, daemon, Images("edge", x.numpy(), x[:, -1, -1].numpy() * 2))["rate"]
        report.figure("  the same images to a program that does next to nothing", delivered, "req/s")
        if has_rivals(options):
            rival = RIVAL_IMAGES / rival_seconds(options, daemon, RIVAL_IMAGES)
            report.figure(f"  PyTorch, a batch of {RIVAL_IMAGES}", rival, "req/s")
            share = result["rate"] / min(0.7 * rival, delivered)
            report.figure("  tensord over the lesser of 0.7 of that and delivery", share, "times", at_least=1)


def length_field(number: int, length: int) -> bytes:
    """How protobuf begins a field of so many bytes."""
    groups = [length >> shift & 127 for shift in range(0, length.bit_length(), 7)]
    return bytes([number << 3 | 2, *(group | 128 for group in groups[:-1]), groups[-1]])


def chain_of_rotations(width: int, layers: int) -> list[bytes]:
    """The parts of its file, in which all weights share one copy of their elements."""
    from onnx import GraphProto, ModelProto, TensorProto, helper

    x, y = (helper.make_tensor_value_info(f"x{n}", TensorProto.FLOAT, [width]) for n in (0, layers))
    nodes = [helper.make_node("MatMul", [f"x{n}", f"w{n}"], [f"x{n + 1}"]) for n in range(layers)]
    graph = [helper.make_graph(nodes, "chain", [x], [y]).SerializeToString()]
    rotation = np.roll(np.eye(width, dtype=np.float32), 1, axis=1)
    elements = TensorProto(raw_data=rotation.tobytes()).SerializeToString()
    for n in range(layers):
        head = TensorProto(name=f"w{n}", dims=rotation.shape, data_type=TensorProto.FLOAT).SerializeToString()
        graph += [
            length_field(GraphProto.INITIALIZER_FIELD_NUMBER, len(head) + len(elements)),
            head,
            elements,
        ]
    model = ModelProto(ir_version=10, opset_import=[helper.make_opsetid("", 21)]).SerializeToString()
    return [model, length_field(ModelProto.GRAPH_FIELD_NUMBER, sum(map(len, graph))), *graph]


def large_file(options: Namespace, report: Report) -> None:
    width, layers = 4096 // options.shrink, 30
    parts = chain_of_rotations(width, layers)
    with Daemon(options) as daemon:
        daemon.reset_peak_memory()
        before = daemon.memory()
        seconds = seconds_of(lambda: daemon.request("PUT", f"{PROGRAMS}/chain", parts))
        growth = daemon.memory("VmHWM") - before
        reply = daemon.json("POST", f"{PROGRAMS}/chain/run", {"inputs": {"x0": list(range(width))}})
    np.testing.assert_array_equal(reply[f"x{layers}"]["data"], np.roll(range(width), layers))
    report.figure(f"importing a model of {sum(map(len, parts)) / 1e9:.2g} GB", seconds, "s")
    report.figure("  the growth of host memory", growth, "MiB", at_most=512 if options.on_gpu else None)


def run(options: Namespace, report: Report) -> None:
    if not all(map(importlib.util.find_spec, ("onnx", "torch", "transformers"))):
        print("Skipped: it needs onnx, PyTorch and transformers.")
        return
    for row in texts, one_text, first_answer, images, large_file:
        try:
            if re.search(options.rows, row.__name__):
                row(options, report)
        except FAULTS as error:
            report.failure(row.__name__, f"{type(error).__name__}: {str(error)[:400]}")
