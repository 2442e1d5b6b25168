"""Writes the text of a first matrix file."""

import json
import os
import re
import shlex
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import jinja2

from harness.adopt.bounds import dependency_ends, minor_of, supported_pythons
from harness.adopt.package import is_project, read_package
from harness.adopt.schema import SCHEMA
from harness.adopt.suite import find_suite
from harness.adopt.workflow import workflow_text
from harness.matrix.load import NOT_AXES
from harness.model.axes import is_package
from harness.model.cell import Cell, Scenario
from harness.model.settings import Settings
from harness.resolve.catalog import open_catalog


def first_files(matrix: Path, workflow: Path | None) -> dict[Path, str]:
    """The text of each file that is not there yet."""
    files = {}
    if not os.path.lexists(matrix):
        files[matrix] = _first_matrix(matrix.parent)
        files[matrix.with_name(SCHEMA.name)] = SCHEMA.read_text(encoding="utf-8")
    if workflow:
        files[workflow] = workflow_text(matrix)
    return {path: text for path, text in files.items() if not os.path.lexists(path)}


def _first_matrix(folder: Path) -> str:
    """For the project beside the file, or else the one that we are in."""
    package = read_package(folder if is_project(folder) else Path())
    suite = find_suite(package)
    with open_catalog() as catalog:
        cell = Cell(id="", scenario=Scenario(name=suite.name, root=folder), axes={}, settings=Settings())
        releases = partial(catalog.releases, cell=cell)
        targets = supported_pythons(package, releases)
        ends = list(dependency_ends(package, targets, releases))
    place = os.path.relpath(package.root, folder)
    return _render(
        "matrix.yaml.jinja",
        schema=SCHEMA.name,
        name=package.name,
        place=place if place.startswith(".") else f"./{place}",
        suite=replace(suite, files=[os.path.normpath(os.path.join(place, name)) for name in suite.files]),
        pythons=[minor_of(target) for target in targets],
        ends=[end for end in ends if end.name != package.name and is_package(end.name)],
    )


def _word(text: str) -> str:
    """Text as YAML reads it back, inside brackets too."""
    plain = re.fullmatch(r"[\w./-][\w./=$*+-]*", text, re.ASCII) and text != "-"
    return text if plain else json.dumps(text, ensure_ascii=not text.isprintable())


def _words(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(_word, texts))}]"


def _render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "word": _word,
        "words": _words,
        "axis": lambda name: name.capitalize() if name in NOT_AXES else name,
        "shell": shlex.quote,
    }
    return environment.get_template(template).render(values)
