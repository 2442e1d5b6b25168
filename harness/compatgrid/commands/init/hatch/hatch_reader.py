"""Has hatch describe a project's environments, and chooses those that are its tests."""

import logging
import re
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from compatgrid.commands.init.github.job_runs import JobRun, calls_of
from compatgrid.commands.init.stated.argument_places import MARKER, with_places
from compatgrid.commands.init.stated.asking import ask, install_for_asking
from compatgrid.commands.init.stated.environments import StatedEnvironment, StatedMatrix, ToolFolders
from compatgrid.commands.init.stated.program_calls import UNKNOWN, Call, option_values
from compatgrid.commands.init.stated.selection import NOT_TESTS
from compatgrid.commands.init.stated.sequences import environments_of
from compatgrid.commands.init.stated.shell_reading import Shell
from compatgrid.project.file_contents import optional_toml
from compatgrid.project.package import Package

log = logging.getLogger(__name__)
DescribedEnvironment = Mapping[str, Any]  # as describer.py writes it
HATCH = "hatch>=1.18,<1.19"  # describer.py uses its inner classes
TEST_GROUP = "hatch-test"  # the environments of `hatch test`
USUAL_SCRIPTS = ("test", "tests", "run", "unit", "pytest", "no-cov", "cov")
# The options of `hatch`, `hatch test` and `hatch env run` that take the next word as their value.
HATCH_VALUES = re.compile(r"-(e|i|x|py|f)|--(env|include|exclude|python|filter|retries|retry-delay|cover-xml-output)")
TEST_FLAGS = re.compile(r"-[acprs]+|--(all|cover.*|parallel|randomize|show|(python|include|exclude|retr.*)=.*)")


@dataclass(frozen=True)
class _HatchRun:
    group: str  # an environment, or all those of its matrix
    words: tuple[str, ...]  # a script's name or a command, with arguments


def find_hatch_file(root: Path, jobs: Sequence[JobRun]) -> Path | None:
    """Returns the file that has hatch's environments. `hatch test` needs none, so a workflow may be the only sign."""
    if optional_toml(root / "hatch.toml").get("envs"):
        return root / "hatch.toml"
    has_environments = optional_toml(root / "pyproject.toml").get("tool", {}).get("hatch", {}).get("envs")
    if has_environments or _runs_in_workflows(jobs):
        return root / "pyproject.toml"
    return None


def read_hatch(file: Path, package: Package, jobs: Sequence[JobRun]) -> StatedMatrix:
    """Raises HarnessError."""
    log.info("Fetching hatch, and running it on %s to see its environments.", file.name)
    root = package.root.resolve()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        install_for_asking([HATCH], scratch)
        answer = ask(Path(__file__).with_name("describer.py"), {"marker": MARKER}, root, scratch)
    folders = ToolFolders(root=str(root), scratch=str(scratch))
    groups: dict[str, list[DescribedEnvironment]] = {}
    for described in answer["environments"]:
        groups.setdefault(described["group"], []).append(described)
    if not groups[TEST_GROUP][0]["has_matrix"]:  # those Pythons are hatch's choice, and not the project's
        groups[TEST_GROUP] = [{**groups[TEST_GROUP][0], "name": TEST_GROUP, "python": ""}]

    runs = _chosen(groups, file, jobs, folders)
    lost = [f"the plugin {plugin}" for plugin in answer["plugins"]]
    environments = []
    for run in runs:
        for described in groups[run.group]:
            environments += _environments(described, run.words, folders, lost)
    for group in sorted(groups.keys() - {run.group for run in runs} - {TEST_GROUP, "default"}):
        reason = groups[group][0].get("error") or "not tests"
        if _usual_run(groups[group], folders):
            reason = "other environments are the usual tests"
        environments.append(StatedEnvironment(name=group, left_out=reason))
    return StatedMatrix(tool="hatch", file=file.name, folders=folders, environments=environments)


def _chosen(
    groups: Mapping[str, Sequence[DescribedEnvironment]], file: Path, jobs: Sequence[JobRun], folders: ToolFolders
) -> list[_HatchRun]:
    """Returns the tests that workflows run. Failing that it is those with a matrix, or those with a usual name."""
    runs: dict[str, _HatchRun] = {}
    for run in _runs_in_workflows(jobs):
        if run.group in groups and _runs_tests(groups[run.group][0], run.words, folders):
            runs.setdefault(f"{run.group}:{run.words[0]}", run)
    if runs:
        return list(runs.values())

    settings = optional_toml(file)
    written = settings.get("envs") or settings.get("tool", {}).get("hatch", {}).get("envs", {})
    usual = {}
    for group in written:
        usual_run = _usual_run(groups.get(group, ()), folders)
        if usual_run:
            usual[group] = usual_run
    with_matrix = [run for group, run in usual.items() if groups[group][0]["has_matrix"]]
    with_usual_name = [usual[group] for group in (TEST_GROUP, "test", "tests", "default") if group in usual]
    return with_matrix or with_usual_name[:1] or list(usual.values())


