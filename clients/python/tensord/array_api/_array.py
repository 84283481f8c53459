"""The array object."""

import operator
import sys
import weakref
from collections.abc import Callable, Iterator
from types import EllipsisType, ModuleType
from typing import Any, Self, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._array import RemoteArray
from .._session import Session
from . import _subscripts, _windows
from ._devices import workspace_of
from ._evaluation import compute, limit_depth, read
from ._graph import SMALL_BYTES, DType, Handle, Shape, Value, constant
from ._operators import elementwise, matmul
from ._request import as_input
from ._steps import cast, copied, from_host, moved, permuted

Operand: TypeAlias = "Array | complex"
Index: TypeAlias = "SupportsIndex | slice | EllipsisType | Array | list[int] | None"

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
_DLPACK_CPU = (1, 0)
_MOST_SHOWN = 1000
_OPERANDS = (Handle, int, float, complex, np.ndarray, np.number, np.bool_, list, tuple)

_Binary: TypeAlias = Callable[["Array", Operand], "Array"]


def _combined(name: str, x1: object, x2: object) -> Value:
    return matmul(x1, x2) if name == "matmul" else elementwise(name, x1, x2)


def _unary(name: str) -> Callable[["Array"], "Array"]:
    def method(self: "Array", /) -> "Array":
        return Array(elementwise(name, self))

    return method


def _binary(name: str, *, is_reflected: bool = False) -> _Binary:
    def method(self: "Array", other: Operand, /) -> Any:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        return Array(_combined(name, other, self) if is_reflected else _combined(name, self, other))

    return method


def _arithmetic(name: str) -> tuple[_Binary, _Binary, _Binary]:
    def in_place(self: "Array", other: Operand, /) -> "Array":
        result = _combined(name, self, other)
        if result.shape != self.shape:
            raise ValueError(f"a result of shape {result.shape} cannot replace one of shape {self.shape}")
        if not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise TypeError(f"a result of {result.dtype} cannot replace one of {self.dtype}")
        self._become(cast(result, self.dtype))
        return self

    return _binary(name), _binary(name, is_reflected=True), in_place


def _unpickled(data: NDArray[Any]) -> "Array":
    return Array(from_host(data, space=workspace_of(None)))


