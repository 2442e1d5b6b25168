"""Finds the start: an environment that fits what is stated, and shows the problem."""

from collections.abc import Collection
from dataclasses import replace

from compatgrid.commands.fix.clues import shows_error
from compatgrid.commands.fix.guess_runs import GuessRun, GuessRunner, host_fault
from compatgrid.commands.fix.guesses import Guesser
from compatgrid.commands.fix.other_starts import OtherStarts
from compatgrid.commands.fix.question import FixQuestion
from compatgrid.commands.fix.result import FixOutcome, Halt
from compatgrid.commands.fix.shelf import PYTHON, Shelf
from compatgrid.commands.fix.starting_point import Start, movable_versions
from compatgrid.model.status import Status
from compatgrid.project.module_names import packages_of
from compatgrid.project.pasted.reading import Standing
from compatgrid.search.strangers import Strangers
from compatgrid.search.trials import Trials, describe

LONG_LIST = 40  # of more stated packages than this, only those that matter are installed at first


class Reproducer:
    def __init__(self, question: FixQuestion, trials: Trials, shelf: Shelf, strangers: Strangers) -> None:
        self._question = question
        self._trials = trials
        self._shelf = shelf
        self._guesser = Guesser(question, trials, shelf, strangers)
        self._runner = GuessRunner(question, trials, shelf, strangers, self._guesser)

    def find_start(self) -> Start:
        """Raises Halt if the text has an error, and no guess gives it."""
        run = self._with_the_error() if self._question.errors else self._with_any_failure()
        return self._start_of(run)

    def _with_the_error(self) -> GuessRun:
        errors = self._question.errors
        first = self._runner.run(self._guesser.first_guess())
        if shows_error(first.record, errors):
            return first
        for run in self._others_than(first).runs():
            if shows_error(run.record, errors):
                return run
        if not self._question.names_an_error:
            run = self._with_any_failure()
            if run.record.status is Status.FAIL:
                return run
        if not first.record.is_verdict or first.record.host_suspicions:
            raise host_fault(first.record)
        reason = f"No start that fits the text gives its error. As stated, it {describe(first.record)}."
        raise Halt(FixOutcome.NOT_REPRODUCED, reason)

    def _with_any_failure(self) -> GuessRun:
        """With no error to compare, the start is all that is stated. Any failure of it is the problem."""
        question = self._question
        guess = self._guesser.first_guess()
        if len(self._guesser.stated) > LONG_LIST and not question.wanted:
            run = self._runner.run(guess)
            optional = self._guesser.optional_packages(run.record.installed, run.target)
            run = self._runner.run(replace(guess, extra=optional))
            if run.record.error and run.record.error.type not in ("ImportError", "ModuleNotFoundError"):
                return run
        guess = replace(guess, extra=frozenset(self._guesser.stated))
        run = self._runner.run(guess)
        if run.record.status is not Status.PASS or question.wanted or question.is_grid_cell:
            return run
        if self._start_of(run).assumed:
            # Whoever installs these requirements now gets newer dependencies, which may be what breaks it.
            fresh = self._runner.run(replace(guess, day=question.last_day))
            if fresh.record.status is Status.FAIL:
                return fresh
        for later in self._others_than(run).next_releases([Standing.MENTIONED]):
            if later.record.status is Status.FAIL:
                return later
        return run

    def _others_than(self, first: GuessRun) -> OtherStarts:
        return OtherStarts(self._question, self._trials, self._shelf, self._guesser, self._runner, first)

    def _start_of(self, run: GuessRun) -> Start:
        guesser = self._guesser
        guessed = run.guessed
        if guessed.lock:
            versions = movable_versions(guessed.lock, guessed.cell)
        else:
            versions = {PYTHON: self._trials.runner.catalog.python(guessed.cell).python, **guessed.pins}
        as_stated = guesser.stated.keys() - run.guess.pins.keys()
        known = {PYTHON, *as_stated, *guesser.given, *self._question.statement.pinned_by_constraints}
        return Start(
            trial=run.trial,
            record=run.record,
            target=replace(run.target, python=versions[PYTHON]),
            versions=versions,
            needed=self._imported(versions),
            left_out={name: version for name, version in guesser.stated.items() if name not in versions},
            assumed=tuple(name for name in versions if name not in known),
        )

    def _imported(self, installed: Collection[str]) -> tuple[str, ...]:
        """Returns the packages that the script imports. If their names do not tell, it is all that the cell names."""
        names: list[str] = []
        for module in self._question.imports:
            names += packages_of(module, installed)[:1]
        return tuple(dict.fromkeys(names or sorted(self._guesser.needed)))
