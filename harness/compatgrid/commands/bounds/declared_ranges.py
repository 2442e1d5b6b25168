"""What the project declares on one Python, read from its wheel, and the releases that there are to try."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.base.errors import HarnessError, Unrunnable, UsageError
from compatgrid.commands.bounds.ranges import admits
from compatgrid.index.metadata import read_headers
from compatgrid.model.axes import is_package, package_of
from compatgrid.model.cell import Cell
from compatgrid.model.lock import Artifact, Lock
from compatgrid.model.releases import Release
from compatgrid.model.target import Target
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.resolve.pins import name_of
from compatgrid.resolve.wheel_requirements import extras_of, requirements_of


@dataclass(frozen=True, kw_only=True)
class Dependencies:
    """The project on one Python, with the ranges that it declares there."""

    name: str
    version: str
    released: str | None
    target: Target
    python: SpecifierSet  # its requires-python
    ranges: Mapping[str, SpecifierSet]
    needs: Sequence[Requirement]  # with those of the extras that only the scenario asks for
    tools: frozenset[str]  # what the scenario needs and the project does not, such as pytest
    untested: Mapping[str, str]  # its other dependencies, and why they are left out

    def allows(self, name: str, version: str) -> bool:
        needs = [need for need in self.needs if canonicalize_name(need.name) == name]
        return all(admits(need.specifier, version) for need in needs)


def check_extras(runner: CellRunner, cells: Sequence[Cell], axis: str) -> None:
    """Refuses an extra that the project has on none of these Pythons, each of which may get another release."""
    wanted = Requirement(axis).extras
    found: set[str] = set()
    for cell in cells:
        if wanted <= found:
            return
        try:
            wheel, _ = _wheel_of(runner, _without_extras(cell, axis), axis)
            found |= extras_of(runner.catalog.metadata(wheel.file))
        except (Unrunnable, HarnessError):
            return  # measuring the cell says why
    unknown = sorted(wanted - found)
    if not unknown:
        return
    advice = "it has no extras, so leave out the brackets"
    if found:
        advice = f"its extras are {', '.join(sorted(found))}"
    raise UsageError(f"--of: {package_of(axis)} has no extra named {', '.join(unknown)}; {advice}")


def _without_extras(cell: Cell, axis: str) -> Cell:
    axes = {}
    for name, value in cell.axes.items():
        axes[package_of(axis) if name == axis else name] = value
    return replace(cell, axes=axes).vary()


def _wheel_of(runner: CellRunner, cell: Cell, axis: str) -> tuple[Artifact, Lock]:
    """The project's own wheel, and the lock that holds it."""
    lock = runner.lock(cell)
    name = name_of(axis, cell)
    for package in lock.packages:
        if package.name == name:
            return package, lock
    raise UsageError(f"--of: the cell does not install {name} itself; give a version or a path")


def read_dependencies(runner: CellRunner, cell: Cell, axis: str) -> Dependencies:
    """Reads the built wheel, so that dynamic metadata counts too. Raises Unrunnable or HarnessError."""
    wheel, lock = _wheel_of(runner, cell, axis)
    target = lock.runtime.target
    metadata = runner.catalog.metadata(wheel.file)
    headers = read_headers(metadata)
    extras = Requirement(axis).extras

    ranges: dict[str, SpecifierSet] = {}
    untested: dict[str, str] = {}
    for line in map(str, headers.get_all("Requires-Dist", [])):
        _, _, marker = line.partition(";")
        if marker and "extra" not in marker:  # this reason is shown only if no Python has the dependency
            name = canonicalize_name(Requirement(line).name)
            untested[name] = "its environment marker excludes every Python that was tried"
    for need in requirements_of(metadata, target, extras):
        name = canonicalize_name(need.name)
        if need.url or not is_package(name):
            untested[name] = "it is not an ordinary package from an index, so other releases of it cannot be tried"
        elif name in lock.inherited:
            untested[name] = "it does not come from an index in this cell"
        else:
            ranges[name] = need.specifier & ranges.get(name, "")

    given = [Requirement(text) for text in cell.settings.requirements]
    needs = requirements_of(metadata, target, extras | _extras_asked_of(wheel.name, given))
    required = {canonicalize_name(need.name) for need in (*given, *needs)}
    return Dependencies(
        name=wheel.name,
        version=wheel.version,
        released=wheel.released,
        target=target,
        python=_pythons_allowed(str(headers.get("Requires-Python", ""))),
        ranges=ranges,
        needs=needs,
        tools=frozenset(required - {package_of(axis), *ranges}),
        untested=untested,
    )


def _extras_asked_of(project: str, requirements: Sequence[Requirement]) -> set[str]:
    extras: set[str] = set()
    for need in requirements:
        if canonicalize_name(need.name) == project:
            extras |= need.extras
    return extras


def _pythons_allowed(requires_python: str) -> SpecifierSet:
    try:
        return SpecifierSet(requires_python)
    except InvalidSpecifier:
        return SpecifierSet()


def releases_of(runner: CellRunner, cell: Cell, name: str, also: str | None) -> list[Release]:
    """The releases that a resolver may pick as of the cell's date (none yanked, no pre-release), plus `also`."""
    offered = {version for version in runner.catalog.versions(name, cell) if not Version(version).is_prerelease}
    if also:
        offered.add(also)
    return [release for release in runner.catalog.releases(name, cell) if release.version in offered]


def is_ready(release: Release, target: Target) -> bool:
    """Whether the release has a wheel for the target, or is published only as source. Others take hours to compile."""
    return bool(target.best(release.files)) and not target.lacks_wheel(release.files)


def has_wheel(release: Release, targets: Sequence[Target]) -> bool:
    for target in targets:
        file = target.best(release.files)
        if file and file.is_wheel:
            return True
    return False
