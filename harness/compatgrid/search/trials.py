"""Runs a bisection's cells, and judges each against the bad end."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from compatgrid.base.errors import UsageError
from compatgrid.base.run_context import in_parallel
from compatgrid.base.text import without_credentials
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.results.suite_runs import RecordedSuite, TestResults
from compatgrid.results.test_results import read_test_results
from compatgrid.search.finding import Bisection, Conclusion, FollowedTest, Stop, Untested, describe
from compatgrid.search.line import Bracket, Mark, narrow
from compatgrid.search.one_test import (
    all_tests,
    alone,
    as_recorded,
    find_test,
    listed,
    result_of,
    suite_with,
    verdict_on,
)
from compatgrid.search.same_failure import fails_alike, mentions

log = logging.getLogger(__name__)

REPEATABLE = "Make it repeatable first, for example by fixing its random seed, or by making it loop until it fails."
MOST_ERRORS = 3  # one may be a release that needs a compiler; more are the host's


@dataclass(frozen=True, kw_only=True)
class Trial:
    name: str  # for people: "numpy 1.22.0"
    cell: Cell


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    linear: bool = False
    confirm: int = 2  # further runs of each side of a boundary
    match: str | None = None  # a failure with this text is bad, whatever the bad end's error
    any_failure: bool = False
    budget: float | None = None  # seconds
    test: str | None = None  # only this test counts: its id, or a part of it


class Trials:
    def __init__(self, runner: CellRunner, method: SearchOptions) -> None:
        self.runner, self.method = runner, method
        self._deadline = None if method.budget is None else time.monotonic() + method.budget
        self._records: dict[str, Record] = {}
        self.bad_end: Record | None = None  # what counts as bad
        self._errors: list[Untested] = []
        self._runs = 0
        self.test: FollowedTest | None = None  # records are given as verdicts on it
        self._results: dict[str | None, TestResults | None] = {}

    def conclude(self, over: str, search: Iterator[Bisection]) -> Bisection:
        """Follows a search to its end. Each finding is narrower than the one before."""
        finding = Bisection(over=over)
        try:
            for narrower in search:
                finding = narrower
        except Stop as stop:
            if stop.outcome is Conclusion.FLAKY:  # nothing that was found can be trusted
                finding = Bisection(over=over, bad_cell=finding.bad_cell)
            if not (stop.outcome is Conclusion.OUT_OF_TIME and finding.culprits and not finding.suspects):
                finding = replace(finding, outcome=stop.outcome, reason=str(stop))
        return replace(finding, runs=self._runs, errors=tuple(self._errors), bad_end=self.bad_end, test=self.test)

    def check_time(self) -> None:
        if self._deadline is not None and time.monotonic() >= self._deadline:
            said = "The time budget ran out, so the culprit may be a release that is still untested."
            raise Stop(
                Conclusion.OUT_OF_TIME, f"{said} Run the same command again to continue; the results so far are reused."
            )

    def record(self, trial: Trial) -> Record:
        return self.records([trial])[0]

    def ask(self, trials: Sequence[Trial]) -> list[Mark]:
        return [self._judge(record) for record in self.records(trials)]

    def as_followed(self, record: Record) -> Record:
        return verdict_on(self.test.id, self._suite(self.test.id, record)) if self.test else record

    def _suite(self, test: str, record: Record) -> RecordedSuite:
        return suite_with(test, record, self._records.values(), self._read)

    def ends(self, good: Trial, bad: Trial) -> list[Record]:
        """The records of both ends. It also finds the test that was asked for, and whether that can run on its own."""
        if self.method.test and not self.test:
            self._find_test(self.method.test, [good, bad])
        if self.test and not (self.test.alone or self.test.whole_because):
            self._try_alone(self.test, [good, bad])
        return self.records([good, bad])

    def _find_test(self, text: str, ends: Sequence[Trial]) -> None:
        records = self.records(ends)
        if not any(record.executed for record in records):
            return  # the ends will say what is wrong
        test = find_test(text, all_tests(records, self._read))
        if not test and all(record.status is Status.FAIL for record in records):  # both may have stopped before it
            records += self.records([_alone(end, as_recorded(text)) for end in ends])
            test = find_test(text, all_tests(records, self._read))
        if not all_tests(records, self._read):
            raise UsageError(f"--test: neither end ran a suite of tests; the good end {describe(records[0])}")
        if not test:
            failing = listed(dict.fromkeys(failure.test for failure in records[1].failures if failure.test))
            raise UsageError(f"--test: no test matches {text!r}. At the bad end, these fail: {failing or 'none'}")
        self.test = FollowedTest(id=test)

    def _try_alone(self, test: FollowedTest, ends: Sequence[Trial]) -> None:
        whole = self.records(ends)
        results = [result_of(test.id, self._suite(test.id, record)) for record in self._unjudged(ends)]
        was_reached = None not in results
        if not all(record.executed for record in whole) or (was_reached and results != ["passed", "failed"]):
            return  # there is no boundary to search, or none that the test's own run makes
        good, bad = self.records([_alone(end, test.id) for end in ends])
        others = [
            other for other, result in (self._read(good) or {}).items() if result == "passed" and other != test.id
        ]
        if not was_reached:  # another test ended the suite early, so this is the only way to learn anything
            because = None
        elif others:
            because = "only a test that pytest or unittest runs can be run on its own"
        elif good.status is not Status.PASS:
            because = f"when run on its own at the good end, the test {describe(good, 80)}"
        elif bad.status is not Status.FAIL or not fails_alike(whole[1], bad):
            because = f"when run on its own at the bad end, the test {describe(bad, 80)}"
        else:
            because = None
        log.info(
            "%s", f"The whole suite is run, since {because}." if because else f"Only {test.id} is run from here on."
        )
        self.test = replace(test, alone=not because, whole_because=because)

    def _read(self, record: Record) -> TestResults | None:
        if record.test_results not in self._results:
            self._results[record.test_results] = read_test_results(self.runner.results, record)
        return self._results[record.test_results]

    def check_ends(self, good: Trial, bad: Trial) -> None:
        """Learns what counts as bad, or stops with what is wrong."""
        first, last = self.ends(good, bad)
        said = f"The good end, {good.name}, {describe(first)}, and the bad end, {bad.name}, {describe(last)}."
        if not (first.is_verdict and last.is_verdict):
            raise Stop(Conclusion.ERROR, said)
        self.bad_end = last
        good_passes, bad_passes = first.status is Status.PASS, last.status is Status.PASS
        if Status.FLAKY in (first.status, last.status):
            raise Stop(Conclusion.FLAKY, f"{said} {REPEATABLE}")
        if good_passes and not bad_passes:
            if last.status is Status.SKIPPED:
                raise Stop(Conclusion.NO_BOUNDARY, f"{said} Choose a bad end that the scenario does not skip.")
            if self._judge(last) is not Mark.BAD:
                raise Stop(
                    Conclusion.NO_BOUNDARY, f"{said} The bad end's failure does not contain the text given to --match."
                )
            return
        self.confirm([trial for trial, odd in ((good, not good_passes), (bad, bad_passes)) if odd])
        if good_passes:
            raise Stop(
                Conclusion.NO_BOUNDARY, f"Both ends pass: {good.name} and {bad.name}. Choose a bad end that fails."
            )
        if bad_passes and first.status is Status.FAIL:
            advice = "They are the wrong way round: swap them. The good end may be the newer one, to find a fix."
            raise Stop(Conclusion.REVERSED, f"{said} {advice}")
        advice = "Choose a good end that passes." if bad_passes else "Neither end passes: choose a good end that does."
        raise Stop(Conclusion.NO_BOUNDARY, f"{said} {advice}")

    def confirm(self, trials: Sequence[Trial]) -> None:
        """Runs them again, and stops unless each ends as it did."""
        ran = [trial for trial in trials if self.record(trial).executed]
        for _ in range(self.method.confirm):
            for trial, again in zip(
                ran, map(self.as_followed, self._run(self._narrowed(ran), fresh=True)), strict=True
            ):
                before = self.record(trial)
                if not again.is_verdict:
                    raise Stop(Conclusion.ERROR, f"When it was run again, {trial.name} {describe(again)}.")
                if again.status is not before.status or self._judge(again) is not self._judge(before):
                    raise Stop(
                        Conclusion.FLAKY,
                        f"The scenario is flaky, so no boundary can be trusted: {trial.name} {describe(before)},"
                        f" but gave a different result when it was run again. {REPEATABLE}",
                    )

    def _judge(self, record: Record) -> Mark:
        if record.status is Status.PASS:
            return Mark.GOOD
        if record.status is Status.UNAVAILABLE and "build_constraints" in record.recipe and not record.build_tools:
            return Mark.OTHER  # these tools do not install, which is not the build's failure
        if _did_not_build(record) and not _did_not_build(self.bad_end):
            return Mark.OTHER  # the scenario never ran, whatever counts as bad
        if self.method.match is not None:
            is_bad = mentions(record, self.method.match)
        elif self.method.any_failure and record.status is Status.FAIL:
            is_bad = True
        else:
            is_bad = self.bad_end is not None and fails_alike(self.bad_end, record)
        return Mark.BAD if is_bad else Mark.OTHER

    def records(self, trials: Sequence[Trial]) -> list[Record]:
        return list(map(self.as_followed, self._unjudged(self._narrowed(trials))))

    def _narrowed(self, trials: Sequence[Trial]) -> Sequence[Trial]:
        return [_alone(trial, self.test.id) for trial in trials] if self.test and self.test.alone else trials

    def _unjudged(self, trials: Sequence[Trial]) -> list[Record]:
        """Their records as they are stored, with every test."""
        new = {trial.cell.id: trial for trial in trials if trial.cell.id not in self._records}
        self._records.update(zip(new, self._run(list(new.values())), strict=True))
        unsteady = (self.as_followed(record) for record in self._records.values() if record.status is Status.FLAKY)
        flaky = {record.key or record.id for record in unsteady if record.status is Status.FLAKY}
        if len(flaky) > 1 and (self.test or not self.method.test):  # one may be a release's own fault
            raise Stop(Conclusion.FLAKY, f"The scenario is flaky in several cells. {REPEATABLE}")
        return [self._records[trial.cell.id] for trial in trials]

    def _run(self, trials: Sequence[Trial], *, fresh: bool = False) -> list[Record]:
        if trials:
            self.check_time()
        self.runner.keep_to_one_kind([trial.cell for trial in trials])
        records = in_parallel(lambda trial: self.runner.measure(trial.cell, fresh=fresh), trials, self.runner.jobs)
        for trial, record in zip(trials, records, strict=True):
            said = f"{without_credentials(trial.name)} {describe(self.as_followed(record), 80)}"
            log.info("Again, %s" if fresh else "%s", said)
            self._runs += executions(trial.cell, record)
            if record.status is Status.ERROR:
                self._errors.append(Untested(value=trial.name, reason=record.reason or ""))
        if len(self._errors) >= MOST_ERRORS:
            raise Stop(
                Conclusion.ERROR,
                "The search stopped because several cells could not be measured."
                " These errors say nothing about any release; `compatgrid doctor` checks this host.",
            )
        return records


class Candidates:
    """Values in order from the good end to the bad, each with its trial. Those that are `barred` are never tried."""

    def __init__(
        self, trials: Trials, values: Sequence[str], trial_of: Callable[[str], Trial], barred: Mapping[str, str]
    ) -> None:
        self.values, self._trials, self._trial_of, self._barred = values, trials, cache(trial_of), barred
        self._reasons: dict[str, str] = {}

    def __getitem__(self, point: int) -> Trial:
        return self._trial_of(self.values[point])

    def narrow(self, *, trust_good_end: bool = True) -> Iterator[Bracket]:
        """Narrows the boundary. Unless `trust_good_end`, a bracket's good side is -1 until some value passes."""
        whole = Bracket(good=0 if trust_good_end else -1, bad=len(self.values) - 1)
        return narrow(whole, self._ask, jobs=self._trials.runner.jobs, linear=self._trials.method.linear)

    def untested(self, prefix: str = "") -> tuple[Untested, ...]:
        """The values that the search had to skip so far, and why."""
        return tuple(Untested(value=prefix + v, reason=self._reasons[v]) for v in self.values if v in self._reasons)

    def _ask(self, points: Sequence[int]) -> list[Mark]:
        values = [self.values[point] for point in points]
        tried = {value: self._trial_of(value) for value in values if value not in self._barred}
        marks = dict(zip(tried, self._trials.ask(list(tried.values())), strict=True))
        for value in values:
            if value not in tried:
                self._reasons[value] = self._barred[value]
            elif marks[value] is Mark.OTHER:
                self._reasons[value] = describe(self._trials.record(tried[value]))
        return [marks.get(value, Mark.OTHER) for value in values]


def _alone(trial: Trial, test: str) -> Trial:
    return Trial(name=trial.name, cell=alone(trial.cell, test))


def _did_not_build(record: Record | None) -> bool:
    return bool(record and record.error and record.error.phase == "build")


def executions(cell: Cell, record: Record) -> int:
    """How often the scenario ran for this record."""
    return cell.settings.repeat if record.executed and not record.cached else 0
