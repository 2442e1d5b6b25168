"""Words the answer of `fix`, for a terminal or for a reply to the report."""

import re
from collections.abc import Sequence

from compatgrid.base.text import first_few, plural, shorten
from compatgrid.commands.fix.result import FixAnswer, FixOutcome, PackageChange, Shortfall, ShownError, TriedCell
from compatgrid.commands.fix.shelf import PYTHON
from compatgrid.output.text_blocks import CodeBlock, Document, Indented, Items, Paragraph, Together, Wrap
from compatgrid.results.causes import first_line

MOST_TRIED = 30
_MODULE_PATH = re.compile(r"(?<=') \(/\S+\)")  # in an ImportError, where it is the cell's and not the user's

_HEADLINES = {
    FixOutcome.NOT_REPRODUCED: "Not reproduced.",
    FixOutcome.NOT_FOUND: "No fix was found.",
    FixOutcome.FLAKY: "It is flaky, so no change can be proved to fix it.",
    FixOutcome.OUT_OF_TIME: "No fix was proved in time.",
    FixOutcome.ERROR: "There is no answer.",
}


def fix_summary(answer: FixAnswer, *, is_reproduction: bool) -> Document:
    """`is_reproduction` says that the error is the one in a text."""
    document: Document = []
    if answer.error:
        label = "Reproduced" if is_reproduction else "It fails with"
        document.append(Paragraph(f"{label}: {_one_line(answer.error)}"))
    elif answer.outcome is FixOutcome.FIXED:
        document.append(Paragraph("Without a change, plain pip cannot install these versions together."))
    if answer.outcome in _HEADLINES:
        return document + _no_answer(answer)
    document.append(Together(Paragraph(_conclusion(answer), strong=True), *_way_there(answer)))
    if answer.beyond:
        document.append(Paragraph(_beyond(answer.beyond)))
    for changes in answer.alternatives:
        document.append(Paragraph(f"Also works: {_listed(changes)}."))
    if answer.cut_short:
        document.append(Paragraph("The budget cut the search short. Run it again to look for a smaller change."))
    return document + _proof(answer)


def _conclusion(answer: FixAnswer) -> str:
    if answer.beyond:
        nearest = f"The nearest that works is {answer.beyond.package} {answer.beyond.nearest}"
        others = [change for change in answer.changes if change.package != answer.beyond.package]
        return f"{nearest}, with {_listed(others)}." if others else f"{nearest}."
    if answer.outcome is FixOutcome.FIXED:
        return f"Fixed by {_listed(answer.changes)}."
    if answer.changes:
        return f"It works with {_listed(answer.changes)}, and nothing else has to change."
    return "It works as it is."


def _way_there(answer: FixAnswer) -> Document:
    blocks: Document = []
    if any(change.package == PYTHON for change in answer.changes):
        blocks.append(Paragraph(f"In a new environment with Python {answer.python}:"))
    if answer.commands:
        blocks.append(Indented(CodeBlock("\n".join(answer.commands), "sh", wrap=Wrap.NEVER)))
    if answer.new_dependencies:
        names = first_few(answer.new_dependencies, 8)
        blocks.append(Paragraph(f"This brings along {names}, pinned as it was tried.", faint=True))
    return blocks


def _beyond(shortfall: Shortfall) -> str:
    if not shortfall.next:
        return f"No release of {shortfall.package} beyond that installs on this Python."
    if not shortfall.error:
        return f"With {shortfall.package} {shortfall.next}, fewer tests run."
    return f"Beyond that, {shortfall.package} {shortfall.next} gives {_one_line(shortfall.error)}"


def _proof(answer: FixAnswer) -> Document:
    blocks: Document = [
        Paragraph(f"After {plural(answer.runs, 'run')}, this passed on Python {answer.python} ({answer.cell}):"),
        Indented(CodeBlock(" ".join(answer.requirements) or "no packages", wrap=Wrap.AT_SPACES)),
    ]
    if answer.assumed:
        blocks.append(Paragraph(f"No exact version was stated for {first_few(answer.assumed, 8)}.", faint=True))
    if answer.left_out:
        blocks.append(Paragraph(_left_out(answer), faint=not answer.unchecked))
    return [Together(*blocks)]


def _left_out(answer: FixAnswer) -> str:
    text = f"The runs left out {first_few(answer.left_out, 8)}."
    if not answer.unchecked:
        return f"{text} The fix makes no new conflict with them."
    if len(answer.unchecked) == len(answer.left_out):
        return f"{text} They were not checked for conflicts."
    names = ", ".join(answer.unchecked)
    return f"{text} These were not checked for conflicts: {names}. The fix makes no new conflict with the others."


def _no_answer(answer: FixAnswer) -> Document:
    document: Document = [Paragraph(f"{_HEADLINES[answer.outcome]} {answer.reason or ''}", strong=True)]
    if answer.tried:
        tried = Items([_tried_line(cell) for cell in answer.tried], clip_after=MOST_TRIED)
        document.append(Together(Paragraph(f"Tried, in {plural(answer.runs, 'run')}:"), tried))
    return document


def _tried_line(cell: TriedCell) -> str:
    if cell.error:
        return f"{cell.name}: {_one_line(cell.error, 100)}"
    if cell.loses_tests:
        return f"{cell.name}: passes, but runs fewer tests"
    return f"{cell.name}: passes"


def _listed(changes: Sequence[PackageChange]) -> str:
    *others, last = map(str, changes)
    return f"{', '.join(others)} and {last}" if others else last


def _one_line(error: ShownError, length: int = 300) -> str:
    return shorten(_MODULE_PATH.sub("", first_line(str(error))), length)
