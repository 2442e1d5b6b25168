"""Holds what a text's frames tell of the unstated packages: which releases they were, and so from when."""

import logging
from dataclasses import replace

from compatgrid.commands.fix.guesses import Guess, Guesser, day_named
from compatgrid.commands.fix.question import FixQuestion
from compatgrid.commands.fix.shelf import Shelf, newest_by
from compatgrid.commands.fix.traceback_fit import fitting_releases
from compatgrid.model.releases import Release
from compatgrid.model.target import Target
from compatgrid.project.pasted.tracebacks import Frame
from compatgrid.search.trials import Trials

log = logging.getLogger(__name__)


class FrameEvidence:
    def __init__(self, question: FixQuestion, trials: Trials, shelf: Shelf, guesser: Guesser) -> None:
        self.frames: dict[str, list[Frame]] = {}  # by top-level module
        self.innermost_module: str | None = None  # that of the text's last frame in a package
        for traceback in question.statement.reading.tracebacks:
            for frame in traceback.frames:
                if frame.package:
                    self.frames.setdefault(frame.package, []).append(frame)
                    self.innermost_module = frame.package
        self.fits: dict[str, list[Release]] = {}  # by package, oldest first
        self._last_day = question.last_day
        self._trials = trials
        self._shelf = shelf
        self._guesser = guesser

    def fit(self, name: str, module: str, target: Target) -> None:
        """Finds the releases of an unstated package that fit the frames in its module."""
        if name in self._guesser.stated or name in self._guesser.given or name in self.fits:
            return
        self._trials.check_time()
        releases = self._shelf.usable(name, target, with_yanked=True)
        index = self._trials.runner.catalog.index
        fits = fitting_releases(index, releases, self.frames[module], target)
        if not fits:  # some packages had nothing but pre-releases for years
            fits = fitting_releases(index, self._shelf.prereleases(name), self.frames[module], target)
        if fits:
            self.fits[name] = fits
            span = " to ".join(dict.fromkeys([fits[0].version, fits[-1].version]))
            log.info("The traceback fits %s %s.", name, span)

    def earliest_day(self) -> str:
        """Returns the first day by which the stated releases, and some that fit the frames, were all out."""
        return self._day_by([fits[0] for fits in self.fits.values()])

    def day_of_newest_fits(self) -> str:
        return self._day_by([fits[-1] for fits in self.fits.values()])

    def _day_by(self, releases: list[Release]) -> str:
        days = [release.released[:10] for release in releases if release.released]
        if self._guesser.stated_day:
            days.append(self._guesser.stated_day)
        return max(days, default=self._last_day)

    def on_day(self, guess: Guess, day: str) -> Guess:
        """Returns the guess for that day, in which each package with frames has the newest release that fits them."""
        pins = {name: newest_by(day_named(day), fits).version for name, fits in self.fits.items()}
        return replace(guess, day=day, pins=pins)
