"""Chooses the records that count as evidence on versions, for `explain`, `check` and the rules in a report."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from compatgrid.matrix.blocks import Block, Matrix
from compatgrid.model.axes import SETTING_AXES, package_of
from compatgrid.model.cell import Cell, cell_id
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.results.clock import age_order, newer
from compatgrid.results.definition import CurrentDefinitions, Definition, changes_the_test, definition_of
from compatgrid.results.search_steps import is_search_step, planned_record, search_origins

_RAN = (Status.PASS, Status.KNOWN, Status.FAIL, Status.FLAKY)
# The settings that may change a verdict, but no version.
_BEHAVIOUR = ("command", "env", "setup", "base_image", "torch_backend", "apt", "conda", "services")
_Settings = tuple[object, ...]  # see `Definition.settings`


class _Defined(NamedTuple):
    record: Record
    definition: Definition


def latest_verdicts(records: Iterable[Record]) -> list[Record]:
    """Returns each environment's newest verdict. A cell's older records count too, where they held other versions."""
    # Within one cell the newest record wins, even if a setting has been edited since the one before.
    by_cell = {}
    for record in sorted(filter(_has_run, records), key=age_order):
        by_cell[record.id, _environment(record)] = record
    # Between cells it wins only if they have the same settings.
    newest: dict[object, Record] = {}
    for (_, environment), record in by_cell.items():
        behaviour = str([record.recipe.get(name) for name in _BEHAVIOUR])
        key = (environment, behaviour)
        newest[key] = newer(newest.get(key), record)
    # This order is the same whatever was pruned.
    return sorted(newest.values(), key=lambda record: (record.id, age_order(record)))


def _has_run(record: Record) -> bool:
    return record.status in _RAN and not record.inferred


def _environment(record: Record) -> tuple[object, ...]:
    """Returns a key that is equal for records of one scenario with the same versions, on the same kind of host."""
    installed = record.all_installed
    writers_python = record.writer.python if record.writer else None
    # A hash, since 100,000 sets of versions would take hundreds of megabytes.
    packages = hash((frozenset(installed.items()), writers_python))
    other_axes = {}  # those whose values no installed version stands for
    for axis, value in record.axes.items():
        if axis != "python" and package_of(axis) not in installed:
            other_axes[axis] = value
    other_axes |= record.direct_axes
    other_axes |= record.conda_requested
    other_axes["device"] = record.device
    python = record.interpreter or record.axes.get("python")
    host = (record.platform, record.host_title, record.card)
    return record.scenario, host, record.probe, record.forced, python, packages, frozenset(other_axes.items())


def of_newest_definition(records: Iterable[Record], blocks: Sequence[Block] = ()) -> list[Record]:
    """Leaves out the records that were made before their scenario was edited. `blocks` are the matrix file's."""
    by_scenario = defaultdict(list)
    for record in sorted(records, key=age_order):
        by_scenario[record.scenario].append(record)
    kept = []
    for name, group in by_scenario.items():
        planned = [planned_record(block) for block in blocks if block.scenario.name == name]
        kept += _since_last_edit(group, planned)
    return kept


def _since_last_edit(records: list[Record], planned: list[Record]) -> list[Record]:
    """Keeps those of one scenario's records whose definition is still in use. They come oldest first.

    A scenario's blocks may differ in their settings, so several definitions may be in use.
    """
    defined = _with_definitions(records, planned)
    ran = [one for one in defined if _has_run(one.record)]
    if not ran:
        return records
    last_run_of_cell = {one.record.id: one for one in ran}
    newest_files, edited_patterns = _files_by_patterns(ran)

    # Every block shares the program that ran last, and has the files that its patterns last found.
    newest = ran[-1].definition
    in_use = []
    for own in _one_for_each_setting_in_use(ran, planned):
        files = newest_files.get(own.patterns)
        in_use.append(own._replace(script=newest.script, command=newest.command, writer=newest.writer, files=files))
    still_defined = set()
    for definition in {one.definition for one in defined}:
        if any(not definition.changes(current) for current in in_use):
            still_defined.add(definition)

    kept = []
    for record, definition in defined:
        if definition not in still_defined:
            continue
        if not definition.files and definition.patterns in edited_patterns:
            continue  # it does not say which files it had, and they are known to have been edited
        last_run = last_run_of_cell.get(record.id)
        if last_run and definition.changes(last_run.definition):
            continue
        kept.append(record)
    return kept


def _with_definitions(records: list[Record], planned: list[Record]) -> list[_Defined]:
    """Gives each record its definition. A search's pins are no part of one, so a step has the `with` of its origin."""
    origins = search_origins(records, planned)
    definitions: dict[object, Definition] = {}  # many records are defined alike
    defined = []
    for record in records:
        key = _how_defined(record)
        if key not in definitions:
            definitions[key] = definition_of(record)
        definition = definitions[key]
        if record.id in origins:
            definition = definition._replace(requirements=definition_of(origins[record.id]).requirements)
        defined.append(_Defined(record, definition))
    return defined


