"""Escapes for reStructuredText, in which users' text stays text: no markup, no directive and no link."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence
from urllib.parse import quote

from compatgrid.base.text import printable

NOTHING = "\\ "  # an escaped space, which parts markup from its neighbours and does not show

_MARKUP = re.compile(
    r"""
      [\\`*|@"]                       # these, anywhere. Sphinx would curl a quotation mark
    | _(?![^\W_])                     # an underscore that ends a word, which makes a reference of it
    | :(?=\S)                         # the colon of an address or a role, and the first of two
    | -(?=-) | \.(?=\.\.)             # what Sphinx would turn into a dash or an ellipsis
    | (?<!\w)' | '(?!\w)
    """,
    re.VERBOSE,
)
# What may start a list, a directive, a table or a rule. The only bare * and ` are those of our own markup.
_STARTS_A_BLOCK = re.compile(r"[!-)+-/:-@\[-_{-~•‣⁃]|\w+[.)]( |$)")  # noqa: RUF001


def _flat(text: str) -> str:
    return re.sub(r"[^\S\xa0]", " ", printable(re.sub(r"\r?\n", " ", text)))


def prose(text: str) -> str:
    """Returns ordinary text on one line, with a backslash before whatever could be markup."""
    return _MARKUP.sub(r"\\\g<0>", _flat(text))


def between(mark: str, text: str) -> str:
    """Returns ordinary text between two marks, such as the `**` of bold words."""
    escaped = prose(text).strip()
    return f"{mark}{escaped}{mark}" if escaped else ""


def code(text: str) -> str:
    text = _flat(text).strip()
    if "`" not in text:
        return f"``{text}``" if text else ""
    escaped = re.sub(r"[\\`]", r"\\\g<0>", text)
    return f":literal:`{escaped}`"


def link(address: str) -> str:
    if not address.startswith(("https://", "http://")):
        return code(address)
    return f"`<{quote(address, safe=':/?#=&%+@,;~')}>`__"


def as_line(text: str) -> str:
    """Keeps escaped text from being read as the start of a list or the like."""
    text = text.strip()
    return NOTHING + text if _STARTS_A_BLOCK.match(text) else text


def heading(text: str, style: str) -> str:
    """Returns a title with its lines. The style is the character below it, or twice that if it goes above it too."""
    width = sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
    line = style[0] * max(width, 4)
    if len(style) == 2:
        return f"{line}\n{text}\n{line}"
    return f"{text}\n{line}"


def code_block(text: str, language: str) -> str:
    if not text.strip():
        return ""
    lines = printable(text).splitlines()  # docutils ends a line wherever this does
    return f".. code-block:: {language}\n\n" + textwrap.indent("\n".join(lines), "   ")


def bullet(text: str, mark: str = "-") -> str:
    """Returns an item of a list, whose text is reStructuredText already."""
    return f"{mark} {textwrap.indent(text, '  ').lstrip()}".rstrip()


def table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Returns a table as a list of its rows, in which no column has to be lined up."""
    items = [bullet("\n".join(map(bullet, row)), "*") for row in (heads, *rows)]
    return ".. list-table::\n   :header-rows: 1\n   :widths: auto\n\n" + textwrap.indent("\n".join(items), "   ")
