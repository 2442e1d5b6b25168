"""Picks from each cell's records the few that views show: its verdict, the one before, and its last pass.

A cell has a history for each machine that it ran on. Here a machine is a back end, a kind of host and a model of card.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from compatgrid.base.errors import UsageError, did_you_mean
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.results.causes import cause_of
from compatgrid.results.clock import age_order, newer, sortable
from compatgrid.results.record_reader import RecordLabel, RecordReader


class HistoryKey(msgspec.Struct, frozen=True, gc=False):
    """A result replaces only those that agree with it in all of this."""

    cell: str
    platform: str
    backend: str
    host_kind: str | None
    card: str | None


@dataclass(slots=True)
class History:
    """The records that views use, of one cell on one machine. Add them in any order."""

    verdict: Record | None = None
    previous: Record | None = None  # the verdict of the run before
    last_pass: Record | None = None
    last_attempt: Record | None = None  # the newest `error` or host's skip
    agreeing: tuple["History", ...] = ()  # those of the other machines, if all have the same result as this one

    def add(self, record: Record) -> None:
        if not record.is_verdict:
            self.last_attempt = newer(self.last_attempt, record)
            return
        if record.status is Status.PASS:
            self.last_pass = newer(self.last_pass, record)
        if not self.verdict:
            self.verdict = record
            return
        older, self.verdict = sorted([self.verdict, record], key=age_order)
        # A run counts once for a cell, however often its file was copied.
        if older.run == self.verdict.run:
            return
        if self.previous and self.previous.run == self.verdict.run:
            self.previous = older
        else:
            self.previous = newer(self.previous, older)

    def may_keep(self, label: RecordLabel) -> bool:
        """Returns False if the record with this label is sure to be outdated."""
        date = sortable(label.recorded or label.time)
        if _may_replace(date, self.previous):
            return label.is_verdict or _may_replace(date, self.last_attempt)
        # Of all that is older than the previous verdict, only the last pass is kept.
        return label.status is Status.PASS and _may_replace(date, self.last_pass)

    @property
    def current(self) -> Record:
        """The newest verdict, or else the newest `error` or host's skip."""
        current = self.verdict or self.last_attempt
        assert current, "a history starts with a record"
        return current

    @property
    def attempt(self) -> Record | None:
        """An `error` or a host's skip that is newer than the verdict, and did not replace it."""
        if self.verdict and self.last_attempt and age_order(self.last_attempt) > age_order(self.verdict):
            return self.last_attempt
        return None

    @property
    def per_machine(self) -> tuple["History", ...]:
        """A history for each machine that this one stands for: itself, and those that agree with it."""
        return self, *self.agreeing

    @property
    def records(self) -> list[Record]:
        """Every record that it holds, for all its machines. One may occur twice."""
        found: list[Record] = []
        for history in self.per_machine:
            found += filter(None, (history.current, history.previous, history.last_pass, history.attempt))
        return found


def _may_replace(date: str, held: Record | None) -> bool:
    return not held or date >= sortable(held.recorded or held.time)


def histories(records: Iterable[Record]) -> list[History]:
    """Returns one for each cell and platform, or one for each machine if their results differ."""
    found: dict[HistoryKey, History] = defaultdict(History)
    for record in records:
        found[history_key(record)].add(record)
    return _join_machines(found)


def read_histories(
    folder: Path,
    slim: Callable[[Record], Record] = lambda record: record,
    *,
    partial: bool = False,
    cells: Container[str] | None = None,
) -> list[History]:
    """Returns the same as `histories(map(slim, read_records(folder)))`, without parsing the outdated lines.

    With `cells`, it reads only the cells that have these ids.
    """
    found: dict[HistoryKey, History] = defaultdict(History)
    reader = RecordReader(folder, partial=partial)
    for line in reader.lines():
        label = line.label()
        if label:
            if cells is not None and label.id not in cells:
                continue
            history = found.get(history_key(label))
            if history and not history.may_keep(label):
                continue
        record = reader.parse(line)
        if record and (cells is None or record.id in cells):
            found[history_key(record)].add(slim(record))
    return _join_machines(found)


def is_name_of_cell(given: str, cell_id: str) -> bool:
    """Returns whether the user means this cell. They may give its id, or only the digest that ends it."""
    return given in (cell_id, cell_id.rpartition("-")[2])


