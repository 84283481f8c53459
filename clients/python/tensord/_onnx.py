"""Finds the files that hold an ONNX model's external data, without reading its weights."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

# For each message of onnx.proto that can lead to a tensor, the fields that do so.
_WAYS = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph"},
    "tensor": {13: "entry"},
}
_VARINT, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def _varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        (byte,) = file.read(1)
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise ValueError("a number is too long")


def _fields(file: BinaryIO, end: int) -> Iterator[tuple[int, int]]:
    """The number and the end of each field that has a length, with the file at its start."""
    while file.tell() < end:
        number, kind = divmod(_varint(file), 8)
        if kind == _VARINT:
            _varint(file)
            continue
        stop = (_varint(file) if kind == _BYTES else _FIXED_SIZES[kind]) + file.tell()
        if stop > end:
            raise ValueError("a field is too long")
        if kind == _BYTES:
            yield number, stop
        file.seek(stop)


def _locations(file: BinaryIO, end: int, message: str) -> Iterator[str]:
    if message == "entry":
        entry = {number: file.read(stop - file.tell()) for number, stop in _fields(file, end)}
        if entry.get(1) == b"location":
            yield entry[2].decode().removeprefix("./")
        return
    for number, stop in _fields(file, end):
        if number in _WAYS[message]:
            yield from _locations(file, stop, _WAYS[message][number])


def external_files(model: Path) -> dict[str, Path]:
    """Each by its name in the model. A broken model has none, and is left for the daemon to refuse."""
    names: set[str] = set()
    with model.open("rb") as file, contextlib.suppress(ValueError, KeyError, RecursionError):
        names = set(_locations(file, os.fstat(file.fileno()).st_size, "model"))
    for name in names:  # a stranger's model must not make us send a file from elsewhere
        if not Path(os.path.abspath(model.parent / name)).is_relative_to(os.path.abspath(model.parent)):
            raise ValueError(f"the model's external data, {name}, lies outside its folder")
    return {name: model.parent / name for name in sorted(names)}
