"""The standard's Fourier transforms."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from .._session import Session
from . import _dtypes
from ._array import Array
from ._devices import workspace_of
from ._graph import DType
from ._manipulation import roll
from ._shapes import Ints, extents, integers, option, some_axes
from ._steps import as_floating, cast, holes, step, value_of

__all__ = [
    "fft", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifftn", "ifftshift", "ihfft", "irfft", "irfftn",
    "rfft", "rfftfreq", "rfftn",
]  # fmt: skip

Norm: TypeAlias = Literal["backward", "ortho", "forward"]
_Ints: TypeAlias = Sequence[int] | None

_FROM_REAL = ("rfft", "rfftn", "ihfft")
_TO_REAL = ("irfft", "irfftn", "hfft")


def _transform(op: str, x: Array, sizes: Ints | None, axes: Ints | None, norm: Norm) -> Array:
    value = as_floating(x)
    spectral = _dtypes.result_type(value.dtype, _dtypes.complex64)
    if op in _FROM_REAL and value.dtype.kind == "c":
        raise TypeError(f"{op} takes real numbers, and not {value.dtype}")
    is_complex = op in _TO_REAL or value.dtype.kind == "c"
    value = cast(value, spectral if is_complex else _dtypes.real_part(spectral))
    if axes is None and sizes is not None:
        axes = range(-len(integers(sizes)), 0)
    along = some_axes(axes, value.ndim)
    lengths = [value.shape[axis] for axis in along]
    if not along:
        if op in _FROM_REAL + _TO_REAL:
            raise ValueError(f"{op} needs at least one axis")
        return Array(cast(value, spectral))
    if op in _TO_REAL:
        lengths[-1] = 2 * (lengths[-1] - 1)
    if sizes is not None:
        lengths = [
            whole if n == -1 and op[-1] == "n" else n
            for n, whole in zip(integers(sizes), lengths, strict=True)
        ]
    if min(lengths) < 1:
        raise ValueError(f"{op}: invalid number of data points ({min(lengths)})")

    new = dict(zip(along, lengths, strict=True))
    if op in _FROM_REAL:
        new[along[-1]] = lengths[-1] // 2 + 1
    shape = tuple(new.get(axis, extent) for axis, extent in enumerate(value.shape))
    where = f"s={holes(lengths)}, axes={along}" if op[-1] == "n" else f"n=$, axis={along[0]}"
    form = f"{op}($, {where}, {option('norm', norm, 'backward', 'ortho', 'forward')})"
    return Array(
        step(form, [value, *lengths], _dtypes.real_part(spectral) if op in _TO_REAL else spectral, shape)
    )


def fft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    return _transform("fft", x, n, axis, norm)


def ifft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    return _transform("ifft", x, n, axis, norm)


def rfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    return _transform("rfft", x, n, axis, norm)


def irfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    return _transform("irfft", x, n, axis, norm)


def hfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    return _transform("hfft", x, n, axis, norm)


def ihfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    return _transform("ihfft", x, n, axis, norm)


def fftn(x: Array, /, *, s: _Ints = None, axes: _Ints = None, norm: Norm = "backward") -> Array:
    return _transform("fftn", x, s, axes, norm)


def ifftn(x: Array, /, *, s: _Ints = None, axes: _Ints = None, norm: Norm = "backward") -> Array:
    return _transform("ifftn", x, s, axes, norm)


def rfftn(x: Array, /, *, s: _Ints = None, axes: _Ints = None, norm: Norm = "backward") -> Array:
    return _transform("rfftn", x, s, axes, norm)


def irfftn(x: Array, /, *, s: _Ints = None, axes: _Ints = None, norm: Norm = "backward") -> Array:
    return _transform("irfftn", x, s, axes, norm)


def _frequencies(op: str, n: int, d: float, dtype: DType | None, device: Session | None) -> Array:
    (n,) = extents(n)
    if not n:
        raise ValueError(f"{op} needs at least one sample")
    shape = (n // 2 + 1 if op == "rfftfreq" else n,)
    exact = step(
        f"{op}($, d=$, dtype='float64')", [n, float(d)], _dtypes.float64, shape, space=workspace_of(device)
    )
    return Array(cast(exact, _dtypes.checked(dtype)))


def fftfreq(n: int, /, *, d: float = 1.0, dtype: DType | None = None, device: Session | None = None) -> Array:
    return _frequencies("fftfreq", n, d, dtype, device)


def rfftfreq(
    n: int, /, *, d: float = 1.0, dtype: DType | None = None, device: Session | None = None
) -> Array:
    return _frequencies("rfftfreq", n, d, dtype, device)


def _shifted(x: Array, axes: Ints | None, direction: int) -> Array:
    shape = value_of(x).shape
    along = some_axes(axes, len(shape))
    return roll(x, [direction * (shape[axis] // 2) for axis in along], axis=along)


def fftshift(x: Array, /, *, axes: Ints | None = None) -> Array:
    return _shifted(x, axes, 1)


def ifftshift(x: Array, /, *, axes: Ints | None = None) -> Array:
    return _shifted(x, axes, -1)
