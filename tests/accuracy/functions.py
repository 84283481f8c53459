"""The table of float functions: each one's bound, reference and arguments."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum

import arguments
import numpy as np
import references
import scipy.special
from arguments import Array, Regions, binary, gaussian, periodic, unary
from references import Reference


class Bound(Enum):
    """The greatest error allowed in float32 and in float64."""

    ROUNDED = (0.5, 0.5)
    ULPS = (4, 4)
    RELATIVE = (1e-5, 1e-12)


@dataclass(frozen=True)
class Function:
    op: str
    reference: Reference
    regions: Regions = unary
    bound: Bound = Bound.ULPS
    parameters: tuple[str, ...] = ("x",)
    options: dict[str, str] = field(default_factory=dict)
    counts: tuple[int, int] = (200_000, 40_000)  # points for each region, in float32 and in float64
    # Near a zero, errors are relative to this size instead of to the value.
    least_size: Callable[..., Array] | None = None
    signed_zeros: bool = True  # whether the reference settles the sign of a zero
    first_specials: tuple[float, ...] = ()  # stand in for the first operand's usual special values

    @property
    def label(self) -> str:
        return self.op + "".join(f" ({value})" for value in self.options.values())


def pair(op: str, reference: Reference, bound: Bound = Bound.ULPS, regions: Regions = binary) -> Function:
    return Function(op, reference, regions, bound, ("x", "y"))


def left_of_zero(x: Array) -> Array:
    return np.where(x < 0, 0.1, 0)


def logaddexp_size(x: Array, y: Array) -> Array:
    return np.asarray(np.nan_to_num(np.maximum(x, y) / -10, posinf=0, neginf=0))


def zeta_size(x: Array, q: Array) -> Array:
    """A tenth of the swing between neighbouring zeros, where there are any."""
    log_swing = scipy.special.gammaln((1 - x).astype(float)) - (1 - x) * np.log(2 * np.pi)
    between_poles = (q < 0) & (x % 2 == 1) & (q % 1 != 0.5)
    return np.where(x < 1, 2 * np.exp(log_swing), np.where(between_poles, 2**x, 0)) / 10


def polygamma_size(n: Array, x: Array) -> Array:
    factorial = np.exp(scipy.special.gammaln(n.astype(float) + 1).astype(np.longdouble))
    return np.where(n == 0, left_of_zero(x), factorial * zeta_size(n + 1, x))


ROUNDED, RELATIVE = Bound.ROUNDED, Bound.RELATIVE
FUNCTIONS = [
    pair("add", np.add, ROUNDED),
    pair("subtract", np.subtract, ROUNDED),
    pair("multiply", np.multiply, ROUNDED),
    pair("divide", np.divide, ROUNDED),
    pair("remainder", np.remainder, ROUNDED),
    Function("maximum", np.maximum, binary, ROUNDED, ("x", "y"), signed_zeros=False),
    Function("minimum", np.minimum, binary, ROUNDED, ("x", "y"), signed_zeros=False),
    *(
        Function(op, getattr(np, op), bound=ROUNDED)
        for op in ["abs", "negative", "sign", "square", "sqrt", "reciprocal", "floor", "ceil", "trunc"]
    ),
    Function("round", np.rint, bound=ROUNDED),
    Function("round_away", references.round_away, bound=ROUNDED),
    Function("stop_gradient", np.positive, bound=ROUNDED),
    Function("relu", lambda x: np.where(x < 0, 0, x), bound=ROUNDED),
    pair("floor_divide", np.floor_divide),
    pair("pow", np.power, regions=arguments.powers),
    pair("atan2", np.arctan2),
    pair("hypot", np.hypot),
    *(Function(op, getattr(np, op), bound=Bound.ROUNDED) for op in ["real", "imag"]),
    Function("angle", np.angle),
    Function("rsqrt", lambda x: 1 / np.sqrt(x)),
    *(Function(op, getattr(np, op)) for op in ["exp", "expm1", "log", "log1p", "log2", "log10"]),
    *(Function(op, getattr(np, op), periodic) for op in ["sin", "cos", "tan"]),
    *(Function(op, getattr(np, op)) for op in ["sinh", "cosh", "tanh"]),
    *(Function(f"a{op}", getattr(np, f"arc{op}")) for op in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]),
    Function("erf", references.erf, counts=(200_000, 3000), signed_zeros=False),
    Function("erfc", references.erfc, gaussian, counts=(200_000, 3000)),
    Function("sigmoid", references.sigmoid),
    Function("softplus", lambda x: np.logaddexp(x, 0)),
    Function("softsign", references.softsign),
    Function("silu", lambda x: references.gated(x, references.sigmoid(x))),
    Function("gelu", references.gelu, gaussian, RELATIVE, counts=(200_000, 500)),
    Function("gelu", references.gelu_tanh, gaussian, RELATIVE, options={"approximate": "tanh"}),
    Function(
        "logaddexp", np.logaddexp, binary, RELATIVE, ("x", "y"), least_size=logaddexp_size, signed_zeros=False
    ),
    Function(
        "lgamma",
        references.lgamma,
        arguments.gamma,
        RELATIVE,
        counts=(200_000, 2000),
        least_size=left_of_zero,
    ),
    Function(
        "digamma", references.digamma, arguments.gamma, RELATIVE, counts=(2000, 2000), least_size=left_of_zero
    ),
    Function(
        "polygamma",
        references.polygamma,
        arguments.polygamma,
        RELATIVE,
        ("n", "x"),
        counts=(200, 200),
        least_size=polygamma_size,
        first_specials=(-1, 0, 1, 1.5, 2, 33, 1000, 1001, np.inf, np.nan),
        signed_zeros=False,
    ),
    Function(
        "zeta",
        references.zeta,
        arguments.zeta,
        RELATIVE,
        ("x", "q"),
        counts=(150, 150),
        least_size=zeta_size,
        first_specials=(-3, -2, -0.5, 0, 0.5, 1, 1.5, 2, 3, 1001, np.nan),
        signed_zeros=False,
    ),
]
