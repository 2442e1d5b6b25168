"""Measures the commands that read results, over made-up records of a realistic size.

`python bench/reports.py` measures every format of the report on a large grid.
`python bench/reports.py --year` measures `report`, `explain`, `check` and `run` on a year of nightly runs.
"""

import argparse
import hashlib
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path

from tabulate import tabulate

from compatgrid.model.cell import cell_id
from compatgrid.model.record import Failure, Record, timestamp
from compatgrid.model.status import Status
from compatgrid.results.folder import to_line

FORMATS = ("terminal", "markdown", "html", "json", "csv", "junit", "badge", "summary")
SCENARIOS = 10
PACKAGES = [f"package-{n}" for n in range(42)]  # with the three axes, 45 to a lock
RUNTIME = "\n".join(f"library-{n}=1.{n}.0=h{n:07}_0" for n in range(28))
KNOWN = "known:\n  abi: {error: ValueError, match: dtype size changed}\n"


def sha256(text: object) -> str:
    return hashlib.sha256(str(text).encode()).hexdigest()


def make_installed(axes: dict[str, str], pick: random.Random) -> dict[str, str]:
    """Returns a cell's packages. A fifth of the versions are drawn at random."""
    installed = {}
    for number, name in enumerate(PACKAGES):
        patch = pick.randrange(4) if number % 5 == 0 else minor(axes["lib"]) % 3
        installed[name] = f"1.{number}.{patch}"
    return installed | {name: version for name, version in axes.items() if name != "python"}


def minor(version: str) -> int:
    return int(version.split(".")[1])


def make_error(axes: dict[str, str], pick: random.Random, rare_failures: float) -> Failure | None:
    """Returns the known error for 30% of the cells. Of the rest, the share `rare_failures` fails by chance."""
    if minor(axes["lib"]) < 6 and minor(axes["array"]) >= 5:
        expected = 90 + minor(axes["array"])
        return Failure(type="ValueError", message=f"array.dtype size changed. Expected {expected}, got 88")
    if minor(axes["tensor"]) == 0 and pick.random() < rare_failures:
        return Failure(type="RuntimeError", message=f"invalid capsule at 0x{pick.getrandbits(48):x}")
    return None


def make_log(error: Failure | None, pick: random.Random) -> str:
    lines = [f"losses {{'textcat': {pick.random():.6f}}}"]
    if error:
        lines.append("Traceback (most recent call last):")
        for step in range(15):
            path = f"site-packages/{pick.choice(PACKAGES)}/core.py"
            lines.append(f'  File "{path}", line {pick.randrange(900)}, in step_{step}')
            lines.append(f"    return self._run_{pick.randrange(50)}(model, batch, is_train=True)")
        lines.append(str(error))
    return "\n".join(lines)


def make_record(
    scenario: str, axes: dict[str, str], installed: dict[str, str], error: Failure | None, pick: random.Random
) -> Record:
    """Returns a record with no dates."""
    pins = [f"{name}=={version}" for name, version in installed.items()]
    lock = "\n".join(f"{pin} --hash=sha256:{sha256(pin)}" for pin in pins)
    return Record(
        id=cell_id(scenario, axes, {}),
        scenario=scenario,
        axes=axes,
        status=Status.FAIL if error else Status.PASS,
        error=error,
        installed=installed,
        python=f"{axes['python']}.7",
        backend="docker",
        platform="linux-64",
        executed=True,
        key=sha256((scenario, axes, lock)),
        recipe={"command": ["true"]},
        lock=lock,
        locked=tuple(installed),
        runtime=RUNTIME,
        declared={name: dict.fromkeys(PACKAGES[:12], ">=1.0,<2") for name in ("lib", "array", "tensor")},
        log=make_log(error, pick),
    )


def write_matrix(folder: Path, values: dict[str, list[str]]) -> list[tuple[str, dict[str, str]]]:
    """Writes a matrix file in which every scenario has these axes. Returns each cell's scenario and axes."""
    names = [f"scenario_{number}" for number in range(SCENARIOS)]
    sections = "".join(f"  {name}: {{command: ['true'], matrix: {values}}}\n" for name in names)
    (folder / "matrix.yaml").write_text(f"version: 1\nscenarios:\n{sections}{KNOWN}")
    grid = [dict(zip(values, combination, strict=True)) for combination in product(*values.values())]
    return list(product(names, grid))


def write_night(folder: Path, nights_ago: int, records: list[Record], pick: random.Random) -> None:
    start = datetime.now(UTC) - timedelta(days=nights_ago)
    run = f"{start:%Y%m%dT%H%M%SZ}-000000"
    (folder / "results" / "runs").mkdir(parents=True, exist_ok=True)
    with (folder / "results" / "runs" / f"{run}.jsonl").open("w") as stream:
        for record in records:
            when = timestamp(moment=start + timedelta(seconds=pick.randrange(3600)))
            seconds = round(pick.uniform(1, 9), 2)
            stream.write(to_line(replace(record, run=run, time=when, recorded=when, seconds=seconds)))


