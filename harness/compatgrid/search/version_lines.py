"""Lines of releases that lead away from one version, and the places in them to try first."""

from collections.abc import Sequence

from packaging.version import Version


def newer(versions: Sequence[str], than: str) -> list[str]:
    """Returns the newer of these sorted versions, the nearest first."""
    return [version for version in versions if Version(version) > Version(than)]


def older(versions: Sequence[str], than: str) -> list[str]:
    """Returns the older of these sorted versions, the nearest first."""
    return [version for version in reversed(versions) if Version(version) < Version(than)]


def towards(versions: Sequence[str], start: str, end: str) -> list[str]:
    """Returns the versions after `start` on the way to `end`, and then `end` itself."""
    low, high = sorted([Version(start), Version(end)])
    between = [version for version in versions if low < Version(version) < high]
    if Version(end) < Version(start):
        between.reverse()
    return [*between, end]


def leaps(line: Sequence[str], start: str) -> list[int]:
    """Returns places ever further along the line: the next minor version, then the 2nd, 4th, 8th and so on."""
    first_places: dict[tuple[int, int], int] = {}
    for place, version in enumerate(line):
        first_places.setdefault(minor_of(version), place)
    first_places.pop(minor_of(start), None)
    places = list(first_places.values())
    if not places:
        return [len(line) - 1] if line else []
    chosen = [places[2**power - 1] for power in range(len(places).bit_length())]
    return list(dict.fromkeys([*chosen, places[-1]]))


def minor_of(version: str) -> tuple[int, int]:
    return Version(version).major, Version(version).minor
