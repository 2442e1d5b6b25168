"""Finds the tracebacks in a text: whole or cut short, chained, with or without their heading."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from compatgrid.project.pasted.cleaning import clean
from compatgrid.project.pasted.frames import PYTHON_FRAME, Frame, Layout, read_frame

__all__ = ["Frame", "Traceback", "find_tracebacks", "read_tracebacks"]

HEADING = "Traceback (most recent call last)"
LONGEST_MESSAGE = 4000
MOST_OTHER_LINES = 40  # between two frames; pytest shows whole functions there

ERROR_CLASS = r"[A-Z]\w{0,80}(?:Error|Exception|Warning|Exit|Interrupt)"
_ERROR_ANYWHERE = re.compile(rf"\b(?P<type>{ERROR_CLASS})[*`]{{0,3}} ?:[*`]{{0,3}} *(?P<message>\S.*)")
_MAY_NAME_ERROR = re.compile(r"Error|Exception|Exit|Interrupt")
# Right after a frame, any name can be a class of exception: `jinja2.exceptions.TemplateNotFound: a.html`.
_ERROR_AFTER_FRAME = re.compile(
    r"(?:[\w<>]{1,80}\.){0,10}(?P<type>[A-Z]\w{0,80}|(?<=\.)\w+)(?::(?: +|$)(?P<message>.*)|$)"
)
_PYTEST_MARK = re.compile(r"E(?: {2,}|$)")
_CHAINED = ("During handling of the above exception", "The above exception was the direct cause")
_GLUED = re.compile(rf'(?=File "[^"\n]{{1,500}}", line \d)|(?<=\s)(?=(?:\w{{1,80}}\.){{0,10}}{ERROR_CLASS}: )')
_FRAME_WITHOUT_START = re.compile(r'(?<![^\s"`])[^\s"`]{1,400}\.py", line \d')
_ARROW = re.compile(r"(?:-*>|❱) *(?P<line>\d{1,7})(?: [│ ]*(?P<source>.*?))?(?: +[│╭╰].*)?$")
_DECORATION = re.compile(r"\d+(?: |$)|[\^~_─╭╰│ -]+|\(\.\.\.\)|\.\.\.<\d+ lines>|\[Previous line")
_LEFT_OUT = re.compile(r"[\[(<# ]*(?:\.\.\.|…|\d+ frames|snip)")
_ZEROES = str.maketrans("123456789", "000000000")


@dataclass(frozen=True, kw_only=True)
class Traceback:
    type: str  # without its module; empty if the text stops before the error
    message: str
    frames: tuple[Frame, ...]  # the outermost first
    line: int  # where the error stands in the text
    handled: bool = False  # another error of the same chain follows it
    has_last_frame: bool = False  # nothing is left out between its last frame and the error
    is_whole: bool = False  # it has its heading, and no frame is left out


def read_tracebacks(text: str) -> list[Traceback]:
    """Returns the tracebacks of a text or a log, in their order. An error that is only quoted has no frames."""
    return find_tracebacks(clean(text).split("\n"))[0]


def find_tracebacks(lines: Sequence[str]) -> tuple[list[Traceback], set[int]]:
    """Returns the tracebacks in a cleaned text, and the numbers of the lines that they take up."""
    collector = _Collector()
    for number, line in _program_lines(lines):
        collector.add(number, line)
    collector.close()
    return collector.tracebacks, collector.taken


def _program_lines(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yields each line as the program printed it: without a log's prefix, and apart from those glued to it."""
    prefix = ""  # what stood before the last frame, with its digits as zeroes
    for number, line in _out_of_boxes(lines):
        if prefix and line[: len(prefix)].translate(_ZEROES) == prefix:
            line = line[len(prefix) :].removeprefix(" ")
        frame = PYTHON_FRAME.search(line)
        if not frame:
            yield number, _with_start_of_frame(line)
            continue
        before = line[: frame.start()].rstrip()
        if before:
            prefix = before.translate(_ZEROES)
        for piece in _GLUED.split(line):
            yield number, piece


