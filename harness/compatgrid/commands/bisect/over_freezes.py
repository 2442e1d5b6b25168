"""Bisects between two texts that give versions, after making each an environment that resolves on this host."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress

from compatgrid.base.errors import BuildFailed, Conflict, HarnessError, Unavailable, Unrunnable, UsageError
from compatgrid.base.text import first_few, without_credentials
from compatgrid.commands.bisect.bisector import Bisector
from compatgrid.commands.bisect.mixes import Mixer, Versions
from compatgrid.commands.bisect.result import Bisection
from compatgrid.commands.bisect.sides import bisect_sides
from compatgrid.commands.bisect.stated_versions import StatedEnd, VersionsText, read_ends
from compatgrid.model.axes import is_version
from compatgrid.model.cell import Cell
from compatgrid.resolve.pins import name_of
from compatgrid.search.pinning import chosen_by, pinned, requirement_name
from compatgrid.search.strangers import Strangers, may_install_strangers

log = logging.getLogger(__name__)

MOST_NAMED = 12


def bisect_freezes(
    bisector: Bisector, cell: Cell, good_text: VersionsText, bad_text: VersionsText
) -> Iterator[Bisection]:
    good, bad = read_ends(bisector.runner.catalog, cell, good_text, bad_text)
    names = (good_text.source, bad_text.source)
    # Where the texts agree, the cell's own requirement wins, so --with can replace a package that is unavailable.
    for name in chosen_by(cell):
        if good.values.get(name) == bad.values.get(name):
            good.values.pop(name, None)
            bad.values.pop(name, None)
    if good.values == bad.values:
        raise UsageError(f"{' and '.join(names)} do not differ in anything that can be installed; give two that do")

    _admit_packages(bisector, cell, [good, bad])  # before they are resolved, which may build their source
    cell = _resolvable(bisector, cell, good, bad)
    cell = _resolvable(bisector, cell, bad, good)
    _borrow_unknown(bisector, cell, good, bad)
    _borrow_unknown(bisector, cell, bad, good)
    mixer = Mixer(bisector, cell, _completed(bisector, cell, good), _completed(bisector, cell, bad))
    yield from bisect_sides(bisector, mixer, cell, "freeze", names)


def _admit_packages(bisector: Bisector, cell: Cell, ends: Sequence[StatedEnd]) -> None:
    """Shows the packages that only the texts name. Raises HarnessError if this back end may not install them."""
    are_allowed = may_install_strangers(asked_for=bisector.options.backend, in_use=bisector.runner.backend)
    strangers = Strangers(are_allowed=are_allowed)
    strangers.trust(["python", *cell.package_names])
    if cell.package_names:
        with suppress(Unrunnable):  # it may resolve only with the versions that the texts give
            strangers.trust(bisector.runner.lock(cell).names)
    stated = []
    for end in ends:
        for name, value in end.values.items():
            if name == "python" or is_version(value):
                stated.append(name)
            else:  # trust in a name does not extend to whatever lies at an address
                stated.append(f"{name} @ {without_credentials(value)}")
    strangers.admit(stated, "--good or --bad")


def _resolvable(bisector: Bisector, cell: Cell, end: StatedEnd, other: StatedEnd) -> Cell:
    """Makes one end resolve: drops packages that are unavailable and not suspects, and overrides conflicts."""
    source = end.reading.source
    while True:
        try:
            _resolve(bisector, cell, end.values)
        except Conflict as conflict:
            forced = tuple(sorted({*end.values, *other.values, *cell.settings.override} - {"python"}))
            if forced == cell.settings.override:
                raise UsageError(f"{source} does not resolve: {conflict}") from None
            log.warning("%s has versions that conflict, so their declared bounds are ignored: %s", source, conflict)
            cell = cell.with_settings(override=forced)
        except Unavailable as lack:
            _drop_unavailable(bisector, cell, end, other, lack)
        except BuildFailed as failure:
            reason = f"{source} names code that does not build: {failure}; correct or remove that line"
            raise UsageError(reason) from None
        except HarnessError as error:
            remote = " or ".join(name for name, value in end.values.items() if "://" in value)
            if not remote:
                raise
            advice = (
                f"If {remote} cannot be fetched from here, remove its line, and use --with to install a replacement."
            )
            raise HarnessError(f"{source}: {error}\n{advice}", log=error.log) from None
        else:
            return cell


def _drop_unavailable(bisector: Bisector, cell: Cell, end: StatedEnd, other: StatedEnd, lack: Unavailable) -> None:
    """Leaves the package that cannot be had out of both ends. Raises UsageError if it could be the culprit."""
    source = end.reading.source
    name = _unavailable_package(bisector, cell, end.values, lack)
    if name is None or _is_suspect(bisector, cell, name, end, other):
        advice = "correct or remove that line, or choose another Python with --axis python=VERSION"
        raise UsageError(f"{source}: {lack}; {advice}") from None
    log.warning("%s: %s is left out, because %s", source, name, lack)
    del end.values[name]
    other.values.pop(name, None)


def _unavailable_package(bisector: Bisector, cell: Cell, values: Versions, lack: Unavailable) -> str | None:
    """The first of the blamed packages that cannot be installed even alone."""
    for name in sorted(values.keys() & set(lack.blamed) - {"python"}):
        alone = {key: value for key, value in values.items() if key in (name, "python")}
        try:
            _resolve(bisector, cell, alone)
        except Unavailable:
            return name
        except Conflict:
            continue
    return None


def _is_suspect(bisector: Bisector, cell: Cell, name: str, end: StatedEnd, other: StatedEnd) -> bool:
    """Whether the ends have different versions of a package that the index knows."""
    differs = name in other.values and other.values[name] != end.values[name]
    return differs and bool(bisector.runner.catalog.releases(name, cell))


def _borrow_unknown(bisector: Bisector, cell: Cell, end: StatedEnd, other: StatedEnd) -> None:
    """Gives an end the other's version of each package that its text leaves open, so that its lack is not blamed.

    What the end's own packages need is left to the resolver, as it was for whoever installed them.
    """
    installed = _resolve(bisector, cell, end.values)
    unknown = {}
    for name, value in other.values.items():
        if name != "python" and name not in installed and end.leaves_open(name):
            unknown[name] = value
    if not unknown:
        return
    log.info("%s does not say whether it has %s", end.reading.source, first_few(unknown, MOST_NAMED))
    if _resolves(bisector, cell, end.values | unknown):
        end.values.update(unknown)
        return
    for name, value in unknown.items():
        if _resolves(bisector, cell, end.values | {name: value}):
            end.values[name] = value


def _completed(bisector: Bisector, cell: Cell, end: StatedEnd) -> Versions:
    """Adds what the end's packages need and its text omits, as `pip freeze` omits setuptools."""
    named = {name_of(axis, cell) for axis in cell.packages}
    named |= {requirement_name(text, cell) for text in cell.settings.requirements}
    added = {}
    for name, version in _resolve(bisector, cell, end.values).items():
        if name not in end.values and name not in named:
            added[name] = version
    if added:
        listed = ", ".join(f"{name} {version}" for name, version in added.items())
        log.info("%s also needs %s", end.reading.source, listed)
    return added | end.values


def _resolve(bisector: Bisector, cell: Cell, values: Versions) -> Versions:
    """All that the cell installs with these values. Raises Unrunnable or HarnessError."""
    bisector.trials.check_time()
    return bisector.runner.lock(pinned(cell, values)).versions


def _resolves(bisector: Bisector, cell: Cell, values: Versions) -> bool:
    try:
        _resolve(bisector, cell, values)
    except Unrunnable:
        return False
    return True
