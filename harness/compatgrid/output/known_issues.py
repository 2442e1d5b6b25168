"""What the records add to a `known` entry: its error in full, the versions that it was seen with, and its rule."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from compatgrid.base.text import shorten
from compatgrid.judge.known import describes, failed_tests
from compatgrid.matrix.blocks import Known
from compatgrid.matrix.selectors import describe_selector
from compatgrid.model.axes import is_python, package_of
from compatgrid.model.record import Failure, Record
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
    def where(self) -> str:
        """The versions that the entry says it is about."""
        return describe_selector(self.known.where)

    @property
    def rule(self) -> str | None:
        """What parts its cells from those that passed. With few cells, it may omit a package that is to blame."""
        return str(self.known_rule) if self.known_rule else None

    @property
    def error(self) -> str:
        """The error as it was raised, for those who search for it; or else as much as the entry says."""
        failure = self._first_failure()
        if not failure:
            described = ": ".join(filter(None, [self.known.error, self.known.match]))
            return described or self.known.test or ""
        text = shorten(str(failure).strip(), ERROR_LENGTH)
        if self.known.match.strip() not in text:  # it was cut off
            text += f"\n{self.known.match}"
        return text

    def _first_failure(self) -> Failure | None:
        for entry in self.entries:
            for failure in (entry.record.error, *entry.record.failures):
                if failure and describes(self.known, failure):
                    return failure
        return None

    @property
    def sign(self) -> str:
        """The text by which a pasted traceback is recognised."""
        without_parameters = (self.known.test or "").partition("[")[0]
        function = without_parameters.rpartition("::")[2]
        name = max(re.split(r"[*?]", function), key=len)  # the longest part with no wildcard
        return self.known.match.strip() or name or self.known.error or self.error

    @property
    def link(self) -> str | None:
        """The entry's link if it is a web address, since no other is safe to make a link of."""
        link = self.known.link or ""
        if link.startswith(("https://", "http://")) and link.isprintable():
            return link
        return None

    @property
    def seen_with(self) -> dict[str, str]:
        """The versions that its cells had, of each axis and of each package that its `where` names."""
        seen: dict[str, set[str]] = {}
        for entry in self.entries:
            record = entry.record
            for axis, value in record.axes.items():
                seen.setdefault(package_of(axis), set()).add(_version_shown(record, axis, value))
            for condition in self.known.where:
                if condition.name in record.all_installed:
                    seen.setdefault(condition.name, set()).add(record.all_installed[condition.name])
        return {name: _some_versions(values) for name, values in seen.items()}


def issues(known: Sequence[Known], entries: Sequence[ReportCell], evidence: Sequence[Record]) -> list[Issue]:
    """Returns the issues that may concern these cells' scenarios, seen or not. `evidence` has `known` applied."""
    cells: dict[str, list[ReportCell]] = defaultdict(list)  # both are by the name of an issue
    tests_by_cell: dict[str, list[list[tuple[str, None]]]] = defaultdict(list)
    for entry in entries:
        issue_of_test = failed_tests(entry.record, known)
        # A suite may show several issues, beside failures that are news.
        for name in filter(None, {entry.record.known, *issue_of_test.values()}):
            cells[name].append(entry)
            tests_by_cell[name].append([(test, None) for test, issue in issue_of_test.items() if issue == name])

    scenarios = {entry.record.scenario for entry in entries}
    found = []
    for issue in known:
        if issue.scenarios and scenarios.isdisjoint(issue.scenarios):
            continue
        tests = listing(tests_by_cell[issue.name], TESTS_LISTED)
        found.append(Issue(known=issue, entries=cells[issue.name], known_rule=rule_for(issue, evidence), tests=tests))
    return found


def _version_shown(record: Record, axis: str, written: str) -> str:
    """Returns the version that an axis came to. Python stays as it was written, without its patch release."""
    if is_python(axis) and written != "latest":
        return written
    return resolved(record, axis) or written


def _some_versions(versions: set[str]) -> str:
    in_order = sorted(versions, key=value_order)
    if len(in_order) <= VERSIONS_LISTED:
        return ", ".join(in_order)
    return f"{len(in_order)} from {in_order[0]} to {in_order[-1]}"
