"""Recognises a test in another run although its id has changed, as it does if it holds a version or a time."""

import re
from collections.abc import Callable, Hashable

from compatgrid.model.record import Record
from compatgrid.model.test_ids import function_of
from compatgrid.results.causes import fault_of
from compatgrid.results.suite_runs import RecordedSuite

Key = Callable[[RecordedSuite, str], Hashable]  # equal for two ids that may be one test's


def with_ids_of(suite: RecordedSuite, model: RecordedSuite) -> RecordedSuite:
    """Renames the tests that the model, a run with other versions, has under other ids."""
    if suite.only_failures or model.only_failures:
        return suite  # an id that such a run lacks may well have passed there
    versions = _versions_that_differ(suite.record, model.record)
    if versions:
        suite = suite.renamed(_pairs(suite, model, lambda _, test: versions.sub("#", test)))
    names = {}
    for ours, theirs in _pairs(suite, model, _function).items():
        our_faults = faults_of(suite, ours)
        their_faults = faults_of(model, theirs)
        # With other parameters and another error, it may be another case.
        fail_differently = our_faults and their_faults and our_faults.isdisjoint(their_faults)
        if not fail_differently:
            names[ours] = theirs
    return suite.renamed(names)


def with_ids_of_first_run(repeat: RecordedSuite, first: RecordedSuite) -> RecordedSuite:
    """Renames the tests that an earlier run of the same cell has under other ids."""
    repeat = repeat.renamed(_pairs(repeat, first, _function_and_result))
    return repeat.renamed(_pairs(repeat, first, _function))


def _function(suite: RecordedSuite, test: str) -> str:
    return function_of(test)


def _function_and_result(suite: RecordedSuite, test: str) -> tuple[str, str]:
    return function_of(test), suite.results[test]


def faults_of(suite: RecordedSuite, test: str) -> set[tuple[str, str]]:
    return {fault_of(failure) for failure in suite.failures_of(test)}


def _versions_that_differ(one: Record, other: Record) -> re.Pattern[str] | None:
    """Returns a pattern for either record's version of each package that differs. A name spells 1.2 as 1_2."""
    ours = {**one.installed, "python": one.python or ""}
    theirs = {**other.installed, "python": other.python or ""}
    only_on_one_side = ours.items() ^ theirs.items()
    versions = {version for _, version in only_on_one_side if version}
    if not versions:
        return None
    spellings = [re.escape(version).replace(r"\.", "[._]") for version in sorted(versions, key=len, reverse=True)]
    return re.compile(rf"(?<!\d)(?:{'|'.join(spellings)})(?!\d)")


def _pairs(suite: RecordedSuite, model: RecordedSuite, key: Key) -> dict[str, str]:
    """Pairs the ids that only the suite has with those that only the model has, where their keys are equal."""
    names: dict[str, str] = {}
    their_groups = _unmatched(model, suite, key)
    for group, ours in _unmatched(suite, model, key).items():
        # Nothing tells which of a group is which, and that does not matter only if ours all ended alike.
        if len({suite.results[test] for test in ours}) == 1:
            failed_first = sorted(their_groups.get(group, ()), key=lambda test: model.results[test] != "failed")
            names.update(zip(ours, failed_first, strict=False))
    return names


def _unmatched(suite: RecordedSuite, other: RecordedSuite, key: Key) -> dict[Hashable, list[str]]:
    groups: dict[Hashable, list[str]] = {}
    for test in sorted(suite.results.keys() - other.results.keys()):
        groups.setdefault(key(suite, test), []).append(test)
    return groups
