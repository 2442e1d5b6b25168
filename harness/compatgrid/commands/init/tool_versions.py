"""Keeps test tools at the versions that the project has locked or pinned, on the Pythons where they install."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from compatgrid.base.errors import HarnessError
from compatgrid.commands.init.ends import Releases, minor_of
from compatgrid.model.releases import Release
from compatgrid.model.settings import FILE_OPTION, Settings, without_version
from compatgrid.model.target import Target
from compatgrid.project.package import Package, parsed
from compatgrid.project.pinned_versions import pin_in, read_pins
from compatgrid.project.planned import Needs
from compatgrid.project.pyproject import read_group
from compatgrid.project.settings_files import read_files
from compatgrid.resolve.wheel_requirements import applies

log = logging.getLogger(__name__)
LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml")
TOOLS_LAST = timedelta(days=2 * 365)  # Python removes what it has deprecated after two releases


def files_in(needs: Needs) -> list[str]:
    """Returns the files that its `-r` and `-c` lines name."""
    matches = [FILE_OPTION.fullmatch(text) for text in needs.requirements]
    return [found["name"] for found in matches if found]


def pin_sources(root: Path, files: Sequence[str], groups: Sequence[str], *, uses_lock: bool = True) -> list[str]:
    """Returns the value of `pins_from`.

    It is those of these files that pin versions, or that were compiled to one that does. Failing that it is the
    project's lock if that is used, or else pyproject.toml if one of these groups pins a version.
    """
    compiled = [re.sub(r"\.in$", ".txt", name) for name in files]
    pinning = [name for name in dict.fromkeys([*files, *compiled]) if _has_pins(root / name)]
    if pinning:
        return pinning
    named_pylocks = sorted(path.name for path in root.glob("pylock.*.toml"))
    locks = [name for name in (*LOCKS, *named_pylocks) if _has_pins(root / name)]
    if locks and uses_lock:
        return locks[:1]
    with suppress(ValueError):
        for group in groups:
            if any(pin_in(line) for line in read_group(group, root)):
                return ["pyproject.toml"]
    return []


def _has_pins(path: Path) -> bool:
    try:
        return os.path.isfile(path) and bool(read_pins(path))
    except ValueError as error:
        log.warning("The versions in %s are not kept: %s", path.name, error)
        return False


def read_needs(package: Package, needs: Needs, pins_from: Sequence[str] = ()) -> list[Requirement]:
    """Returns every requirement, with files, groups and the project's own extras spelled out. Raises ValueError."""
    requirements = [Requirement(text) for text in _read(package, needs, pins_from).requirements]
    return list(_with_extras(package, requirements, seen=set()))


def read_constraints(package: Package, needs: Needs) -> list[Requirement]:
    return [Requirement(text) for text in _read(package, needs, ()).constraints]


def _read(package: Package, needs: Needs, pins_from: Sequence[str]) -> Settings:
    """Reads the files and groups just as a matrix file with these settings would."""
    written = {"requirements": needs.requirements, "groups": needs.groups, "pins_from": tuple(pins_from)}
    return read_files(Settings().model_copy(update=written), package.root)


def _with_extras(package: Package, requirements: Iterable[Requirement], seen: set[str]) -> Iterator[Requirement]:
    """Replaces each requirement on the project itself with those of its extras. An extra counts only once."""
    for requirement in requirements:
        if canonicalize_name(requirement.name) != package.name:
            yield requirement
            continue
        extras = {canonicalize_name(extra) for extra in requirement.extras}
        for extra in sorted(extras - seen):
            seen.add(extra)
            yield from _with_extras(package, parsed(package.extras.get(extra, ())), seen)


def fitted(package: Package, needs: Needs, pins_from: Sequence[str], target: Target, releases: Releases) -> Needs:
    """The same needs, or a copy that does without the versions which this Python cannot install."""
    wanted = [need for need in read_needs(package, needs, pins_from) if applies(need, target)]
    unfit = [need for need in wanted if not _installs(need, target, releases)]
    if not unfit:
        return needs
    names = ", ".join(map(str, unfit))
    log.warning("Python %s cannot install %s, so its cells take what they can.", minor_of(target), names)
    kept = []
    for need in wanted:
        if need not in unfit:
            kept.append(str(need))
            continue
        any_version = without_version(str(need))
        if _installs(Requirement(any_version), target, releases):
            kept.append(any_version)
    return Needs(requirements=tuple(dict.fromkeys(kept)))


def outlives_pins(package: Package, needs: Needs, pins_from: Sequence[str], target: Target, releases: Releases) -> bool:
    """Whether this Python came years after the pinned tools. An old pytest installs there, and then crashes."""
    pins: set[str] = set()
    for file in pins_from:
        pins.update(read_pins(package.root / file))
    tools = {canonicalize_name(need.name) for need in read_needs(package, needs)}
    tool_dates = []
    try:
        for tool in tools:
            tool_dates += _dates(release for release in releases(tool) if f"{tool}=={release.version}" in pins)
        series = f"{minor_of(target)}."
        python_dates = _dates(release for release in releases("python") if release.version.startswith(series))
    except HarnessError:
        return False
    if not (tool_dates and python_dates):
        return False
    return min(python_dates) - max(tool_dates) > TOOLS_LAST


def _dates(releases: Iterable[Release]) -> list[date]:
    return [date.fromisoformat(release.released[:10]) for release in releases if release.released]


def _installs(need: Requirement, target: Target, releases: Releases) -> bool:
    """Whether an allowed release has a file for this Python. It is true too where that cannot be told."""
    if need.url:
        return True
    try:
        known = releases(canonicalize_name(need.name))
    except HarnessError:
        return True
    if not known:
        return True
    for release in reversed(known):
        if need.specifier.contains(release.version, prereleases=True) and target.best(release.files):
            return True
    return False
