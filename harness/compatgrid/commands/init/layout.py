"""Lays planned cells out as the text of a matrix file."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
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
    """`place` is the project's folder, seen from the file."""
    project = {_axis(package.name): place if place.startswith(".") else f"./{place}"}
    scenarios = []
    for name in dict.fromkeys(cell.scenario for cell in cells):
        own = [cell for cell in cells if cell.scenario == name]
        usual = [cell for cell in own if not cell.settings.keys() & {"profiles", "pins_from"}] or own
        shared = json.loads(Counter(json.dumps(_settings(cell, place)) for cell in usual).most_common(1)[0][0])
        blocks = list(_blocks(own, project, shared, place))
        plain = next((block for block in blocks if block.keys() == {"matrix"}), None)
        varied = [
            {"end": end, **_block(cell, {**project, "python": cell.python}, shared, place, {end.name: end.values})}
            for cell, end in ends
            if cell.scenario == name
        ]
        matrix = blocks.pop(blocks.index(plain))["matrix"] if plain and not (tox_file and blocks[1:]) else {}
        scenarios.append(
            {
                "name": name,
                "command": own[0].command,
                "files": [_at(place, file) for file in own[0].files],
                "settings": {key: value for key, value in shared.items() if value != UNSET[key]},
                "matrix": {axis: value if isinstance(value, list) else [value] for axis, value in matrix.items()},
                "blocks": blocks,
                "varied": varied,
            }
        )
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


def _blocks(
    cells: Sequence[PlannedCell], project: Mapping[str, str], shared: Mapping[str, object], place: str
) -> Iterator[dict[str, Any]]:
    """One for all the cells that differ only in their Python, so that no combination is added."""
    alike: dict[str, list[PlannedCell]] = {}
    for cell in cells:
        alike.setdefault(json.dumps([cell.axes, _settings(cell, place)], sort_keys=True), []).append(cell)
    for group in alike.values():
        pythons = sorted({cell.python for cell in group}, key=lambda text: (int(text[2:].removesuffix("t")), text))
        yield _block(group[0], {**project, "python": pythons}, shared, place, {})


def _block(
    cell: PlannedCell, first: Mapping[str, object], shared: Mapping[str, object], place: str, last: Mapping[str, object]
) -> dict[str, Any]:
    axes = {**first, **{_axis(name): value for name, value in {**cell.axes, **last}.items()}}
    return {"matrix": axes} | {key: value for key, value in _settings(cell, place).items() if value != shared.get(key)}


def _settings(cell: PlannedCell, place: str) -> dict[str, object]:
    requirements = [
        f"{found['option']} {_at(place, found['name'])}" if (found := FILE_OPTION.fullmatch(text)) else text
        for text in cell.needs.requirements
    ]
    groups = [name if place == "." else f"{_at(place, 'pyproject.toml')}:{name}" for name in cell.needs.groups]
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
