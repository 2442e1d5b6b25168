"""Finds the package's name for a requirement that is only a path or an address."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from compatgrid.project.file_contents import read_text, read_toml

ARCHIVE_SUFFIX = r"\.(?:whl|tar\.gz|zip)"
GIT_REPOSITORY = re.compile(r"git\+.*?/(?P<name>[\w.-]+?)(?:\.git)?/?(?:@[^@]*)?")
FORGE_ARCHIVE = re.compile(r"https://[^/]+/.+?/(?P<name>[\w.-]+)/(?:-/)?(?:archive|tarball|zipball)/.+")
RELEASE_FILE = re.compile(rf"/(?P<name>[\w.-]+?)-\d[^/]*{ARCHIVE_SUFFIX}(#.*)?$")
EGG = re.compile(r"[#&]egg=(?P<name>[\w.-]+)")
PARTS = re.compile(r"(?P<place>.*?)(?P<extras>\[[\w.,\s-]*\])?(?P<marker>\s*;\s*[^/]*['\"][^/]*)?", re.DOTALL)
NAME_IN_FILE = {
    "setup.cfg": r"^name\s*[=:]\s*([\w.-]+)",
    "setup.py": r"""setup\(\s*name\s*=\s*['"]([\w.-]+)['"]""",
    "PKG-INFO": r"^Name: ([\w.-]+)",
}


def with_name(text: str, root: Path) -> str:
    """Turns a bare path or address into `NAME @ PLACE`, and leaves any other text as it is. Raises ValueError."""
    parts = PARTS.fullmatch(text)
    assert parts  # any text is a place
    place = re.sub(r"^file:(?!//)", "", parts["place"])
    has_name = re.match(r"[\w.-]+(\[.*\])?\s*@", text)
    is_place = re.search(rf"^\.|/|{ARCHIVE_SUFFIX}$", place)
    if has_name or not is_place:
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
    return f"{name}{parts['extras'] or ''} @ {place} {parts['marker'] or ''}".strip()


def _project_name(folder: Path) -> str | None:
    """Returns the name of the project in a folder, if it can be read without a build."""
    if os.path.isfile(folder / "pyproject.toml"):
        toml = read_toml(folder / "pyproject.toml")
        name = toml.get("project", {}).get("name") or toml.get("tool", {}).get("poetry", {}).get("name")
        if name:
            return str(name)
    for file, pattern in NAME_IN_FILE.items():
        if not os.path.isfile(folder / file):
            continue
        if found := re.search(pattern, read_text(folder / file), re.MULTILINE):
            return found[1]
    return None