def find_histories(found: Sequence[History], wanted: str) -> list[History]:
    """Returns the histories of the cell that the user named. The newest verdict comes first."""
    matching = [history for history in found if is_name_of_cell(wanted, history.current.id)]
    if not matching:
        hint = did_you_mean(wanted, (history.current.id for history in found))
        raise UsageError(f"no cell {wanted!r} is recorded{hint or '; `compatgrid run` records cells'}")
    matching.sort(key=lambda history: (history.current.is_verdict, age_order(history.current)), reverse=True)
    return [history for history in matching if history.current.id == matching[0].current.id]


def for_todays_inputs(history: History, records: Iterable[Record], fits: Callable[[Record], bool]) -> History:
    """Drops the verdicts that came after the last one for today's inputs, as when an edit was undone.

    `records` are all of the cell's. An earlier verdict does not return if a later run has met other versions.
    """
    newest = history.current
    if fits(newest):
        return history
    kept = [record for record in records if history_key(record) == history_key(newest)]
    kept.sort(key=age_order)
    later = []
    while kept and not (kept[-1].is_verdict and fits(kept[-1])):
        later.append(kept.pop())
    if not kept:
        return history

    todays = kept[-1]
    if not todays.executed or todays.input_digests is None:  # it has too little to tell its inputs by
        return history
    if not all(_had_same_versions(todays, record) for record in later):
        return history
    earlier = History(last_attempt=history.last_attempt)
    for record in kept:
        earlier.add(record)
    return earlier


def _had_same_versions(record: Record, other: Record) -> bool:
    """Returns whether they agree in each package that both had, and in the system below."""
    ours = record.all_installed
    theirs = other.all_installed
    if any(ours[name] != theirs[name] for name in ours.keys() & theirs.keys()):
        return False
    return not other.executed or _system_of(record) == _system_of(other)


def _system_of(record: Record) -> tuple[object, ...]:
    return record.python, record.image, record.software, record.gpu


def history_key(record: Record | RecordLabel) -> HistoryKey:
    return HistoryKey(record.id, record.platform, record.backend, record.host_kind, record.card)


def _join_machines(found: dict[HistoryKey, History]) -> list[History]:
    """Makes one history of a cell's machines if all have the same result, and else keeps them apart.

    So a report shows a cell once, however many machines ran it, yet a pass on one never hides a failure on another.
    """
    cells: dict[tuple[str, str], list[History]] = defaultdict(list)
    for key, history in found.items():
        cells[key.cell, key.platform].append(history)
    joined = []
    for group in cells.values():
        if len(group) == 1:
            joined += group
            continue
        # Some records do not name their machine in full, such as a conflict, which has no card. So their keys set
        # them apart. Only with all of the cell's records at hand can each be given to the machine that it belongs to.
        records: list[Record] = []
        for history in group:
            records += history.records
        joined += join_agreeing(_split_by_machine(records))
    return joined


def join_agreeing(apart: Sequence[History]) -> list[History]:
    """Makes one of a cell's histories, led by the first, if all have the same result."""
    if len({cause_of(history.current) for history in apart}) > 1:
        return list(apart)
    first, *others = apart
    return [replace(first, agreeing=tuple(others))]


def _split_by_machine(records: list[Record]) -> list[History]:
    """Splits one cell's records by back end and kind of host, and then by card. The newest comes first."""
    records = sorted(records, key=age_order, reverse=True)
    hosts: dict[tuple[str, str | None], list[Record]] = defaultdict(list)
    # An older record does not say its kind of host, and belongs to the kind that first used its back end.
    first_kind = {record.backend: record.host_kind for record in records if record.host_kind is not None}
    for record in records:
        kind = record.host_kind
        if kind is None:
            kind = first_kind.get(record.backend)
        hosts[record.backend, kind].append(record)
    apart: list[History] = []
    attempts: list[Record] = []  # on the hosts that have given no verdict
    for host in sorted(hosts, key=str):
        if any(record.is_verdict for record in hosts[host]):
            apart += _split_by_card(hosts[host])
        else:
            attempts += hosts[host]
    if not apart:
        apart.append(History())
    for history in apart:
        for attempt in attempts:
            history.add(attempt)
    return sorted(apart, key=lambda history: age_order(history.current), reverse=True)


def _split_by_card(newest_first: list[Record]) -> list[History]:
    """Splits one host's records by card.

    A record with no card, such as a conflict, belongs to the card that ran next, or to all if none has.
    """
    models = {record.card for record in newest_first if record.card}
    cards = {model: History() for model in sorted(models)}
    everyone = list(cards.values()) or [History()]
    owners = everyone
    for record in newest_first:
        if record.card:
            owners = [cards[record.card]]
        for owner in owners:
            owner.add(record)
    return everyone
