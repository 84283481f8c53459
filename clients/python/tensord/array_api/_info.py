"""What the namespace says about itself."""

from .._session import Session
from . import _dtypes
from ._devices import sessions, workspace_of
from ._graph import MOST_AXES, DType


class Info:
    def capabilities(self) -> dict[str, bool | int]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MOST_AXES}

    def default_device(self) -> Session:
        return workspace_of(None).session

    def devices(self) -> tuple[Session, ...]:
        """The default one, and those that have arrays. Any other session can be one too."""
        return tuple(dict.fromkeys([self.default_device(), *sessions()]))

    def default_dtypes(self, *, device: Session | None = None) -> dict[str, DType]:
        return {
            "real floating": _dtypes.float64,
            "complex floating": _dtypes.complex128,
            "integral": _dtypes.int64,
            "indexing": _dtypes.int64,
        }

    def dtypes(
        self, *, device: Session | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        return {each.name: each for each in _dtypes.STANDARD if kind is None or _dtypes.isdtype(each, kind)}


def __array_namespace_info__() -> Info:
    return Info()
