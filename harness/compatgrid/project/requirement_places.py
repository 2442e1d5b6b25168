"""Finds the package's name for a requirement that is only a path or an address."""

import os
import re
from collections.abc import Iterator
from email import message_from_string
from pathlib import Path
from urllib.parse import unquote

from compatgrid.base.errors import UsageError
from compatgrid.project.file_contents import optional_ini, optional_setup_arguments, optional_text, optional_toml

ARCHIVE_SUFFIX = r"\.(?:whl|tar\.gz|zip)"
GIT_REPOSITORY = re.compile(r"git\+.*?/(?P<name>[\w.-]+?)(?:\.git)?/?(?:@[^@]*)?")
FORGE_ARCHIVE = re.compile(r"https://[^/]+/.+?/(?P<name>[\w.-]+)/(?:-/)?(?:archive|tarball|zipball)/.+")
RELEASE_FILE = re.compile(rf"/(?P<name>[\w.-]+?)-\d[^/]*{ARCHIVE_SUFFIX}(#.*)?$")
EGG = re.compile(r"[#&]egg=(?P<name>[\w.-]+)")
PARTS = re.compile(r"(?P<place>.*?)(?P<extras>\[[\w.,\s-]*\])?", re.DOTALL)
MARKER = re.compile(r";[^/]*['\"][^/]*$")


def split_marker(text: str) -> tuple[str, str]:
    """Returns a line without its marker, and the marker with its semicolon, which may be empty.

    pip needs no space between an address and the semicolon, though the standard does.
    """
    marker = MARKER.search(text)
    if not marker:
        return text, ""
    return text[: marker.start()].rstrip(), marker[0]


def with_name(text: str, root: Path) -> str:
    """Turns a bare path or address into `NAME @ PLACE`, with a space before any marker. Raises ValueError."""
    unmarked, marker = split_marker(text)
    if re.match(r"[\w.-]+(\[.*\])?\s*@", text):
        return f"{unmarked} {marker}".strip()
    parts = PARTS.fullmatch(unmarked)
    assert parts  # any text is a place
    place = re.sub(r"^file:(?!//)", "", parts["place"])
    is_place = re.search(rf"^\.|/|{ARCHIVE_SUFFIX}$", place)
    if not is_place:
        return text

    egg = EGG.search(place)
    place = re.sub(r"#egg=[^&]*$|&egg=[^&]*|(?<=#)egg=[^&]*&", "", place)
    if "://" not in place:
        if not os.path.exists(root / place):
            raise ValueError(f"there is no file or folder {place}")
        if not place.startswith((".", "/")):
            place = f"./{place}"

    # pip builds a repository to learn the name. It is nearly always the repository's, and a build refuses any other.
    named = egg or GIT_REPOSITORY.fullmatch(place) or FORGE_ARCHIVE.fullmatch(place)
    named = named or RELEASE_FILE.search(unquote(place))
    name = named["name"] if named else _project_name(root / place)
    if not name:
        raise ValueError(f"{place} does not say which package it holds; write NAME @ {place}")
    return f"{name}{parts['extras'] or ''} @ {place} {marker}".strip()


def _project_name(folder: Path) -> str | None:
    """Returns the name of the project in a folder, if it can be read without a build. Raises ValueError."""
    try:
        for name in _stated_names(folder):
            if isinstance(name, str) and re.fullmatch(r"[\w.-]+", name):
                return name
    except UsageError as error:
        raise ValueError(str(error)) from None
    return None


def _stated_names(folder: Path) -> Iterator[object]:
    """Yields what each of a project's files gives as its name. A file is read only if the earlier ones gave none."""
    toml = optional_toml(folder / "pyproject.toml")
    yield toml.get("project", {}).get("name")
    yield toml.get("tool", {}).get("poetry", {}).get("name")
    yield optional_ini(folder / "setup.cfg").get("metadata", {}).get("name")
    yield optional_setup_arguments(folder / "setup.py").get("name")
    yield message_from_string(optional_text(folder / "PKG-INFO"))["Name"]
