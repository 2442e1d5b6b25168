"""The starts to try where the first does not give the text's error. `runs` lists them, the likeliest first."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta

from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.commands.fix.clues import packages_in_message
from compatgrid.commands.fix.frame_evidence import FrameEvidence
from compatgrid.commands.fix.guess_runs import GuessRun, GuessRunner
from compatgrid.commands.fix.guesses import Guess, Guesser, day_named
from compatgrid.commands.fix.module_names import packages_of
from compatgrid.commands.fix.question import FixQuestion
from compatgrid.commands.fix.shelf import PYTHON, Shelf
from compatgrid.commands.fix.starting_point import movable_versions
from compatgrid.model.target import Target
from compatgrid.search.same_failure import fails_alike
from compatgrid.search.trials import Trials
from compatgrid.search.version_lines import leaps, newer, older

DAYS_AHEAD = (30, 90, 270, 810)
DAYS_BACK = (180, 365, 730, 1460)
MOST_HALVINGS = 6
MOST_READINGS = 3
MOST_FITS = 12  # up to so many releases that fit the frames are tried one by one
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
        for module in self._evidence.frames:
            for name in packages_of(module, {*self._first.record.installed, *self._guesser.needed})[:1]:
                self._evidence.fit(name, module, self._first.target)
        self._date_the_python()
        yield from self._later_days()
        yield from self._older_fits_on_the_last_day()
        yield from self._other_readings()
        relatives = self._guesser.optional_packages(self._first.record.installed, self._first.target)
        relatives |= self._absent_packages_with_frames()
        if relatives:
            yield self._run_on(self._evidence.earliest_day(), extra=relatives)
            yield self._run_on(self._question.last_day, extra=relatives)
        yield from self._other_releases_of_what_the_error_names()
        yield from self._older_imports()
        yield from self._older_dependencies()
        yield from self._earlier_days()
        yield from self._other_pythons()
        yield self._run_on(self._evidence.earliest_day(), extra=relatives.union(self._guesser.stated))

    def _date_the_python(self) -> None:
        """Where nothing but the frames dates the text, takes a Python of their time, on which those releases work."""
        if self._question.states_python or self._guesser.stated_day or not self._evidence.fits:
            return
        likely = self._guesser.likely_pythons(self._evidence.day_of_newest_fits())
        if likely:
            self._python = likely[0]

    def _later_days(self) -> Iterator[GuessRun]:
        """Takes the unstated packages as of other days, from the earliest that fits the text to the last."""
        early = self._run_on(self._evidence.earliest_day())
        yield early
        late = self._run_on(self._question.last_day)
        yield late
        first_day = date.fromisoformat(day_named(early.guess.day))
        last_day = date.fromisoformat(self._guesser.last_day)
        if not fails_alike(early.record, late.record):  # a later break may hide ours
            yield from self._halve(early, first_day, last_day)
        for days in DAYS_AHEAD:  # or ours has been mended since
            day = first_day + timedelta(days=days)
            if day < last_day:
                yield self._run_on(day.isoformat())

    def _halve(self, early: GuessRun, low: date, high: date) -> Iterator[GuessRun]:
        """Closes in on the first day that ends otherwise than the early one."""
        for _ in range(MOST_HALVINGS):
            middle = low + (high - low) / 2
            run = self._run_on(middle.isoformat())
            yield run
            if fails_alike(early.record, run.record):
                low = middle
            else:
                high = middle

    def _older_fits_on_the_last_day(self) -> Iterator[GuessRun]:
        """An old pin gets new dependencies, and the newest release that fits the frames may already be mended."""
        guess = self._guess_on(self._question.last_day)
        for name, fits in list(self._evidence.fits.items())[:MOST_PACKAGES]:
            newest = fits[-1].version
            line = older([release.version for release in fits], newest)
            if len(line) > MOST_FITS:
                line = [line[place] for place in leaps(line, newest)]
            for version in line:
                yield self._run_with(guess, name, version)

    def _earlier_days(self) -> Iterator[GuessRun]:
        """A text that nothing dates may be from any time."""
        if self._guesser.stated_day or self._evidence.fits:
            return
        for days in DAYS_BACK:
            yield self._run_on((date.fromisoformat(self._guesser.last_day) - timedelta(days=days)).isoformat())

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
        guess = self._guess_on(self._evidence.day_of_newest_fits() if self._evidence.fits else self._question.last_day)
        usual = self._runner.run(guess)
        for name in self._unknown(sorted(self._guesser.needed), usual):
            now = usual.record.installed[name]
            line = older(self._shelf.usable_versions(name, usual.target), now)
            line = [version for version in line if self._allows(name, version, usual.guessed.pins, usual.target)]
            for place in leaps(line, now):
                yield self._run_with(guess, name, line[place])

    def _other_releases_of_what_the_error_names(self) -> Iterator[GuessRun]:
        """A package that lacks something may be too old or too new, even for the bounds that are declared on it."""
        guess = self._guess_on(self._evidence.day_of_newest_fits())
        usual = self._runner.run(guess)
        named: list[str] = []
        for error in self._question.errors:
            named += packages_in_message(error.message, usual.record.installed)
        for name in self._unknown(named, usual):
            now = usual.record.installed[name]
            versions = self._shelf.usable_versions(name, usual.target)
            later = newer(versions, now)
            for place in reversed(leaps(later, now)):
                yield self._run_with_only(usual, name, later[place])
            earlier = older(versions, now)
            for place in leaps(earlier, now):
                yield self._run_with(guess, name, earlier[place])

    def _older_dependencies(self) -> Iterator[GuessRun]:
        """The package that raised the error may use something that an old dependency lacks."""
        guess = self._guess_on(self._evidence.earliest_day())
        usual = self._runner.run(guess)
        installed = usual.record.installed
        module = self._evidence.innermost_module
        raisers = packages_of(module, installed) if module else []
        if not raisers:
            return
        requirements = self._shelf.requirements(raisers[0], installed[raisers[0]], usual.target)
        needs = [canonicalize_name(need.name) for need in requirements]
        for name in self._unknown(needs, usual):
            line = older(self._shelf.usable_versions(name, usual.target), installed[name])
            for place in leaps(line, installed[name]):
                yield self._run_with(guess, name, line[place])

    def _other_pythons(self) -> Iterator[GuessRun]:
        """Tries the newest, the next and the oldest that the stated packages allow."""
        if self._question.states_python:
            return
        guess = self._guess_on(self._question.last_day)
        pythons = sorted(self._guesser.likely_pythons(guess.day), key=Version)
        later = newer(pythons, guess.python)
        for python in dict.fromkeys([*later[-1:], *later[:1], *older(pythons, guess.python)[-1:]]):
            yield self._runner.run(replace(guess, python=python))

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
        known = {*self._guesser.stated, *self._guesser.given, *self._evidence.fits}
        unknown = [name for name in dict.fromkeys(names) if name in run.record.installed and name not in known]
        return unknown[:MOST_PACKAGES]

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
