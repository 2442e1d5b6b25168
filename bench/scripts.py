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


def build_python_image(root: Path, tag: str) -> None:
    """Builds an image with the grid's Python and pip, on the runtime image that a baked cell leaves."""
    grid.write_matrix(root / "baked", "", {})
    compatgrid(root / "baked", "run", "--bake")
    notes = (json.loads(path.read_text())[0] for path in (cache_of(root / "baked") / "v1/images").iterdir())
    runtime = next(made for made in notes if "/runtime:" in made)
    dockerfile = f"FROM {runtime}\nUSER root\nWORKDIR /work\nRUN /opt/runtime/bin/python -m ensurepip\n"
    subprocess.run(["docker", "build", "-qt", tag, "-"], input=dockerfile.encode(), capture_output=True, check=True)


def dockerfile_per_cell(root: Path, ours: Path) -> float:
    """Returns the seconds to build and run an image for each cell, scaled from a sample."""
    tags = [f"compatgrid-bench:{n}" for n in range(SAMPLE + 1)]
    build_python_image(root, tags[-1])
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


def measure_round(root: Path, docker: bool) -> tuple[dict[str, float], int]:
    """Returns the seconds of each situation, and compatgrid's peak memory with empty caches."""
    cold = root / "cold"
    warm = root / "warm"
    theirs = root / "tox"
    times = {}

    forget(cold)
    forget(theirs)
    empty = run(cold)
    times[EMPTY] = empty.seconds
    grid.write_tox(theirs, next(cache_of(cold).glob("v1/runtimes/*/bin/python")))
    times["tox, empty"] = tox(theirs)

    times[UNCHANGED] = run(cold).seconds
    times["tox"] = tox(theirs)
    scripts_alone = [[[python, "step.py"]] for python in theirs.glob(".tox/s*/bin/python")]
    times["floor"] = two_at_a_time(scripts_alone, theirs)

    times["tox -r"] = tox(theirs, "-r")
    times[NEW] = with_packages_downloaded(warm, "local")
    grid.write_matrix(warm, grid.SCRIPT.read_text() + "# edited\n")
    times[COMPILED] = run(warm).seconds
    if docker:
        times[IN_DOCKER] = with_packages_downloaded(root / "docker", "docker")
    return times, empty.peak


def print_disk_use(folder: Path) -> None:
    cache = cache_of(folder) / "v1"
    wheels = disk_bytes(cache / "wheels")
    runtime = disk_bytes(cache / "runtimes", cache / "conda", cache / "repodata")
    rest = disk_bytes(cache, folder / "results") - wheels - runtime
    each_cell = rest / len(grid.SPACY) / len(grid.NUMPY)
    print(f"Disk: wheels {wheels / 1e6:.0f} MB, Python {runtime / 1e6:.0f} MB, and {each_cell / 1e6:.1f} MB a cell.")


def measure(root: Path, *, docker: bool, dockerfiles: bool, rounds: int) -> None:
    """Prints the ratios, the memory and the disk use of the scripts grid."""
    grid.write_matrix(root / "cold", grid.SCRIPT.read_text())
    measured = []
    peak = 0
    for _ in range(rounds):
        times, memory = measure_round(root, docker)
        measured.append(times)
        peak = max(peak, memory)

    peers = {NEW: "tox -r", COMPILED: "tox -r", IN_DOCKER: "tox -r", EMPTY: "tox, empty", UNCHANGED: "tox"}
    if not docker:
        del peers[IN_DOCKER]
    print_ratios(measured, peers)
    if docker and dockerfiles:
        seconds = dockerfile_per_cell(root, root / "docker")
        ratio = seconds / median(one[IN_DOCKER] for one in measured)
        print(f"A Dockerfile for each cell: {seconds:.0f} s, which is {ratio:.0f} times as long as the Docker row.")
    print(f"Peak memory with empty caches: {peak / 1e6:.0f} MB.")
    print_disk_use(root / "cold")
