"""The second benchmark: a project's own tests, as its maintainer runs them all day."""

import json
import os
import shutil
from itertools import product
from pathlib import Path

from bench.timing import cache_of, forget, print_ratios, run, tox, two_at_a_time
from compatgrid.base.archives import extract_tar
from compatgrid.store.store import open_store

PROJECT, RELEASE, EDITED = "flask", "3.1.0", "src/flask/app.py"
AXES = {"python": ("3.10", "3.11", "3.12"), "werkzeug": ("3.1.0", "3.1.3"), "click": ("8.1.3", "8.1.7")}
TEST_TOOLS, AS_OF = ["pytest", "asgiref", "python-dotenv"], "2024-12-31"
COMMAND = ["python", "-m", "pytest", "-q", "tests"]
GIVEN_PYTHONS = "Empty caches but for the Pythons; local"


def fetch_source(folder: Path) -> Path:
    """Unpacks the project's source release, and describes the same 12 cells in it for each tool."""
    with open_store() as store:
        release = next(release for release in store.index.releases(PROJECT) if release.version == RELEASE)
        archive = next(file for file in release.files if not file.is_wheel)
        extract_tar(store.index.download(archive).path, folder)
    source = folder / f"{PROJECT}-{RELEASE}"
    write_matrix(source)
    write_tox(source)
    return source


def write_matrix(source: Path) -> None:
    scenario = {
        "command": [*COMMAND, "--junitxml=$COMPATGRID_JUNIT"],
        "files": ["tests", "pyproject.toml"],
        "with": TEST_TOOLS,
        "as_of": AS_OF,
        "matrix": {PROJECT: ["."], **AXES},
    }
    (source / "matrix.yaml").write_text(json.dumps({"version": 1, "scenarios": {"tests": scenario}}))


def write_tox(source: Path) -> None:
    (source / "tox.ini").unlink()
    cells = {f"cell{n}": cell for n, cell in enumerate(product(*AXES.values()))}
    lines = [f"env_list = {json.dumps(list(cells))}"]
    for name, (python, werkzeug, click) in cells.items():
        settings = {
            "base_python": [f"python{python}"],
            "package": "wheel",
            "wheel_build_env": ".pkg",
            "constrain_package_deps": True,
            "deps": [*TEST_TOOLS, f"werkzeug=={werkzeug}", f"click=={click}"],
            "commands": [COMMAND],
        }
        lines += [f"[env.{name}]", f'set_env = {{ UV_EXCLUDE_NEWER = "{AS_OF}T23:59:59Z" }}']
        lines += [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    (source / "tox.toml").write_text("\n".join(lines))


def measure(root: Path, *, docker: bool, rounds: int) -> None:
    """Prints the ratios of the suite's grid."""
    source = fetch_source(root / "source")
    backends = ["local"]
    names = ["local", "tox"]  # in this order, since tox needs the local run's Pythons
    if docker:
        backends.append("Docker")
        names.append("Docker")
    folders = {name: shutil.copytree(source, root / name) for name in names}

    def seconds(name: str) -> float:
        if name != "tox":
            return run(folders[name], name.lower()).seconds
        pythons = map(str, cache_of(folders["local"]).glob("v1/runtimes/*/bin"))
        return tox(folders[name], PATH=os.pathsep.join([*pythons, os.environ["PATH"]]))

    def one_round() -> dict[str, float]:
        times = {}
        for name in names:
            forget(folders[name])
            times[f"Empty caches; {name}"] = seconds(name)
        forget(folders["local"], but_pythons=True)
        times[GIVEN_PYTHONS] = seconds("local")
        for name in names:
            with (folders[name] / EDITED).open("a") as stream:
                stream.write("# An edit.\n")
            times[f"After an edit; {name}"] = seconds(name)
        commands = [[[python, *COMMAND[1:]]] for python in sorted(folders["tox"].glob(".tox/cell*/bin/python"))]
        return times | {"floor": two_at_a_time(commands, folders["tox"])}

    peers = {}
    for situation, backend in product(("After an edit", "Empty caches"), backends):
        peers[f"{situation}; {backend}"] = f"{situation}; tox"
    peers[GIVEN_PYTHONS] = "Empty caches; tox"
    print_ratios([one_round() for _ in range(rounds)], peers)
