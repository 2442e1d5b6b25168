"""What an environment installs, and which of that becomes an axis."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.base.errors import HarnessError
from compatgrid.commands.init.ends import Releases, widest_value
from compatgrid.model.axes import read_requirement
from compatgrid.model.releases import Release
from compatgrid.model.settings import FILE_OPTION, check_requirement
from compatgrid.model.target import Target
from compatgrid.project.package import Package
from compatgrid.project.requirement_files import read_line
from compatgrid.project.requirement_places import GIT_REPOSITORY, split_marker
from compatgrid.resolve.wheel_requirements import applies

# A forge's archive of a branch is followed as the branch itself.
ARCHIVE = re.compile(r"(https://.+?)/(?:archive(?:/refs/(?:heads|tags))?|tarball|zipball)/([^#]+?)(?:\.tar\.gz|\.zip)?")
NAMED_ADDRESS = re.compile(r"(?:-e\s*)?(?:(?P<name>[^@:]+?)\s*@\s*)?(?P<address>.*?)(?:#egg=(?P<egg>.*))?")


def as_setting(line: str, package: Package, names: Collection[str]) -> list[str]:
    """A line of `deps` as values of `with`. `names` are packages that a bare address may hold. Raises ValueError."""
    included = FILE_OPTION.fullmatch(line)
    if included:
        read_line(line, package.root, package.root)  # which refuses a file that a cell could not use
        option = "-r" if included["option"] in ("-r", "--requirement") else "-c"
        return [f"{option} {included['name'].removeprefix('./')}"]
    repository = _as_repository(line, names)
    if repository:
        return [repository]
    return [found.requirement for found in read_line(line, package.root, package.root)]


def _as_repository(line: str, names: Collection[str]) -> str | None:
    """`NAME @ git+ADDRESS`, if the line names a repository or an archive of one."""
    unmarked, marker = split_marker(line)
    parts = NAMED_ADDRESS.fullmatch(unmarked)
    assert parts  # any line is an address
    address = parts["address"]
    archive = ARCHIVE.fullmatch(address)
    if archive:
        address = f"git+{archive[1]}@{archive[2]}"
    repository = GIT_REPOSITORY.fullmatch(address)
    if not repository:
        return None
    name = parts["name"] or parts["egg"]
    if not name:
        similar = get_close_matches(repository["name"].lower(), sorted(names), n=1, cutoff=0.9)
        without_language = re.sub(r"^python-|[-.](py|python)$", "", repository["name"].lower())  # as of redis-py
        if without_language in names:
            similar.append(without_language)
        name = similar[0] if similar else repository["name"]
    return check_requirement(f"{name} @ {address} {marker}".strip())


def names_in(lines: Iterable[str]) -> set[str]:
    return {canonicalize_name(need.name) for need in requirements_in(lines)}


def requirements_in(lines: Iterable[str]) -> list[Requirement]:
    """Returns those of the lines that are requirements, and no options."""
    needs = [read_requirement(line) for line in lines]
    return [need for need in needs if need]


def wanted_versions(requirements: Iterable[Requirement], target: Target) -> dict[str, str]:
    """For each package, its address or all its bounds on this Python."""
    bounds: dict[str, SpecifierSet] = {}
    addresses = {}
    for need in requirements:
        if not applies(need, target):
            continue
        name = canonicalize_name(need.name)
        bounds[name] = need.specifier & bounds.get(name, "")
        if need.url:
            addresses[name] = need.url
    return {name: str(specifier) for name, specifier in bounds.items()} | addresses


class WantedVersions(NamedTuple):
    """What one environment asks for."""

    target: Target
    versions: Mapping[str, str]  # each package's address or bounds

    @property
    def follows_a_repository(self) -> bool:
        return any(text.startswith("git+") for text in self.versions.values())


def axis_values(wanted: Sequence[WantedVersions], releases: Releases) -> list[dict[str, str]]:
    """For each environment, a value for each package whose version is not the same in all of them."""
    names: list[str] = []
    for _, versions in wanted:
        names += versions
    axes: list[dict[str, str]] = [{} for _ in wanted]
    for name in dict.fromkeys(names):
        if len({versions.get(name) for _, versions in wanted}) == 1:
            continue
        # No bound is `latest` only beside a bound on the same Python. Elsewhere the resolver may choose, as in tox.
        has_latest = _is_both_capped_and_open(name, wanted)
        for own_axes, (target, versions) in zip(axes, wanted, strict=True):
            if name not in versions:
                continue
            if has_latest or _is_capped(versions[name]):
                value = _value(name, versions[name], target, releases)
                if value:
                    own_axes[name] = value
    return axes


def _is_both_capped_and_open(name: str, wanted: Sequence[WantedVersions]) -> bool:
    """Whether some Python has one environment that caps the package, and another that does not."""
    capped = set()
    uncapped = set()
    for target, versions in wanted:
        if name not in versions:
            continue
        if _is_capped(versions[name]):
            capped.add(target)
        else:
            uncapped.add(target)
    return bool(capped & uncapped)


def _is_capped(text: str) -> bool:
    """Whether the text is an address, or bounds that keep out future releases."""
    return bool(re.search(r"<|==|~=|/", text))


def _value(name: str, text: str, target: Target, releases: Releases) -> str | None:
    """The value of an axis that pip would take for these bounds. None if there is none, or if it cannot be told."""
    if "/" in text:
        return text
    exact = re.fullmatch(r"==([^,=]+)", text)
    if exact:
        return exact[1]
    try:
        known = [release for release in releases(name) if not release.yanked]
    except HarnessError:
        return None
    return _floating_value(SpecifierSet(text), known, target)


def _floating_value(allowed: SpecifierSet, known: Sequence[Release], target: Target) -> str | None:
    """A value that follows new releases within the bounds, or the newest allowed release if none can."""
    within = list(allowed.filter(release.version for release in known))
    if not within:
        return None
    installable = [release for release in known if release.version in within and target.best(release.files)]
    if not installable:
        return within[-1]
    newest = installable[-1].version
    parsed = Version(newest)
    if parsed.is_prerelease:
        return newest
    final = [release for release in known if not Version(release.version).is_prerelease]
    value = widest_value(newest, allowed, final)
    # Where the bounds allow one minor series alone, that is what their author meant.
    minor_series = {Version(release.version).release[:2] for release in final if release.version in within}
    if value.endswith("*") and len(minor_series) == 1:
        return f"{parsed.major}.{parsed.minor}.*"
    return value
