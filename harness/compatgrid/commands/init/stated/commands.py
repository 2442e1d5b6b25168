"""Turns an environment's commands into the one command of a scenario."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from compatgrid.commands.init.stated.environments import ToolFolders
from compatgrid.commands.init.stated.installs import Installs
from compatgrid.commands.init.stated.paths import in_cell
from compatgrid.commands.init.stated.program_calls import split_launcher
from compatgrid.model.arguments import command_line, has_place, place_for_arguments

# Programs that check style, build or report. What they find is no incompatibility.
CHORES = re.compile(
    r"(flake8|pyflakes|pycodestyle|pydocstyle|pylint|ruff|black|isort|bandit|codespell|pre.commit|prek|mypy|pyright|ty"
    r"|basedpyright|pyrefly|sphinx.*|mkdocs|towncrier|twine|build|check.manifest|pyroma|coverage|codecov|coveralls"
    r"|prospector|pylama|yapf|pyupgrade|vulture|doc8|rstcheck|interrogate|diff.cover|pip|uv|poetry|pdm|pipenv"
    r"|pipdeptree|safety|pip.audit|stubtest|slotscheck|deptry|genbadge|coverage.badge)(\..*)?"
)
# Commands that only print, or that build the project, which a cell has already.
NEEDLESS = re.compile(
    r"\S+ (--version|-V+)|echo( .*)?|(uv )?pip (freeze|list|show|debug)\b.*|uv (tree|venv|python)\b.*"
    r"|python (\./)?setup\.py (-q )?(build\w*|clean|develop|install|egg_info|sdist|bdist\w*|check)\b.*"
)
RUNS_TESTS = re.compile(r"(?<![a-z])(py|unit|doc|run|nose|s)?test(s|r|runner)?(?![a-z])|^(trial|nose2?|green|behave)$")
# The options of `coverage run` that take the next word as their value.
COVERAGE_VALUES = ("--source", "--rcfile", "--include", "--omit", "--context", "--concurrency", "--data-file")
# The options of pytest that only say where reports and scratch files go.
REPORTING = re.compile(r"--(cov(-report|-config|-fail-under|-context)?|junit-?xml|basetemp|html)")
# Django's runner with a report, which would hide each test's result from a cell.
XML_RUNNER = re.compile(r"(--testrunner=)?xmlrunner\.extra\.[\w.]+")
CANNOT_RUN = re.compile(r"^make |^python (\./)?setup\.py ")  # each would set up an environment of its own


@dataclass(kw_only=True)
class Steps:
    """An environment's commands, sorted by what they do."""

    kept: list[list[str]] = field(default_factory=list)
    installs: Installs = field(default_factory=Installs)
    left_out: list[str] = field(default_factory=list)  # the names of programs

    @property
    def run_tests(self) -> bool:
        """Whether one of the first words of a command names a test runner, or a test script."""
        for words in self.kept:
            program_and_script = [word for word in command_line(words) if not re.match(r"-|\w+::", word)]
            for word in program_and_script[:4]:
                if "\n" not in word and RUNS_TESTS.search(os.path.basename(word)):
                    return True
        return False


def sort_commands(commands: Sequence[Sequence[str]]) -> Steps:
    steps = Steps()
    for command in commands:
        may_fail = list(command[:1]) == ["-"]
        if may_fail:
            command = command[1:]
        words = [word for word in command if word]  # an empty word is a substitution of nothing
        if not command_line(words):
            continue
        launcher, words = split_launcher(_with_program_spelled_out(words))
        steps.installs.read(launcher)
        words = _unwrapped(_with_program_spelled_out(words))
        program = _from_module_on(command_line(words))
        if not program or steps.installs.read(program) or NEEDLESS.fullmatch(" ".join(program)):
            continue
        if may_fail or CHORES.fullmatch(program[0]):
            steps.left_out.append(" ".join(program[:2]) if program[0] in ("pip", "uv") else program[0])
        else:
            steps.kept.append(words)
    return steps


def _from_module_on(words: Sequence[str]) -> Sequence[str]:
    """Returns the words after `python -I -m` and the like, and any other command as it is."""
    if re.match(r"python( -\w+)* -m ", " ".join(words)):
        return words[words.index("-m") + 1 :]
    return words


def _with_program_spelled_out(words: list[str]) -> list[str]:
    """Drops a place for arguments whose default holds the program. The arguments then go at the command's end."""
    for position, word in enumerate(words):
        if not has_place([word]):
            continue
        default = command_line([word])
        if position == 0 or words[position - 1] in ("run", "-m") or (words[position - 1] == "python" and default):
            return [*words[:position], *default, *words[position + 1 :]]
    return words


