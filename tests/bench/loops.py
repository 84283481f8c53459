"""Loops that run in one request: many cheap rounds, a test of a tensor in each round, and their planning."""

import os
import statistics
from argparse import Namespace

import numpy as np
from daemon import Daemon
from report import Report, median_seconds, settled_median

HEAT = """
for _ in range(steps):
    u[1:-1, 1:-1] += 0.2 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1])
"""
FADING = """
x = ones(16)
rounds = 0
while sum(x) > least:
    x = x * 0.999
    rounds += 1
rounds
"""
COUNTING = """
x = zeros(256)
for i in range({rounds}):
    x = x + sin(x + i)
x[0] == x[-1]
"""


def heat_flow(u):
    return 0.2 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1])


def jax_seconds(start: np.ndarray, steps: int) -> float:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    solve = jax.jit(lambda u: jax.lax.fori_loop(0, steps, lambda _, v: v.at[1:-1, 1:-1].add(heat_flow(v)), u))
    on_device = jax.device_put(start)
    return median_seconds(lambda: solve(on_device).block_until_ready(), 9)


def heat(options: Namespace, report: Report) -> None:
    steps = 1000 // options.shrink
    body = {"program": HEAT, "inputs": {"u": "start", "steps": steps}, "store": {"u": "end"}}
    with Daemon(options) as daemon:
        daemon.store(start="random_uniform([256, 256], 1)")
        seconds = settled_median(lambda: daemon.timed_post(f"{daemon.session}/run", body)[0])
        start, end = daemon.fetch("start"), daemon.fetch("end")
    wanted = start.copy()
    for _ in range(steps):
        wanted[1:-1, 1:-1] += heat_flow(wanted)
    np.testing.assert_allclose(end, wanted, atol=1e-5)
    report.figure(f"{steps:,} steps of heat on 256 x 256", seconds * 1000, "ms")
    if options.rivals and options.on_gpu:
        rival = jax_seconds(start, steps)
        report.figure("  JAX's fori_loop", rival * 1000, "ms")
        report.figure("  tensord over it", seconds / rival, "times", at_most=1)


def fading(options: Namespace, report: Report) -> None:
    rounds = 5000
    body = {"program": FADING, "inputs": {"least": 16 * 0.999 ** (rounds - 0.5)}}
    with Daemon(options) as daemon:
        calls = [daemon.timed_post(f"{daemon.session}/run", body) for _ in range(5)]
    assert all(reply["result"]["data"] == rounds for _, reply in calls), calls
    seconds = statistics.median(seconds for seconds, _ in calls)
    report.figure("a round of a while that tests a tensor", seconds / rounds * 1e6, "us", at_most=25)


def plans_made(daemon: Daemon) -> int:
    lines = daemon.request("GET", "/metrics").decode().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("tensord_plan_cache_misses_total"))


def planning(options: Namespace, report: Report) -> None:
    plans = []
    for rounds in 200, 20_000:
        with Daemon(options, cache=f"no-kernels-for-{rounds}") as daemon:
            body = {"program": COUNTING.format(rounds=rounds)}
            before = plans_made(daemon)
            (first, reply), (second, _) = (daemon.timed_post(f"{daemon.session}/run", body) for _ in range(2))
            plans.append(plans_made(daemon) - before)
        assert reply["result"]["data"] is True, reply
        report.figure(
            f"a loop of {rounds:,} rounds: the first call, beyond a second", (first - second) * 1000, "ms"
        )
    report.figure(f"  plans made for the longer, against {plans[0]}", plans[1], "", at_most=plans[0])


def run(options: Namespace, report: Report) -> None:
    for row in heat, fading, planning:
        row(options, report)
