"""Decides which records count: for a view, for reuse, and as evidence for `explain` and `check`."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

from compatgrid.base.errors import UsageError, did_you_mean
from compatgrid.matrix.blocks import Block, Matrix
from compatgrid.model.axes import package_of
from compatgrid.model.cell import Cell, cell_id
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.results.causes import cause_of
from compatgrid.results.clock import sortable
from compatgrid.results.definition import CurrentDefinitions, Definition, changes_the_test, definition_of
from compatgrid.results.folder import LINE_START, read_records
from compatgrid.results.search_steps import is_search_step, planned_record, search_origins


class HistoryKey(NamedTuple):
    """A result replaces only those that agree with it in all of this."""

    cell: str
    platform: str
    backend: str
    host_kind: str | None
    card: str | None


_RAN = (Status.PASS, Status.KNOWN, Status.FAIL, Status.FLAKY)
# The settings that may change a verdict, but no version.
_BEHAVIOUR = ("command", "env", "setup", "base_image", "apt", "conda")
# As `to_line` writes them. A quote within a string is escaped, so neither can match there; any other line is parsed.
_CELL = re.compile(re.escape(LINE_START) + rb'"id":"([^"\\]*)"')
_WHEN = re.compile(
    rb'"recorded":"(?P<recorded>[^"\\]+)","seconds":[\d.e-]+,'
    rb'"backend":"(?P<backend>[^"\\]*)","platform":"(?P<platform>[^"\\]*)",'
    rb'(?:"host_kind":(?:null|"(?P<kind>[^"\\]*)"),)?"gpu":(?:null|\{"card":"(?P<card>[^"\\]+)")'
)


@dataclass(slots=True)
class History:
    """The records that views use, of one cell on one kind of host and model of card. Add them in any order."""

    verdict: Record | None = None
    previous: Record | None = None  # the verdict of the run before
    last_pass: Record | None = None
    last_attempt: Record | None = None  # the newest `error` or host's skip
    agreeing: tuple["History", ...] = ()  # those of the other hosts and cards, if all have the same result as this one

    def add(self, record: Record) -> None:
        if not record.is_verdict:
            self.last_attempt = _newer(self.last_attempt, record)
            return
        if record.status is Status.PASS:
            self.last_pass = _newer(self.last_pass, record)
        newest = _newer(self.verdict, record)
        other = self.verdict if newest is record else record
        # A run counts once for a cell, however often its file was copied.
        if other and other.run != newest.run:
            same_run = self.previous and self.previous.run == newest.run
            self.previous = other if same_run else _newer(self.previous, other)
        self.verdict = newest

    def may_keep(self, recorded: str, *, passed: bool) -> bool:
        """False if a record of that time is sure to be outdated."""
        floors = [self.previous, self.last_pass] if passed else [self.previous]
        return any(not floor or sortable(recorded) >= _age(floor)[0] for floor in floors)

    @property
    def current(self) -> Record:
        """The newest verdict, or else the newest `error` or host's skip."""
        current = self.verdict or self.last_attempt
        assert current, "a history starts with a record"
        return current

    @property
    def attempt(self) -> Record | None:
        """An `error` or a host's skip that is newer than the verdict, and did not replace it."""
        newer = self.verdict and self.last_attempt and _age(self.last_attempt) > _age(self.verdict)
        return self.last_attempt if newer else None

    @property
    def cards(self) -> tuple["History", ...]:
        return self, *self.agreeing

    @property
    def records(self) -> list[Record]:
        return [r for card in self.cards for r in (card.current, card.previous, card.last_pass, card.attempt) if r]


def histories(records: Iterable[Record]) -> list[History]:
    """One for each cell and platform, or one for each kind of host and model of card where their results differ."""
    return _join_hosts(_collect(records, {}))


