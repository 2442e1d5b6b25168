"""Finds the start: an environment that fits the text, and gives the text's error. `find_start` lists the guesses."""

import logging
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta

from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.base.text import plural
from compatgrid.commands.fix.clues import missing_module, shows_error
from compatgrid.commands.fix.guesses import Guess, Guessed, Guesser, day_named, target_for
from compatgrid.commands.fix.module_names import packages_of
from compatgrid.commands.fix.question import FixQuestion
from compatgrid.commands.fix.result import FixOutcome, Halt
from compatgrid.commands.fix.shelf import PYTHON, Shelf
from compatgrid.commands.fix.starting_point import Start, movable_versions
from compatgrid.commands.fix.strangers import Strangers
from compatgrid.commands.fix.traceback_fit import fitting_releases
from compatgrid.model.record import Record
from compatgrid.model.releases import Release
from compatgrid.model.status import Status
from compatgrid.model.target import Target
from compatgrid.project.pasted.tracebacks import Frame
from compatgrid.search.same_failure import fails_alike
from compatgrid.search.trials import Trial, Trials, describe
from compatgrid.search.version_lines import leaps, minor_of, older

log = logging.getLogger(__name__)

LONG_LIST = 40  # of so many stated packages, only those that matter are installed at first
DAYS_AHEAD = (30, 90, 270, 810)
MOST_HALVINGS = 6
MOST_OLDER_PACKAGES = 3
MOST_OTHER_PYTHONS = 3


@dataclass(frozen=True, kw_only=True)
class GuessRun:
    """A guess that was run."""

    guess: Guess
    guessed: Guessed
    trial: Trial
    record: Record

    @property
    def target(self) -> Target:
        lock = self.guessed.lock
        return lock.runtime.target if lock else target_for(self.guess.python)


