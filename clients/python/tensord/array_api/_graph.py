"""Values, which never change: each is here, in a session, or a step that waits to be computed."""

import itertools
import math
import weakref
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._devices import Workspace
from ._shelf import Tensor

DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]

MOST_AXES = 8
TUPLE = np.dtype(object)  # marks a call with several results, of which only those can be kept
# A value of up to this size travels with the requests, which costs less than storing and deleting it.
SMALL_BYTES = 4096

_serials = itertools.count()


class Value:
    """It has `data`, or a `tensor`, or else a `form`: program text with a $ for each of its `operands`.

    An operand that is a number goes as an input, so that the text and its plan serve any such number.
    `handles` and `users` say who could still ask for it. They only decide what is worth keeping.
    """

    __slots__ = (
        *("__weakref__", "data", "depth", "dtype", "form", "handles", "is_view", "operands"),
        *("serial", "shape", "space", "tensor", "twin", "users"),
    )

    def __init__(self, space: Workspace, dtype: DType, shape: Shape) -> None:
        self.space = space
        self.dtype = dtype
        self.shape = shape
        self.serial = next(_serials)
        self.data: NDArray[Any] | None = None
        self.tensor: Tensor | None = None
        self.form = ""
        self.operands: Sequence[Value | float] = ()
        self.is_view = False  # of its first operand, and so free to compute again
        self.depth = 0
        self.handles = 0
        self.users: dict[int, weakref.ref[Value]] = {}
        self.twin: Handle | None = None  # its last copy on another device
        if len(shape) > MOST_AXES:
            raise ValueError(f"an array has at most {MOST_AXES} axes, and not {len(shape)}")

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def is_small(self) -> bool:
        """False while an extent is still -1, for the data to decide."""
        return -1 not in self.shape and self.nbytes <= SMALL_BYTES

    def sources(self) -> list["Value"]:
        return [operand for operand in self.operands if isinstance(operand, Value)]

    def readers(self) -> list["Value"]:
        return [user for ref in list(self.users.values()) if (user := ref())]

    def wait_for(self, form: str, operands: Sequence["Value | float"], *, is_view: bool = False) -> "Value":
        self.form, self.operands, self.is_view = form, operands, is_view
        ref, depth = weakref.ref(self), 0
        for source in self.sources():
            source.users[self.serial] = ref
            depth = max(depth, source.depth)
        self.depth = depth + 1
        return self

    def settle(self, data: NDArray[Any] | None = None, tensor: Tensor | None = None) -> "Value":
        """Gives it its elements, and lets go of what they came from."""
        self.tensor, self.data = tensor, data
        for source in self.sources():
            source.users.pop(self.serial, None)
        self.form, self.operands, self.is_view, self.depth = "", (), False, 0
        self._note_if_orphaned()
        return self

    def let_go(self) -> None:
        self.handles -= 1
        self._note_if_orphaned()

    def _note_if_orphaned(self) -> None:
        if not self.handles and self.users and not self.form and not self.is_small:
            self.space.orphans[self.serial] = weakref.ref(self)

    def __del__(self) -> None:
        self.space.orphans.pop(self.serial, None)
        for operand in self.operands:
            if type(operand) is type(self):
                operand.users.pop(self.serial, None)


class Handle:
    """A user's reference to a value. Assignment points it at another."""

    __slots__ = ("_value",)

    def __init__(self, value: Value) -> None:
        value.handles += 1
        self._value = value

    def _rebind(self, value: Value) -> None:
        value.handles += 1
        old, self._value = self._value, value
        old.let_go()

    def __del__(self) -> None:
        self._value.let_go()


def constant(space: Workspace, data: NDArray[Any]) -> Value:
    """No one may change `data` from here on."""
    return Value(space, data.dtype, data.shape).settle(data)
