"""The marked section of a Markdown file, which a report replaces, leaving every other byte as it is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from harness.errors import UsageError

_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})(.*)")
_MARKER = re.compile(r"\s*<!--\s*compatgrid:(start|end)\b\s*(.*?)\s*-->\s*")
_HEADING = re.compile(r"(#{1,6}) ")


@dataclass(frozen=True, kw_only=True)
class MarkdownSection:
    before: str
    after: str
    level: int  # of the heading above it

    def filled(self, text: str) -> str:
        newline = "\r\n" if self.before.endswith("\r\n") else "\n"
        return self.before + f"\n{text}\n".replace("\n", newline) + self.after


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
    return MarkdownSection(before="".join(lines[: start + 1]), after="".join(lines[end:]), level=level)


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
