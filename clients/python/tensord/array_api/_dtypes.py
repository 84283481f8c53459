"""The dtypes, which are NumPy's, and what can be asked about them."""

import builtins
import dataclasses
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._graph import DType, Handle

bool = np.dtype("bool")
int8, int16, int32, int64 = (np.dtype(f"int{bits}") for bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64))
float16, float32, float64 = (np.dtype(f"float{bits}") for bits in (16, 32, 64))
complex64, complex128 = (np.dtype(f"complex{bits}") for bits in (64, 128))

STANDARD: list[DType] = [
    *(bool, int8, int16, int32, int64, uint8, uint16, uint32, uint64),
    *(float32, float64, complex64, complex128),
]
_BY_CODE = {dtype.str[1:]: dtype for dtype in [*STANDARD, float16]}
_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


def checked(dtype: DTypeLike | None) -> DType:
    """Ours, whatever the byte order or the spelling. None is float64."""
    if found := _BY_CODE.get(np.dtype(dtype).str[1:]):
        return found
    raise TypeError(f"tensord.array_api has no dtype {np.dtype(dtype)}")


def floating(dtype: DType) -> DType:
    """What a function with fractional results computes in."""
    return dtype if dtype.kind in "fc" else float64


def real_part(dtype: DType) -> DType:
    return np.finfo(dtype).dtype if dtype.kind == "c" else dtype


def summed(dtype: DType, asked: DType | None) -> DType:
    if asked is not None:
        return checked(asked)
    return {"b": int64, "i": int64, "u": uint64}.get(dtype.kind, dtype)


def _plain(x: Any) -> Any:
    return x._value.dtype if isinstance(x, Handle) else x


@dataclasses.dataclass(frozen=True)
class FloatInfo:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


@dataclasses.dataclass(frozen=True)
class IntegerInfo:
    bits: int
    max: int
    min: int
    dtype: DType


def finfo(type: DType | Handle, /) -> FloatInfo:
    info = np.finfo(_plain(type))
    eps, most, least, normal = map(float, (info.eps, info.max, info.min, info.smallest_normal))
    return FloatInfo(info.bits, eps, most, least, normal, info.dtype)


def iinfo(type: DType | Handle, /) -> IntegerInfo:
    info = np.iinfo(_plain(type))
    return IntegerInfo(info.bits, info.max, info.min, info.dtype)


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> builtins.bool:
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return np.dtype(dtype) == kind
    if kind not in _KINDS:
        raise ValueError(f"{kind!r} is not a kind of dtype; those are {', '.join(map(repr, _KINDS))}")
    return np.dtype(dtype).kind in _KINDS[kind]


def result_type(*arrays_and_dtypes: Handle | DType | complex) -> DType:
    return checked(np.result_type(*map(_plain, arrays_and_dtypes)))


def can_cast(from_: DType | Handle, to: DType, /) -> builtins.bool:
    return np.can_cast(_plain(from_), to)
