"""The first benchmark: short scripts in large environments."""

import json
import ssl
import subprocess
from pathlib import Path

from bench import grid
from bench.timing import Timing, cache_of, compatgrid, print_ratios, run, tox, two_at_a_time

SAMPLE = 4  # cells that get a Dockerfile each; their time is scaled to the whole grid


def with_packages_downloaded(folder: Path, backend: str) -> Timing:
    """An empty script fetches everything and imports nothing, so no bytecode is made."""
    grid.write_matrix(folder, "")
    run(folder, backend)
    grid.write_matrix(folder, grid.SCRIPT.read_text())
    return run(folder, backend)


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


def measure(root: Path, *, docker: bool, dockerfiles: bool) -> None:
    cold, theirs = root / "cold", root / "tox"
    grid.write_matrix(cold, grid.SCRIPT.read_text())
    empty = run(cold)
    unchanged = min(run(cold).seconds for _ in range(3))
    cache = cache_of(cold) / "v1"
    grid.write_tox(theirs, next(cache.glob("runtimes/*/bin/python")))
    peer = [tox(theirs), tox(theirs, "-r"), tox(theirs)]
    floor = two_at_a_time([[[python, "step.py"]] for python in theirs.glob(".tox/s*/bin/python")], theirs)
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
        if dockerfiles:
            rows += [(situation, seconds, "a Dockerfile per cell", dockerfile_per_cell(root, root / "docker"))]
    print_ratios(rows, floor)
    wheels, runtime = disk_bytes(cache / "wheels"), disk_bytes(cache / "runtimes", cache / "conda", cache / "repodata")
    rest = (disk_bytes(cache, cold / "results") - wheels - runtime) / len(grid.SPACY) / len(grid.NUMPY)
    print(f"Peak memory with empty caches: {empty.peak / 1e6:.0f} MB.")
    print(
        f"Disk: wheels {wheels / 1e6:.0f} MB, Python {runtime / 1e6:.0f} MB, and {rest / 1e6:.1f} MB a cell.\n",
        flush=True,
    )
