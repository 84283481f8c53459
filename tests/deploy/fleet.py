"""The real balancer before real daemons, all on loopback."""

import contextlib
import http.client
import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import harness

BALANCER = harness.ROOT / "docker" / "balancer" / "tensord-balancer"


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def daemon(self) -> int:
        return int(self.headers["Tensord-Daemon"])


def call(address: str, method: str, path: str, body: Any = None, **headers: str) -> Reply:
    """A list or a dict goes as JSON. An underscore in a header's name stands for a hyphen."""
    data = json.dumps(body) if isinstance(body, list | dict) else body
    with contextlib.closing(http.client.HTTPConnection(address, timeout=120)) as connection:
        connection.request(method, path, data, {k.replace("_", "-"): v for k, v in headers.items()})
        reply = connection.getresponse()
        return Reply(reply.status, reply.headers, reply.read())


def wait_until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        with contextlib.suppress(ConnectionError):
            if condition():
                return
        time.sleep(0.02)
    raise TimeoutError(f"waited in vain until {what}")


class Fleet(contextlib.ExitStack):
    def __init__(self, count: int, *flags: str) -> None:
        super().__init__()
        self.flags = flags
        self.folder = self.enter_context(tempfile.TemporaryDirectory())
        self.log = Path(self.folder, "balancer.log")
        self.address = self._reserve_address()
        self.addresses = [self._reserve_address() for _ in range(count)]
        self.daemons: dict[int, subprocess.Popen[str]] = {}
        self.balancer: subprocess.Popen[bytes] | None = None

    def _reserve_address(self) -> str:
        """A bound socket that never listens keeps other tests off the port, across restarts too."""
        holder = self.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{holder.getsockname()[1]}"

    def __enter__(self) -> "Fleet":
        with contextlib.ExitStack() as on_failure:
            on_failure.push(self)
            for number in range(len(self.addresses)):
                self.start(number)
            self.balance(*self.addresses)
            on_failure.pop_all()
        return self

    def _spawn(self, command: list[Any], **options: Any) -> subprocess.Popen[Any]:
        process = self.enter_context(subprocess.Popen(command, **options))
        self.callback(process.kill)
        return process

    def start(self, number: int) -> None:
        command = [harness.DaemonTest.executable, "--device", "cpu", "--listen", self.addresses[number]]
        command += ["--state-dir", f"{self.folder}/{number}", *self.flags]
        daemon = self.daemons[number] = self._spawn(command, stdout=subprocess.PIPE, text=True)
        if not daemon.stdout.readline():
            raise RuntimeError(f"daemon {number} did not start")

    def stop(self, number: int) -> None:
        harness.stop(self.daemons.pop(number))

    def balance(self, *arguments: str) -> None:
        if self.balancer:
            self.balancer.terminate()
            self.balancer.wait()
        with self.log.open("w") as log:
            balancer = self.balancer = self._spawn(
                [BALANCER, "--listen", self.address, *arguments], stderr=log
            )
        wait_until(lambda: balancer.poll() is not None or self.reaches(0), "the balancer listens")
        if balancer.returncode is not None:
            raise RuntimeError(f"the balancer did not start: {self.log.read_text()}")

    def reaches(self, number: int) -> bool:
        return self.call("GET", "/readyz", Tensord_Daemon=str(number)).status == 200

    def call(self, method: str, path: str, body: Any = None, **headers: str) -> Reply:
        return call(self.address, method, path, body, **headers)

    def holders(self, session: str, **headers: str) -> list[int]:
        """The running daemons that have the session, each asked without the balancer."""
        path = f"/v1/sessions/{session}"
        return [
            n for n in sorted(self.daemons) if call(self.addresses[n], "GET", path, **headers).status == 200
        ]
