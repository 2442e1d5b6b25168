"""The starts to try where the first does not give the text's error. `runs` lists them, the likeliest first."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from itertools import compress

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.base.run_context import in_parallel
from compatgrid.commands.fix.clues import packages_in_message
from compatgrid.commands.fix.frame_evidence import FrameEvidence
from compatgrid.commands.fix.guess_runs import GuessRun, GuessRunner
from compatgrid.commands.fix.guesses import Guess, Guesser, day_named
from compatgrid.commands.fix.question import FixQuestion
from compatgrid.commands.fix.shelf import FETCHES, PYTHON, Shelf
from compatgrid.commands.fix.starting_point import movable_versions
from compatgrid.model.axes import is_version
from compatgrid.model.status import Status
from compatgrid.model.target import Target
from compatgrid.project.module_names import packages_of
from compatgrid.project.pasted.reading import Standing
from compatgrid.search.same_failure import fails_alike
from compatgrid.search.trials import Trials
from compatgrid.search.version_lines import leaps, minor_of, newer, older

log = logging.getLogger(__name__)

DAYS_AHEAD = (30, 90, 270, 810)
DAYS_BACK = (-180, -365, -730, -1460)
MOST_HALVINGS = 6
MOST_READINGS = 3
MOST_RELEASES = 64  # of one package, whose requirements are read
MOST_PACKAGES = 3  # whose other releases are tried, for each reason


class OtherStarts:
    def __init__(
        self,
        question: FixQuestion,
        trials: Trials,
        shelf: Shelf,
        guesser: Guesser,
        runner: GuessRunner,
        first: GuessRun,
    ) -> None:
        self._question = question
        self._shelf = shelf
        self._guesser = guesser
        self._runner = runner
        self._first = first
        self._python = first.guess.python
        self._evidence = FrameEvidence(question, trials, shelf, guesser)

    def runs(self) -> Iterator[GuessRun]:
        """Runs each start only when it is asked for."""
        self._fit_the_frames()
        self._date_the_python()
        yield from self._later_days()
        yield from self._other_readings()
        yield from self.next_releases([Standing.CURE, Standing.MENTIONED])
        yield from self._older_fits_on_the_last_day()
        relatives = self._guesser.optional_packages(self._first.record.installed, self._first.target)
        relatives |= self._absent_packages_with_frames()
        if relatives:
            yield self._run_on(self._evidence.earliest_day(), extra=relatives)
            yield self._run_on(self._question.last_day, extra=relatives)
        yield from self._dependencies_beyond_their_bounds()
        yield from self.next_releases([Standing.SAID, Standing.FIELD])
        yield from self._other_releases_of_what_the_error_names()
        yield from self._older_imports()
        yield from self._other_pythons()
        yield from self._days_between()
        yield from self._older_dependencies()
        yield self._run_on(self._evidence.earliest_day(), extra=relatives.union(self._guesser.stated))

    def next_releases(self, standings: Collection[Standing]) -> Iterator[GuessRun]:
        """If the first start passes, a version with such a standing in the text may be the last one that works."""
        first = self._first
        if first.record.status is not Status.PASS or self._question.statement.is_own:
            return
        reading = self._question.statement.reading
        named = {name: versions[0] for name, versions in reading.cures.items()} | self._guesser.stated
        for name in self._used_packages(standings):
            if name not in named or not is_version(named[name]):
                continue
            later = newer(self._shelf.usable_versions(name, first.target), named[name])
            next_series = [version for version in later if minor_of(version) != minor_of(named[name])]
            for version in dict.fromkeys([*later[:1], *next_series[:1]]):
                yield self._run_with_only(first, name, version)

    def _used_packages(self, standings: Collection[Standing]) -> list[str]:
        """Returns the first few packages of the traceback and the script that have such a standing in the text."""
        question = self._question
        names: list[str] = []
        for module in [*reversed(self._evidence.frames), *question.imports]:
            names += packages_of(module, self._first.record.installed)
        free = [name for name in dict.fromkeys(names) if name not in self._guesser.given and name not in question.held]
        return [name for name in free if question.statement.reading.standing_of(name) in standings][:MOST_PACKAGES]

    def _fit_the_frames(self) -> None:
        """Finds the releases that fit the text's frames, for each package that the first start has or needs."""
        for module in self._evidence.frames:
            names = packages_of(module, {*self._first.record.installed, *self._guesser.needed})
            if names:
                self._evidence.fit(names[0], module, self._first.target)

    def _date_the_python(self) -> None:
        """Where nothing but the frames dates the text, takes a Python of their time, on which those releases work."""
        if self._question.states_python or self._guesser.stated_day or not self._evidence.fits:
            return
        likely = self._guesser.likely_pythons(self._evidence.day_of_newest_fits())
        if likely and likely[0] != self._python:
            self._python = likely[0]
            log.info("Python is now taken to be %s, which is from the time of those releases.", self._python)

    def _later_days(self) -> Iterator[GuessRun]:
        """Takes the unstated packages as of the earliest day that fits the text, and then as of the last."""
        early = self._run_on(self._evidence.earliest_day())
        yield early
        first_day = date.fromisoformat(day_named(early.guess.day))
        count = (date.fromisoformat(self._guesser.last_day) - first_day).days
        days = [(first_day + timedelta(days=number)).isoformat() for number in range(1, count)]
        days.append(self._question.last_day)
        yield from sweep(early, days, [len(days) - 1], self._run_on)

    def _days_between(self) -> Iterator[GuessRun]:
        """The break may have been mended since. A text that nothing dates may be from any time."""
        first_day = date.fromisoformat(day_named(self._evidence.earliest_day()))
        is_dated = self._guesser.stated_day or self._evidence.fits
        for days in DAYS_AHEAD if is_dated else DAYS_BACK:
            day = (first_day + timedelta(days=days)).isoformat()
            if day < self._guesser.last_day:
                yield self._run_on(day)

    def _older_fits_on_the_last_day(self) -> Iterator[GuessRun]:
        """An old pin gets new dependencies, and the newest release that fits the frames may already be mended."""
        for name, fits in list(self._evidence.fits.items())[:MOST_PACKAGES]:
            line = [release.version for release in reversed(fits[:-1])]
            if line:
                usual = self._run_on(self._question.last_day)
                probes = sorted({0, len(line) // 2, len(line) - 1})
                yield from sweep(usual, line, probes, partial(self._run_with, usual.guess, name))

    def _other_readings(self) -> Iterator[GuessRun]:
        """A text that gives several versions of one package may be about another than the one that was chosen."""
        for name, versions in self._question.statement.reading.disagreements.items():
            if name not in self._guesser.stated:
                continue
            for version in versions[1:MOST_READINGS]:
                release = self._shelf.find(name, version)
                if release:
                    day = max(self._evidence.earliest_day(), (release.released or "")[:10])
                    yield self._run_with(self._guess_on(day), name, release.version)
                    yield self._run_with(self._guess_on(self._question.last_day), name, release.version)

    def _older_imports(self) -> Iterator[GuessRun]:
        """What the script imports may be much older than the rest, though the traceback does not show it."""
        usual = self._run_on(self._evidence.day_of_newest_fits() if self._evidence.fits else self._question.last_day)
        for name in self._unknown(sorted(self._guesser.needed), usual):
            now = usual.record.installed[name]
            line = self._allowing(name, older(self._shelf.usable_versions(name, usual.target), now), usual)
            yield from sweep(usual, line, leaps(line, now), partial(self._run_with, usual.guess, name))

    def _other_releases_of_what_the_error_names(self) -> Iterator[GuessRun]:
        """A package that lacks something may be too old or too new, even for the bounds that are declared on it."""
        usual = self._run_on(self._evidence.day_of_newest_fits())
        yield usual
        named: list[str] = []
        for error in self._question.errors:
            named += packages_in_message(error.message, usual.record.installed)
        for name in self._unknown(named, usual):
            now = usual.record.installed[name]
            later = newer(self._shelf.usable_versions(name, usual.target), now)
            if later:
                newest = self._run_with_only(usual, name, later[-1])
                yield newest
                if not fails_alike(usual.record, newest.record):
                    yield from sweep(usual, later, leaps(later, now), partial(self._run_with_only, usual, name))
            yield from self._older_releases(usual, name)

    def _dependencies_beyond_their_bounds(self) -> Iterator[GuessRun]:
        """Installing something else may have upgraded what the package that raised the error needs."""
        usual = self._run_on(self._question.last_day)
        capped = set()
        for name, bounds in self._needs_of_the_raiser(usual).items():
            versions = self._shelf.usable_versions(name, usual.target)
            if versions and versions[-1] not in SpecifierSet(bounds) and name not in usual.guessed.pins:
                capped.add(name)
        if capped:
            yield self._runner.run(replace(usual.guess, unbounded=frozenset(capped)))

    def _older_dependencies(self) -> Iterator[GuessRun]:
        """The package that raised the error may use something that an old dependency lacks."""
        usual = self._run_on(self._evidence.earliest_day())
        for name in self._unknown(list(self._needs_of_the_raiser(usual)), usual):
            yield from self._older_releases(usual, name)

    def _needs_of_the_raiser(self, run: GuessRun) -> Mapping[str, str]:
        """Returns its bounds, by package. Of source, only the run knows them."""
        installed = run.record.installed
        module = self._evidence.innermost_module
        raisers = packages_of(module, installed) if module else []
        if not raisers:
            return {}
        needs = self._shelf.requirements(raisers[0], installed[raisers[0]], run.target)
        of_its_wheel: dict[str, str] = {canonicalize_name(need.name): str(need.specifier) for need in needs}
        return of_its_wheel or run.record.declared.get(raisers[0], {})

    def _older_releases(self, usual: GuessRun, name: str) -> Iterator[GuessRun]:
        now = usual.record.installed[name]
        line = older(self._shelf.usable_versions(name, usual.target), now)
        yield from sweep(usual, line, leaps(line, now), partial(self._run_with, usual.guess, name))

    def _other_pythons(self) -> Iterator[GuessRun]:
        """Tries the newest and the oldest that the stated packages allow."""
        if self._question.states_python:
            return
        usual = self._run_on(self._question.last_day)
        pythons = sorted(self._guesser.likely_pythons(usual.guess.day), key=Version)

        def run_on(python: str) -> GuessRun:
            return self._runner.run(replace(usual.guess, python=python))

        for line in (newer(pythons, self._python), older(pythons, self._python)):
            if line:
                yield from sweep(usual, line, [len(line) - 1], run_on)

    def _absent_packages_with_frames(self) -> frozenset[str]:
        names = set()
        for module in self._evidence.frames:
            if packages_of(module, self._first.record.installed):
                continue
            name = next(iter(packages_of(module, self._guesser.stated)), None)
            if not name and not self._question.statement.reading.complete:
                name = self._shelf.provider_of(module, self._first.target)
            if name:
                names.add(name)
                self._evidence.fit(name, module, self._first.target)
        return frozenset(names)

    def _unknown(self, names: Sequence[str], run: GuessRun) -> list[str]:
        """Returns the first few of these packages that are installed, and whose version nothing tells."""
        surely_stated = self._guesser.stated.keys() - self._question.statement.reading.only_mentioned
        known = {*surely_stated, *self._guesser.given, *self._evidence.exact}
        unknown = [name for name in dict.fromkeys(names) if name in run.record.installed and name not in known]
        return unknown[:MOST_PACKAGES]

    def _allowing(self, name: str, versions: Sequence[str], usual: GuessRun) -> list[str]:
        """Returns those of the versions whose bounds allow the other pins. Of very many, it looks at an even spread."""
        spread = versions[:: len(versions) // MOST_RELEASES + 1]
        allows = partial(self._allows, name, pins=usual.guessed.pins, target=usual.target)
        return list(compress(spread, in_parallel(allows, spread, FETCHES)))

    def _allows(self, name: str, version: str, pins: Mapping[str, str], target: Target) -> bool:
        """Whether a release's own bounds allow these versions of other packages."""
        for need in self._shelf.requirements(name, version, target):
            pin = pins.get(canonicalize_name(need.name))
            if pin and not need.specifier.contains(pin, prereleases=True):
                return False
        return True

    def _guess_on(self, day: str) -> Guess:
        return self._evidence.on_day(replace(self._first.guess, python=self._python), day)

    def _run_on(self, day: str, extra: frozenset[str] = frozenset()) -> GuessRun:
        return self._runner.run(replace(self._guess_on(day), extra=extra))

    def _run_with(self, guess: Guess, name: str, version: str) -> GuessRun:
        return self._runner.run(replace(guess, pins={**guess.pins, name: version}))

    def _run_with_only(self, usual: GuessRun, name: str, version: str) -> GuessRun:
        """Upgrades one package of a start. What it newly needs comes from its own day, and the rest stays."""
        day = max(day_named(usual.guess.day), self._shelf.day_of(name, version) or "")
        lock = usual.guessed.lock
        others = movable_versions(lock, usual.guessed.cell) if lock else {}
        kept = {other: pin for other, pin in others.items() if other not in (name, PYTHON)}
        for fitted in self._evidence.fits.keys() & kept.keys():
            kept[fitted] = self._fit_that_allows(fitted, {name: version}, usual.target) or kept[fitted]
        return self._runner.run(replace(usual.guess, day=day, pins={name: version, **kept}))

    def _fit_that_allows(self, name: str, pins: Mapping[str, str], target: Target) -> str | None:
        """Returns the newest release that fits the frames and allows these versions. Few environments break a bound."""
        for release in reversed(self._evidence.fits[name]):
            if self._allows(name, release.version, pins, target):
                return release.version
        return None


def sweep(
    usual: GuessRun, line: Sequence[str], probes: Sequence[int], run_at: Callable[[str], GuessRun]
) -> Iterator[GuessRun]:
    """Runs the probes, which are places ever further along a line of releases or days that leads away from `usual`.

    Where one first ends otherwise, it closes in on the change, since the break that it met may hide the text's.
    """
    near = -1
    has_halved = False
    for far in probes:
        probe = run_at(line[far])
        yield probe
        if not has_halved and not fails_alike(usual.record, probe.record):
            has_halved = True
            yield from _halve(usual, line[near + 1 : far], run_at)
        near = far


def _halve(usual: GuessRun, between: Sequence[str], run_at: Callable[[str], GuessRun]) -> Iterator[GuessRun]:
    for _ in range(MOST_HALVINGS):
        if not between:
            return
        middle = len(between) // 2
        run = run_at(between[middle])
        yield run
        if fails_alike(usual.record, run.record):
            between = between[middle + 1 :]
        else:
            between = between[:middle]