class Reproducer:
    def __init__(self, question: FixQuestion, trials: Trials, shelf: Shelf, strangers: Strangers) -> None:
        self.seen: list[GuessRun] = []
        self._question = question
        self._trials = trials
        self._shelf = shelf
        self._strangers = strangers
        self._guesser = Guesser(question, trials, shelf, strangers)
        self._fits: dict[str, list[Release]] = {}  # for each unstated package with frames in the traceback

    def find_start(self) -> Start:
        """Raises Halt if the text has an error, and no guess gives it."""
        if not self._question.errors:
            return self._start_of(self._without_an_error())
        first = self._run_first(self._guesser.first_guess())
        for run in self._guesses_after(first):
            if run and shows_error(run.record, self._question.errors):
                return self._start_of(run)
        if not first.record.is_verdict or first.record.host_suspicions:
            raise host_fault(first.record)
        raise Halt(
            FixOutcome.NOT_REPRODUCED,
            f"No start that fits the text gives its error. As stated, it {describe(first.record)}.",
        )

    def _guesses_after(self, first: GuessRun) -> Iterator[GuessRun | None]:
        yield first
        self._fit_frames(first)
        yield from self._other_days(first.guess)
        with_relatives = replace(first.guess, extra=self._relatives(first))
        if with_relatives.extra:
            yield self._run(self._on_day(with_relatives, self._earliest_day(first.guess)))
            yield self._run(self._on_day(with_relatives, self._question.last_day))
        yield from self._older_releases(first.guess)
        yield from self._other_pythons(first.guess)
        everything = frozenset(self._guesser.stated) | with_relatives.extra
        yield self._run(self._on_day(replace(first.guess, extra=everything), self._earliest_day(first.guess)))

    def _without_an_error(self) -> GuessRun:
        """With no error to compare, the start is all that is stated. Any failure of it is the problem."""
        guess = self._guesser.first_guess()
        if len(self._guesser.stated) > LONG_LIST and not self._question.wanted:
            needed_only = self._run_first(guess)
            run = self._run_first(replace(guess, extra=self._relatives(needed_only)))
            error = run.record.error
            if error and error.type not in ("ImportError", "ModuleNotFoundError"):
                return run
        guess = replace(guess, extra=frozenset(self._guesser.stated))
        run = self._run_first(guess)
        if run.record.status is not Status.PASS or self._question.wanted or self._question.is_grid_cell:
            return run
        # Whoever installs these requirements now gets newer dependencies, which may be what breaks it.
        fresh = self._run(replace(guess, day=self._question.last_day))
        if fresh and fresh.record.status is Status.FAIL:
            return fresh
        return run

    # Guesses at what the text does not state

    def _other_days(self, guess: Guess) -> Iterator[GuessRun | None]:
        """Takes the unstated packages as of other days, from the earliest that fits the traceback to the last."""
        early_day = self._earliest_day(guess)
        early = self._run(self._on_day(guess, early_day))
        yield early
        late = self._run(self._on_day(guess, self._question.last_day))
        yield late
        low = date.fromisoformat(day_named(early_day))
        high = date.fromisoformat(self._guesser.last_day)
        if early and late and not fails_alike(early.record, late.record):
            yield from self._halve(guess, early, low, high)  # a later break may hide ours
        for days in DAYS_AHEAD:  # or ours has been mended since
            if low + timedelta(days=days) < high:
                yield self._run(self._on_day(guess, (low + timedelta(days=days)).isoformat()))

    def _halve(self, guess: Guess, early: GuessRun, low: date, high: date) -> Iterator[GuessRun | None]:
        for _ in range(MOST_HALVINGS):
            middle = low + (high - low) / 2
            run = self._run(self._on_day(guess, middle.isoformat()))
            yield run
            if run and fails_alike(early.record, run.record):
                low = middle
            else:
                high = middle

    def _older_releases(self, guess: Guess) -> Iterator[GuessRun | None]:
        """The script's own packages may be much older than the rest, though the traceback does not show them."""
        guess = self._on_day(guess, self._question.last_day if not self._fits else self._newest_fitting_day())
        newest = self._run(guess)
        if not newest:
            return
        known = {*self._guesser.stated, *self._guesser.given, *self._fits}
        unstated = sorted((self._guesser.needed & newest.record.installed.keys()) - known)
        for name in unstated[:MOST_OLDER_PACKAGES]:
            now = newest.record.installed[name]
            line = older(self._shelf.usable_versions(name, newest.target), now)
            line = [version for version in line if self._admits(name, version, guess, newest.target)]
            for place in leaps(line, now):
                yield self._run(replace(guess, pins={**guess.pins, name: line[place]}))

    def _admits(self, name: str, version: str, guess: Guess, target: Target) -> bool:
        """Whether a release's own bounds allow the stated and the guessed versions."""
        pins = {**guess.pins, **self._guesser.stated, **self._guesser.given}
        for need in self._shelf.requirements(name, version, target):
            pin = pins.get(canonicalize_name(need.name))
            if pin and not need.specifier.contains(pin, prereleases=True):
                return False
        return True

    def _other_pythons(self, guess: Guess) -> Iterator[GuessRun | None]:
        if PYTHON in self._question.cell.axes or self._question.statement.reading.python:
            return
        others = [python for python in self._guesser.likely_pythons(guess.day) if python != guess.python]
        others.sort(key=Version)
        newer = [python for python in others if Version(python) > Version(guess.python)]
        for python in dict.fromkeys([*newer[-1:], *newer[:1], *others[:1]][:MOST_OTHER_PYTHONS]):
            yield self._run(self._on_day(replace(guess, python=python), self._question.last_day))

    def _relatives(self, first: GuessRun) -> frozenset[str]:
        """Returns the absent packages that the traceback shows, and stated ones that an installed package can use."""
        installed = first.record.installed
        relatives = set()
        for module in self._frames_by_module():
            if not packages_of(module, installed):
                name = self._owner_of(module, first)
                if name:
                    relatives.add(name)
                    self._fit(name, module, first.target)
        for name, version in installed.items():
            relatives.update(
                self._shelf.optional_dependencies(name, version, first.target) & self._guesser.stated.keys()
            )
        return frozenset(relatives - installed.keys())

    # What the traceback's frames tell

    def _frames_by_module(self) -> dict[str, list[Frame]]:
        frames: dict[str, list[Frame]] = {}
        for traceback in self._question.statement.reading.tracebacks:
            for frame in traceback.frames:
                if frame.package:
                    frames.setdefault(frame.package, []).append(frame)
        return frames

    def _owner_of(self, module: str, first: GuessRun) -> str | None:
        stated = packages_of(module, self._guesser.stated)
        if stated:
            return stated[0]
        if self._question.statement.reading.complete:
            return None
        return self._shelf.provider_of(module, first.target)

    def _fit_frames(self, first: GuessRun) -> None:
        for module in self._frames_by_module():
            for name in packages_of(module, {*first.record.installed, *self._guesser.needed})[:1]:
                self._fit(name, module, first.target)

    def _fit(self, name: str, module: str, target: Target) -> None:
        if name in self._guesser.stated or name in self._guesser.given or name in self._fits:
            return
        self._trials.check_time()
        index = self._trials.runner.catalog.index
        releases = self._shelf.usable(name, target, with_yanked=True)
        fits = fitting_releases(index, releases, self._frames_by_module()[module], target)
        if fits:
            self._fits[name] = fits
            span = " to ".join(dict.fromkeys([fits[0].version, fits[-1].version]))
            log.info("The traceback fits %s %s.", name, span)

    def _earliest_day(self, guess: Guess) -> str:
        """Returns the first day by which the stated releases, and some that fit the traceback, were all out."""
        days = [(fits[0].released or "")[:10] for fits in self._fits.values()]
        has_stated_day = guess.day != self._question.last_day
        if has_stated_day or not any(days):
            days.append(guess.day)
        return max(days)

    def _newest_fitting_day(self) -> str:
        days = [(fits[-1].released or "")[:10] for fits in self._fits.values()]
        stated_day = self._guesser.first_guess().day
        if stated_day != self._question.last_day:
            days.append(stated_day)
        return max(days) or self._question.last_day

    def _on_day(self, guess: Guess, day: str) -> Guess:
        """Returns the guess for that day, in which each package with frames has the newest release that fits them."""
        pins = {}
        for name, fits in self._fits.items():
            out_by_then = [release for release in fits if (release.released or "")[:10] <= day_named(day)]
            pins[name] = (out_by_then or fits[:1])[-1].version
        return replace(guess, day=day, pins=pins)

    # Running a guess

    def _run_first(self, guess: Guess) -> GuessRun:
        run = self._run(guess)
        assert run, "only guessed pins can rule a guess out"
        return run

    def _run(self, guess: Guess) -> GuessRun | None:
        """Runs a guess. If it lacks a package that the reporter must have had, it adds that and runs again."""
        while True:
            guessed = self._guesser.cell_for(guess)
            if not guessed:
                return None
            trial = Trial(name=_name_of(guess), cell=guessed.cell)
            record = self._trials.record(trial)
            run = GuessRun(guess=guess, guessed=guessed, trial=trial, record=record)
            if record.status is Status.ERROR and not self.seen:
                raise host_fault(record)
            lacking = self._lacking_package(run)
            if not lacking:
                self.seen.append(run)
                return run
            self._guesser.needed.add(lacking)

    def _lacking_package(self, run: GuessRun) -> str | None:
        module = missing_module(run.record)
        question = self._question
        if not module or question.is_grid_cell or shows_error(run.record, question.errors):
            return None
        stated = packages_of(module, self._guesser.stated)
        if stated:
            name: str | None = stated[0]
        elif self._may_have_had(module, run):
            name = self._shelf.provider_of(module, run.target)
        else:
            return None
        if not name or name in self._guesser.needed or name in question.statement.reading.absent:
            return None
        if module in question.imports or name == "setuptools":
            self._strangers.trust([name])
        self._strangers.admit([name], "the report" if stated else "an error")
        return name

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

    def _start_of(self, run: GuessRun) -> Start:
        guesser = self._guesser
        guessed = run.guessed
        if guessed.lock:
            versions = movable_versions(guessed.lock, guessed.cell)
        else:
            versions = {PYTHON: self._trials.runner.catalog.python(guessed.cell).python, **guessed.pins}
        known = {PYTHON, *guesser.stated, *guesser.given}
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


def host_fault(record: Record) -> Halt:
    return Halt(FixOutcome.ERROR, " ".join([f"The start {describe(record)}.", *record.host_suspicions]))


def _name_of(guess: Guess) -> str:
    parts = [f"Python {guess.python}", *(f"{name} {version}" for name, version in guess.pins.items())]
    if guess.extra:
        parts.append(plural(len(guess.extra), "more package"))
    return f"the start as of {guess.day} ({', '.join(parts)})"
