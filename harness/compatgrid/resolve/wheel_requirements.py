"""The requirements in a wheel's metadata."""

import re
from collections.abc import Collection, Iterable

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from compatgrid.index.metadata import read_headers
from compatgrid.model.axes import read_requirement
from compatgrid.model.target import Target

_REQUIRES = re.compile(rb"^Requires-Dist:(.*)\n?", re.MULTILINE | re.IGNORECASE)
_REQUIRED_NAME = re.compile(rb"^Requires-Dist:\s*([\w.-]+)", re.MULTILINE | re.IGNORECASE)
_RESOLVING = re.compile(rb"^(?:Name|Version|Requires|Provides).*(?:\n[ \t].*)*", re.MULTILINE | re.IGNORECASE)


def declared_requirements(metadata: bytes) -> list[Requirement]:
    """Returns every requirement that can be read, whatever its marker says."""
    needs = []
    for line in read_headers(metadata).get_all("Requires-Dist", []):
        if need := read_requirement(str(line)):
            needs.append(need)
    return needs


def required_names(metadata: bytes) -> set[str]:
    """Returns the names in `declared_requirements`, without the cost of parsing their bounds and markers."""
    return {canonicalize_name(name.decode()) for name in _REQUIRED_NAME.findall(resolving_fields(metadata))}


def requirements_of(metadata: bytes, target: Target, extras: Iterable[str] = ()) -> list[Requirement]:
    """Returns the requirements that apply there. An extra may include another, as `all = ["name[fast]"]` does."""
    own_name = canonicalize_name(str(read_headers(metadata).get("Name", "")))
    needs = declared_requirements(metadata)
    wanted_extras = {"", *extras}
    while True:
        on_others = []
        included_extras: set[str] = set()
        for need in needs:
            if not applies(need, target, wanted_extras):
                continue
            if canonicalize_name(need.name) == own_name:
                included_extras |= need.extras
            else:
                on_others.append(need)
        if included_extras <= wanted_extras:
            return on_others
        wanted_extras |= included_extras


def extras_of(metadata: bytes) -> set[str]:
    """Returns the normalised names of the extras that a wheel has."""
    headers = read_headers(metadata)
    needs = " ".join(map(str, headers.get_all("Requires-Dist", [])))
    # Old metadata names its extras only in markers.
    extras = [*headers.get_all("Provides-Extra", []), *re.findall(r"extra\s*==\s*['\"](.+?)['\"]", needs)]
    return {canonicalize_name(str(extra)) for extra in extras}


def resolving_fields(metadata: bytes) -> bytes:
    """Returns the lines of the metadata that a resolution can depend on."""
    return b"\n".join(_RESOLVING.findall(metadata.partition(b"\n\n")[0]))


def applies(need: Requirement, target: Target, extras: Iterable[str] = ("",)) -> bool:
    """Whether the requirement's marker holds on the target, with any of these extras."""
    try:
        return any(not need.marker or need.marker.evaluate(target.markers | {"extra": extra}) for extra in extras)
    except ValueError:  # a marker that compares what has no order
        return False


def without_bounds(metadata: bytes, names: Collection[str], absent: Collection[str]) -> bytes:
    """Rewrites the metadata to allow any release of these packages, and not to require those that are `absent`."""
    if not names:
        return metadata

    def rewrite(line: re.Match[bytes]) -> bytes:
        need = read_requirement(line[1].decode(errors="replace").strip())
        if not need or canonicalize_name(need.name) not in names:
            return line[0]
        if canonicalize_name(need.name) in absent:
            return b""
        need.specifier = SpecifierSet()
        need.url = None
        return f"Requires-Dist: {need}\n".encode()

    return _REQUIRES.sub(rewrite, metadata)
