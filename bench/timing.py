"""Runs and times the commands that the benchmarks compare."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from tabulate import tabulate

TOOLS = Path(sys.executable).parent
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak: int  # bytes resident in the process itself, without its children
    output: str


def timed(command: Sequence[object], folder: Path, **env: object) -> Timing:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began, peak = time.perf_counter(), 0
        given = ENV | {name: str(value) for name, value in env.items()}
        process = subprocess.Popen(list(map(str, command)), cwd=folder, env=given, stdout=output, stderr=errors)
        while process.poll() is None:
            with suppress(OSError, IndexError):
                peak = 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0])
            time.sleep(0.01)
        seconds = time.perf_counter() - began
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{command} failed:\n{output.read()[-2000:]}{errors.read()[-2000:]}")
        return Timing(seconds, peak, output.read())


def cache_of(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}-cache")


def compatgrid(folder: Path, *arguments: object) -> Timing:
    return timed([TOOLS / "compatgrid", *arguments], folder, COMPATGRID_CACHE=cache_of(folder))


def forget(folder: Path, *, but_pythons: bool = False) -> None:
    """Removes all that either tool has kept for this project."""
    parts = [path for path in cache_of(folder).glob("v1/*") if not path.name.startswith("runtime")]
    for kept in (*(parts if but_pythons else [cache_of(folder)]), folder / "results", folder / ".tox"):
        shutil.rmtree(kept, ignore_errors=True)


def run(folder: Path, backend: str = "local") -> Timing:
    os.sync()  # no run pays for writing out the files of the one before it
    return compatgrid(folder, "run", "--backend", backend, "-j", 2)


def two_at_a_time(commands: Sequence[Sequence[Sequence[object]]], folder: Path) -> float:
    os.sync()
    began = time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda steps: [timed(step, folder) for step in steps], commands))
    return time.perf_counter() - began


def tox(folder: Path, *flags: str, **env: object) -> float:
    os.sync()
    return timed([TOOLS / "tox", "-p", 2, *flags], folder, UV_CACHE_DIR=cache_of(folder), **env).seconds


def print_ratios(rounds: Sequence[Mapping[str, float]], peers: Mapping[str, str]) -> None:
    """Each round has the seconds of the `floor`, of each situation in `peers`, and of the peer that it names.

    A machine's speed drifts, so a ratio is taken within each round, and the table has the median of those.
    """
    table = []
    for ours, theirs in peers.items():
        ratios = sorted(one[theirs] / one[ours] for one in rounds)
        seconds, peer = (median(one[name] for one in rounds) for name in (ours, theirs))
        above_floor = median(one[ours] / one["floor"] for one in rounds)
        table.append((ours, seconds, above_floor, peer, median(ratios), f"{ratios[0]:.2f} to {ratios[-1]:.2f}"))
    headers = ("Situation", "Seconds", "Times the floor", "tox-uv's seconds", "Times as fast", "Range")
    print(tabulate(table, headers, "github", floatfmt=".2f"))
    print(f"\nThe floor: {median(one['floor'] for one in rounds):.1f} s. Rounds: {len(rounds)}.", flush=True)
