"""Checking shapes, axes and options before anything is sent."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from numpy.lib.array_utils import normalize_axis_index

from ._graph import Shape

Ints: TypeAlias = int | Sequence[int]


def integers(given: Any) -> list[int]:
    is_one = not isinstance(given, Iterable) or getattr(given, "ndim", 1) == 0
    return [operator.index(each) for each in ([given] if is_one else given)]


def extents(shape: Ints) -> Shape:
    found = tuple(integers(shape))
    if any(extent < 0 for extent in found):
        raise ValueError(f"the shape {found} has a negative extent")
    return found


def one_axis(axis: int, rank: int) -> int:
    return normalize_axis_index(operator.index(axis), rank)


def some_axes(axes: Ints | None, rank: int) -> list[int]:
    """None is all of them."""
    found = list(range(rank)) if axes is None else [one_axis(axis, rank) for axis in integers(axes)]
    if len(set(found)) < len(found):
        raise ValueError(f"an axis is repeated in {axes}")
    return found


def reduced(shape: Shape, axes: Sequence[int], keepdims: bool) -> Shape:
    return tuple(1 if n in axes else extent for n, extent in enumerate(shape) if keepdims or n not in axes)


def replaced(shape: Shape, axis: int, *extents: int) -> Shape:
    return (*shape[:axis], *extents, *shape[axis + 1 :])


def broadcast_shapes(*shapes: Shape) -> Shape:
    result = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, extent in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1:
                result[axis] = extent
            elif extent not in (1, result[axis]):
                raise ValueError(f"the shapes {' and '.join(map(str, shapes))} cannot be broadcast together")
    return tuple(result)


def option(name: str, given: object, *choices: object) -> str:
    """The keyword argument as a program spells it. Only one of the choices can get into the text."""
    if given not in choices:
        raise ValueError(f"{name} is one of {', '.join(map(repr, choices))}, and not {given!r}")
    return f"{name}={choices[choices.index(given)]!r}"
