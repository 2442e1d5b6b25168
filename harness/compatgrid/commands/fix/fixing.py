"""The stages of `fix`: reproduce the failure, search for cures, prove them, and put the answer together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from compatgrid.base.errors import HarnessError, UsageError
from compatgrid.base.text import first_few, without_credentials
from compatgrid.commands.fix.cure_search import CureSearch, Hints, distinct
from compatgrid.commands.fix.experiment import Experiment
from compatgrid.commands.fix.guess_runs import host_fault
from compatgrid.commands.fix.install_commands import install_commands, new_dependencies
from compatgrid.commands.fix.lab import Lab, TimeToProve
from compatgrid.commands.fix.question import FixQuestion
from compatgrid.commands.fix.recorded_hints import most_similar_pass
from compatgrid.commands.fix.reproducing import Reproducer
from compatgrid.commands.fix.result import FixAnswer, FixOutcome, Halt, PackageChange, Shortfall, ShownError, TriedCell
from compatgrid.commands.fix.shelf import PYTHON, Shelf
from compatgrid.commands.fix.starting_point import Start
from compatgrid.commands.fix.wishes import Compromise, find_compromise, moves_that_grant
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.search.pinning import direct_sources, pinned
from compatgrid.search.same_failure import fails_alike
from compatgrid.search.strangers import Strangers
from compatgrid.search.trials import OutOfTime, Trial, TrialRun, Trials, describe

MOST_ALTERNATIVES = 2


@dataclass(frozen=True, kw_only=True)
class FixOptions:
    confirm: int
    budget: float | None
    jobs: int  # how many releases of one package are tried at once
    may_install_strangers: bool


@dataclass(frozen=True, kw_only=True)
class Solution:
    outcome: FixOutcome
    cures: Sequence[Experiment]  # the best first
    broken: Experiment | None  # what fails without them
    compromise: Compromise | None = None
    is_cut_short: bool = False  # by the budget


class Fixer:
    def __init__(self, runner: CellRunner, question: FixQuestion, options: FixOptions) -> None:
        self.solution: Solution | None = None
        self._question = question
        self._options = options
        self._names: dict[str, str] = {}  # of each cell that was tried, by its id
        self._trials = Trials(runner, search="fix", progress=self._progress, budget=options.budget)
        self._shelf = Shelf(runner, question.cell.with_settings(as_of=question.last_day))
        self._strangers = Strangers(are_allowed=options.may_install_strangers)
        self._start: Start | None = None
        self._lab: Lab | None = None

    def answer(self) -> FixAnswer:
        try:
            published = self._published_wishes()
            lab = self._reproduce()
            self._lab = lab
            solution = self._search_in_time(lab, published)
            self.solution = self._prove(lab, solution)
            start = self._with_what_is_changed(lab.start, self.solution.cures)
        except Halt as halt:
            return self._without_a_cure(halt.outcome, halt.reason)
        except HarnessError as error:
            return self._without_a_cure(FixOutcome.ERROR, f"The cause: {error}")
        except OutOfTime:
            return self._without_a_cure(FixOutcome.OUT_OF_TIME, "Run it again to go on from here.")
        return self._with_cure(lab, start, self.solution)

    def _published_wishes(self) -> dict[str, str]:
        """Returns the oldest release that each wish allows. Raises UsageError for a wish that no release meets."""
        published = {}
        for name, specifier in self._question.wanted.items():
            versions = [release.version for release in self._shelf.releases(name)]
            allowed = list(specifier.filter(versions))
            if not allowed:
                raise UsageError(f"--want: the index has no release of {name}{specifier}; check the name and version")
            published[name] = min(allowed, key=Version)
        return published

    def _reproduce(self) -> Lab:
        question = self._question
        start = Reproducer(question, self._trials, self._shelf, self._strangers).find_start()
        self._start = start
        record = start.record
        if record.status is Status.FLAKY:
            raise Halt(FixOutcome.FLAKY, f"The start {describe(record)}.")
        if not record.is_verdict or (record.host_suspicions and not question.errors):
            raise host_fault(record)
        if record.status is Status.SKIPPED:
            raise Halt(FixOutcome.NOT_FOUND, f"The start {describe(record)}, so there is no failure to cure.")
        unknown = sorted(question.held - start.versions.keys() - start.left_out.keys())
        if unknown:
            raise UsageError(f"--hold: the start has no package named {unknown[0]}; check the name")
        return Lab(
            self._trials,
            self._shelf,
            self._strangers,
            start,
            held=question.held,
            jobs=self._options.jobs,
            any_cure_will_do=not question.wanted,
        )

    def _search_in_time(self, lab: Lab, published: dict[str, str]) -> Solution:
        try:
            return self._search(lab, published)
        except TimeToProve as late:
            broken = lab.unsettled_start()
            return Solution(outcome=FixOutcome.FIXED, cures=[late.cure], broken=broken, is_cut_short=True)

    def _search(self, lab: Lab, published: dict[str, str]) -> Solution:
        wanted = self._question.wanted
        hints = Hints(
            singled_out=self._question.singled_out,
            recorded=most_similar_pass(self._trials.runner.results, lab.start),
        )
        moves = moves_that_grant(lab, wanted)
        first = None
        if moves is not None:
            first = lab.run(moves)
            if first.passes and first.changes and lab.start.record.status is Status.FAIL and not wanted:
                return self._best_way_within_bounds(lab, first, hints)
            if first.passes:
                return self._needs_no_search(lab, first)
            cures = CureSearch(lab, first, wanted, hints).cures()
            if cures:
                return Solution(outcome=FixOutcome.FIXED, cures=cures, broken=first)

        compromise = find_compromise(lab, wanted, hints, published)
        if self._trials.errors:  # what could not be measured may have been the cure
            raise lab.host_fault()
        if compromise:
            return Solution(outcome=FixOutcome.NEAREST, cures=compromise.cures, broken=first, compromise=compromise)
        reason = "Nothing that was tried passes."
        if not self._question.states_python:
            reason += " No Python is stated. Old releases may need an older one; name it with --axis python=VERSION."
        raise Halt(FixOutcome.NOT_FOUND, reason)

    def _best_way_within_bounds(self, lab: Lab, first: Experiment, hints: Hints) -> Solution:
        """The start breaks a declared bound, and `first` mends that from one side. The other side may be better."""
        at_odds = lab.start.trial.cell.settings.override
        hints = replace(hints, singled_out=[*at_odds, *hints.singled_out])
        others = CureSearch(lab, lab.unsettled_start(), {}, hints).cures()
        return Solution(outcome=FixOutcome.FIXED, cures=distinct([first, *others]), broken=None)

    def _needs_no_search(self, lab: Lab, first: Experiment) -> Solution:
        """The wishes pass, with at most those changes that their metadata demands."""
        start = lab.start.record
        has_forced_changes = bool(set(first.changed) - self._question.wanted.keys())
        if start.status is Status.FAIL and not first.changes:
            raise Halt(FixOutcome.FLAKY, f"The start {describe(start)}, and then passes with no change.")
        if has_forced_changes or (first.changes and start.status is not Status.PASS):
            return Solution(outcome=FixOutcome.FIXED, cures=[first], broken=None)
        return Solution(outcome=FixOutcome.WORKS, cures=[first], broken=None)

    def _prove(self, lab: Lab, solution: Solution) -> Solution:
        """Reruns each cure, and what failed without it. Raises Halt if any of them ends otherwise."""

        def agrees(first: Record, again: Record) -> bool:
            return again.status is first.status and lab.passes(again) == lab.passes(first)

        cures = solution.cures[: 1 + MOST_ALTERNATIVES]
        trials = [cure.trial for cure in cures]
        if solution.broken and solution.broken.record.executed:
            trials.append(solution.broken.trial)
        elif lab.start.record.status is Status.FAIL:
            trials.append(lab.start.trial)
        surprise = self._trials.confirm(trials, self._options.confirm, agrees)
        if not surprise:
            return replace(solution, cures=cures)
        outcome = FixOutcome.FLAKY if surprise.record.is_verdict else FixOutcome.ERROR
        raise Halt(outcome, f"On a rerun with {surprise.trial.name}, it {describe(surprise.record)}.")

    def _with_what_is_changed(self, start: Start, cures: Sequence[Experiment]) -> Start:
        """Runs the start with the left-out packages that a cure moves, so that their old versions are measured too."""
        joining = {}
        for cure in cures:
            for name in cure.changed:
                if name in start.left_out and name not in cure.moves:
                    joining[name] = start.left_out[name]
        if not joining:
            return start
        trial = Trial(name=f"the start with {first_few(sorted(joining), 3)}", cell=pinned(start.trial.cell, joining))
        try:
            record = self._trials.record(trial)
        except OutOfTime:  # the cures are proved all the same
            return start
        both_pass = record.status is Status.PASS and start.record.status is Status.PASS
        if not (both_pass or fails_alike(start.record, record)):
            return start
        return replace(start, trial=trial, record=record, versions={**start.versions, **joining})

    def _with_cure(self, lab: Lab, start: Start, solution: Solution) -> FixAnswer:
        best, *others = solution.cures
        failed = start.record
        # Bringing the start within its bounds may give another error, which is not the one that was asked about.
        if solution.broken and (self._question.wanted or failed.status is not Status.FAIL):
            failed = solution.broken.record
        return FixAnswer(
            outcome=solution.outcome,
            cut_short=solution.is_cut_short,
            python=best.record.interpreter,
            runs=self._trials.runs,
            error=ShownError.of(failed),
            assumed=list(start.assumed),
            left_out=sorted(start.left_out.keys() - best.versions.keys()),
            unchecked=lab.unchecked_for(best),
            changes=_changes_of(best, start),
            alternatives=[_changes_of(other, start) for other in others],
            new_dependencies=new_dependencies(best, start),
            beyond=_shortfall(solution.compromise),
            requirements=_pins_of(best),
            cell=best.record.id,
            start_cell=start.record.id,
            commands=install_commands(self._question.statement, best, start),
            tried=self._tried(),
        )

    def _without_a_cure(self, outcome: FixOutcome, reason: str) -> FixAnswer:
        start = self._start
        if not start:
            return FixAnswer(outcome=outcome, reason=reason, runs=self._trials.runs, tried=self._tried())
        return FixAnswer(
            outcome=outcome,
            reason=reason,
            python=start.versions[PYTHON],
            runs=self._trials.runs,
            error=ShownError.of(start.record),
            assumed=list(start.assumed),
            left_out=sorted(start.left_out),
            start_cell=start.record.id,
            tried=self._tried(),
        )

    def _tried(self) -> list[TriedCell]:
        tried = []
        for cell, record in self._trials.measured.items():
            name = self._names[cell]
            loses_tests = bool(self._lab and self._lab.loses_tests(record))
            error = ShownError.of(record)
            tried.append(TriedCell(name=name, cell=cell, status=record.status, error=error, loses_tests=loses_tests))
        return tried

    def _progress(self, run: TrialRun) -> str:
        self._names.setdefault(run.trial.cell.id, run.trial.name)
        again = "again, " if run.is_rerun else ""
        return f"{again}{run.trial.name}: {describe(run.record, 100)}"


def _changes_of(cure: Experiment, start: Start) -> list[PackageChange]:
    """An old version is always one that the start had."""
    changes = [PackageChange.of(change) for change in cure.changes]
    return [change.model_copy(update={"old": start.versions.get(change.package)}) for change in changes]


def _pins_of(cure: Experiment) -> list[str]:
    """Returns a requirement for each package that pip would install in the cell."""
    addresses = direct_sources(cure.trial.cell)
    pins = []
    for name in sorted(cure.record.locked):
        if name in addresses:
            pins.append(f"{name} @ {without_credentials(addresses[name])}")
        else:
            pins.append(f"{name}=={cure.record.installed[name]}")
    return pins


def _shortfall(compromise: Compromise | None) -> Shortfall | None:
    if not compromise:
        return None
    name = compromise.package
    beyond = compromise.beyond
    return Shortfall(
        package=name,
        nearest=compromise.cures[0].versions[name],
        next=beyond.moves[name] if beyond else None,
        error=ShownError.of(beyond.record) if beyond else None,
    )
