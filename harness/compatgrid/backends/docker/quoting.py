"""Keeps users' text as text in a Dockerfile, whose instructions each read it in their own way."""

import re
import shlex
from collections.abc import Callable, Sequence

from compatgrid.base.text import dumps, visible, without_credentials


def line(text: str) -> str:
    """For a comment."""
    return " ".join(without_credentials(visible(text)).split()).rstrip("\\")


def shell(word: str) -> str:
    """For RUN. No quotes can hold a line break there, so printf makes it."""
    return shlex.quote(word) if word.isprintable() else f'"$(printf {printf_format(word)})"'


def printf_format(text: str) -> str:
    """The quoted format with which printf writes exactly this text."""

    def escape(char: str) -> str:
        return {"\n": r"\n", "\\": r"\\", "%": "%%"}.get(char, char if char.isprintable() else _octal(char))

    # printf would take a first - for an option, and a CI log would obey ##[.
    return shlex.quote(re.sub(r"^-|#(?=#\w*\[)", lambda found: _octal(found[0]), "".join(map(escape, text))))


def variable(value: str) -> str:
    """For ENV, of printable text."""
    return value if re.fullmatch(r"[\w./:,+-]+", value) else '"' + re.sub(r'["\\$]', r"\\\g<0>", value) + '"'


def copied_to(source: str, destination: str) -> str:
    """For COPY, which reads quotes and variables in both, and wildcards in the source."""
    source = re.sub(r"[*?[]", r"[\g<0>]", source or ".")
    return as_json([re.sub(r"""["'\\$]""", r"\\\g<0>", path) for path in (source, destination)])


def as_json(words: Sequence[str]) -> str:
    """For RUN and CMD with no shell."""
    return dumps(words)


def _octal(char: str) -> str:
    return "".join(f"\\{byte:03o}" for byte in char.encode(errors="surrogateescape"))


FILTERS: dict[str, Callable[..., str]] = {
    function.__name__: function for function in (line, shell, printf_format, variable, copied_to, as_json)
}
