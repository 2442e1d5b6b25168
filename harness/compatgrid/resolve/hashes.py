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
from compatgrid.model.releases import File
from compatgrid.model.target import Target
from compatgrid.project.pinned_versions import read_pin_hashes
from compatgrid.resolve.wheel_requirements import applies

_IN_FRAGMENT = re.compile(r"(?:^|&)(md5|sha1|sha224|sha256|sha384|sha512)=([^&]*)")


def hashes_for(cell: Cell, target: Target) -> dict[str, tuple[ListedHashes, ...]]:
    """By package, the hashes in the cell's requirements files and locks.

    An axis that gives a path or an address replaces what those say. So does any axis where they give an address.
    """
    axes = {package_of(axis): value for axis, value in cell.packages.items()}
    from_axes = {name for name, value in axes.items() if kind_of(value) in DIRECT}
    from_with = {canonicalize_name(need.name) for need in map(Requirement, cell.settings.requirements) if need.url}
    try:
        pinned = [listed for name in cell.settings.pins_from for listed in read_pin_hashes(cell.scenario.root / name)]
    except ValueError as error:
        raise HarnessError(f"pins_from: {error}") from None
    found: dict[str, tuple[ListedHashes, ...]] = {}
    for entries, replaced in ((cell.settings.hashes, from_axes), (pinned, from_axes | from_with)):
        for listed in entries:
            need = Requirement(listed.requirement)
            name = canonicalize_name(need.name)
            if applies(need, target) and name not in replaced and not (need.url and name in axes):
                found[name] = (*found.get(name, ()), listed)
    return found


def split_hash(name: str, url: str) -> tuple[str, list[ListedHashes]]:
    """A file's address without its fragment, and the hashes that the fragment gives, as in `#sha256=...`."""
    address, _, fragment = url.partition("#")
    digests = [f"{algorithm}:{value.lower()}" for algorithm, value in _IN_FRAGMENT.findall(fragment)]
    return address, [ListedHashes(name, (digest,), "its address") for digest in digests]


def best_file(files: Sequence[File], version: str, entries: Iterable[ListedHashes], target: Target) -> File | None:
    """The file that pip would take: the best of those that are listed, or else the best, which is then refused."""
    allowed = list(files)
    for listed in entries:
        if listed.covers(version) and _is_binding(listed, target):
            allowed = [file for file in allowed if f"sha256:{file.sha256}" in listed.digests]
    return target.best(allowed) or target.best(files)


def check_release(artifact: Artifact, entries: Iterable[ListedHashes], target: Target, index: Index) -> list[str]:
    """Raises HarnessError unless its file has a listed hash. Returns a note for a file that a lock does not cover."""
    notes, file = [], artifact.file
    for listed in entries:
        if not listed.covers(artifact.version):
            continue
        if file.filename not in listed.filenames and not _is_binding(listed, target):
            notes.append(f"{listed.source} has no wheel for {target}, and so no hash of {file.filename} to check.")
        elif f"sha256:{file.sha256}" not in listed.digests:
            # A download is checked against the index's SHA-256, so only another algorithm needs the file itself.
            needs_file = any(not digest.startswith("sha256:") for digest in listed.digests)
            if not (needs_file and _matches(local_path(file.url) or index.download(file).path, listed)):
                raise _mismatch(file.filename, str(file.sha256), listed)
    return notes


def check_local_file(name: str, path: Path | None, entries: Iterable[ListedHashes]) -> None:
    """The same for a file of this host. A folder, or a repository, for which `path` is None, can match no hash."""
    for listed in entries:
        if path is None or path.is_dir():
            raise HarnessError(
                f"{listed.source} gives a hash for {name}, but a folder or a repository has none; remove that hash"
            )
        if path.is_file() and not _matches(path, listed):
            raise _mismatch(path.name, _digest(path, "sha256"), listed)


def _is_binding(listed: ListedHashes, target: Target) -> bool:
    """Whether every file must be one of those listed. A lock that was made for other Pythons cannot ask that."""
    wheels = [File(name, "", None, None, None, None, False) for name in listed.filenames if name.endswith(".whl")]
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
