"""Lays planned cells out as the text of a matrix file."""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2

from compatgrid.commands.init.ends import DependencyRange
from compatgrid.matrix.json_schema import SCHEMA
from compatgrid.matrix.load import NOT_AXES
from compatgrid.model.settings import FILE_OPTION
from compatgrid.project.package import Package
from compatgrid.project.planned import PlannedCell

UNSET: dict[str, object] = {"with": [], "groups": [], "env": {}, "resolution": "highest", "profiles": ["default"]}


def matrix_text(
    package: Package,
    place: str,
    cells: Sequence[PlannedCell],
    ends: Sequence[tuple[PlannedCell, DependencyRange]],
    *,
    pins_from: Sequence[str],
    tox_file: str | None,
) -> str:
    """The text of the matrix file. `place` is the project's folder, seen from the file."""
    project = {_axis(package.name): place if place.startswith(".") else f"./{place}"}
    scenarios = []
    for name in dict.fromkeys(cell.scenario for cell in cells):
        own_cells = [cell for cell in cells if cell.scenario == name]
        own_ends = [(cell, end) for cell, end in ends if cell.scenario == name]
        scenarios.append(_scenario(own_cells, own_ends, project, place, from_tox=bool(tox_file)))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["yaml"] = _yaml
    return environment.get_template("matrix.yaml.jinja").render(
        schema=SCHEMA.name, scenarios=scenarios, pins_from=[_at(place, name) for name in pins_from], tox_file=tox_file
    )


def _scenario(
    cells: Sequence[PlannedCell],
    ends: Sequence[tuple[PlannedCell, DependencyRange]],
    project: Mapping[str, str],
    place: str,
    *,
    from_tox: bool,
) -> dict[str, object]:
    """What the template needs of one scenario. `project` is the project's own axis."""
    shared = _commonest_settings(cells, place)
    blocks = []
    for group in _alike_but_for_python(cells, place):
        pythons = sorted({cell.python for cell in group}, key=_python_order)
        blocks.append(_block(group[0], {**project, "python": pythons}, shared, place))

    # A block with no settings of its own becomes the scenario's `matrix`, unless it is one of several from tox.
    matrix = {}
    plain = [block for block in blocks if block.keys() == {"matrix"}]
    if plain and not (from_tox and len(blocks) > 1):
        blocks.remove(plain[0])
        for axis, value in plain[0]["matrix"].items():
            matrix[axis] = value if isinstance(value, list) else [value]

    varied = []
    for cell, end in ends:
        block = _block(cell, {**project, "python": cell.python}, shared, place)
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
    usual = [cell for cell in cells if not cell.settings.keys() & {"profiles", "pins_from"}]
    counts = Counter(json.dumps(_settings(cell, place)) for cell in usual or cells)
    commonest, _ = counts.most_common(1)[0]
    return dict(json.loads(commonest))


def _alike_but_for_python(cells: Sequence[PlannedCell], place: str) -> list[list[PlannedCell]]:
    """Groups the cells that differ only in their Python, which one block holds without adding a combination."""
    groups: dict[str, list[PlannedCell]] = {}
    for cell in cells:
        key = json.dumps([cell.axes, _settings(cell, place)], sort_keys=True)
        groups.setdefault(key, []).append(cell)
    return list(groups.values())


def _python_order(python: str) -> tuple[int, str]:
    minor = python.partition(".")[2].removesuffix("t")
    return int(minor), python


def _block(
    cell: PlannedCell, first_axes: Mapping[str, object], shared: Mapping[str, object], place: str
) -> dict[str, Any]:
    """A block with the cell's axes, and those of its settings that are not the scenario's."""
    axes = dict(first_axes)
    for name, value in cell.axes.items():
        axes[_axis(name)] = value
    own_settings = {key: value for key, value in _settings(cell, place).items() if value != shared.get(key)}
    return {"matrix": axes, **own_settings}


def _settings(cell: PlannedCell, place: str) -> dict[str, object]:
    """All of a cell's settings, with paths as the matrix file sees them."""
    requirements = []
    for text in cell.needs.requirements:
        if included := FILE_OPTION.fullmatch(text):
            text = f"{included['option']} {_at(place, included['name'])}"
        requirements.append(text)
    groups = list(cell.needs.groups)
    if place != ".":
        groups = [f"{_at(place, 'pyproject.toml')}:{name}" for name in groups]
    return UNSET | {"with": requirements, "groups": groups} | dict(cell.settings)


def _at(place: str, name: str) -> str:
    return os.path.normpath(os.path.join(place, name))


def _axis(name: str) -> str:
    return name.capitalize() if name in NOT_AXES else name


def _yaml(value: object) -> str:
    """On one line, as YAML reads it back."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_yaml(key)}: {_yaml(inner)}" for key, inner in value.items()) + "}"
    if not isinstance(value, str):
        assert isinstance(value, Sequence)
        return f"[{', '.join(map(_yaml, value))}]"
    plain = re.fullmatch(r"[\w./-][\w./=$*+-]*", value, re.ASCII) and value != "-"
    return value if plain else json.dumps(value, ensure_ascii=not value.isprintable())