def _unwrapped(words: list[str]) -> list[str]:
    """The command with its program found on the PATH, and with `python` in place of `coverage run`."""
    if not words:
        return words
    words = [re.sub(r"^(/.*|(\./)?\.?venv)/bin/", "", words[0]), *words[1:]]
    if re.fullmatch(r"python[\d.]*t?", words[0]):
        arguments = words[1:]
        words = ["python"]
        for word in arguments:
            words += _split_module_flag(word)
    if "run" in words:
        launcher = words[: words.index("run")]
        arguments = words[len(launcher) + 1 :]
        if launcher in (["coverage"], ["coverage3"]):
            return _without_coverage(arguments, [])
        if launcher[:1] == ["python"] and launcher[-2:] == ["-m", "coverage"]:
            return _without_coverage(arguments, launcher[1:-2])
    if words[0] == "py.test":
        return ["pytest", *words[1:]]
    return words


def _without_coverage(arguments: list[str], python_flags: list[str]) -> list[str]:
    """The command that `coverage run` would measure, given these arguments."""
    while arguments and arguments[0].startswith("-") and not re.fullmatch(r"-[ap]*m\w*|--module", arguments[0]):
        option_length = 2 if arguments[0] in COVERAGE_VALUES else 1
        arguments = arguments[option_length:]
    arguments = _with_program_spelled_out(arguments)
    if not arguments:
        return ["coverage", "run"]  # its configuration names the command
    module = re.fullmatch(r"-[ap]*m(?P<name>\w*)|--module", arguments[0])
    if module:
        arguments = ["-m", *filter(None, [module["name"]]), *arguments[1:]]
    elif re.fullmatch(r"/.*/bin/[\w.-]+", arguments[0]):  # a program of the environment
        return _unwrapped(arguments)
    return ["python", *python_flags, *arguments]


def _split_module_flag(word: str) -> list[str]:
    """Returns `-Im` as `-I` and `-m`, and `-mpytest` as `-m` and `pytest`. Any other word stays as it is."""
    if re.fullmatch(r"-[IEBbsuO]+m", word):
        return [word.removesuffix("m"), "-m"]
    if word in ("-mpytest", "-mcoverage", "-mpip", "-munittest"):
        return ["-m", word.removeprefix("-m")]
    return [word]


def one_command(steps: Steps, folder: str, folders: ToolFolders, *, has_coverage: bool) -> list[str] | None:
    """Joins the commands into one, or returns None if they cannot run in a cell.

    `folder` is where they run, within the project.
    """
    commands = []
    for command in steps.kept:
        if CANNOT_RUN.search(" ".join(command)):
            return None
        words = _words_in_cell(command, folder, folders, is_pytest=_runs_pytest(command))
        if has_coverage and _runs_pytest(command):
            words.insert(words.index("pytest") + 1, "--no-cov")
        commands.append(words)
    if not commands:
        return None
    if len(commands) == 1 and folder == "." and commands[0][0] != "!":
        return commands[0]

    if not any(has_place(words) for words in commands):
        # The last run of pytest takes the words after --, or else the last command.
        pytest_runs = [words for words in commands if _runs_pytest(words)]
        (pytest_runs or commands)[-1].append(place_for_arguments())
    lines = [_shell_line(words) for words in commands]
    if folder != ".":
        lines.insert(0, f"cd {shlex.quote(folder)}")
    return ["sh", "-c", " && ".join(lines)]


def _shell_line(words: Sequence[str]) -> str:
    """`!` inverts the exit code in tox as in a shell, so it is not quoted."""
    return " ".join(word if word == "!" or has_place([word]) else shlex.quote(word) for word in words)


def _runs_pytest(words: Sequence[str]) -> bool:
    return words[0] == "pytest" or ("-m", "pytest") in pairwise(words)


def _words_in_cell(
    words: Sequence[str], folder: str, folders: ToolFolders, *, is_pytest: bool, before: str = ""
) -> list[str]:
    """Returns the words with a cell's paths. pytest loses its options for reports, such as a threshold of coverage."""
    kept = []
    for previous, word in pairwise([before, *words]):
        installed = re.search(r"^/.*/site-packages/(.+?)/?$", word)
        if has_place([word]):
            default = _words_in_cell(command_line([word]), folder, folders, is_pytest=is_pytest, before=previous)
            kept.append(place_for_arguments(default))
        elif is_pytest and _is_for_a_report(word, previous):
            continue
        elif XML_RUNNER.fullmatch(word):
            if previous == "--testrunner":
                kept.pop()
        elif is_pytest and installed:  # so that the tests' ids do not hold the version of Python
            kept += ["--pyargs", installed[1].removesuffix(".py").replace("/", ".")]
        else:
            kept.append(in_cell(word, folder, folders))
    return kept


def _is_for_a_report(word: str, before: str) -> bool:
    """Whether a word is one of the reporting options, or is the value of the one before it."""
    if not word.startswith("-"):
        return bool(REPORTING.fullmatch(before))
    option = word.partition("=")[0]
    return bool(REPORTING.fullmatch(option)) or option.startswith(("--cov-", "--no-cov"))
