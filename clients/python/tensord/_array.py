"""Remote arrays: expressions over a session's tensors, computed when their values are asked for."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias, overload

import numpy as np
from numpy.typing import DTypeLike

from . import _numpy
from ._explanation import Explanation
from ._expression import Input, Listing, Node, Output, local, typed_if_list, whole_number, word
from ._formats import Array, dtype_name

if TYPE_CHECKING:
    from ._session import Session

Binary: TypeAlias = Callable[["RemoteArray", Any], "RemoteArray"]
Unary: TypeAlias = Callable[["RemoteArray"], "RemoteArray"]


def _binary(op: str) -> Binary:
    return lambda self, other: self._call(op, self, other)


def _both_ways(op: str) -> tuple[Binary, Binary]:
    return _binary(op), lambda self, other: self._call(op, other, self)


def _unary(op: str) -> Unary:
    return lambda self: self._call(op, self)


def _method(function: Callable[..., Any]) -> Callable[..., "RemoteArray"]:
    return lambda self, *args, **options: _numpy.call_function(self, function, (self, *args), options)


def _gathered(items: tuple[Any, ...]) -> Any:
    """NumPy's methods take a shape both as one argument and spread over several."""
    return items[0] if len(items) == 1 else items


class RemoteArray:
    """An array on the daemon, or a formula over such arrays. `session[name]` and `session.put` give one.

    Operators, indexing, methods and NumPy's functions extend the formula, and send nothing. `np.asarray`
    computes it in one request, from the tensors that its names have at that moment.
    """

    __slots__ = ("_node", "session")

    def __init__(self, session: "Session", node: Node) -> None:
        self.session = session
        self._node = node

    def __repr__(self) -> str:
        what = repr(self._node.value) if isinstance(self._node, Input) else "expression"
        return f"<tensord.RemoteArray {what} in session {self.session.name!r}>"

    # What sends a request.

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a remote array cannot be read without a copy")
        if isinstance(self._node, Input):
            return np.asarray(self.session.get(str(self._node.value)), dtype)
        return np.asarray(self.session.compute(self)[0], dtype)

    def store(self, name: str) -> "RemoteArray":
        """Computes the array and keeps it in the session, with no download. Returns `session[name]`."""
        self.session.compute(store={name: self})
        return self.session[name]

    def explain(self, *, profile: bool = False) -> Explanation:
        """How the formula would be computed. It is a program of one line for each op, in their order."""
        listing = Listing()
        listing.assign({"result": self._node})
        return self.session.explain("\n".join(listing.lines), listing.inputs, profile=profile)

    def tolist(self) -> Any:
        return np.asarray(self).tolist()

    def item(self) -> Any:
        """The only element. With any other count the daemon refuses, and nothing is downloaded."""
        return np.asarray(self._step("reshape({}, [])")).item()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    @property
    def shape(self) -> tuple[int, ...]:
        """Like `dtype`, `ndim`, `size` and `len`, this asks the daemon each time and fetches no elements."""
        return tuple(self._step("astype(({}).shape, 'int64')").tolist())

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype that a download has, which is float32 for bfloat16."""
        return np.asarray(self._step("reshape({}, [-1])[:0]")).dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        if shape := self.shape:
            return shape[0]
        raise TypeError("an array of rank 0 has no length")

    # What extends the formula.

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("subtract")
    __mul__, __rmul__ = _both_ways("multiply")
    __truediv__, __rtruediv__ = _both_ways("divide")
    __floordiv__, __rfloordiv__ = _both_ways("floor_divide")
    __mod__, __rmod__ = _both_ways("remainder")
    __pow__, __rpow__ = _both_ways("pow")
    __matmul__, __rmatmul__ = _both_ways("matmul")
    __and__, __rand__ = _both_ways("bitwise_and")
    __or__, __ror__ = _both_ways("bitwise_or")
    __xor__, __rxor__ = _both_ways("bitwise_xor")
    __lshift__, __rlshift__ = _both_ways("bitwise_left_shift")
    __rshift__, __rrshift__ = _both_ways("bitwise_right_shift")
    __eq__ = _binary("equal")  # type: ignore[assignment]
    __ne__ = _binary("not_equal")  # type: ignore[assignment]
    __lt__ = _binary("less")
    __le__ = _binary("less_equal")
    __gt__ = _binary("greater")
    __ge__ = _binary("greater_equal")
    __neg__ = _unary("negative")
    __abs__ = _unary("abs")
    __invert__ = _unary("bitwise_invert")

    conj = _unary("conj")
    real = property(_unary("real"))
    imag = property(_unary("imag"))

    def __pos__(self) -> "RemoteArray":
        return self

    all = _method(np.all)
    any = _method(np.any)
    argmax = _method(np.argmax)
    argmin = _method(np.argmin)
    argsort = _method(np.argsort)
    clip = _method(np.clip)
    cumsum = _method(np.cumsum)
    dot = _method(np.dot)
    flatten = ravel = _method(np.ravel)
    max = _method(np.max)
    mean = _method(np.mean)
    min = _method(np.min)
    prod = _method(np.prod)
    round = _method(np.round)
    squeeze = _method(np.squeeze)
    std = _method(np.std)
    sum = _method(np.sum)
    swapaxes = _method(np.swapaxes)
    take = _method(np.take)
    var = _method(np.var)

    @property
    def T(self) -> "RemoteArray":
        return self.apply("transpose")

    @property
    def mT(self) -> "RemoteArray":
        return self._step("({}).mT")  # without the brackets, this could name a stored tensor

    def reshape(self, *shape: Any) -> "RemoteArray":
        return self.apply("reshape", shape=_gathered(shape))

    def transpose(self, *axes: Any) -> "RemoteArray":
        return self.apply("transpose", axes=_gathered(axes) if axes else None)

    def astype(self, dtype: DTypeLike) -> "RemoteArray":
        return self.apply("astype", dtype=dtype)

    @overload
    def apply(self, op: str, /, *operands: object, outputs: None = None, **options: Any) -> "RemoteArray": ...

    @overload
    def apply(
        self, op: str, /, *operands: object, outputs: int, **options: Any
    ) -> tuple["RemoteArray", ...]: ...

    def apply(self, op: str, /, *operands: object, outputs: int | None = None, **options: Any) -> Any:
        """Any of the daemon's ops, with this array first. If it has several `outputs`, give their count."""
        result = self._call_untyped(op, self, *operands, **options)
        if outputs is None:
            return result
        step = Node(result._node.form, result._node.operands, outputs)
        return tuple(RemoteArray(self.session, Output(step, index)) for index in range(outputs))

    def __getitem__(self, key: Any) -> "RemoteArray":
        forms, operands = [], [self._node]
        for item in key if isinstance(key, tuple) else [key]:
            if item is None or item is Ellipsis:
                forms.append("None" if item is None else "...")
            elif isinstance(item, slice):
                bounds = [item.start, item.stop, item.step]
                forms.append(":".join("" if bound is None else "{}" for bound in bounds))
                operands += [whole_number(bound) for bound in bounds if bound is not None]
            elif isinstance(item, bool | np.bool_):
                raise TypeError("True and False cannot index a remote array")
            else:
                forms.append("{}")
                is_array = isinstance(item, RemoteArray | np.ndarray | list | tuple)
                operands.append(self._operand(item) if is_array else whole_number(item))
        return RemoteArray(self.session, Node(f"{{}}[{', '.join(forms) or '...'}]", operands))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: object, **options: object) -> Any:
        return _numpy.call_ufunc(self, ufunc, method, inputs, options)

    def __array_function__(
        self,
        function: Callable[..., Any],
        types: object,
        args: Iterable[object],
        options: Mapping[str, object],
    ) -> Any:
        return _numpy.call_function(self, function, args, options)

    # What would otherwise do harm in silence.

    def __setitem__(self, key: object, value: object) -> NoReturn:
        raise TypeError("a remote array cannot be changed; make another with np.where, and store that")

    def __iter__(self) -> NoReturn:
        raise TypeError("a remote array cannot be iterated over; download it with np.asarray first")

    def _step(self, form: str, *others: object) -> "RemoteArray":
        return RemoteArray(self.session, Node(form, [self._node, *map(self._operand, others)]))

    def _call(self, op: str, /, *operands: object, **options: Any) -> "RemoteArray":
        """A call that NumPy has too, where a list is an array. Untyped, it would wrap round beside uint8."""
        return self._call_untyped(op, *map(typed_if_list, operands), **options)

    def _call_untyped(self, op: str, /, *operands: object, **options: Any) -> "RemoteArray":
        """A call in this array's session. Options that are None are left to their defaults."""
        forms = ["{}"] * len(operands)
        nodes = [self._operand(operand) for operand in operands]
        for name, value in options.items():
            if value is None:
                continue
            if name == "dtype" or isinstance(value, str):
                forms.append(f"{word(name)}='{dtype_name(value) if name == 'dtype' else word(value)}'")
            else:
                forms.append(f"{word(name)}={{}}")
                nodes.append(self._operand(value.item() if isinstance(value, np.generic) else value))
        return RemoteArray(self.session, Node(f"{word(op)}({', '.join(forms)})", nodes))

    def _join(self, op: str, arrays: Sequence[object], axis: int) -> "RemoteArray":
        form = f"{op}([{', '.join(['{}'] * len(arrays))}], axis={operator.index(axis)})"
        return RemoteArray(self.session, Node(form, [self._operand(array) for array in arrays]))

    def _operand(self, value: object) -> Node:
        return node_in(self.session, value) if isinstance(value, RemoteArray) else local(value)


