"""Groups the cells that did not pass by what stopped them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from harness.matrix.blocks import Known
from harness.model.record import Record
from harness.report.entries import BY_URGENCY, MISSING, STATES, ReportCell
from harness.results.sameness import fault_of, pattern_of

HEADLINE_LENGTH = 400


@dataclass(frozen=True, kw_only=True)
class Cause:
    state: str
    headline: str  # of the first cell; the others' may differ in a version or a number
    entries: list[ReportCell]
    known: Known | None = None


def headline(record: Record) -> str:
    """What stopped a cell, on one line."""
    text = str(record.error or record.reason or "")
    return shorten(" ".join(text[: 8 * HEADLINE_LENGTH].split()), HEADLINE_LENGTH)


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def cause_of(record: Record) -> tuple[str, str]:
    """Equal for records that one fault explains."""
    if record.known:
        return record.status.value, record.known
    return record.status.value, ": ".join(fault_of(record.error)) if record.error else pattern_of(headline(record))


def causes(entries: Iterable[ReportCell], known: Sequence[Known]) -> list[Cause]:
    """The most urgent first, and of those the commonest."""
    groups: dict[tuple[str, str], list[ReportCell]] = {}
    for entry in entries:
        if entry.state != "pass":
            groups.setdefault((MISSING, "") if entry.missing else cause_of(entry.record), []).append(entry)
    issues = {issue.name: issue for issue in known}
    found = []
    for (state, _), group in groups.items():
        group.sort(key=lambda entry: entry.record.inferred)
        first = group[0].record
        text = headline(first) or STATES[state][1]
        found.append(Cause(state=state, headline=text, entries=group, known=issues.get(first.known or "")))
    return sorted(found, key=lambda cause: (BY_URGENCY.index(cause.state), -len(cause.entries)))
