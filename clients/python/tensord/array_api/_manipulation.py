"""Rearranging elements."""

import math
import operator
from collections.abc import Sequence

from . import _subscripts
from ._array import Array
from ._evaluation import read
from ._graph import Shape, Value
from ._shapes import Ints, broadcast_shapes, extents, integers, one_axis, reduced, replaced, some_axes
from ._steps import at_once, copied, holes, promoted, reshaped, step, value_of

_MOST_JOINED = 256  # in one step, so that a program stays short


def flat(x: object) -> Value:
    value = value_of(x)
    return reshaped(value, (value.size,))


def reshape(x: Array, /, shape: Ints, *, copy: bool | None = None) -> Array:
    value, wanted = value_of(x), integers(shape)
    if wanted.count(-1) == 1 and (known := -math.prod(wanted)) > 0:
        wanted[wanted.index(-1)] = value.size // known
    if math.prod(wanted) != value.size or any(extent < 0 for extent in wanted):
        raise ValueError(f"cannot reshape an array of shape {value.shape} into {shape}")
    result = reshaped(value, tuple(wanted))
    return Array(copied(result) if copy else result)


def expand_dims(x: Array, /, axis: Ints = 0) -> Array:
    value = value_of(x)
    rank = value.ndim + len(integers(axis))
    new, old = some_axes(axis, rank), iter(value.shape)
    return Array(reshaped(value, tuple(1 if n in new else next(old) for n in range(rank))))


def squeeze(x: Array, /, axis: Ints) -> Array:
    value = value_of(x)
    axes = some_axes(axis, value.ndim)
    if any(value.shape[n] != 1 for n in axes):
        raise ValueError(f"cannot squeeze the axis {axis} of the shape {value.shape}, whose extent is not 1")
    return Array(reshaped(value, reduced(value.shape, axes, keepdims=False)))


def permute_dims(x: Array, /, axes: Sequence[int]) -> Array:
    if len(order := some_axes(axes, x.ndim)) != x.ndim:
        raise ValueError(f"{axes} does not name each axis of the shape {x.shape}")
    return (x if isinstance(x, Array) else Array(value_of(x)))._permuted(order)


def moveaxis(x: Array, source: Ints, destination: Ints, /) -> Array:
    value = value_of(x)
    moving = some_axes(source, value.ndim)
    order = [axis for axis in range(value.ndim) if axis not in moving]
    for place, axis in sorted(zip(some_axes(destination, value.ndim), moving, strict=True)):
        order.insert(place, axis)
    return permute_dims(x, order)


def flip(x: Array, /, *, axis: Ints | None = None) -> Array:
    value = value_of(x)
    axes = some_axes(axis, value.ndim)
    return Array(
        _subscripts.get(value, tuple(slice(None, None, -1 if n in axes else 1) for n in range(value.ndim)))
    )


def stretched(x: Value, shape: Shape) -> Value:
    if x.shape == shape:
        return x
    if broadcast_shapes(x.shape, shape) != shape:
        raise ValueError(f"the shape {x.shape} does not broadcast to {shape}")
    return step(f"broadcast_to($, {holes(shape)})", [x, *shape], x.dtype, shape, is_view=True)


def broadcast_to(x: Array, /, shape: Ints) -> Array:
    return Array(stretched(value_of(x), extents(shape)))


def broadcast_arrays(*arrays: Array) -> tuple[Array, ...]:
    values = [value_of(x) for x in arrays]
    shape = broadcast_shapes(*(x.shape for x in values))
    return tuple(Array(stretched(x, shape)) for x in values)


def _joined(values: list[Value], axis: int) -> Value:
    if len(values) > _MOST_JOINED:
        starts = range(0, len(values), _MOST_JOINED)
        return _joined([_joined(values[start : start + _MOST_JOINED], axis) for start in starts], axis)
    shape = replaced(values[0].shape, axis, sum(x.shape[axis] for x in values))
    return step(f"concat({holes(values)}, {axis})", values, values[0].dtype, shape)


