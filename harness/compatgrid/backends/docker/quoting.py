"""Keeps users' text as text in a Dockerfile, whose instructions each read it in their own way."""

import re
import shlex

from compatgrid.base.text import visible, without_credentials

PRINTF_ESCAPES = {"\n": r"\n", "\\": r"\\", "%": "%%"}
CI_COMMAND = re.compile(r"#(?=#\w*\[)")  # a CI log would obey ##[


def for_comment(text: str) -> str:
    """Returns the text on one line, without credentials."""
    words = without_credentials(visible(text)).split()
    return " ".join(words).rstrip("\\")


def for_shell(word: str) -> str:
    """Quotes a word for RUN. No quotes can hold a line break there, so printf makes it."""
    if not word.isprintable() or CI_COMMAND.search(word):
        return f'"$(printf {printf_format(word)})"'
    if "'" in word and not re.search(r'["$`\\]', word):
        return f'"{word}"'  # which is easier to read than what shlex makes of it
    return shlex.quote(word)


def printf_format(text: str) -> str:
    """Returns the quoted format with which printf writes exactly this text."""
    escaped = "".join(map(_escape_for_printf, text))
    escaped = CI_COMMAND.sub(lambda found: _octal(found[0]), escaped)
    if escaped.startswith("-"):  # printf would take it for an option
        escaped = _octal("-") + escaped[1:]
    return shlex.quote(escaped)


def for_env(value: str) -> str:
    """Quotes a printable value for ENV."""
    if re.fullmatch(r"[\w./:,+-]+", value):
        return value
    escaped = re.sub(r'["\\$]', r"\\\g<0>", value)
    return f'"{escaped}"'


def for_copy(path: str, *, is_source: bool) -> str:
    """Escapes a path for COPY, which reads quotes and variables in it, and in a source also wildcards."""
    if is_source:
        path = re.sub(r"[*?[]", r"[\g<0>]", path)
    return re.sub(r"""["'\\$]""", r"\\\g<0>", path)


def _escape_for_printf(character: str) -> str:
    if character in PRINTF_ESCAPES:
        return PRINTF_ESCAPES[character]
    if character.isprintable():
        return character
    return _octal(character)


def _octal(character: str) -> str:
    return "".join(f"\\{byte:03o}" for byte in character.encode(errors="surrogateescape"))
