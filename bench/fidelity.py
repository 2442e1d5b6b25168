"""Runs real test suites in a plain venv and in cells, and compares them test by test. See docs/fidelity.md."""

import argparse
import json
import os
import pwd
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from tabulate import tabulate

from compatgrid.base.cache import remove_tree

SUITES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
BACKENDS = ("local", "docker")
RERUNS = 2
TIMEOUT = 600


class NotCompared(Exception):
    """A suite could not be fetched, installed or run."""


@dataclass(frozen=True)
class SuiteRun:
    succeeded: bool
    tests: Mapping[str, str]  # passed, failed or skipped, by test id
    log: str = ""


@dataclass
class Comparison:
    agree: list[str] = field(default_factory=list)
    passed: list[str] = field(default_factory=list)  # of those that agree, since the others show little
    flaky: list[str] = field(default_factory=list)
    accepted: list[str] = field(default_factory=list)
    different: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # a sentence for each different test, and for the suite as a whole


def compare(plain: Sequence[SuiteRun], cell: Sequence[SuiteRun], accepted: Sequence[str] = ()) -> Comparison:
    """Compares the runs test by test. `accepted` are globs of tests that may differ.

    A test differs if no run in the venv gave it a result that a run in the cell gave.
    """
    found = Comparison()
    tests: set[str] = set()
    for run in (*plain, *cell):
        tests.update(run.tests)
    for test in sorted(tests):
        theirs = {run.tests.get(test, "absent") for run in plain}
        ours = {run.tests.get(test, "absent") for run in cell}
        if len(theirs | ours) == 1:
            found.agree.append(test)
            if ours == {"passed"}:
                found.passed.append(test)
        elif theirs & ours:
            found.flaky.append(test)
        elif any(fnmatchcase(test, pattern) for pattern in accepted):
            found.accepted.append(test)
        else:
            found.different.append(test)
            found.faults.append(f"{test}: {'/'.join(sorted(theirs))} in the venv, {'/'.join(sorted(ours))} in the cell")
    _compare_whole_suites(plain, cell, found)
    return found


def _compare_whole_suites(plain: Sequence[SuiteRun], cell: Sequence[SuiteRun], found: Comparison) -> None:
    """Adds the faults that belong to no one test."""
    for place, runs in (("venv", plain), ("cell", cell)):
        if not any("passed" in run.tests.values() for run in runs):
            found.faults = [f"no test passed in the {place}:\n{runs[-1].log[-2000:]}"]
            return
    # A suite can also fail as a whole, such as on a warning at exit. Where a test fails, that says nothing more.
    if not any("failed" in run.tests.values() for run in (*plain, *cell)):
        if not {run.succeeded for run in plain} & {run.succeeded for run in cell}:
            found.faults.append(f"the suite as a whole fails only in the {'venv' if cell[0].succeeded else 'cell'}")
    elif any(run.succeeded and "failed" in run.tests.values() for run in cell):
        found.faults.append("the cell passes though a test failed")


def compare_until_settled(
    plain: Callable[[int], SuiteRun], cell: Callable[[int], SuiteRun], accepted: Sequence[str] = ()
) -> Comparison:
    """Each side is asked for its run number 0, and for further ones while a fault remains."""
    theirs, ours = [], []
    for number in range(1 + RERUNS):
        ours.append(cell(number))
        theirs.append(plain(number))
        found = compare(theirs, ours, accepted)
        if not found.faults:
            break
    return found


def read_junit(text: str) -> dict[str, str]:
    """Returns each test's result. It does not use compatgrid's reader, which is among the things compared."""
    tests: dict[str, str] = {}
    for case in ElementTree.fromstring(text).iter("testcase"):
        test = "::".join(filter(None, (case.get("classname"), case.get("name"))))
        tags = {item.tag for item in case}
        if tags & {"failure", "error"} or tests.get(test) == "failed":
            tests[test] = "failed"
        elif "skipped" in tags:
            tests[test] = "skipped"
        else:
            tests[test] = "passed"
    return tests


