"""The rivals' side of a row, and the check of ours against PyTorch."""

import io
import os
import warnings
from functools import partial

import numpy as np
import torch
import torch._inductor.config
from our_side import sample_stride
from report import seconds_of, settled_median

# Of the error's length over the result's, and of the largest error over the largest element.
TOLERANCES = {"bfloat16": 2e-2, "float16": 5e-3, "float32": 1e-4, "float64": 1e-10}
MOST_TIES = 0.01
CALLS_IN_A_ROW = 4

torch.backends.cudnn.benchmark = True
torch.backends.cudnn.allow_tf32 = False  # float32 means float32 on both sides
torch._inductor.config.compile_threads = 1  # whole rows compile in parallel
torch._inductor.config.autotune_local_cache = False  # choices made on a crowded device must not be kept


def function(row, compiling=False):
    """From a dict of tensors to the results, which are row-major as stored tensors are."""
    results = ["loss"] if row.gradients else row.results
    lines = [*row.rival.splitlines(), f"return [{', '.join(f'{name}.contiguous()' for name in results)}]"]
    scope = {"__name__": __name__, "torch": torch, "F": torch.nn.functional}
    exec(f"def {row.name}({', '.join(row.data)}):" + "".join(f"\n {line.strip()}" for line in lines), scope)
    forward = torch.compile(scope[row.name], dynamic=False) if compiling else scope[row.name]

    def with_gradients(tensors):
        (loss,) = forward(**tensors)
        return [loss, *torch.autograd.grad(loss, [tensors[name] for name in row.gradients])]

    return with_gradients if row.gradients else lambda tensors: forward(**tensors)


def eager(row, tensors):
    return partial(function(row), tensors)


def compiled(row, tensors):
    return partial(function(row, compiling=True), tensors)


def captured(action):
    graph = torch.cuda.CUDAGraph()
    action()  # cuDNN tries its algorithms, which it cannot while captured
    with torch.cuda.graph(graph):
        action()
    return lambda kept=action: graph.replay()  # a graph does not keep its inputs alive


def cuda_graph(row, tensors):
    return captured(eager(row, tensors))


def onnx_file(module, example, **options):
    """`example` has the inputs by name, in the order in which the module takes them."""
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # that there is a newer exporter, which needs onnxscript
        torch.onnx.export(module, (*example.values(),), file, input_names=[*example], dynamo=False, **options)
    return file.getvalue()


def row_as_onnx(row, tensors):
    """The input is `x`, and the other tensors are the model's weights."""

    class Model(torch.nn.Module):
        def forward(self, x):
            return function(row)(tensors | {"x": x})

    return onnx_file(Model(), {"x": tensors["x"]}, output_names=row.results)


def exported(row, tensors):
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(row_as_onnx(row, tensors), settings, ["CPUExecutionProvider"])
    return partial(session.run, None, {"x": tensors["x"].numpy()})


# Each turns a row and its tensors into the call that is timed.
RIVALS = {"PyTorch": eager, "torch.compile": compiled, "CUDA graph": cuda_graph, "onnxruntime": exported}


def fill_compile_cache(row, device):
    tensors = {
        name: torch.zeros(
            data.shape, dtype=getattr(torch, data.dtype), device=device, requires_grad=name in row.gradients
        )
        for name, data in row.data.items()
    }
    compiled(row, tensors)()


def download(client, row, device):
    def tensor(name, dtype):
        array = client.fetch(f"astype({name}, 'float32')" if dtype == "bfloat16" else name)  # npy lacks it
        return torch.from_numpy(array).to(device).to(getattr(torch, dtype))

    return {
        name: tensor(name, data.dtype).requires_grad_(name in row.gradients)
        for name, data in row.data.items()
    }


def seconds(action, device):
    def between_events():
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        action()  # so that the device is busy while the first timed call is launched
        start.record()
        for _ in range(CALLS_IN_A_ROW):
            action()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1000 / CALLS_IN_A_ROW

    action()  # it may compile
    return settled_median(between_events if device == "cuda" else lambda: seconds_of(action))


def relative_error(got, wanted):
    return np.max([np.linalg.norm(got - wanted, p) / np.linalg.norm(wanted, p) for p in (2, np.inf)])


def faults(row, types, samples, results):
    """Says how each of our results differs from PyTorch's, if it does."""
    for name, result in zip(row.results, results, strict=True):
        wanted_type = {"dtype": str(result.dtype).removeprefix("torch."), "shape": list(result.shape)}
        if types[name] != wanted_type:
            yield f"{name} is {types[name]}, not {wanted_type}"
            continue
        wanted = result.detach().reshape(-1)[:: sample_stride(result.numel())].double().cpu().numpy()
        if result.is_floating_point():
            dtypes = [wanted_type["dtype"], *(data.dtype for data in row.data.values() if row.gradients)]
            error, most = relative_error(samples[name], wanted), max(TOLERANCES.get(d, 0) for d in dtypes)
        else:
            error, most = np.mean(samples[name] != wanted), MOST_TIES if row.ties else 0
        if not error <= most:
            yield f"{name} has an error of {error:.2g}, above {most:g}"
