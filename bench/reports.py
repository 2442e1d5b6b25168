"""Measures reports over made-up records of a realistic size: `python bench/reports.py [--cells N] [--nights N]`."""

import argparse
import hashlib
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

from tabulate import tabulate

from compatgrid.model.cell import cell_id
from compatgrid.model.record import Failure, Record
from compatgrid.model.status import Status
from compatgrid.results.folder import to_line

FORMATS = ("terminal", "markdown", "html", "json", "csv", "junit", "badge", "summary")
SCENARIOS = 10
PACKAGES = [f"package-{n}" for n in range(42)]  # with the three axes, 45 to a lock
KNOWN = "known:\n  abi: {error: ValueError, match: dtype size changed}\n"


def sha256(text: object) -> str:
    return hashlib.sha256(str(text).encode()).hexdigest()


def make_record(scenario: str, axes: dict[str, str], night: int, pick: random.Random) -> Record:
    """About a third fail, each with a traceback of its own; a fifth of each lock is drawn at random."""
    lib, array, tensor = (int(axes[name].split(".")[1]) for name in ("lib", "array", "tensor"))
    installed = {name: f"1.{n}.{pick.randrange(4) if n % 5 == 0 else lib % 3}" for n, name in enumerate(PACKAGES)}
    installed |= {name: version for name, version in axes.items() if name != "python"}
    error = None
    if lib < 6 and array >= 5:
        error = Failure(type="ValueError", message=f"array.dtype size changed. Expected {90 + array}, got 88")
    elif tensor == 0 and pick.random() < 0.1:
        error = Failure(type="RuntimeError", message=f"invalid capsule at 0x{pick.getrandbits(48):x}")
    frames = (
        f'  File "site-packages/{pick.choice(PACKAGES)}/core.py", line {pick.randrange(900)}, in step_{n}\n'
        f"    return self._run_{pick.randrange(50)}(model, batch, is_train=True)\n"
        for n in range(15 if error else 0)
    )
    when = f"2026-01-{night + 1:02}T06:{pick.randrange(60):02}:00Z"
    return Record(
        id=cell_id(scenario, axes, {}),
        scenario=scenario,
        axes=axes,
        status=Status.FAIL if error else Status.PASS,
        error=error,
        installed=installed,
        python=f"{axes['python']}.7",
        run=f"night-{night:02}",
        time=when,
        recorded=when,
        seconds=round(pick.uniform(1, 9), 2),
        backend="docker",
        platform="linux-64",
        executed=True,
        key=sha256(pick.random()),
        recipe={"command": ["true"]},
        lock="\n".join(f"{name}=={v} --hash=sha256:{sha256((name, v))}" for name, v in installed.items()),
        runtime="\n".join(f"library-{n}=1.{n}.0=h{sha256(n)[:7]}_0" for n in range(28)),
        declared={name: dict.fromkeys(PACKAGES[:12], ">=1.0,<2") for name in ("lib", "array", "tensor")},
        log=f"losses {{'textcat': {pick.random():.6f}}}\n" + "".join(frames),
    )


def make_project(folder: Path, cells: int, nights: int) -> None:
    values = {
        "python": [f"3.{n}" for n in range(9, 14)],
        "lib": [f"3.{n}.0" for n in range(10)],
        "array": [f"1.{n}.0" for n in range(10)],
        "tensor": [f"2.{n}.0" for n in range(max(cells // (500 * SCENARIOS), 1))],
    }
    names = [f"scenario_{n}" for n in range(SCENARIOS)]
    sections = "".join(f"  {name}: {{command: ['true'], matrix: {values}}}\n" for name in names)
    (folder / "matrix.yaml").write_text(f"version: 1\nscenarios:\n{sections}{KNOWN}")
    (folder / "results").mkdir()
    grid = [dict(zip(values, combination, strict=True)) for combination in product(*values.values())]
    pick = random.Random(1)
    for night in range(nights):
        with (folder / "results" / f"night-{night:02}.jsonl").open("w") as stream:
            stream.writelines(to_line(make_record(name, axes, night, pick)) for name in names for axes in grid)


def measure(folder: Path, *arguments: str) -> list[object]:
    """CPU seconds, seconds by the clock, peak memory and the size of the output."""
    output, start = folder / arguments[-1], time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "compatgrid", *arguments, "-o", output], cwd=folder)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        raise SystemExit(f"{' '.join(arguments)} failed")
    clock = time.perf_counter() - start
    return [usage.ru_utime + usage.ru_stime, clock, round(usage.ru_maxrss * 1024 / 1e6), output.stat().st_size / 1e6]


def time_in_browser(page: Path) -> list[float]:
    """The slowest of three loads, until the grids are painted: CPU seconds of the page's process, and by the clock."""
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=10_000, help="a multiple of 5,000")
    parser.add_argument("--nights", type=int, default=10, help="records of each cell")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        make_project(folder, given.cells, given.nights)
        size = sum(path.stat().st_size for path in (folder / "results").iterdir())
        print(f"{given.cells * given.nights:,} records of {given.cells:,} cells, {size / 1e6:.0f} MB")
        commands = [*(("report", "--format", form) for form in FORMATS), ("diff",)]
        rows = [[" ".join(command), *measure(folder, *command)] for command in commands]
        print(tabulate(rows, ["command", "CPU s", "clock s", "peak MB", "output MB"], "github", floatfmt=".1f"))
        if shutil.which("chromedriver"):
            page = (folder / "html").rename(folder / "index.html")
            print("The page opens in {:.1f} CPU s, and {:.1f} s by the clock.".format(*time_in_browser(page)))


if __name__ == "__main__":
    main()
