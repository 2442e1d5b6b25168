"""Has nox record a project's sessions, and chooses those that are its tests."""

import json
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import nox.project
from packaging.utils import canonicalize_name

from compatgrid.base.errors import HarnessError
from compatgrid.base.text import shorten
from compatgrid.commands.init.github.job_runs import JobRun, calls_of
from compatgrid.commands.init.stated.argument_places import MARKER, with_places
from compatgrid.commands.init.stated.asking import ask, install_for_asking
from compatgrid.commands.init.stated.environments import StatedEnvironment, StatedMatrix, ToolFolders
from compatgrid.commands.init.stated.program_calls import Call
from compatgrid.commands.init.stated.requirements import names_in
from compatgrid.commands.init.stated.selection import NOT_TESTS
from compatgrid.commands.init.stated.sequences import environments_of
from compatgrid.commands.init.stated.shell_reading import Shell
from compatgrid.project.package import Package
from compatgrid.project.trees import project_files

log = logging.getLogger(__name__)
RecordedSession = Mapping[str, Any]  # as recorder.py writes it
PLUGINS = ("nox-uv", "nox-poetry", "toml", "tomli")  # which noxfiles import without saying so anywhere
USUAL_NAMES = re.compile(r"(py|unit)?_?tests?|unit")
NOXS_VARIABLES = ("CONDA_PREFIX", "PYTHONHOME", "PYTHONNOUSERSITE", "NOX_CURRENT_SESSION")


def find_noxfile(root: Path) -> Path | None:
    file = root / "noxfile.py"
    return file if file.is_file() else None


def read_nox(file: Path, package: Package, jobs: Sequence[JobRun]) -> StatedMatrix:
    """Runs the noxfile, in a copy of the project. Raises HarnessError."""
    log.info("Running %s in a copy of the project, to see what its sessions would install and run.", file.name)
    root = file.parent.resolve()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        copy = scratch / "copy" / root.name
        _copy_project(root, copy)
        sessions = _recorded_sessions(copy, package, scratch)
    # From here on, a path in the copy is the same path in the project.
    spelled = json.dumps(sessions).replace(json.dumps(str(copy))[1:-1], json.dumps(str(root))[1:-1])
    sessions = json.loads(spelled)

    folders = ToolFolders(root=str(root), scratch=str(scratch))
    chosen = _chosen(sessions, jobs)
    environments = []
    for session in sessions:
        if session in chosen or (session["is_default"] and not _runs_tests(session)):
            environments += _environments(session, folders)
        elif _runs_tests(session):
            reason = "neither nox nor a workflow runs it by default"
            environments.append(StatedEnvironment(name=session["name"], left_out=reason))
    return StatedMatrix(tool="nox", file=file.name, folders=folders, environments=environments)


def _copy_project(root: Path, copy: Path) -> None:
    try:
        for path in project_files(root, ()):
            target = copy / path.relative_to(root)
            target.parent.mkdir(parents=True, exist_ok=True)
            if path.is_symlink() or path.is_file():
                shutil.copy(path, target, follow_symlinks=False)
            elif path.is_dir():
                target.mkdir(exist_ok=True)
        (copy / "noxfile.py").unlink(missing_ok=True)  # it may be a link, or ignored by git
        shutil.copy(root / "noxfile.py", copy)
    except OSError as error:
        raise HarnessError(f"the project cannot be copied: {error}") from None


def _recorded_sessions(copy: Path, package: Package, scratch: Path) -> list[RecordedSession]:
    """Installs what the noxfile imports, if the project declares it, and records the sessions."""
    question = {"marker": MARKER, "not_tests": NOT_TESTS.pattern}
    to_install = _script_dependencies(copy / "noxfile.py")
    declared = names_in([*PLUGINS, *map(str, package.dependencies)])
    for lines in (*package.groups.values(), *package.extras.values()):
        declared |= names_in(lines)
    while True:
        answer = ask(Path(__file__).with_name("recorder.py"), question, copy, scratch)
        if "missing" not in answer:
            return list(answer["sessions"])
        module = str(answer["missing"]).partition(".")[0]
        name = canonicalize_name(module)
        if not to_install and name not in declared:
            raise HarnessError(f"it imports {module}; list that package in the noxfile's `# /// script` block")
        declared.discard(name)
        install_for_asking(to_install or [name], scratch)
        to_install = []


