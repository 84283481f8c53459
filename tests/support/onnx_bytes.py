"""Writes ONNX files field by field, so that a test can make odd and broken ones too."""

import struct
from collections.abc import Iterable, Sequence

import numpy as np

DATA_TYPES = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "uint32": 12,
    "uint64": 13,
}


def varint(number: int) -> bytes:
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def opening(number: int, length: int) -> bytes:
    """What comes before a field's bytes."""
    return varint(number << 3 | 2) + varint(length)


def field(number: int, *values: float | str | bytes) -> bytes:
    def one(value: float | str | bytes) -> bytes:
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        if isinstance(value, float):
            return varint(number << 3 | 5) + struct.pack("<f", value)
        data = value.encode() if isinstance(value, str) else value
        return opening(number, len(data)) + data

    return b"".join(map(one, values))


def tensor_head(name: str | bytes, dtype: str, shape: Sequence[int]) -> bytes:
    return field(1, *shape) + field(2, DATA_TYPES[dtype]) + field(8, name)


def tensor(name: str | bytes, array: np.ndarray) -> bytes:
    return tensor_head(name, array.dtype.name, array.shape) + field(9, array.tobytes())


def external(name: str, array: np.ndarray, location: str, offset: int = 0) -> bytes:
    entries = {"location": location, "offset": str(offset), "length": str(array.nbytes)}
    pairs = [field(1, key) + field(2, text) for key, text in entries.items()]
    return tensor_head(name, array.dtype.name, array.shape) + field(13, *pairs) + field(14, 1)


def value(name: str, dtype: str = "float32", shape: Sequence[int | str] = ("n",)) -> bytes:
    extents = [field(2 if isinstance(extent, str) else 1, extent) for extent in shape]
    return field(1, name) + field(2, field(1, field(1, DATA_TYPES[dtype]) + field(2, field(1, *extents))))


def attribute(name: str, given: int | np.ndarray | bytes) -> bytes:
    """Bytes are a graph."""
    if isinstance(given, np.ndarray):
        return field(1, name) + field(5, tensor("", given)) + field(20, 4)
    return field(1, name) + (
        field(3, given) + field(20, 2) if isinstance(given, int) else field(6, given) + field(20, 5)
    )


def node(op: str, inputs: Iterable[str], output: str, **attributes: int | np.ndarray | bytes) -> bytes:
    settings = [attribute(name, given) for name, given in attributes.items()]
    return field(1, *inputs) + field(2, output) + field(4, op) + field(5, *settings)


def graph(
    nodes: Iterable[bytes], inputs: Iterable[bytes], outputs: Iterable[bytes], weights: Iterable[bytes] = ()
) -> bytes:
    return field(1, *nodes) + field(2, "g") + field(5, *weights) + field(11, *inputs) + field(12, *outputs)


def model(main_graph: bytes, opset: int = 17) -> bytes:
    return field(1, 8) + field(7, main_graph) + field(8, field(2, opset))


def adder(weight: bytes, name: str = "w") -> bytes:
    """The model y = x + w."""
    return model(graph([node("Add", ["x", name], "y")], [value("x")], [value("y")], [weight]))