def _files_by_patterns(ran: list[_Defined]) -> tuple[dict[tuple[str, ...], str], set[tuple[str, ...]]]:
    """Returns the newest digest for each value of `files`, and the values that have had another digest before."""
    newest: dict[tuple[str, ...], str] = {}
    edited = set()
    for _, definition in ran:
        if not definition.files:
            continue
        if newest.get(definition.patterns, definition.files) != definition.files:
            edited.add(definition.patterns)
        newest[definition.patterns] = definition.files
    return newest, edited


def _one_for_each_setting_in_use(ran: list[_Defined], planned: list[Record]) -> list[Definition]:
    """Returns the last definition that had each set of settings, if the newest run or a block still has these."""
    last_use = {one.definition.settings: one for one in ran}
    if planned:
        given_up = last_use.keys() - {definition_of(record).settings for record in planned}
    else:
        given_up = _replaced_settings(ran, last_use)
    newest_run = ran[-1].record.run
    in_use = []
    for settings, (record, definition) in last_use.items():
        if settings not in given_up or record.run == newest_run:
            in_use.append(definition)
    return in_use


def _replaced_settings(ran: list[_Defined], last_use: dict[_Settings, _Defined]) -> set[_Settings]:
    """Returns the settings that some cell had, before a later run gave it others. It stands in for a matrix file."""
    last_run_of_cell = {record.id: record for record, _ in ran}
    replaced = set()
    for record, definition in ran:
        cells_last = last_run_of_cell[record.id]
        settings_last = last_use[definition.settings].record
        if age_order(cells_last) > age_order(settings_last) and cells_last.run != settings_last.run:
            replaced.add(definition.settings)
    return replaced


def stale_records(records: Sequence[Record], matrix: Matrix, definitions: CurrentDefinitions) -> Iterator[Record]:
    """Yields the records of the matrix's scenarios that fit none of their blocks, as these are defined now."""
    for name in matrix.scenarios:
        blocks = [block for block in matrix.blocks if block.scenario.name == name]
        group = [record for record in records if record.scenario == name]
        yield from _stale_in_scenario(group, blocks, definitions)


def _stale_in_scenario(records: list[Record], blocks: list[Block], definitions: CurrentDefinitions) -> Iterator[Record]:
    origins = search_origins(records, [planned_record(block) for block in blocks])
    by_flags: dict[str, bool] = {}
    answers: dict[object, bool] = {}  # many records are defined alike, and are compared once
    for record in records:
        origin = origins.get(record.id, record)
        if record.id not in by_flags:
            by_flags[record.id] = _is_defined_by_flags(origin)
        key = (_how_defined(record), str(origin.recipe.get("with")), tuple(origin.axes), by_flags[record.id])
        if key not in answers:
            answers[key] = _is_stale(record, origin, blocks, definitions)
        if answers[key]:
            yield record


def _how_defined(record: Record) -> tuple[object, ...]:
    """Returns a key that is equal for records with one definition. It is much quicker to make than a `Definition`."""
    digests = [record.script_digest, record.files_digest]
    if record.writer:
        digests += [record.writer.script_digest, record.writer.files_digest]
    return str(record.recipe), *digests, record.reports, record.from_flags, tuple(record.axes)


def _is_stale(record: Record, origin: Record, blocks: list[Block], definitions: CurrentDefinitions) -> bool:
    """Returns whether no block tests what the record did. `origin` is the record itself, or the cell that it varies."""
    compared = _as_its_block_defined_it(record, origin)
    if _is_defined_by_flags(origin):
        return not _tests_the_same(compared, None, definitions)
    for block in blocks:
        cell = Cell(id="", scenario=block.scenario, axes=origin.axes, settings=block.settings)
        if _tests_the_same(compared, cell, definitions):
            return False
    return True


def _as_its_block_defined_it(record: Record, origin: Record) -> Record:
    """Returns the record without what is no edit: a search's pins, and the settings that are on its axes."""
    recipe = {**record.recipe, "with": origin.recipe.get("with", ())}
    from_flags = (*record.from_flags, *(name for name in SETTING_AXES if name in record.axes))
    return replace(record, recipe=recipe, input_digests=None, from_flags=from_flags)


def _tests_the_same(record: Record, cell: Cell | None, definitions: CurrentDefinitions) -> bool:
    return not any(changes_the_test(name) for name in definitions.changes(record, cell))


def _is_defined_by_flags(record: Record) -> bool:
    """Returns whether it is of a script that was run with `--with`, and merely has the name of a scenario."""
    requirements = sorted(record.recipe.get("with", ()))
    if not requirements:
        return False
    return record.id == cell_id(record.scenario, record.axes, {"with": requirements}) or is_search_step(record)
