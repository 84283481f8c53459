"""The tensors that a process keeps in a session for its arrays: naming them, and deleting them.

A finaliser may run in any thread and inside any lock, so it only queues a name, and a thread deletes it.
"""

import collections
import contextlib
import itertools
import queue
import secrets
import threading

from .._errors import Error
from .._session import Session

# So much may wait so long to be deleted. A loop's next results take those names, which saves it a request.
_LINGERING_BYTES = 1 << 20
_LINGERING_SECONDS = 0.02
# How long a finaliser waits for the thread, which may need a lock that the finaliser has interrupted.
_PATIENCE_SECONDS = 0.25
_CLOSING_SECONDS = 10


class Tensor:
    """A name on a shelf, which goes when this object does."""

    __slots__ = ("_shelf", "epoch", "name", "nbytes")

    def __init__(self, shelf: "Shelf", name: str) -> None:
        self._shelf = shelf
        self.name = name
        self.nbytes = 0
        self.epoch: int | None = None

    def confirm(self, nbytes: int) -> None:
        """Says that it is stored. Until then a request may yet write to it, so none may take it over."""
        self.nbytes, self.epoch = nbytes, self._shelf.epoch

    def __del__(self) -> None:
        self._shelf.release(self)


class Shelf:
    def __init__(self, session: Session, *, owns_session: bool = False) -> None:
        self.epoch = 0  # the forks so far; a child may still read the names from before its own
        self._session = session
        self._own_settings = {"ttl_seconds": session.info()["ttl_seconds"]} if owns_session else {}
        self._is_closed = False
        self._new_names = map(f"array_api/{secrets.token_hex(6)}/{{}}".format, itertools.count())
        self._names: set[str] = set()
        self._spare: collections.deque[tuple[str, int]] = collections.deque()  # names, with their bytes
        self._spent: collections.deque[tuple[str, int]] = collections.deque()  # those not to be taken over
        self._lingering_bytes = 0
        self._is_sweep_due = False
        self._calls: queue.SimpleQueue[queue.SimpleQueue[None] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="tensord shelf", daemon=True)
        self._thread.start()

    def take(self) -> Tensor:
        try:
            name, nbytes = self._spare.pop()
            self._lingering_bytes -= nbytes
        except IndexError:
            self._names.add(name := next(self._new_names))
        return Tensor(self, name)

    def release(self, tensor: Tensor) -> None:
        if self._is_closed:
            return
        (self._spare if tensor.epoch == self.epoch else self._spent).append((tensor.name, tensor.nbytes))
        self._lingering_bytes += tensor.nbytes
        if self._lingering_bytes > _LINGERING_BYTES:
            self.sweep()
        elif not self._is_sweep_due:
            self._is_sweep_due = True
            self._calls.put(None)

    def sweep(self, seconds: float = _PATIENCE_SECONDS) -> None:
        """Waits until what has been released is deleted."""
        self._calls.put(done := queue.SimpleQueue[None]())
        if self._can_wait():
            with contextlib.suppress(queue.Empty):
                done.get(timeout=seconds)

    def revive(self) -> bool:
        """Makes its own session again, empty, as after the daemon's restart."""
        if self._own_settings:
            self._session._transport.json("PUT", self._session._path, self._own_settings)
        return bool(self._own_settings)

    def close(self) -> None:
        """Deletes all its tensors, or the session if it owns that."""
        self._is_closed = True
        self._calls.put(queue.SimpleQueue())
        if self._can_wait():
            self._thread.join(_CLOSING_SECONDS)

    def _can_wait(self) -> bool:
        """A forked child has no such thread."""
        return self._thread.is_alive() and threading.get_ident() != self._thread.ident

    def _serve(self) -> None:
        while True:
            try:
                done = self._calls.get(timeout=self._own_settings.get("ttl_seconds", 0) / 4 or None)
            except queue.Empty:
                with contextlib.suppress(Error):
                    self._session.info()  # so that it expires only once this process has gone
                continue
            if done is None:
                with contextlib.suppress(queue.Empty):
                    done = self._calls.get(timeout=_LINGERING_SECONDS)
            is_last = self._is_closed
            with contextlib.suppress(Error):
                self._clear() if is_last else self._drop_released()
            if done is not None:
                done.put(None)
            if is_last:
                return

    def _drop_released(self) -> None:
        self._is_sweep_due, self._lingering_bytes = False, 0
        for names in self._spent, self._spare:
            with contextlib.suppress(IndexError):  # `take` has had the rest
                for _ in range(len(names)):
                    self._drop(names.popleft()[0])

    def _clear(self) -> None:
        if self._own_settings:
            self._session.delete()
        elif self._names:
            for name in self._names & self._session.tensors().keys():
                self._drop(name)

    def _drop(self, name: str) -> None:
        try:
            self._session.drop(name)
        except Error as error:
            if error.code != "not_found":
                self._spent.append((name, 0))  # for the next sweep
                raise
        self._names.discard(name)
