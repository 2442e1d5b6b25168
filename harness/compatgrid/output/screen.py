"""Lines for a terminal or a CI log: wrapped to its width, coloured if it can be, and never obeyed as commands."""

from dataclasses import dataclass

import wcwidth

from compatgrid.base.text import printable

COLOURS = {"pass": "32", "known": "33", "fail": "1;31", "flaky": "1;35", "error": "1;36", "missing": "36"}
BOLD, FAINT = "1", "2"


def one_line(text: str) -> str:
    return printable(text.replace("\n", "\\n").replace("\t", "\\t"))


@dataclass(frozen=True, kw_only=True)
class Screen:
    width: int
    colour: bool

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.colour and style and text else text

    def paint_state(self, text: str, state: str) -> str:
        return self.paint(text, COLOURS.get(state, FAINT))

    def fits(self, lines: list[str]) -> bool:
        return all(wcwidth.width(line) <= self.width for line in lines)

    def unwrapped(self, texts: list[str], *, indent: int) -> list[str]:
        """For what is meant to be copied, such as a test's id."""
        return [" " * indent + one_line(text) for text in texts]

    def wrap(
        self, text: str, *, indent: int = 0, hang: int = 0, style: str = "", break_words: bool = True
    ) -> list[str]:
        """Breaks a text into lines that fit. Later lines are set in by `hang` more than the first."""
        if self.width < 24 + indent + hang:  # a narrow screen has no room to spare
            indent = hang = 0
        lines = []
        for paragraph in printable(text).strip("\n").split("\n"):
            lines += wcwidth.wrap(
                paragraph,
                max(self.width - ("::" in paragraph), 2),  # a break may put :: first, which then needs an escape
                initial_indent=" " * indent,
                subsequent_indent=" " * (indent + hang),
                break_long_words=break_words,
                break_on_hyphens=False,
            )
        return [self.paint(printable(line), style) for line in lines]
