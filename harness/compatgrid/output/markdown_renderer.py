"""Renders a document as GitHub's Markdown."""

import textwrap
from collections.abc import Iterable
from typing import assert_never

from compatgrid.base.text import shorten
from compatgrid.output import markup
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


def to_markdown(blocks: Iterable[DocumentBlock]) -> str:
    """Renders the blocks, with a blank line between them and no newline at the end."""
    texts = [_block(block) for block in blocks]
    return "\n\n".join(filter(None, texts))


def _block(block: DocumentBlock) -> str:
    match block:
        case Heading():
            return f"{'#' * block.level} {_text(block.text)}"
        case Paragraph():
            return _paragraph(block)
        case Facts():
            return _facts(block)
        case Items():
            return _bullets(block)
        case CodeBlock():
            return markup.fenced(block.text, block.language) if block.text else ""
        case TextTable():
            return _table(block)
        case Figure():
            return to_markdown(block.as_blocks())
        case Together() | Indented():
            return to_markdown(block.blocks)
    assert_never(block)


def _paragraph(paragraph: Paragraph) -> str:
    text = _text(paragraph.text)
    return f"**{text}**" if paragraph.strong and text else text


def _facts(facts: Facts) -> str:
    items: list[Text] = []
    for label, value in facts.rows:
        if _text(value):
            items.append([Strong(f"{label}:"), " ", *spans_of(value)])
    return _bullets(Items(items))


def _bullets(items: Items) -> str:
    shown = items.items[: items.clip_after]
    lines = []
    for item in shown:
        if isinstance(item, Items):
            lines.append(textwrap.indent(_bullets(item), "  "))
        else:
            lines.append(f"- {_text(item)}")
    left_out = len(items.items) - len(shown)
    if left_out:
        lines.append(f"- and {left_out:,} more")
    return "\n".join(filter(None, lines))


def _table(table: TextTable) -> str:
    if not table.rows:
        return ""
    heads = list(map(_text, table.heads))
    rows = [list(map(_text, row)) for row in table.rows]
    return markup.table(heads, rows, padded=table.padded)


def _text(text: Text) -> str:
    return "".join(map(_span, spans_of(text))).strip()


def _span(span: Span) -> str:
    match span:
        case str():
            return _words(span)
        case Code():
            return markup.code(span.text) if span.text else ""
        case Name():
            return markup.name(span.text)
        case Strong():
            return f"**{_text(span.text)}**"
        case Emphasis():
            return f"*{_text(span.text)}*"
        case WebLink():
            return markup.link(span.text)
        case NoBreakSpace():
            return "&nbsp;"
        case LineBreak():
            return "<br>"
        case Coloured():
            return _words(span.text)
        case Clipped():
            return _clipped(span)
    assert_never(span)


def _clipped(span: Clipped) -> str:
    if isinstance(span.text, Code):
        return _span(Code(shorten(span.text.text, span.length)))
    return _words(shorten(span.text, span.length))


def _words(text: str) -> str:
    """Escapes plain text, and keeps a space at either end, which parts it from the next span."""
    if text.isspace():
        return " "
    before = " " if text.startswith(" ") else ""
    after = " " if text.endswith(" ") else ""
    return before + markup.prose(text) + after
