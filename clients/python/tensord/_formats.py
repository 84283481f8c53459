"""Arrays to and from safetensors, and from the JSON in which programs yield them."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
Pieces: TypeAlias = list[bytes | memoryview]

SAFETENSORS = "application/x-safetensors"
JSON_LINES = "application/x-ndjson"
ONNX = "application/onnx"
RAW = "application/octet-stream"
CSV = "text/csv"
NPZ = "application/x-npz"

_CODES = {
    "bool": "BOOL",
    **{f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"U{bits}" for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    "bfloat16": "BF16",
    **{f"complex{bits}": f"C{bits}" for bits in (64, 128)},
}
_DTYPE_OF_CODE = {
    code: np.dtype("uint16" if code == "BF16" else name).newbyteorder("<") for name, code in _CODES.items()
}
_CODE_OF_DTYPE = {dtype: code for code, dtype in _DTYPE_OF_CODE.items() if code != "BF16"}


class TensorType(NamedTuple):
    """A tensor's dtype, by the daemon's name for it, and its shape."""

    dtype: str
    shape: tuple[int, ...]


def read_types(bundle: Mapping[str, Any]) -> dict[str, TensorType]:
    return {name: TensorType(tensor["dtype"], tuple(tensor["shape"])) for name, tensor in bundle.items()}


def read_bundle(bundle: Mapping[str, Any]) -> dict[str, Array]:
    """The same arrays as `decode` gives, so none of those that were only stored."""
    arrays = {}
    for name, tensor in bundle.items():
        if "data" in tensor:
            dtype = np.dtype("float32" if tensor["dtype"] == "bfloat16" else tensor["dtype"])
            numbers = np.array(tensor["data"], np.empty(0, dtype).real.dtype)  # it reads "NaN" too
            arrays[name] = numbers.ravel().view(dtype).reshape(tensor["shape"])
    return arrays


def dtype_name(dtype: DTypeLike) -> str:
    """NumPy itself does not know the word bfloat16, but ml_dtypes' dtype has that name."""
    name = dtype if isinstance(dtype, str) and dtype in _CODES else np.dtype(dtype).name
    if name not in _CODES:
        raise TypeError(f"tensord has no dtype {name}; it has {', '.join(_CODES)}")
    return name


def type_as_json(dtype: DTypeLike, shape: Sequence[int]) -> dict[str, Any]:
    return {"dtype": dtype_name(dtype), "shape": shape}


def as_array(value: object) -> Array:
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError("tensord has no masked arrays; send array.filled(...)")
    return np.asarray(value)


def without_bom(text: str) -> str:
    """Reading a file as plain UTF-8 leaves its byte-order mark in the text."""
    return text.removeprefix("\ufeff")


def _plain(value: object) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, complex):
        raise TypeError("complex numbers need a dtype; send them as a NumPy array, and not in a list")
    raise TypeError(f"a list for tensord holds numbers, and not a {type(value).__name__}")


to_json = json.JSONEncoder(separators=(",", ":"), default=_plain).encode


def encode(arrays: Mapping[str, Array], request: str | None = None) -> Pieces:
    """A file's pieces, which share the memory of arrays that are row-major and little-endian already."""
    header: dict[str, Any] = {"__metadata__": {"request": request}} if request else {}
    pieces: Pieces = []
    offset = 0
    for name, array in arrays.items():
        code = _CODE_OF_DTYPE.get(array.dtype)
        if code is None:
            code = _CODES[dtype_name(array.dtype)]
            array = array.astype(array.dtype.newbyteorder("<"), order="C", copy=False)
        header[name] = {"dtype": code, "shape": array.shape, "data_offsets": (offset, offset + array.nbytes)}
        pieces.append(array.ravel().view(np.uint8).data)
        offset += array.nbytes
    text = to_json(header).encode()
    text += b" " * (-len(text) % 8)
    return [len(text).to_bytes(8, "little") + text, *pieces]


def decode(file: memoryview) -> dict[str, Array]:
    """Views of the file's tensors. NumPy has no bfloat16, so that becomes the float32 of equal value."""
    start = 8 + int.from_bytes(file[:8], "little")
    header = json.loads(str(file[8:start], "utf-8"))
    header.pop("__metadata__", None)
    arrays = {}
    for name, entry in header.items():
        code, shape = entry["dtype"], entry["shape"]
        array = np.frombuffer(file, _DTYPE_OF_CODE[code], math.prod(shape), start + entry["data_offsets"][0])
        if code == "BF16":
            array = np.left_shift(array, 16, dtype=np.uint32).view(np.float32)
        arrays[name] = array.reshape(shape)
    return arrays
