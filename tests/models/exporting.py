"""Makes ONNX files by either of PyTorch's two exporters."""

import tempfile
from pathlib import Path

import torch
from importing import Arrays


class ByName(torch.nn.Module):
    """Takes by position what a module takes by name, and returns only the tensors among its results."""

    def __init__(self, module: torch.nn.Module, names: list[str]) -> None:
        super().__init__()
        self.module, self.names = module, names

    def forward(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        results = self.module(**dict(zip(self.names, inputs, strict=True)))
        return [x for x in (results.values() if isinstance(results, dict) else results) if torch.is_tensor(x)]


def exported(module: torch.nn.Module, runs: list[Arrays], dynamo: bool) -> bytes:
    """The first run is the example, and an axis may vary if the runs differ in it."""
    varying = {
        name: [axis for axis, n in enumerate(x.shape) if any(run[name].shape[axis] != n for run in runs)]
        for name, x in runs[0].items()
    }
    shapes = tuple(dict.fromkeys(axes, torch.export.Dim.AUTO) for axes in varying.values())
    options = {"dynamic_shapes": (shapes,), "verbose": False} if dynamo else {"dynamic_axes": varying}
    whole, args = ByName(module, [*varying]).eval(), tuple(map(torch.from_numpy, runs[0].values()))
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.onnx")
        torch.onnx.export(
            whole, args, file, input_names=[*varying], dynamo=dynamo, external_data=False, **options
        )
        return file.read_bytes()