def concat(arrays: Sequence[Array], /, *, axis: int | None = 0) -> Array:
    values = promoted(*map(flat if axis is None else value_of, arrays))
    axis = one_axis(axis or 0, values[0].ndim)
    for x in values:
        if x.ndim != values[0].ndim or replaced(x.shape, axis) != replaced(values[0].shape, axis):
            raise ValueError(f"cannot join the shapes {values[0].shape} and {x.shape} along the axis {axis}")
    return Array(_joined(values, axis))


def stack(arrays: Sequence[Array], /, *, axis: int = 0) -> Array:
    values = promoted(*arrays)
    shape = values[0].shape
    if other := next((x for x in values if x.shape != shape), None):
        raise ValueError(f"cannot stack the shapes {shape} and {other.shape}")
    axis = one_axis(axis, len(shape) + 1)
    return Array(_joined([reshaped(x, (*shape[:axis], 1, *shape[axis:])) for x in values], axis))


def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    slices = moveaxis(x, axis, 0)
    return tuple(slices[n] for n in range(len(slices)))


def roll(x: Array, /, shift: Ints, *, axis: Ints | None = None) -> Array:
    value = flat(x) if axis is None else value_of(x)
    shifts, axes = integers(shift), integers(0 if axis is None else axis)
    (count,) = broadcast_shapes((len(shifts),), (len(axes),))
    for n in range(count if value.size else 0):
        along = one_axis(axes[n % len(axes)], value.ndim)
        by = shifts[n % len(shifts)] % value.shape[along]
        value = step(f"roll($, $, {along})", [value, by], value.dtype, value.shape)
    return Array(reshaped(value, value_of(x).shape))


def tile(x: Array, repetitions: Sequence[int], /) -> Array:
    value, counts = value_of(x), extents(repetitions)
    counts = (1,) * (value.ndim - len(counts)) + counts
    shape = tuple(map(operator.mul, counts, (1,) * (len(counts) - value.ndim) + value.shape))
    return Array(step(f"tile($, {holes(counts)})", [value, *counts], value.dtype, shape))


def repeat(x: Array, repeats: int | Array, /, *, axis: int | None = None) -> Array:
    value, counts = flat(x) if axis is None else value_of(x), value_of(repeats)
    axis = one_axis(axis or 0, value.ndim)
    if counts.dtype.kind not in "iu":
        raise TypeError(f"counts of repeats are integers, and not {counts.dtype}")
    form, extent = f"repeat($, $, {axis})", value.shape[axis]
    if counts.size == 1:
        (count,) = extents(read(counts).item())
        return Array(step(form, [value, count], value.dtype, replaced(value.shape, axis, extent * count)))
    operands = [value, stretched(counts, (extent,))]
    return Array(*at_once(form, operands, (value.dtype, replaced(value.shape, axis, -1))))


def _indices(given: Array, extent: int) -> Value:
    indices = value_of(given)
    if indices.dtype.kind not in "iu":
        raise TypeError(f"indices are integers, and not {indices.dtype}")
    _subscripts.check_indices(indices, extent)
    return indices


def take(x: Array, indices: Array, /, *, axis: int | None = None) -> Array:
    value = flat(x) if axis is None else value_of(x)
    axis = one_axis(axis or 0, value.ndim)
    at = _indices(indices, value.shape[axis])
    return Array(
        step(f"take($, $, {axis})", [value, at], value.dtype, replaced(value.shape, axis, *at.shape))
    )


def take_along_axis(x: Array, indices: Array, /, *, axis: int = -1) -> Array:
    value = value_of(x)
    axis = one_axis(axis, value.ndim)
    at = _indices(indices, value.shape[axis])
    if at.ndim != value.ndim:
        raise ValueError(f"indices of shape {at.shape} lack the rank of the shape {value.shape}")
    shape = broadcast_shapes(replaced(value.shape, axis, 1), at.shape)
    return Array(step(f"take_along_axis($, $, {axis})", [value, at], value.dtype, shape))
