"""The marked section of a Markdown file, which a report replaces, leaving every other byte as it is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from compatgrid.base.errors import UsageError
from compatgrid.base.stamps import BLANK_STAMP, LABEL, Syntax, encoded, stamp_for, with_blank_stamp

_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})(.*)")
_MARKER = re.compile(r"\s*<!--\s*compatgrid:(start|end)\b\s*(.*?)\s*-->\s*")
_HEADING = re.compile(r"(#{1,6}) ")


@dataclass(frozen=True, kw_only=True)
class MarkdownSection:
    before: str
    content: str  # what lies between the markers
    after: str
    level: int  # of the heading above it

    @property
    def is_edited(self) -> bool:
        """Whether a report filled it, and someone has changed it since. Until then the markers hand it over."""
        return LABEL in self.content and _stamp(self.content) not in self.content

    def holds(self, text: str) -> bool:
        """Whether it has this text, with a stamp or without."""
        return self.content.replace("\r\n", "\n") in (_stamped(text), f"\n{text}\n")

    def filled(self, text: str) -> str:
        """Returns the whole document, with this text and a stamp in the section."""
        newline = "\r\n" if self.before.endswith("\r\n") else "\n"
        return self.before + _stamped(text).replace("\n", newline) + self.after


def _stamped(text: str) -> str:
    content = "".join(with_blank_stamp([f"\n{text}"], Syntax.MARKUP))
    return content.replace(BLANK_STAMP, _stamp(content))


def _stamp(content: str) -> str:
    """Returns a section's stamp. It does not cover the file's name, since a copy has the markers too."""
    return stamp_for("", encoded([content]))


class _Marker(NamedTuple):
    kind: str  # `start` or `end`
    name: str  # empty for the section that has none
    line: int
    level: int  # of the heading above it


def find_section(document: str, name: str | None, source: str) -> MarkdownSection | None:
    """Finds the section with this name, or the one with none. Raises UsageError unless it is marked exactly once.

    Returns None for a document with no markers at all, unless a section was asked for by name.
    """
    lines = _split_lines(document)
    markers = _find_markers(lines)
    if not markers and name is None:
        return None
    wanted = name or ""
    starts = [marker for marker in markers if marker.kind == "start" and marker.name == wanted]
    if len(starts) == 1:
        for start, end in _sections(markers):
            if start.name == wanted:
                return MarkdownSection(
                    before="".join(lines[: start.line + 1]),
                    content="".join(lines[start.line + 1 : end.line]),
                    after="".join(lines[end.line :]),
                    level=start.level,
                )
    raise UsageError(_how_to_mark(source, wanted, markers))


def _how_to_mark(source: str, name: str, markers: list[_Marker]) -> str:
    start = f"compatgrid:start {name}" if name else "compatgrid:start"
    message = f"{source} needs one line <!-- {start} --> and, after it, a line <!-- compatgrid:end -->"
    other_names = {marker.name for marker in markers if marker.kind == "start"} - {name, ""}
    if other_names:
        message += f"; or give --section {min(other_names)}"
    return message


def without_sections(document: str) -> str:
    """Returns the author's part of a document: all but what lies between a start and the end that follows it."""
    lines = _split_lines(document)
    for start, end in reversed(_sections(_find_markers(lines))):
        del lines[start.line + 1 : end.line]
    return "".join(lines)


def _split_lines(document: str) -> list[str]:
    """Splits only at a newline, unlike `str.splitlines`. Each line keeps its ending."""
    return re.findall(r".*\n|.+", document)


def _find_markers(lines: list[str]) -> list[_Marker]:
    markers = []
    level = 1
    is_in_section = False  # a heading there is the report's own
    for number, line in _outside_code(lines):
        marker = _MARKER.fullmatch(line)
        heading = _HEADING.match(line)
        if marker:
            kind, name = marker.groups()
            markers.append(_Marker(kind, name, number, level))
            is_in_section = kind == "start"
        elif heading and not is_in_section:
            level = len(heading[1])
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
