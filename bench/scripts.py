"""The first benchmark: short scripts in large environments."""

import json
import ssl
import subprocess
from pathlib import Path
from statistics import median

from bench import grid
from bench.timing import cache_of, compatgrid, forget, print_ratios, run, tox, two_at_a_time

SAMPLE = 4  # cells that get a Dockerfile each; their time is scaled to the whole grid
NEW, COMPILED = "Environments new; local", "The same, with bytecode in the cache"
IN_DOCKER, EMPTY, UNCHANGED = "Environments new; Docker", "Empty caches; local", "Nothing changed; local"


def with_packages_downloaded(folder: Path, backend: str) -> float:
    """An empty script fetches everything and imports nothing, so no bytecode is made."""
    forget(folder)
    grid.write_matrix(folder, "")
    run(folder, backend)
    grid.write_matrix(folder, grid.SCRIPT.read_text())
    return run(folder, backend).seconds


def dockerfile_per_cell(root: Path, ours: Path) -> float:
    grid.write_matrix(root / "baked", "", {})
    compatgrid(root / "baked", "run", "--bake")
    notes = (json.loads(path.read_text())[0] for path in (cache_of(root / "baked") / "v1/images").iterdir())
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


def measure(root: Path, *, docker: bool, dockerfiles: bool, rounds: int) -> None:
    cold, warm, theirs, peaks = root / "cold", root / "warm", root / "tox", []
    cache = cache_of(cold) / "v1"
    grid.write_matrix(cold, grid.SCRIPT.read_text())

    def one_round() -> dict[str, float]:
        forget(cold)
        forget(theirs)
        empty = run(cold)
        peaks.append(empty.peak)
        grid.write_tox(theirs, next(cache.glob("runtimes/*/bin/python")))
        times = {EMPTY: empty.seconds, "tox, empty": tox(theirs), UNCHANGED: run(cold).seconds, "tox": tox(theirs)}
        times["floor"] = two_at_a_time([[[python, "step.py"]] for python in theirs.glob(".tox/s*/bin/python")], theirs)
        times |= {"tox -r": tox(theirs, "-r"), NEW: with_packages_downloaded(warm, "local")}
        grid.write_matrix(warm, grid.SCRIPT.read_text() + "# edited\n")
        times[COMPILED] = run(warm).seconds
        return times | ({IN_DOCKER: with_packages_downloaded(root / "docker", "docker")} if docker else {})

    measured = [one_round() for _ in range(rounds)]
    peers = dict.fromkeys([NEW, COMPILED, *[IN_DOCKER] * docker], "tox -r")
    print_ratios(measured, peers | {EMPTY: "tox, empty", UNCHANGED: "tox"})
    if docker and dockerfiles:
        seconds = dockerfile_per_cell(root, root / "docker")
        ratio = seconds / median(one[IN_DOCKER] for one in measured)
        print(f"A Dockerfile for each cell: {seconds:.0f} s, which is {ratio:.0f} times as long as the Docker row.")
    wheels, runtime = disk_bytes(cache / "wheels"), disk_bytes(cache / "runtimes", cache / "conda", cache / "repodata")
    rest = (disk_bytes(cache, cold / "results") - wheels - runtime) / len(grid.SPACY) / len(grid.NUMPY)
    print(f"Peak memory with empty caches: {max(peaks) / 1e6:.0f} MB.")
    print(
        f"Disk: wheels {wheels / 1e6:.0f} MB, Python {runtime / 1e6:.0f} MB, and {rest / 1e6:.1f} MB a cell.\n",
        flush=True,
    )
