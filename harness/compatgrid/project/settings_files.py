"""Replaces the requirements files and dependency groups that settings name by what they hold."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from compatgrid.model.cell import Writer
from compatgrid.model.listed_hashes import ListedHashes
from compatgrid.model.settings import FILE_OPTION, Settings, without_version
from compatgrid.project.pinned_versions import pin_in, read_pins
from compatgrid.project.pyproject import read_group
from compatgrid.project.requirement_files import Line, read_line, warn_once


def read_files(settings: Settings, root: Path) -> Settings:
    """Returns the settings with each `-r`, `-c` and group spelled out. Raises ValueError, worded for the user."""
    _warn_of_bare_file_names(settings.requirements, root)
    preferred: set[str] = set()
    for name in settings.pins_from:
        preferred.update(read_pins(root / name))
    files = [text for text in settings.requirements if FILE_OPTION.fullmatch(text)]
    if not (files or settings.groups):
        return settings

    required: list[str] = []
    constraints: list[str] = []
    hashes = []
    for line in _lines_of(files, settings.groups, root):
        if line.hashes:
            hashes.append(ListedHashes(line.requirement, line.hashes, line.file))
        text = line.requirement
        # The pins of `pins_from` give way where they cannot be installed, so they must not be required too.
        if pin_in(text) in preferred:
            text = without_version(text)
        if line.is_constraint:
            constraints.append(text)
        else:
            required.append(text)

    written = [text for text in settings.requirements if text not in files]
    changed = {"requirements": tuple(dict.fromkeys([*written, *required])), "groups": ()}
    if constraints:
        changed["constraints"] = tuple(dict.fromkeys([*settings.constraints, *constraints]))
    from_files = {*required, *constraints} - {*written, *settings.constraints}
    return settings.model_copy(update=changed).noting_files(from_files).with_hashes(hashes)


def writer_with_files(writer: Writer, cells: Settings, root: Path) -> Writer:
    """Does `read_files` for a writer, which inherits `with`, `groups` and `pins_from` unless it has its own."""
    inherited = {name: getattr(cells, name) for name in ("requirements", "groups", "pins_from")}
    written = Settings().model_copy(update=inherited).overlaid(writer.settings)
    read = read_files(written, root)
    if read is written and read_files(cells, root) is cells:  # neither names a file or a group
        return writer
    return Writer(script=writer.script, command=writer.command, settings=read)


def _lines_of(files: Iterable[str], groups: Iterable[str], root: Path) -> list[Line]:
    lines = []
    for text in files:
        lines += read_line(text, root, root)
    for group in groups:
        lines += map(Line, read_group(group, root))
    return lines


def _warn_of_bare_file_names(requirements: Iterable[str], root: Path) -> None:
    for text in requirements:
        if re.fullmatch(r"[\w.-]+\.(txt|in)", text) and os.path.isfile(root / text):
            warn_once(f"{text} in `with` is taken for a package. To read that file, write '-r {text}'.")
