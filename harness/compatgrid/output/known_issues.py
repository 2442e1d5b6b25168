"""What the records add to a `known` entry: its error in full, the versions that it was seen with, and its rule."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from compatgrid.base.text import shorten
from compatgrid.judge.known import describes, failed_tests
from compatgrid.matrix.blocks import Known
from compatgrid.model.axes import is_python, package_of
from compatgrid.model.record import Record
from compatgrid.output.entries import ReportCell
from compatgrid.output.grid_axes import resolved, value_order
from compatgrid.output.suite_words import ListedTests, listing
from compatgrid.rules.known_rules import KnownRule, rule_for

ERROR_LENGTH = 1500
VERSIONS_LISTED = 8
TESTS_LISTED = 10


@dataclass(frozen=True, kw_only=True)
class Issue:
    known: Known
    entries: list[ReportCell]
    known_rule: KnownRule | None
    tests: ListedTests  # the failed ones that it covers

    @property
    def rule(self) -> str | None:
        return str(self.known_rule) if self.known_rule else None

    @property
    def error(self) -> str:
        """As it was raised, for those who search for it."""
        for entry in self.entries:
            for failure in (entry.record.error, *entry.record.failures):
                if failure and describes(self.known, failure):
                    text = shorten(str(failure).strip(), ERROR_LENGTH)
                    return text if self.known.match.strip() in text else f"{text}\n{self.known.match}"
        return ": ".join(filter(None, [self.known.error, self.known.match])) or self.known.test or ""

    @property
    def sign(self) -> str:
        """The text by which a pasted traceback is recognised."""
        without_parameters = (self.known.test or "").partition("[")[0]
        function = without_parameters.rpartition("::")[2]
        name = max(re.split(r"[*?]", function), key=len)  # the longest part with no wildcard
        return self.known.match.strip() or name or self.known.error or self.error

    @property
    def link(self) -> str | None:
        """Only a web address is safe to make a link of."""
        link = self.known.link or ""
        return link if link.startswith(("https://", "http://")) and link.isprintable() else None

    @property
    def seen_with(self) -> dict[str, str]:
        """The versions that its cells had, of each axis and of each package that its `where` names."""
        seen: dict[str, set[str]] = {}
        for entry in self.entries:
            record = entry.record
            for axis, value in record.axes.items():
                version = value if is_python(axis) and value != "latest" else resolved(record, axis) or value
                seen.setdefault(package_of(axis), set()).add(version)
            for condition in self.known.where:
                if condition.name in record.all_installed:
                    seen.setdefault(condition.name, set()).add(record.all_installed[condition.name])
        return {name: _listing(sorted(values, key=value_order)) for name, values in seen.items()}


def issues(known: Sequence[Known], entries: Sequence[ReportCell], evidence: Sequence[Record]) -> list[Issue]:
    """Those that may concern these cells' scenarios, seen or not. `evidence` has `known` applied."""
    scenarios = {entry.record.scenario for entry in entries}
    seen: dict[str | None, list[ReportCell]] = defaultdict(list)
    tests: dict[str | None, list[list[tuple[str, None]]]] = defaultdict(list)
    for entry in entries:  # a suite may show several issues, beside failures that are news
        failed = failed_tests(entry.record, known)
        for name in {entry.record.known, *failed.values()} - {None}:
            seen[name].append(entry)
            tests[name].append([(test, None) for test, issue in failed.items() if issue == name])
    return [
        Issue(
            known=one,
            entries=seen[one.name],
            known_rule=rule_for(one, evidence),
            tests=listing(tests[one.name], TESTS_LISTED),
        )
        for one in known
        if not one.scenarios or scenarios.intersection(one.scenarios)
    ]


def _listing(values: Sequence[str]) -> str:
    return ", ".join(values) if len(values) <= VERSIONS_LISTED else f"{len(values)} from {values[0]} to {values[-1]}"
