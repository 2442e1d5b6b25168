"""Runs experiments: the start, with some packages moved. This is all that the search sees of cells and indexes."""

import logging
from collections.abc import Collection, Mapping, Sequence

from packaging.utils import canonicalize_name

from compatgrid.base.text import first_few
from compatgrid.commands.fix.experiment import Experiment
from compatgrid.commands.fix.left_out import LeftOutPackages
from compatgrid.commands.fix.result import FixOutcome, Halt
from compatgrid.commands.fix.settling import Moves, Settled, Settler, version_range
from compatgrid.commands.fix.shelf import PYTHON, Shelf, newest_by
from compatgrid.commands.fix.starting_point import Start, movable_versions
from compatgrid.model.axes import ABSENT
from compatgrid.model.change import VersionChange, version_changes
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.model.system_python import SYSTEM
from compatgrid.results.suite_runs import RecordedSuite, is_suite, suite_of
from compatgrid.results.test_changes import compare
from compatgrid.results.test_results import read_test_results
from compatgrid.search.strangers import Strangers
from compatgrid.search.trials import MOST_ERRORS, Trial, Trials, describe

log = logging.getLogger(__name__)


class TimeToProve(Exception):
    """Ends a search that has found a cure, while there is still time to confirm it."""

    def __init__(self, cure: Experiment) -> None:
        self.cure = cure


