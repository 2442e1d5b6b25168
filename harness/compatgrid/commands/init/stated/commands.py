"""Turns an environment's commands into the one command of a scenario."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from compatgrid.commands.init.stated.environments import ToolFolders

# Programs that check style, build or report. What they find is no incompatibility.
CHORES = re.compile(
    r"(flake8|pyflakes|pycodestyle|pydocstyle|pylint|ruff|black|isort|bandit|codespell|pre.commit|prek|mypy|pyright|ty"
    r"|basedpyright|pyrefly|sphinx.*|mkdocs|towncrier|twine|build|check.manifest|pyroma|coverage|codecov|coveralls"
    r"|prospector|pylama|yapf|pyupgrade|vulture|doc8|rstcheck|interrogate|diff.cover|pip|uv|echo)(\..*)?"
)
# These only install the project, which a cell does anyway.
INSTALLER = re.compile(r"(poetry|pdm|flit|uv) (install|sync)")
# The options of pip that take the next word as their value.
PIP_VALUES = (
    "-r",
    "--requirement",
    "-c",
    "--constraint",
    "-e",
    "--editable",
    "-i",
    "--index-url",
    "--extra-index-url",
    "-f",
    "--find-links",
    "--no-binary",
    "--only-binary",
    "--python",
)
RUNS_TESTS = re.compile(r"(?<![a-z])(py|unit|doc|run|nose|s)?test(s|r|runner)?(?![a-z])|^(trial|nose2?|green|behave)$")
# Likewise those of `coverage run`.
COVERAGE_VALUES = ("--source", "--rcfile", "--include", "--omit", "--context", "--concurrency", "--data-file")
# The options of pytest that only say where reports and scratch files go.
REPORTING = re.compile(r"--(cov(-report|-config|-fail-under|-context)?|junit-?xml|basetemp|html)")
CANNOT_RUN = re.compile(r"^make |setup\.py |/site-packages")  # a cell has no make, and builds nothing


@dataclass(kw_only=True)
class Steps:
    """An environment's commands, sorted by what they do."""

    kept: list[list[str]] = field(default_factory=list)
    installed: list[str] = field(default_factory=list)  # as lines of a requirements file
    left_out: list[str] = field(default_factory=list)  # the names of programs

    @property
    def run_tests(self) -> bool:
        """Whether one of the first words of a command names a test runner, or a test script."""
        for words in self.kept:
            for word in words[:4]:
                if RUNS_TESTS.search(os.path.basename(word)):
                    return True
        return False


def sort_commands(commands: Sequence[Sequence[str]]) -> Steps:
    steps = Steps()
    for command in commands:
        may_fail = list(command[:1]) == ["-"]
        if may_fail:
            command = command[1:]
        words = _unwrapped([word for word in command if word])  # an empty word is a substitution of nothing
        program = words[2:] if words[:2] == ["python", "-m"] else words
        if program[:2] == ["pip", "install"] or program[:3] == ["uv", "pip", "install"]:
            arguments = program[program.index("install") + 1 :]
            steps.installed += _install_lines(arguments)
        elif _is_needless(program):
            continue
        elif may_fail or CHORES.fullmatch(program[0]):
            steps.left_out.append(program[0])
        else:
            steps.kept.append(words)
    return steps


def _is_needless(words: Sequence[str]) -> bool:
    """Whether a command is empty, only prints a version, or only installs the project."""
    if not words:
        return True
    if words[1:] in (["--version"], ["-V"], ["-VV"]):
        return True
    return bool(INSTALLER.fullmatch(" ".join(words[:2])))


def _unwrapped(words: list[str]) -> list[str]:
    """The command without `poetry run` and the like, and with `python` in place of `coverage run`."""
    if not words:
        return words
    program = re.sub(r"^/.*/bin/", "", words[0])
    words = [program, *words[1:]]
    is_wrapped = words[:2] in (["poetry", "run"], ["pdm", "run"], ["uv", "run"])
    wrapper_has_options = len(words) > 2 and words[2].startswith("-")
    if is_wrapped and not wrapper_has_options:
        words = words[2:]
    if words and re.fullmatch(r"python[\d.]*", words[0]):
        arguments = words[1:]
        words = ["python"]
        for word in arguments:
            words += _split_module_flag(word)
    coverage = re.match(r"(?:python (?P<flags>.*?)-m )?coverage3? run ", " ".join(words))
    if coverage:
        python_flags = (coverage["flags"] or "").split()
        arguments = words[words.index("run") + 1 :]
        return _without_coverage(arguments, python_flags)
    if words[:1] == ["py.test"]:
        return ["pytest", *words[1:]]
    return words