def _with_start_of_frame(line: str) -> str:
    """Restores the first word of a frame, which people lose when they copy it or shorten its path."""
    if '.py", line ' not in line:
        return line
    found = _FRAME_WITHOUT_START.search(line)
    return f'  File "{line[found.start() :]}' if found else line


def _out_of_boxes(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Takes lines out of the box that rich draws, and joins the parts of a path that was too long for it."""
    start_of_path = ""
    previous = ""
    for number, line in enumerate(lines, 1):
        if not line and not previous:  # a second blank line tells nothing new
            continue
        previous = line
        if "│" not in line or not line.lstrip().startswith("│"):
            start_of_path = ""
            yield number, line
            continue
        content = line.strip().strip("│").strip()
        if start_of_path:
            joint = " " if content.startswith("in ") or start_of_path.endswith(" in") else ""
            content = start_of_path + joint + content
            start_of_path = ""
        is_path = bool(re.match(r"/|[A-Za-z]:\\", content))
        if is_path and len(content) < 500 and not re.search(r":\d+ in \S", content):
            start_of_path = content
        else:
            yield number, f"  {content}"


@dataclass
class _Open:
    """A traceback whose error has not come yet."""

    has_heading: bool = False
    frames: list[Frame] = field(default_factory=list)
    layout: Layout | None = None  # of the last frame, until its source is found
    lacks_frames: bool = False
    has_last_frame: bool = False
    other_lines: int = 0  # since the last frame
    line: int = 0


class _Collector:
    """Goes through a text's lines, and gathers frames until an error ends them."""

    def __init__(self) -> None:
        self.tracebacks: list[Traceback] = []
        self.taken: set[int] = set()
        self._open: _Open | None = None
        self._message_may_go_on = False
        self._last_code = ""  # the last line that may be source code
        self._failing_code = ""  # that line, when pytest's last error came

    def add(self, number: int, line: str) -> None:
        text = line.strip()
        if not text:
            self._message_may_go_on = self._message_may_go_on and not self.tracebacks[-1].message
            return
        by_pytest = _PYTEST_MARK.match(text)
        if by_pytest:
            text = text[by_pytest.end() :]
        is_flush = bool(by_pytest) or not line.startswith("  ")
        if self._add_structure(number, text) or self._add_error(number, text, is_flush=is_flush):
            return
        if self._message_may_go_on:
            self._continue_message(number, text, by_pytest=bool(by_pytest))
        elif self._open:
            self._add_between_frames(self._open, number, text, is_flush=is_flush)
        if not by_pytest and text.strip("^~ "):
            self._last_code = text

    def close(self) -> None:
        """Ends a traceback that is cut short."""
        if self._open and self._open.frames:
            self.tracebacks.append(
                Traceback(type="", message="", frames=tuple(self._open.frames), line=self._open.line)
            )
        self._open = None

    def _add_structure(self, number: int, text: str) -> bool:
        """Takes a heading, a frame, or the words between the links of a chain. Returns whether it was one."""
        if HEADING in text:
            self.close()
            self._open = _Open(has_heading=True)
        elif text.startswith(_CHAINED):
            if self.tracebacks:
                self.tracebacks[-1] = replace(self.tracebacks[-1], handled=True)
        elif text.startswith("```"):
            self.close()
        else:
            found = read_frame(text)
            if not found:
                return False
            self._add_frame(number, text, *found)
        self._message_may_go_on = False
        return True

    def _add_frame(self, number: int, text: str, frame: Frame, layout: Layout) -> None:
        self.taken.add(number)
        last = self.tracebacks[-1] if self.tracebacks else None
        if layout is Layout.ABOVE and last and last.type and text.endswith(f": {last.type}") and not self._open:
            # pytest names the innermost frame after the error.
            frame = replace(frame, source=self._failing_code or None)
            self.tracebacks[-1] = replace(last, frames=(*last.frames, frame), has_last_frame=True)
            return
        self._open = self._open or _Open()
        self._open.frames.append(frame)
        self._open.layout = None if frame.source else layout
        self._open.has_last_frame = layout is not Layout.ABOVE
        self._open.other_lines = 0
        self._open.line = number

    def _add_error(self, number: int, text: str, *, is_flush: bool) -> bool:
        """Takes the line of an error, which ends the open traceback. Returns whether it was one."""
        found = self._find_error(text, is_flush=is_flush)
        if not found:
            return False
        ended = self._open or _Open()
        message = (found["message"] or "")[:LONGEST_MESSAGE]
        is_in_prose = text[: found.start()].strip() and not ended.frames
        if is_in_prose:
            message = _quoted_part(text[: found.start()], message)
        else:
            self.taken.add(number)
        self.tracebacks.append(
            Traceback(
                type=found["type"],
                message=message,
                frames=tuple(ended.frames),
                line=number,
                has_last_frame=ended.has_last_frame,
                is_whole=ended.has_heading and ended.has_last_frame and not ended.lacks_frames,
            )
        )
        self._open = None
        self._message_may_go_on = not is_in_prose
        self._failing_code = self._last_code
        return True

    def _find_error(self, text: str, *, is_flush: bool) -> re.Match[str] | None:
        if self._open and self._open.frames:
            if _ARROW.match(text) or _DECORATION.match(text):
                return None
            found = _ERROR_AFTER_FRAME.match(text)
            is_right_after_frame = is_flush and self._open.has_last_frame
            if found and (re.fullmatch(ERROR_CLASS, found["type"]) or (is_right_after_frame and found["message"])):
                return found
        if not _MAY_NAME_ERROR.search(text) or text.startswith(("except ", "raise ")):
            return None
        found = _ERROR_ANYWHERE.search(text)
        if found and not found["type"].endswith("Warning"):
            return found
        return None

    def _continue_message(self, number: int, text: str, *, by_pytest: bool) -> None:
        """Adds a line to the last error's message, if it clearly belongs there."""
        last = self.tracebacks[-1]
        is_wrapped = len(last.message) > 40 and not last.message.endswith((".", ")", "'", "?")) and text[0].islower()
        is_announced = last.message.endswith(":") or not last.message
        if (by_pytest or is_wrapped or is_announced) and len(last.message) < LONGEST_MESSAGE:
            self.tracebacks[-1] = replace(last, message=f"{last.message}\n{text[:LONGEST_MESSAGE]}".strip())
            if by_pytest:
                self.taken.add(number)
        else:
            self._message_may_go_on = False

    def _add_between_frames(self, traceback: _Open, number: int, text: str, *, is_flush: bool) -> None:
        """Takes a frame's source, or notes that something else interrupts the frames."""
        arrow = _ARROW.match(text[:500])
        if arrow and traceback.layout is Layout.MARKED:
            traceback.frames[-1] = replace(traceback.frames[-1], line=int(arrow["line"]), source=arrow["source"])
            traceback.layout = None
        elif _LEFT_OUT.match(text) and not text.startswith(("(...)", "...<")):
            traceback.lacks_frames = True
            traceback.has_last_frame = False
        elif traceback.layout is Layout.BELOW:
            traceback.frames[-1] = replace(traceback.frames[-1], source=text)
            traceback.layout = None
        elif not (arrow or _DECORATION.match(text)):
            traceback.other_lines += 1
            if is_flush:
                traceback.has_last_frame = False
            if traceback.other_lines > MOST_OTHER_LINES:
                self.close()
            return
        self.taken.add(number)


def _quoted_part(before: str, message: str) -> str:
    """Cuts a message that a sentence quotes at the mark which closes the quotation."""
    for mark in ("`", '"', "**"):
        if before.count(mark) % 2:
            return message.partition(mark)[0]
    return message
