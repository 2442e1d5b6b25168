"""Renders a document for a terminal or a CI log."""

import textwrap
from collections.abc import Iterable
from typing import assert_never

from tabulate import tabulate

from compatgrid.base.text import printable, visible
from compatgrid.output.screen import BOLD, COLOURS, FAINT, Screen, one_line
from compatgrid.output.text_blocks import (
    Clipped,
    Code,
    CodeBlock,
    Coloured,
    DocumentBlock,
    Facts,
    Figure,
    Heading,
    Indented,
    Items,
    Paragraph,
    Span,
    Strong,
    Text,
    TextTable,
    Together,
    Wrap,
    join_texts,
    spans_of,
)

PLAIN_SCREEN = Screen(width=120, colour=False)
STEP = 2  # of indentation


def to_terminal(blocks: Iterable[DocumentBlock], screen: Screen = PLAIN_SCREEN) -> str:
    """Renders the blocks, with a blank line between them and no newline at the end."""
    texts = []
    for block in sorted(blocks, key=_is_conclusion):  # which moves those to the end, and keeps the order of the rest
        texts.append("\n".join(_lines(block, screen, indent=0)))
    return "\n\n".join(filter(None, texts))


def _is_conclusion(block: DocumentBlock) -> bool:
    return isinstance(block, Paragraph) and block.is_conclusion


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
            return _code_block(block, screen, indent)
        case TextTable():
            return _table(block, screen, indent)
        case Figure():
            return block.draw(screen)
        case Together():
            return _together(block.blocks, screen, indent)
        case Indented():
            return _together(block.blocks, screen, indent + STEP)
    assert_never(block)


def _together(blocks: Iterable[DocumentBlock], screen: Screen, indent: int) -> list[str]:
    lines = []
    for block in blocks:
        lines += _lines(block, screen, indent)
    return lines


def _item(item: Text | Items, wrap: Wrap) -> DocumentBlock:
    if isinstance(item, Items):
        return Indented(item)
    return Paragraph(item, wrap=wrap, hang=STEP)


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
    rows = [(label, _text(value)) for label, value in facts.rows if _text(value)]
    longest_label = max((len(label) for label, _ in rows), default=0)
    margin = max(longest_label + 2, facts.margin)
    lines = []
    for label, value in rows:
        start = f"{label}:" if facts.colons else label
        if facts.wrap is Wrap.NEVER:
            first, *rest = visible(value).lstrip().split("\n")
            below = [textwrap.indent(line, " " * margin) for line in rest]
            lines += _unwrapped("\n".join([start.ljust(margin) + first, *below]), indent)
        else:
            paragraph = Paragraph(one_line(start.ljust(margin) + value), wrap=facts.wrap, hang=margin)
            lines += _paragraph(paragraph, screen, indent)
    return lines


def _code_block(block: CodeBlock, screen: Screen, indent: int) -> list[str]:
    if block.wrap is not Wrap.NEVER:
        return screen.wrap(block.text, indent=indent)
    text = printable(block.text).strip("\n")
    return [line.rstrip() for line in _unwrapped(text, indent)]


def _table(table: TextTable, screen: Screen, indent: int) -> list[str]:
    if not table.rows:
        return []
    if table.stack_after:
        return _together(_stacked_rows(table, table.stack_after), screen, indent)
    heads = list(map(_text, table.heads))
    rows = [list(map(_text, row)) for row in table.rows]
    return _unwrapped(tabulate(rows, heads, disable_numparse=True), indent)


def _stacked_rows(table: TextTable, columns_in_title: int) -> list[DocumentBlock]:
    """Returns for each row a line with its first columns, and the others below that."""
    blocks: list[DocumentBlock] = []
    for row in table.rows:
        title = _text(join_texts("  ", row[:columns_in_title])).rstrip()
        details = [Paragraph(text, hang=STEP) for text in row[columns_in_title:]]
        blocks += [Paragraph(title, hang=2 * STEP), Indented(*details)]
    return blocks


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
    if isinstance(span, Strong | Clipped):
        return _span(span.text)
    return span.text
