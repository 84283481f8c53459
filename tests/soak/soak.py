"""Runs a daemon on loopback at its limits, under a seeded mix of good and bad requests from several
tenants. Fails on a wrong answer, a 500, an unclean exit, or memory that grows or does not come back."""

import argparse
import asyncio
import collections
import contextlib
import itertools
import random
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from connection import PATIENCE_SECONDS, Connection, Refused, check, outcomes, overloads
from scenarios import BALLAST_BYTES, BALLAST_SLOTS, HOST_MEMORY_LIMIT, SCENARIOS, Client, Tenant

MIB = 1 << 20
TENANTS = 4
MEMORY_LIMIT = TENANTS * BALLAST_SLOTS * BALLAST_BYTES // 4
WARM_UP_SECONDS = 20  # at the least; a shorter run cannot tell growth from filling caches
ALLOWED_GROWTH = 8 * MIB

Sample = collections.namedtuple("Sample", "at resident heap device host")


@contextlib.contextmanager
def running_daemon(options, tenants):
    with tempfile.TemporaryDirectory(prefix="tensord-soak-") as folder:
        keys = Path(folder, "keys")
        keys.write_text("".join(f"{tenant.name}:{tenant.key}\n" for tenant in tenants))
        keys.chmod(0o600)
        command = [options.daemon, "--listen=127.0.0.1:0", f"--device={options.device}"]
        command += [f"--keys-file={keys}", f"--state-dir={folder}/state", f"--memory-limit={MEMORY_LIMIT}"]
        longest_queue = max(options.connections // TENANTS // 8, 1)
        command += [f"--host-memory-limit={HOST_MEMORY_LIMIT}", f"--max-queue={longest_queue}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as daemon:
            try:
                greeting = daemon.stdout.readline()
                check("listening" in greeting, "the daemon did not start")
                print(daemon.stdout.readline(), end="", flush=True)
                yield daemon.pid, int(greeting.rsplit(":", 1)[1])
                daemon.terminate()
                check(daemon.wait(PATIENCE_SECONDS) == 0, f"the daemon's exit status was {daemon.returncode}")
            finally:
                daemon.kill()


class Soak:
    def __init__(self, options, tenants, pid, port):
        self.options, self.tenants, self.pid = options, tenants, pid
        self.links = [Connection(port, tenant.key) for tenant in tenants]
        self.clients = [
            Client(port, tenants[number % TENANTS], number, options.seed)
            for number in range(options.connections)
        ]
        self.completed = collections.Counter()
        self.samples = []
        self.began = time.monotonic()

    def elapsed(self):
        return time.monotonic() - self.began

    async def sample(self):
        text = (await self.links[0].call("GET /metrics")).decode()
        check('status="500"' not in text, "the daemon counted a 500")  # even for a client that had gone
        metrics = dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
        device, host = (int(metrics[f"tensord_{kind}_memory_used_bytes"]) for kind in ("device", "host"))
        check(device <= MEMORY_LIMIT, f"{device} bytes are in use, past the limit")
        heap = int(metrics["tensord_heap_used_bytes"])
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return Sample(self.elapsed(), pages * resource.getpagesize(), heap, device, host)

    async def watch(self):
        while self.elapsed() < self.options.seconds:
            self.samples.append(await self.sample())
            await asyncio.sleep(0.5)

    async def keep_busy(self, client):
        dice = random.Random(f"{self.options.seed} {client.name}")
        scenarios, weights = list(SCENARIOS), list(itertools.accumulate(SCENARIOS.values()))
        while self.elapsed() < self.options.seconds:
            (scenario,) = dice.choices(scenarios, cum_weights=weights)
            with contextlib.suppress(Refused):
                await scenario(client)
                self.completed[scenario.__name__] += 1

    async def await_return_to(self, idle):
        """Requests whose clients hung up may still be ending."""
        give_up_at = self.elapsed() + 30
        while (now := await self.sample()).device != idle.device or now.host != idle.host:
            check(self.elapsed() < give_up_at, f"memory did not come back: {idle}, then {now}")
            await asyncio.sleep(0.05)
        print(f"with the sessions deleted: device {now.device} and host {now.host} bytes, as at the start")

    async def run(self):
        idle = await self.sample()
        for tenant, link in zip(self.tenants, self.links, strict=True):
            await tenant.move_in(link)
        for client in self.clients:
            await client.open()
        self.began = time.monotonic()
        await asyncio.gather(self.watch(), *map(self.keep_busy, self.clients))
        for tenant, link in zip(self.tenants, self.links, strict=True):
            link.close()  # it may have been idle for longer than the daemon allows
            await tenant.move_out(link)
        await self.await_return_to(idle)
        for connection in self.clients + self.links:
            connection.close()

    def report(self):
        for title, counts in (
            ("outcomes", outcomes),
            ("overloads", overloads),
            ("scenarios completed", self.completed),
        ):
            print(f"{title}:", *(f"{count:>12,}  {name}" for name, count in sorted(counts.items())), sep="\n")
        for kind in "device", "host", "heap", "resident":
            used = [getattr(sample, kind) / MIB for sample in self.samples] or [0]
            print(f"{kind} memory: median {statistics.median(used):.1f} MiB, peak {max(used):.1f} MiB")

    def median_between(self, kind, start, end):
        seconds = self.options.seconds
        return statistics.median(getattr(s, kind) for s in self.samples if start <= s.at / seconds <= end)

    def judge_flatness(self, kind):
        tenths = (self.median_between(kind, tenth / 10, (tenth + 1) / 10) for tenth in range(10))
        print(f"{kind} MiB in each tenth of the run:", *(f"{size / MIB:.1f}" for size in tenths))
        early, late = self.median_between(kind, 0.3, 0.5), self.median_between(kind, 0.8, 1)
        print(f"{kind} memory: {early / MIB:.1f} MiB after warming up, {late / MIB:.1f} MiB at the end")
        check(late - early <= ALLOWED_GROWTH, f"{kind} memory is not flat")

    def judge(self):
        check(outcomes["507 out_of_memory"], "the load never met the memory limit")
        check(outcomes["503 overloaded"], "the load never drew a 503")
        if self.options.seconds * 0.3 < WARM_UP_SECONDS:
            print("too short a run to judge resident memory, or to be sure of every scenario")
            return
        missing = [scenario.__name__ for scenario in SCENARIOS if not self.completed[scenario.__name__]]
        check(not missing, f"never completed: {missing}")
        self.judge_flatness("heap")
        self.judge_flatness("resident")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("daemon", help="the tensord executable")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--connections", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    print(f"{options.connections} connections for {options.seconds:g} s, seed {options.seed}")
    tenants = [Tenant(number, options.seed) for number in range(TENANTS)]
    with running_daemon(options, tenants) as (pid, port):
        soak = Soak(options, tenants, pid, port)
        try:
            asyncio.run(soak.run())
        finally:
            soak.report()
    soak.judge()
    print("passed")


if __name__ == "__main__":
    main()