class Array(Handle):
    """An array in a session. `asarray` and the other functions of the namespace make one.

    Its elements are computed when they are first needed. Assigning to it changes no other array.
    """

    __slots__ = ("__weakref__", "_cuts")
    __array_priority__ = 100  # so that NumPy's operators leave the work to ours

    def __init__(self, value: Value) -> None:
        super().__init__(value)
        self._cuts: tuple[_windows.Cut, ...] = ()
        limit_depth(value)

    def _become(self, value: Value) -> None:
        for array, new in (self, value), *_windows.write_through(self._cuts, value):
            array._rebind(new)
            limit_depth(new)

    def _part(self, value: Value, key: object = None, axes: list[int] | None = None) -> "Array":
        part = Array(value)
        part._cuts = _windows.extended(self._cuts, _windows.Cut(weakref.ref(self), key, axes))
        return part

    def _permuted(self, axes: list[int]) -> "Array":
        return self._part(permuted(self._value, axes), axes=axes)

    @property
    def dtype(self) -> DType:
        return self._value.dtype

    @property
    def shape(self) -> Shape:
        return self._value.shape

    @property
    def ndim(self) -> int:
        return self._value.ndim

    @property
    def size(self) -> int:
        return self._value.size

    @property
    def device(self) -> Session:
        return self._value.space.session

    @property
    def mT(self) -> "Array":
        if self.ndim < 2:
            raise ValueError(f"an array of shape {self.shape} holds no matrix to transpose")
        return self._permuted([*range(self.ndim - 2), self.ndim - 1, self.ndim - 2])

    @property
    def T(self) -> "Array":
        if self.ndim > 2:
            raise ValueError(f"T is for a matrix, and not the shape {self.shape}; use mT or permute_dims")
        return self.mT if self.ndim == 2 else Array(self._value)

    __abs__, __invert__ = _unary("abs"), _unary("bitwise_invert")
    __neg__, __pos__ = _unary("negative"), _unary("positive")
    __add__, __radd__, __iadd__ = _arithmetic("add")
    __sub__, __rsub__, __isub__ = _arithmetic("subtract")
    __mul__, __rmul__, __imul__ = _arithmetic("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic("floor_divide")
    __mod__, __rmod__, __imod__ = _arithmetic("remainder")
    __pow__, __rpow__, __ipow__ = _arithmetic("pow")
    __matmul__, __rmatmul__, __imatmul__ = _arithmetic("matmul")
    __and__, __rand__, __iand__ = _arithmetic("bitwise_and")
    __or__, __ror__, __ior__ = _arithmetic("bitwise_or")
    __xor__, __rxor__, __ixor__ = _arithmetic("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _arithmetic("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _arithmetic("bitwise_right_shift")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")  # type: ignore[assignment]

    def __getitem__(self, key: "Index | tuple[Index, ...]", /) -> "Array":
        value = _subscripts.get(self._value, key)
        return self._part(value, key) if value.ndim and _subscripts.is_basic(key) else Array(value)

    def __setitem__(self, key: "Index | tuple[Index, ...]", value: Operand, /) -> None:
        self._become(_subscripts.assigned(self._value, key, value))

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("an array with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["Array"]:
        """A vector's elements come down a block at a time, since they are mostly wanted as numbers."""
        if self.ndim != 1:
            return map(self.__getitem__, range(len(self)))
        value, length = self._value, SMALL_BYTES // self.dtype.itemsize
        blocks = (read(_subscripts.get(value, slice(n, n + length))) for n in range(0, value.size, length))
        return (Array(constant(value.space, np.asarray(number))) for block in blocks for number in block)

    def item(self) -> Any:
        """Its only element, as a Python number."""
        if self.size != 1:
            raise ValueError(f"an array of shape {self.shape} is not one number; use any or all to test it")
        return read(self._value).item()

    def tolist(self) -> Any:
        return read(self._value).tolist()

    def __bool__(self, /) -> bool:
        return bool(self.item())

    def __int__(self, /) -> int:
        return int(self._number())

    def __float__(self, /) -> float:
        return float(self._number())

    def __complex__(self, /) -> complex:
        return complex(self._number())

    def __index__(self, /) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeError(f"an array of {self.dtype} and shape {self.shape} is not an integer")
        return operator.index(self.item())

    def _number(self) -> Any:
        if self.size != 1:
            raise TypeError(f"an array of shape {self.shape} is not one number")
        return self.item()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an array cannot leave its session without a copy")
        return np.asarray(read(self._value), dtype)

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Exports a copy in this machine's memory."""
        if copy is False:
            raise BufferError("an array cannot leave its session without a copy")
        data = np.require(read(self._value), requirements="A")
        if stream is not None or dl_device not in (None, _DLPACK_CPU):
            raise BufferError("an array can be exported only to the CPU")
        return data.__dlpack__()

    def __dlpack_device__(self, /) -> tuple[int, int]:
        return _DLPACK_CPU

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version not in (None, *API_VERSIONS):
            raise ValueError(f"the version is one of {', '.join(API_VERSIONS)}, and not {api_version!r}")
        return sys.modules[__name__.rpartition(".")[0]]

    def to_device(self, device: Session, /, *, stream: Any = None) -> "Array":
        if stream is not None:
            raise ValueError("a session has no streams to choose from")
        space = workspace_of(device)
        return self if space is self._value.space else Array(moved(self._value, space))

    def store(self, name: str) -> RemoteArray:
        """Copies it to that name in its session, where programs can read it and it outlasts this process."""
        value = copied(self._value)
        with value.space.lock:
            compute(value)
            self.device.run("y = x", x=as_input(value), store={"y": name})
        return self.device[name]

    def __copy__(self) -> Self:
        return type(self)(copied(self._value))

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the elements, and loads on the default device."""
        return _unpickled, (read(self._value),)

    def __repr__(self) -> str:
        if not 0 < self.size <= _MOST_SHOWN:
            return f"Array(shape={self.shape}, dtype={self.dtype})"
        shown = np.array2string(read(self._value), separator=", ", prefix="Array(")
        return f"Array({shown}, dtype={self.dtype})"

    def __str__(self) -> str:
        return str(read(self._value)) if self.size <= _MOST_SHOWN else repr(self)

    def __format__(self, spec: str) -> str:
        return format(self._number(), spec) if spec else str(self)
