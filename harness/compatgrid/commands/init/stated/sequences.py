"""Makes environments of a sequence of calls: one for each run of tests, with what was installed and prepared for it."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from compatgrid.base.text import shorten
from compatgrid.commands.init.stated.commands import CHORES
from compatgrid.commands.init.stated.environments import StatedEnvironment, ToolFolders
from compatgrid.commands.init.stated.program_calls import UNKNOWN, Call, split_launcher

# Commands that set the scene for tests, and that need nothing but the cell.
PREPARATION = re.compile(
    r"(mkdir|cp|touch|psql|createdb|createuser|alembic|pybabel) .*"
    r"|.*(manage\.py|django(-admin)?) (migrate|collectstatic|compilemessages|createcachetable)\b.*"
)
# Commands that change nothing for the tests, or that make what a cell has already.
WITHOUT_BEARING = re.compile(
    r"(echo|printf|ls|cat|pwd|which|printenv|date|uname|whoami|df|chmod|pg_isready|venv|virtualenv|pipx)( .*)?"
    r"|(tee|grep|sort|head|tail|cut|tr|wc|false)( .*)?|\S*(manage(\.py)?|django(-admin)?) check"
    r"|(apt|apt-get|pip3?|uv|poetry|pdm|pipenv|hatch)( .*)?|\S+ (--version|-V+)|python -c .*\b(print|version)\b.*"
    r"|mkdir (-p )?\S*(cov|report|result|junit)\S*|python -c import [\w.]+"
)
# A workflow installs these to drive the tests or to report on them, and no test uses them.
DRIVERS = re.compile(r"(pip|pipx|pipenv|poetry|pdm|uv|codecov|coveralls|python-coveralls|twine)([<>=~!\[].*)?")
BUILT_PROJECT = re.compile(r"(\S*\bdist/[^\s\[]*|\S*\*\S*\.(whl|tar\.gz))(?P<extras>\[.*\])?")
FILE_OPTIONS = ("-r", "--requirement", "-c", "--constraint")
PYTHON_OPTIONS = ("-p", "--python")


def environments_of(
    base: StatedEnvironment, calls: Sequence[Call], folders: ToolFolders, *, keeps_scripts: bool
) -> list[StatedEnvironment]:
    """`base` holds what the calls do not say. With `keeps_scripts`, any run of Python before the tests is kept."""
    tests = [call for call in calls if call.runs_tests]
    if not tests:
        return [replace(base, left_out=base.left_out or "not tests")]
    has_sure_tests = any(call.is_sure for call in tests)
    environments: list[StatedEnvironment] = []
    earlier: list[Call] = []
    for call in calls:
        if not call.runs_tests:
            earlier.append(call)
            continue
        environment = _environment(base, earlier, call, folders, keeps_scripts)
        if has_sure_tests and not call.is_sure:
            environment = _left_out(environment, call, "it runs under a condition that only a real run can tell")
        elif environments and any("uninstall" in other.program[:3] for other in calls[calls.index(tests[0]) :]):
            environment = _left_out(environment, call, "it is run again with a package removed")
        environments.append(environment)
    return environments


def _left_out(environment: StatedEnvironment, test: Call, reason: str) -> StatedEnvironment:
    if environment.left_out:
        return environment
    return replace(environment, name=f"{shown(test)} in {environment.suite}", left_out=reason)


def _environment(
    base: StatedEnvironment, earlier: Sequence[Call], test: Call, folders: ToolFolders, keeps_scripts: bool
) -> StatedEnvironment:
    commands = []
    lost = list(base.lost)
    for call in earlier:
        if call.installs and call.is_sure:
            commands += _installation(call, folders, lost)
        elif _prepares(call, test, keeps_scripts):
            commands.append(list(call.words))
        elif has_bearing(call):
            lost.append(shown(call))

    words = _without_python_choice(test.words)
    variables = {name: value for name, value in test.variables.items() if UNKNOWN not in value}
    lost += [f"the variable {name}" for name in test.variables if name not in variables]
    environment = replace(
        base,
        commands=[*commands, words],
        folder=test.folder,
        variables={**base.variables, **variables},
        takes_lowest=any(call.variables.get("UV_RESOLUTION", "").startswith("lowest") for call in (*earlier, test)),
        lost=lost,
    )
    if UNKNOWN in test.folder or any(UNKNOWN in word for word in words):
        return _left_out(environment, test, "only a real run can tell its words")
    if test.may_fail:
        return _left_out(environment, test, "allowed to fail")
    return environment


def has_bearing(call: Call) -> bool:
    """Whether tests may go differently without the call."""
    if call.installs or call.writes_to not in ("", os.devnull) or "uninstall" in call.program[:3]:
        return True
    return not (WITHOUT_BEARING.fullmatch(" ".join(call.program)) or CHORES.fullmatch(call.program[0]))


def _prepares(call: Call, test: Call, keeps_scripts: bool) -> bool:
    """Whether the call is one that a cell can make before its tests."""
    line = " ".join(call.program)
    if not call.is_sure or call.may_fail or call.writes_to or call.folder != test.folder or UNKNOWN in line:
        return False
    if PREPARATION.fullmatch(line):
        return not WITHOUT_BEARING.fullmatch(line)
    is_script = call.program[0] == "python" and "setup.py" not in line
    return keeps_scripts and is_script and not WITHOUT_BEARING.fullmatch(line)


def _installation(call: Call, folders: ToolFolders, lost: list[str]) -> list[list[str]]:
    """Returns the command as if it ran in the project's folder. What it has to do without is added to `lost`."""
    program = _without_python_choice(call.program)
    if program[0] == "pip3":
        program[0] = "pip"
    verb = 3 if program[:2] == ["uv", "pip"] else 2
    words = program[:verb]
    for before, word in pairwise(program[verb - 1 :]):
        built = BUILT_PROJECT.fullmatch(word)
        names_file = before in FILE_OPTIONS and "://" not in word
        if built:
            words.append(f".{built['extras'] or ''}")
        elif UNKNOWN in word or (names_file and not os.path.isfile(os.path.join(call.folder, word))):
            lost.append(f"{word} of {shown(call)}")
            if before.startswith("-") and words[-1] == before:
                words.pop()
        elif (names_file or word.startswith(".")) and call.folder != folders.root:
            words.append(_from_root(word, call.folder, folders.root))
        elif not DRIVERS.fullmatch(word):
            words.append(word)
    for name in ("PIP_CONSTRAINT", "UV_CONSTRAINT"):
        file = call.variables.get(name, "")
        if "pip" in words[:2] and os.path.isfile(os.path.join(call.folder, file)):
            words += ["-c", _from_root(file, call.folder, folders.root)]
    return [words]


def _from_root(word: str, folder: str, root: str) -> str:
    """Returns a path, which may have extras after it, as seen from the project's folder."""
    path, bracket, extras = word.partition("[")
    relative = os.path.relpath(os.path.join(folder, path), root)
    if not relative.startswith("."):
        relative = f"./{relative}"
    return f"{relative}{bracket}{extras}"


def _without_python_choice(words: Sequence[str]) -> list[str]:
    """Drops uv's `--python`, since a cell has its own."""
    if words[0] != "uv":
        return list(words)
    launcher, started = split_launcher(words)
    if not launcher:
        launcher, started = started, []
    kept = []
    for before, word in pairwise(["", *launcher]):
        if before not in PYTHON_OPTIONS and word.partition("=")[0] not in PYTHON_OPTIONS:
            kept.append(word)
    return kept + started


def shown(call: Call) -> str:
    """Names a call in a message."""
    line = " ".join(call.words)
    if call.writes_to:
        line = f"{call.words[0]} > {os.path.basename(call.writes_to)}"
    return f"`{shorten(line, 60)}`"
