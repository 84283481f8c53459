"""What a failed request raises."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any


class Error(Exception):
    """A request that failed. Branch on `code`, and show `detail` to people.

    For a fault in a program, `line` and `column` count from 1. `request_id` finds it in the daemon's log.
    """

    def __init__(
        self,
        code: str,
        detail: str,
        status: int | None = None,
        line: int | None = None,
        column: int | None = None,
        request_id: str | None = None,
    ) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail
        self.status = status
        self.line = line
        self.column = column
        self.request_id = request_id

    def __str__(self) -> str:
        place = f" (line {self.line}, column {self.column})" if self.line else ""
        return f"{self.code}: {self.detail}{place}"


class ConnectionFailed(Error):
    """No whole reply came. Unlike after the daemon's own errors, the request may have stored its results."""


def read_problem(
    problem: Mapping[str, Any], request_id: str | None = None, status: int | None = None
) -> Error:
    place = problem.get("line"), problem.get("column")
    return Error(problem["code"], problem["detail"], status or problem["status"], *place, request_id)


@contextlib.contextmanager
def pointing_at_faults(program: str) -> Iterator[None]:
    """Has an error's traceback show the program's faulty line, with a caret under the place."""
    try:
        yield
    except Error as error:
        lines = re.split(r"\r\n|\r|\n", program)
        if program and error.line and error.column and error.line <= len(lines):
            line = lines[error.line - 1]
            indent = re.sub(r"[^\t]", " ", line[: error.column - 1])
            error.add_note(f"    {line}\n    {indent}^")
        raise
