"""Each kind of block, in a terminal and in Markdown."""

import pytest

from compatgrid.output.markdown_renderer import to_markdown
from compatgrid.output.screen import Screen
from compatgrid.output.terminal_renderer import to_terminal
from compatgrid.output.text_blocks import (
    Clipped,
    Code,
    CodeBlock,
    Coloured,
    Facts,
    Figure,
    Heading,
    Indented,
    Items,
    Name,
    Paragraph,
    TextTable,
    Together,
    Wrap,
)

A = Paragraph("a")
B = Paragraph("b")


@pytest.mark.parametrize(
    ("blocks", "terminal", "markdown"),
    [
        ([Heading("Title", level=2), A], "Title\n\na", "## Title\n\na"),
        ([Together(A, Indented(B)), A], "a\n  b\n\na", "a\n\nb\n\na"),
        ([Paragraph("a", is_conclusion=True), B], "b\n\na", "a\n\nb"),
        ([Figure(draw=lambda screen: [str(screen.width)], as_blocks=lambda: [B])], "120", "b"),
        ([Items(["a", "b", "c"], clip_after=1)], "a\nb\nc", "- a\n- and 2 more"),
        ([TextTable(["n", "m"], [["1", "2"]], padded=False, stack_after=1)], "1\n  2", "|n|m|\n|-|-|\n|1|2|"),
        ([Paragraph([Name("a_"), ": ", Code("x")])], "a_: x", "`a_`: `x`"),
        ([Paragraph(Clipped("abcdef", 4))], "abcdef", "abc…"),
        ([Items(["a", "b"])], "a\nb", "- a\n- b"),
        ([CodeBlock("x")], "x", "```text\nx\n```"),
        ([Facts([("Good", "1\n2"), ("Longest", "")], colons=True)], "Good: 1\n      2", "- **Good:** 1 2"),
        ([TextTable(["n"], [["1.10"]], padded=False)], "n\n----\n1.10", "|n|\n|-|\n|1.10|"),
        ([A, Paragraph("", strong=True), Items([]), Facts([]), CodeBlock(""), TextTable(["n"], [])], "a", "a"),
    ],
)
def test_a_block_in_both_formats(blocks, terminal, markdown):
    assert to_terminal(blocks) == terminal
    assert to_markdown(blocks) == markdown


def blocks_with(text):
    return [
        Heading(text, level=1),
        *(Paragraph(text, wrap=wrap) for wrap in Wrap),
        Facts([("label", text)]),
        Items([text]),
        TextTable([text], [[text]]),
    ]


def test_a_users_text_is_no_markup():
    text = to_markdown(blocks_with("<b>x</b> @someone"))
    assert "<b>" not in text
    assert "@someone" not in text


def test_a_users_text_is_no_command_to_a_terminal_or_to_ci():
    text = to_terminal(blocks_with("\x1b[2J\x07\n::error::x"))
    assert "\x1b" not in text
    assert "\x07" not in text
    assert not any(line.lstrip().startswith("::") for line in text.split("\n"))


@pytest.mark.parametrize(
    ("wrap", "lines"),
    [(Wrap.ANYWHERE, ["a bbb", "bbbb"]), (Wrap.AT_SPACES, ["a", "bbbbbbb"]), (Wrap.NEVER, ["a bbbbbbb"])],
)
def test_where_a_line_is_broken(wrap, lines):
    assert to_terminal([Paragraph("a bbbbbbb", wrap=wrap)], Screen(width=5, colour=False)).split("\n") == lines


def test_only_the_coloured_word_is_painted():
    row = Paragraph(["ok  ", Coloured("ok", "pass"), " ok"])
    assert to_terminal([row], Screen(width=80, colour=True)) == "ok  \x1b[32mok\x1b[0m ok"
