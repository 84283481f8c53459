"""Sums, extremes, statistics and differences along axes."""

import builtins

from . import _dtypes
from ._array import Array
from ._graph import DType, Value
from ._manipulation import concat, stretched
from ._shapes import Ints, extents, one_axis, reduced, replaced, some_axes
from ._steps import as_floating, cast, step, value_of


def reduction(op: str, x: Value, axis: Ints | None, keepdims: bool, dtype: DType, options: str = "") -> Value:
    axes = some_axes(axis, x.ndim)
    form = f"{op}($, axis={axes}, keepdims={bool(keepdims)}{options})"
    return step(form, [x], dtype, reduced(x.shape, axes, keepdims))


def _total(op: str, x: Value, axis: Ints | None, dtype: DType | None, keepdims: bool) -> Array:
    dtype = _dtypes.summed(x.dtype, dtype)
    return Array(reduction(op, cast(x, dtype), axis, keepdims, dtype, f", dtype='{dtype}'"))


def sum(
    x: Array, /, *, axis: Ints | None = None, dtype: DType | None = None, keepdims: bool = False
) -> Array:
    return _total("sum", value_of(x), axis, dtype, keepdims)


def prod(
    x: Array, /, *, axis: Ints | None = None, dtype: DType | None = None, keepdims: bool = False
) -> Array:
    return _total("prod", value_of(x), axis, dtype, keepdims)


def _with_elements(op: str, x: Array, axis: Ints | None) -> Value:
    value = value_of(x)
    if 0 in [value.shape[n] for n in some_axes(axis, value.ndim)]:
        raise ValueError(f"{op}: a zero-size axis of the shape {value.shape} has no element to choose")
    return value


def max(x: Array, /, *, axis: Ints | None = None, keepdims: bool = False) -> Array:
    value = _with_elements("max", x, axis)
    return Array(reduction("max", value, axis, keepdims, value.dtype))


def min(x: Array, /, *, axis: Ints | None = None, keepdims: bool = False) -> Array:
    value = _with_elements("min", x, axis)
    return Array(reduction("min", value, axis, keepdims, value.dtype))


def _position(op: str, x: Array, axis: int | None, keepdims: bool) -> Array:
    value = _with_elements(op, x, axis)
    form = f"{op}($, {None if axis is None else one_axis(axis, value.ndim)}, {bool(keepdims)})"
    return Array(
        step(form, [value], _dtypes.int64, reduced(value.shape, some_axes(axis, value.ndim), keepdims))
    )


def argmax(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    return _position("argmax", x, axis, keepdims)


def argmin(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    return _position("argmin", x, axis, keepdims)


def all(x: Array, /, *, axis: Ints | None = None, keepdims: bool = False) -> Array:
    return Array(reduction("all", cast(x, _dtypes.bool), axis, keepdims, _dtypes.bool))


def any(x: Array, /, *, axis: Ints | None = None, keepdims: bool = False) -> Array:
    return Array(reduction("any", cast(x, _dtypes.bool), axis, keepdims, _dtypes.bool))


def count_nonzero(x: Array, /, *, axis: Ints | None = None, keepdims: bool = False) -> Array:
    return Array(reduction("count_nonzero", cast(x, _dtypes.bool), axis, keepdims, _dtypes.int64))


def mean(x: Array, /, *, axis: Ints | None = None, keepdims: bool = False) -> Array:
    value = as_floating(x)
    return Array(reduction("mean", value, axis, keepdims, value.dtype))


def median(x: Array, /, *, axis: Ints | None = None, keepdims: bool = False) -> Array:
    """NumPy's. The standard lacks it, and scikit-learn would download the array without it."""
    value = as_floating(x)
    return Array(reduction("median", value, axis, keepdims, value.dtype))


def _spread(op: str, x: Value, axis: Ints | None, correction: float, keepdims: bool) -> Array:
    axes = some_axes(axis, x.ndim)
    form, shape = f"{op}($, {axes}, {bool(keepdims)}, $)", reduced(x.shape, axes, keepdims)
    return Array(step(form, [x, float(correction)], _dtypes.real_part(x.dtype), shape))


def var(x: Array, /, *, axis: Ints | None = None, correction: float = 0.0, keepdims: bool = False) -> Array:
    return _spread("var", as_floating(x), axis, correction, keepdims)


def std(x: Array, /, *, axis: Ints | None = None, correction: float = 0.0, keepdims: bool = False) -> Array:
    return _spread("std", as_floating(x), axis, correction, keepdims)


def _running(op: str, x: Value, axis: int | None, dtype: DType | None, include_initial: bool) -> Array:
    if axis is None and x.ndim > 1:
        raise ValueError(f"{op} needs an axis for the shape {x.shape}")
    x = stretched(x, x.shape or (1,))
    axis, dtype = one_axis(axis or 0, x.ndim), _dtypes.summed(x.dtype, dtype)
    form = f"{op}($, {axis}, '{dtype}', {bool(include_initial)})"
    return Array(
        step(form, [cast(x, dtype)], dtype, replaced(x.shape, axis, x.shape[axis] + include_initial))
    )


def cumulative_sum(
    x: Array, /, *, axis: int | None = None, dtype: DType | None = None, include_initial: bool = False
) -> Array:
    return _running("cumulative_sum", value_of(x), axis, dtype, include_initial)


def cumulative_prod(
    x: Array, /, *, axis: int | None = None, dtype: DType | None = None, include_initial: bool = False
) -> Array:
    return _running("cumulative_prod", value_of(x), axis, dtype, include_initial)


def diff(
    x: Array, /, n: int = 1, *, axis: int = -1, prepend: Array | None = None, append: Array | None = None
) -> Array:
    value = value_of(x)
    axis, (n,) = one_axis(axis, value.ndim), extents(n)
    if prepend is not None or append is not None:
        parts = [value_of(part) for part in (prepend, value, append) if part is not None]
        edge = replaced(value.shape, axis, 1)
        value = concat([Array(stretched(part, part.shape or edge)) for part in parts], axis=axis)._value
    shape = replaced(value.shape, axis, builtins.max(value.shape[axis] - n, 0))
    return Array(step(f"diff($, {axis}, {n})", [value], value.dtype, shape))
