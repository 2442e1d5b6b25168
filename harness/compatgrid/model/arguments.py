"""Where a command takes the words after `--`: in place of `{args}` or `{args:DEFAULT}`, or else at its end.

The place is a word of its own, in the command or in the line that the command gives to a shell.
"""

import re
import shlex
from collections.abc import Sequence

_PLACE = re.compile(r"\{args(?::(?P<default>.*))?\}", re.DOTALL)
_QUOTED = r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\."""
# Quoted text is matched too, so that a place is never found within it. A default may hold `${NAME}`.
_PLACE_IN_LINE = re.compile(
    rf"""{_QUOTED}|(?<!\S)(?P<place>\{{args(?::(?P<default>(?:{_QUOTED}|\{{\w*\}}|[^{{}}'"\\])*))?\}})(?![^\s;&|)])""",
    re.DOTALL,
)
_SHELL = re.compile(r"(\S*/)?(ba|da)?sh")
_LINE_FOLLOWS = re.compile(r"-\w*c")
_USES_ARGUMENTS = re.compile(r"\$\{?[@*\d]")  # such as `$@` or `${1}`


def place_for_arguments(default: Sequence[str] = ()) -> str:
    """Returns the word that takes the arguments, and that stands for these words if there are none."""
    if not default:
        return "{args}"
    return f"{{args:{shlex.join(default)}}}"


def split_command(line: str) -> list[str]:
    """Splits a line into words as a shell would, and keeps `{args:a b}` as one word."""

    def as_one_word(found: re.Match[str]) -> str:
        return shlex.quote(found[0]) if found["place"] else found[0]

    return shlex.split(_PLACE_IN_LINE.sub(as_one_word, line))


def command_line(command: Sequence[str], arguments: Sequence[str] = ()) -> tuple[str, ...]:
    """Returns the words that run: the command, with the arguments in their place."""
    words: list[str] = []
    for position, word in enumerate(command):
        place = _PLACE.fullmatch(word)
        if _is_shell_line(command, position):
            words.append(_filled_line(word, arguments))
        elif place:
            words += arguments or shlex.split(place["default"] or "")
        else:
            words.append(word)
    if not has_place(command):
        words += arguments
    return tuple(words)


def has_place(command: Sequence[str]) -> bool:
    """Whether the command says where its arguments go."""
    for position, word in enumerate(command):
        if _is_shell_line(command, position):
            if any(found["place"] for found in _PLACE_IN_LINE.finditer(word)):
                return True
        elif _PLACE.fullmatch(word):
            return True
    return False


def drops_arguments(command: Sequence[str]) -> bool:
    """Whether the arguments would go to a shell whose line never reads them."""
    if has_place(command):
        return False
    for position, word in enumerate(command):
        if _is_shell_line(command, position):
            return not _USES_ARGUMENTS.search(word)
    return False


def check_places(command: tuple[str, ...]) -> tuple[str, ...]:
    """Returns the command. Raises ValueError for a word that was meant as a place for arguments, and is none."""
    for position, word in enumerate(command):
        if word.startswith("{posargs"):
            raise ValueError(f"{word} is tox's spelling; write {word.replace('posargs', 'args', 1)}")
        if _is_shell_line(command, position):
            continue
        place = _PLACE.fullmatch(word)
        if place:
            _check_default(place["default"] or "")
        elif re.match(r"\S*(?<!\$)\{args[:}]", word):
            raise ValueError(f'{word!r} does not have {{args}} as a word of its own; write [pytest, "{{args:tests}}"]')
    if command and not command_line(command):
        raise ValueError("names no program to run when no arguments are given")
    return command


def _check_default(default: str) -> None:
    try:
        shlex.split(default)
    except ValueError:
        raise ValueError(f"the default of {{args:{default}}} has a quote that is not closed") from None


def _is_shell_line(command: Sequence[str], position: int) -> bool:
    """Whether this word is the line of `sh -c LINE`."""
    if position < 2 or not _LINE_FOLLOWS.fullmatch(command[position - 1]):
        return False
    return any(_SHELL.fullmatch(word) for word in command[: position - 1])


def _filled_line(line: str, arguments: Sequence[str]) -> str:
    """Fills the places in a shell's line. The arguments are quoted, and a default is left for the shell to read."""

    def filled(found: re.Match[str]) -> str:
        if not found["place"]:
            return found[0]
        return shlex.join(arguments) or found["default"] or ""

    return _PLACE_IN_LINE.sub(filled, line)
