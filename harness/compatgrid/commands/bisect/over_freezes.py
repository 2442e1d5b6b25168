"""Bisects between two lists of installed packages, after making each something that this host can install."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.version import Version

from compatgrid.base.errors import BuildFailed, Conflict, HarnessError, Unavailable, UsageError
from compatgrid.base.text import without_credentials
from compatgrid.commands.bisect.bisector import Bisector
from compatgrid.commands.bisect.mixes import Mixer, Versions
from compatgrid.commands.bisect.releases_between import Releases, spelled
from compatgrid.commands.bisect.result import Bisection
from compatgrid.commands.bisect.sides import bisect_sides
from compatgrid.matrix.values import read_value
from compatgrid.model.axes import is_version
from compatgrid.model.cell import Cell
from compatgrid.project.freeze import Freeze
from compatgrid.resolve.pins import name_of
from compatgrid.search.pinning import pinned, requirement_name

log = logging.getLogger(__name__)


def bisect_freezes(
    bisector: Bisector, cell: Cell, good_end: tuple[Path, Freeze], bad_end: tuple[Path, Freeze]
) -> Iterator[Bisection]:
    """Each end is a list's path and what it states."""
    good_path, good_list = good_end
    bad_path, bad_list = bad_end
    good = _installable(bisector, cell, good_list, good_path)
    bad = _installable(bisector, cell, bad_list, bad_path)
    # Where the lists agree, the cell's own requirement wins, so --with can replace a package that is unavailable.
    for name in _chosen_by(cell):
        if good.get(name) == bad.get(name):
            good.pop(name, None)
            bad.pop(name, None)
    pythons = [python for python in (good_list.python, bad_list.python) if python]
    if pythons and "python" not in cell.axes:
        good["python"] = pythons[0]
        bad["python"] = pythons[-1]
    if good == bad:
        raise UsageError(
            f"{good_path} and {bad_path} do not differ in anything that can be installed; give two that do"
        )

    cell = _resolvable(bisector, cell, good, bad, good_path)
    cell = _resolvable(bisector, cell, bad, good, bad_path)
    mixer = Mixer(
        bisector, cell, _completed(bisector, cell, good, good_path), _completed(bisector, cell, bad, bad_path)
    )
    yield from bisect_sides(bisector, mixer, cell, "freeze", (str(good_path), str(bad_path)))


def _chosen_by(cell: Cell) -> set[str]:
    """The packages that the cell has as an axis, or of which it gives more than the bare name."""
    names = {name_of(axis, cell) for axis in cell.packages}
    for text in cell.settings.requirements:
        name = requirement_name(text, cell)
        if name != text:
            names.add(name)
    return names


def _installable(bisector: Bisector, cell: Cell, freeze: Freeze, path: Path) -> dict[str, str]:
    """The list's versions, with a stand-in or nothing for what this machine cannot get."""
    values = dict(freeze.versions)
    for name, address in freeze.direct.items():
        value = _direct_value(name, address, path)
        label = freeze.labels.get(name, "")
        if value:
            values[name] = value
        elif is_version(label):
            log.warning("%s: %s is taken from the index, because its source is not on this machine", path, name)
            values[name] = label
        else:
            shown = without_credentials(address)
            log.warning(
                "%s: %s is left out, because %s is not on this machine; use --with to install a replacement",
                path,
                name,
                shown,
            )
    for name, value in values.items():
        if is_version(value) and Version(value).local and not spelled(Releases(bisector, name, cell).versions, value):
            values[name] = Version(value).public
            log.warning("%s: the index has no %s %s, so %s is used instead", path, name, value, values[name])
    return values


def _direct_value(name: str, address: str, listing: Path) -> str | None:
    """The address as an axis would have it, if it can be installed from here."""
    address = re.sub(r"#egg=[^&]*$|(?<=#)egg=[^&]*&", "", address)
    if address.startswith("file:") or "://" not in address:
        place = listing.parent / (unquote(urlsplit(address).path) if address.startswith("file:") else address)
        return str(place.resolve()) if place.exists() else None
    try:
        return str(read_value(name, address))
    except ValueError:
        return None


def _resolvable(bisector: Bisector, cell: Cell, side: dict[str, str], other: dict[str, str], path: Path) -> Cell:
    """Makes one side resolve: drops packages that are unavailable and not suspects, and overrides conflicts."""
    while True:
        try:
            bisector.trials.check_time()
            bisector.runner.lock(pinned(cell, side))
        except Conflict as conflict:
            forced = tuple(sorted({*side, *other, *cell.settings.override} - {"python"}))
            if forced == cell.settings.override:
                raise UsageError(f"{path} does not resolve: {conflict}") from None
            log.warning("%s has versions that conflict, so their declared bounds are ignored: %s", path, conflict)
            cell = cell.with_settings(override=forced)
        except Unavailable as lack:
            words = set(re.findall(r"[\w.-]+", str(lack)))
            names = (name for name in side if name in words and name != "python")
            name = next((name for name in names if _is_unavailable(bisector, cell, side, name)), None)
            if name is None or (other.get(name, side[name]) != side[name] and Releases(bisector, name, cell).versions):
                raise UsageError(
                    f"{path}: {lack}; correct or remove that line, or choose another Python with --axis python=VERSION"
                ) from None
            log.warning("%s: %s is left out, because %s", path, name, lack)
            del side[name]
            other.pop(name, None)
        except BuildFailed as failure:
            raise UsageError(f"{path} names code that does not build: {failure}; correct or remove that line") from None
        except HarnessError as error:
            if remote := [name for name, value in side.items() if "://" in value]:
                advice = (
                    f"If {' or '.join(remote)} cannot be fetched from here, remove its line,"
                    " and use --with to install a replacement."
                )
                raise HarnessError(f"{path}: {error}\n{advice}", log=error.log) from None
            raise
        else:
            return cell


def _is_unavailable(bisector: Bisector, cell: Cell, side: Versions, name: str) -> bool:
    try:
        bisector.runner.lock(pinned(cell, {key: value for key, value in side.items() if key in (name, "python")}))
    except (Unavailable, Conflict) as problem:
        return isinstance(problem, Unavailable)
    return False


def _completed(bisector: Bisector, cell: Cell, side: Versions, path: Path) -> Versions:
    """Adds what the list's packages need and it omits, as `pip freeze` omits setuptools."""
    installed = bisector.runner.lock(pinned(cell, side)).versions
    named = {name_of(axis, cell) for axis in cell.packages}
    named |= {requirement_name(text, cell) for text in cell.settings.requirements}
    added = {name: version for name, version in installed.items() if name not in side and name not in named}
    if added:
        log.info("%s also needs %s", path, ", ".join(f"{name} {version}" for name, version in added.items()))
    return {**added, **side}
