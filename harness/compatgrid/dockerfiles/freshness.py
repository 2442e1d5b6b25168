"""Tells whether a rendered Dockerfile is up to date, without an index or a record.

Each file ends with a digest of all that went into it except the versions that were chosen. So it goes out of date
when the project changes, and not when a release comes out. The files of a range share one digest, and say how many
they are. That tells a deleted file from the missing file of a new release.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement

from compatgrid.base.digests import digest, file_digest
from compatgrid.base.errors import Unrunnable
from compatgrid.base.stamps import is_unedited
from compatgrid.base.text import plural, without_credentials
from compatgrid.dockerfiles.locked_packages import addresses_of, place_on_disk, siblings_of
from compatgrid.dockerfiles.rendered import cell_dockerfile
from compatgrid.matrix.blocks import Block
from compatgrid.model.axes import Range
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record, WriterRecord
from compatgrid.model.setting_roles import Role, settings_with_role
from compatgrid.model.status import Status
from compatgrid.project.pinned_versions import read_pins

LABEL = "# compatgrid-inputs:"
INPUTS_LINE = re.compile(rf"^{LABEL}([0-9a-f]+)(?: in (\d+) files?)?\r?$".encode(), re.MULTILINE)
DEPENDENCY_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt")
ANY_PYTHON = "3.11.0"


@dataclass(frozen=True)
class InputsLine:
    """What a file was rendered for."""

    digest: str
    files: int | None  # how many of a range had this digest. None if there is no range, or not all was rendered

    def __str__(self) -> str:
        count = f" in {plural(self.files, 'file')}" if self.files else ""
        return f"{LABEL}{self.digest}{count}\n"


def text_above_inputs(path: Path) -> str:
    """Returns a rendered file without its last lines, which are its inputs and its stamp."""
    text, _, _ = path.read_text("utf-8", "surrogateescape").rpartition(LABEL)
    return text


def inputs_in(path: Path) -> InputsLine | None:
    """Returns what a file was rendered for. None if it is missing, has been edited, or does not say."""
    if not is_unedited(path):
        return None
    found = INPUTS_LINE.search(path.read_bytes())
    if not found:
        return None
    return InputsLine(found[1].decode(), int(found[2]) if found[2] else None)


def inputs_of(cell: Cell, blocks: Iterable[Block]) -> str:
    """Returns the digest for a cell of these blocks.

    It leaves out the cell's own axes, which the file's name stands for. So the cell of a new release within a range
    has the digest of its neighbours.
    """
    try:
        outline = outline_of(cell)
    except Unrunnable as error:
        outline = str(error)
    choices = [_what_chooses_versions(owner) for owner in (cell, cell.writer) if owner]
    return digest(cell.scenario.name, outline, choices, written_ranges(cell, blocks))[:16]


def outline_of(cell: Cell) -> str:
    """Returns the cell's Dockerfile with no release in its lock. Raises Unrunnable if the cell can have none."""
    writer = None
    if cell.writer:
        writer = WriterRecord(python=ANY_PYTHON, locked=_names_with_address(cell.writer))
    locked = _names_with_address(cell)
    record = Record(id="", scenario="", axes={}, status=Status.PASS, python=ANY_PYTHON, locked=locked, writer=writer)
    _, _, after_the_cells_id = cell_dockerfile(cell, record).partition("\n")
    return after_the_cells_id


def written_ranges(cell: Cell, blocks: Iterable[Block]) -> list[object]:
    """Returns the axes of the cell's scenario as they are written, if any has a range. Otherwise it is empty."""
    has_range = False
    written: list[object] = [cell.settings.profiles]
    for block in blocks:
        if block.scenario.name != cell.scenario.name:
            continue
        for axis, values in block.axes.items():
            has_range = has_range or any(isinstance(value, Range) for value in values)
            written.append([axis, [without_credentials(str(value)) for value in values]])
        for selector in block.exclude:
            written.append([without_credentials(str(condition)) for condition in selector])
    return written if has_range else []


def _names_with_address(cell: Cell) -> tuple[str, ...]:
    return tuple(addresses_of(cell, ANY_PYTHON))


def _what_chooses_versions(cell: Cell) -> object:
    """Returns all that the lock depends on, apart from the axes and the indexes' pages. It holds no host's path."""
    root = cell.scenario.root
    settings = settings_with_role(cell.settings.as_written(), Role.PACKAGES)
    settings["with"] = [_without_host_path(text) for text in cell.settings.requirements]
    settings["indexes"] = {name: without_credentials(url) for name, url in cell.settings.indexes.items()}
    settings["pins_from"] = [_pins_in(root / name) for name in cell.settings.pins_from]
    hashes = [listed.digests for listed in cell.settings.hashes]

    addresses = addresses_of(cell)
    dependencies = {}
    for name, address in (siblings_of(cell, addresses) | addresses).items():
        place = place_on_disk(address, root)
        if place:
            dependencies[name] = _dependency_files(place)
    return [settings, hashes, dependencies]


def _without_host_path(text: str) -> str:
    requirement = Requirement(text)
    if requirement.url and requirement.url.startswith("file:"):
        requirement.url = None  # the outline says where it is in the project
    return without_credentials(str(requirement))


def _pins_in(lock: Path) -> list[str]:
    try:
        return sorted(read_pins(lock))
    except (OSError, ValueError):  # resolving the cell says what is wrong
        return []


def _dependency_files(place: Path) -> object:
    """Returns what states the dependencies of a package on disk. Line endings are left out, since git changes them."""
    if place.is_file():
        return file_digest(place)
    texts = {}
    for pattern in DEPENDENCY_FILES:
        for path in place.glob(pattern):
            if path.is_file():
                texts[path.name] = path.read_text("utf-8", "replace")
    return texts
