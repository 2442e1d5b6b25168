"""Times compatgrid and its peers on one grid, in one go, and prints the ratios. docs/performance.md has the method."""

import argparse
import json
import os
import re
import shutil
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import grid
from tabulate import tabulate

TOOLS = Path(sys.executable).parent
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
SAMPLE = 4  # cells that get a Dockerfile each; their time is scaled to the whole grid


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


def compatgrid(folder: Path, *arguments: object, cache: Path | None = None) -> Timing:
    return timed([TOOLS / "compatgrid", *arguments], folder, COMPATGRID_CACHE=cache or folder / "cache")


def run(folder: Path, backend: str = "local") -> Timing:
    return compatgrid(folder, "run", "--backend", backend, "-j", 2)


def with_packages_downloaded(folder: Path, backend: str) -> Timing:
    """An empty script fetches everything and imports nothing, so no bytecode is made."""
    grid.write_matrix(folder, "")
    run(folder, backend)
    grid.write_matrix(folder, grid.SCRIPT.read_text())
    return run(folder, backend)


def best_of(count: int, *arguments: object, folder: Path) -> float:
    return min(compatgrid(folder, *arguments).seconds for _ in range(count))


def two_at_a_time(commands: Sequence[Sequence[Sequence[object]]], folder: Path) -> float:
    began = time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda steps: [timed(step, folder) for step in steps], commands))
    return time.perf_counter() - began


def dockerfile_per_cell(root: Path, ours: Path) -> float:
    notes = (json.loads(path.read_text())[0] for path in (ours / "cache/v1/images").iterdir())
    runtime = next(tag for tag in notes if "/runtime:" in tag)
    (root / "Dockerfile").write_text(
        f"FROM {runtime}\nUSER root\nWORKDIR /work\nRUN /opt/runtime/bin/python -m ensurepip\n"
    )
    tags = [f"compatgrid-bench:{n}" for n in range(SAMPLE + 1)]
    subprocess.run(
        ["docker", "build", "-qt", tags[-1], "-"],
        input=(root / "Dockerfile").read_bytes(),
        capture_output=True,
        check=True,
    )
    cells = json.loads(compatgrid(ours, "run", "--backend", "docker", "--json").output)["cells"]
    steps = []
    for n, cell in enumerate(cells[:: len(cells) // SAMPLE]):
        lock = "\n".join(f"{name}=={version}" for name, version in cell["installed"].items())
        grid.write_dockerfile(root / f"cell-{n}", tags[-1], lock, ssl.get_default_verify_paths().cafile)
        build = ["docker", "build", "--no-cache", "--network", "host", "-qt", tags[n], f"cell-{n}"]
        steps.append([build, ["docker", "run", "--rm", tags[n]]])
    try:
        return two_at_a_time(steps, root) * len(cells) / SAMPLE
    finally:
        subprocess.run(["docker", "rmi", *tags], capture_output=True)


def disk_bytes(*folders: Path) -> int:
    return int(subprocess.check_output(["du", "-scB1", *folders]).split()[-2])


def against_peers(root: Path, docker: bool) -> None:
    cold, tox = root / "cold", root / "tox"
    grid.write_matrix(cold, grid.SCRIPT.read_text())
    compatgrid(cold, "plan", "--no-costs", cache=root / "warm-up")  # compatgrid's own bytecode is not what is measured
    empty = run(cold)
    unchanged = min(run(cold).seconds for _ in range(3))
    cache = cold / "cache" / "v1"
    grid.write_tox(tox, next(cache.glob("runtimes/*/bin/python")))
    peer = [
        timed([TOOLS / "tox", "-p", 2, *flags], tox, UV_CACHE_DIR=root / "uv").seconds for flags in ([], ["-r"], [])
    ]
    floor = two_at_a_time([[[python, "step.py"]] for python in tox.glob(".tox/s*/bin/python")], tox)
    rows = [
        ("Empty caches; local", empty.seconds, "tox-uv", peer[0]),
        (
            "Packages downloaded, environments new; local",
            with_packages_downloaded(root / "warm", "local").seconds,
            "tox-uv",
            peer[1],
        ),
        ("Nothing changed; local", unchanged, "tox-uv", peer[2]),
    ]
    grid.write_matrix(root / "warm", grid.SCRIPT.read_text() + "# edited\n")
    rows.append(("Environments new, bytecode in the store; local", run(root / "warm").seconds, "tox-uv", peer[1]))
    if docker:
        seconds = with_packages_downloaded(root / "docker", "docker").seconds
        situation = "Packages downloaded, environments new; Docker"
        rows += [(situation, seconds, "tox-uv", peer[1])]
        rows += [(situation, seconds, "a Dockerfile per cell", dockerfile_per_cell(root, root / "docker"))]
    table = [(situation, ours, ours / floor, name, theirs, theirs / ours) for situation, ours, name, theirs in rows]
    headers = ("Situation", "Seconds", "Times the floor", "Peer", "Its seconds", "Times as fast")
    print(tabulate(table, headers, "github", floatfmt=".2f"))
    wheels, runtime = disk_bytes(cache / "wheels"), disk_bytes(cache / "runtimes", cache / "conda", cache / "repodata")
    rest = (disk_bytes(cache, cold / "results") - wheels - runtime) / len(grid.SPACY) / len(grid.NUMPY)
    print(f"\nThe floor: {floor:.1f} s. Peak memory with empty caches: {empty.peak / 1e6:.0f} MB.")
    print(
        f"Disk: wheels {wheels / 1e6:.0f} MB, Python {runtime / 1e6:.0f} MB, and {rest / 1e6:.1f} MB a cell.\n",
        flush=True,
    )


def on_its_own(root: Path, large: bool) -> None:
    folder = root / "own"
    grid.write_matrix(folder, "import os\nfor _ in range(1024): os.write(1, bytes(2**20))", {})
    rows = [("Peak memory while a scenario prints a gigabyte", f"{run(folder).peak / 1e6:.0f} MB")]
    if large:
        grid.write_matrix(folder, "", {"torch": ["1.10.0"]})
        rows.append(("Peak memory while an 882 MB wheel arrives", f"{run(folder).peak / 1e6:.0f} MB"))
    rows.append(("`--help`", f"{best_of(5, '--help', folder=folder):.2f} s"))
    for count in (1000, 10_000, 100_000):
        grid.write_matrix(
            folder, "", {"a": [f"1.{n}" for n in range(100)], "b": [f"1.{n}" for n in range(count // 100)]}
        )
        rows.append(
            (f"`plan --no-costs` of {count:,} cells", f"{best_of(2, 'plan', '--no-costs', folder=folder):.2f} s")
        )
    for count in (20, 200):
        shutil.rmtree(folder / "results", ignore_errors=True)
        grid.write_matrix(folder, "", {"env.N": [str(n) for n in range(count)]})
        rows.append((f"`run` of {count} empty cells", f"{run(folder).seconds:.2f} s"))
    print(tabulate(rows, ("Measure", "Value"), "github"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-docker", action="store_true", help="leave out the rows that need Docker")
    parser.add_argument("--no-large", action="store_true", help="leave out the row that downloads torch")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        against_peers(Path(root), not options.no_docker)
        on_its_own(Path(root), not options.no_large)


if __name__ == "__main__":
    main()
