"""Makes a cell out of what is stated and a guess at the rest."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property

from packaging.requirements import Requirement
from packaging.version import Version

from compatgrid.base.errors import Conflict, HarnessError, Unavailable, Unrunnable
from compatgrid.base.text import first_few
from compatgrid.commands.fix.question import FixQuestion
from compatgrid.commands.fix.settling import ANY_RELEASE
from compatgrid.commands.fix.shelf import PYTHON, Shelf
from compatgrid.model.axes import is_version
from compatgrid.model.cell import HOST_PYTHON, Cell
from compatgrid.model.lock import Lock
from compatgrid.model.target import Target, listing_platform
from compatgrid.project.markers import Pythons
from compatgrid.project.module_names import packages_of
from compatgrid.resolve.builds import NotBuilt
from compatgrid.resolve.pins import name_of
from compatgrid.search.pinning import pinned, requirement_name
from compatgrid.search.strangers import Strangers
from compatgrid.search.trials import Trials
from compatgrid.search.version_lines import minor_of

log = logging.getLogger(__name__)

ADOPTION = timedelta(days=180)  # for so long after its release, few have a new Python
WIDE_SUPPORT = timedelta(days=4 * 365)  # a Python of this age has wheels of both old and new releases


@dataclass(frozen=True, kw_only=True)
class Guess:
    python: str
    day: str  # as of which the unstated packages are taken
    extra: frozenset[str] = frozenset()  # packages to install beside those that the script needs
    pins: Mapping[str, str] = field(default_factory=dict)  # for these packages, if they are installed at all
    unbounded: frozenset[str] = frozenset()  # packages on which no declared bound holds


@dataclass(frozen=True, kw_only=True)
class Guessed:
    cell: Cell
    lock: Lock | None  # None if it does not install; running the cell then says why
    pins: Mapping[str, str]


class Guesser:
    def __init__(self, question: FixQuestion, trials: Trials, shelf: Shelf, strangers: Strangers) -> None:
        self._question = question
        self._trials = trials
        self._shelf = shelf
        self._strangers = strangers
        self.given = _exact_pins(question.cell)  # by flags or by the matrix file
        self.stated = self._on_the_index(question.stated)
        self.needed = set(question.cell.package_names)  # and the packages of the script's imports, once they are known
        for module in question.imports:
            self.needed.update(packages_of(module, self.stated))
        self.ranges: dict[str, str] = {}  # of those needed packages whose later releases lack a module
        self.needed.update(self.stated.keys() & {*question.wanted, *question.held})
        strangers.trust([*self.needed, *question.wanted])
        if question.statement.is_own:
            strangers.trust(self.stated)

    def _on_the_index(self, stated: Mapping[str, str]) -> dict[str, str]:
        """Returns the stated versions as the index spells them, less those that it does not have for Linux."""
        self._shelf.fetch(stated)
        found = {}
        lacking = []
        for name, version in stated.items():
            release = self._shelf.find(name, version) or self._shelf.first_of_series(name, version)
            if release and release.files:
                found[name] = release.version
            else:
                lacking.append(f"{name} {version}")
        if lacking:
            log.warning("The index does not have these for Linux, so they count as not stated: %s", ", ".join(lacking))
        return found

    def first_guess(self) -> Guess:
        day = self.stated_day or self._question.last_day
        if self._question.is_grid_cell:
            day = self._question.cell.settings.as_of
        return Guess(python=self._first_python(day), day=day)

    @cached_property
    def stated_day(self) -> str | None:
        """The day of the newest stated release, if that is before the last day."""
        if self._question.statement.constraints:  # they may ask for any later release
            return None
        days = [self._shelf.day_of(name, version) for name, version in (self.stated | self.given).items()]
        newest = max(filter(None, days), default=None)
        return newest if newest and newest < self.last_day else None

    @property
    def last_day(self) -> str:
        """The last day as a date."""
        return day_named(self._question.last_day)

    def _first_python(self, day: str) -> str:
        cell = self._question.cell
        if PYTHON in cell.axes or self._question.is_grid_cell:
            return cell.python
        stated = self._question.statement.reading.python
        if stated:
            return self._available_python(stated)
        is_report = not self._question.statement.is_own and self._question.statement.reading.tracebacks
        if self._is_installable_on(HOST_PYTHON) and not is_report:
            return HOST_PYTHON  # as `run` would take
        if not self.stated_day:  # the text may be from any time, and its cure may be an old release
            day = (date.fromisoformat(self.last_day) - WIDE_SUPPORT + ADOPTION).isoformat()
        python = next(iter(self.likely_pythons(day)), HOST_PYTHON)
        log.info("No Python is stated, so %s is tried first. To choose another, use --axis python=VERSION.", python)
        return python

    def _available_python(self, stated: str) -> str:
        if stated.count(".") < 2:
            return stated
        if self._shelf.find(PYTHON, stated):
            return stated
        minor = _minor_version(stated)
        log.warning("conda-forge has no Python %s, so its newest %s is used instead.", stated, minor)
        return minor

    def likely_pythons(self, day: str) -> list[str]:
        """Returns the minor versions on which the needed packages install: first those in use by then, newest first."""
        first_days = self._first_days_of_pythons()
        adopted_by = (date.fromisoformat(day_named(day)) - ADOPTION).isoformat()
        in_use = []
        later = []
        for minor, first_day in first_days.items():
            if first_day[:10] > self.last_day or not self._is_installable_on(minor):
                continue
            if first_day <= adopted_by:
                in_use.append(minor)
            else:
                later.append(minor)
        return [*reversed(in_use), *later]

    @cached_property
    def day_of_stated_python(self) -> str | None:
        """The day on which its minor version came out. The text cannot be older."""
        python = self._question.statement.reading.python
        if not python:
            return None
        first_day = self._first_days_of_pythons().get(_minor_version(python))
        return min(first_day[:10], self.last_day) if first_day else None

    def _first_days_of_pythons(self) -> dict[str, str]:
        """Returns when each minor version came out, oldest first."""
        first_days: dict[str, str] = {}
        for release in self._shelf.releases(PYTHON):
            minor = _minor_version(release.version)
            first_days[minor] = min(first_days.get(minor, "9999"), release.released or "")
        return first_days

    def _is_installable_on(self, python: str) -> bool:
        """Whether each needed package whose version is known was made for this Python, as its wheels show."""
        if not Pythons(python, self._question.statement.reading.requires_python).examples():
            return False
        pins = self.stated | self.given
        target = target_for(python)
        for name in self.needed & pins.keys():
            release = self._shelf.find(name, pins[name])
            if release and (not target.best(release.files) or target.lacks_wheel(release.files)):
                return False
        return True

    def optional_packages(self, installed: Mapping[str, str], target: Target) -> frozenset[str]:
        """Returns the stated packages that are not installed, though an installed one has an extra for them."""
        names: set[str] = set()
        for name, version in installed.items():
            names |= self._shelf.optional_dependencies(name, version, target)
        return frozenset(names & self.stated.keys() - installed.keys())

    def cell_for(self, guess: Guess) -> Guessed:
        if self._question.is_grid_cell:
            return self._as_it_is()
        guessed = self._complete(guess, set(self.needed))
        if guessed.lock:
            self._strangers.trust(guessed.lock.names)
        if not guess.extra:
            return guessed
        extra = {name for name in guess.extra if self._is_worth_adding(name, guess.python)}
        self._strangers.admit(extra, "the report")
        return self._complete(guess, self.needed | extra)

    def _is_worth_adding(self, name: str, python: str) -> bool:
        """A report's package that would be slow to build is left out, since it is seldom to blame."""
        if name not in self.stated or self._question.statement.is_own:
            return True
        release = self._shelf.find(name, self.stated[name])
        return not release or self._shelf.installs(name, release, target_for(python))

    def _as_it_is(self) -> Guessed:
        cell = self._question.cell
        try:
            return Guessed(cell=cell, lock=self._trials.runner.lock(cell), pins=self.given)
        except (Unrunnable, HarnessError):
            return Guessed(cell=cell, lock=None, pins=self.given)

    def _complete(self, guess: Guess, roots: set[str]) -> Guessed:
        """Installs these packages. Each that they bring along is pinned too, if its version is stated or guessed."""
        known = {**self.stated, **guess.pins}
        pins = self._first_pins(roots, known)
        forced: set[str] = set()  # installed in spite of the bounds that others declare on them
        while True:  # each turn mends one reason why the cell does not resolve, or pins what it brought along
            cell = self._cell_with(guess, pins, forced)
            exact = {name: version for name, version in (self.given | pins).items() if is_version(version)}
            try:
                later = self._day_of_wheels(cell, exact)
                if later > day_named(guess.day):
                    guess = replace(guess, day=later)
                    continue
                lock = self._trials.lock(cell)
            except Conflict as conflict:
                at_odds = (conflict.blamed & exact.keys()) - forced
                if not at_odds:
                    return Guessed(cell=cell, lock=None, pins=exact)
                forced |= at_odds  # pip lets an environment get into this state, one install after another
                continue
            except Unavailable as lack:
                dropped = self._dispensable(lack.blamed & pins.keys())
                if not dropped:
                    return Guessed(cell=cell, lock=None, pins=exact)
                for name in dropped:
                    known.pop(name, None)
                    del pins[name]
                continue
            except (Unrunnable, HarnessError):
                return Guessed(cell=cell, lock=None, pins=exact)
            brought_along = {name: known[name] for name in lock.names if name in known and name not in pins}
            if not brought_along:
                return Guessed(cell=cell, lock=lock, pins=exact)
            pins |= brought_along

    def _first_pins(self, roots: set[str], known: Mapping[str, str]) -> dict[str, str]:
        """Asks for each package at its known version, or else at any, unless the cell already asks for it."""
        pins = {}
        for name in roots:
            if name in known:
                pins[name] = known[name]
            elif name not in self._question.cell.package_names:
                pins[name] = self.ranges.get(name, ANY_RELEASE)
        return pins

    def _day_of_wheels(self, cell: Cell, exact: Mapping[str, str]) -> str:
        """Returns the first day by which the unpinned packages had wheels for this Python. Empty if they all do.

        An old release on a new Python would else bring along old dependencies, which nobody compiled.
        """
        try:
            lock = self._trials.runner.lock(cell, build=False)
        except NotBuilt:
            return ""
        days = [""]
        for package in lock.packages:
            if not package.file.is_wheel and package.name not in exact:
                days.append(self._shelf.first_wheel_day(package.name, lock.runtime.target) or "")
        return min(max(days), self.last_day)

    def _dispensable(self, blamed: frozenset[str]) -> list[str]:
        """Of the packages that do not install, returns those that the start can do without, or have at any version."""
        if self._question.statement.is_own:  # there, that is the very problem to solve
            return []
        names = sorted(blamed - self.needed)
        if names:
            log.warning("These do not install here as stated, so they count as not stated: %s", first_few(names, 10))
        for name in names:
            self.stated.pop(name, None)
        return names

    def _cell_with(self, guess: Guess, pins: Mapping[str, str], forced: set[str]) -> Cell:
        cell = pinned(self._question.cell, pins)
        override = tuple(sorted({*cell.settings.override, *guess.unbounded, *forced}))
        if guess.day != self._question.last_day:  # so that one build of a source release serves all the earlier days
            cell = cell.with_settings(build_as_of="release")
        return cell.vary({PYTHON: guess.python}, as_of=guess.day, override=override)


def day_named(as_of: str) -> str:
    if as_of in ("today", "release"):
        return datetime.now(UTC).date().isoformat()
    return as_of[:10]


def target_for(python: str) -> Target:
    """Returns a target for choosing releases, before any runtime is solved. A minor version is its last patch."""
    version = python.removesuffix("t") if is_version(python.removesuffix("t")) else HOST_PYTHON
    if len(Version(version).release) < 3:
        version += ".99"
    return Target(version, listing_platform())


def _minor_version(python: str) -> str:
    """Returns 3.11 for 3.11.4."""
    major, minor = minor_of(python)
    return f"{major}.{minor}"


def _exact_pins(cell: Cell) -> dict[str, str]:
    pins = {name_of(axis, cell): value for axis, value in cell.packages.items() if is_version(value)}
    for text in cell.settings.requirements:
        for clause in Requirement(text).specifier:
            if clause.operator == "==" and is_version(clause.version):
                pins[requirement_name(text, cell)] = clause.version
    return pins