def node_in(session: "Session", array: RemoteArray) -> Node:
    if not isinstance(array, RemoteArray):
        raise TypeError(f"a remote array is needed, and not a {type(array).__name__}; upload it with put")
    if array.session != session:
        raise ValueError(f"{array!r} cannot be used in {session!r}")
    return array._node


def stored_name(session: "Session", array: RemoteArray) -> str:
    node = node_in(session, array)
    if not isinstance(node, Input):
        raise TypeError("an expression cannot be a program's input; pass expression.store(name)")
    return str(node.value)


def compute(
    session: "Session", arrays: Sequence[RemoteArray], store: Mapping[str, RemoteArray]
) -> list[Array]:
    # Stored and sent results share the reply's names, so ours must be no stored one's.
    prefix = "r"
    while any(name.startswith(prefix) for name in store):
        prefix += "_"
    results = {f"{prefix}{i}": node_in(session, array) for i, array in enumerate([*arrays, *store.values()])}
    outputs, kept = list(results)[: len(arrays)], list(results)[len(arrays) :]
    listing = Listing()
    listing.assign(results)
    program = "\n".join(listing.lines)
    reply = session.run(program, listing.inputs, outputs=outputs, store=dict(zip(kept, store, strict=True)))
    return [reply[name] for name in outputs]
