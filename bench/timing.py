"""Runs and times the commands that the benchmarks compare."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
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


def timed(command: Sequence[object], folder: Path, code: int = 0, /, **env: object) -> Timing:
    """Runs a command, and returns its time, peak memory and output. Exits unless it ends with this code."""
    words = [str(word) for word in command]
    variables = ENV | {name: str(value) for name, value in env.items()}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        peak = 0
        process = subprocess.Popen(words, cwd=folder, env=variables, stdout=output, stderr=errors)
        while process.poll() is None:
            peak = max(peak, _peak_memory(process.pid))
            time.sleep(0.01)
        seconds = time.perf_counter() - began
        output.seek(0)
        errors.seek(0)
        if process.returncode != code:
            sys.exit(f"{command} ended with {process.returncode}:\n{output.read()[-2000:]}{errors.read()[-2000:]}")
        return Timing(seconds, peak, output.read())


def _peak_memory(pid: int) -> int:
    """Returns the most bytes that the process has had resident so far, or 0 if it has ended."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return 0
    kilobytes = re.search(r"VmHWM:\s*(\d+)", status)
    if kilobytes is None:
        return 0
    return 1024 * int(kilobytes[1])


def cache_of(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}-cache")


def compatgrid(folder: Path, *arguments: object, code: int = 0) -> Timing:
    return timed([TOOLS / "compatgrid", *arguments], folder, code, COMPATGRID_CACHE=cache_of(folder))


def forget(folder: Path, *, but_pythons: bool = False) -> None:
    """Removes all that either tool has kept for this project."""
    cache = cache_of(folder)
    removed = [folder / "results", folder / ".tox"]
    if but_pythons:
        removed += [path for path in cache.glob("v1/*") if not path.name.startswith("runtime")]
    else:
        removed.append(cache)
    for path in removed:
        shutil.rmtree(path, ignore_errors=True)


def run(folder: Path, backend: str = "local", *flags: str, code: int = 0) -> Timing:
    os.sync()  # no run pays for writing out the files of the one before it
    return compatgrid(folder, "run", "--backend", backend, "-j", 2, *flags, code=code)


def two_at_a_time(jobs: Sequence[Sequence[Sequence[object]]], folder: Path) -> float:
    """Returns the seconds that the jobs take on two threads. A job is a list of commands, which run in order."""

    def run_job(commands: Sequence[Sequence[object]]) -> None:
        for command in commands:
            timed(command, folder)

    os.sync()
    began = time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run_job, jobs))
    return time.perf_counter() - began


def tox(folder: Path, *flags: str, **env: object) -> float:
    os.sync()
    return timed([TOOLS / "tox", "-p", 2, *flags], folder, UV_CACHE_DIR=cache_of(folder), **env).seconds


def failing_tox(folder: Path, *arguments: str, **env: object) -> Timing:
    os.sync()
    return timed([TOOLS / "tox", *arguments], folder, 1, UV_CACHE_DIR=cache_of(folder), **env)


def tox_until_failure(folder: Path, **env: object) -> float:
    """Returns the seconds until tox, running two environments at a time, says that one has failed. It is then ended."""
    variables = ENV | {name: str(value) for name, value in env.items()}
    variables |= {"UV_CACHE_DIR": str(cache_of(folder)), "PYTHONUNBUFFERED": "1"}
    os.sync()
    began = time.perf_counter()
    command = [str(TOOLS / "tox"), "-p", "2"]
    with subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or ():
            if re.search(r"\w+: FAIL", line):
                seconds = time.perf_counter() - began
                process.send_signal(signal.SIGINT)
                process.communicate()
                return seconds
    sys.exit("no environment of tox failed")


def print_ratios(rounds: Sequence[Mapping[str, float]], peers: Mapping[str, str]) -> None:
    """Prints a row for each situation in `peers`, against the peer that it names.

    Each round has the seconds of both, and of the `floor`, which is that of the whole grid.
    A machine's speed drifts, so a ratio is taken within each round, and the table has the median of those.
    """
    table = []
    for ours, theirs in peers.items():
        ratios = sorted(one[theirs] / one[ours] for one in rounds)
        seconds = median(one[ours] for one in rounds)
        peer = median(one[theirs] for one in rounds)
        above_floor = median(one[ours] / one["floor"] for one in rounds)
        table.append((ours, seconds, above_floor, peer, median(ratios), f"{ratios[0]:.2f} to {ratios[-1]:.2f}"))
    headers = ("Situation", "Seconds", "Times the floor", "tox-uv's seconds", "Times as fast", "Range")
    print(tabulate(table, headers, "github", floatfmt=".2f"))
    print(f"\nThe floor: {median(one['floor'] for one in rounds):.1f} s. Rounds: {len(rounds)}.", flush=True)
