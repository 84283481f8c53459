"""Prints figures as they come, so that a run that is cut short still leaves them."""

import statistics
import time


class Report:
    def __init__(self):
        self.failures = []

    def failure(self, what, why):
        """The run goes on, and fails at its end."""
        self.failures.append(what)
        print(f"{what}: FAILED, {why}", flush=True)

    def figure(self, what, value, unit, *, at_least=None, at_most=None):
        verdict = ""
        if at_least is not None:
            verdict = f"target >= {at_least:g}: {'met' if value >= at_least else 'MISSED'}"
        if at_most is not None:
            verdict = f"target <= {at_most:g}: {'met' if value <= at_most else 'MISSED'}"
        shown = f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"
        print(f"{what:<58} {shown:>9} {unit:<6} {verdict}".rstrip(), flush=True)


def seconds_of(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def median_seconds(action, repeats, warm_ups=2):
    for _ in range(warm_ups):
        action()
    return statistics.median(seconds_of(action) for _ in range(repeats))


def settled_median(timed, calls=21, warm_ups=3):
    """Of calls that return their own seconds. Slow work gets as few as 3, after 1 to warm up."""

    def repeat(least, most, enough_seconds):
        times = []
        while len(times) < least or (len(times) < most and sum(times) < enough_seconds):
            times.append(timed())
        return times

    repeat(1, warm_ups, 0.02)
    return statistics.median(repeat(3, calls, 0.1))
