"""Starting, idling, and the first call of a new program."""

import time

import numpy as np
from daemon import Daemon
from report import seconds_of

TEN_RESULTS = {
    "tanh(m) + 1": lambda m: np.tanh(m) + 1,
    "exp(-m * m)": lambda m: np.exp(-m * m),
    "log1p(abs(m))": lambda m: np.log1p(np.abs(m)),
    "sin(m) / 3": lambda m: np.sin(m) / 3,
    "m.T": lambda m: m.T,
    "sum(m, axis=0)": lambda m: m.sum(0),
    "max(m, axis=1)": lambda m: m.max(1),
    "softmax(m * 2)": lambda m: np.exp(2 * m) / np.exp(2 * m).sum(1, keepdims=True),
    "var(m, axis=1)": lambda m: m.var(1),
    "argmin(m, axis=1)": lambda m: m.argmin(1),
}


def first_call_seconds(daemon):
    daemon.store(m="random_normal([512, 512], 1)")
    names = [f"r{i}" for i in range(len(TEN_RESULTS))]
    lines = [f"{name} = {program}" for name, program in zip(names, TEN_RESULTS, strict=True)]
    seconds = seconds_of(lambda: daemon.run(lines, store=names))
    m = daemon.fetch("m").astype(np.float64)
    for name, reference in zip(names, TEN_RESULTS.values(), strict=True):
        np.testing.assert_allclose(daemon.fetch(name), reference(m), rtol=1e-4, atol=1e-4)
    return seconds


def run(options, report):
    start = time.perf_counter()
    with Daemon(options, cache="new-kernels") as daemon:
        report.figure("ready after", time.perf_counter() - start, "s", at_most=2)
        report.figure("a new program of 10 results, first call", first_call_seconds(daemon), "s", at_most=0.5)
    with Daemon(options, cache="new-kernels") as daemon:
        report.figure("the same after a restart", first_call_seconds(daemon) * 1000, "ms", at_most=20)
        before, idle_seconds = daemon.cpu_seconds(), 3
        time.sleep(idle_seconds)
        report.figure("idle", (daemon.cpu_seconds() - before) / idle_seconds * 100, "% core", at_most=1)
