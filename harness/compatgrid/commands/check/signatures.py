"""What to look for in a text, for each known issue and each recorded failure."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from compatgrid.matrix.blocks import Known
from compatgrid.model.record import Failure, Record
from compatgrid.model.status import Status
from compatgrid.project.pasted.same_error import count_words, literal_pattern, message_pattern
from compatgrid.results.causes import first_line
from compatgrid.rules.findings import Finding
from compatgrid.rules.places import ENDINGS, ErrorPlace, PublishedPlaces, places_of, telling_error

FEWEST_WORDS_ALONE = 3  # a shorter message is recognised only behind its class


@dataclass(frozen=True, kw_only=True)
class ErrorSignature:
    entry: Known
    is_known: bool
    findings: Sequence[Finding] = ()  # none for a known issue that no cell has had
    type: str | None  # the class of exception, or None for any
    message: re.Pattern[str] | None
    needs_type: bool = False
    headline: str = ""  # the error, as a cell had it
    unbuilt: Record | None = None  # a cell that was unavailable, because this error stopped a build
    published_places: PublishedPlaces = field(default_factory=dict)

    @cached_property
    def places(self) -> set[ErrorPlace]:
        """Where the cells raised it. It is empty if that is unknown, or if it was in the scenario itself."""
        places: set[ErrorPlace] = set()
        for finding in self.findings:
            places |= places_of(finding.cause, self.published_places)
        return places

    @property
    def suspects(self) -> set[str]:
        """The packages that its `where` names, or else its rules."""
        names = {condition.name for condition in self.entry.where}
        if names:
            return names
        for finding in self.findings:
            if finding.narrowest:
                names.update(finding.narrowest.rule.names)
        return names


def signatures_of(
    entries: Sequence[Known], findings: Sequence[Finding], published_places: PublishedPlaces
) -> list[ErrorSignature]:
    """Returns one for each known issue, and one for each failure that no entry names yet."""
    by_entry: dict[Known, list[Finding]] = {entry: [] for entry in entries}
    for finding in findings:
        by_entry.setdefault(finding.cause.entry, []).append(finding)

    signatures = []
    for entry, its_findings in by_entry.items():
        if not its_findings or its_findings[0].cause.is_known:
            signature = _of_known_issue(entry)
        else:
            cause = its_findings[0].cause
            error = telling_error(cause.records[0], cause.failures[0])
            if not _is_recognisable(error):
                continue
            signature = _of_error(entry, error)
        signatures.append(replace(signature, findings=its_findings, published_places=published_places))
    return signatures


def signatures_of_builds(records: Iterable[Record]) -> list[ErrorSignature]:
    """Returns one for each exception that stopped the build of a release. Such a cell is unavailable, not failed."""
    unavailable = {record.reason: record for record in records if record.status is Status.UNAVAILABLE}
    signatures: dict[tuple[str, Failure], ErrorSignature] = {}
    for record in unavailable.values():
        error = telling_error(record, Failure(type="BuildFailed", message=""))
        if error.type != "BuildFailed" and (record.scenario, error) not in signatures:
            entry = Known(name=f"{record.scenario}-does-not-build", error=error.type, match=first_line(error.message))
            signatures[record.scenario, error] = replace(_of_error(entry, error), unbuilt=record)
    return list(signatures.values())


def _of_known_issue(entry: Known) -> ErrorSignature:
    error_type = None if entry.error in ENDINGS else entry.error
    return ErrorSignature(entry=entry, is_known=True, type=error_type, message=literal_pattern(entry.match))


def _is_recognisable(error: Failure) -> bool:
    """A compiler's complaint is, but "exit code 1" is in any log."""
    if error.type == "BuildFailed":
        return count_words(error.message) >= FEWEST_WORDS_ALONE
    return error.type not in ENDINGS


def _of_error(entry: Known, error: Failure) -> ErrorSignature:
    """Makes the signature of an error that no entry names, from its own message."""
    is_short = count_words(error.message) < FEWEST_WORDS_ALONE
    return ErrorSignature(
        entry=entry,
        is_known=False,
        type=None if error.type in ENDINGS else error.type,
        message=message_pattern(error.message, keep_numbers=is_short),
        needs_type=is_short,
        headline=first_line(str(error)),
    )
