"""Checks rows against PyTorch, and times them beside their rivals.

Every row is measured in one way. Both sides start from the same tensors on the device, and end with row-major
results there. Ours is the time of a whole request that stores them, less that of a request that adds 1 to one
number. A rival's is the time between CUDA events around a few calls in a row, which hides what Python takes
to launch them, or by the clock on a CPU. Each is a median. Nothing else runs meanwhile, and caches are warm.
torch.compile has its default mode and static shapes, and nobody uses TF32.

A row that is refused or wrong is reported, and fails the run at its end.
"""

import http.client
import importlib.util
import multiprocessing
import os
import re
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import our_side
from daemon import Daemon
from row import Row, uniform

EMPTY = Row("empty", "out = x + 1", "out = x + 1", x=uniform(1))
LEAST_SECONDS = 1e-6  # noise can make a difference of two times negative
CORES = len(os.sched_getaffinity(0))
FAULTS = (RuntimeError, AssertionError, OSError, http.client.HTTPException)  # which fail only their row


@dataclass
class Trial:
    row: Row
    has_data: bool = False
    types: dict = field(default_factory=dict)
    samples: dict = field(default_factory=dict)
    faults: list = field(default_factory=list)
    seconds: float | None = None
    rivals: dict = field(default_factory=dict)  # the seconds of each

    @property
    def ratio(self):
        return self.seconds / min(self.rivals.values()) if self.rivals and not self.faults else None

    @contextmanager
    def noting_faults(self):
        try:
            yield
        except FAULTS as error:
            self.faults.append(f"{type(error).__name__}: {str(error)[:400]}")


def prepare(daemon, checked, row):
    trial = Trial(row)
    with trial.noting_faults(), our_side.connect(daemon, row) as client:
        our_side.make_data(client, row)
        trial.has_data = True
        trial.types = our_side.run_once(client, row)
        if checked:
            trial.samples = {
                name: our_side.sample(client, name, t["shape"]) for name, t in trial.types.items()
            }
    return trial


def fill_compile_cache(row, device):
    import rival_side

    rival_side.fill_compile_cache(row, device)


class Rivals:
    def __init__(self, daemon, device, names):
        import rival_side  # only now, since importing torch takes longer than a quick run

        self.side, self.daemon, self.device, self.names = rival_side, daemon, device, names

    def download(self, row):
        with our_side.connect(self.daemon, row) as client:
            return self.side.download(client, row, self.device)

    def measure(self, trial):
        row, tensors = trial.row, self.download(trial.row)
        if not trial.faults:
            trial.faults += self.side.faults(row, trial.types, trial.samples, self.side.eager(row, tensors)())
        for name in self.names:
            trial.rivals[name] = self.side.seconds(self.side.RIVALS[name](row, tensors), self.device)


def time_ours(daemon, trial, spin):
    with our_side.connect(daemon, trial.row) as client:
        trial.seconds = max(our_side.seconds_beyond(client, trial.row, EMPTY, spin), LEAST_SECONDS)


def print_line(name, cells):
    print(f"{name:<28}" + "".join(f"{cell:>15}" for cell in cells), flush=True)


def measure(options, report, rows, names, on_cpu=False):
    """Times the rows beside the rivals of those names, a line for each, and returns their ratios by name."""
    if not rows:
        return {}
    device = "cuda" if options.on_gpu and not on_cpu else "cpu"
    checked = not options.quick and importlib.util.find_spec("torch") is not None
    names = names if checked else []
    with Daemon(options, "cpu" if on_cpu else None, flags=["--max-queue-wait", "0"]) as daemon:
        spawn = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(CORES, spawn) as compilers, ThreadPoolExecutor(CORES) as planners:
            for row in rows if "torch.compile" in names else []:
                compilers.submit(fill_compile_cache, row, device)  # a failure shows when the row is timed
            _, *trials = planners.map(partial(prepare, daemon, checked), [EMPTY, *rows])
            rivals = Rivals(daemon, device, names) if checked else None

        print_line("ms", ["tensord", *names, "over the best"] if rivals else ["tensord"])
        for trial in trials:
            if not trial.faults:
                with trial.noting_faults():
                    time_ours(daemon, trial, spin=device == "cuda")
            if rivals and trial.has_data:
                with trial.noting_faults():
                    rivals.measure(trial)
            times = [trial.seconds, *map(trial.rivals.get, names)]
            cells = [f"{seconds * 1000:.4f}" if seconds else "-" for seconds in times]
            print_line(trial.row.name, [*cells, f"{trial.ratio:.2f}"] if trial.ratio else cells)
            with trial.noting_faults(), our_side.connect(daemon, trial.row) as client:
                if options.profile and trial.seconds:
                    our_side.print_profile(client, trial.row)
                client.request("DELETE", client.session)
            if trial.faults:
                report.failure(trial.row.name, "; ".join(trial.faults))
    return {trial.row.name: trial.ratio for trial in trials if trial.ratio}


def shrinker(options):
    if options.shrink > 1:
        print(f"Large extents are divided by {options.shrink}.")
    return lambda extent: max(extent // options.shrink, 3)  # a stencil needs 3


def chosen(options, rows):
    return [row for row in rows if re.search(options.rows, row.name)]
