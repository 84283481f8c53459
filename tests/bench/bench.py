"""Benchmarks tensord through HTTP, beside its rivals, and reports each figure against its target.

Every sampled reply is checked, and a wrong one ends the run. A missed target does not.
"""

import argparse
import importlib.util
import tempfile
from pathlib import Path

import cpu_kernels
import gpu_kernels
import models
import overload
import scaling
import serving
import startup
import transfer
from daemon import Daemon
from report import Report

SECTIONS = {
    "startup": startup.run,
    "serving": serving.run,
    "overload": overload.run,
    "transfer": transfer.run,
    "kernels": gpu_kernels.run,
    "cpu": cpu_kernels.run,
    "models": models.run,
    "scaling": scaling.run,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"some of: {' '.join(SECTIONS)} (default: all)")
    parser.add_argument("--daemon", default=Path(__file__).parents[2] / "build/bin/tensord")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seconds", type=int, default=3, help="of each load")
    parser.add_argument(
        "--no-rivals", action="store_true", help="leave out the Python server and torch.compile"
    )
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}")
    missing = [name for name in ("torch", "aiohttp", "uvloop") if not importlib.util.find_spec(name)]
    options.rivals = not options.no_rivals and not missing

    with tempfile.TemporaryDirectory() as folder:
        options.folder = Path(folder)
        with Daemon(options) as daemon:
            device = daemon.json("GET", "/v1/info")["device"]
        options.on_gpu = device["kind"] == "cuda"
        print(f"Device: {device['kind']} ({device['name']})")
        if missing:
            print(f"No comparison with PyTorch or the Python server: install {', '.join(missing)}")
        for name in options.sections or SECTIONS:
            print(f"\n## {name}", flush=True)
            SECTIONS[name](options, Report())


if __name__ == "__main__":
    main()