def read_histories(
    folder: Path, slim: Callable[[Record], Record] = lambda record: record, *, partial: bool = False
) -> list[History]:
    """The same as `histories(map(slim, read_records(folder)))`, but it does not parse lines that are outdated."""
    found: dict[HistoryKey, History] = {}

    def may_count(line: bytes) -> bool:
        cell, when = _CELL.match(line), _WHEN.search(line)
        if not (cell and when):
            return True
        said = {name: text.decode("latin-1") for name, text in when.groupdict().items() if text is not None}
        if "card" in said and re.search(b'"status":"(error|skipped)"', line):
            return True  # an error belongs to no card, whichever one it names
        key = HistoryKey(
            cell[1].decode("latin-1"), said["platform"], said["backend"], said.get("kind"), said.get("card")
        )
        return key not in found or found[key].may_keep(said["recorded"], passed=b'"status":"pass"' in line)

    return _join_hosts(_collect(map(slim, read_records(folder, may_count, partial=partial)), found))


def records_of_cells(folder: Path, ids: Container[str], slim: Callable[[Record], Record]) -> dict[str, list[Record]]:
    """All the records of these cells, by id."""

    def may_count(line: bytes) -> bool:
        cell = _CELL.match(line)
        return not cell or cell[1].decode("latin-1") in ids

    found = defaultdict(list)
    for record in read_records(folder, may_count):
        if record.id in ids:
            found[record.id].append(slim(record))
    return found


def find_histories(found: Sequence[History], wanted: str) -> list[History]:
    """Those of the cell with this id, or with the digest that ends it. The newest verdict comes first."""
    matching = [history for history in found if wanted in (history.current.id, history.current.id.rpartition("-")[2])]
    if not matching:
        hint = did_you_mean(wanted, (history.current.id for history in found)) or "; `compatgrid run` records cells"
        raise UsageError(f"no cell {wanted!r} is recorded{hint}")
    matching.sort(key=lambda history: (history.current.is_verdict, _age(history.current)), reverse=True)
    return [history for history in matching if history.current.id == matching[0].current.id]


class ReusableRecords:
    """The newest record for each set of inputs."""

    def __init__(self) -> None:
        self._by_key: dict[str, Record] = {}
        self._unrepeatable: dict[str, Record] = {}  # each cell's last timeout, or the like

    def add(self, record: Record) -> None:
        light = replace(record, installed={}, writer=None, lock="", locked=(), runtime="", declared={}, recipe={})
        if record.key:
            self._by_key[record.key] = _newer(self._by_key.get(record.key), light)
        elif record.status in (Status.FAIL, Status.FLAKY):
            self._unrepeatable[record.id] = _newer(self._unrepeatable.get(record.id), light)

    def find(self, key: str | None, cell_id: str) -> Record | None:
        """An older pass does not hide the cell's newer timeout."""
        found, timeout = self._by_key.get(key or ""), self._unrepeatable.get(cell_id)
        return None if found and timeout and _age(timeout) >= _age(found) else found


def latest_verdicts(records: Iterable[Record]) -> list[Record]:
    """Each environment's newest verdict. A cell's older records count too, where they held other versions."""
    ran = sorted(filter(_has_run, records), key=_age)
    by_cell = {(record.id, _environment(record)): record for record in ran}
    newest: dict[object, Record] = {}
    for (_, environment), record in by_cell.items():
        key = environment, str([record.recipe.get(name) for name in _BEHAVIOUR])
        newest[key] = _newer(newest.get(key), record)
    return sorted(newest.values(), key=lambda record: (record.id, _age(record)))  # whatever was pruned


def of_newest_definition(records: Iterable[Record], blocks: Sequence[Block] = ()) -> list[Record]:
    """Leaves out the records that were made before their scenario was edited. `blocks` are the matrix file's."""
    by_scenario = defaultdict(list)
    for record in sorted(records, key=_age):
        by_scenario[record.scenario].append(record)
    kept = []
    for name, group in by_scenario.items():
        planned = [planned_record(block) for block in blocks if block.scenario.name == name]
        kept += _of_newest_definition(group, planned)
    return kept


