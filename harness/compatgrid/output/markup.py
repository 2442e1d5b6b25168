"""GitHub's Markdown, in which users' text stays text: no markup, no link and no @mention."""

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
    text = _flat(text)
    ticks = "`" * (_longest_run(text) + 1)
    padding = " " if "`" in text or text != text.strip() else ""
    return f"{ticks}{padding}{text or ' '}{padding}{ticks}"


def name(text: str) -> str:
    """A version or a name: bare where that is safe."""
    plain = _PLAIN.fullmatch(text) and not _MARKUP.search(text) and "www." not in text and text == text.strip()
    return text if plain else code(text)


def prose(text: str) -> str:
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
    head, *body = ([cell.replace("|", "\\|") for cell in row] for row in (heads, *rows))
    if padded:
        return tabulate(body, head, "github", disable_numparse=True)
    return "\n".join(f"|{'|'.join(row)}|" for row in (head, ["-"] * len(head), *body))


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
