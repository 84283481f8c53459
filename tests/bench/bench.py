"""Benchmarks tensord through HTTP, beside its rivals, and reports each figure against its target.

Every sampled reply is checked, and a wrong one fails the run. A missed target does not.
"""

import argparse
import importlib.util
import sys
import tempfile
from pathlib import Path

import cpu_kernels
import gpu_kernels
import imported
import loops
import models
import networks
import overload
import scaling
import science
import serving
import startup
import traffic
import transfer
import wide
from daemon import Daemon
from report import Report

SECTIONS = {
    "startup": startup.run,
    "serving": serving.run,
    "traffic": traffic.run,
    "loops": loops.run,
    "overload": overload.run,
    "transfer": transfer.run,
    "kernels": gpu_kernels.run,
    "wide": wide.run,
    "networks": networks.run,
    "science": science.run,
    "cpu": cpu_kernels.run,
    "models": models.run,
    "onnx": imported.run,
    "scaling": scaling.run,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"some of: {' '.join(SECTIONS)} (default: all)")
    parser.add_argument("--daemon", default=Path(__file__).parents[2] / "build/bin/tensord")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seconds", type=int, default=3, help="of each load")
    parser.add_argument(
        "--no-rivals",
        action="store_true",
        help="leave out the Python server, torch.compile and the rivals of traffic and loops",
    )
    parser.add_argument("--kernel-cache", type=Path, help="a folder that keeps compiled kernels between runs")
    rows = parser.add_argument_group(
        "the sections wide, networks and science, and but for --quick and --profile, traffic and onnx"
    )
    rows.add_argument("--rows", default="", help="only those whose name matches this regular expression")
    rows.add_argument("--quick", action="store_true", help="time tensord alone, and check nothing")
    rows.add_argument("--profile", action="store_true", help="print the time of each step of a row's plan")
    rows.add_argument("--shrink", type=int, help="divide large extents by this (default: 1, or 16 on a CPU)")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}")
    missing = [name for name in ("torch", "aiohttp", "uvloop") if not importlib.util.find_spec(name)]
    options.rivals = not options.no_rivals and not missing

    with tempfile.TemporaryDirectory() as folder:
        options.folder = Path(folder)
        options.kernel_cache = options.kernel_cache or options.folder / "kernels"
        with Daemon(options) as daemon:
            device = daemon.json("GET", "/v1/info")["device"]
        options.on_gpu = device["kind"] == "cuda"
        options.shrink = options.shrink or (1 if options.on_gpu else 16)
        print(f"Device: {device['kind']} ({device['name']})")
        if missing and not options.quick:
            print(f"For every comparison, install {', '.join(missing)}")
        report = Report()
        for name in options.sections or SECTIONS:
            print(f"\n## {name}", flush=True)
            SECTIONS[name](options, report)
    if report.failures:
        sys.exit(f"Failed: {', '.join(report.failures)}")


if __name__ == "__main__":
    main()
