"""Renders a document as reStructuredText, for Sphinx or plain docutils."""

import textwrap
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import assert_never

from compatgrid.output import rst_markup
from compatgrid.output.text_blocks import (
    Clipped,
    Code,
    CodeBlock,
    Coloured,
    DocumentBlock,
    Emphasis,
    Facts,
    Figure,
    Heading,
    Indented,
    Items,
    LineBreak,
    Name,
    NoBreakSpace,
    Paragraph,
    Span,
    Strong,
    Text,
    TextTable,
    Together,
    WebLink,
    spans_of,
)

UNDERLINES = "=-~^\"'+#"


def to_rst(blocks: Iterable[DocumentBlock], styles: Sequence[str] = ()) -> str:
    """Renders the blocks, with a blank line between them and no newline at the end.

    `styles` are those of the headings of a document that the text goes into, from its top level down.
    """
    unused = [style for style in UNDERLINES if style not in styles]
    texts = [_block(block, [*styles, *unused]) for block in blocks]
    return "\n\n".join(filter(None, texts))


def _block(block: DocumentBlock, styles: Sequence[str]) -> str:
    match block:
        case Heading():
            return rst_markup.heading(_line(block.text) or "(no name)", styles[block.level - 1])
        case Paragraph():
            return _line(block.text, strong=block.strong)
        case Facts():
            return _facts(block)
        case Items():
            return _bullets(block)
        case CodeBlock():
            return rst_markup.code_block(block.text, block.language)
        case TextTable():
            return _table(block)
        case Figure():
            return to_rst(block.as_blocks(), styles)
        case Together() | Indented():
            return to_rst(block.blocks, styles)
    assert_never(block)


def _facts(facts: Facts) -> str:
    items: list[Text] = []
    for label, value in facts.rows:
        if _line(value):
            items.append([Strong(f"{label}:"), " ", *spans_of(value)])
    return _bullets(Items(items))


def _bullets(items: Items) -> str:
    lines = []
    for item in items.items:
        if not isinstance(item, Items):
            lines.append(rst_markup.bullet(_line(item)))
        elif item.items:
            lines += ["", textwrap.indent(_bullets(item), "  "), ""]
    return "\n".join(lines).strip("\n")


def _table(table: TextTable) -> str:
    if not table.rows:
        return ""
    rows = [list(map(_square, row)) for row in table.rows]
    return rst_markup.table(list(map(_square, table.heads)), rows)


def _square(text: Text) -> str:
    lines = []
    for is_break, spans in groupby(spans_of(text), lambda span: isinstance(span, LineBreak)):
        if not is_break:
            lines.append(_line(list(spans)))
    if len(lines) == 1:
        return lines[0]
    return "\n".join(f"| {line}" for line in lines)


def _line(text: Text, *, strong: bool = False) -> str:
    """Renders spans on one line. Markup counts only between spaces or before punctuation, so it may get some."""
    line = ""
    ends_in_markup = False
    for piece, is_markup in _pieces(text, strong=strong):
        needs_gap_before = is_markup and line and not line.endswith(" ")
        needs_gap_after = ends_in_markup and not piece.startswith(tuple(" .,:;)"))
        if needs_gap_before or needs_gap_after:
            line += rst_markup.NOTHING
        line += piece
        ends_in_markup = is_markup
    return rst_markup.as_line(line)


def _pieces(text: Text, *, strong: bool) -> list[tuple[str, bool]]:
    """Renders the spans, and says of each piece whether it is markup."""
    pieces = []
    words = ""  # those in a row are escaped together, since two may make markup where they meet
    for span in map(_simplified, spans_of(text)):
        if isinstance(span, str):
            words += span
        elif markup := _markup(span):
            pieces += [*_words(words, strong=strong), (markup, True)]
            words = ""
    pieces += _words(words, strong=strong)
    return [(piece, is_markup) for piece, is_markup in pieces if piece]


def _words(words: str, *, strong: bool) -> list[tuple[str, bool]]:
    if not (strong and words.strip()):
        return [(rst_markup.prose(words), False)]
    before, _, after = words.partition(words.strip())  # the spaces must stay outside the stars
    bold = rst_markup.between("**", words)
    return [(rst_markup.prose(before), False), (bold, True), (rst_markup.prose(after), False)]


def _simplified(span: Span) -> str | Code | Strong | Emphasis | WebLink:
    """Returns a span as plain words, unless this format has markup for it."""
    if isinstance(span, NoBreakSpace):
        return "\N{NO-BREAK SPACE}"
    if isinstance(span, Name | Coloured | LineBreak | Clipped):
        return span.text
    return span


def _markup(span: Code | Strong | Emphasis | WebLink) -> str:
    match span:
        case Code():
            return rst_markup.code(span.text)
        case Strong():
            return rst_markup.between("**", span.text.text if isinstance(span.text, Name) else span.text)
        case Emphasis():
            return rst_markup.between("*", span.text)
        case WebLink():
            return rst_markup.link(span.text)
    assert_never(span)
