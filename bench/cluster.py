"""What a cluster costs: the scripts grid on two workers against one machine, and sleeping cells on many workers.

Every worker is a plain `dask worker` on this host, with TLS, one thread and a cache of its own.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, nullcontext
from pathlib import Path

import psutil

from bench import grid
from tests.backends.cluster.daemons import DaskCluster


def run(project: Path, cache: Path, backend: str, *arguments: object, env: dict[str, str]) -> tuple[float, list[dict]]:
    """The seconds that the whole command took, and its cells. No result is there to reuse."""
    shutil.rmtree(project / "results", ignore_errors=True)
    command = [sys.executable, "-Pm", "compatgrid", "run", "--json", "--backend", backend, *map(str, arguments)]
    env = os.environ | env | {"COMPATGRID_CACHE": str(cache)}
    start = time.perf_counter()
    done = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(done.stderr)
    return time.perf_counter() - start, json.loads(done.stdout)["cells"]


def start(folder: Path, caches: list[Path]) -> DaskCluster:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    cluster = DaskCluster(folder)
    for cache in caches:
        cluster.add(cache.name, COMPATGRID_CACHE=cache)
    return cluster


def scripts(folder: Path, options: argparse.Namespace) -> None:
    project, client, caches = folder / "scripts", folder / "client", [folder / "worker-1", folder / "worker-2"]
    axes = {"spacy": grid.SPACY[-1:], "numpy": grid.NUMPY[-2:]} if options.small else None
    grid.write_matrix(project, grid.SCRIPT.read_text(), axes)
    for cache in (client, *caches):  # so that each worker has every wheel, and its bytecode
        run(project, cache, options.backend, env={})
    with closing(start(folder / "dask", caches)) as cluster:
        cluster.wait()
        ways = {"one machine": ("--jobs", 2), "two workers": ("--cluster", cluster.file)}
        seconds, grids = {way: [] for way in ways}, set()
        for _ in range(options.repeats + 1):
            for way, arguments in ways.items():
                took, cells = run(project, client, options.backend, *arguments, env=cluster.settings)
                seconds[way].append(took)
                grids.add(
                    json.dumps([[cell[name] for name in ("id", "status", "error", "installed")] for cell in cells])
                )
    medians = {way: statistics.median(times[1:]) for way, times in seconds.items()}  # the first round warms up
    for way, times in seconds.items():
        print(f"{len(cells)} cells on {way}: {medians[way]:.2f} s ({', '.join(f'{t:.2f}' for t in times[1:])})")
    added = (medians["two workers"] - medians["one machine"]) / len(cells)
    print(
        f"Added for each cell: {1000 * added:.0f} ms. The grids are {'the same' if len(grids) == 1 else 'DIFFERENT'}."
    )


def sleeps(folder: Path, options: argparse.Namespace) -> None:
    workers, count, project = options.workers, options.cells, folder / "sleeps"
    script = f"import time\ntime.sleep({options.sleep})\n"
    with closing(start(folder / "dask", [folder / f"worker-{n + 1}" for n in range(workers)])) as cluster:
        cluster.wait()
        arguments = (project, folder / "client", options.backend, "--cluster", cluster.file)
        grid.write_matrix(project, script, {"env.N": list(map(str, range(workers)))})
        warm: set[str] = set()
        while len(warm) < workers:
            warm |= {cell["host"] for cell in run(*arguments, env=cluster.settings)[1]}
        grid.write_matrix(project, script, {"env.N": list(map(str, range(count)))})
        before = cpu_seconds(cluster)
        took, cells = run(*arguments, env=cluster.settings)
        spent = {who: (after - before[who]) / count for who, after in cpu_seconds(cluster).items()}
    if not all(cell["status"] == "pass" and not cell["cached"] for cell in cells):
        sys.exit("not every cell ran and passed")
    efficiency = count * options.sleep / workers / took
    print(f"{count} cells of {options.sleep:g} s on {workers} workers: {took:.1f} s, an efficiency of {efficiency:.1%}")
    print("CPU time for each cell:", ", ".join(f"{who} {1000 * time:.0f} ms" for who, time in spent.items()))


def cpu_seconds(cluster: DaskCluster) -> dict[str, float]:
    """What runs in a container is not counted."""
    times = {name: psutil.Process(process.pid).cpu_times() for name, process in cluster.processes.items()}
    scheduler = times.pop("scheduler")
    return {
        "client": sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]),
        "scheduler": sum(scheduler[:2]),
        "worker": sum(sum(worker[:2]) for worker in times.values()),
        "cell": sum(sum(worker[2:4]) for worker in times.values()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["scripts", "sleeps"])
    parser.add_argument("--backend", choices=["local", "docker"], default="local")
    parser.add_argument("--folder", type=Path, help="keep the caches here, for another time")
    parser.add_argument("--repeats", type=int, default=3, help="of the scripts grid, whose median counts")
    parser.add_argument("--small", action="store_true", help="take two cells of the scripts grid")
    parser.add_argument("--workers", type=int, default=16)
    parser.add_argument("--cells", type=int, default=640)
    parser.add_argument("--sleep", type=float, default=5)
    options = parser.parse_args()
    with nullcontext(options.folder) if options.folder else tempfile.TemporaryDirectory() as name:
        (folder := Path(name).resolve()).mkdir(parents=True, exist_ok=True)
        for benchmark in (scripts, sleeps):
            if options.only in (None, benchmark.__name__):
                benchmark(folder, options)


if __name__ == "__main__":
    main()
