"""Holds the files that a cell installs to the hashes that the user has listed."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from compatgrid.base.errors import HarnessError
from compatgrid.index.client import Index
from compatgrid.index.http import local_path
from compatgrid.model.axes import DIRECT, kind_of, package_of
from compatgrid.model.cell import Cell
from compatgrid.model.listed_hashes import ListedHashes
from compatgrid.model.lock import Artifact
from compatgrid.model.releases import File, unlisted_file
from compatgrid.model.settings import name_in
from compatgrid.model.target import Target
from compatgrid.project.pinned_versions import read_pin_hashes
from compatgrid.resolve.wheel_requirements import applies

_IN_FRAGMENT = re.compile(r"(?:^|&)(md5|sha1|sha224|sha256|sha384|sha512)=([^&]*)")


def hashes_for(cell: Cell, target: Target) -> dict[str, tuple[ListedHashes, ...]]:
    """Returns the hashes in the cell's requirements files and locks, by package.

    A package has none if the cell takes it from somewhere else than the file that lists them does.
    """
    axes = {package_of(axis): value for axis, value in cell.packages.items()}
    direct_on_axes = {name for name, value in axes.items() if kind_of(value) in DIRECT}
    in_with = [Requirement(text) for text in cell.settings.requirements]
    direct_in_with = {canonicalize_name(need.name) for need in in_with if need.url}

    entries = [listed for listed in cell.settings.hashes if _package_of(listed) not in direct_on_axes]
    for listed in _hashes_of_pins_from(cell):
        if _package_of(listed) not in direct_on_axes | direct_in_with:
            entries.append(listed)

    by_package: dict[str, list[ListedHashes]] = {}
    for listed in entries:
        need = Requirement(listed.requirement)
        name = canonicalize_name(need.name)
        axis_replaces_address = need.url and name in axes
        if applies(need, target) and not axis_replaces_address:
            by_package.setdefault(name, []).append(listed)
    return {name: tuple(found) for name, found in by_package.items()}


def _hashes_of_pins_from(cell: Cell) -> list[ListedHashes]:
    entries = []
    try:
        for filename in cell.settings.pins_from:
            entries += read_pin_hashes(cell.scenario.root / filename)
    except ValueError as error:
        raise HarnessError(f"pins_from: {error}") from None
    return entries


def _package_of(listed: ListedHashes) -> str:
    return name_in(listed.requirement)


def split_hash(name: str, url: str) -> tuple[str, list[ListedHashes]]:
    """Returns a file's address without its fragment, and the hashes that the fragment gives, as in `#sha256=...`."""
    address, _, fragment = url.partition("#")
    digests = [f"{algorithm}:{value.lower()}" for algorithm, value in _IN_FRAGMENT.findall(fragment)]
    return address, [ListedHashes(name, (digest,), "its address") for digest in digests]


def best_file(files: Sequence[File], version: str, entries: Iterable[ListedHashes], target: Target) -> File | None:
    """Returns the file that pip would take: the best that has a listed hash, or else the best, to be refused later."""
    allowed = list(files)
    for listed in entries:
        if listed.covers(version) and _is_binding(listed, target):
            allowed = [file for file in allowed if f"sha256:{file.sha256}" in listed.digests]
    return target.best(allowed) or target.best(files)


def check_release(artifact: Artifact, entries: Iterable[ListedHashes], target: Target, index: Index) -> list[str]:
    """Raises HarnessError unless its file has a listed hash. Returns a note for a file that a lock does not cover."""
    file = artifact.file
    notes = []
    for listed in entries:
        if not listed.covers(artifact.version):
            continue
        if file.filename not in listed.filenames and not _is_binding(listed, target):
            notes.append(f"{listed.source} has no wheel for {target}, and so no hash of {file.filename} to check.")
        elif not _has_listed_hash(file, listed, index):
            raise _mismatch(file.filename, str(file.sha256), listed)
    return notes


def _has_listed_hash(file: File, listed: ListedHashes, index: Index) -> bool:
    # A download is checked against the index's SHA-256, so only another algorithm needs the file itself.
    if f"sha256:{file.sha256}" in listed.digests:
        return True
    if all(digest.startswith("sha256:") for digest in listed.digests):
        return False
    path = local_path(file.url) or index.download(file).path
    return _matches(path, listed)


def check_local_file(name: str, path: Path | None, entries: Iterable[ListedHashes]) -> None:
    """Raises HarnessError unless a file of this host has a listed hash. `path` is None for a repository."""
    for listed in entries:
        if path is None or path.is_dir():
            raise HarnessError(
                f"{listed.source} gives a hash for {name}, but a folder or a repository has none; remove that hash"
            )
        if path.is_file() and not _matches(path, listed):
            raise _mismatch(path.name, _digest(path, "sha256"), listed)


def _is_binding(listed: ListedHashes, target: Target) -> bool:
    """Whether every file must be one of those listed. A lock that was made for other Pythons cannot ask that."""
    wheels = [unlisted_file(name) for name in listed.filenames if name.endswith(".whl")]
    return not wheels or bool(target.best(wheels))


def _matches(path: Path, listed: ListedHashes) -> bool:
    algorithms = {digest.partition(":")[0] for digest in listed.digests} & hashlib.algorithms_guaranteed
    return any(f"{algorithm}:{_digest(path, algorithm)}" in listed.digests for algorithm in algorithms)


def _digest(path: Path, algorithm: str) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, algorithm).hexdigest()


def _mismatch(filename: str, sha256: str, listed: ListedHashes) -> HarnessError:
    return HarnessError(
        f"{filename} does not match the hash that {listed.source} gives, and was not installed. It has"
        f" sha256:{sha256}; find out why the file differs before you change the hash"
    )
