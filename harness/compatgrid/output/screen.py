"""Lines for a terminal or a CI log: wrapped to its width, coloured if it can be, and never obeyed as commands."""

from dataclasses import dataclass

import wcwidth

from compatgrid.base.text import printable

COLOURS = {"pass": "32", "known": "33", "fail": "1;31", "flaky": "1;35", "error": "1;36", "missing": "36"}
BOLD = "1"
FAINT = "2"


def is_harmless(text: str) -> bool:
    """Returns True if the text surely has no control character or CI command. It is much quicker than `printable`."""
    return text.isprintable() and "::" not in text and "##" not in text


def one_line(text: str) -> str:
    """Returns the text with its line breaks, tabs and other control characters written as escapes."""
    return printable(text.replace("\n", "\\n").replace("\t", "\\t"))


@dataclass(frozen=True, kw_only=True)
class Screen:
    width: int
    colour: bool

    def paint(self, text: str, style: str) -> str:
        if self.colour and style and text:
            return f"\x1b[{style}m{text}\x1b[0m"
        return text

    def paint_state(self, text: str, state: str) -> str:
        return self.paint(text, COLOURS.get(state, FAINT))

    def fits(self, lines: list[str]) -> bool:
        return all(wcwidth.width(line) <= self.width for line in lines)

    def wrap(
        self, text: str, *, indent: int = 0, hang: int = 0, style: str = "", break_words: bool = True
    ) -> list[str]:
        """Breaks a text into lines that fit. Later lines are set in by `hang` more than the first."""
        if self.width < 24 + indent + hang:  # a narrow screen has no room to spare
            indent = hang = 0
        lines = []
        for paragraph in printable(text).strip("\n").split("\n"):
            width = self.width
            if "::" in paragraph:  # a break may put that first on a line, where it needs room for an escape
                width -= 1
            lines += wcwidth.wrap(
                paragraph,
                max(width, 2),
                initial_indent=" " * indent,
                subsequent_indent=" " * (indent + hang),
                break_long_words=break_words,
                break_on_hyphens=False,
            )
        return [self.paint(printable(line), style) for line in lines]
