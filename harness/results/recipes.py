"""A record's recipe says how its cell was defined, so that it can be run again without the matrix file."""

from pathlib import Path
from typing import Any

from harness.model.cell import Cell, Scenario, recorded_settings
from harness.model.record import Record
from harness.model.settings import Settings
from harness.text import without_credentials


def recipe_of(cell: Cell) -> dict[str, Any]:
    scenario, settings = cell.scenario, recorded_settings(cell.settings)
    if scenario.script is None:
        return {"command": list(map(without_credentials, scenario.command)), **settings}
    script = (scenario.root / scenario.script).resolve()
    inside = script.is_relative_to(scenario.root)
    return {"script": script.relative_to(scenario.root).as_posix() if inside else script.name, **settings}


def cell_of(record: Record, root: Path) -> Cell:
    """The cell as it was defined when it ran, without its `indexes` and the credentials in its URLs."""
    recipe = dict(record.recipe)
    script, command = recipe.pop("script", None), tuple(recipe.pop("command", ()))
    scenario = Scenario(name=record.scenario, root=root, script=script, command=command, arguments=record.arguments)
    return Cell(id=record.id, scenario=scenario, axes=record.axes, settings=Settings.model_validate(recipe))
