"""What a tox environment installs, and which of that becomes an axis."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.base.errors import HarnessError
from compatgrid.commands.init.ends import Releases, widest_value
from compatgrid.model.axes import read_requirement
from compatgrid.model.settings import FILE_OPTION, check_requirement
from compatgrid.model.target import Target
from compatgrid.project.package import Package
from compatgrid.project.requirement_files import read_line
from compatgrid.resolve.wheel_requirements import applies

# A forge's archive of a branch is followed as the branch itself.
ARCHIVE = re.compile(r"(https://.+?)/(?:archive(?:/refs/(?:heads|tags))?|tarball|zipball)/([^#]+?)(?:\.tar\.gz|\.zip)?")


def as_setting(line: str, package: Package, names: Collection[str]) -> list[str]:
    """A line of `deps` as values of `with`. `names` are packages that a bare address may hold. Raises ValueError."""
    if included := FILE_OPTION.fullmatch(line):
        read_line(line, package.root, package.root)
        return [f"-{included['option'].lstrip('-')[0]} {included['name'].removeprefix('./')}"]
    name, address, egg = re.fullmatch(r"(?:-e\s*)?(?:([^@:]+?)\s*@\s*)?(.*?)(?:#egg=(.*))?", line).groups()  # type: ignore[union-attr]
    if archive := ARCHIVE.fullmatch(address):
        address = f"git+{archive[1]}@{archive[2]}"
    if repository := re.fullmatch(r"git\+.*?/([\w.-]+?)(\.git)?/?(@[^@]*)?", address):
        guess, *_ = [*get_close_matches(repository[1].lower(), sorted(names), 1, 0.9), repository[1]]
        return [check_requirement(f"{name or egg or guess} @ {address}")]
    return [found.requirement for found in read_line(line, package.root, package.root)]


def names_in(lines: Iterable[str]) -> set[str]:
    return {canonicalize_name(found.name) for found in map(read_requirement, lines) if found}


def wanted_versions(requirements: Iterable[Requirement], target: Target) -> dict[str, str]:
    """For each package, its address or all its bounds on this Python."""
    bounds: dict[str, SpecifierSet] = {}
    addresses = {}
    for need in (need for need in requirements if applies(need, target)):
        name = canonicalize_name(need.name)
        bounds[name] = need.specifier & bounds.get(name, "")
        if need.url:
            addresses[name] = need.url
    return {name: str(specifier) for name, specifier in bounds.items()} | addresses


def axis_values(wanted: Sequence[tuple[Target, Mapping[str, str]]], releases: Releases) -> list[dict[str, str]]:
    """For each environment, a value for each package whose version is not the same in all of them."""
    axes: list[dict[str, str]] = [{} for _ in wanted]
    for name in dict.fromkeys(name for _, versions in wanted for name in versions):
        given = [versions.get(name) for _, versions in wanted]
        if len(set(given)) == 1:
            continue
        # No bound is `latest` only beside a bound on the same Python. Elsewhere the resolver may choose, as in tox.
        varied = {target for (target, _), text in zip(wanted, given, strict=True) if text and _is_capped(text)}
        is_matrix = any(
            text is not None and not _is_capped(text) and t in varied
            for (t, _), text in zip(wanted, given, strict=True)
        )
        for own, (target, _), text in zip(axes, wanted, given, strict=True):
            if text is not None and (is_matrix or _is_capped(text)) and (value := _value(name, text, target, releases)):
                own[name] = value
    return axes


def _is_capped(text: str) -> bool:
    return bool(re.search(r"<|==|~=|/", text))


def _value(name: str, text: str, target: Target, releases: Releases) -> str | None:
    """The value of an axis that pip would take for these bounds. None if there is none, or if it cannot be told."""
    if "/" in text:
        return text
    if exact := re.fullmatch(r"==([^,=]+)", text):
        return exact[1]
    allowed = SpecifierSet(text)
    with suppress(HarnessError):
        known = [release for release in releases(name) if not release.yanked]
        final = [release for release in known if not Version(release.version).is_prerelease]
        inside = list(allowed.filter(release.version for release in known))
        fitting = [release.version for release in known if release.version in inside and target.best(release.files)]
        if not (newest := next(reversed(fitting or inside), None)) or not fitting or Version(newest).is_prerelease:
            return newest
        series = {Version(version).release[:2] for version in inside if not Version(version).is_prerelease}
        value = widest_value(newest, allowed, final)
        narrow = f"{Version(newest).major}.{Version(newest).minor}.*"
        return narrow if value.endswith("*") and len(series) == 1 else value
    return None
