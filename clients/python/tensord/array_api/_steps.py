"""Making values: from users' objects, from other values, and on other devices."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._formats import as_array
from . import _dtypes
from ._devices import TEMPORARY, Workspace, workspace_of
from ._evaluation import admit, compute, read, waiting_for
from ._graph import TUPLE, DType, Handle, Shape, Value, constant


def holes(items: Sequence[object]) -> str:
    """A list in a form, with an operand for each item."""
    return f"[{', '.join('$' * len(items))}]"


def from_host(given: Any, dtype: DType | None = None, space: Workspace = TEMPORARY) -> Value:
    """What is meant for the temporary session stays here until it is used, which may be on another."""
    data = as_array(given) if dtype is None or isinstance(given, np.ndarray) else np.asarray(given, dtype)
    data = data.astype(_dtypes.checked(data.dtype if dtype is None else dtype), copy=False)
    return admit(Value(space, data.dtype, data.shape), data, at_once=space is not TEMPORARY)


def value_of(x: object) -> Value:
    if isinstance(x, Handle):
        return x._value
    return x if isinstance(x, Value) else from_host(x)


def is_scalar(x: object) -> bool:
    """Python's numbers take the dtype of the array beside them. NumPy's have their own."""
    return isinstance(x, int | float | complex) and not isinstance(x, np.generic)


def cast(x: object, dtype: DType) -> Value:
    if is_scalar(x):
        return constant(TEMPORARY, np.asarray(x, dtype))
    value = value_of(x)
    if value.dtype == dtype:
        return value
    if value.dtype.kind == "c" and dtype.kind not in "bc":
        raise TypeError(f"{value.dtype} does not convert to {dtype}; take its real part or its magnitude")
    return step(f"astype($, '{dtype}')", [value], dtype, value.shape)


def promoted(*operands: Any) -> list[Value]:
    if not operands:
        raise ValueError("at least one array is needed")
    given = [x if is_scalar(x) else value_of(x) for x in operands]
    dtype = _dtypes.checked(np.result_type(*(x.dtype if isinstance(x, Value) else x for x in given)))
    return [cast(x, dtype) for x in given]


def as_floating(x: object) -> Value:
    value = value_of(x)
    return cast(value, _dtypes.floating(value.dtype))


def moved(value: Value, space: Workspace) -> Value:
    """The same on that device. Work that waits for the temporary session is done there instead."""
    if value.space is space:
        return value
    if value.is_small and (data := value.data) is not None:
        return constant(space, data)
    if value.space is not TEMPORARY or not value.form:
        return from_host(read(value), space=space)
    with value.space.lock:
        copies: dict[object, Value] = {}
        for old in waiting_for([value]):
            operands = [copies.get(x) or _joining(x, space) for x in old.operands]
            copies[old] = Value(space, old.dtype, old.shape).wait_for(old.form, operands, is_view=old.is_view)
    return copies.get(value) or moved(value, space)


def _joining(operand: Value | float, space: Workspace) -> Value | float:
    """A small constant goes with any device's requests, and any other value is moved only once."""
    if not isinstance(operand, Value) or operand.space is space:
        return operand
    if operand.is_small and operand.data is not None:
        return operand
    if (twin := operand.twin) is None or twin._value.space is not space:
        twin = operand.twin = Handle(moved(operand, space))
    return twin._value


def device_for(operands: Sequence[Value | float]) -> Workspace:
    """Operands from the temporary session join those of another."""
    spaces = {x.space for x in operands if isinstance(x, Value)} - {TEMPORARY}
    if len(spaces) > 1:
        raise ValueError(
            f"arrays of {' and '.join(str(each.session) for each in spaces)} meet; use to_device"
        )
    return spaces.pop() if spaces else workspace_of(None)


def step(
    form: str,
    operands: Sequence[Value | float],
    dtype: DType,
    shape: Shape,
    *,
    space: Workspace | None = None,
    is_view: bool = False,
) -> Value:
    """A value that waits to be computed."""
    space = space or device_for(operands)
    operands = [_joining(x, space) for x in operands]
    if 0 in shape and -1 not in shape:
        return constant(space, np.empty(shape, dtype))
    return Value(space, dtype, shape).wait_for(form, operands, is_view=is_view)


def at_once(form: str, operands: Sequence[Value | float], *types: tuple[DType, Shape]) -> list[Value]:
    """Computes a call's results now. An extent of -1 is for the data to decide."""
    if len(types) == 1:
        results = [step(form, operands, *types[0])]
    else:
        call = step(form, operands, TUPLE, ())
        results = [step(f"$[{n}]", [call], *each) for n, each in enumerate(types)]
    compute(*results)
    return results


def nonzero(x: Value) -> list[Value]:
    form = "nonzero($)" if x.ndim > 1 else "flatnonzero($)"
    return at_once(form, [cast(x, _dtypes.bool)], *[(_dtypes.int64, (-1,))] * x.ndim)


def reshaped(x: Value, shape: Shape) -> Value:
    if x.shape == shape:
        return x
    return step(f"reshape($, {holes(shape)})", [x, *shape], x.dtype, shape, space=x.space, is_view=True)


def permuted(x: Value, axes: Sequence[int]) -> Value:
    if list(axes) == sorted(axes):
        return x
    shape = tuple(x.shape[axis] for axis in axes)
    return step(f"permute_dims($, {list(axes)})", [x], x.dtype, shape, space=x.space, is_view=True)


def copied(x: Value) -> Value:
    """A value can be shared, but a view's copy should not keep its base alive."""
    return step("$", [x], x.dtype, x.shape, space=x.space) if x.is_view else x
