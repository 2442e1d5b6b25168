"""Times compatgrid and its peers on two grids, in one go, and prints the ratios. docs/performance.md has the method."""

import argparse
import json
import shutil
import tempfile
from functools import partial
from pathlib import Path

from tabulate import tabulate

from bench import grid, scripts, suite
from bench.timing import compatgrid, run

PARTS = ("suite", "scripts", "alone")


def best_of(count: int, *arguments: object, folder: Path) -> float:
    return min(compatgrid(folder, *arguments).seconds for _ in range(count))


def on_its_own(root: Path, large: bool) -> None:
    """Prints the measures that have no peer."""
    folder = root / "own"
    rows = memory_rows(folder, large) + planning_rows(folder) + empty_cell_rows(folder)
    print(tabulate(rows, ("Measure", "Value"), "github"))


def memory_rows(folder: Path, large: bool) -> list[tuple[str, str]]:
    grid.write_matrix(folder, "import os\nfor _ in range(1024): os.write(1, bytes(2**20))", {})
    rows = [("Peak memory while a scenario prints a gigabyte", f"{run(folder).peak / 1e6:.0f} MB")]
    if large:
        grid.write_matrix(folder, "", {"torch": ["1.10.0"]})
        rows.append(("Peak memory while an 882 MB wheel arrives", f"{run(folder).peak / 1e6:.0f} MB"))
    return rows


def planning_rows(folder: Path) -> list[tuple[str, str]]:
    rows = [("`--help`", f"{best_of(5, '--help', folder=folder):.2f} s")]
    for count in (1000, 10_000, 100_000):
        grid.write_matrix(folder, "", {"a": versions(100), "b": versions(count // 100)})
        seconds = best_of(2, "plan", "--no-costs", folder=folder)
        rows.append((f"`plan --no-costs` of {count:,} cells", f"{seconds:.2f} s"))

    matrix = json.loads((folder / "matrix.yaml").read_text())
    matrix["scenarios"]["step"]["exclude"] = [{"a": f"1.{n % 100}", "b": f"1.{n // 2}"} for n in range(2000)]
    (folder / "matrix.yaml").write_text(json.dumps(matrix))
    seconds = best_of(2, "plan", "--no-costs", folder=folder)
    rows.append(("The same with 2,000 exclusions", f"{seconds:.2f} s"))
    return rows


def versions(count: int) -> list[str]:
    return [f"1.{minor}" for minor in range(count)]


def empty_cell_rows(folder: Path) -> list[tuple[str, str]]:
    rows = []
    for count in (20, 200):
        shutil.rmtree(folder / "results", ignore_errors=True)
        grid.write_matrix(folder, "", {"env.N": [str(n) for n in range(count)]})
        rows.append((f"`run` of {count} empty cells", f"{run(folder).seconds:.2f} s"))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-docker", action="store_true", help="leave out the rows that need Docker")
    parser.add_argument("--no-large", action="store_true", help="leave out the row that downloads torch")
    parser.add_argument("--no-dockerfiles", action="store_true", help="leave out the peer with a Dockerfile per cell")
    parser.add_argument("--only", choices=PARTS, action="append", help="run this part; it may be repeated")
    parser.add_argument("--rounds", type=int, default=3, help="how often the tools take turns (default: 3)")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    docker, rounds = not options.no_docker, options.rounds
    parts = {
        "suite": partial(suite.measure, docker=docker, rounds=rounds),
        "scripts": partial(scripts.measure, docker=docker, dockerfiles=not options.no_dockerfiles, rounds=rounds),
        "alone": partial(on_its_own, large=not options.no_large),
    }
    with tempfile.TemporaryDirectory() as root:
        # Neither compatgrid's own bytecode nor the image that all cells share is what is measured.
        grid.write_matrix(Path(root, "warm-up"), "", {})
        run(Path(root, "warm-up"), "docker" if docker else "local")
    for name in options.only or PARTS:
        print(f"\n## {name}\n", flush=True)
        with tempfile.TemporaryDirectory() as root:
            parts[name](Path(root))


if __name__ == "__main__":
    main()
