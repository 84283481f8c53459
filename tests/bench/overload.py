"""Rising overload: the latency of the requests that are admitted, beside that of the refusals."""

import asyncio
import json
import re
import resource
import statistics
import time

from daemon import SESSION, Daemon
from report import median_seconds

REQUEST_SECONDS = 0.02  # of the device, about
CLIENTS = (16, 256, 1024)  # the first stays within what the queue takes
FULL_SECONDS = 2.5  # for each of the others, which keep the queue full
ARRIVAL_SECONDS = 1.0  # over which new clients come
PROGRAM = "sum(sin(astype(arange({size}) % 1024, 'float32') + x) ** 2)"


def sized_request(daemon):
    """A body that takes about REQUEST_SECONDS on this device, and the reply that it must get."""
    size = 1 << 18
    for _ in range(5):  # on a GPU, the first tries are mostly overhead
        body = {"program": PROGRAM.format(size=size), "inputs": {"x": [1]}, "batch": False}
        seconds = median_seconds(lambda body=body: daemon.run(**body), repeats=3, warm_ups=1)
        if seconds > REQUEST_SECONDS / 1.5:
            break
        size = int(size * REQUEST_SECONDS / seconds)
    return json.dumps(body).encode(), daemon.run(**body)


class Crowd:
    """Clients that each keep one request open. Each reply is noted as when it was asked for, and its time."""

    def __init__(self, address, body, wanted):
        self.host, self.port = address.rsplit(":", 1)
        head = f"POST {SESSION}/run HTTP/1.1\r\nHost: {address}\r\nContent-Length: {len(body)}\r\n\r\n"
        self.request, self.wanted = head.encode() + body, wanted
        self.replies = {200: [], 503: []}
        self.is_leaving = False

    async def keep_asking(self, delay):
        await asyncio.sleep(delay)
        reader, writer = await asyncio.open_connection(self.host, self.port)
        while not self.is_leaving:
            asked_at = time.perf_counter()
            writer.write(self.request)
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().splitlines()
            headers = dict(line.split(": ", 1) for line in lines)
            reply = json.loads(await reader.readexactly(int(headers["Content-Length"])))
            status = int(first.split()[1])
            self.replies[status].append((asked_at, time.perf_counter() - asked_at))
            if status == 200:
                assert reply == self.wanted, reply
            else:
                assert reply["code"] == "overloaded", reply
                await asyncio.sleep(int(headers["Retry-After"]))
        writer.close()

    async def rise(self):
        """Returns for each level when its last client had come, and when it ended."""
        levels, clients = [], []
        async with asyncio.TaskGroup() as group:
            for level, count in enumerate(CLIENTS):
                began_at = time.perf_counter()
                for nth in range(len(clients), count):
                    clients.append(group.create_task(self.keep_asking(ARRIVAL_SECONDS * nth / count)))
                await asyncio.sleep(ARRIVAL_SECONDS + (FULL_SECONDS if level else 0.5))
                levels.append((began_at + ARRIVAL_SECONDS, time.perf_counter()))
            self.is_leaving = True
        return levels

    def milliseconds(self, status, start, end):
        return [seconds * 1000 for asked_at, seconds in self.replies[status] if start <= asked_at < end]


def run(options, report):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with Daemon(options) as daemon:
        body, wanted = sized_request(daemon)
        alone = median_seconds(lambda: daemon.request("POST", f"{SESSION}/run", body), repeats=5, warm_ups=0)
        crowd = Crowd(daemon.address, body, wanted)
        levels = asyncio.run(crowd.rise())
        metrics = daemon.request("GET", "/metrics").decode()
    report.figure("one client", alone * 1000, "ms")
    medians = []
    for count, level in zip(CLIENTS, levels, strict=True):
        admitted, refused = crowd.milliseconds(200, *level), crowd.milliseconds(503, *level)
        medians.append(statistics.median(admitted))
        report.figure(f"{count:,} clients: admitted", len(admitted), "")
        report.figure("  their median", medians[-1], "ms")
        report.figure("  their slowest", max(admitted), "ms")
        report.figure("  refused with 503", len(refused), "")
        if refused:
            report.figure("  their median", statistics.median(refused), "ms")
            report.figure("  their slowest", max(refused), "ms")
    growth = f"admitted median, {CLIENTS[-1]:,} clients over {CLIENTS[-2]:,}"
    report.figure(growth, medians[-1] / medians[-2], "times", at_most=1.5)
    if totals := re.findall(r'duration_seconds_(?:sum|count){.*status="503"} (.+)', metrics):
        seconds, count = map(float, totals)  # without this process's own wait for a core
        report.figure("a refusal's mean time within the daemon", seconds / count * 1000, "ms", at_most=5)
