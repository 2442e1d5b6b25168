"""Escapes for GitHub's Markdown, in which users' text stays text: no markup, no link and no @mention."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from tabulate import tabulate

from compatgrid.base.text import printable

_PLAIN = re.compile(r"[^\W_][\w .,()+=-]*")
# An underscore within a word is no markup, and a number with a dot may start a list.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#{}]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)](?= )")


def _flat(text: str) -> str:
    return printable(text.replace("\r\n", " ").replace("\n", " ").replace("\t", " "))


def code(text: str) -> str:
    """Inline code, between more backticks than the text has in a row."""
    text = _flat(text)
    ticks = "`" * (_longest_run(text) + 1)
    padding = " " if "`" in text or text != text.strip() else ""
    return f"{ticks}{padding}{text or ' '}{padding}{ticks}"


def name(text: str) -> str:
    """A version or a name: bare where that is safe."""
    plain = _PLAIN.fullmatch(text) and not _MARKUP.search(text) and "www." not in text and text == text.strip()
    return text if plain else code(text)


def prose(text: str) -> str:
    """Ordinary text on one line, with a backslash before whatever could be markup."""
    # GitHub finds a mention even behind a backslash, but not across a word joiner.
    return _MARKUP.sub(r"\\\g<0>", _flat(text).strip()).replace("@", "@&#8288;")


def fenced(text: str, language: str = "text") -> str:
    text = printable(text)
    ticks = "`" * max(3, _longest_run(text) + 1)
    return f"{ticks}{language}\n{text}\n{ticks}"


def link(address: str) -> str:
    return f"<{quote(address, safe=':/?#=&%+@,;~')}>"


def table(heads: Sequence[str], rows: Iterable[Sequence[str]], *, padded: bool = True) -> str:
    """Its cells are Markdown already. Padding makes the source readable, and a large table slow and long."""
    head = _without_bars(heads)
    body = [_without_bars(row) for row in rows]
    if padded:
        return tabulate(body, head, "github", disable_numparse=True)
    rule = ["-"] * len(head)
    return "\n".join(f"|{'|'.join(row)}|" for row in (head, rule, *body))


def _without_bars(row: Sequence[str]) -> list[str]:
    """A bar would end its cell, even inside code."""
    return [cell.replace("|", "\\|") for cell in row]


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
