"""Runs a guess at the start, and adds the packages that it lacks and that the text's writer must have had."""

from dataclasses import dataclass

from compatgrid.base.errors import UsageError
from compatgrid.base.text import first_few, plural
from compatgrid.commands.fix.clues import missing_module, shows_error
from compatgrid.commands.fix.guesses import Guess, Guessed, Guesser, target_for
from compatgrid.commands.fix.module_names import packages_of
from compatgrid.commands.fix.question import FixQuestion
from compatgrid.commands.fix.result import FixOutcome, Halt
from compatgrid.commands.fix.shelf import Shelf
from compatgrid.model.record import Record
from compatgrid.model.target import Target
from compatgrid.search.strangers import Strangers
from compatgrid.search.trials import MOST_ERRORS, Trial, Trials, describe
from compatgrid.search.version_lines import minor_of


@dataclass(frozen=True, kw_only=True)
class GuessRun:
    guess: Guess
    guessed: Guessed
    trial: Trial
    record: Record

    @property
    def target(self) -> Target:
        lock = self.guessed.lock
        return lock.runtime.target if lock else target_for(self.guess.python)


class GuessRunner:
    def __init__(
        self, question: FixQuestion, trials: Trials, shelf: Shelf, strangers: Strangers, guesser: Guesser
    ) -> None:
        self._question = question
        self._trials = trials
        self._shelf = shelf
        self._strangers = strangers
        self._guesser = guesser

    def run(self, guess: Guess) -> GuessRun:
        """Raises Halt once too many runs have failed for the host's sake."""
        while True:
            guessed = self._guesser.cell_for(guess)
            trial = Trial(name=_name_of(guess), cell=guessed.cell)
            run = GuessRun(guess=guess, guessed=guessed, trial=trial, record=self._trials.record(trial))
            if len(self._trials.errors) > MOST_ERRORS:
                raise host_fault(run.record)
            lacking = self._lacking_package(run)
            if not lacking:
                return run
            self._guesser.needed.add(lacking)

    def _lacking_package(self, run: GuessRun) -> str | None:
        module = missing_module(run.record)
        question = self._question
        if not module or question.is_grid_cell or shows_error(run.record, question.errors):
            return None
        name = self._package_for(module, run)
        if not name or name in self._guesser.needed or name in question.statement.reading.absent:
            return None
        if module in question.imports or name == "setuptools":
            self._strangers.trust([name])
        self._strangers.admit([name], "the report" if name in self._guesser.stated else "an error")
        return name

    def _package_for(self, module: str, run: GuessRun) -> str | None:
        statement = self._question.statement
        stated = packages_of(module, self._guesser.stated)
        if stated:
            return stated[0]
        listed = packages_of(module, statement.reading.installed)
        if listed and statement.is_own:  # a package of that name on the index may be quite another
            raise UsageError(f"it needs {listed[0]}, which is not from the index; add --with '{listed[0]} @ PATH'")
        if listed or self._may_have_had(module, run):
            return self._shelf.provider_of(module, run.target)
        return None

    def _may_have_had(self, module: str, run: GuessRun) -> bool:
        """Whether the environment that the text describes may hold this module, although the text does not list it."""
        statement = self._question.statement
        # Before Python 3.12, every virtual environment has setuptools, and few lists show it.
        is_hidden = packages_of(module, ["setuptools"]) and minor_of(run.target.python) < (3, 12)
        if is_hidden and not statement.interpreter:
            return True
        if statement.reading.complete:
            return False
        return module in self._question.imports or bool(self._question.errors)


def host_fault(record: Record) -> Halt:
    return Halt(FixOutcome.ERROR, " ".join([f"The start {describe(record)}.", *record.host_suspicions]))


def _name_of(guess: Guess) -> str:
    parts = [f"Python {guess.python}", *(f"{name} {version}" for name, version in guess.pins.items())]
    if guess.extra:
        parts.append(plural(len(guess.extra), "listed package"))
    return f"the start as of {guess.day} ({first_few(parts, 4)})"
