"""The standard's linear algebra. Factorisations run at once, so that a bad matrix raises at the call."""

import math
import operator
from typing import Literal, NamedTuple

from . import _dtypes
from ._array import Array
from ._errors import InvalidValue, LinAlgError, restated
from ._graph import DType, Shape, Value
from ._products import matmul, matrix_transpose, shared_axis, tensordot, vecdot
from ._reductions import reduction, sum
from ._shapes import Ints, broadcast_shapes, option, reduced
from ._steps import as_floating, at_once, cast, promoted, step, value_of

__all__ = [
    "LinAlgError", "cholesky", "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh", "inv",
    "matmul", "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "outer", "pinv", "qr",
    "slogdet", "solve", "svd", "svdvals", "tensordot", "trace", "vecdot", "vector_norm",
]  # fmt: skip


class Eigen(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class QR(NamedTuple):
    Q: Array
    R: Array


class SignedLogarithm(NamedTuple):
    sign: Array
    logabsdet: Array


class SVD(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def _with_matrices(x: object) -> Value:
    value = value_of(x)
    if value.ndim < 2:
        raise LinAlgError("shape_mismatch", f"an array of shape {value.shape} holds no matrix")
    return value


def _matrices(x: object) -> Value:
    value = _with_matrices(x)
    return cast(value, _dtypes.result_type(_dtypes.floating(value.dtype), _dtypes.float32))


def _square(x: Value) -> Value:
    if x.shape[-1] != x.shape[-2]:
        raise LinAlgError("shape_mismatch", f"the matrices of the shape {x.shape} are not square")
    return x


def _real(x: Value) -> DType:
    return _dtypes.real_part(x.dtype)


def _factors(form: str, operands: list[Value], *types: tuple[DType, Shape]) -> list[Array]:
    try:
        return [Array(result) for result in at_once(form, operands, *types)]
    except InvalidValue as error:
        raise restated(error, LinAlgError) from None


def cholesky(x: Array, /, *, upper: bool = False) -> Array:
    a = _square(_matrices(x))
    return _factors(f"cholesky($, upper={bool(upper)})", [a], (a.dtype, a.shape))[0]


def inv(x: Array, /) -> Array:
    a = _square(_matrices(x))
    return _factors("inv($)", [a], (a.dtype, a.shape))[0]


def solve(x1: Array, x2: Array, /) -> Array:
    a, b = promoted(_square(_matrices(x1)), as_floating(x2))
    if not b.ndim or b.shape[-2:][0] != a.shape[-1]:
        raise ValueError(f"solve: the shapes {a.shape} and {b.shape} do not fit")
    shape = broadcast_shapes(a.shape[:-2], b.shape[:-2]) + b.shape[-2:]
    return _factors("solve($, $)", [a, b], (a.dtype, shape))[0]


def qr(x: Array, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QR:
    a = _matrices(x)
    *batch, rows, columns = a.shape
    inner = rows if mode == "complete" else min(rows, columns)
    form = f"qr($, {option('mode', mode, 'reduced', 'complete')})"
    return QR(*_factors(form, [a], (a.dtype, (*batch, rows, inner)), (a.dtype, (*batch, inner, columns))))


def svd(x: Array, /, *, full_matrices: bool = True) -> SVD:
    a = _matrices(x)
    *batch, rows, columns = a.shape
    least = min(rows, columns)
    u = a.dtype, (*batch, rows, rows if full_matrices else least)
    vh = a.dtype, (*batch, columns if full_matrices else least, columns)
    form = f"svd($, full_matrices={bool(full_matrices)})"
    return SVD(*_factors(form, [a], u, (_real(a), (*batch, least)), vh))


def svdvals(x: Array, /) -> Array:
    a = _matrices(x)
    return _factors("svdvals($)", [a], (_real(a), (*a.shape[:-2], min(a.shape[-2:]))))[0]


def eigh(x: Array, /) -> Eigen:
    a = _square(_matrices(x))
    return Eigen(*_factors("eigh($)", [a], (_real(a), a.shape[:-1]), (a.dtype, a.shape)))


def eigvalsh(x: Array, /) -> Array:
    a = _square(_matrices(x))
    return _factors("eigvalsh($)", [a], (_real(a), a.shape[:-1]))[0]


def eig(x: Array, /) -> Eigen:
    a = _square(_matrices(x))
    dtype = _dtypes.result_type(a.dtype, 1j)
    return Eigen(*_factors("eig($)", [a], (dtype, a.shape[:-1]), (dtype, a.shape)))


def eigvals(x: Array, /) -> Array:
    a = _square(_matrices(x))
    return _factors("eigvals($)", [a], (_dtypes.result_type(a.dtype, 1j), a.shape[:-1]))[0]


def det(x: Array, /) -> Array:
    a = _square(_matrices(x))
    return Array(step("det($)", [a], a.dtype, a.shape[:-2]))


def slogdet(x: Array, /) -> SignedLogarithm:
    a = _square(_matrices(x))
    return SignedLogarithm(*_factors("slogdet($)", [a], (a.dtype, a.shape[:-2]), (_real(a), a.shape[:-2])))


def _with_tolerance(op: str, a: Value, rtol: "float | Array | None", dtype: DType, extents: Shape) -> Array:
    if rtol is None:
        return _factors(f"{op}($)", [a], (dtype, a.shape[:-2] + extents))[0]
    tolerance = cast(rtol, _real(a))
    shape = broadcast_shapes(a.shape[:-2], tolerance.shape) + extents
    return _factors(f"{op}($, rtol=$)", [a, tolerance], (dtype, shape))[0]


def pinv(x: Array, /, *, rtol: "float | Array | None" = None) -> Array:
    a = _matrices(x)
    return _with_tolerance("pinv", a, rtol, a.dtype, (a.shape[-1], a.shape[-2]))


def matrix_rank(x: Array, /, *, rtol: "float | Array | None" = None) -> Array:
    return _with_tolerance("matrix_rank", _matrices(x), rtol, _dtypes.int64, ())


def matrix_power(x: Array, n: int, /) -> Array:
    a = _square(_with_matrices(inv(x) if n < 0 else x))
    return Array(step(f"matrix_power($, {abs(operator.index(n))})", [a], a.dtype, a.shape))


def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] = "fro") -> Array:
    a = _matrices(x)
    order = option("ord", ord, "fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)
    shape = reduced(a.shape, [a.ndim - 2, a.ndim - 1], keepdims)
    return Array(step(f"matrix_norm($, keepdims={bool(keepdims)}, {order})", [a], _real(a), shape))


def vector_norm(x: Array, /, *, axis: Ints | None = None, keepdims: bool = False, ord: float = 2) -> Array:
    a = as_floating(x)
    return Array(reduction("vector_norm", a, axis, keepdims, _real(a), f", ord={float(ord)}"))


def diagonal(x: Array, /, *, offset: int = 0) -> Array:
    a, offset = _with_matrices(x), operator.index(offset)
    length = max(min(a.shape[-2] + min(offset, 0), a.shape[-1] - max(offset, 0)), 0)
    return Array(step("diagonal($, $)", [a, offset], a.dtype, (*a.shape[:-2], length)))


def trace(x: Array, /, *, offset: int = 0, dtype: DType | None = None) -> Array:
    return sum(diagonal(x, offset=offset), axis=-1, dtype=dtype)


def outer(x1: Array, x2: Array, /) -> Array:
    a, b = promoted(x1, x2)
    if a.ndim != 1 or b.ndim != 1:
        raise ValueError(f"outer takes two vectors, and not the shapes {a.shape} and {b.shape}")
    return Array(step("outer($, $)", [a, b], a.dtype, a.shape + b.shape))


def cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    a, b = promoted(x1, x2)
    if a.shape[axis := shared_axis(a, b, axis)] != 3:
        raise ValueError(f"cross takes vectors of 3 elements, and not of {a.shape[axis]}")
    return Array(step(f"cross($, $, {axis})", [a, b], a.dtype, broadcast_shapes(a.shape, b.shape)))
