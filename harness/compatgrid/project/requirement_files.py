"""Reads requirements files as pip does.

`read_line` is for the files that a cell installs, and refuses whatever it cannot honour. `lines_in` and
`requirements_in` are for files that are only consulted, and pass over what they cannot read.
"""

import logging
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from compatgrid.base.text import without_credentials
from compatgrid.model.settings import FILE_OPTION, check_constraint, check_requirement
from compatgrid.project.file_contents import read_text
from compatgrid.project.requirement_places import with_name

log = logging.getLogger(__name__)
warn_once = cache(log.warning)

INDEX_OPTIONS = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links", "--no-index")
IGNORED_OPTIONS = ("--pre", "--no-binary", "--only-binary", "--prefer-binary", "--trusted-host", "--use-feature")
OPTION = re.compile(r"--[\w-]*|-.?")
EDITABLE = re.compile(r"^(-e|--editable)[\s=]*")
HASH = re.compile(r"\s+--hash[\s=]+(\S+)")
MOST_NESTED = 20


class Line(NamedTuple):
    """A requirement that was read and checked."""

    requirement: str
    is_constraint: bool = False
    hashes: tuple[str, ...] = ()
    file: str = ""  # the one in which it stands


class WrittenLine(NamedTuple):
    """A line as it stands in its file, which may be anything."""

    text: str
    is_constraint: bool  # whether `-c` led to its file


def read_line(text: str, folder: Path, root: Path, within: tuple[Path, ...] = ()) -> list[Line]:
    """Returns the requirements that one line stands for. Raises ValueError with a message for the user.

    As with pip, a file is relative to the `folder` of the one that names it, and a project to the `root`.
    `within` are the files that led to this line.
    """
    if included := FILE_OPTION.fullmatch(text):
        lines = _read_file(_path_of(included, folder), root, within)
        if _names_constraints(included):
            return [line._replace(requirement=check_constraint(line.requirement), is_constraint=True) for line in lines]
        return lines
    if option := _option_in(text):
        _check_option(option)
        return []
    requirement = check_requirement(_requirement_in(text, root))
    return [Line(requirement, hashes=hashes_in(text))]


def lines_in(path: Path) -> list[WrittenLine]:
    """Returns the lines of a file, and of those files that it includes and that exist. Raises ValueError."""
    return list(_follow(path, is_constraint=False, seen=set()))


def requirements_in(paths: Iterable[Path], root: Path, *, constraints: bool = False) -> list[str]:
    """Returns what these files require, or else their `constraints`. An unreadable line is given as it stands.

    `${VARIABLE}` is not filled in, since the files may be a stranger's, and what is found may be written down.
    """
    found = []
    for path in filter(os.path.isfile, paths):
        for text, is_constraint in lines_in(path):
            if is_constraint != constraints or _option_in(text):
                continue
            try:
                found.append(_requirement_in(text, root))
            except ValueError:
                found.append(without_hashes(text))
    return found


def lines_of(text: str) -> list[str]:
    """Splits a list of requirements from another file, such as setup.cfg, and drops its comments and hashes."""
    return [without_hashes(line) for _, line in _logical_lines(text)]


def with_variables(text: str) -> str:
    """Fills in each `${VARIABLE}` that is set."""
    return re.sub(r"\$\{([A-Z0-9_]+)\}", lambda found: os.environ.get(found[1]) or found[0], text)


def without_hashes(text: str) -> str:
    return HASH.sub("", text)


def hashes_in(text: str) -> tuple[str, ...]:
    """Returns the values of a line's `--hash` options. Raises ValueError."""
    hashes = tuple(value.strip("'\"").lower() for value in HASH.findall(text))
    for value in hashes:
        if not re.fullmatch(r"sha(256|384|512):[0-9a-f]+", value):
            raise ValueError(f"{value!r} is not a hash; write --hash=sha256: and the file's digest")
    return hashes


def _read_file(path: Path, root: Path, within: tuple[Path, ...]) -> list[Line]:
    name = os.path.relpath(path, root)
    real_path = Path(os.path.realpath(path))
    if real_path in within or len(within) > MOST_NESTED:
        raise ValueError(f"{name} includes itself; remove that line")
    lines = []
    requires_hashes = False
    for number, written in _logical_lines(read_text(path, name)):
        text = with_variables(written)
        if text.startswith("--require-hashes"):
            requires_hashes = True
        try:
            lines += read_line(text, path.parent, root, (*within, real_path))
        except ValueError as error:
            raise ValueError(without_credentials(f"{name}, line {number}: {error}")) from None
    if requires_hashes:
        _check_all_have_hashes(lines, name)
    return [line._replace(file=line.file or path.name) for line in lines]


def _check_all_have_hashes(lines: Iterable[Line], file: str) -> None:
    for line in lines:
        has_hash_in_address = re.search(r"[#&]sha\d+=", line.requirement)
        if not (line.hashes or line.is_constraint or has_hash_in_address):
            shown = without_credentials(line.requirement)
            raise ValueError(f"{file} has --require-hashes, and no hash for {shown}; add its --hash")


def _follow(path: Path, *, is_constraint: bool, seen: set[tuple[str, bool]]) -> Iterator[WrittenLine]:
    visit = (os.path.realpath(path), is_constraint)
    if visit in seen:
        return
    seen.add(visit)
    for _, text in _logical_lines(read_text(path)):
        included = FILE_OPTION.fullmatch(text)
        if not included:
            yield WrittenLine(text, is_constraint)
            continue
        try:
            inner = _path_of(included, path.parent)
        except ValueError:
            continue
        inner = Path(with_variables(str(inner)))
        if os.path.isfile(inner):
            yield from _follow(inner, is_constraint=is_constraint or _names_constraints(included), seen=seen)


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yields the lines, joined at each final backslash and without comments, each with its first part's number."""
    joined = ""
    first_number = 0
    for number, line in enumerate([*text.splitlines(), ""], 1):
        first_number = first_number or number
        if line.endswith("\\") and not line.lstrip().startswith("#"):
            joined += line[:-1]
            continue
        if not line.startswith("#"):
            joined += line
        whole = re.sub(r"(^|\s)#.*", "", joined).strip()
        if whole:
            yield first_number, whole
        joined = ""
        first_number = 0


def _path_of(included: re.Match[str], folder: Path) -> Path:
    """Returns the file that `-r` or `-c` names."""
    name = included["name"]
    if "://" in name:
        raise ValueError(f"{without_credentials(name)} is an address; save the file in the project, and name that")
    if name.startswith(("'", '"')):
        return folder / shlex.split(name)[0]
    return folder / name.replace("\\ ", " ")


def _names_constraints(included: re.Match[str]) -> bool:
    return included["option"] in ("-c", "--constraint")


def _option_in(text: str) -> str | None:
    """Returns the option that a line sets. `-e` is none, since a requirement follows it."""
    option = OPTION.match(EDITABLE.sub("", text))
    return option[0] if option else None


def _check_option(option: str) -> None:
    if option in INDEX_OPTIONS:
        raise ValueError(f"a file cannot set {option}; set it for pip or uv, or give a package its own in `indexes`")
    if option in IGNORED_OPTIONS:
        warn_once(f"The option {option} of a requirements file is ignored.")
    elif option != "--require-hashes":
        raise ValueError(f"{option} is not an option of a requirements file, or lacks its value; correct it")


def _requirement_in(text: str, root: Path) -> str:
    """Returns the line without `-e` and its hashes, and with a name before a bare path or address."""
    return with_name(without_hashes(EDITABLE.sub("", text)), root)
