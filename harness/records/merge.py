"""Which of a cell's many records stands."""

from collections.abc import Iterable

from harness.records.record import Record


def current(records: Iterable[Record]) -> list[Record]:
    """Per cell and platform, the newest verdict. An `error` or a host's skip stands only where there is none."""
    standing: dict[tuple[str, str], Record] = {}
    for record in records:
        other = standing.get((record.id, record.platform))
        if other is None or _rank(record) > _rank(other):
            standing[record.id, record.platform] = record
    return list(standing.values())


def _rank(record: Record) -> tuple[bool, str, str]:
    return record.is_verdict, record.recorded, record.run
