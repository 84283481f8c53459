"""Reading and assigning elements, by NumPy's rules."""

import operator
from typing import Any

import numpy as np

from . import _dtypes
from ._graph import Handle, Shape, Value, constant
from ._shapes import broadcast_shapes
from ._steps import at_once, cast, from_host, nonzero, reshaped, step, value_of

_ARRAYS = (Handle, Value, np.ndarray, list, tuple, range, bool, np.bool_)


def is_basic(key: object) -> bool:
    return not any(isinstance(item, _ARRAYS) for item in (key if isinstance(key, tuple) else [key]))


def _item(given: Any) -> Any:
    """None, an ellipsis, a slice, an int, or a value of integers or bools."""
    if given is None or given is ... or isinstance(given, slice):
        return given
    if isinstance(given, _ARRAYS):
        is_empty_list = isinstance(given, list | tuple | range) and not given
        value = from_host(given, _dtypes.int64) if is_empty_list else value_of(given)
        if value.dtype.kind not in "biu":
            raise IndexError(f"an array that is an index holds integers or bools, and not {value.dtype}")
        return value
    try:
        return operator.index(given)
    except TypeError:
        raise IndexError(f"a {type(given).__name__} cannot be an index") from None


def _is_mask(item: object) -> bool:
    return isinstance(item, Value) and item.dtype.kind == "b"


def _axes_taken(item: Any) -> int:
    return 0 if item is None or item is ... else item.ndim if _is_mask(item) else 1


def check_indices(indices: Value | int, extent: int) -> None:
    """Those that are on the device are checked there, when they are used."""
    known = np.asarray(indices) if isinstance(indices, int) else indices.data
    if known is None:
        if not extent and isinstance(indices, Value) and indices.size:
            raise IndexError("an axis of extent 0 has no element to index")
    elif known.size:
        for index in int(known.min()), int(known.max()):
            if not -extent <= index < extent:
                raise IndexError(f"the index {index} is out of bounds for an axis of extent {extent}")


class Subscript:
    """A key, checked against `x` and spelt for a program. A lone mask may stay, and others become indices."""

    def __init__(self, x: Value, key: object, *, keeps_mask: bool) -> None:
        items = [_item(item) for item in (key if isinstance(key, tuple) else [key])]
        self._spare_axes = x.ndim - sum(map(_axes_taken, items))
        if self._spare_axes < 0:
            raise IndexError(f"too many indices for an array of shape {x.shape}")
        if sum(item is ... for item in items) > 1:
            raise IndexError("a subscript has at most one ellipsis")
        arrays = [item for item in items if isinstance(item, Value)]
        self.is_basic = not arrays
        self.x = x
        self.operands: list[Value | float] = []
        self._keeps_mask = keeps_mask and len(arrays) == 1
        self._parts: list[str] = []
        self._extents: list[int] = []  # of the axes that no index takes away
        self._index_shapes: list[Shape] = []
        self._index_places: list[tuple[int, int]] = []  # among the items, and among those extents
        self._axis = 0
        for position, item in enumerate(items):
            if isinstance(item, Value | int):
                self._index_places.append((position, len(self._extents)))
            self._add(item)
        self._extents += self.x.shape[self._axis :]
        self.text = ", ".join(self._parts) or "..."
        self.shape = self._result_shape()

    def _add(self, item: Any) -> None:
        if item is None:
            self._parts.append("None")
            self._extents.append(1)
        elif item is ...:
            self._parts.append("...")
            self._extents += self.x.shape[self._axis : self._axis + self._spare_axes]
            self._axis += self._spare_axes
        elif isinstance(item, slice):
            self._add_slice(item)
        elif _is_mask(item):
            self._add_mask(item)
        else:
            self._add_index(item)

    def _add_slice(self, item: slice) -> None:
        start, stop, stride = item.indices(self.x.shape[self._axis])
        length = len(range(start, stop, stride))
        bounds = [None if item.start is None else start, None if item.stop is None or stop < 0 else stop]
        if not length:
            bounds, stride = [0, 0], 1
        spelt = ":".join("" if bound is None else "$" for bound in bounds)
        self._parts.append(spelt if stride == 1 else f"{spelt}:{stride}")
        self.operands += [bound for bound in bounds if bound is not None]
        self._extents.append(length)
        self._axis += 1

    def _add_index(self, index: Value | int) -> None:
        extent = self.x.shape[self._axis]
        check_indices(index, extent)
        self._parts.append("$")
        self.operands.append(index % extent if isinstance(index, int) else index)
        self._index_shapes.append(() if isinstance(index, int) else index.shape)
        self._axis += 1

    def _add_mask(self, mask: Value) -> None:
        if not mask.ndim:  # it chooses along a new axis
            self.x = reshaped(self.x, (*self.x.shape[: self._axis], 1, *self.x.shape[self._axis :]))
            mask = reshaped(mask, (1,))
        covered = self.x.shape[self._axis : self._axis + mask.ndim]
        if any(extent not in (0, wanted) for extent, wanted in zip(mask.shape, covered, strict=True)):
            raise IndexError(f"a mask of shape {mask.shape} does not match axes of extents {covered}")
        if self._keeps_mask and mask.size:
            self._parts.append("$")
            self.operands.append(mask)
            self._index_shapes.append((-1,))
            self._axis += mask.ndim
        else:
            for indices in nonzero(mask) if mask.size else [from_host([], _dtypes.int64)] * mask.ndim:
                self._add_index(indices)

    def _result_shape(self) -> Shape:
        if self.is_basic:
            return tuple(self._extents)
        try:
            indexed = broadcast_shapes(*self._index_shapes)
        except ValueError as error:
            raise IndexError(f"as indices, {error}") from None
        (first, place), (last, _) = self._index_places[0], self._index_places[-1]
        if last - first >= len(self._index_places):  # indices that stand apart put their axes first
            place = 0
        return (*self._extents[:place], *indexed, *self._extents[place:])


def get(x: Value, key: Any) -> Value:
    at = Subscript(x, key, keeps_mask=True)
    if at.is_basic and x.is_small and (data := x.data) is not None:
        return constant(x.space, np.asarray(data[key]))
    form, operands = f"$[{at.text}]", [at.x, *at.operands]
    if -1 in at.shape:
        return at_once(form, operands, (x.dtype, at.shape))[0]
    return step(form, operands, x.dtype, at.shape, is_view=at.is_basic)


def assigned(x: Value, key: object, given: object) -> Value:
    """`x` with those elements replaced. One value goes through a mask with no need for its count."""
    new = cast(given, x.dtype)
    at = Subscript(x, key, keeps_mask=new.size == 1)
    surplus = max(new.ndim - len(at.shape), 0)
    shape = new.shape[surplus:]
    if set(new.shape[:surplus]) - {1} or broadcast_shapes(shape, at.shape) != at.shape:
        raise ValueError(f"values of shape {new.shape} do not fit in a part of shape {at.shape}")
    if 0 in at.shape:
        return x
    operands = [at.x, *at.operands, reshaped(new, () if new.size == 1 else shape)]
    return reshaped(step(f"$; @[{at.text}] = $", operands, x.dtype, at.x.shape), x.shape)
