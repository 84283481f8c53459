"""Functions of each element."""

import builtins
from typing import Any, Protocol, TypeVar

from . import _dtypes
from ._array import Array, Operand
from ._graph import Value
from ._operators import elementwise
from ._steps import as_floating, cast, step, value_of

_Function = TypeVar("_Function")


class Unary(Protocol):
    def __call__(self, x: Array, /) -> Array: ...


class Binary(Protocol):
    def __call__(self, x1: Operand, x2: Operand, /) -> Array: ...


def _named(name: str, function: _Function) -> _Function:
    for attribute in "__name__", "__qualname__":
        setattr(function, attribute, name)
    return function


def _unary(name: str) -> Unary:
    return _named(name, lambda x, /: Array(elementwise(name, x)))


def _binary(name: str) -> Binary:
    return _named(name, lambda x1, x2, /: Array(elementwise(name, x1, x2)))


def _unless_whole(name: str) -> Unary:
    """A function that leaves integers as they are."""

    def function(x: Array, /) -> Array:
        value = value_of(x)
        return Array(
            step(f"{name}($)", [value], value.dtype, value.shape) if value.dtype.kind in "fc" else value
        )

    return _named(name, function)


abs = _unary("abs")
acos = _unary("acos")
acosh = _unary("acosh")
asin = _unary("asin")
asinh = _unary("asinh")
atan = _unary("atan")
atanh = _unary("atanh")
bitwise_invert = _unary("bitwise_invert")
cos = _unary("cos")
cosh = _unary("cosh")
exp = _unary("exp")
expm1 = _unary("expm1")
isfinite = _unary("isfinite")
isinf = _unary("isinf")
isnan = _unary("isnan")
log = _unary("log")
log1p = _unary("log1p")
log2 = _unary("log2")
log10 = _unary("log10")
logical_not = _unary("logical_not")
negative = _unary("negative")
positive = _unary("positive")
sign = _unary("sign")
signbit = _unary("signbit")
sin = _unary("sin")
sinh = _unary("sinh")
sqrt = _unary("sqrt")
square = _unary("square")
tan = _unary("tan")
tanh = _unary("tanh")

add = _binary("add")
atan2 = _binary("atan2")
bitwise_and = _binary("bitwise_and")
bitwise_left_shift = _binary("bitwise_left_shift")
bitwise_or = _binary("bitwise_or")
bitwise_right_shift = _binary("bitwise_right_shift")
bitwise_xor = _binary("bitwise_xor")
copysign = _binary("copysign")
divide = _binary("divide")
equal = _binary("equal")
floor_divide = _binary("floor_divide")
greater = _binary("greater")
greater_equal = _binary("greater_equal")
hypot = _binary("hypot")
less = _binary("less")
less_equal = _binary("less_equal")
logaddexp = _binary("logaddexp")
logical_and = _binary("logical_and")
logical_or = _binary("logical_or")
logical_xor = _binary("logical_xor")
maximum = _binary("maximum")
minimum = _binary("minimum")
multiply = _binary("multiply")
nextafter = _binary("nextafter")
not_equal = _binary("not_equal")
pow = _binary("pow")
remainder = _binary("remainder")
subtract = _binary("subtract")

ceil = _unless_whole("ceil")
floor = _unless_whole("floor")
round = _unless_whole("round")
trunc = _unless_whole("trunc")


def reciprocal(x: Array, /) -> Array:
    return Array(elementwise("reciprocal", as_floating(x)))


def conjugate(x: Value) -> Value:
    return elementwise("conj", x) if x.dtype.kind == "c" else x


def conj(x: Array, /) -> Array:
    return Array(conjugate(value_of(x)))


def real(x: Array, /) -> Array:
    value = value_of(x)
    dtype = _dtypes.real_part(value.dtype)
    return Array(value if dtype == value.dtype else step("real($)", [value], dtype, value.shape))


def imag(x: Array, /) -> Array:
    value = value_of(x)
    form = "imag($)" if value.dtype.kind == "c" else "zeros_like($)"
    return Array(step(form, [value], _dtypes.real_part(value.dtype), value.shape))


def clip(x: Array, /, min: "float | Array | None" = None, max: "float | Array | None" = None) -> Array:
    """Keeps the dtype of x, unless a bound is of a higher kind."""
    result = value = value_of(x)
    bound: Any
    for op, bound in ("maximum", min), ("minimum", max):
        if isinstance(bound, int) and value.dtype.kind in "iu":
            limits = _dtypes.iinfo(value.dtype)
            bound = builtins.max(bound, limits.min) if op == "maximum" else builtins.min(bound, limits.max)
        if bound is not None:
            result = elementwise(op, result, bound)
    is_same_kind = result.dtype.kind == value.dtype.kind or {result.dtype.kind, value.dtype.kind} == {
        "i",
        "u",
    }
    return Array(cast(result, value.dtype) if is_same_kind else result)
