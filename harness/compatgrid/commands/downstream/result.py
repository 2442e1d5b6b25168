"""The result of trying the candidate on each dependent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from compatgrid.base.errors import ExitCode
from compatgrid.model.change import VersionChange
from compatgrid.model.record import Failure, Record
from compatgrid.results.causes import fault_of, first_line


class Effect(StrEnum):
    BROKEN = "broken"
    ERROR = "error"
    INCONCLUSIVE = "inconclusive"
    UNAFFECTED = "unaffected"


@dataclass(frozen=True, kw_only=True)
class NewFailure:
    failure: Failure  # it has no test where the command failed as a whole
    is_warning: bool = False  # it is only a warning, which the suite turns into an error


@dataclass(frozen=True, kw_only=True)
class DependentResult:
    name: str
    version: str
    axes: Mapping[str, str] = field(default_factory=dict)  # those that every dependent is tried on
    outcome: Effect
    tested: str = "suite"
    reason: str | None = None
    notes: tuple[str, ...] = ()
    baseline: Record | None = None
    candidate: Record | None = None
    failures: tuple[NewFailure, ...] = ()
    newly_passing: tuple[str, ...] = ()
    no_longer_run: tuple[str, ...] = ()  # these passed, and are now skipped or gone
    flaky: tuple[str, ...] = ()
    changed: tuple[VersionChange, ...] = ()  # the other packages that had to move

    @property
    def forced(self) -> bool:
        return bool(self.candidate and self.candidate.forced)

    @property
    def newly_failing(self) -> list[str]:
        return [new.failure.test for new in self.failures if new.failure.test]

    @property
    def warnings_only(self) -> bool:
        return bool(self.failures) and all(new.is_warning for new in self.failures)

    def to_json(self) -> dict[str, Any]:
        changed = []
        for change in self.changed:
            old, new = change.installed
            changed.append({"package": change.package, "old": old, "new": new})
        return {
            "name": self.name,
            "version": self.version,
            "axes": self.axes,
            "outcome": self.outcome,
            "tested": self.tested,
            "forced": self.forced,
            "newly_failing": self.newly_failing,
            "newly_passing": self.newly_passing,
            "flaky": self.flaky,
            "no_longer_run": self.no_longer_run,
            "warnings_only": self.warnings_only,
            "reason": self.reason,
            "notes": self.notes,
            "new_warnings": [new.failure.test for new in self.failures if new.is_warning and new.failure.test],
            "changed": changed,
            "baseline": self.baseline and self.baseline.id,
            "candidate": self.candidate and self.candidate.id,
            "baseline_tests": self.baseline and self.baseline.tests,
            "candidate_tests": self.candidate and self.candidate.tests,
        }


@dataclass(frozen=True, kw_only=True)
class SharedCause:
    """One new error, with every dependent that has it."""

    example: Failure
    is_warning: bool
    tests: dict[str, list[str]]  # by dependent; empty where the command failed as a whole

    @property
    def headline(self) -> str:
        return f"{self.example.type}: {first_line(self.example.message)}".removesuffix(": ")


@dataclass(frozen=True, kw_only=True)
class DownstreamResult:
    package: str
    baseline: str  # each as it was asked for
    candidate: str
    dependents: Sequence[DependentResult]

    def versions(self, side: str) -> list[str]:
        """The releases that `baseline` or `candidate` resolved to."""
        records = filter(None, (getattr(dependent, side) for dependent in self.dependents))
        return sorted({record.installed[self.package] for record in records if self.package in record.installed})

    @property
    def causes(self) -> list[SharedCause]:
        """The new failures, grouped by their error. Errors come before warnings, and the most widespread first."""
        causes: dict[object, SharedCause] = {}
        for dependent in self.dependents:
            for new in dependent.failures:
                key = fault_of(new.failure), new.is_warning
                if key not in causes:
                    causes[key] = SharedCause(example=new.failure, is_warning=new.is_warning, tests={})
                tests = causes[key].tests.setdefault(dependent.name, [])
                if new.failure.test and new.failure.test not in tests:
                    tests.append(new.failure.test)

        def rank(cause: SharedCause) -> tuple[bool, int, int]:
            test_count = sum(len(tests) for tests in cause.tests.values())
            return cause.is_warning, -len(cause.tests), -test_count

        return sorted(causes.values(), key=rank)

    @property
    def exit_code(self) -> ExitCode:
        outcomes = {dependent.outcome for dependent in self.dependents}
        if Effect.BROKEN in outcomes:
            return ExitCode.NEWS
        return ExitCode.OK if Effect.UNAFFECTED in outcomes and Effect.ERROR not in outcomes else ExitCode.BROKEN

    def to_json(self) -> dict[str, Any]:
        return {
            "version": 1,
            "package": self.package,
            "baseline": {"value": self.baseline, "versions": self.versions("baseline")},
            "candidate": {"value": self.candidate, "versions": self.versions("candidate")},
            "dependents": [dependent.to_json() for dependent in self.dependents],
            "causes": [
                {"type": c.example.type, "message": c.example.message, "warning": c.is_warning, "tests": c.tests}
                for c in self.causes
            ],
        }