def _of_newest_definition(records: list[Record], planned: list[Record]) -> list[Record]:
    """The records are one scenario's, oldest first. Its blocks may differ in settings, so several definitions count."""
    origins = search_origins(records, planned)

    def definition(record: Record) -> Definition:
        own = definition_of(record)  # a search's pins are no part of it
        return (
            own._replace(requirements=definition_of(origins[record.id]).requirements) if record.id in origins else own
        )

    defined = [(record, definition(record)) for record in records]
    if not (ran := [pair for pair in defined if _has_run(pair[0])]):
        return records
    newest, by_cell = ran[-1], {record.id: (record, own) for record, own in ran}
    files = {own.patterns: own.files for _, own in ran if own.files}
    edited = {own.patterns for _, own in ran if own.files and own.files != files[own.patterns]}

    # Settings are in use while a block has them. With no blocks, they are until a cell is run with others instead.
    last_use = {own.settings: (record, own) for record, own in ran}
    if planned:
        unused = last_use.keys() - {definition_of(record).settings for record in planned}
    else:
        moves = ((own.settings, by_cell[record.id][0]) for record, own in ran)
        unused = {old for old, now in moves if _age(now) > _age(last_use[old][0]) and now.run != last_use[old][0].run}
    in_use = [
        own._replace(
            script=newest[1].script, command=newest[1].command, writer=newest[1].writer, files=files.get(own.patterns)
        )
        for record, own in last_use.values()
        if own.settings not in unused or record.run == newest[0].run
    ]
    counted = {own for own in {own for _, own in defined} if not all(map(own.changes, in_use))}
    return [
        record
        for record, own in defined
        if own in counted
        and (own.files or own.patterns not in edited)
        and not (record.id in by_cell and own.changes(by_cell[record.id][1]))
    ]


def stale_records(records: Sequence[Record], matrix: Matrix, definitions: CurrentDefinitions) -> Iterator[Record]:
    """Those of the matrix's scenarios that fit none of their blocks as they are now, whether or not these have run."""
    for name in matrix.scenarios:
        blocks = [block for block in matrix.blocks if block.scenario.name == name]
        group = [record for record in records if record.scenario == name]
        origins = search_origins(group, list(map(planned_record, blocks)))
        is_stale: dict[object, bool] = {}
        for record in group:
            origin = origins.get(record.id, record)
            recipe = {**record.recipe, "with": origin.recipe.get("with", ())}  # a search's pins are no edit
            # Nor is the image, where that is an axis.
            from_flags = (*record.from_flags, *record.axes.keys() & {"base_image"})
            asked = replace(record, recipe=recipe, input_digests=None, from_flags=from_flags)
            by_flags = _is_defined_by_flags(origin)
            key = definition_of(asked), str(recipe), from_flags, *origin.axes, by_flags
            if key not in is_stale:
                cells = [Cell(id="", scenario=b.scenario, axes=origin.axes, settings=b.settings) for b in blocks]
                changes = (definitions.changes(asked, cell) for cell in ([None] if by_flags else cells))
                is_stale[key] = all(any(map(changes_the_test, names)) for names in changes)
            if is_stale[key]:
                yield record


def for_todays_inputs(history: History, records: Iterable[Record], fits: Callable[[Record], bool]) -> History:
    """The history without the verdicts that came after the last one for today's inputs, as when an edit was undone.

    `records` are all of the cell's. An earlier verdict does not return if a later run has met other versions.
    """
    newest = history.current
    if fits(newest):
        return history
    own = sorted((record for record in records if history_key(record) == history_key(newest)), key=_age)
    for place in reversed(range(len(own))):
        record = own[place]
        if not (record.is_verdict and fits(record)):
            continue
        if not record.executed or record.input_digests is None:  # it has too little to tell its inputs by
            break
        if not all(_had_same_versions(record, later) for later in own[place + 1 :]):
            break
        earlier = History(last_attempt=history.last_attempt)
        for counted in own[: place + 1]:
            earlier.add(counted)
        return earlier
    return history


def _had_same_versions(record: Record, other: Record) -> bool:
    """Whether they agree in each package that both had, and in the system below."""
    ours, theirs = record.all_installed, other.all_installed
    if any(ours[name] != theirs[name] for name in ours.keys() & theirs.keys()):
        return False
    systems = [(one.python, one.image, one.software, one.gpu) for one in (record, other)]
    return not other.executed or systems[0] == systems[1]


