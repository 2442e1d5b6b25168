"""The requirements in a wheel's metadata."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from compatgrid.index.metadata import read_headers
from compatgrid.model.axes import read_requirement
from compatgrid.model.target import Target

_REQUIRES = re.compile(rb"^Requires-Dist:(.*)\n?", re.MULTILINE | re.IGNORECASE)
_RESOLVING = re.compile(rb"^(?:Name|Version|Requires|Provides).*(?:\n[ \t].*)*", re.MULTILINE | re.IGNORECASE)


def requirements_of(metadata: bytes, target: Target, extras: Iterable[str] = ()) -> list[Requirement]:
    """Those that apply there. An extra may include another, as `all = ["name[fast]"]` does."""
    headers = read_headers(metadata)
    own = canonicalize_name(str(headers.get("Name", "")))
    needs = list(filter(None, (read_requirement(str(line)) for line in headers.get_all("Requires-Dist", []))))
    wanted = {"", *extras}
    while True:
        found = [need for need in needs if applies(need, target, wanted)]
        included = {extra for need in found if canonicalize_name(need.name) == own for extra in need.extras}
        if included <= wanted:
            return [need for need in found if canonicalize_name(need.name) != own]
        wanted |= included


def extras_of(metadata: bytes) -> set[str]:
    headers = read_headers(metadata)
    needs = " ".join(map(str, headers.get_all("Requires-Dist", [])))
    # Old metadata names its extras only in markers.
    extras = [*headers.get_all("Provides-Extra", []), *re.findall(r"extra\s*==\s*['\"](.+?)['\"]", needs)]
    return {canonicalize_name(str(extra)) for extra in extras}


def resolving_fields(metadata: bytes) -> bytes:
    """All of it that a resolution can depend on."""
    return b"\n".join(_RESOLVING.findall(metadata.partition(b"\n\n")[0]))


def applies(need: Requirement, target: Target, extras: Iterable[str] = ("",)) -> bool:
    with suppress(ValueError):  # a marker that compares what has no order
        return any(not need.marker or need.marker.evaluate(target.markers | {"extra": extra}) for extra in extras)
    return False


def without_bounds(metadata: bytes, names: Collection[str], absent: Collection[str]) -> bytes:
    """With any release of these packages allowed, and none required of those among them that are to be `absent`."""

    def rewrite(line: re.Match[bytes]) -> bytes:
        need = read_requirement(line[1].decode(errors="replace").strip())
        if not need or (name := canonicalize_name(need.name)) not in names:
            return line[0]
        need.specifier, need.url = SpecifierSet(), None
        return b"" if name in absent else f"Requires-Dist: {need}\n".encode()

    return _REQUIRES.sub(rewrite, metadata) if names else metadata
