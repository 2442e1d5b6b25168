"""One run of a program, as a reader saw it, and what kind of program that is."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

# Stands in a text for a value that only a real run would have, such as a secret or a program's output.
UNKNOWN = "\N{HORIZONTAL ELLIPSIS}"

LAUNCHER = re.compile(r"(uv|poetry|pdm|pipenv|rye) run|pipx run")
# The options of a launcher that take the next word as their value.
LAUNCHER_VALUES = re.compile(
    r"-[pwP]|--(python|with(-editable|-requirements)?|(no-|only-)?group|(no-)?extra|package|project|directory|from|spec"
    r"|resolution|prerelease|env-file|exclude-newer|index(-url|-strategy)?|(upgrade|reinstall)-package|color|venv)"
)
RUNNER = re.compile(r"py\.?test|unittest|x?doctest|nose(2|tests)?|(twisted\.)?trial|green|behave|stestr|ward")
TEST_SCRIPT = re.compile(r"(\w*[._])?(run|all)?_?tests?(_\w+|\.\w+)*")
HAS_TEST_COMMAND = re.compile(r".*manage(\.py)?|django(-admin(\.py)?)?|setup\.py")
INSTALLS = re.compile(r"(python -m )?((uv )?pip (install|sync)|(poetry|pdm|flit|uv|pipenv) (install|sync|add))\b")


@dataclass(frozen=True, kw_only=True)
class Call:
    words: Sequence[str]
    folder: str  # an absolute path
    variables: Mapping[str, str] = field(default_factory=dict)
    is_sure: bool = True  # False if it runs under a condition or in a loop that could not be followed
    may_fail: bool = False
    writes_to: str = ""  # the file that takes its output

    @property
    def program(self) -> list[str]:
        """The words from the program's name on, without a launcher or `python -m`."""
        _, words = split_launcher(self.words)
        if words and re.fullmatch(r"python[\d.]*", os.path.basename(words[0])):
            for position, word in enumerate(words[1:-1], 1):
                if word.endswith(".py"):
                    break
                if re.fullmatch(r"-[IEBbsuO]*m", word):
                    return words[position + 1 :]
            return ["python", *words[1:]]
        if words:
            words[0] = os.path.basename(words[0])
        return words or [self.words[0]]

    @property
    def installs(self) -> bool:
        return bool(INSTALLS.match(" ".join(self.program).replace("pip3 ", "pip ")))

    @property
    def runs_tests(self) -> bool:
        program, *arguments = self.program
        if RUNNER.fullmatch(program):
            return not {"--version", "--help", "--collect-only", "--co"} & set(arguments)
        names = [os.path.basename(word) for word in self.program]
        if any(HAS_TEST_COMMAND.fullmatch(name) and then == "test" for name, then in pairwise(names)):
            return program in ("python", "coverage") or bool(HAS_TEST_COMMAND.fullmatch(program))
        if program == "python" or self.program[:2] == ["coverage", "run"]:
            return _starts_tests(arguments)
        return program != "test" and bool(TEST_SCRIPT.fullmatch(program))


def _starts_tests(arguments: Sequence[str]) -> bool:
    """Whether the module or script that Python or coverage is given runs tests."""
    for before, word in pairwise(["", *arguments]):
        name = os.path.basename(word)
        if word == "-c":
            return False
        if RUNNER.fullmatch(name):
            return True
        if before == "-m" or (name.endswith(".py") and "*" not in name and not word.startswith("-")):
            return bool(TEST_SCRIPT.fullmatch(name))
    return False


def split_launcher(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Splits a command into a launcher with its options, such as `uv run --locked`, and what that starts."""
    if LAUNCHER.fullmatch(" ".join(words[:2])):
        end = 2
    elif list(words[:3]) == ["uv", "tool", "run"]:
        end = 3
    elif words[0] == "uvx":
        end = 1
    else:
        return [], list(words)
    while end < len(words) and words[end].startswith("-"):
        end += 2 if LAUNCHER_VALUES.fullmatch(words[end]) else 1
    return list(words[:end]), list(words[end:])


def option_values(words: Sequence[str], *options: str) -> list[str]:
    """Returns what is given as `OPTION VALUE` or `OPTION=VALUE`."""
    values = []
    for before, word in pairwise(["", *words]):
        name, equals, value = word.partition("=")
        if before in options:
            values.append(word)
        elif equals and name in options:
            values.append(value)
    return values
