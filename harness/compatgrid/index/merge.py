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
    """The pages are in uv's order, with the main index last. Of files with one name, pip takes the last extra's."""
    by_preference = [*reversed(pages[:-1]), *pages[-1:]]
    pages = [page for page in pages if page]
    if len(pages) < 2:
        return Merged(releases=pages[0] if pages else ())
    by_version: dict[Version, list[Release]] = {}
    for page in by_preference:
        for release in page:
            by_version.setdefault(Version(release.version), []).append(release)
    dates = {v: min(filter(None, (r.released for r in found)), default=None) for v, found in by_version.items()}
    releases, borrowed, disputed = [], set(), set()
    for version, found in sorted(by_version.items()):
        released = dates[version] or dates.get(Version(version.public))  # 2.0+cpu is a build of 2.0
        files: dict[str, File] = {}
        for file in sorted((file for release in found for file in release.files), key=lambda file: file.yanked):
            taken = files.setdefault(file.filename, file)
            if taken.sha256 and file.sha256 and taken.sha256 != file.sha256:
                disputed.add(file.filename)
            files[file.filename] = taken._replace(uploaded=taken.uploaded or file.uploaded)
        borrowed |= {name for name, file in files.items() if released and not file.uploaded}
        dated = tuple(file._replace(uploaded=file.uploaded or released) for file in files.values())
        releases.append(Release(found[0].version, released, all(release.yanked for release in found), dated))
    first = {file.filename for release in pages[0] for file in release.files}
    return Merged(
        releases=tuple(releases),
        undated=tuple(release.version for release in releases if not release.released and not release.yanked),
        borrowed_dates=frozenset(borrowed),
        disputed=frozenset(disputed),
        hidden_from_uv=frozenset(file.filename for release in releases for file in release.files) - first,
    )
