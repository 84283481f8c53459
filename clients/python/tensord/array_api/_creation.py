"""Making arrays, and converting them."""

import math
import operator
from typing import Any, Literal

import numpy as np

from .._array import RemoteArray
from .._session import Session
from . import _dtypes
from ._array import Array
from ._devices import Workspace, workspace_of
from ._graph import DType, Value
from ._manipulation import broadcast_arrays, stack
from ._shapes import Ints, extents, option
from ._steps import cast, copied, from_host, holes, is_scalar, moved, reshaped, step, value_of


def _snapshot(remote: RemoteArray) -> Value:
    """What the formula gives now, under a name that no later store reaches."""
    space = workspace_of(remote.session)
    tensor = space.shelf.take()
    stored = remote.store(tensor.name)
    dtype, shape = space.session.explain("x", x=stored).outputs["result"]
    if dtype == "bfloat16":
        dtype, _ = "float32", stored.astype("float32").store(tensor.name)
    value = Value(space, _dtypes.checked(dtype), shape).settle(tensor=tensor)
    tensor.confirm(value.nbytes)
    return value


def _converted(x: Array, dtype: DType | None, device: Session | None, copy: bool | None) -> Array:
    value = x._value if dtype is None else cast(x, _dtypes.checked(dtype))
    value = value if device is None else moved(value, workspace_of(device))
    if value is x._value:
        return Array(copied(value)) if copy else x
    if copy is False:
        raise ValueError("another dtype or device needs a copy")
    return Array(value)


def asarray(
    obj: Any, /, *, dtype: DType | None = None, device: Session | None = None, copy: bool | None = None
) -> Array:
    """Also takes a NumPy array, or a RemoteArray such as `session[name]`, as it is at this moment."""
    if isinstance(obj, Array):
        return _converted(obj, dtype, device, copy)
    if copy is False:
        raise ValueError(f"a {type(obj).__name__} cannot become an array without a copy")
    if isinstance(obj, RemoteArray):
        return _converted(Array(_snapshot(obj)), dtype, device, None)
    if isinstance(obj, list | tuple) and Array in map(type, obj):
        return _converted(stack(obj), dtype, device, None)
    return Array(from_host(obj, dtype, workspace_of(device)))


def from_dlpack(x: Any, /, *, device: Session | None = None, copy: bool | None = None) -> Array:
    if not isinstance(x, Array):
        if copy is False:
            raise BufferError(f"a {type(x).__name__} cannot become an array without a copy")
        x = np.from_dlpack(x)
    return asarray(x, device=device, copy=copy)


def astype(x: Array, dtype: DType, /, *, copy: bool = True, device: Session | None = None) -> Array:
    return _converted(asarray(x), dtype, device, copy or None)


def _filled(shape: Ints, fill_value: object, dtype: DType | None, space: Workspace) -> Array:
    found = extents(shape)
    value = value_of(fill_value) if dtype is None else cast(fill_value, _dtypes.checked(dtype))
    form = f"broadcast_to($, {holes(found)})"
    return Array(step(form, [moved(value, space), *found], value.dtype, found, space=space))


def full(
    shape: Ints, fill_value: complex, *, dtype: DType | None = None, device: Session | None = None
) -> Array:
    if device is None and isinstance(fill_value, Array):
        return _filled(shape, fill_value, dtype, fill_value._value.space)
    return _filled(shape, fill_value, dtype, workspace_of(device))


def zeros(shape: Ints, *, dtype: DType | None = None, device: Session | None = None) -> Array:
    return full(shape, 0.0, dtype=dtype, device=device)


def ones(shape: Ints, *, dtype: DType | None = None, device: Session | None = None) -> Array:
    return full(shape, 1.0, dtype=dtype, device=device)


def full_like(
    x: Array, /, fill_value: complex, *, dtype: DType | None = None, device: Session | None = None
) -> Array:
    like = value_of(x)
    space = like.space if device is None else workspace_of(device)
    return _filled(like.shape, fill_value, like.dtype if dtype is None else dtype, space)


def zeros_like(x: Array, /, *, dtype: DType | None = None, device: Session | None = None) -> Array:
    return full_like(x, 0, dtype=dtype, device=device)


def ones_like(x: Array, /, *, dtype: DType | None = None, device: Session | None = None) -> Array:
    return full_like(x, 1, dtype=dtype, device=device)


empty, empty_like = zeros, zeros_like


def _number(x: Any) -> Any:
    return x if is_scalar(x) else x.item()


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DType | None = None,
    device: Session | None = None,
) -> Array:
    start, stop, step = map(_number, (0, start, step) if stop is None else (start, stop, step))
    if all(isinstance(bound, int) for bound in (start, stop, step)):
        count, exact = -((start - stop) // step), _dtypes.int64
        start, step = ((int(bound) + 2**63) % 2**64 - 2**63 for bound in (start, step))  # as uint64 wraps
    else:
        count, exact = math.ceil((stop - start) / step), _dtypes.float64
    points = _points(max(count, 0), start, step, exact, workspace_of(device))
    return Array(points if dtype is None else cast(points, _dtypes.checked(dtype)))


def _points(count: int, start: complex, spacing: complex, dtype: DType, space: Workspace) -> Value:
    operands: list[Value | float] = [count, cast(spacing, dtype), cast(start, dtype)]
    return step(f"astype(arange($), '{dtype}') * $ + $", operands, dtype, (count,), space=space)


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: DType | None = None,
    device: Session | None = None,
    endpoint: bool = True,
) -> Array:
    (num,), start, stop = extents(num), _number(start), _number(stop)
    exact = _dtypes.result_type(_dtypes.float64, start, stop)
    points = Array(_points(num, start, (stop - start) / max(num - endpoint, 1), exact, workspace_of(device)))
    if endpoint and num > 1:
        points[-1] = stop
    return _converted(points, dtype, None, None)


def _diagonal(k: int, rows: int, columns: int) -> int:
    """All that lie outside the matrix are alike."""
    return min(max(operator.index(k), -rows - 1), columns + 1)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DType | None = None,
    device: Session | None = None,
) -> Array:
    rows, columns = extents([n_rows, n_rows if n_cols is None else n_cols])
    form, operands = "arange($)[:, None] + $ == arange($)", [rows, _diagonal(k, rows, columns), columns]
    diagonal = step(form, operands, _dtypes.bool, (rows, columns), space=workspace_of(device))
    return Array(cast(diagonal, _dtypes.checked(dtype)))


def _triangle(op: str, x: Value, k: int) -> Array:
    if x.ndim < 2:
        raise ValueError(f"{op}: an array of shape {x.shape} holds no matrix")
    return Array(step(f"{op}($, $)", [x, _diagonal(k, *x.shape[-2:])], x.dtype, x.shape))


def tril(x: Array, /, *, k: int = 0) -> Array:
    return _triangle("tril", value_of(x), k)


def triu(x: Array, /, *, k: int = 0) -> Array:
    return _triangle("triu", value_of(x), k)


def meshgrid(*arrays: Array, indexing: Literal["xy", "ij"] = "xy") -> tuple[Array, ...]:
    option("indexing", indexing, "xy", "ij")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    lines = (
        Array(reshaped(x, tuple(x.size if n == axis else 1 for n in range(len(axes)))))
        for x, axis in zip(map(value_of, arrays), axes, strict=True)
    )
    return broadcast_arrays(*lines)
