"""Lets SciPy and scikit-learn assign to an array through a slice or a transpose of it.

The standard tells libraries not to rely on that, but `oaconvolve` and `GaussianMixture` do, and would
silently give wrong answers. So a slice that they both take and assign to is a window. Other code sees values.
"""

import itertools
import sys
import weakref
from typing import NamedTuple

import numpy as np

from . import _subscripts
from ._graph import Handle, Value
from ._steps import permuted

_LIBRARIES = ("scipy", "sklearn")


class Cut(NamedTuple):
    """How a window came from an array: by a subscript, or else by an order of axes."""

    whole: weakref.ref[Handle]
    key: object = None
    axes: list[int] | None = None

    def part_of(self, whole: Value) -> Value:
        return _subscripts.get(whole, self.key) if self.axes is None else permuted(whole, self.axes)

    def with_part(self, whole: Value, part: Value) -> Value:
        if self.axes is None:
            return _subscripts.assigned(whole, self.key, part)
        return permuted(part, np.argsort(self.axes).tolist())


def _is_librarys_call() -> bool:
    frame = sys._getframe()
    while frame.f_globals.get("__package__") == __package__ and frame.f_back:
        frame = frame.f_back
    return frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES


def _from_first_alive(cuts: tuple[Cut, ...]) -> tuple[Cut, ...]:
    return tuple(itertools.dropwhile(lambda cut: cut.whole() is None, cuts))


def extended(cuts: tuple[Cut, ...], cut: Cut) -> tuple[Cut, ...]:
    """The cuts that lead to a new part of an array, given those that led to that array."""
    return (*_from_first_alive(cuts), cut) if _is_librarys_call() else ()


def write_through(cuts: tuple[Cut, ...], part: Value) -> list[tuple[Handle, Value]]:
    """The new values of the arrays that a window looks on."""
    cuts = _from_first_alive(cuts)
    if not cuts or (first := cuts[0].whole()) is None or not _is_librarys_call():
        return []
    wholes = itertools.accumulate(cuts[:-1], lambda whole, cut: cut.part_of(whole), initial=first._value)
    changed = []
    for cut, whole in reversed(list(zip(cuts, wholes, strict=True))):
        part = cut.with_part(whole, part)
        if (array := cut.whole()) is not None:
            changed.append((array, part))
    return changed
