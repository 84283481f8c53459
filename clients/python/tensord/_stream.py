"""Replies that come in parts, as their program yields."""

import contextlib
import json
from collections.abc import Generator
from typing import Self

from ._errors import ConnectionFailed, pointing_at_faults, read_problem
from ._formats import JSON_LINES, Array, decode, read_bundle
from ._reply import Reply


def _read_parts(reply: Reply, program: str) -> Generator[tuple[str, dict[str, Array]], None, None]:
    """Each "yield" and the "done", with its bundle. However it ends, it lets go of the connection."""
    with contextlib.closing(reply), pointing_at_faults(program):
        if reply.media_type != JSON_LINES:
            yield "done", decode(reply.content())
            return
        lines = reply.lines()
        for line in lines:
            try:
                ((kind, value),) = json.loads(line).items()
                part = read_problem(value, reply.request_id) if kind == "error" else read_bundle(value)
            except (ValueError, KeyError, AttributeError, TypeError):
                raise reply.strange() from None
            if kind != "yield":
                next(lines, None)  # reading to the end keeps the connection for the next request
            if not isinstance(part, dict):
                raise part
            yield kind, part
        raise ConnectionFailed("connection_failed", f"the stream from {reply.url} broke off")


class Stream:
    """A running program. Iterate over what it yields, each a dict of arrays, and then take its `result`.

    Closing it early, as `with` does, or dropping it, hangs up. That stops the program with nothing stored.
    """

    def __init__(self, reply: Reply, program: str) -> None:
        self._reply = reply
        self._parts = _read_parts(reply, program)
        self._outputs: dict[str, Array] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> dict[str, Array]:
        kind, bundle = next(self._parts)
        if kind == "yield":
            return bundle
        self._outputs = bundle
        self.close()
        raise StopIteration

    def result(self) -> dict[str, Array]:
        """Waits for the program's outputs, and drops any yields that come first."""
        for _ in self:
            pass
        if self._outputs is None:
            raise ValueError("the stream has no result: it failed, or was closed before its end")
        return self._outputs

    def close(self) -> None:
        self._parts.close()
        self._reply.close()
