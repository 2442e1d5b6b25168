"""Reads the two texts of a search over freezes, and turns what each states into values that this host can install."""

import logging
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.version import Version

from compatgrid.base.errors import UsageError
from compatgrid.base.text import without_credentials
from compatgrid.commands.bisect.releases_between import spelled
from compatgrid.index.catalogue import IndexCatalogue
from compatgrid.matrix.values import read_value
from compatgrid.model.axes import is_version
from compatgrid.model.cell import Cell
from compatgrid.output.reading_words import describe_reading
from compatgrid.project.pasted.reader import parse_text
from compatgrid.project.pasted.reading import Reading
from compatgrid.resolve.catalog import IndexCatalog

log = logging.getLogger(__name__)

PYTHON_FLAG = "the cell's Python, as in --axis python=3.12"


@dataclass(frozen=True, kw_only=True)
class VersionsText:
    source: str  # its path, for messages
    text: str


@dataclass(frozen=True, kw_only=True)
class StatedEnd:
    reading: Reading
    values: dict[str, str]  # as on an axis. The search edits them until they resolve

    def leaves_open(self, package: str) -> bool:
        """Whether the text says neither which version of the package it has, nor that it has none."""
        reading = self.reading
        return not (reading.complete or package in reading.installed or package in reading.absent)


def read_ends(catalog: IndexCatalog, cell: Cell, good: VersionsText, bad: VersionsText) -> tuple[StatedEnd, StatedEnd]:
    """The cell's own Python wins over the texts'. A text that names none gets the other's."""
    good_python = None
    bad_python = None
    if "python" not in cell.axes:
        good_python = _stated_python(catalog, good)
        bad_python = _stated_python(catalog, bad)
    good_end = _read_end(catalog, cell, good, good_python or bad_python)
    bad_end = _read_end(catalog, cell, bad, bad_python or good_python)
    return good_end, bad_end


def _stated_python(catalog: IndexCatalog, given: VersionsText) -> str | None:
    with suppress(UsageError):  # a lock for many Pythons can be read only once one is chosen
        return parse_text(given.text, given.source, IndexCatalogue(catalog.index)).python
    return None


def _read_end(catalog: IndexCatalog, cell: Cell, given: VersionsText, stated_python: str | None) -> StatedEnd:
    python = stated_python or catalog.resolve(cell, "python")
    catalogue = IndexCatalogue(catalog.index)
    reading = parse_text(given.text, given.source, catalogue, python=python, python_flag=PYTHON_FLAG)
    if not (reading.installed or reading.absent or stated_python):
        raise UsageError(f"{given.source} states no versions; give the output of `pip freeze`, a lock or a bug report")
    for sentence in describe_reading(replace(reading, python=stated_python)):
        log.info("%s: %s", given.source, sentence)

    values = {**reading.versions, **_direct_values(reading)}
    for name, value in values.items():
        values[name] = _on_the_index(catalog, cell, name, value, given.source)
    if stated_python:
        values["python"] = stated_python
    return StatedEnd(reading=reading, values=values)


def _direct_values(reading: Reading) -> dict[str, str]:
    """The packages that came from a path or an address, with a stand-in or nothing for what is not on this machine."""
    source = reading.source
    values = {}
    for name, address in reading.direct.items():
        value = _installable_address(name, address, Path(source).parent)
        label = reading.labels.get(name, "")
        if value:
            values[name] = value
        elif is_version(label):
            log.warning("%s: %s is taken from the index, because its source is not on this machine", source, name)
            values[name] = label
        else:
            cause = f"{without_credentials(address)} is not on this machine"
            log.warning("%s: %s is left out, because %s; use --with to install a replacement", source, name, cause)
    return values


def _installable_address(name: str, address: str, folder: Path) -> str | None:
    """The address as an axis would have it, if it can be installed from here. A relative path starts in `folder`."""
    address = re.sub(r"#egg=[^&]*$|(?<=#)egg=[^&]*&", "", address)
    if address.startswith("file:"):
        path = folder / unquote(urlsplit(address).path)
    elif "://" not in address:
        path = folder / address
    else:
        with suppress(ValueError):
            return str(read_value(name, address))
        return None
    return str(path.resolve()) if path.exists() else None


def _on_the_index(catalog: IndexCatalog, cell: Cell, name: str, value: str, source: str) -> str:
    """The value, without a local suffix such as +cu118 if the index has no such build."""
    if not (is_version(value) and Version(value).local):
        return value
    if spelled([release.version for release in catalog.releases(name, cell)], value):
        return value
    public = Version(value).public
    log.warning("%s: the index has no %s %s, so %s is used instead", source, name, value, public)
    return public
