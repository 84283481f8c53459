"""The steps behind operators and elementwise functions, which have NumPy's dtypes."""

import functools
from typing import Any

import numpy as np

from . import _dtypes
from ._graph import DType, Value, constant
from ._shapes import broadcast_shapes
from ._steps import cast, device_for, is_scalar, promoted, step, value_of

_COMPARISONS = {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"}
_ON_BOOLS = {
    "add": "logical_or",
    "multiply": "logical_and",
    "maximum": "logical_or",
    "minimum": "logical_and",
}


@functools.cache
def _signature(name: str, *kinds: DType | type) -> tuple[str, list[DType], DType]:
    """The form, the dtypes in which it takes its operands, and its result's."""
    *taken, result = map(_dtypes.checked, getattr(np, name).resolve_dtypes((*kinds, None)))
    if name.startswith("logical"):
        taken = [_dtypes.bool] * len(taken)
    common = np.result_type(*taken)
    op = _ON_BOOLS.get(name, name) if common == _dtypes.bool else name
    return f"{op}({', '.join('$' * len(taken))})", [common] * len(taken), result


def _kind(x: Any) -> DType | type:
    if isinstance(x, Value):
        return x.dtype
    if isinstance(x, bool):
        return _dtypes.bool
    return int if isinstance(x, int) else float if isinstance(x, float) else complex


def _compared_across_signs(name: str, x1: Any, x2: Any) -> Value:
    """No dtype holds both uint64 and negative numbers, but a negative one is less than any other."""
    signs_differ = elementwise("logical_or", elementwise("less", x1, 0), elementwise("less", x2, 0))
    by_sign = elementwise(name, *(cast(elementwise("sign", x), _dtypes.int8) for x in (x1, x2)))
    by_size = elementwise(name, cast(x1, _dtypes.uint64), cast(x2, _dtypes.uint64))
    return step("where($, $, $)", [signs_differ, by_sign, by_size], _dtypes.bool, by_size.shape)


def elementwise(name: str, *operands: Any) -> Value:
    given = [x if is_scalar(x) else value_of(x) for x in operands]
    form, taken, dtype = _signature(name, *map(_kind, given))
    if name == "pow" and is_scalar(given[1]) and given[1] == 2:
        return elementwise("square", cast(given[0], dtype))
    kinds = {x.dtype.kind for x in given if isinstance(x, Value)}
    if name in _COMPARISONS and kinds == {"i", "u"} and taken[0].kind == "f":
        return _compared_across_signs(name, *given)
    compares_integers = name in _COMPARISONS and taken[0].kind in "iu" and not all(map(is_scalar, given))
    values = [
        x if compares_integers and type(x) is int else cast(x, wanted)  # untyped, it may lie beyond the dtype
        for x, wanted in zip(given, taken, strict=True)
    ]
    shape = broadcast_shapes(*(x.shape for x in values if isinstance(x, Value)))
    if name in _COMPARISONS and not shape:  # as in Python's own max and sorted, which should not wait
        known = [x.data if isinstance(x, Value) else x for x in values]
        if not any(x is None for x in known):
            return constant(device_for(values), np.asarray(getattr(np, name)(*known)))
    if name == "floor_divide" and dtype.kind == "f":  # the op has Python's rule for infinities
        return step("where(isinf($) | isinf($), $ / $, $ // $)", values * 3, dtype, shape)
    return step(form, values, dtype, shape)


def matmul(x1: object, x2: object) -> Value:
    a, b = promoted(value_of(x1), value_of(x2))
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
        raise ValueError(f"matmul: the shapes {a.shape} and {b.shape} do not fit")
    shape = (*broadcast_shapes(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *b.shape[1:][-1:])
    if a.dtype == _dtypes.bool:
        return cast(matmul(cast(a, _dtypes.float32), b), a.dtype)
    return step("matmul($, $)", [a, b], a.dtype, shape)
