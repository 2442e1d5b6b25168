"""The marked section of a Markdown or reStructuredText file, which is all that a report replaces."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from compatgrid.base.errors import UsageError
from compatgrid.base.stamps import BLANK_STAMP, LABEL, Syntax, encoded, stamp_for, with_blank_stamp

_BOM = "\ufeff"
_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})(.*)")
_HEADING = re.compile(r"(#{1,6}) ")
_RULE = re.compile(r"([!-/:-@\[-`{-~])\1+\s*")  # a line of one punctuation mark, as under a reStructuredText title
_MARKERS = {
    Syntax.MARKUP: re.compile(r"\s*<!--\s*compatgrid:(start|end)\b\s*(.*?)\s*-->\s*"),
    Syntax.RST: re.compile(r"\.\. +compatgrid:(start|end)\b\s*(.*?)\s*"),  # one that is set in may be an example
}


@dataclass(frozen=True, kw_only=True)
class MarkedSection:
    syntax: Syntax
    before: str
    content: str  # what lies between the markers
    after: str
    level: int  # of the heading above it
    styles: Sequence[str] = ()  # reStructuredText has no fixed ones. These are the author's, from the top level down

    @property
    def is_edited(self) -> bool:
        """Whether a report filled it, and someone has changed it since. Until then the markers hand it over."""
        return LABEL in self.content and _stamp(self.content) not in self.content

    def holds(self, text: str) -> bool:
        """Whether it has this text, with a stamp or without."""
        return self.content.replace("\r\n", "\n") in (_stamped(text, self.syntax), f"\n{text}\n")

    def filled(self, text: str) -> str:
        """Returns the whole document, with this text and a stamp in the section."""
        newline = "\r\n" if self.before.endswith("\r\n") else "\n"
        return self.before + _stamped(text, self.syntax).replace("\n", newline) + self.after


def _stamped(text: str, syntax: Syntax) -> str:
    content = "".join(with_blank_stamp([f"\n{text}"], syntax))
    return content.replace(BLANK_STAMP, _stamp(content))


def _stamp(content: str) -> str:
    """Returns a section's stamp. It does not cover the file's name, since a copy has the markers too."""
    return stamp_for("", encoded([content]))


class _Marker(NamedTuple):
    kind: str  # `start` or `end`
    name: str  # empty for the section that has none
    line: int


def find_section(document: str, name: str | None, source: str, syntax: Syntax) -> MarkedSection | None:
    """Finds the section with this name, or the one with none. Raises UsageError unless it is marked exactly once.

    Returns None for a document with no markers at all, unless a section was asked for by name.
    """
    lines = _split_lines(document)
    markers = _find_markers(lines, syntax)
    if not markers and name is None:
        return None
    wanted = name or ""
    starts = [marker for marker in markers if marker.kind == "start" and marker.name == wanted]
    ends = dict(_sections(markers))
    if len(starts) != 1 or starts[0] not in ends:
        raise UsageError(_how_to_mark(source, wanted, markers, syntax))

    start = starts[0]
    before = "".join(lines[: start.line + 1])
    styles: list[str] = []
    if syntax is Syntax.RST:
        styles = list(dict.fromkeys(_title_styles(document)))
        above = _title_styles(before)
        level = styles.index(above[-1]) + 1 if above else 0
    else:
        level = _last_markdown_level(before)
    content = "".join(lines[start.line + 1 : ends[start].line])
    after = "".join(lines[ends[start].line :])
    return MarkedSection(syntax=syntax, before=before, content=content, after=after, level=level, styles=styles)


def marker_line(words: str, syntax: Syntax) -> str:
    """Returns a marker as the user writes it, for words such as `start` or `start NAME`."""
    return f".. compatgrid:{words}" if syntax is Syntax.RST else f"<!-- compatgrid:{words} -->"


def _how_to_mark(source: str, name: str, markers: list[_Marker], syntax: Syntax) -> str:
    start = marker_line(f"start {name}".strip(), syntax)
    message = f"{source} needs one line {start} and, after it, a line {marker_line('end', syntax)}"
    other_names = {marker.name for marker in markers if marker.kind == "start"} - {name, ""}
    if other_names:
        message += f"; or give --section {min(other_names)}"
    return message


def without_sections(document: str) -> str:
    """Returns the author's part of a document: all but what lies between a start and the end that follows it."""
    lines = _split_lines(document)
    for syntax in _MARKERS:
        for start, end in reversed(_sections(_find_markers(lines, syntax))):
            del lines[start.line + 1 : end.line]
    return "".join(lines)


def _last_markdown_level(document: str) -> int:
    """Returns the level of the author's last heading, or 1 if there is none."""
    level = 1
    for _, line in _outside_code(_split_lines(without_sections(document))):
        heading = _HEADING.match(line)
        if heading:
            level = len(heading[1])
    return level


def _title_styles(document: str) -> list[str]:
    """Returns the style of each of the author's titles: the character below it, or twice that if it is above it too."""
    lines = ["", "", *_split_lines(without_sections(document).removeprefix(_BOM))]
    styles = []
    for above, title, below in zip(lines, lines[1:], lines[2:], strict=False):
        if not _RULE.fullmatch(below) or not title.strip() or _RULE.fullmatch(title):
            continue
        if len(below.strip()) < min(len(title.strip()), 4):  # docutils takes so short a line for text
            continue
        if above.strip() == below.strip():
            styles.append(below[0] * 2)
        elif not title[0].isspace() and not title.startswith(".. "):
            styles.append(below[0])
    return styles


def _split_lines(document: str) -> list[str]:
    """Splits only at a newline, unlike `str.splitlines`. Each line keeps its ending."""
    return re.findall(r".*\n|.+", document)


def _find_markers(lines: list[str], syntax: Syntax) -> list[_Marker]:
    candidates = enumerate(lines) if syntax is Syntax.RST else _outside_code(lines)
    markers = []
    for number, line in candidates:
        marker = _MARKERS[syntax].fullmatch(line.removeprefix(_BOM))
        if marker:
            kind, name = marker.groups()
            markers.append(_Marker(kind, name, number))
    return markers


def _sections(markers: list[_Marker]) -> list[tuple[_Marker, _Marker]]:
    """Returns each start that an end follows, with that end."""
    return [(first, second) for first, second in pairwise(markers) if first.kind == "start" and second.kind == "end"]


def _outside_code(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Yields the lines that are in no fenced block of code, each with its index."""
    open_fence = ""
    for number, line in enumerate(lines):
        fence = _FENCE.match(line)
        if open_fence:
            closes_it = fence and fence[1].startswith(open_fence) and not fence[2].strip()
            if closes_it:
                open_fence = ""
        elif fence:
            open_fence = fence[1]
        else:
            yield number, line
