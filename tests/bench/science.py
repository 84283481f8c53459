"""Linear algebra, FFTs and statistics: beside CuPy in process on a GPU, and smaller, beside NumPy, on a CPU.

Ours is timed as trials.py describes. The rival's time is the clock's, until the device has finished. Short
work is called a few times in a row, which hides what Python takes to launch it. Each result is compared with
the rival's, whole.
"""

import importlib.util
import re

import our_side
import pca
import science_rows
from daemon import Daemon
from report import seconds_of, settled_median
from trials import EMPTY, chosen, prepare, print_line, time_ours

TOLERANCES = {"float32": 1e-4, "complex64": 1e-4, "float64": 1e-10, "complex128": 1e-10}
SHORT_SECONDS, CALLS_IN_A_ROW = 0.005, 4
LONG_SECONDS = 1  # of which one timing will do


class Rival:
    def __init__(self, on_gpu):
        self.name = "CuPy" if on_gpu else "NumPy"
        self.xp = importlib.import_module(self.name.lower())
        self.finish = self.xp.cuda.runtime.deviceSynchronize if on_gpu else lambda: None

    def download(self, client, names):
        return {name: self.xp.asarray(client.fetch(name)) for name in names}

    def seconds(self, action):
        def timed(calls):
            return seconds_of(lambda: ([action() for _ in range(calls)], self.finish())) / calls

        if (first := timed(1)) > LONG_SECONDS:
            return first
        calls = CALLS_IN_A_ROW if first < SHORT_SECONDS else 1
        return settled_median(lambda: timed(calls))

    def faults(self, row, ours, theirs):
        """Says how each of our results differs from the rival's, if it does."""
        for name in row.results:
            if ours[name].shape != theirs[name].shape:
                yield f"{name} has the shape {ours[name].shape}, not {theirs[name].shape}"
                return
        for formula in row.compared:
            got, wanted = (eval(formula, {"xp": self.xp} | side) for side in (ours, theirs))
            error = float(self.xp.linalg.norm((got - wanted).ravel()) / self.xp.linalg.norm(wanted.ravel()))
            if not error <= (most := row.tolerance or TOLERANCES.get(got.dtype.name, 0)):
                yield f"{formula} has an error of {error:.2g}, above {most:g}"

    def measure(self, client, trial):
        row, code = trial.row, compile(trial.row.rival, trial.row.name, "exec")
        data = self.download(client, row.data)
        theirs = {"xp": self.xp} | data
        exec(code, theirs)
        trial.faults += self.faults(row, data | self.download(client, row.results), theirs)
        trial.rivals[self.name] = self.seconds(lambda: exec(code, theirs))


def run(options, report):
    on_gpu = options.on_gpu
    if on_gpu and not options.quick and not importlib.util.find_spec("cupy"):
        print("The section is skipped: it needs CuPy.")
        return
    rows = chosen(options, science_rows.rows(lambda gpu, cpu: gpu if on_gpu else cpu))
    rival, ratios = None if options.quick else Rival(on_gpu), {}
    print_line("ms", ["tensord", rival.name, "ratio"] if rival else ["tensord"])
    with Daemon(options, flags=["--max-queue-wait", "0"]) as daemon:
        prepare(daemon, False, EMPTY)
        for row in rows:
            trial = prepare(daemon, False, row)
            with trial.noting_faults(), our_side.connect(daemon, row) as client:
                if not trial.faults:
                    time_ours(daemon, trial, spin=on_gpu)
                if rival and not trial.faults:
                    rival.measure(client, trial)
                cells = [
                    f"{seconds * 1000:.4f}" for seconds in (trial.seconds, *trial.rivals.values()) if seconds
                ]
                print_line(row.name, [*cells, f"{trial.ratio:.2f}"] if trial.ratio else cells)
                if options.profile and trial.seconds:
                    our_side.print_profile(client, row)
                client.request("DELETE", client.session)
            if trial.faults:
                report.failure(row.name, "; ".join(trial.faults))
            elif trial.ratio:
                ratios[row] = trial.ratio
    for row, ratio in ratios.items():
        if target := row.on_gpu if on_gpu else row.on_cpu:
            report.figure(f"{row.name}, over {rival.name}", ratio, "times", at_most=target)
    if re.search(options.rows, "PCA") and not options.quick:
        pca.run(options, report)