class Lab:
    def __init__(
        self,
        trials: Trials,
        shelf: Shelf,
        strangers: Strangers,
        start: Start,
        *,
        held: Collection[str],
        jobs: int,
        any_cure_will_do: bool,
    ) -> None:
        self.start = start
        self.jobs = jobs  # how many releases of one package are tried at once
        self.tried: dict[str, Experiment] = {}  # by the cell's id, in order
        self._any_cure_will_do = any_cure_will_do  # nothing is wanted but a pass
        self._best_cure: Experiment | None = None
        self._trials = trials
        self._shelf = shelf
        self._strangers = strangers
        self._held = set(held)
        if start.trial.cell.python == SYSTEM:
            self._held.add(PYTHON)
        self._settler = Settler(trials, shelf, start, held=self._held)
        self._left_out = LeftOutPackages(trials, shelf, start)

    def run(self, moves: Moves) -> Experiment:
        return self.run_all([moves])[0]

    def run_all(self, all_moves: Sequence[Moves]) -> list[Experiment]:
        """Runs these experiments at the same time.

        Raises Halt once too many have failed for the host's sake, and TimeToProve late in the budget.
        """
        if self._best_cure and self._any_cure_will_do and self._trials.is_late:
            raise TimeToProve(self._best_cure)
        experiments = [self._with_the_left_out(experiment) for experiment in self._run_all(all_moves, {})]
        for experiment in experiments:
            is_cure = experiment.passes and experiment.changes
            # Of equals, the later is the nearer release.
            if is_cure and (not self._best_cure or experiment.cost <= self._best_cure.cost):
                self._best_cure = experiment
        return experiments

    def _with_the_left_out(self, experiment: Experiment) -> Experiment:
        """If it passes, but does not resolve with a package that was left out, runs it again with that package."""
        joining: dict[str, str] = {}
        while experiment.passes:
            in_the_way = self._left_out.in_the_way_of(experiment)
            if not in_the_way:
                break
            self._strangers.admit(in_the_way, "the report")
            joining |= in_the_way
            [experiment] = self._run_all([experiment.moves], joining)
        return experiment

    def _run_all(self, all_moves: Sequence[Moves], joining: Moves) -> list[Experiment]:
        settled = [self._settler.settle(moves, joining) for moves in all_moves]
        trials = []
        for moves, environment in zip(all_moves, settled, strict=True):
            changes = self._changes(moves, self._versions(moves, environment))
            name = first_few(list(map(str, changes)), 4) or "the start, with every version pinned"
            trials.append(Trial(name=name, cell=environment.cell))
        records = self._trials.records(trials)
        if len(self._trials.errors) > MOST_ERRORS:
            raise self.host_fault()

        experiments = []
        for moves, environment, trial, record in zip(all_moves, settled, trials, records, strict=True):
            versions = self._versions(moves, environment)
            changes = self._changes(moves, versions)
            experiment = Experiment(
                moves=moves, changes=changes, versions=versions, trial=trial, record=record, passes=self.passes(record)
            )
            self.tried.setdefault(trial.cell.id, experiment)
            experiments.append(experiment)
            if record.status is Status.FLAKY:
                raise Halt(FixOutcome.FLAKY, f"With {trial.name}, it {describe(record)}.")
        return experiments

    def unsettled_start(self) -> Experiment:
        """Returns the start as it failed. `run({})` would first bring it within its declared bounds."""
        start = self.start
        return Experiment(
            moves={}, changes=(), versions=start.versions, trial=start.trial, record=start.record, passes=False
        )

    def unchecked_for(self, cure: Experiment) -> list[str]:
        """Lists the left-out packages with which the cure was not shown to resolve."""
        return self._left_out.unchecked_for(cure)

    def host_fault(self) -> Halt:
        last = self._trials.errors[-1]
        return Halt(FixOutcome.ERROR, f"With {last.trial.name}, it {describe(last.record)}.")

    def passes(self, record: Record) -> bool:
        """Whether the run passed, and skipped or lost no test that the start ran."""
        return record.status is Status.PASS and not self.loses_tests(record)

    def loses_tests(self, record: Record) -> bool:
        """Whether the run passed without some test that the start ran."""
        if record.status is not Status.PASS or not is_suite(self.start.record):
            return False
        changes = compare([self._suite(self.start.record)], [self._suite(record)])
        return bool(changes.now_skipped or changes.vanished or changes.no_longer_run)

    def versions_of(self, name: str, moves: Moves) -> list[str]:
        """Returns the versions that a package may be moved to, oldest first."""
        if name in self._held:
            return []
        return self._shelf.usable_versions(name, self._settler.target_of(moves))

    def day_of(self, name: str, version: str) -> str | None:
        return self._shelf.day_of(name, version)

    def dependencies_of(self, name: str, base: Experiment) -> list[str]:
        needs = self._shelf.requirements(name, base.versions[name], self._settler.target_of(base.moves))
        names: list[str] = [canonicalize_name(need.name) for need in needs]
        names += base.record.declared.get(name, {})  # of source, only the run knows them
        return [other for other in dict.fromkeys(names) if other in base.versions]

    def provider_of(self, module: str, base: Experiment) -> str | None:
        """Returns a package that would add this module, if there is one that may be installed."""
        name = self._shelf.provider_of(module, self._settler.target_of(base.moves))
        if not name or name in base.versions:
            return None
        if not self._strangers.are_allowed:
            log.warning("%s may be missing. Outside Docker it is tried only with --backend local.", name)
            return None
        self._strangers.admit([name], "the error")
        return name

    def versions_on(self, day: str | None, base: Experiment) -> dict[str, str]:
        """Returns the newest versions that were out by that day, or by the last day. The base's moves stay.

        A package that had no wheel for this Python by then gets its first release that has one.
        """
        target = self._settler.target_of(base.moves)
        ranges = {}
        for name in base.versions.keys() - {PYTHON}:
            usable = self._shelf.usable(name, target)
            if usable:
                newest = newest_by(day, usable) if day else usable[-1]
                ranges[name] = version_range(usable[0].version, newest.version)
        return self._settler.newest_within(ranges, self._kept(base), base.versions)

    def spare_packages(self, base: Experiment) -> list[str]:
        """Returns the packages that nothing needs: not the script, not the user, and no package that those need."""
        needed = {*self.start.needed, *self._kept(base)}
        packages = [name for name in base.versions if name != PYTHON]
        unvisited = [name for name in packages if name in needed]
        reached = set(unvisited)
        while unvisited:
            new = set(self.dependencies_of(unvisited.pop(), base)) - reached
            reached |= new
            unvisited += new
        return [name for name in packages if name not in reached]

    def _kept(self, base: Experiment) -> dict[str, str]:
        held = {name: version for name, version in base.versions.items() if name in self._held}
        return held | dict(base.moves)

    def _versions(self, moves: Moves, environment: Settled) -> dict[str, str]:
        if environment.lock:
            return movable_versions(environment.lock, environment.cell)
        asked = {**self.start.versions, **moves}
        return {name: version for name, version in asked.items() if version != ABSENT}

    def _changes(self, moves: Moves, versions: Mapping[str, str]) -> tuple[VersionChange, ...]:
        before = dict(self.start.versions)
        for name, version in self.start.left_out.items():
            if name in versions and name not in moves:  # one that has a move is added, since a run lacked it
                before[name] = version
        counted = {name: version for name, version in versions.items() if name in before or name in moves}
        return tuple(version_changes(before, counted))

    def _suite(self, record: Record) -> RecordedSuite:
        return suite_of(record, read_test_results(self._trials.runner.results, record))
