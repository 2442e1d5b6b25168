"""What a result says, as plain values. A renderer for each format turns these into text.

A document is a list of blocks. Every string in it is plain text, which the renderer escapes.
A block with no text is left out. Some fields only tell a terminal how to lay a block out, and other renderers
pass over them.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from compatgrid.output.screen import Screen


@dataclass(frozen=True)
class Code:
    """One line that a reader may copy, such as a command or a test's id."""

    text: str


@dataclass(frozen=True)
class Name:
    """A package or a version. Markdown shows it as code if it could be taken for markup."""

    text: str


@dataclass(frozen=True)
class Strong:
    """Words that are bold in Markdown."""

    text: str | Name


@dataclass(frozen=True)
class Emphasis:
    """Words that are in italics in Markdown."""

    text: str


@dataclass(frozen=True)
class WebLink:
    text: str  # the address


@dataclass(frozen=True)
class NoBreakSpace:
    """A space at which a browser does not break the line."""

    text = " "


@dataclass(frozen=True)
class LineBreak:
    """Starts a new line within a square of a table."""

    text = "; "  # a terminal keeps a square on one line


@dataclass(frozen=True)
class Coloured:
    """A word that a terminal shows in the colour of a cell's state, such as `fail`."""

    text: str
    state: str


@dataclass(frozen=True)
class Clipped:
    """Text that Markdown cuts to a length, since GitHub limits the size of an issue. Other formats show it all."""

    text: str | Code
    length: int


Span = str | Code | Name | Strong | Emphasis | WebLink | NoBreakSpace | LineBreak | Coloured | Clipped
Text = Span | list[Span]  # the spans of a list follow each other with nothing between them


class Wrap(Enum):
    """Where a terminal may break a line that is too long."""

    ANYWHERE = auto()  # at a space if it can, and else within a word
    AT_SPACES = auto()
    NEVER = auto()


@dataclass(frozen=True)
class Heading:
    text: Text
    level: int
    state: str = ""  # the state whose colour it takes in a terminal


@dataclass(frozen=True)
class Paragraph:
    text: Text
    strong: bool = False
    faint: bool = False
    wrap: Wrap = Wrap.ANYWHERE
    hang: int = 0  # how much further a terminal sets in the lines after the first
    is_conclusion: bool = False  # a terminal moves it to the end, which stays on the screen


@dataclass(frozen=True)
class Facts:
    """Values, each with its label. A value may have several lines."""

    rows: Sequence[tuple[str, Text]]
    wrap: Wrap = Wrap.NEVER
    colons: bool = False  # whether a terminal puts one after each label
    margin: int = 0  # the least width that a terminal gives the column of labels


@dataclass(frozen=True)
class Items:
    """A list, which has bullets in Markdown. A list within it belongs to the item before it."""

    items: Sequence["Text | Items"]
    wrap: Wrap = Wrap.ANYWHERE
    clip_after: int | None = None  # Markdown only counts the items beyond so many. Others show them all


@dataclass(frozen=True)
class CodeBlock:
    """What a program printed, such as an error; or a command."""

    text: str
    language: str = "text"
    wrap: Wrap = Wrap.ANYWHERE


@dataclass(frozen=True)
class TextTable:
    heads: Sequence[Text]
    rows: Sequence[Sequence[Text]]
    padded: bool = True  # padding makes Markdown's source readable, and a large table slow and long
    # For a table that is too wide for a terminal. A row gets a line of so many columns, and the rest go below that.
    stack_after: int | None = None


@dataclass(frozen=True)
class Figure:
    """Something that a terminal draws to fit its width, such as a grid. Other formats show it as plain blocks."""

    draw: Callable[[Screen], list[str]]
    as_blocks: Callable[[], "Document"]


class _Container:
    def __init__(self, *blocks: "DocumentBlock") -> None:
        self.blocks = blocks


class Together(_Container):
    """Blocks that a terminal shows with no blank line between them."""


class Indented(_Container):
    """Blocks that a terminal shows together, and set in by two spaces."""


DocumentBlock = Heading | Paragraph | Facts | Items | CodeBlock | TextTable | Figure | Together | Indented
Document = list[DocumentBlock]


def spans_of(text: Text) -> list[Span]:
    """Returns a text as a list of spans, also if it is only one."""
    return text if isinstance(text, list) else [text]


def join_texts(separator: Span, texts: Iterable[Text]) -> list[Span]:
    """Joins texts as `str.join` does."""
    spans: list[Span] = []
    for text in texts:
        if spans:
            spans.append(separator)
        spans += spans_of(text)
    return spans
