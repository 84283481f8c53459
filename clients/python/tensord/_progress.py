"""A progress bar on stderr, for files that are being sent."""

import io
import sys
from pathlib import Path

_CELLS = 30


class Bar:
    def __init__(self, label: str, total: int, *, shown: bool) -> None:
        self._label, self._total, self._shown = label, max(total, 1), shown
        self._done = 0
        self._percent: int | None = None

    def advance(self, count: int) -> None:
        self._done += count
        percent = min(100 * self._done // self._total, 100)
        if self._shown and percent != self._percent:
            self._percent = percent
            cells = "#" * (_CELLS * percent // 100)
            line = f"\r{self._label} [{cells:<{_CELLS}}] {percent:3}% of {self._total / 2**20:.1f} MiB"
            print(line, end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._percent is not None:
            print(file=sys.stderr)


class WatchedFile(io.BufferedReader):
    """Advances a bar as far as it has been read, so a retry counts nothing twice."""

    def __init__(self, path: Path, bar: Bar) -> None:
        super().__init__(io.FileIO(path))
        self._bar, self._counted = bar, 0

    def read(self, size: int | None = -1, /) -> bytes:
        block = super().read(size)
        self._bar.advance(self.tell() - self._counted)
        self._counted = self.tell()
        return block
