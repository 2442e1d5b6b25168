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


class Release(NamedTuple):
    version: str
    released: str | None
    yanked: bool
    files: tuple[File, ...] = ()  # those that could serve on Linux