def _is_defined_by_flags(record: Record) -> bool:
    """Whether it is of a script that was run with `--with`, and merely has the name of a scenario."""
    marks = {"with": sorted(record.recipe.get("with", ()))}
    return bool(marks["with"]) and (record.id == cell_id(record.scenario, record.axes, marks) or is_search_step(record))


def history_key(record: Record) -> HistoryKey:
    return HistoryKey(record.id, record.platform, record.backend, record.host_kind, record.card)


def _collect(records: Iterable[Record], found: dict[HistoryKey, History]) -> dict[HistoryKey, History]:
    for record in records:
        found.setdefault(history_key(record), History()).add(record)
    return found


def _join_hosts(found: dict[HistoryKey, History]) -> list[History]:
    """Makes one history of a cell's hosts and cards if all have the same result, and else keeps them apart."""
    cells: dict[tuple[str, str], list[History]] = defaultdict(list)
    for key, history in found.items():
        cells[key.cell, key.platform].append(history)
    joined = []
    for group in cells.values():
        if len(group) == 1:
            joined += group
            continue
        joined += join_agreeing(_per_host([record for history in group for record in history.records]))
    return joined


def join_agreeing(apart: Sequence[History]) -> list[History]:
    """Makes one of a cell's histories, led by the first, if all have the same result."""
    if len({cause_of(history.current) for history in apart}) > 1:
        return list(apart)
    first, *others = apart
    return [replace(first, agreeing=tuple(others))]


def _per_host(records: list[Record]) -> list[History]:
    """Splits one cell's records by back end and kind of host, and then by card. The newest comes first."""
    records = sorted(records, key=_age, reverse=True)
    hosts: dict[tuple[str, str | None], list[Record]] = defaultdict(list)
    # An older record does not say its kind of host, and belongs to the kind that first used its back end.
    first_kind = {record.backend: record.host_kind for record in records if record.host_kind is not None}
    for record in records:
        kind = first_kind.get(record.backend) if record.host_kind is None else record.host_kind
        hosts[record.backend, kind].append(record)
    apart: list[History] = []
    attempts: list[Record] = []  # on the hosts that have given no verdict
    for host in sorted(hosts, key=str):
        if any(record.is_verdict for record in hosts[host]):
            apart += _per_card(hosts[host])
        else:
            attempts += hosts[host]
    apart = apart or [History()]
    for history, attempt in product(apart, attempts):
        history.add(attempt)
    return sorted(apart, key=lambda history: _age(history.current), reverse=True)


def _per_card(newest_first: list[Record]) -> list[History]:
    """A record with no card, such as a conflict, belongs to the card that ran next, or to all if none has."""
    cards = {card: History() for card in sorted({record.card for record in newest_first if record.card})}
    everyone = list(cards.values()) or [History()]
    owners = everyone
    for record in newest_first:
        if record.card:
            owners = [cards[record.card]]
        for owner in owners:
            owner.add(record)
    return everyone


def _has_run(record: Record) -> bool:
    return record.status in _RAN and not record.inferred


def _environment(record: Record) -> tuple[object, ...]:
    # Hashes, since 100,000 sets of versions would take hundreds of megabytes.
    installed = record.all_installed
    packages = hash((frozenset(installed.items()), record.writer and record.writer.python))
    settled = (axis for axis in record.axes if axis != "python" and package_of(axis) not in installed)
    rest = (
        {axis: record.axes[axis] for axis in settled}
        | record.direct_axes
        | record.conda_requested
        | {"device": record.device}
    )
    python = record.interpreter or record.axes.get("python")
    host = record.platform, record.host_title, record.card
    return record.scenario, host, record.probe, record.forced, python, packages, frozenset(rest.items())


def _newer(held: Record | None, record: Record) -> Record:
    return record if held is None or _age(record) >= _age(held) else held


def _age(record: Record) -> tuple[str, str, str]:
    """The outcomes of one bundle are all recorded as of its packing, and differ in when they were measured."""
    return sortable(record.recorded or record.time), record.time, record.run
