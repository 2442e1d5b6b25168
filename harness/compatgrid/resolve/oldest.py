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
    """The cell with a pin for each package that is to be old, and notes on the releases that were passed over."""
    newest, view = resolver.resolve(request, target, builder), resolver.view(request, target)
    versions = {package.name: package.version for package in newest.packages}
    axes = {axis: name_of(axis, cell) for axis, value in cell.packages.items() if value == "oldest"}
    direct = set(_direct(cell, view, newest)) if cell.settings.resolution == "lowest-direct" else set()
    fixed = {*request.pins, *axes.values(), *newest.inherited}
    names = sorted({*axes.values(), *(direct & versions.keys() - fixed)})
    if not names:
        return cell, ["`resolution: lowest-direct` found no direct dependency to lower."]
    # uv lowers all that is asked for, so the rest, such as pytest, is held where it would be anyway.
    hold = [f"{name}=={versions[name]}" for name, _ in request.parsed if name not in names and name in versions]
    view = replace(
        view,
        request=replace(request, requirements=(*request.requirements, *names)),
        built={(package.name, package.version): package for package in newest.packages if package.build},
        replaceable=frozenset(request.installed.keys() - set(newest.inherited)) | set(axes.values()),
    )
    chosen, notes = _lowest(view, names, hold, versions, resolver, builder)
    pins = [f"{name}=={chosen[name]}" for name in names if name not in axes.values()]
    cell = cell.with_settings(requirements=(*cell.settings.requirements, *pins))
    return replace(cell, axes={**cell.axes, **{a: chosen[name] for a, name in axes.items()}}), notes


def _direct(cell: Cell, view: IndexView, newest: Resolution) -> Iterator[str]:
    """The dependencies of the user's own code. With none, those of what is pinned, and what `with` gives a floor."""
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
        yield from (name for name, need in request.parsed if any(test.operator[0] in ">~" for test in need.specifier))


def _lowest(
    view: IndexView, names: list[str], hold: list[str], newest: dict[str, str], resolver: Resolver, builder: Builder
) -> tuple[dict[str, str], list[str]]:
    """Each round builds the source that the last one chose, and rules out what does not build."""
    target = view.target
    notes: list[str] = []
    # Compiling each old release for a Python that it never knew would take hours, and seldom succeeds.
    unbuilt = [
        f"{name}!={release.version}"
        for name in names
        for release in view.releases(name)
        if target.lacks_wheel(release.files) and Version(release.version) < Version(newest.get(name, "0"))
    ]
    while True:
        try:
            choices = resolver.uv.solve(view, hold=[*hold, *unbuilt], lowest=True)
        except NoSolution as failure:
            message = f"no oldest release of {', '.join(names)} installs on {target}: {failure}"
            raise Unavailable(message, blamed={*names, *failure.blamed}) from None
        chosen = [choices[name].artifact for name in names]
        source = next((a for a in chosen if not a.file.is_wheel and (a.name, a.version) not in view.built), None)
        if not source:
            return {artifact.name: artifact.version for artifact in chosen}, notes
        try:
            built = resolver.build(source, view, builder)
            view = replace(view, built={**view.built, (source.name, source.version): built})
        except Unavailable:
            hold = [*hold, f"{source.name}!={source.version}"]
            notes.append(f"{source.name} {source.version} is older, and does not build on {target}.")
