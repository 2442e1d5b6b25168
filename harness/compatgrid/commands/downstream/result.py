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
        plain = ("name", "version", "axes", "outcome", "tested", "forced", "newly_failing", "newly_passing", "flaky")
        return {name: getattr(self, name) for name in (*plain, "no_longer_run", "warnings_only", "reason", "notes")} | {
            "new_warnings": [new.failure.test for new in self.failures if new.is_warning and new.failure.test],
            "changed": [
                dict(zip(("package", "old", "new"), (c.package, *c.installed), strict=True)) for c in self.changed
            ],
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
    tests: Mapping[str, Sequence[str]]  # by dependent; empty where the command failed as a whole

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
        """Errors come before warnings, and those that affect the most dependents come first."""
        groups: dict[object, tuple[NewFailure, dict[str, dict[str, None]]]] = {}
        for dependent in self.dependents:
            for new in dependent.failures:
                _, tests = groups.setdefault((fault_of(new.failure), new.is_warning), (new, {}))
                tests.setdefault(dependent.name, {}).update(dict.fromkeys(filter(None, [new.failure.test])))
        causes = [
            SharedCause(example=new.failure, is_warning=new.is_warning, tests={n: list(t) for n, t in tests.items()})
            for new, tests in groups.values()
        ]
        return sorted(causes, key=lambda c: (c.is_warning, -len(c.tests), -sum(map(len, c.tests.values()))))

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
            **{
                side: {"value": getattr(self, side), "versions": self.versions(side)}
                for side in ("baseline", "candidate")
            },
            "dependents": [dependent.to_json() for dependent in self.dependents],
            "causes": [
                {"type": c.example.type, "message": c.example.message, "warning": c.is_warning, "tests": c.tests}
                for c in self.causes
            ],
        }
