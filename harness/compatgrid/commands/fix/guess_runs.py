"""Runs a guess at the start, and adds the packages that it lacks and that the text's writer must have had."""

from dataclasses import dataclass, replace
from itertools import compress

from compatgrid.base.errors import UsageError
from compatgrid.base.run_context import in_parallel
from compatgrid.base.text import first_few
from compatgrid.commands.fix.clues import missing_in, missing_module, shows_error
from compatgrid.commands.fix.guesses import Guess, Guessed, Guesser, target_for
from compatgrid.commands.fix.question import FixQuestion
from compatgrid.commands.fix.result import FixOutcome, Halt
from compatgrid.commands.fix.settling import version_range
from compatgrid.commands.fix.shelf import FETCHES, Shelf
from compatgrid.model.record import Record
from compatgrid.model.target import Target
from compatgrid.project.module_names import packages_of, sure_imports
from compatgrid.search.strangers import Strangers
from compatgrid.search.trials import MOST_ERRORS, Trial, Trials, describe
from compatgrid.search.version_lines import leaps, minor_of, older

MOST_TO_LOOK_INTO = 16  # stated packages, for a module that none of them is named after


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
        script = question.cell.scenario.script
        imports = sure_imports(question.cell.scenario.root / script) if script else []
        said_to_be_missing = [missing_in(error.message) for error in question.errors]
        self._unchecked_imports = [module for module in imports if module not in said_to_be_missing]

    def run(self, guess: Guess) -> GuessRun:
        """Raises Halt once too many runs have failed for the host's sake."""
        while True:
            guessed = self._guesser.cell_for(guess)
            if self._add_lacking_import(guessed):
                continue
            trial = Trial(name=_name_of(guess), cell=guessed.cell)
            run = GuessRun(guess=guess, guessed=guessed, trial=trial, record=self._trials.record(trial))
            if len(self._trials.errors) > MOST_ERRORS:
                raise host_fault(run.record)
            module = missing_module(run.record)
            if not module or shows_error(run.record, self._question.errors):
                return run
            if self._keep_to_releases_with(module, run):
                continue
            name = self._package_for(module, run.target)
            if not name or name in guess.extra:
                return run
            if module in self._question.imports or name == "setuptools":
                self._guesser.needed.add(name)
            else:  # other releases may do without it
                guess = replace(guess, extra=guess.extra | {name})

    def _add_lacking_import(self, guessed: Guessed) -> bool:
        """Adds a package for a module that the script is sure to miss, which saves a run. Returns whether it did."""
        lock = guessed.lock
        if not lock:
            return False
        for module in self._unchecked_imports[:]:
            self._unchecked_imports.remove(module)
            if packages_of(module, lock.names) or module in self._trials.runner.top_level_modules(lock):
                continue
            name = self._package_for(module, lock.runtime.target)
            if name:
                self._guesser.needed.add(name)
                return True
        return False

    def _keep_to_releases_with(self, module: str, run: GuessRun) -> bool:
        """If an unstated package has dropped the module, as setuptools did pkg_resources, the writer's is older."""
        guesser = self._guesser
        if self._question.is_grid_cell or not self._question.errors:
            return False
        settled = {*guesser.stated, *guesser.given, *guesser.ranges, *run.guess.pins}
        for name in packages_of(module, run.record.installed.keys() - settled):
            now = run.record.installed[name]
            line = older(self._shelf.usable_versions(name, run.target), now)
            for place in leaps(line, now):
                release = self._shelf.find(name, line[place])
                if release and self._shelf.provides(release, module, run.target):
                    guesser.needed.add(name)
                    guesser.ranges[name] = version_range(line[-1], line[place])
                    return True
        return False

    def _package_for(self, module: str, target: Target) -> str | None:
        """Returns the package to add for a missing module, if the text's writer may have had one."""
        question = self._question
        if question.is_grid_cell:
            return None
        name = self._provider_of(module, target)
        if not name or name in self._guesser.needed or name in question.statement.reading.absent:
            return None
        if name == "setuptools" or (module in question.imports and packages_of(module, [name])):
            self._strangers.trust([name])
        self._strangers.admit([name], "the report" if name in self._guesser.stated else "an error")
        return name

    def _provider_of(self, module: str, target: Target) -> str | None:
        statement = self._question.statement
        stated = packages_of(module, self._guesser.stated)
        if stated:
            return stated[0]
        listed = packages_of(module, statement.reading.installed)
        if listed and statement.is_own:  # a package of that name on the index may be quite another
            raise UsageError(f"it needs {listed[0]}, which is not from the index; add --with '{listed[0]} @ PATH'")
        under_another_name = self._stated_package_with(module, target)
        if under_another_name:
            return under_another_name
        if listed or self._may_have_had(module, target):
            return self._shelf.provider_of(module, target)
        return None

    def _stated_package_with(self, module: str, target: Target) -> str | None:
        """Looks into the stated releases for the module, if there are few."""
        stated = self._guesser.stated
        if len(stated) > MOST_TO_LOOK_INTO:
            return None

        def provides(name: str) -> bool:
            release = self._shelf.find(name, stated[name])
            return bool(release and self._shelf.provides(release, module, target))

        names = sorted(stated.keys() - self._guesser.needed)
        return next(compress(names, in_parallel(provides, names, FETCHES)), None)

    def _may_have_had(self, module: str, target: Target) -> bool:
        """Whether the environment that the text describes may hold this module, although the text does not list it."""
        statement = self._question.statement
        # Before Python 3.12, every virtual environment has setuptools, and few lists show it.
        is_hidden = packages_of(module, ["setuptools"]) and minor_of(target.python) < (3, 12)
        if is_hidden and not statement.interpreter:
            return True
        if statement.reading.complete:
            return False
        return module in self._question.imports or bool(self._question.errors)


def host_fault(record: Record) -> Halt:
    return Halt(FixOutcome.ERROR, " ".join([f"The start {describe(record)}.", *record.host_suspicions]))


def _name_of(guess: Guess) -> str:
    parts = [f"Python {guess.python}", *(f"{name} {version}" for name, version in guess.pins.items())]
    parts += [f"any {name}" for name in sorted(guess.unbounded)]
    name = f"the start as of {guess.day} ({first_few(parts, 4)})"
    return f"{name} with {first_few(sorted(guess.extra), 3)}" if guess.extra else name
