"""NumPy's ufuncs and functions, said in the daemon's ops.

Each translation has the signature of the part of NumPy's function that it supports, so that any other
argument is refused and none is ignored.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from ._array import RemoteArray

Remote: TypeAlias = "RemoteArray"
Translation: TypeAlias = Callable[..., Any]

_SAME_NAME = """
    add subtract multiply divide floor_divide remainder maximum minimum hypot logaddexp matmul vecdot
    equal not_equal less less_equal greater greater_equal logical_and logical_or logical_xor logical_not
    bitwise_and bitwise_or bitwise_xor negative sign square sqrt reciprocal exp expm1 log log1p log2 log10
    sin cos tan sinh cosh tanh floor ceil trunc isnan isinf isfinite erf erfc
"""
# By name, which also finds those of scipy.special without importing it.
UFUNCS = {
    **{name: name for name in _SAME_NAME.split()},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    "absolute": "abs",
    "conjugate": "conj",
    "invert": "bitwise_invert",
    "left_shift": "bitwise_left_shift",
    "right_shift": "bitwise_right_shift",
    "power": "pow",
    "rint": "round",
    "expit": "sigmoid",
    "gammaln": "lgamma",
    "psi": "digamma",
}


def _unsupported(what: str) -> TypeError:
    return TypeError(f"remote arrays do not support {what}; to compute locally, download with np.asarray")


def call_ufunc(
    remote: Remote, ufunc: np.ufunc, method: str, inputs: Sequence[object], options: Mapping[str, object]
) -> Remote:
    name = ufunc.__name__
    if name not in UFUNCS or method != "__call__":
        raise _unsupported(name if method == "__call__" else f"{name}.{method}")
    if refused := options.keys() - ({"axis"} if name == "vecdot" else set()):
        raise _unsupported(f"{min(refused)}= in {name}")
    return remote._call(UFUNCS[name], *inputs, **options)


_signature = cache(inspect.signature)


def call_function(
    remote: Remote, function: Callable[..., Any], args: Iterable[object], options: Mapping[str, object]
) -> Any:
    """`remote` is one of the remote arrays among the arguments, and supplies the session."""
    translation = FUNCTIONS.get(function)
    if translation is None:
        raise _unsupported(f"{function.__module__}.{function.__name__}")
    try:
        _signature(translation).bind(remote, *args, **options)
    except TypeError as error:
        raise _unsupported(f"this form of {function.__name__} ({error})") from None
    return translation(remote, *args, **options)


def _reduction(op: str) -> Translation:
    return lambda r, a, axis=None, *, keepdims=False: r._call(op, a, axis=axis, keepdims=keepdims)


def _spread(op: str) -> Translation:
    return lambda r, a, axis=None, *, ddof=0, keepdims=False: r._call(
        op, a, axis=axis, correction=ddof, keepdims=keepdims
    )


def _ordering(op: str) -> Translation:
    """The daemon's sort is stable, which satisfies every `kind`."""
    return lambda r, a, axis=-1, kind=None, *, stable=None: r._call(
        op, np.ravel(a) if axis is None else a, axis=axis
    )


def _filled_like(a: Remote, value: object, dtype: Any) -> Remote:
    return (a if dtype is None else a.astype(dtype))._step("where(False, {}, {})", value)


def _concatenate(r: Remote, arrays: Sequence[Any], axis: int | None = 0) -> Remote:
    return r._join("concat", [np.ravel(a) for a in arrays] if axis is None else arrays, axis or 0)


def _clip(
    r: Remote, a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Remote:
    return r._call("clip", a, min=min if a_min is None else a_min, max=max if a_max is None else a_max)


def _dot(r: Remote, a: Any, b: Any) -> Remote:
    if not 1 <= np.ndim(b) <= 2:
        raise _unsupported("dot with a second operand that is not a vector or a matrix")
    return r._call("matmul", a, b)


def _norm(r: Remote, x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Remote:
    if ord is not None and not (ord == 2 and isinstance(axis, int | np.integer)):
        raise _unsupported("ord= in norm, except 2 along one axis")
    return r._call("norm", x, axis=axis, keepdims=keepdims)


def _round(r: Remote, a: Any, decimals: int = 0) -> Remote:
    if decimals:
        raise _unsupported("rounding to decimals")
    return r._call("round", a)


def _swapaxes(r: Remote, a: Remote, axis1: int, axis2: int) -> Remote:
    if {axis1, axis2} == {-1, -2}:
        return a.mT
    axes = list(range(a.ndim))
    axes[axis1], axes[axis2] = axes[axis2], axes[axis1]
    return a.transpose(axes)


def _take_along_axis(r: Remote, arr: Any, indices: Any, axis: int | None = -1) -> Remote:
    return r._call("take_along_axis", np.ravel(arr) if axis is None else arr, indices, axis=axis)


_REDUCTIONS = ("sum", "prod", "mean", "max", "min", "argmax", "argmin", "any", "all", "count_nonzero")

FUNCTIONS: dict[Callable[..., Any], Translation] = {
    **{getattr(np, name): _reduction(name) for name in _REDUCTIONS},
    np.amax: _reduction("max"),
    np.amin: _reduction("min"),
    np.angle: lambda r, z: r._call("angle", z),
    np.argsort: _ordering("argsort"),
    np.around: _round,
    np.astype: lambda r, x, dtype: x.astype(dtype),
    np.broadcast_to: lambda r, array, shape: r._call("broadcast_to", array, shape=shape),
    np.clip: _clip,
    np.concatenate: _concatenate,
    np.cumsum: lambda r, a, axis=None: r._call("cumsum", a, axis=axis),
    np.dot: _dot,
    np.expand_dims: lambda r, a, axis: r._call("expand_dims", a, axis=axis),
    np.flatnonzero: lambda r, a: r._call("flatnonzero", a),
    np.flip: lambda r, m, axis=None: r._call("flip", m, axis=axis),
    np.imag: lambda r, val: r._call("imag", val),
    np.isin: lambda r, element, test_elements: r._call("isin", element, test_elements),
    np.linalg.norm: _norm,
    np.matrix_transpose: lambda r, x: x.mT,
    np.ndim: lambda r, a: a.ndim,
    np.ones_like: lambda r, a, dtype=None: _filled_like(a, True, dtype),
    np.outer: lambda r, a, b: np.ravel(a)[:, None] * np.ravel(b),
    np.ravel: lambda r, a: a.reshape(-1),
    np.real: lambda r, val: r._call("real", val),
    np.reshape: lambda r, a, shape: a.reshape(shape),
    np.round: _round,
    np.shape: lambda r, a: a.shape,
    np.size: lambda r, a: a.size,
    np.sort: _ordering("sort"),
    np.squeeze: lambda r, a, axis=None: r._call("squeeze", a, axis=axis),
    np.stack: lambda r, arrays, axis=0: r._join("stack", arrays, axis),
    np.std: _spread("std"),
    np.swapaxes: _swapaxes,
    np.take: lambda r, a, indices, axis=None: r._call("take", a, indices, axis=axis),
    np.take_along_axis: _take_along_axis,
    np.transpose: lambda r, a, axes=None: a.transpose(axes),
    np.tril: lambda r, m, k=0: r._call("tril", m, k=k),
    np.triu: lambda r, m, k=0: r._call("triu", m, k=k),
    np.var: _spread("var"),
    np.where: lambda r, condition, x, y: r._call("where", condition, x, y),
    np.zeros_like: lambda r, a, dtype=None: _filled_like(a, False, dtype),
}
