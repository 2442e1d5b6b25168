"""Holds what a text's frames tell of the unstated packages: which releases they were, and so from when."""

import logging
from collections.abc import Sequence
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
                frame = placed_in_package(frame, question.imports)
                if frame.package:
                    self.frames.setdefault(frame.package, []).append(frame)
                    self.innermost_module = frame.package
        self.fits: dict[str, list[Release]] = {}  # by package, oldest first
        self.exact: set[str] = set()  # the packages whose fits have every frame on its line
        self._last_day = question.last_day
        self._trials = trials
        self._shelf = shelf
        self._guesser = guesser

    def fit(self, name: str, module: str, target: Target) -> None:
        """Finds the releases of a package that fit the frames in its module.

        People often state what they meant to install. So an exact fit outweighs a stated version that is not one.
        """
        if name in self._guesser.given or name in self.fits:
            return
        self._trials.check_time()
        index = self._trials.runner.catalog.index
        frames = self.frames[module]
        stated = self._shelf.find(name, self._guesser.stated[name]) if name in self._guesser.stated else None
        if stated and fitting_releases(index, [stated], frames, target).is_exact:
            return
        fit = fitting_releases(index, self._shelf.at_hand(name, target), frames, target)
        if not fit.releases or (stated and not fit.is_exact):
            return
        self.fits[name] = fit.releases
        if fit.is_exact:
            self.exact.add(name)
        span = " to ".join(dict.fromkeys([fit.releases[0].version, fit.releases[-1].version]))
        if stated:
            span += f", and not the stated {stated.version}"
        log.info("The traceback %s %s %s.", "fits" if fit.is_exact else "is nearest to", name, span)

    def earliest_day(self) -> str:
        """Returns the first day by which the stated releases and Python, and some that fit the frames, were out."""
        day = self._day_by([fits[0] for fits in self.fits.values()])
        return max(day, self._guesser.day_of_stated_python or "")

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


def placed_in_package(frame: Frame, imports: Sequence[str]) -> Frame:
    """A package may lie outside site-packages. A folder named after one of the script's imports is taken for it."""
    if frame.package or frame.is_pythons_own:
        return frame
    parts = frame.path.split("/")
    for place in reversed(range(len(parts) - 1)):
        if parts[place] in imports:
            return replace(frame, package=parts[place], path_in_package="/".join(parts[place:]))
    return frame
