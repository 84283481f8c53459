"""The products of the main namespace."""

import operator
from collections.abc import Sequence

from . import _operators
from ._array import Array
from ._graph import Value
from ._shapes import broadcast_shapes, one_axis, reduced, replaced, some_axes
from ._steps import promoted, step


def matmul(x1: Array, x2: Array, /) -> Array:
    return Array(_operators.matmul(x1, x2))


def matrix_transpose(x: Array, /) -> Array:
    return x.mT


def tensordot(x1: Array, x2: Array, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2) -> Array:
    a, b = promoted(x1, x2)
    if not isinstance(axes, Sequence):
        axes = range(-operator.index(axes), 0), range(axes)
    left, right = some_axes(axes[0], a.ndim), some_axes(axes[1], b.ndim)
    if [a.shape[axis] for axis in left] != [b.shape[axis] for axis in right]:
        raise ValueError(f"tensordot: the axes {left} of {a.shape} do not match {right} of {b.shape}")
    shape = reduced(a.shape, left, keepdims=False) + reduced(b.shape, right, keepdims=False)
    return Array(step(f"tensordot($, $, {[left, right] if left else 0})", [a, b], a.dtype, shape))


def shared_axis(a: Value, b: Value, axis: int) -> int:
    """The axis along which both hold vectors of one length, counted from the end."""
    rank = min(a.ndim, b.ndim)
    axis = one_axis(axis, rank) - rank
    if a.shape[axis] != b.shape[axis]:
        raise ValueError(f"the shapes {a.shape} and {b.shape} differ along the axis {axis}")
    return axis


def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    a, b = promoted(x1, x2)
    axis, shape = shared_axis(a, b, axis), broadcast_shapes(a.shape, b.shape)
    form = f"astype(vecdot($, $, {axis}), '{a.dtype}')"
    return Array(step(form, [a, b], a.dtype, replaced(shape, len(shape) + axis)))
