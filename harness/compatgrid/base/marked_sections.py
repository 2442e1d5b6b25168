"""The marked section of a Markdown file, which a report replaces, leaving every other byte as it is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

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
    """It does not depend on the file's name, since a copy of the document has the markers too."""
    return stamp_for("", encoded([content]))


def find_section(document: str, name: str | None, source: str) -> MarkdownSection | None:
    """None for a document with no markers at all, unless a section was asked for by name."""
    lines = re.findall(r".*\n|.+", document)
    markers, level = [], 1
    for n, line in _outside_code(lines):
        if marker := _MARKER.fullmatch(line):
            markers.append((marker[1], marker[2], n, level))
        elif (heading := _HEADING.match(line)) and not (markers and markers[-1][0] == "start"):
            level = len(heading[1])
    if not markers and name is None:
        return None
    starts = [n for n, marker in enumerate(markers) if marker[:2] == ("start", name or "")]
    pair = markers[starts[0] : starts[0] + 2] if len(starts) == 1 else []
    if [marker[0] for marker in pair] != ["start", "end"]:
        others = sorted({marker[1] for marker in markers if marker[0] == "start"} - {name or "", ""})
        raise UsageError(
            f"{source} needs one line <!-- compatgrid:start{f' {name}' if name else ''} --> and, after it, "
            f"a line <!-- compatgrid:end -->{f'; or give --section {others[0]}' if others else ''}"
        )
    (_, _, start, level), (_, _, end, _) = pair
    return MarkdownSection(
        before="".join(lines[: start + 1]),
        content="".join(lines[start + 1 : end]),
        after="".join(lines[end:]),
        level=level,
    )


def without_sections(document: str) -> str:
    """The author's part of it: all but what lies between a start and the end that follows it."""
    lines = re.findall(r".*\n|.+", document)
    markers = [(marker[1], n) for n, line in _outside_code(lines) if (marker := _MARKER.fullmatch(line))]
    for (first, start), (second, end) in reversed(list(pairwise(markers))):
        if (first, second) == ("start", "end"):
            del lines[start + 1 : end]
    return "".join(lines)


def _outside_code(lines: list[str]) -> Iterator[tuple[int, str]]:
    opened = ""
    for n, line in enumerate(lines):
        fence = _FENCE.match(line)
        if opened:
            opened = "" if fence and fence[1].startswith(opened) and not fence[2].strip() else opened
        elif fence:
            opened = fence[1]
        else:
            yield n, line
