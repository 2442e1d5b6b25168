"""What to look for in a text, for each known issue and each recorded failure."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from compatgrid.matrix.blocks import Known
from compatgrid.project.pasted.same_error import count_words, literal_pattern, message_pattern
from compatgrid.rules.findings import Finding
from compatgrid.rules.places import ENDINGS, ErrorPlace, PublishedPlaces, places_of, telling_error

FEWEST_WORDS_ALONE = 3  # a shorter message is recognised only behind its class


@dataclass(frozen=True, kw_only=True)
class ErrorSignature:
    entry: Known
    is_known: bool
    findings: Sequence[Finding]  # none for a known issue that no cell has had
    type: str | None  # the class of exception, or None for any
    message: re.Pattern[str] | None
    needs_type: bool = False
    published_places: PublishedPlaces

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
        is_known = not its_findings or its_findings[0].cause.is_known
        if is_known:
            error_type = None if entry.error in ENDINGS else entry.error
            message = literal_pattern(entry.match)
            needs_type = False
        else:
            cause = its_findings[0].cause
            error = telling_error(cause.records[0], cause.failures[0])
            needs_type = count_words(error.message) < FEWEST_WORDS_ALONE
            if error.type in ENDINGS and (needs_type or error.type != "BuildFailed"):
                continue  # "exit code 1" is in any log
            error_type = None if error.type in ENDINGS else error.type
            message = message_pattern(error.message, keep_numbers=needs_type)
        signatures.append(
            ErrorSignature(
                entry=entry,
                is_known=is_known,
                findings=its_findings,
                type=error_type,
                message=message,
                needs_type=needs_type,
                published_places=published_places,
            )
        )
    return signatures
