"""Jobs: runs that need no connection."""

import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ._errors import Error, pointing_at_faults, read_problem
from ._formats import Array, read_bundle
from ._transport import Transport, segment

_ENDINGS = ("done", "failed")
_LONGEST_POLL_SECONDS = 30  # proxies cut replies that are silent for much longer


@dataclass(frozen=True)
class JobStatus:
    """How far a job had come. `progress` is what it last yielded, and `error` is why it failed."""

    name: str
    state: Literal["queued", "running", "done", "failed"]
    progress: dict[str, Array] | None
    error: Error | None


def read_status(report: Mapping[str, Any]) -> JobStatus:
    progress, error = report["progress"], report["error"]
    return JobStatus(
        report["name"], report["state"], progress and read_bundle(progress), error and read_problem(error)
    )


class Job:
    """A job in a session. Waiting never stops it, even when the wait fails or is interrupted."""

    def __init__(self, transport: Transport, session_path: str, name: str, program: str = "") -> None:
        self.name = name
        self._transport = transport
        self._path = f"{session_path}/jobs/{segment(name)}"
        self._program = program

    def __repr__(self) -> str:
        return f"<tensord.Job {self._transport.url}{self._path}>"

    def status(self) -> JobStatus:
        return read_status(self._report(0))

    def wait(self, timeout: float | None = None) -> JobStatus:
        """Its status once it has ended, or when `timeout` seconds have passed."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            report = self._report(deadline - time.monotonic())
            if report["state"] in _ENDINGS or time.monotonic() >= deadline:
                return read_status(report)

    def follow(self, interval: float = 0.2) -> Iterator[dict[str, Array]]:
        """Looks every `interval` seconds, and gives its progress if that has changed. Raises if it fails."""
        report, shown = self._report(0), None
        while True:
            if report["progress"] != shown:
                shown = report["progress"]
                yield read_bundle(shown)
            if report["state"] in _ENDINGS:
                break
            report = self._report(interval)
        if report["error"]:
            with pointing_at_faults(self._program):
                raise read_problem(report["error"])

    def result(self, timeout: float | None = None) -> dict[str, Array]:
        """Waits, and returns its outputs or raises its error. After `timeout` seconds, a TimeoutError."""
        if (state := self.wait(timeout).state) not in _ENDINGS:
            raise TimeoutError(f"the job {self.name!r} is still {state}")
        with pointing_at_faults(self._program):
            return self._transport.arrays("GET", f"{self._path}/result")

    def delete(self) -> None:
        """Stops it with nothing stored, or frees its result."""
        self._transport.json("DELETE", self._path)

    def _report(self, wait: float) -> Any:
        wait = min(max(wait, 0), _LONGEST_POLL_SECONDS, (self._transport.timeout or math.inf) / 2)
        return self._transport.json("GET", f"{self._path}?wait={wait:.3f}")
