"""Sessions as devices, and the one that serves when none is named."""

import contextlib
import contextvars
import os
import threading
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .._client import Client
from .._session import Session, temporary_beside
from ._shelf import Shelf

if TYPE_CHECKING:
    from ._graph import Value


class Workspace:
    """What this process knows of one device. Its values keep it alive, and its tensors go with it."""

    def __init__(self, session: Session | None) -> None:
        self.lock = threading.RLock()  # held to change a value's state, and so during its request
        self.orphans: dict[int, weakref.ref[Value]] = {}  # large values that only waiting work holds
        self.last_cut: object = None
        self._session = session
        self._shelf: Shelf | None = None

    @property
    def session(self) -> Session:
        if self._session is None:
            with self.lock:
                self._session = self._session or self._open_temporary()
        return self._session

    @property
    def shelf(self) -> Shelf:
        session = self.session
        with self.lock:
            return self._shelf or self._keep(Shelf(session))

    def _keep(self, shelf: Shelf) -> Shelf:
        self._shelf = shelf
        weakref.finalize(self, shelf.close)  # also at exit
        return shelf

    def _open_temporary(self) -> Session:
        named = [] if os.environ.get("TENSORD_URL") else sessions()
        session = temporary_beside(named[0]) if named else Client().session()
        self._keep(Shelf(session, owns_session=True))
        _workspaces[session] = self
        return session


TEMPORARY = Workspace(None)
_workspaces = weakref.WeakValueDictionary[Session, Workspace]()
_default = contextvars.ContextVar("default device", default=TEMPORARY)


def workspace_of(device: Session | None) -> Workspace:
    if device is None:
        return _default.get()
    if not isinstance(device, Session):
        raise ValueError(f"a device is a tensord.Session, and not {device!r}")
    return _workspaces.get(device) or _workspaces.setdefault(device, Workspace(device))


def _in_use() -> list[Workspace]:
    return [space for ref in _workspaces.valuerefs() if (space := ref())]


def sessions() -> list[Session]:
    """Those that have arrays."""
    return [space.session for space in _in_use()]


@contextlib.contextmanager
def default_device(device: Session) -> Iterator[None]:
    """Within the block, this thread makes arrays on that session unless it names another."""
    token = _default.set(workspace_of(device))
    try:
        yield
    finally:
        _default.reset(token)


def _before_fork() -> None:
    for space in _in_use():
        if space._shelf:
            space._shelf.epoch += 1


def _in_forked_child() -> None:
    for space in TEMPORARY, *_in_use():
        space.lock, space._shelf = threading.RLock(), None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_forked_child)
