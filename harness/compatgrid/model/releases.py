"""A release on an index, and its files."""

from typing import NamedTuple


class File(NamedTuple):
    filename: str
    url: str
    sha256: str | None
    size: int | None
    uploaded: str | None  # UTC, to the second: 2022-08-10T07:00:00Z
    requires_python: str | None
    yanked: bool
    metadata_sha256: str | None = None  # of the `.metadata` file beside it

    @property
    def is_wheel(self) -> bool:
        return self.filename.endswith(".whl")


def unlisted_file(filename: str, url: str = "", sha256: str | None = None) -> File:
    """Describes a file that no index lists, such as a wheel that was built here."""
    return File(filename, url, sha256, size=None, uploaded=None, requires_python=None, yanked=False)


class Release(NamedTuple):
    version: str
    released: str | None
    yanked: bool
    files: tuple[File, ...] = ()  # those that could serve on Linux
