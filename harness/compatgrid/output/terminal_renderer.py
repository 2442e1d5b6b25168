"""Renders a document for a terminal or a CI log."""

from collections.abc import Iterable, Iterator
from typing import assert_never

from tabulate import tabulate

from compatgrid.base.text import printable, visible
from compatgrid.output.screen import BOLD, COLOURS, FAINT, Screen, one_line
from compatgrid.output.text_blocks import (
    Code,
    CodeBlock,
    Coloured,
    DocumentBlock,
    Facts,
    Heading,
    Indented,
    Items,
    MarkdownOnly,
    Paragraph,
    Span,
    Strong,
    TerminalOnly,
    Text,
    TextTable,
    Together,
    Wrap,
    spans_of,
)

PLAIN_SCREEN = Screen(width=120, colour=False)
STEP = 2  # of indentation


def to_terminal(blocks: Iterable[DocumentBlock], screen: Screen = PLAIN_SCREEN) -> str:
    """Renders the blocks, with a blank line between them and no newline at the end."""
    texts = ["\n".join(_lines(block, screen, indent=0)) for block in _shown(blocks)]
    return "\n\n".join(filter(None, texts))


def _shown(blocks: Iterable[DocumentBlock]) -> Iterator[DocumentBlock]:
    """Puts the content of each `TerminalOnly` in its place."""
    for block in blocks:
        if isinstance(block, TerminalOnly):
            yield from _shown(block.blocks)
        else:
            yield block


def _lines(block: DocumentBlock, screen: Screen, indent: int) -> list[str]:
    match block:
        case Heading():
            return screen.wrap(one_line(_text(block.text)), indent=indent, style=COLOURS.get(block.state, BOLD))
        case Paragraph():
            return _paragraph(block, screen, indent)
        case Facts():
            return _facts(block, screen, indent)
        case Items():
            return _together([_item(item, block.wrap) for item in block.items], screen, indent)
        case CodeBlock():
            return screen.wrap(block.text, indent=indent)
        case TextTable():
            return _table(block, indent)
        case Together() | TerminalOnly():
            return _together(block.blocks, screen, indent)
        case Indented():
            return _together(block.blocks, screen, indent + STEP)
        case MarkdownOnly():
            return []
    assert_never(block)


def _together(blocks: Iterable[DocumentBlock], screen: Screen, indent: int) -> list[str]:
    lines = []
    for block in blocks:
        lines += _lines(block, screen, indent)
    return lines


def _item(item: Text | Items, wrap: Wrap) -> DocumentBlock:
    return Indented(item) if isinstance(item, Items) else Paragraph(item, wrap=wrap, hang=STEP)


def _paragraph(paragraph: Paragraph, screen: Screen, indent: int) -> list[str]:
    text = _text(paragraph.text)
    if paragraph.wrap is Wrap.NEVER:
        lines = _unwrapped(text, indent)
    else:
        lines = screen.wrap(text, indent=indent, hang=paragraph.hang, break_words=paragraph.wrap is Wrap.ANYWHERE)
    if paragraph.strong:
        return [screen.paint(line, BOLD) for line in lines]
    if paragraph.faint:
        return [screen.paint(line, FAINT) for line in lines]
    if lines:
        lines[0] = _with_colour(lines[0], paragraph.text, screen)
    return lines


def _with_colour(first_line: str, text: Text, screen: Screen) -> str:
    """Paints a paragraph's coloured word. It is done after wrapping, which drops all colour codes."""
    before = ""
    for span in spans_of(text):
        if isinstance(span, Coloured) and first_line.lstrip().startswith(before + span.text):
            return first_line.replace(before + span.text, before + screen.paint_state(span.text, span.state), 1)
        before += _span(span)
    return first_line


def _facts(facts: Facts, screen: Screen, indent: int) -> list[str]:
    rows = [(label, _text(value)) for label, value in facts.rows if value]
    margin = max((len(label) for label, _ in rows), default=0) + 2
    lines = []
    for label, value in rows:
        start = (f"{label}:" if facts.colons else label).ljust(margin)
        if facts.wrap is Wrap.NEVER:
            first, *rest = visible(value).lstrip().split("\n")
            below = [" " * margin + line if line.strip() else line for line in rest]
            lines += _unwrapped("\n".join([start + first, *below]), indent)
        else:
            lines += _paragraph(Paragraph(one_line(start + value), wrap=facts.wrap, hang=margin), screen, indent)
    return lines


def _table(table: TextTable, indent: int) -> list[str]:
    if not table.rows:
        return []
    heads = list(map(_text, table.heads))
    rows = [list(map(_text, row)) for row in table.rows]
    return _unwrapped(tabulate(rows, heads, disable_numparse=True), indent)


def _unwrapped(text: str, indent: int) -> list[str]:
    if not text:
        return []
    return [" " * indent + line for line in printable(text).split("\n")]


def _text(text: Text) -> str:
    return "".join(map(_span, spans_of(text)))


def _span(span: Span) -> str:
    if isinstance(span, str):
        return span
    if isinstance(span, Code):
        return one_line(span.text)
    if isinstance(span, Strong):
        return _span(span.text)
    return span.text
