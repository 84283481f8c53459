"""Real traffic: texts of mixed lengths, many users of one decoder, and an index that grows as it is searched.

A rival is PyTorch in this process as a CUDA graph, with no HTTP. A row that is refused or wrong is reported,
and fails the run at its end.
"""

import multiprocessing
import re
import statistics
import threading
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import encoder
import numpy as np
from daemon import Client, Daemon
from decoder import BASE, Decoder
from growing_index import GrowingIndex
from load import apply_load
from report import Report
from trials import FAULTS

TEXT_LENGTHS, RIVAL_TEXTS = range(8, 129), 128
USERS, POSITIONS = 32, 512
INDEX_ROWS, APPEND_INTERVAL, SEARCHERS = 10_000_000, 0.005, 64


def has_rivals(options: Namespace) -> bool:
    return options.rivals and options.on_gpu


def texts(options: Namespace, report: Report) -> None:
    with Daemon(options) as daemon:
        lengths = np.random.default_rng(0).permutation(TEXT_LENGTHS).tolist()
        workload = encoder.Texts(encoder.install(daemon), lengths)
        connections = 256 // options.shrink
        apply_load(options, daemon.address, workload, connections, seconds=2)
        result = apply_load(options, daemon.address, workload, connections)
    workload.verify()
    report.figure(f"texts of 8 to 128 tokens, {connections} connections", result["rate"], "req/s")
    report.figure("  mean batch", result["batch"], "")
    if has_rivals(options):
        length = statistics.mean(TEXT_LENGTHS)
        rate = RIVAL_TEXTS / encoder.rival_seconds(workload.weights, RIVAL_TEXTS, length)
        report.figure(f"  PyTorch, a batch of {RIVAL_TEXTS} x {length}", rate, "req/s")
        report.figure("  tensord over it", result["rate"] / rate, "times", at_least=0.5)


def one_text(options: Namespace, report: Report) -> None:
    with Daemon(options) as daemon:
        workload = encoder.Texts(encoder.install(daemon), [32] * 4)
        ms = apply_load(options, daemon.address, workload, connections=1, seconds=1)["median_us"] / 1000
    workload.verify()
    report.figure("one text of 32 tokens: median", ms, "ms")
    if has_rivals(options):
        rival = encoder.rival_seconds(workload.weights, 1, 32) * 1000
        report.figure("  PyTorch", rival, "ms")
        report.figure("  tensord over it", ms / rival, "times", at_most=1.2)


def first_calls(options: Namespace, report: Report) -> None:
    with Daemon(options, cache="no-kernels-yet") as daemon:
        workload = encoder.Texts(encoder.install(daemon), list(TEXT_LENGTHS[:: options.shrink]))
        calls = [daemon.timed_post(workload.path, body) for body in workload.bodies]
    for number, (_, reply) in enumerate(calls):
        workload.check(number, reply)
    workload.verify()
    total = sum(seconds for seconds, _ in calls)
    report.figure(f"the first calls at {len(calls)} lengths, with no kernel cache", total, "s", at_most=1.5)


def user_of(address: str, number: int) -> Client:
    return Client(address, f"/v1/sessions/{BASE}:{number}")


def token_by_token(user: Client, tokens: list[int], count: int, spin: bool) -> Iterator[tuple[float, dict]]:
    for _ in range(count):
        yield user.timed_post(f"{user.session}/programs/step/run", {"inputs": {"ids": tokens[-1:]}}, spin)


def as_one_stream(user: Client, tokens: list[int], count: int) -> Iterator[tuple[float, dict]]:
    return user.timed_stream(
        f"{user.session}/programs/generate/run", {"inputs": {"ids": tokens, "count": count}}
    )


def generate(way: Callable, address: str, number: int, count: int, start, results) -> None:
    """One user, in a process of its own, so that no user waits for another's Python."""
    try:
        with user_of(address, number) as user:
            tokens, times = [number], []
            user.request("GET", user.session)  # to connect
            start.wait()
            began = time.monotonic()
            for seconds, reply in way(user, tokens, count):
                tokens.append(reply["token"]["data"])
                times.append(seconds)
            results.put((number, tokens, times, began, time.monotonic()))
    except Exception as error:
        start.abort()
        results.put(error)


def generate_together(way: Callable, address: str, users: int, count: int) -> list[tuple]:
    fork = multiprocessing.get_context("fork")
    start, results = fork.Barrier(users), fork.SimpleQueue()
    processes = [
        fork.Process(target=generate, args=(way, address, n, count, start, results)) for n in range(users)
    ]
    for process in processes:
        process.start()
    outcomes = [results.get() for _ in processes]
    for process in processes:
        process.join()
    if errors := [outcome for outcome in outcomes if isinstance(outcome, Exception)]:
        raise RuntimeError(errors[0])
    return sorted(outcomes)


