"""Turns each dependent's result into the facts that `downstream` prints and stores."""

from collections.abc import Iterable, Sequence

from compatgrid.base.text import without_credentials
from compatgrid.commands.downstream.result import DependentResult
from compatgrid.matrix.blocks import Downstream
from compatgrid.model.axes import package_of
from compatgrid.model.record import Record
from compatgrid.results.causes import fault_of
from compatgrid.results.downstream_facts import DependentFacts, DownstreamFacts, MovedPackage, SharedCause, Side


def downstream_facts(request: Downstream, results: Sequence[DependentResult]) -> DownstreamFacts:
    package = package_of(request.package)
    return DownstreamFacts(
        package=package,
        baseline=_side(package, request.baseline, [result.baseline for result in results]),
        candidate=_side(package, request.candidate, [result.candidate for result in results]),
        same_release=_is_same_release(results),
        dependents=[_dependent_facts(result) for result in results],
        causes=_shared_causes(results),
    )


def _side(package: str, asked_for: str, records: Iterable[Record | None]) -> Side:
    versions = set()
    for record in records:
        if record and package in record.installed:
            versions.add(record.installed[package])
    return Side(value=without_credentials(asked_for), versions=sorted(versions))


def _is_same_release(results: Sequence[DependentResult]) -> bool:
    """Whether both sides were locked alike, for every dependent that got that far."""
    alike = []
    for result in results:
        if result.baseline and result.candidate:
            alike.append(result.baseline.lock == result.candidate.lock)
    return bool(alike) and all(alike)


def _dependent_facts(result: DependentResult) -> DependentFacts:
    baseline = result.baseline
    candidate = result.candidate
    of_tests = [new for new in result.failures if new.failure.test]
    changed = []
    for change in result.changed:
        old, new = change.installed
        changed.append(MovedPackage(package=change.package, old=old, new=new))
    return DependentFacts(
        name=result.name,
        version=result.version,
        axes={axis: without_credentials(value) for axis, value in result.axes.items()},
        outcome=result.outcome,
        tested=result.tested,
        forced=bool(candidate and candidate.forced),
        newly_failing=[new.failure.test for new in of_tests],
        newly_passing=result.newly_passing,
        flaky=result.flaky,
        no_longer_run=result.no_longer_run,
        warnings_only=bool(result.failures) and all(new.is_warning for new in result.failures),
        reason=result.reason,
        notes=[without_credentials(note) for note in result.notes],
        new_warnings=[new.failure.test for new in of_tests if new.is_warning],
        changed=changed,
        baseline=baseline.id if baseline else None,
        candidate=candidate.id if candidate else None,
        baseline_tests=baseline.tests if baseline else None,
        candidate_tests=candidate.tests if candidate else None,
    )


def _shared_causes(results: Sequence[DependentResult]) -> list[SharedCause]:
    """Groups the new failures by their error. Errors come before warnings, and the most widespread first."""
    causes: dict[object, SharedCause] = {}
    for result in results:
        for new in result.failures:
            failure = new.failure
            key = (fault_of(failure), new.is_warning)
            if key not in causes:
                causes[key] = SharedCause(type=failure.type, message=failure.message, warning=new.is_warning, tests={})
            tests = causes[key].tests.setdefault(result.name, [])
            if failure.test and failure.test not in tests:
                tests.append(failure.test)
    return sorted(causes.values(), key=lambda cause: (cause.warning, -len(cause.tests), -cause.test_count))
