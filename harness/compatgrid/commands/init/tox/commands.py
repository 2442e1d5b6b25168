"""Turns a tox environment's commands into the one command of a scenario."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from compatgrid.commands.init.tox.expansion import ToxConfig

# Programs that check style, build or report. What they find is no incompatibility.
CHORES = re.compile(
    r"(flake8|pyflakes|pycodestyle|pydocstyle|pylint|ruff|black|isort|bandit|codespell|pre.commit|prek|mypy|pyright|ty"
    r"|basedpyright|pyrefly|sphinx.*|mkdocs|towncrier|twine|build|check.manifest|pyroma|coverage|codecov|coveralls"
    r"|prospector|pylama|yapf|pyupgrade|vulture|doc8|rstcheck|interrogate|diff.cover|pip|uv|echo)(\..*)?"
)
INSTALLER = re.compile(r"(poetry|pdm|flit|uv) (install|sync)")
PIP_VALUES = (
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
COVERAGE_VALUES = ("--source", "--rcfile", "--include", "--omit", "--context", "--concurrency", "--data-file")
REPORTING = re.compile(r"--(cov(-report|-config|-fail-under|-context)?|junit-?xml|basetemp|html)")


@dataclass(kw_only=True)
class Steps:
    """An environment's commands, sorted by what they do."""

    kept: list[list[str]] = field(default_factory=list)
    installed: list[str] = field(default_factory=list)  # as lines of a requirements file
    left_out: list[str] = field(default_factory=list)  # the names of programs

    @property
    def run_tests(self) -> bool:
        return any(RUNS_TESTS.search(os.path.basename(word)) for words in self.kept for word in words[:4])


def sort_commands(commands: Sequence[list[str]]) -> Steps:
    steps = Steps()
    for words in filter(None, commands):
        may_fail = words[0] == "-"
        if may_fail:
            words = words[1:]
        words = _unwrapped([word for word in words if word])  # an empty word is a substitution of nothing
        plain = words[2:] if words[:2] == ["python", "-m"] else words
        if plain[:2] == ["pip", "install"] or plain[:3] == ["uv", "pip", "install"]:
            steps.installed += _install_lines(plain[plain.index("install") + 1 :])
        elif not plain or INSTALLER.fullmatch(" ".join(plain[:2])) or plain[1:] in (["--version"], ["-V"], ["-VV"]):
            continue
        elif may_fail or CHORES.fullmatch(plain[0]):
            steps.left_out.append(plain[0])
        else:
            steps.kept.append(words)
    return steps


def _unwrapped(words: list[str]) -> list[str]:
    """The command without `poetry run` and the like, and with `python` in place of `coverage run`."""
    if not words:
        return words
    words = [re.sub(r"^/.*/bin/", "", words[0]), *words[1:]]
    is_wrapped = words[:2] in (["poetry", "run"], ["pdm", "run"], ["uv", "run"])
    wrapper_has_options = len(words) > 2 and words[2].startswith("-")
    if is_wrapped and not wrapper_has_options:
        words = words[2:]
    if words and re.fullmatch(r"python[\d.]*", words[0]):
        arguments = words[1:]
        words = ["python"]
        for word in arguments:
            words += _split_module_flag(word)
    if coverage := re.match(r"(?:python (?P<flags>.*?)-m )?coverage3? run ", " ".join(words)):
        python_flags = (coverage["flags"] or "").split()
        return _without_coverage(words[words.index("run") + 1 :], python_flags)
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
    """`-Im` as `-I -m`."""
    return [word[:-1], "-m"] if re.fullmatch(r"-[IEBbsuO]+m", word) else [word]


def _install_lines(words: Sequence[str]) -> list[str]:
    lines, rest = [], iter(words)
    for word in rest:
        if word in ("-r", "-c", "-e", "--requirement", "--constraint", "--editable", *PIP_VALUES):
            lines.append(f"{word} {next(rest, '')}")
        elif not word.startswith("-") or re.match(r"-[rce].", word):
            lines.append(word)
    return lines


def one_command(steps: Steps, folder: str, config: ToxConfig, *, has_coverage: bool) -> list[str] | None:
    """`folder` is where tox runs them, within the project. None if they cannot run in a cell."""
    commands = [_for_pytest(words, has_coverage) for words in steps.kept]
    if any(re.search(r"^make |setup\.py |/site-packages", " ".join(words)) for words in commands):
        return None
    for number, words in enumerate(commands):
        commands[number] = [in_cell(word, folder, config) for word in words]
    if len(commands) == 1 and folder == "." and commands[0][0] != "!":
        return commands[0]
    lines = list(map(_shell_line, commands))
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


def _for_pytest(words: list[str], has_coverage: bool) -> list[str]:
    """Without its reports, since a threshold of coverage is no incompatibility."""
    if not _runs_pytest(words):
        return words
    kept: list[str] = []
    for before, word in zip(["", *words], words, strict=False):
        is_value = REPORTING.fullmatch(before) and not word.startswith("-")
        if is_value or REPORTING.fullmatch(word.partition("=")[0]) or word.startswith(("--cov-", "--no-cov")):
            continue
        if installed := re.search(r"/site-packages/(.+?)/?$", word):
            kept += ["--pyargs", installed[1].removesuffix(".py").replace("/", ".")]
        else:
            kept.append(word)
    return [*kept, "--no-cov"] if has_coverage else kept


def in_cell(text: str, folder: str, config: ToxConfig) -> str:
    """With paths relative to `folder`. A cell's working folder is both the project and a place for scratch files."""
    # pytest empties its --basetemp, which must therefore not become the working folder.
    text = re.sub(rf"{re.escape(config.scratch)}/work/[^/]+/bin/|--basetemp[= ]\S+", "", text)
    scratch = rf"{re.escape(config.scratch)}(/home|/work(/[^/\s:]+(/tmp|/log)?)?)?"
    top = "/".join(".." for _ in Path(folder).parts) or "."
    root = re.escape(config.root).replace(r"\ ", r"\\? ")  # tox escapes the spaces of a path in `deps`
    whole_path = rf"(?:(?<![\w.])|(?<=^-[rce]))({scratch}|{root})(?![\w.-])(/(?=\w))?"
    return re.sub(whole_path, lambda found: _joined(top, found[0]), text)


def _joined(top: str, found: str) -> str:
    """What replaces a folder's path. A slash after it stays, except in `./`."""
    if not found.endswith("/"):
        return top
    if top == ".":
        return ""
    return f"{top}/"