def decode(options: Namespace, decoder: Decoder, users: int) -> list[tuple[float, float]]:
    """By requests and then as streams: a token's median seconds, and all users' tokens a second.

    Caches average POSITIONS meanwhile.
    """
    count, figures = 128 // options.shrink, []
    known = [POSITIONS - count // 2 + 7 * (n - users // 2) for n in range(users)]
    with Daemon(options) as daemon, ExitStack() as stack:
        decoder.install(daemon.address)
        clients = [stack.enter_context(user_of(daemon.address, n)) for n in range(users)]
        for way in partial(token_by_token, spin=options.on_gpu and users == 1), as_one_stream:
            for _ in "warming up", "timed":
                for client, length in zip(clients, known, strict=True):
                    decoder.admit(client, length)
                _, tokens, times, starts, ends = zip(
                    *generate_together(way, daemon.address, users, count), strict=True
                )
            figures.append((float(np.median(times)), users * count / (max(ends) - min(starts))))
            decoder.verify(clients[::8], tokens[::8], [length + count for length in known[::8]])
    return figures


def decoder_for(options: Namespace) -> Decoder:
    return Decoder() if options.shrink == 1 else Decoder(layers=2, heads=4, key_heads=2, words=1000)


def report_stream(report: Report, streamed: float, rate: float) -> None:
    report.figure("  as one streaming request for each user", streamed, "tok/s")
    report.figure("  that over a request for each token", streamed / rate, "times", at_least=1)


def one_user(options: Namespace, report: Report) -> None:
    decoder = decoder_for(options)
    (seconds, rate), (_, streamed) = decode(options, decoder, 1)
    report.figure(f"a decoder's token at about {POSITIONS} positions: median", seconds * 1000, "ms")
    if has_rivals(options):
        reading = decoder.reading_seconds()
        report.figure("  reading the weights", reading * 1000, "ms")
        report.figure("  tensord over that", seconds / reading, "times", at_most=1.9)
    report_stream(report, streamed, rate)


def many_users(options: Namespace, report: Report) -> None:
    decoder = decoder_for(options)
    (seconds, rate), (_, streamed) = decode(options, decoder, USERS)
    report.figure(f"{USERS} users of that decoder", rate, "tok/s")
    report.figure("  a token: median", seconds * 1000, "ms")
    if has_rivals(options):
        rival = USERS / decoder.rival_seconds(USERS, POSITIONS)
        report.figure("  PyTorch", rival, "tok/s")
        report.figure("  tensord over it", rate / rival, "times", at_least=0.7)
    report_stream(report, streamed, rate)


def appends(options: Namespace, report: Report) -> None:
    medians = []
    with Daemon(options) as daemon:
        for tenths, target in (1, None), (10, 0.2):
            rows = INDEX_ROWS // options.shrink**2 * tenths // 10
            index = GrowingIndex(daemon, rows)
            medians.append(statistics.median(index.append(options.on_gpu) for _ in range(1001)))
            index.verify()
            report.figure(f"appending a row to {rows:,}: median", medians[-1] * 1000, "ms", at_most=target)
    report.figure("  the larger over the smaller", medians[1] / medians[0], "times", at_most=1.5)


def keep_appending(index: GrowingIndex, finished: threading.Event) -> list[float]:
    times, due = [], time.monotonic() + 0.2  # by when the searches have begun
    while not finished.wait(due - time.monotonic()):
        times.append(index.append(spin=False))
        due += APPEND_INTERVAL
    return times


def growing(options: Namespace, report: Report) -> None:
    rows, finished = INDEX_ROWS // options.shrink**2, threading.Event()
    with Daemon(options) as daemon, ThreadPoolExecutor(1) as writer:
        GrowingIndex(daemon, rows).append(spin=False)  # compiles, yet leaves the next index as it was stored
        index = GrowingIndex(daemon, rows)
        searches = index.searches()
        apply_load(options, daemon.address, searches, SEARCHERS, seconds=1)
        still = apply_load(options, daemon.address, searches, SEARCHERS)
        appending = writer.submit(keep_appending, index, finished)
        try:
            busy = apply_load(options, daemon.address, searches, SEARCHERS)
        finally:
            finished.set()
        times = appending.result()
        index.verify()
    report.figure(f"searches of {rows:,} rows, {SEARCHERS} connections", still["rate"], "req/s")
    report.figure(f"  the same during {len(times)} appends", busy["rate"], "req/s")
    report.figure("  that over none", busy["rate"] / still["rate"], "times", at_least=0.9)
    delays = {
        "search": (busy["most_us"] - still["median_us"]) / 1000,
        "append": (max(times) - statistics.median(times)) * 1000,
    }
    for name, ms in delays.items():
        report.figure(f"  the slowest {name}, beyond the usual", ms, "ms", at_most=25)


def run(options: Namespace, report: Report) -> None:
    for row in texts, one_text, first_calls, one_user, many_users, appends, growing:
        try:
            if re.search(options.rows, row.__name__):
                row(options, report)
        except FAULTS as error:
            report.failure(row.__name__, f"{type(error).__name__}: {str(error)[:400]}")