def read_unittest(text: str) -> dict[str, str]:
    """Returns each test's result from `unittest -v`, which prints a line for each and then lists those that failed."""
    tests = {}
    _, *parts = re.split(r"(?m)(?:^|(?<=\.\.\. ))(FAIL: |ERROR: |UNEXPECTED SUCCESS: )?(\w+) \(([\w.]+)\)", text)
    for failed, name, place, said in zip(*[iter(parts)] * 4, strict=True):
        test = f"{place.removesuffix('.' + name)}::{name}"
        if failed:
            tests[test] = "failed"
        elif result := re.search(r"(?m)(?:^|\.\.\. )(ok$|skipped ['\"]|expected failure$)", said):
            tests[test] = "passed" if result[1] == "ok" else "skipped"
    return tests


def call(*command: object, codes: Sequence[int] = (0,)) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace")
    if done.returncode not in codes:
        raise NotCompared(f"{shlex.join(map(str, command))} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


class Project:
    """One project's source release, plain venv and matrix file, in a folder of their own."""

    def __init__(self, name: str, folder: Path, python: str) -> None:
        self.name, self.folder, self.entry = name, folder, SUITES["projects"][name]
        self.command = shlex.split(self.entry["command"])
        self.source, self.venv = folder / "source", folder / "venv"
        call(python, "-m", "venv", self.venv)
        self.source.mkdir()
        if self.entry.get("source", True):
            self._pip("download", "--no-binary", name, "--dest", folder, f"{name}=={self.entry['version']}")
            call("tar", "-xf", *folder.glob("*.tar.gz"), "-C", self.source, "--strip-components=1", "--no-same-owner")
        scenario = {
            "command": self.command,
            "files": sorted(os.listdir(self.source)),
            "with": self.entry.get("with", []),
            "apt": self.entry.get("apt", []),
            "as_of": SUITES["as_of"],
            "timeout": TIMEOUT,
            "matrix": {
                "python": [call(python, "-c", "import sys; print(*sys.version_info[:2], sep='.')").strip()],
                name: [self.entry["version"]],
            },
        }
        self.matrix = json.dumps({"version": 1, "scenarios": {"suite": scenario}})
        self.locked: list[str] = []

    def in_cell(self, backend: str, number: int) -> SuiteRun:
        """Runs the suite in a cell, in a new folder so that nothing is reused. The venv gets the cell's packages."""
        work = shutil.copytree(self.source, self.folder / f"{backend}-{number}", symlinks=True)
        (work / "matrix.yaml").write_text(self.matrix)
        (cell,) = json.loads(self._compatgrid(work, "run", "--backend", backend))["cells"]
        if cell["status"] not in ("pass", "fail"):
            raise NotCompared(f"the cell is {cell['status']}: {cell['reason']}")
        locked = [f"{package}=={version}" for package, version in cell["installed"].items()]
        if locked != self.locked:
            self._pip("install", *locked)
            self.locked = locked
        shown = json.loads(self._compatgrid(work, "show", cell["id"]))
        return SuiteRun(cell["status"] == "pass", shown["test_outcomes"] or {}, shown["log"] or "")

    def in_venv(self, uid: int, number: int) -> SuiteRun:
        """Runs the suite in the venv, as that user would after logging in and activating it."""
        run = self.folder / f"venv-{uid}-{number}"
        work = shutil.copytree(self.source, run / "work", symlinks=True)
        junit = run / "junit.xml"
        home = run / "home"
        home.mkdir()
        # Suites leave files of fixed names there, which stop the next user. A socket needs the path to be short.
        temporary = tempfile.mkdtemp(dir=self.folder.parent)
        user = pwd.getpwuid(uid)
        become: dict[str, Any] = {}
        if uid != os.getuid():
            call("chown", "-hR", f"{uid}:{user.pw_gid}", run, self.venv, temporary)
            become = {"user": uid, "group": user.pw_gid, "extra_groups": []}
        env = {
            "PATH": f"{self.venv}/bin:/usr/local/bin:/usr/bin:/bin",
            "VIRTUAL_ENV": str(self.venv),
            "HOME": str(home),
            "PWD": str(work),
            "USER": user.pw_name,
            "LOGNAME": user.pw_name,
            "SHELL": "/bin/bash",
            "LANG": os.environ.get("LANG", "C.UTF-8"),
            "TMPDIR": temporary,
        }
        command = ["timeout", "-sKILL", str(TIMEOUT), *self.command]
        if "pytest" in self.command:
            command.append(f"--junitxml={junit}")
        with (run / "log").open("w") as log:
            code = subprocess.call(
                command, cwd=work, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, umask=0o022, **become
            )
        said = (run / "log").read_text(errors="replace")
        if junit.exists():
            tests = read_junit(junit.read_text())
        else:
            tests = read_unittest(said)
        return SuiteRun(code == 0, tests, said)

    def _compatgrid(self, work: Path, *arguments: str) -> str:
        program = Path(sys.executable).with_name("compatgrid")
        return call(program, *arguments, "--file", work / "matrix.yaml", "--json", codes=(0, 1, 3))

    def _pip(self, verb: str, *arguments: object) -> None:
        call(self.venv / "bin/python", "-m", "pip", verb, "--quiet", "--no-deps", *arguments)


def compare_project(name: str, folder: Path, python: str, backends: Sequence[str]) -> dict[str, Comparison]:
    project, found = Project(name, folder, python), {}
    in_venv = cache(project.in_venv)
    for backend in backends:
        # A container's user is never root, and root passes or skips some tests that others do not.
        uid = os.getuid()
        if backend == "docker" and uid == 0:
            uid = pwd.getpwnam("nobody").pw_uid
        accepted = []
        for limit in project.entry.get("accepted", []):
            if backend in limit["backends"]:
                accepted += limit["tests"]
        found[backend] = compare_until_settled(partial(in_venv, uid), partial(project.in_cell, backend), accepted)
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", metavar="PROJECT", help=f"default: {', '.join(SUITES['projects'])}")
    parser.add_argument("--backend", choices=BACKENDS, help="default: both")
    parser.add_argument(
        "--python",
        default=shutil.which("python3", path=os.defpath) or sys.executable,
        help="for the plain venv; any user must be able to run it (default: %(default)s)",
    )
    parser.add_argument("--keep", action="store_true", help="leave the venvs, logs and results for a closer look")
    options = parser.parse_args()
    if unknown := set(options.projects) - set(SUITES["projects"]):
        parser.error(f"no such project: {', '.join(sorted(unknown))}; choose from {', '.join(SUITES['projects'])}")
    backends = [options.backend] if options.backend else BACKENDS

    os.umask(0o022)
    root = Path(tempfile.mkdtemp(prefix="fidelity"))
    root.chmod(0o755)
    rows, faults, flaky = [], [], []
    try:
        for name in options.projects or SUITES["projects"]:
            print(f"Comparing {name}", file=sys.stderr)
            try:
                comparisons = compare_project(name, root / name, options.python, backends)
            except (NotCompared, OSError) as error:
                faults.append(f"{name}: {error}")
                continue
            for backend, found in comparisons.items():
                counts = [len(tests) for tests in (found.agree, found.flaky, found.accepted, found.different)]
                release = f"{name} {SUITES['projects'][name]['version']}"
                rows.append([release, backend, sum(counts), *counts, len(found.passed)])
                flaky += [f"{name}, {backend}: {test} is flaky" for test in found.flaky]
                faults += [f"{name}, {backend}: {fault}" for fault in found.faults]
    finally:
        if options.keep:
            print(f"Kept in {root}", file=sys.stderr)
        else:
            remove_tree(root)
    totals = [["all", b, *(sum(row[n] for row in rows if row[1] == b) for n in range(2, 8))] for b in backends]
    headings = ["Project", "Back end", "Tests", "Agree", "Flaky", "Limit", "Differ", "Pass in both"]
    print(tabulate(rows + totals, headings, "github"))
    print("", *flaky, *faults, sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
