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
        return all(admits(need.specifier, version) for need in self.needs if canonicalize_name(need.name) == name)


def check_extras(runner: CellRunner, cells: Sequence[Cell], axis: str) -> None:
    """Refuses an extra that the project has on none of these Pythons, each of which may get another release."""
    wanted, found = Requirement(axis).extras, set[str]()
    for cell in cells:
        if wanted <= found:
            return
        plain = {package_of(axis) if name == axis else name: value for name, value in cell.axes.items()}
        try:
            wheel, _ = _wheel_of(runner, replace(cell, axes=plain).vary(), axis)
            found |= extras_of(runner.catalog.metadata(wheel.file))
        except (Unrunnable, HarnessError):
            return  # measuring the cell says why
    if unknown := sorted(wanted - found):
        advice = (
            f"its extras are {', '.join(sorted(found))}" if found else "it has no extras, so leave out the brackets"
        )
        raise UsageError(f"--of: {package_of(axis)} has no extra named {', '.join(unknown)}; {advice}")


def _wheel_of(runner: CellRunner, cell: Cell, axis: str) -> tuple[Artifact, Lock]:
    lock, name = runner.lock(cell), name_of(axis, cell)
    if not (wheel := next((package for package in lock.packages if package.name == name), None)):
        raise UsageError(f"--of: the cell does not install {name} itself; give a version or a path")
    return wheel, lock


def read_dependencies(runner: CellRunner, cell: Cell, axis: str) -> Dependencies:
    """Reads the built wheel, so that dynamic metadata counts too. Raises Unrunnable or HarnessError."""
    wheel, lock = _wheel_of(runner, cell, axis)
    name, target = wheel.name, lock.runtime.target
    metadata, extras = runner.catalog.metadata(wheel.file), Requirement(axis).extras
    given = [Requirement(text) for text in cell.settings.requirements]
    for_tests = {extra for need in given if canonicalize_name(need.name) == name for extra in need.extras}
    ranges: dict[str, SpecifierSet] = {}
    untested: dict[str, str] = {}
    headers = read_headers(metadata)
    for line in map(str, headers.get_all("Requires-Dist", [])):
        if "extra" not in line.partition(";")[2] and ";" in line:
            untested[canonicalize_name(Requirement(line).name)] = (
                "its environment marker excludes every Python that was tried"
            )
    for need in requirements_of(metadata, target, extras):
        if need.url or not is_package(other := canonicalize_name(need.name)):
            untested[canonicalize_name(need.name)] = (
                "it is not an ordinary package from an index, so other releases of it cannot be tried"
            )
        elif other in lock.inherited:
            untested[other] = "it does not come from an index in this cell"
        else:
            ranges[other] = need.specifier & ranges.get(other, "")
    needs = requirements_of(metadata, target, extras | for_tests)
    try:
        python = SpecifierSet(str(headers.get("Requires-Python", "")))
    except InvalidSpecifier:
        python = SpecifierSet()
    return Dependencies(
        name=name,
        version=wheel.version,
        released=wheel.released,
        target=target,
        python=python,
        ranges=ranges,
        needs=needs,
        tools=frozenset({canonicalize_name(need.name) for need in (*given, *needs)} - {package_of(axis), *ranges}),
        untested=untested,
    )


def releases_of(runner: CellRunner, cell: Cell, name: str, also: str | None) -> list[Release]:
    """The releases that a resolver may pick as of the cell's date (none yanked, no pre-release), plus `also`."""
    offered = {v for v in runner.catalog.versions(name, cell) if not Version(v).is_prerelease}
    return [release for release in runner.catalog.releases(name, cell) if release.version in offered | {also}]


def is_ready(release: Release, target: Target) -> bool:
    """Whether the release has a wheel for the target, or is published only as source. Others take hours to compile."""
    return bool(target.best(release.files)) and not target.lacks_wheel(release.files)


def has_wheel(release: Release, targets: Sequence[Target]) -> bool:
    return any((file := target.best(release.files)) and file.is_wheel for target in targets)
