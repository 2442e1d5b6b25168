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
    Heading,
    Indented,
    Items,
    MarkdownOnly,
    Name,
    NoBreakSpace,
    Paragraph,
    Span,
    Strong,
    TerminalOnly,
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
            text = _text(block.text)
            return f"**{text}**" if block.strong and text else text
        case Facts():
            return _bullets([Strong(f"{label}:"), " ", *spans_of(value)] for label, value in block.rows if value)
        case Items():
            return _bullets(block.items)
        case CodeBlock():
            return markup.fenced(block.text, block.language) if block.text else ""
        case TextTable():
            return _table(block)
        case Together() | Indented() | MarkdownOnly():
            return to_markdown(block.blocks)
        case TerminalOnly():
            return ""
    assert_never(block)


def _bullets(items: Iterable[Text | Items]) -> str:
    lines = []
    for item in items:
        if isinstance(item, Items):
            lines.append(textwrap.indent(_bullets(item.items), "  "))
        else:
            lines.append(f"- {_text(item)}")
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
        case Coloured():
            return _words(span.text)
        case Clipped():
            return _words(shorten(span.text, span.length))
    assert_never(span)


def _words(text: str) -> str:
    """Escapes plain text, and keeps a space at either end, which parts it from the next span."""
    if text.isspace():
        return " "
    before = " " if text.startswith(" ") else ""
    after = " " if text.endswith(" ") else ""
    return before + markup.prose(text) + after
