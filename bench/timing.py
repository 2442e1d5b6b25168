"""Runs and times the commands that the benchmarks compare."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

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


def run(folder: Path, backend: str = "local") -> Timing:
    return compatgrid(folder, "run", "--backend", backend, "-j", 2)


def two_at_a_time(commands: Sequence[Sequence[Sequence[object]]], folder: Path) -> float:
    began = time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda steps: [timed(step, folder) for step in steps], commands))
    return time.perf_counter() - began


def tox(folder: Path, *flags: str, **env: object) -> float:
    return timed(
        [TOOLS / "tox", "-p", 2, *flags], folder, UV_CACHE_DIR=folder.with_name(f"{folder.name}-uv"), **env
    ).seconds


def print_ratios(rows: Sequence[tuple[str, float, str, float]], floor: float) -> None:
    """Each row is a situation, our seconds, a peer, and its seconds."""
    table = [(situation, ours, ours / floor, name, theirs, theirs / ours) for situation, ours, name, theirs in rows]
    headers = ("Situation", "Seconds", "Times the floor", "Peer", "Its seconds", "Times as fast")
    print(tabulate(table, headers, "github", floatfmt=".2f"), f"\nThe floor: {floor:.1f} s.", sep="\n", flush=True)
