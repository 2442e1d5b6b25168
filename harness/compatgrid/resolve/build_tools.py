"""What builds a source tree: its build back end, and the day as of which its tools are resolved."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from compatgrid.base.errors import BuildFailed, HarnessError
from compatgrid.model.lock import Artifact, Runtime
from compatgrid.model.target import Target
from compatgrid.project.file_contents import read_toml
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
    """Reads how the project in this folder is built. Raises BuildFailed if it cannot be built at all."""
    pyproject = project / "pyproject.toml"
    if not pyproject.is_file():
        if not (project / "setup.py").is_file():
            raise BuildFailed("it has neither pyproject.toml nor setup.py")
        return BuildSystem()
    try:
        table = read_toml(pyproject, "its pyproject.toml").get("build-system", {})
    except ValueError as error:
        raise BuildFailed(str(error)) from None
    default_requires = () if "build-backend" in table else BuildSystem.requires
    return BuildSystem(
        requires=tuple(table.get("requires", default_requires)),
        backend=table.get("build-backend", BuildSystem.backend),
        backend_path=tuple(table.get("backend-path", ())),
    )


def first_day(runtime: Runtime) -> str:
    """Returns the day before which build tools may never have been tried on this Python."""
    minor = int(runtime.minor.split(".")[1])
    if minor < 8:
        return PEP_517
    return f"{2011 + minor}-10-01"  # Python 3.8 came out in October 2019, and one more has each October


def tool_days(title: str, released: str | None, runtime: Runtime, request: Request) -> Iterator[tuple[str | None, str]]:
    """Yields the cut-offs to try, each with a note if pip would not have had those tools.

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
    """Resolves the tools for one package. A constraint joins the requirements once something needs its package."""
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
    """Returns the versions of the tools, by the package that they build, since a tool may be source too."""
    versions: dict[str, dict[str, str]] = {}
    for tool in tools:
        versions |= {built: dict(inner) for built, inner in tool.build_tools.items()}
        versions.setdefault(name, {})[tool.name] = tool.version
    return versions


def _applicable(texts: Iterable[str], target: Target) -> list[Requirement]:
    """Returns the build requirements whose markers hold on the target, without those markers."""
    try:
        parsed = [Requirement(text) for text in texts]
        wanted = [need for need in parsed if need.marker is None or need.marker.evaluate(target.markers)]
    except (InvalidRequirement, TypeError) as error:
        raise BuildFailed(f"a build requirement is not valid: {error}") from None
    for requirement in wanted:
        if requirement.url:
            raise HarnessError(
                "a build requirement is given by URL, which is not supported; use a wheel of this package"
            )
        requirement.marker = None
    return wanted
