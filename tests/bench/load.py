"""Load from wrk, while one more connection checks replies."""

import json
import os
import resource
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from daemon import Client


@dataclass
class Workload:
    path: str
    bodies: list
    check: Callable  # of a body's number and its reply

    media = "application/json"
    share_of_cores = 1 / 4  # for wrk

    def encode(self, body) -> bytes:
        return json.dumps(body, separators=(",", ":")).encode()

    def decode(self, reply: bytes):
        return json.loads(reply)


def apply_load(options, address, workload, connections=256, seconds=None):
    """Returns rate, median_us, p99_us, most_us and the sampled replies' mean batch."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    file, bodies = options.folder / "bodies", [workload.encode(body) for body in workload.bodies]
    file.write_bytes(b"".join(b"%d\n%b" % (len(body), body) for body in bodies))
    client = Client(address)
    batches = []

    def sample():
        number = len(batches) % len(workload.bodies)
        workload.check(number, workload.decode(client.request("POST", workload.path, bodies[number])))
        batches.append(int(client.headers.get("Tensord-Batch-Size", 1)))

    sample()  # compiles what is needed
    threads = min(connections, max(int(len(os.sched_getaffinity(0)) * workload.share_of_cores), 1))
    flags = [f"-t{threads}", f"-c{connections}", f"-d{seconds or options.seconds}", "--timeout", "60"]
    script = ["-s", Path(__file__).with_name("load.lua")]
    wrk = subprocess.Popen(
        ["wrk", *flags, *script, f"http://{address}{workload.path}", "--", file, workload.media],
        stdout=subprocess.PIPE,
    )
    while wrk.poll() is None:
        time.sleep(0.02 if connections > 1 else 0.5)
        sample()
    result = json.loads(wrk.stdout.read().splitlines()[-1])
    assert not result["errors"], f"{result['errors']} requests to {workload.path} failed"
    return {**result, "batch": statistics.mean(batches[1:])}
