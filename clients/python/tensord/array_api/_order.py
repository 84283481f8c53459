"""Sorting, searching and sets."""

from typing import Literal, NamedTuple, overload

from . import _dtypes, _steps
from ._array import Array, Operand
from ._graph import Value
from ._shapes import broadcast_shapes, extents, one_axis, option
from ._steps import at_once, cast, promoted, step, value_of

_INDICES = (_dtypes.int64, (-1,))


class UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


def sort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    value = value_of(x)
    form = f"sort($, {one_axis(axis, value.ndim)}, {bool(descending)})"
    return Array(step(form, [value], value.dtype, value.shape))


def argsort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    value = value_of(x)
    form = f"argsort($, {one_axis(axis, value.ndim)}, {bool(descending)})"
    return Array(step(form, [value], _dtypes.int64, value.shape))


def searchsorted(
    x1: Array, x2: "Array | float", /, *, side: Literal["left", "right"] = "left", sorter: Array | None = None
) -> Array:
    haystack, needles = promoted(x1 if sorter is None else x1[sorter], x2)
    if haystack.ndim != 1:
        raise ValueError(f"searchsorted searches a vector, and not the shape {haystack.shape}")
    form = f"searchsorted($, $, {option('side', side, 'left', 'right')})"
    return Array(step(form, [haystack, needles], _dtypes.int64, needles.shape))


def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> Array:
    elements, among = promoted(x1, x2)
    return Array(step(f"isin($, $, invert={bool(invert)})", [elements, among], _dtypes.bool, elements.shape))


def nonzero(x: Array, /) -> tuple[Array, ...]:
    if not value_of(x).ndim:
        raise ValueError("nonzero needs an array with at least one axis")
    return tuple(map(Array, _steps.nonzero(value_of(x))))


@overload
def where(condition: Array, x1: Operand, x2: Operand, /) -> Array: ...
@overload
def where(condition: Array, /) -> tuple[Array, ...]: ...
def where(
    condition: Array, x1: "Operand | None" = None, x2: "Operand | None" = None, /
) -> Array | tuple[Array, ...]:
    """With only a condition it is `nonzero`, as in NumPy, on which scikit-learn relies."""
    if x1 is None and x2 is None:
        return nonzero(condition)
    operands = [cast(condition, _dtypes.bool), *promoted(x1, x2)]
    shape = broadcast_shapes(*(x.shape for x in operands))
    return Array(step("where($, $, $)", operands, operands[1].dtype, shape))


def unique_values(x: Array, /) -> Array:
    value = value_of(x)
    return Array(*at_once("unique_values($)", [value], (value.dtype, (-1,))))


def unique_counts(x: Array, /) -> UniqueCounts:
    value = value_of(x)
    return UniqueCounts(*map(Array, at_once("unique_counts($)", [value], (value.dtype, (-1,)), _INDICES)))


def unique_inverse(x: Array, /) -> UniqueInverse:
    value = value_of(x)
    types = (value.dtype, (-1,)), (_dtypes.int64, value.shape)
    return UniqueInverse(*map(Array, at_once("unique_inverse($)", [value], *types)))


def unique_all(x: Array, /) -> UniqueAll:
    value = value_of(x)
    types = (value.dtype, (-1,)), _INDICES, (_dtypes.int64, value.shape), _INDICES
    return UniqueAll(*map(Array, at_once("unique_all($)", [value], *types)))


def bincount(x: Array, /, weights: Array | None = None, minlength: int = 0) -> Array:
    """NumPy's. The standard lacks it, and scikit-learn would download the array without it."""
    operands: list[Value | float] = [value_of(x), *extents(minlength)]
    if weights is None:
        return Array(*at_once("bincount($, minlength=$)", operands, _INDICES))
    operands.append(cast(weights, _dtypes.float64))
    return Array(*at_once("bincount($, minlength=$, weights=$)", operands, (_dtypes.float64, (-1,))))
