"""What builds a source tree: its build back end, and the day as of which its tools are resolved."""

import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from compatgrid.base.errors import BuildFailed, HarnessError
from compatgrid.model.lock import Artifact, Runtime
from compatgrid.model.target import Target
from compatgrid.resolve.pins import end_of
from compatgrid.resolve.request import Builder, Request, Resolution
from compatgrid.resolve.resolver import Resolver

UNRELEASED = "9999-12-31"  # the day of a path or a git ref
PEP_517 = "2019-02-06"  # by then pip and setuptools built this way


@dataclass(frozen=True, kw_only=True)
class BuildSystem:
    """The defaults are what pip takes for a project that does not say."""

    requires: tuple[str, ...] = ("setuptools>=40.8.0", "wheel")
    backend: str = "setuptools.build_meta:__legacy__"
    backend_path: tuple[str, ...] = ()


def read_build_system(project: Path) -> BuildSystem:
    if not (project / "pyproject.toml").is_file():
        if not (project / "setup.py").is_file():
            raise BuildFailed("it has neither pyproject.toml nor setup.py")
        return BuildSystem()
    try:
        table = tomllib.loads((project / "pyproject.toml").read_text("utf-8")).get("build-system", {})
    except ValueError as error:
        raise BuildFailed(f"its pyproject.toml cannot be read: {error}") from None
    return BuildSystem(
        requires=tuple(table.get("requires", () if "build-backend" in table else BuildSystem.requires)),
        backend=table.get("build-backend", BuildSystem.backend),
        backend_path=tuple(table.get("backend-path", ())),
    )


def first_day(runtime: Runtime) -> str:
    """Tools that are older than this may never have been tried on that Python."""
    minor = int(runtime.minor.split(".")[1])
    return f"{2011 + minor}-10-01" if minor >= 8 else PEP_517


def tool_days(title: str, released: str | None, runtime: Runtime, request: Request) -> Iterator[tuple[str | None, str]]:
    """The cut-offs to try, each with a note if pip would not have had those tools.

    Older tools are never a fall-back. Newer ones are, only where nobody could have tried this build on that day.
    """
    cutoff = request.cutoff
    note = ""
    if request.build_as_of == "release" and released != UNRELEASED:
        if not released:
            raise HarnessError(f"the index gives no upload date for {title}, which `build_as_of: release` needs")
        cutoff = end_of(released)
        note = f"The build tools of {title} are those of its release day, {released[:10]} (build_as_of: release)."
    yield cutoff, note

    if not cutoff:
        return
    first = first_day(runtime)
    released = released or ""
    if cutoff < released:
        what = "its source"
    elif cutoff < first:
        what = "PEP 517 in pip" if first == PEP_517 else f"Python {runtime.minor}"
    else:
        return
    day = released
    if cutoff < first:
        day = max(day, f"{first[:4]}-12-31")
    later = end_of(day)
    note = f"{title} does not build with the tools of {cutoff[:10]}, which predate {what},"
    yield later, f"{note} so its build tools are those of {later[:10] if later else 'today'}."


def resolve_tools(
    resolver: Resolver, name: str, requires: Iterable[str], base: Request, target: Target, builder: Builder
) -> Resolution:
    """The tools for one package. A constraint joins the requirements once something needs its package."""
    wanted = _applicable(requires, target)
    waiting = _applicable(base.build_constraints.get(name, ()), target)
    needed: set[str] = {canonicalize_name(requirement.name) for requirement in wanted}
    while True:
        wanted += [constraint for constraint in waiting if canonicalize_name(constraint.name) in needed]
        waiting = [constraint for constraint in waiting if constraint not in wanted]
        request = replace(base, requirements=tuple(sorted(set(map(str, wanted)))))
        resolution = resolver.resolve(request, target, builder)
        needed = {package.name for package in resolution.packages}
        if not any(canonicalize_name(constraint.name) in needed for constraint in waiting):
            return resolution


def tool_versions(name: str, tools: Iterable[Artifact]) -> dict[str, dict[str, str]]:
    """By the package that they build, since a tool may be source too."""
    versions: dict[str, dict[str, str]] = {}
    for tool in tools:
        versions |= {built: dict(inner) for built, inner in tool.build_tools.items()}
        versions.setdefault(name, {})[tool.name] = tool.version
    return versions


def _applicable(texts: Iterable[str], target: Target) -> list[Requirement]:
    try:
        wanted = [r for r in map(Requirement, texts) if r.marker is None or r.marker.evaluate(target.markers)]
    except (InvalidRequirement, TypeError) as error:
        raise BuildFailed(f"a build requirement is not valid: {error}") from None
    for requirement in wanted:
        if requirement.url:
            raise HarnessError(
                "a build requirement is given by URL, which is not supported; use a wheel of this package"
            )
        requirement.marker = None
    return wanted
