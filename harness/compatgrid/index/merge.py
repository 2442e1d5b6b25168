"""One project's releases on several indexes, merged as pip merges them."""

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from compatgrid.model.releases import File, Release


@dataclass(frozen=True, kw_only=True)
class Merged:
    releases: tuple[Release, ...]
    undated: tuple[str, ...] = ()  # versions that only an index without upload dates has
    borrowed_dates: frozenset[str] = frozenset()  # files that took the date of their release on another index
    disputed: frozenset[str] = frozenset()  # files that two indexes have under one name, with different digests
    hidden_from_uv: frozenset[str] = frozenset()  # files that the first index with this project lacks


def merge(pages: Sequence[tuple[Release, ...]]) -> Merged:
    """Merges one project's pages, which are in uv's order, with the main index last."""
    with_releases = [page for page in pages if page]
    if not with_releases:
        return Merged(releases=())
    if len(with_releases) == 1:
        return Merged(releases=with_releases[0])

    by_version = _group_by_version(pages)
    releases = []
    borrowed_dates: set[str] = set()
    disputed: set[str] = set()
    for version, copies in sorted(by_version.items()):
        public_copies = by_version.get(Version(version.public), [])  # 2.0+cpu is a build of 2.0
        released = _first_date(copies) or _first_date(public_copies)
        chosen, differing = _choose_files(copies)
        disputed |= differing
        files = []
        for file in chosen:
            if not file.uploaded:
                file = file._replace(uploaded=released)
                if released:
                    borrowed_dates.add(file.filename)
            files.append(file)
        is_yanked = all(copy.yanked for copy in copies)
        releases.append(Release(copies[0].version, released, is_yanked, tuple(files)))

    return Merged(
        releases=tuple(releases),
        undated=tuple(release.version for release in releases if not release.released and not release.yanked),
        borrowed_dates=frozenset(borrowed_dates),
        disputed=frozenset(disputed),
        hidden_from_uv=_filenames(releases) - _filenames(with_releases[0]),
    )


def _group_by_version(pages: Sequence[tuple[Release, ...]]) -> dict[Version, list[Release]]:
    """Returns each release's copies in pip's order of preference: the last extra index first, and the main one last."""
    *extras, main = pages
    by_version: dict[Version, list[Release]] = {}
    for page in [*reversed(extras), main]:
        for release in page:
            by_version.setdefault(Version(release.version), []).append(release)
    return by_version


def _first_date(copies: Sequence[Release]) -> str | None:
    return min((copy.released for copy in copies if copy.released), default=None)


def _choose_files(copies: Sequence[Release]) -> tuple[list[File], set[str]]:
    """Returns one file of each name, and the names whose copies have different digests.

    The first copy that is not yanked is taken. If it has no upload date, it gets that of another.
    """
    candidates: list[File] = []
    for copy in copies:
        candidates += copy.files
    candidates.sort(key=lambda file: file.yanked)

    chosen: dict[str, File] = {}
    differing = set()
    for file in candidates:
        taken = chosen.get(file.filename, file)
        if taken.sha256 and file.sha256 and taken.sha256 != file.sha256:
            differing.add(file.filename)
        chosen[file.filename] = taken._replace(uploaded=taken.uploaded or file.uploaded)
    return list(chosen.values()), differing


def _filenames(releases: Sequence[Release]) -> frozenset[str]:
    names: set[str] = set()
    for release in releases:
        names.update(file.filename for file in release.files)
    return frozenset(names)
