"""Reads the files of `pins_from`: a lock, a requirements file or a pyproject.toml."""

from pathlib import Path

from packaging.utils import canonicalize_name

from compatgrid.model.axes import read_requirement
from compatgrid.model.listed_hashes import ListedHashes
from compatgrid.project.file_contents import Table, read_text, read_toml
from compatgrid.project.lockfiles import MALFORMED, hashes_in_lock, is_lock, parse_lock, releases_in_lock
from compatgrid.project.pyproject import optional_requirements
from compatgrid.project.requirement_files import hashes_in, lines_in, with_variables, without_hashes


def pin_in(text: str) -> str | None:
    """Returns `name==version` if the requirement allows no other version, and otherwise None."""
    requirement = read_requirement(text)
    if not requirement:
        return None
    for test in requirement.specifier:
        if test.operator == "==" and "*" not in test.version:
            return f"{canonicalize_name(requirement.name)}{test}"
    return None


def read_pins(path: Path) -> list[str]:
    """Returns the exact versions in the file, for every platform, extra and group. Raises ValueError."""
    try:
        if path.name == "pyproject.toml":
            requirements = optional_requirements(read_toml(path))
        elif (lock := _lock_in(path)) is not None:
            requirements = releases_in_lock(lock)
        else:
            requirements = [without_hashes(line) for line in _pinning_lines(path)]
    except (AttributeError, KeyError, TypeError):
        raise ValueError(f"{path.name} is not a lock of uv, Poetry, PDM or Pipenv, nor a pylock.toml") from None
    pins = filter(None, map(pin_in, requirements))
    return list(dict.fromkeys(pins))


def read_pin_hashes(path: Path) -> list[ListedHashes]:
    """Returns the hashes in a file that `read_pins` accepts. Raises ValueError."""
    if path.name == "pyproject.toml":
        return []
    lock = _lock_in(path)
    if lock is not None:
        try:
            return hashes_in_lock(lock, path.name)
        except MALFORMED:
            raise ValueError(f"the files and hashes in {path.name} cannot be read; write that lock again") from None
    found = []
    for line in _pinning_lines(path):
        if hashes := hashes_in(line):
            found.append(ListedHashes(without_hashes(line), hashes, path.name))
    return found


def _lock_in(path: Path) -> Table | None:
    """Returns the lock that the file holds, or None if it is a requirements file."""
    text = read_text(path)
    if is_lock(text):
        try:
            return parse_lock(text)
        except MALFORMED as error:
            raise ValueError(f"{path.name} cannot be read as a lock: {error}") from None
    # A damaged lock must not pass for a requirements file that pins nothing.
    is_named_as_lock = path.suffix in (".lock", ".toml") and not path.name.startswith("requirements")
    if is_named_as_lock and not _pinning_lines(path):
        return read_toml(path)
    return None


def _pinning_lines(path: Path) -> list[str]:
    """Returns the lines of a requirements file that pin a version. The others need not be valid."""
    lines = [with_variables(line.text) for line in lines_in(path)]
    return [line for line in lines if pin_in(without_hashes(line))]
