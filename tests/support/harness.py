"""Runs a file's tests against a daemon of their own: PYTHONPATH=tests/support python3 FILE TENSORD."""

import contextlib
import json
import os
import subprocess
import sys
import unittest
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "clients" / "examples"


class DaemonTest(unittest.TestCase):
    executable: str
    url: str
    flags: tuple[str, ...] = ()
    maxDiff = None

    @classmethod
    def setUpClass(cls) -> None:
        device = os.environ.get("TENSORD_TEST_DEVICE", "cpu")
        command = [cls.executable, "--device", device, "--listen", "127.0.0.1:0", *cls.flags]
        daemon = cls.enterClassContext(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        cls.addClassCleanup(stop, daemon)
        assert daemon.stdout
        greeting = daemon.stdout.readline()
        if not greeting.startswith("tensord listening on "):
            raise RuntimeError(f"the daemon did not start on {device}")
        cls.url = greeting.split()[-1]

    def fetch(self, path: str, body: object = None) -> Any:
        """The reply's JSON, an error's too."""
        data = None if body is None else json.dumps(body).encode()
        try:
            reply = urllib.request.urlopen(self.url + path, data)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return json.load(reply)

    def output_of(self, *command: str | Path, cwd: str | None = None) -> str:
        done = subprocess.run(command, capture_output=True, encoding="utf-8", cwd=cwd, check=False)
        self.assertEqual(done.returncode, 0, f"{command}: {done.stderr}")
        return done.stdout


@contextlib.contextmanager
def another_daemon(*flags: str) -> Iterator[str]:
    """Gives its URL, and stops it at the block's end."""
    daemon = type("Another", (DaemonTest,), {"flags": flags})
    daemon.setUpClass()
    try:
        yield daemon.url
    finally:
        daemon.doClassCleanups()


def stop(daemon: subprocess.Popen[str]) -> None:
    daemon.terminate()
    if status := daemon.wait():
        raise RuntimeError(f"the daemon exited with status {status}")


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    DaemonTest.executable = sys.argv.pop(1)
    unittest.main()
