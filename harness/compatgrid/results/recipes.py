"""A record's recipe says how its cell was defined, so that it can be run again without the matrix file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from compatgrid.base.hidden_paths import with_whole_addresses
from compatgrid.model.cell import Cell, Scenario, Writer, recorded_program, recorded_settings, recorded_writer
from compatgrid.model.record import Record
from compatgrid.model.settings import Settings


def recipe_of(cell: Cell) -> dict[str, Any]:
    return recorded_program(cell.scenario) | recorded_settings(cell.settings) | recorded_writer(cell.scenario)


def cell_of(record: Record, root: Path) -> Cell:
    """Returns the cell as it was defined when it ran, without its `indexes` and the credentials in its URLs.

    Their paths are whole if this host has run the cell.
    """
    recipe = _with_addresses(record.recipe)
    arguments = tuple(_with_addresses(record.arguments))
    script = recipe.pop("script", None)
    command = tuple(recipe.pop("command", ()))
    writer = _writer_of(dict(recipe.pop("writer"))) if "writer" in recipe else None
    scenario = Scenario(
        name=record.scenario,
        root=root,
        script=script,
        command=command,
        arguments=arguments,
        only_tests=record.only_tests,
        writer=writer,
    )
    return Cell(
        id=record.id,
        scenario=scenario,
        axes=_with_addresses(record.axes),
        settings=Settings.model_validate(recipe),
        origin=record.origin,
        part_of=record.part_of,
    )


def _with_addresses(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _with_addresses(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_addresses(item) for item in value]
    return with_whole_addresses(value) if isinstance(value, str) else value


def _writer_of(recipe: dict[str, Any]) -> Writer:
    script = recipe.pop("script", None)
    command = tuple(recipe.pop("command", ()))
    varied = Settings.model_validate(recipe.pop("varied", {}))
    return Writer(script=script, command=command, settings=Settings.model_validate(recipe), varied=varied)
