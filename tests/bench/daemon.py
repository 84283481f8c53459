"""A tensord process with default flags, and a client for it or for the Python server."""

import http.client
import io
import json
import os
import re
import select
import subprocess
import time
from itertools import takewhile
from pathlib import Path

import numpy as np

SESSION = "/v1/sessions/bench"


class Client:
    def __init__(self, address, session=SESSION):
        self.address, self.session = address, session
        self.connection = http.client.HTTPConnection(address, timeout=300)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.connection.close()

    def request(self, method, path, body=None):
        """Returns the reply's bytes; its headers are then in `headers`."""
        self.connection.request(method, path, body)
        reply = self.connection.getresponse()
        data, self.headers = reply.read(), reply.headers
        if reply.status >= 300:
            raise RuntimeError(f"{method} {path}: {reply.status} {data[:400]!r}")
        return data

    def json(self, method, path, body=None):
        return json.loads(self.request(method, path, None if body is None else json.dumps(body).encode()))

    def run(self, program, **request):
        return self.json("POST", f"{self.session}/run", {"program": program, **request})

    def store(self, **programs):
        for name, program in programs.items():
            self.run(f"{name} = {program}", store=[name])

    def timed_post(self, path, body, spin=False):
        """The seconds from sending a request until its reply is there to read, and that reply.

        Python's work on HTTP, and waking from sleep, take longer than some kernels and vary more.
        So the request is written beforehand, and the wait may spin, unless the daemon needs every core.
        """
        text = json.dumps(body)
        head = f"POST {path} HTTP/1.1\r\nHost: {self.address}\r\nContent-Length: {len(text)}"
        request, peer = f"{head}\r\n\r\n{text}".encode(), self.connection.sock
        start = time.perf_counter()
        peer.sendall(request)
        while not select.select([peer], [], [], 0 if spin else None)[0]:
            pass
        seconds = time.perf_counter() - start
        with peer.makefile("rb") as reply:
            head = b"".join(takewhile(bytes.strip, reply))
            length = re.search(rb"Content-Length: (\d+)", head)
            data = reply.read(int(length[1])) if length else b""
        if not head.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(f"POST {path}: {head[:12]!r} {data[:400]!r}")
        return seconds, json.loads(data)

    def timed_stream(self, path, body):
        """Each bundle that is yielded, with the seconds since the one before."""
        last = time.perf_counter()
        self.connection.request("POST", path, json.dumps(body).encode())
        for line in self.connection.getresponse():
            now, message = time.perf_counter(), json.loads(line)
            if "yield" in message:
                yield now - last, message["yield"]
            elif "done" not in message:
                raise RuntimeError(f"POST {path}: {line[:400]!r}")
            last = now

    def time_storing(self, program, store=("out",), spin=True):
        seconds, reply = self.timed_post(f"{self.session}/run", {"program": program, "store": store}, spin)
        assert set(reply) == set(store), f"{program}: {reply}"
        return seconds

    def fetch(self, program):
        return np.load(io.BytesIO(self.request("POST", f"{self.session}/run?format=npy", program.encode())))


class Daemon(Client):
    def __init__(self, options, device=None, cache=None, flags=()):
        """`cache` names a new kernel cache, in place of the run's."""
        flags = ["--listen", "127.0.0.1:0", "--device", device or options.device, *flags]
        self.process = subprocess.Popen(
            [
                options.daemon,
                *flags,
                "--kernel-cache",
                options.folder / cache if cache else options.kernel_cache,
            ],
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, "CUDA_CACHE_DISABLE": "1"},  # the driver's own cache would hide compiles
        )
        super().__init__(self.process.stdout.readline().split("//")[1].strip())
        self.request("PUT", SESSION)

    def __exit__(self, *error):
        super().__exit__()
        self.process.terminate()
        assert self.process.wait() == 0, f"the daemon ended with status {self.process.returncode}"

    def memory(self, field="VmRSS"):
        """In MiB. VmHWM is the peak."""
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024

    def reset_peak_memory(self):
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