def _usual_run(group: Sequence[DescribedEnvironment], folders: ToolFolders) -> _HatchRun | None:
    """Returns the script that runs an environment's tests, if it has one."""
    if not group or "error" in group[0] or NOT_TESTS.fullmatch(group[0]["group"]):
        return None
    first = group[0]
    for script in (*USUAL_SCRIPTS, *first["scripts"]):
        if script in first["scripts"] and _runs_tests(first, [script], folders):
            return _HatchRun(first["group"], (script,))
    return None


def _runs_in_workflows(jobs: Sequence[JobRun]) -> list[_HatchRun]:
    runs = []
    for call in calls_of("hatch", jobs):
        group = [call.variables.get("HATCH_ENV", "default"), *option_values(call.program, "-e", "--env")][-1]
        match _without_options(call.program[1:]):
            case ["test", *words] if not {"--show", "-s"} & set(words):
                runs.append(_HatchRun(TEST_GROUP, ("run", *_arguments_of_test(words))))
            case ["run", *words] | ["env", "run", *words] if _without_options(words):
                first, *arguments = _without_options(words)
                named, _, script = first.rpartition(":")
                runs.append(_HatchRun((named or group).split(".")[0], (script, *arguments)))
    return [run for run in runs if UNKNOWN not in "".join(run.words)]


def _without_options(words: Sequence[str]) -> list[str]:
    """Drops hatch's own options from the start, and its choices from a matrix such as `+py=3.12`."""
    while words and words[0].startswith(("-", "+")):
        words = words[2:] if HATCH_VALUES.fullmatch(words[0]) else words[1:]
    return list(words)


def _arguments_of_test(words: Sequence[str]) -> list[str]:
    """Returns what `hatch test` passes on to pytest."""
    arguments: list[str] = []
    remaining = iter(words)
    for word in remaining:
        if word == "--":
            arguments += remaining
        elif HATCH_VALUES.fullmatch(word):
            next(remaining, None)
        elif not TEST_FLAGS.fullmatch(word):
            arguments.append(word)
    return arguments


def _runs_tests(described: DescribedEnvironment, words: Sequence[str], folders: ToolFolders) -> bool:
    return "error" in described or any(call.runs_tests for call in _script_calls(described, words, folders))


def _script_calls(described: DescribedEnvironment, words: Sequence[str], folders: ToolFolders) -> list[Call]:
    """Returns the calls of a script or a command, with the place for the user's arguments."""
    script = described["scripts"].get(words[0])
    if not script:
        return _calls([shlex.join(words)], described, folders)
    lines = script["plain"]
    if words[1:]:
        lines = [line.replace(MARKER, shlex.join(words[1:])) for line in script["marked"]]
    return with_places(_calls(lines, described, folders), _calls(script["marked"], described, folders))


def _calls(lines: Sequence[str], described: DescribedEnvironment, folders: ToolFolders) -> list[Call]:
    variables = {name: value for name, value in described["variables"].items() if not name.startswith("HATCH_")}
    calls = []
    for line in lines:
        for call in Shell(folders.root, variables, {}).run(line.removeprefix("- ")):
            calls.append(replace(call, may_fail=line.startswith("- ")))
    return calls


def _environments(
    described: DescribedEnvironment, words: Sequence[str], folders: ToolFolders, lost: Sequence[str]
) -> list[StatedEnvironment]:
    if "error" in described:
        return [StatedEnvironment(name=described["name"], left_out=f"hatch cannot read it: {described['error']}")]
    is_for_linux = "linux" in (described["platforms"] or ["linux"])
    members = [path.replace(folders.root, ".", 1) for path in described["members"]]
    base = StatedEnvironment(
        name=described["name"],
        suite=described["group"].removeprefix("hatch-"),
        python=described["python"],
        requirements=[*(_as_path(line, folders.root) for line in described["dependencies"]), *members],
        extras=described["features"],
        groups=described["groups"],
        installs_project=described["installs_project"],
        lost=lost,
        left_out="" if is_for_linux else "not for Linux",
    )
    calls = _calls([*described["before"], *described["after"]], described, folders)
    calls += _script_calls(described, words, folders)
    return environments_of(base, calls, folders, keeps_scripts=True)


def _as_path(requirement: str, root: str) -> str:
    """Returns `NAME[EXTRAS] @ {root:uri}/FOLDER` as the path that pip would take."""
    found = re.fullmatch(rf"[\w.-]+(\[.*\])? ?@ file://{re.escape(root)}(\S*)", unquote(requirement))
    return f".{found[2]}{found[1] or ''}" if found else requirement
