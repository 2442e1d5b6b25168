"""Reads the hashes in a lock of uv, Poetry or PDM, or in a pylock.toml."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

from compatgrid.model.axes import read_requirement
from compatgrid.model.listed_hashes import ListedHashes


def hashes_in_lock(lock: Mapping[str, Any], packages: Sequence[Mapping[str, Any]], source: str) -> list[ListedHashes]:
    """One entry for each release, though a lock may list a release once for each of its indexes."""
    by_release: dict[str, list[Mapping[str, Any]]] = {}
    for package in packages:
        if "version" in package:
            files = by_release.setdefault(f"{package['name']}=={package['version']}", [])
            files += _files_of(package, lock)
    found = []
    for release, files in by_release.items():
        digests = tuple(digest for file in files for digest in _digests_of(file))
        names = tuple(filter(None, map(_name_of, files)))
        if digests and read_requirement(release):
            found.append(ListedHashes(release, digests, source, names))
    return found


def _files_of(package: Mapping[str, Any], lock: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    files = [*package.get("wheels", ()), *package.get("files", ())]
    files += [package[kind] for kind in ("sdist", "archive") if kind in package]
    # Older locks of Poetry and PDM list the files apart.
    apart = lock.get("metadata", {}).get("files", {})
    files += apart.get(package["name"], ())
    files += apart.get(f"{package['name']} {package['version']}", ())
    return [file for file in files if "hash" in file or "hashes" in file]


def _digests_of(file: Mapping[str, Any]) -> Iterator[str]:
    if "hash" in file:
        yield file["hash"].lower()
    for algorithm, value in file.get("hashes", {}).items():
        yield f"{algorithm}:{value}".lower()


def _name_of(file: Mapping[str, Any]) -> str:
    place = file.get("name") or file.get("file") or file.get("path") or unquote(urlsplit(file.get("url", "")).path)
    return str(place).rpartition("/")[2]
