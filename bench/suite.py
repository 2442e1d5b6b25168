"""The second benchmark: a project's own tests, as its maintainer runs them all day."""

import json
import os
import shutil
from itertools import product
from pathlib import Path

from bench.timing import cache_of, failing_tox, forget, print_ratios, run, tox, tox_until_failure, two_at_a_time
from compatgrid.base.archives import extract_tar
from compatgrid.store.store import open_store

PROJECT, RELEASE, EDITED = "flask", "3.1.0", "src/flask/app.py"
AXES = {"python": ("3.10", "3.11", "3.12"), "werkzeug": ("3.1.0", "3.1.3"), "click": ("8.1.3", "8.1.7")}
TEST_TOOLS, AS_OF = ["pytest", "asgiref", "python-dotenv"], "2024-12-31"
COMMAND = ["python", "-m", "pytest", "-q"]
GIVEN_PYTHONS = "Empty caches but for the Pythons; local"
NEW_FAILURE = "To the first failure, with -x; the cell has just broken"
OLD_FAILURE = "The same, where the cell failed last time too"
ONE_TEST = "Rerunning one failed test, with --failed"
# It fails in the seventh cell of twelve, so that neither tool gains by its place.
BROKEN_ENV, BROKEN_FILE = "cell6", "tests/test_one_cell.py"
BROKEN_TEST = """
import sys
from importlib.metadata import version

def test_one_cell():
    assert (sys.version_info[:2], version("werkzeug"), version("click")) != ((3, 11), "3.1.3", "8.1.3")
"""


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
        "command": [*COMMAND, "{args:tests}", "--junitxml=$COMPATGRID_JUNIT"],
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
            "commands": [[*COMMAND, "{posargs:tests}"]],
        }
        lines += [f"[env.{name}]", f'set_env = {{ UV_EXCLUDE_NEWER = "{AS_OF}T23:59:59Z" }}']
        lines += [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    (source / "tox.toml").write_text("\n".join(lines))


def edit(source: Path) -> None:
    with (source / EDITED).open("a") as stream:
        stream.write("# An edit.\n")


def path_for_tox(ours: Path) -> str:
    """Returns a PATH on which tox finds the Pythons that compatgrid has fetched for this folder."""
    pythons = map(str, cache_of(ours).glob("v1/runtimes/*/bin"))
    return os.pathsep.join([*pythons, os.environ["PATH"]])


def with_one_cell_broken(ours: Path, theirs: Path) -> dict[str, float]:
    """Times what a maintainer does about one failing test, each time after an edit. Both tools have run the grid."""
    path = path_for_tox(ours)
    times = {}
    for folder in (ours, theirs):
        (folder / BROKEN_FILE).write_text(BROKEN_TEST)

    for row in (NEW_FAILURE, OLD_FAILURE):
        edit(ours)
        times[row] = run(ours, "local", "-x", code=1).seconds
    edit(theirs)
    times["tox, to the first failure"] = tox_until_failure(theirs, PATH=path)  # it keeps no order of last failures

    edit(ours)
    times[ONE_TEST] = run(ours, "local", "--failed", code=1).seconds
    failing_tox(theirs, "-e", BROKEN_ENV, PATH=path)  # the environments share pytest's list of failures
    edit(theirs)
    rerun = failing_tox(theirs, "-e", BROKEN_ENV, "--", "--lf", PATH=path)
    assert "1 failed" in rerun.output and " passed" not in rerun.output, rerun.output
    times["tox --lf"] = rerun.seconds

    for folder in (ours, theirs):
        (folder / BROKEN_FILE).unlink()
    return times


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
        return tox(folders[name], PATH=path_for_tox(folders["local"]))

    def one_round() -> dict[str, float]:
        times = {}
        for name in names:
            forget(folders[name])
            times[f"Empty caches; {name}"] = seconds(name)
        forget(folders["local"], but_pythons=True)
        times[GIVEN_PYTHONS] = seconds("local")
        for name in names:
            edit(folders[name])
            times[f"After an edit; {name}"] = seconds(name)
        commands = [
            [[python, *COMMAND[1:], "tests"]] for python in sorted(folders["tox"].glob(".tox/cell*/bin/python"))
        ]
        times["floor"] = two_at_a_time(commands, folders["tox"])
        return times | with_one_cell_broken(folders["local"], folders["tox"])

    peers = {}
    for situation, backend in product(("After an edit", "Empty caches"), backends):
        peers[f"{situation}; {backend}"] = f"{situation}; tox"
    peers[GIVEN_PYTHONS] = "Empty caches; tox"
    peers[NEW_FAILURE] = peers[OLD_FAILURE] = "tox, to the first failure"
    peers[ONE_TEST] = "tox --lf"
    print_ratios([one_round() for _ in range(rounds)], peers)
