"""What `oldest` and `resolution: lowest-direct` stand for."""

from collections.abc import Iterator
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.base.errors import Unavailable
from compatgrid.model.axes import package_of
from compatgrid.model.cell import Cell
from compatgrid.model.target import Target
from compatgrid.resolve.pins import name_of
from compatgrid.resolve.request import Builder, Request, Resolution
from compatgrid.resolve.resolver import Resolver
from compatgrid.resolve.uv import NoSolution
from compatgrid.resolve.view import IndexView
from compatgrid.resolve.wheel_requirements import requirements_of


def wants_oldest(cell: Cell) -> bool:
    return cell.settings.resolution == "lowest-direct" or "oldest" in cell.packages.values()


def pin_oldest(
    cell: Cell, request: Request, target: Target, resolver: Resolver, builder: Builder
) -> tuple[Cell, list[str]]:
    """Pins each package that is to be old. Also returns notes on the releases that were passed over."""
    newest = resolver.resolve(request, target, builder)
    newest_versions = {package.name: package.version for package in newest.packages}
    view = resolver.view(request, target)

    oldest_axes = {axis: name_of(axis, cell) for axis, value in cell.packages.items() if value == "oldest"}
    on_axes = set(oldest_axes.values())
    dependencies: set[str] = set()
    if cell.settings.resolution == "lowest-direct":
        dependencies = set(_direct_dependencies(cell, view, newest)) & newest_versions.keys()
        dependencies -= {*request.pins, *on_axes, *newest.inherited}
    names = sorted(on_axes | dependencies)
    if not names:
        return cell, ["`resolution: lowest-direct` found no direct dependency to lower."]

    # uv lowers all that is asked for, so the rest, such as pytest, is held where it would be anyway.
    hold = []
    for name, _ in request.parsed:
        if name not in names and name in newest_versions:
            hold.append(f"{name}=={newest_versions[name]}")
    view = replace(
        view,
        request=replace(request, requirements=(*request.requirements, *names)),
        built={(package.name, package.version): package for package in newest.packages if package.build},
        replaceable=frozenset(request.installed.keys() - set(newest.inherited)) | on_axes,
    )
    lowest, notes = _lowest(view, names, hold, newest_versions, resolver, builder)

    pins = [f"{name}=={lowest[name]}" for name in sorted(dependencies)]
    cell = cell.with_settings(requirements=(*cell.settings.requirements, *pins))
    pinned_axes = {axis: lowest[name] for axis, name in oldest_axes.items()}
    return replace(cell, axes={**cell.axes, **pinned_axes}), notes


def _direct_dependencies(cell: Cell, view: IndexView, newest: Resolution) -> Iterator[str]:
    """Yields what the user's own code needs. With none, what the pinned packages need, and what has a floor."""
    request = view.request
    projects = {artifact.name for artifact in request.direct} or request.pins.keys()
    # An extra that only `with` names holds the tools of the tests, and is not lowered.
    extras = {name_of(package_of(axis), cell): Requirement(axis).extras for axis in cell.packages}
    for package in newest.packages:
        if package.name in projects:
            metadata = view.index.metadata(package.file) if package.file.is_wheel else b""
            needs = requirements_of(metadata, view.target, extras.get(package.name, ()))
            yield from (canonicalize_name(need.name) for need in needs)
    if not request.direct:
        for name, need in request.parsed:
            if any(clause.operator in (">", ">=", "~=") for clause in need.specifier):
                yield name


def _lowest(
    view: IndexView, names: list[str], hold: list[str], newest: dict[str, str], resolver: Resolver, builder: Builder
) -> tuple[dict[str, str], list[str]]:
    """Returns the lowest versions, and notes. Each round builds the chosen source, and rules it out if that fails."""
    target = view.target
    notes: list[str] = []
    # Compiling each old release for a Python that it never knew would take hours, and seldom succeeds.
    never_built = []
    for name in names:
        for release in view.releases(name):
            if target.lacks_wheel(release.files) and Version(release.version) < Version(newest.get(name, "0")):
                never_built.append(f"{name}!={release.version}")

    while True:
        try:
            choices = resolver.uv.solve(view, hold=[*hold, *never_built], lowest=True)
        except NoSolution as failure:
            message = f"no oldest release of {', '.join(names)} installs on {target}: {failure}"
            raise Unavailable(message, blamed={*names, *failure.blamed}) from None
        chosen = [choices[name].artifact for name in names]
        source = next(filter(view.is_unbuilt, chosen), None)
        if not source:
            return {artifact.name: artifact.version for artifact in chosen}, notes
        try:
            view = view.with_built(source, resolver.build(source, view, builder))
        except Unavailable:
            hold = [*hold, f"{source.name}!={source.version}"]
            notes.append(f"{source.name} {source.version} is older, and does not build on {target}.")