def _without_coverage(arguments: list[str], python_flags: list[str]) -> list[str]:
    """The command that `coverage run` would measure, given these arguments."""
    while arguments and arguments[0].startswith("-") and arguments[0] not in ("-m", "--module"):
        option_length = 2 if arguments[0] in COVERAGE_VALUES else 1
        arguments = arguments[option_length:]
    arguments = ["-m" if word == "--module" else word for word in arguments]
    if arguments and re.fullmatch(r"/.*/bin/[\w.-]+", arguments[0]):  # a program of the environment
        return _unwrapped(arguments)
    return ["python", *python_flags, *arguments]


def _split_module_flag(word: str) -> list[str]:
    """Returns `-Im` as `-I` and `-m`, and any other word as it is."""
    if re.fullmatch(r"-[IEBbsuO]+m", word):
        return [word.removesuffix("m"), "-m"]
    return [word]


def _install_lines(arguments: Sequence[str]) -> list[str]:
    """Turns the arguments of `pip install` into lines of a requirements file. Flags such as `-U` are dropped."""
    lines = []
    words = iter(arguments)
    for word in words:
        holds_its_value = re.match(r"-[rce].", word)  # as in -rtests.txt
        if word in PIP_VALUES:
            value = next(words, "")
            lines.append(f"{word} {value}")
        elif holds_its_value or not word.startswith("-"):
            lines.append(word)
    return lines


def one_command(steps: Steps, folder: str, folders: ToolFolders, *, has_coverage: bool) -> list[str] | None:
    """Joins the commands into one, or returns None if they cannot run in a cell.

    `folder` is where they run, within the project.
    """
    commands = []
    for command in steps.kept:
        words = _without_reports(command, has_coverage)
        if CANNOT_RUN.search(" ".join(words)):
            return None
        commands.append([in_cell(word, folder, folders) for word in words])
    needs_shell = len(commands) > 1 or folder != "." or commands[0][0] == "!"
    if not needs_shell:
        return commands[0]

    lines = [_shell_line(words) for words in commands]
    # The last run of pytest takes the words after --, or else the last command.
    pytest_runs = [number for number, words in enumerate(commands) if _runs_pytest(words)]
    lines[max(pytest_runs, default=-1)] += ' "$@"'
    if folder != ".":
        lines.insert(0, f"cd {shlex.quote(folder)}")
    return ["sh", "-c", " && ".join(lines), "sh"]


def _shell_line(words: Sequence[str]) -> str:
    """`!` inverts the exit code in tox as in a shell, so it is not quoted."""
    return " ".join(word if word == "!" else shlex.quote(word) for word in words)


def _runs_pytest(words: Sequence[str]) -> bool:
    return words[0] == "pytest" or ("-m", "pytest") in pairwise(words)


def _without_reports(words: list[str], has_coverage: bool) -> list[str]:
    """Drops pytest's options for reports, since a threshold of coverage is no incompatibility."""
    if not _runs_pytest(words):
        return words
    kept: list[str] = []
    for before, word in pairwise(["", *words]):
        if _is_for_a_report(word, before):
            continue
        installed = re.search(r"/site-packages/(.+?)/?$", word)
        if installed:  # a cell's site-packages lies elsewhere, so the tests are named as a module
            module = installed[1].removesuffix(".py").replace("/", ".")
            kept += ["--pyargs", module]
        else:
            kept.append(word)
    if has_coverage:
        kept.append("--no-cov")
    return kept


def _is_for_a_report(word: str, before: str) -> bool:
    """Whether a word is one of the reporting options, or is the value of the one before it."""
    if not word.startswith("-"):
        return bool(REPORTING.fullmatch(before))
    option = word.partition("=")[0]
    return bool(REPORTING.fullmatch(option)) or option.startswith(("--cov-", "--no-cov"))


def in_cell(text: str, folder: str, folders: ToolFolders) -> str:
    """Makes the paths in a text relative to `folder`.

    Both the project and the tool's own folders become the cell's working folder, which also takes scratch files.
    """
    scratch = re.escape(folders.scratch)
    text = re.sub(rf"{scratch}/work/[^/]+/bin/", "", text)  # an environment's programs are on the cell's PATH
    text = re.sub(r"--basetemp[= ]\S+", "", text)  # pytest empties it, so it must not become the working folder

    tools_folder = rf"{scratch}(/home|/work(/[^/\s:]+(/tmp|/log)?)?)?"  # HOME, or an environment's own
    root = re.escape(folders.root).replace(r"\ ", r"\\? ")  # tox escapes the spaces of a path in `deps`
    starts_path = r"(?:(?<![\w.])|(?<=^-[rce]))"  # it is within no word, though it may follow -r directly
    ends_name = r"(?![\w.-])"
    slash_before_name = r"(/(?=\w))?"
    path = re.compile(f"{starts_path}({tools_folder}|{root}){ends_name}{slash_before_name}")

    way_up = "/".join(".." for _ in Path(folder).parts)  # from `folder` to the working folder

    def relative(found: re.Match[str]) -> str:
        if not found[0].endswith("/"):
            return way_up or "."
        return f"{way_up}/" if way_up else ""

    return path.sub(relative, text)
