"""Judges a bisection's trials against the bad end, and stops a search that cannot be trusted."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from compatgrid.base.errors import UsageError
from compatgrid.commands.bisect.one_test import (
    all_tests,
    as_recorded,
    failed_tests,
    find_test,
    listed,
    result_of,
    suite_with,
    verdict_on,
    why_not_alone,
    with_only,
)
from compatgrid.commands.bisect.result import Bisection, Conclusion, FollowedTest, Stop, Untested
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.results.suite_runs import RecordedSuite, TestResults
from compatgrid.results.test_results import read_test_results
from compatgrid.search.line import Mark
from compatgrid.search.same_failure import fails_alike, mentions
from compatgrid.search.trials import MOST_ERRORS, OutOfTime, Trial, TrialRun, Trials, describe, did_not_build

log = logging.getLogger(__name__)

REPEATABLE = "Make it repeatable first, for example by fixing its random seed, or by making it loop until it fails."
OUT_OF_TIME = (
    "The time budget ran out, so the culprit may be a release that is still untested."
    " Run the same command again to continue; the results so far are reused."
)


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    linear: bool = False
    confirm: int = 2  # further runs of each side of a boundary
    match: str | None = None  # a failure with this text is bad, whatever the bad end's error
    any_failure: bool = False
    budget: float | None = None  # seconds
    test: str | None = None  # only this test counts: its id, or a part of it
    jobs: int | None = None  # as the user gave it
    backend: str = "auto"  # as the user gave it


class Bisector:
    """Runs trials for every kind of bisection, and says whether each is good or bad."""

    def __init__(self, runner: CellRunner, options: SearchOptions) -> None:
        self.runner = runner
        self.options = options
        self.trials = Trials(runner, search="bisect", progress=self._progress, budget=options.budget)
        self.bad_end: Record | None = None  # what counts as bad
        self.test: FollowedTest | None = None  # records are given as verdicts on it
        self._cells: dict[str, Cell] = {}  # those that were measured, by id
        self._test_results: dict[str | None, TestResults | None] = {}

    def conclude(self, over: str, search: Iterator[Bisection]) -> Bisection:
        """Follows a search to its end. Each finding is narrower than the one before."""
        finding = Bisection(over=over)
        try:
            for narrower in search:
                finding = narrower
        except OutOfTime:
            is_answered = finding.culprits and not finding.suspects
            if not is_answered:
                finding = replace(finding, outcome=Conclusion.OUT_OF_TIME, reason=OUT_OF_TIME)
        except Stop as stop:
            if stop.outcome is Conclusion.FLAKY:  # nothing that was found can be trusted
                finding = Bisection(over=over, bad_cell=finding.bad_cell)
            finding = replace(finding, outcome=stop.outcome, reason=str(stop))
        errors = tuple(Untested(value=run.trial.name, reason=run.record.reason or "") for run in self.trials.errors)
        return replace(finding, runs=self.trials.runs, errors=errors, bad_end=self.bad_end, test=self.test)

    def ask(self, trials: Sequence[Trial]) -> list[Mark]:
        """Runs the trials, and judges each."""
        return [self.judge(record) for record in self.records(trials)]

    def record(self, trial: Trial) -> Record:
        return self.records([trial])[0]

    def records(self, trials: Sequence[Trial]) -> list[Record]:
        """The trials' records, as verdicts on the test that is followed, if one is."""
        return [self.as_followed(record) for record in self._stored_records(self._narrowed(trials))]

    def cell_of(self, record: Record) -> Cell:
        """The cell of one of this search's records."""
        return self._cells[record.id]

    def as_followed(self, record: Record) -> Record:
        """The record as a verdict on the test that is followed. If none is, it is unchanged."""
        if not self.test:
            return record
        return verdict_on(self.test.id, self._suite(self.test.id, record))

    def ends(self, good: Trial, bad: Trial) -> list[Record]:
        """The records of both ends. It also finds the test that was asked for, and whether that can run on its own."""
        if self.options.test and not self.test:
            self._find_test(self.options.test, [good, bad])
        if self.test and not self.test.is_decided:
            self._try_alone(self.test, [good, bad])
        return self.records([good, bad])

    def check_ends(self, good: Trial, bad: Trial) -> None:
        """Learns what counts as bad, or stops with what is wrong with the ends."""
        first, last = self.ends(good, bad)
        said = f"The good end, {good.name}, {describe(first)}, and the bad end, {bad.name}, {describe(last)}."
        if not (first.is_verdict and last.is_verdict):
            raise Stop(Conclusion.ERROR, said)
        self.bad_end = last
        if Status.FLAKY in (first.status, last.status):
            raise Stop(Conclusion.FLAKY, f"{said} {REPEATABLE}")

        # An end that surprises is run again, since the user may be right and the scenario flaky.
        good_passes = first.status is Status.PASS
        bad_passes = last.status is Status.PASS
        if good_passes and bad_passes:
            self.confirm([bad])
            reason = f"Both ends pass: {good.name} and {bad.name}. Choose a bad end that fails."
            raise Stop(Conclusion.NO_BOUNDARY, reason)
        if bad_passes:
            self.confirm([good, bad])
            if first.status is Status.FAIL:
                advice = "They are the wrong way round: swap them. The good end may be the newer one, to find a fix."
                raise Stop(Conclusion.REVERSED, f"{said} {advice}")
            raise Stop(Conclusion.NO_BOUNDARY, f"{said} Choose a good end that passes.")
        if not good_passes:
            self.confirm([good])
            raise Stop(Conclusion.NO_BOUNDARY, f"{said} Neither end passes: choose a good end that does.")

        if last.status is Status.SKIPPED:
            raise Stop(Conclusion.NO_BOUNDARY, f"{said} Choose a bad end that the scenario does not skip.")
        if self.judge(last) is not Mark.BAD:
            advice = "The bad end's failure does not contain the text given to --match."
            raise Stop(Conclusion.NO_BOUNDARY, f"{said} {advice}")

    def confirm(self, trials: Sequence[Trial]) -> None:
        """Runs the trials again, and stops unless each ends as it did."""
        executed = [trial for trial in trials if self.record(trial).executed]
        odd = self.trials.confirm(self._narrowed(executed), self.options.confirm, self._agrees)
        if odd is None:
            return
        self._stop_on_errors()
        again = self.as_followed(odd.record)
        if not again.is_verdict:
            raise Stop(Conclusion.ERROR, f"When it was run again, {odd.trial.name} {describe(again)}.")
        before = self.as_followed(self.trials.record(odd.trial))
        raise Stop(
            Conclusion.FLAKY,
            f"The scenario is flaky, so no boundary can be trusted: {odd.trial.name} {describe(before)},"
            f" but gave a different result when it was run again. {REPEATABLE}",
        )

    def _agrees(self, first: Record, again: Record) -> bool:
        """Whether a rerun ended as the first run did."""
        first = self.as_followed(first)
        again = self.as_followed(again)
        return again.is_verdict and again.status is first.status and self.judge(again) is self.judge(first)

    def judge(self, record: Record) -> Mark:
        """Whether the record passes, fails in the way that is searched for, or does neither."""
        if record.status is Status.PASS:
            return Mark.GOOD
        if record.status is Status.UNAVAILABLE and "build_constraints" in record.recipe and not record.build_tools:
            return Mark.OTHER  # these tools do not install, which is not the build's failure
        if did_not_build(record) and not did_not_build(self.bad_end):
            return Mark.OTHER  # the scenario never ran, whatever counts as bad
        if self.options.match is not None:
            is_bad = mentions(record, self.options.match)
        elif self.options.any_failure and record.status is Status.FAIL:
            is_bad = True
        else:
            is_bad = self.bad_end is not None and fails_alike(self.bad_end, record)
        return Mark.BAD if is_bad else Mark.OTHER

    def _progress(self, run: TrialRun) -> str:
        said = f"{run.trial.name} {describe(self.as_followed(run.record), 80)}"
        return f"Again, {said}" if run.is_rerun else said

    def _stored_records(self, trials: Sequence[Trial]) -> list[Record]:
        """The trials' records as they are stored, with every test."""
        self._cells.update((trial.cell.id, trial.cell) for trial in trials)
        records = self.trials.records(trials)
        self._stop_on_errors()
        self._stop_if_flaky()
        return records

    def _stop_on_errors(self) -> None:
        if len(self.trials.errors) >= MOST_ERRORS:
            raise Stop(
                Conclusion.ERROR,
                "The search stopped because several cells could not be measured."
                " These errors say nothing about any release; `compatgrid doctor` checks this host.",
            )

    def _stop_if_flaky(self) -> None:
        if self.options.test and not self.test:
            return  # only that test counts, and it is not found yet
        flaky = set()
        for record in self.trials.measured.values():
            if record.status is Status.FLAKY and self.as_followed(record).status is Status.FLAKY:
                flaky.add(record.key or record.id)
        if len(flaky) > 1:  # one may be a release's own fault
            raise Stop(Conclusion.FLAKY, f"The scenario is flaky in several cells. {REPEATABLE}")

    def _find_test(self, text: str, ends: Sequence[Trial]) -> None:
        """Starts to follow the test that `--test` names."""
        records = self.records(ends)
        if not any(record.executed for record in records):
            return  # the ends will say what is wrong
        test = find_test(text, all_tests(records, self._read))
        if not test and all(record.status is Status.FAIL for record in records):  # both may have stopped before it
            records += self.records(with_only(ends, as_recorded(text)))
            test = find_test(text, all_tests(records, self._read))
        if not all_tests(records, self._read):
            raise UsageError(f"--test: neither end ran a suite of tests; the good end {describe(records[0])}")
        if not test:
            bad_end = records[1]
            failing = listed(failed_tests(bad_end))
            raise UsageError(f"--test: no test matches {text!r}. At the bad end, these fail: {failing or 'none'}")
        self.test = FollowedTest(id=test)

    def _try_alone(self, test: FollowedTest, ends: Sequence[Trial]) -> None:
        """Decides whether later trials run only the followed test, or the whole suite."""
        whole_good, whole_bad = self.records(ends)
        if not (whole_good.executed and whole_bad.executed):
            return  # there is no boundary to search
        results = [result_of(test.id, self._suite(test.id, record)) for record in self._stored_records(ends)]
        was_reached = None not in results
        if was_reached and results != ["passed", "failed"]:
            return  # the test's own run makes no boundary

        good, bad = self.records(with_only(ends, test.id))
        # If another test ended the suite early, running this one alone is the only way to learn anything.
        because = None
        if was_reached:
            because = why_not_alone(test.id, good, bad, whole_bad, self._read)
        if because:
            log.info("The whole suite is run, since %s.", because)
        else:
            log.info("Only %s is run from here on.", test.id)
        self.test = replace(test, alone=not because, whole_because=because)

    def _narrowed(self, trials: Sequence[Trial]) -> Sequence[Trial]:
        """The trials as they are really run: with only the followed test, if that can run on its own."""
        if self.test and self.test.alone:
            return with_only(trials, self.test.id)
        return trials

    def _suite(self, test: str, record: Record) -> RecordedSuite:
        return suite_with(test, record, self.trials.measured.values(), self._read)

    def _read(self, record: Record) -> TestResults | None:
        if record.test_results not in self._test_results:
            self._test_results[record.test_results] = read_test_results(self.runner.results, record)
        return self._test_results[record.test_results]
