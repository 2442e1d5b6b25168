"""Escapes for GitHub's Markdown, in which users' text stays text: no markup, no link and no @mention."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from tabulate import tabulate

from compatgrid.base.text import printable

_PLAIN = re.compile(r"[^\W_][\w .,()+=-]*")
_MARKUP = re.compile(
    r"""
      [\\`*\[\]<>|~&$\#{}]             # these, anywhere
    | (?<![^\W_])_ | _(?![^\W_])      # an underscore, unless it is within a word
    | ^[-+=]                          # what may start a list, or underline a heading
    | (?<=^\d)[.)](?=[ ])             # what follows the number of an item
    """,
    re.VERBOSE,
)


def _flat(text: str) -> str:
    return printable(text.replace("\r\n", " ").replace("\n", " ").replace("\t", " "))


def code(text: str) -> str:
    """Returns inline code, between more backticks than the text has in a row."""
    text = _flat(text)
    ticks = "`" * (_most_backticks(text) + 1)
    padding = " " if "`" in text or text != text.strip() else ""
    return f"{ticks}{padding}{text or ' '}{padding}{ticks}"


def name(text: str) -> str:
    """Returns a version or a name: bare where that is safe, and else as code."""
    is_plain = _PLAIN.fullmatch(text) is not None and text == text.strip()
    if is_plain and not _MARKUP.search(text) and "www." not in text:  # GitHub would make a link of that
        return text
    return code(text)


def prose(text: str) -> str:
    """Returns ordinary text on one line, with a backslash before whatever could be markup."""
    # GitHub finds a mention even behind a backslash, but not across a word joiner.
    return _MARKUP.sub(r"\\\g<0>", _flat(text).strip()).replace("@", "@&#8288;")


def fenced(text: str, language: str = "text") -> str:
    text = printable(text)
    ticks = "`" * max(3, _most_backticks(text) + 1)
    return f"{ticks}{language}\n{text}\n{ticks}"


def link(address: str) -> str:
    return f"<{quote(address, safe=':/?#=&%+@,;~')}>"


def table(heads: Sequence[str], rows: Iterable[Sequence[str]], *, padded: bool = True) -> str:
    """Returns a table, whose cells are Markdown already."""
    head = _without_bars(heads)
    body = [_without_bars(row) for row in rows]
    if padded:
        return tabulate(body, head, "github", disable_numparse=True)
    rule = ["-"] * len(head)
    return "\n".join(f"|{'|'.join(row)}|" for row in (head, rule, *body))


def _without_bars(row: Sequence[str]) -> list[str]:
    """Escapes each bar, which would end its cell even inside code."""
    return [cell.replace("|", "\\|") for cell in row]


def _most_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