def make_large_grid(folder: Path, cell_count: int, nights: int) -> None:
    """Makes a project in which every record has versions of its own, and about a third of them fail."""
    values = {
        "python": [f"3.{n}" for n in range(9, 14)],
        "lib": [f"3.{n}.0" for n in range(10)],
        "array": [f"1.{n}.0" for n in range(10)],
        "tensor": [f"2.{n}.0" for n in range(max(cell_count // (500 * SCENARIOS), 1))],
    }
    cells = write_matrix(folder, values)
    pick = random.Random(1)
    for nights_ago in range(nights, 0, -1):
        records = []
        for scenario, axes in cells:
            error = make_error(axes, pick, rare_failures=0.1)
            records.append(make_record(scenario, axes, make_installed(axes, pick), error, pick))
        write_night(folder, nights_ago, records, pick)


def make_year(folder: Path, nights: int, releases: int) -> None:
    """Makes a project of 500 cells. On `releases` of the nights, a package that every cell has gets a new version."""
    values = {
        "python": ["3.11", "3.12"],
        "lib": [f"3.{n}.0" for n in range(0, 10, 2)],
        "array": [f"1.{n}.0" for n in range(1, 10, 2)],
        "tensor": ["2.0.0"],
    }
    cells = write_matrix(folder, values)
    pick = random.Random(1)
    patches = dict.fromkeys(PACKAGES, 0)
    release_nights = {nights, *pick.sample(range(1, nights + 1), min(releases, nights))}
    records: list[Record] = []
    for nights_ago in range(nights, 0, -1):
        if nights_ago in release_nights:
            patches[pick.choice(PACKAGES)] += 1
            floating = {name: f"1.0.{patch}" for name, patch in patches.items()}
            records = []
            for scenario, axes in cells:
                installed = make_installed(axes, pick) | floating
                records.append(make_record(scenario, axes, installed, make_error(axes, pick, rare_failures=0), pick))
        write_night(folder, nights_ago, records, pick)

    failed = next(record for record in records if record.error)
    pins = "".join(f"{name}=={version}\n" for name, version in failed.installed.items())
    (folder / "bug-report.txt").write_text(f"Python {failed.python}\n{pins}\n{failed.log}\n")
    (folder / "one_cell.py").write_text("print('hello')\n")


def measure(folder: Path, *arguments: str) -> list[object]:
    """Runs a command. Returns its CPU seconds, its seconds by the clock, its peak memory and its output's size."""
    output = folder / "output"
    errors = folder / "errors"
    start = time.perf_counter()
    with output.open("wb") as stdout, errors.open("wb") as stderr:
        command = [sys.executable, "-m", "compatgrid", *arguments]
        process = subprocess.Popen(command, cwd=folder, stdout=stdout, stderr=stderr)
    _, status, usage = os.wait4(process.pid, 0)
    clock = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1) or not output.stat().st_size:
        raise SystemExit(f"{' '.join(arguments)} failed:\n{errors.read_text()}")
    return [usage.ru_utime + usage.ru_stime, clock, round(usage.ru_maxrss * 1024 / 1e6), output.stat().st_size / 1e6]


def print_table(folder: Path, commands: list[str]) -> None:
    files = list((folder / "results" / "runs").iterdir())
    size = sum(path.stat().st_size for path in files)
    print(f"{len(files)} runs, {size / 1e6:.0f} MB")
    rows = [[command, *measure(folder, *command.split())] for command in commands]
    print(tabulate(rows, ["command", "CPU s", "clock s", "peak MB", "output MB"], "github", floatfmt=".1f"))


def time_in_browser(page: Path) -> list[float]:
    """The slowest of three loads, until the page is painted: CPU seconds of the page's process, and by the clock."""
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    for flag in ("--headless=new", "--no-sandbox", "--disable-background-networking", "--window-size=1280,900"):
        options.add_argument(flag)
    painted = "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))"
    times = []
    for _ in range(3):
        with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
            browser.execute_cdp_cmd("Performance.enable", {})
            browser.get(page.as_uri())
            clock = browser.execute_async_script(painted) / 1000
            metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
            times.append((next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime"), clock))
    return [max(column) for column in zip(*times, strict=True)]


def measure_large_grid(folder: Path, cells: int, nights: int) -> None:
    make_large_grid(folder, cells, nights)
    print_table(folder, [*(f"report --format {form}" for form in FORMATS), "diff"])
    if shutil.which("chromedriver"):
        measure(folder, "report", "--format", "html")
        page = (folder / "output").rename(folder / "index.html")
        print("The page opens in {:.1f} CPU s, and {:.1f} s by the clock.".format(*time_in_browser(page)))


def measure_year(folder: Path, nights: int, releases: int) -> None:
    make_year(folder, nights, releases)
    run = "run one_cell.py --axis python=3.12 --backend local --rerun"
    measure(folder, *run.split(), "--results", "warm-up")  # which downloads Python, if the cache lacks it
    print_table(folder, ["report", "explain --offline", "check bug-report.txt", run])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--year", action="store_true", help="500 cells on each of 365 nights")
    parser.add_argument("--cells", type=int, default=10_000, help="of the large grid: a multiple of 5,000")
    parser.add_argument("--nights", type=int, help="records of each cell")
    parser.add_argument("--releases", type=int, default=52, help="of the year: nights on which every lock changes")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if given.year:
            measure_year(Path(scratch), given.nights or 365, given.releases)
        else:
            measure_large_grid(Path(scratch), given.cells, given.nights or 10)


if __name__ == "__main__":
    main()