def _script_dependencies(noxfile: Path) -> list[str]:
    try:
        return list(nox.project.load_toml(noxfile, missing_ok=True).get("dependencies", ()))
    except ValueError as error:
        raise HarnessError(f"its script block is wrong: {error}") from None


def _calls(session: RecordedSession, run: str = "plain") -> list[Call]:
    calls = []
    for recorded in session.get(run, {}).get("calls", ()):
        variables = {name: value for name, value in recorded["variables"].items() if name not in NOXS_VARIABLES}
        call = Call(
            words=recorded["words"], folder=recorded["folder"], variables=variables, may_fail=recorded["may_fail"]
        )
        calls += Shell(call.folder, variables, {}).within(call)
    return calls


def _runs_tests(session: RecordedSession) -> bool:
    return any(call.runs_tests for call in _calls(session))


def _chosen(sessions: Sequence[RecordedSession], jobs: Sequence[JobRun]) -> list[RecordedSession]:
    """Returns the sessions of the first choice that has any tests."""
    by_default = [session for session in sessions if session["is_default"]]
    in_workflows = _named(sessions, _names_in_workflows(jobs))
    with_usual_name = [session for session in sessions if USUAL_NAMES.fullmatch(session["name"])]
    choices = [by_default, in_workflows, with_usual_name]
    if len(by_default) == len(sessions):  # then the noxfile has made no choice
        choices = [in_workflows, by_default]
    for choice in choices:
        notified = []
        for session in choice:
            notified += session.get("plain", {}).get("notified", ())
        choice = [*choice, *_named(sessions, notified)]
        if any(map(_runs_tests, choice)):
            return choice
    return with_usual_name


def _names_in_workflows(jobs: Sequence[JobRun]) -> list[str]:
    """Returns the sessions and tags that workflows give to nox."""
    names = []
    for call in calls_of("nox", jobs):
        names += call.variables.get("NOXSESSION", "").split(",")
        is_name = False
        for word in call.program[1:]:
            option, _, value = word.partition("=")
            if word.startswith("-"):
                is_name = bool(re.fullmatch(r"-[rR]?[set]|--sessions?|--tags?", option))
                word = value
            if is_name:
                names.append(word)
    return names


def _named(sessions: Sequence[RecordedSession], names: Sequence[str]) -> list[RecordedSession]:
    """A name such as `tests-3.12(django='5.2')` stands for all the sessions of its function."""
    functions = {re.sub(r"(-(py|pypy)?-?\d[\w.]*)?(\(.*)?$", "", name) for name in names}
    return [session for session in sessions if functions & {session["name"], *session["tags"]}]


def _environments(session: RecordedSession, folders: ToolFolders) -> list[StatedEnvironment]:
    run = session.get("plain", {})
    stopped = run.get("stopped", "").replace(f"{folders.root}{os.sep}", "")
    name = (session["signatures"] or [session["name"]])[0]
    if "skipped" in run:
        return [StatedEnvironment(name=name, left_out="it skips itself")]
    if not _runs_tests(session):
        return [StatedEnvironment(name=name if stopped else session["name"], left_out=stopped or "not tests")]
    lost = [f"the file {path} that {session['name']} writes" for path in run["written"]]
    lost += [f"what depends on the output of `{shorten(line, 60)}`" for line in run["unanswered"]]
    if stopped:
        lost.append(f"the end of {session['name']} ({stopped})")
    base = StatedEnvironment(name=name, suite=session["name"], python=session["python"], lost=lost)
    calls = with_places(_calls(session), _calls(session, "marked"))
    return environments_of(base, calls, folders, keeps_scripts=True)
