"""Shorthand for matrix files, with a catalog that needs no index."""

import textwrap

import pytest

from compatgrid.base.errors import UsageError
from compatgrid.matrix.expand import Selection, expand
from compatgrid.matrix.load import load_matrix
from compatgrid.matrix.selectors import read_where

RELEASES = {
    "numpy": ["1.20.3", "1.21.0", "1.21.6", "1.22.0rc1", "1.22.0", "1.22.4", "2.0.0", "2.0.1", "2.1.0rc1"],
    "python": ["3.8.20", "3.9.0", "3.9.7", "3.9.23", "3.10.0", "3.10.18", "3.11.13"],
}


class Catalog:
    def versions(self, axis, cell, yanked=False):
        return [] if yanked else RELEASES[axis]

    def resolve(self, cell, axis):
        value = cell.values[axis]
        prefix = "" if value in ("latest", "pre") else value.removesuffix(".*") + "."
        return [v for v in RELEASES[axis] if v.startswith(prefix) and (value == "pre" or "rc" not in v)][-1]


def one(section, top=""):
    """A file of one scenario. The section starts on line 5."""
    body = textwrap.indent(textwrap.dedent(section).strip("\n"), "    ")
    return f"version: 1\nscenarios:\n  s:\n    command: [python]\n{body}\n{textwrap.dedent(top)}"


class Files:
    def __init__(self, folder):
        self.folder, self.path = folder, folder / "matrix.yaml"

    def load(self, text):
        self.path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())
        return load_matrix(self.path)

    def cells(self, text, where=(), **selection):
        return expand(self.load(text), Selection(where=tuple(map(read_where, where)), **selection), Catalog())

    def rows(self, text, **selection):
        return [" ".join(cell.axes.values()) for cell in self.cells(text, **selection)]

    def ids(self, text, **selection):
        return [cell.id for cell in self.cells(text, **selection)]

    def problems(self, text, **selection):
        with pytest.raises(UsageError) as raised:
            self.cells(text, **selection)
        return [line.removeprefix(f"{self.path}:") for line in str(raised.value).splitlines()]
