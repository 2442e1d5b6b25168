"""A record carries how its cell was defined, so that it can be run again without the matrix file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from harness.errors import UsageError, did_you_mean
from harness.model.cell import Cell, Scenario
from harness.model.record import Record
from harness.model.settings import Settings
from harness.results.history import current
from harness.text import without_credentials


def recipe_of(cell: Cell) -> dict[str, Any]:
    scenario = cell.scenario
    settings = cell.settings.as_written()
    settings.pop("indexes", None)  # addresses, which may hold credentials
    if "with" in settings:
        settings["with"] = list(map(without_credentials, settings["with"]))
    if scenario.script is None:
        return {"command": list(scenario.command), **settings}
    script = (scenario.root / scenario.script).resolve()
    inside = script.is_relative_to(scenario.root)
    return {"script": script.relative_to(scenario.root).as_posix() if inside else script.name, **settings}


def cell_of(record: Record, root: Path) -> Cell:
    """The cell as it was defined when it ran, less its `indexes`."""
    recipe = dict(record.recipe)
    script, command = recipe.pop("script", None), tuple(recipe.pop("command", ()))
    scenario = Scenario(name=record.scenario, root=root, script=script, command=command)
    return Cell(id=record.id, scenario=scenario, axes=record.axes, settings=Settings.model_validate(recipe))


def find_record(records: Iterable[Record], wanted: str) -> Record:
    """The standing record of the cell with this id, or with the digest that ends it."""
    standing = current(records)
    found = [record for record in standing if wanted in (record.id, record.id.rpartition("-")[2])]
    if not found:
        hint = did_you_mean(wanted, (record.id for record in standing)) or "; `compatgrid run` records cells"
        raise UsageError(f"no cell {wanted!r} is recorded{hint}")
    return max(found, key=lambda record: (record.is_verdict, record.recorded))
