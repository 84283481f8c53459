"""The daemon's refusals, as the exceptions that code written for NumPy catches too."""

import numpy as np

from .._errors import Error


class OutOfRange(Error, IndexError):
    pass


class InvalidValue(Error, ValueError):
    pass


class InvalidType(Error, TypeError):
    pass


class LinAlgError(Error, np.linalg.LinAlgError):
    """A matrix is singular, or is not positive definite."""


_CLASSES: dict[str, type[Error]] = {
    "index_out_of_range": OutOfRange,
    "invalid_argument": InvalidValue,
    "shape_mismatch": InvalidValue,
    "dtype_mismatch": InvalidType,
}


def restated(error: Error, kind: type[Error] | None = None) -> Error:
    """It loses its line and column, since the user has not seen the program."""
    kind = kind or _CLASSES.get(error.code, type(error))
    return kind(error.code, error.detail, error.status, request_id=error.request_id)
