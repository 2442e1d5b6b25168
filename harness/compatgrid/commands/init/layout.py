"""Lays planned cells out as the text of a matrix file."""

import json
import os
import re
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2

from compatgrid.commands.init.ends import DependencyRange
from compatgrid.matrix.json_schema import SCHEMA
from compatgrid.matrix.load import NOT_AXES
from compatgrid.model.settings import FILE_OPTION
from compatgrid.project.planned import PlannedCell

# The defaults, which a matrix file need not spell out.
UNSET: dict[str, object] = {
    "with": [],
    "groups": [],
    "env": {},
    "apt": [],
    "services": {},
    "network": False,
    "resolution": "highest",
    "profiles": ["default"],
}
_NEEDS_NO_QUOTES = re.compile(r"[\w./-][\w./=$*+-]*", re.ASCII)


def matrix_text(
    place: str,
    cells: Sequence[PlannedCell],
    ends: Sequence[tuple[PlannedCell, DependencyRange]],
    *,
    pins_from: Sequence[str],
    followed: str | None,
    notes: Sequence[str],
) -> str:
    """The text of the matrix file. `place` is the project's folder, seen from the file.

    `followed` is the file that states these cells, if one does, and `notes` say what was not carried over.
    """
    scenarios = []
    for name in dict.fromkeys(cell.scenario for cell in cells):
        own_cells = [cell for cell in cells if cell.scenario == name]
        own_ends = [(cell, end) for cell, end in ends if cell.scenario == name]
        scenarios.append(_scenario(own_cells, own_ends, place, is_stated=bool(followed)))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["yaml"] = _yaml
    return environment.get_template("matrix.yaml.jinja").render(
        schema=SCHEMA.name,
        scenarios=scenarios,
        pins_from=[_at(place, name) for name in pins_from],
        followed=followed,
        comments=_comment_lines(notes),
    )


def _comment_lines(notes: Sequence[str]) -> list[str]:
    """Wraps the notes. They quote the project's files, so nothing in them may end a comment."""
    lines = []
    for note in notes:
        printable = "".join(letter if letter.isprintable() else " " for letter in note)
        lines += textwrap.wrap(printable, 116, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    return lines


def _scenario(
    cells: Sequence[PlannedCell],
    ends: Sequence[tuple[PlannedCell, DependencyRange]],
    place: str,
    *,
    is_stated: bool,
) -> dict[str, object]:
    """What the template needs of one scenario."""
    shared = _commonest_settings(cells, place)
    blocks = []
    for group in _alike_but_for_python(cells, place):
        pythons = sorted({cell.python for cell in group}, key=_python_order)
        blocks.append(_block(group[0], pythons, shared, place))

    # A block with no settings of its own becomes the scenario's `matrix`, unless it is one of several that were stated.
    matrix = {}
    plain = [block for block in blocks if block.keys() == {"matrix"}]
    is_one_of_several = is_stated and len(blocks) > 1
    if plain and not is_one_of_several:
        blocks.remove(plain[0])
        for axis, value in plain[0]["matrix"].items():
            matrix[axis] = value if isinstance(value, list) else [value]

    varied = []
    for cell, end in ends:
        block = _block(cell, cell.python, shared, place)
        block["matrix"][_axis(end.name)] = end.values
        varied.append({"end": end, **block})
    return {
        "name": cells[0].scenario,
        "command": cells[0].command,
        "files": [_at(place, file) for file in cells[0].files],
        "settings": {key: value for key, value in shared.items() if value != UNSET[key]},
        "matrix": matrix,
        "blocks": blocks,
        "varied": varied,
    }


def _commonest_settings(cells: Sequence[PlannedCell], place: str) -> dict[str, object]:
    """The settings that most cells have, which become the scenario's."""
    usual = [cell for cell in cells if "profiles" not in cell.settings and "pins_from" not in cell.settings]
    counts = Counter(json.dumps(_settings(cell, place)) for cell in usual or cells)
    commonest, _ = counts.most_common(1)[0]
    return dict(json.loads(commonest))


def _alike_but_for_python(cells: Sequence[PlannedCell], place: str) -> list[list[PlannedCell]]:
    """Groups the cells that differ only in their Python, which one block holds without adding a combination."""
    groups: dict[str, list[PlannedCell]] = {}
    for cell in cells:
        key = json.dumps([cell.checkouts, cell.axes, _settings(cell, place)], sort_keys=True)
        groups.setdefault(key, []).append(cell)
    return list(groups.values())


def _python_order(python: str) -> tuple[int, str]:
    minor = python.partition(".")[2].removesuffix("t")
    return int(minor), python


def _block(cell: PlannedCell, python: str | list[str], shared: Mapping[str, object], place: str) -> dict[str, Any]:
    """A block with the cell's axes, and those of its settings that are not the scenario's."""
    axes: dict[str, object] = {}
    for name, folder in cell.checkouts.items():
        path = _at(place, folder)
        axes[_axis(name)] = path if path.split("/")[0] in (".", "..") else f"./{path}"
    axes["python"] = python
    for name, value in cell.axes.items():
        axes[_axis(name)] = value
    own_settings = {key: value for key, value in _settings(cell, place).items() if value != shared.get(key)}
    return {"matrix": axes, **own_settings}


def _settings(cell: PlannedCell, place: str) -> dict[str, object]:
    """All of a cell's settings, with paths as the matrix file sees them."""
    requirements = []
    for text in cell.needs.requirements:
        included = FILE_OPTION.fullmatch(text)
        if included:
            text = f"{included['option']} {_at(place, included['name'])}"
        requirements.append(text)
    groups = []
    for text in cell.needs.groups:
        file, _, name = text.rpartition(":")
        file = _at(place, file or "pyproject.toml")
        groups.append(name if file == "pyproject.toml" else f"{file}:{name}")
    return UNSET | {"with": requirements, "groups": groups} | dict(cell.settings)


def _at(place: str, name: str) -> str:
    """Returns the path of one of the project's files, as seen from the matrix file."""
    return os.path.normpath(os.path.join(place, name))


def _axis(name: str) -> str:
    """Returns a package's axis. One that is named like a setting gets a capital, which a package's name ignores."""
    return name.capitalize() if name in NOT_AXES else name


def _yaml(value: object) -> str:
    """Writes a value on one line, so that YAML reads it back as it is."""
    if isinstance(value, str):
        return _yaml_text(value)
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, Mapping):
        pairs = [f"{_yaml(key)}: {_yaml(inner)}" for key, inner in value.items()]
        return "{" + ", ".join(pairs) + "}"
    assert isinstance(value, Sequence)
    return "[" + ", ".join(_yaml(item) for item in value) + "]"


def _yaml_text(text: str) -> str:
    if _NEEDS_NO_QUOTES.fullmatch(text) and text != "-":
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())
