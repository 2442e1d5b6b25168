"""Which of a cell's many records stands, and which others still matter."""

from collections.abc import Iterable
from dataclasses import dataclass

from harness.model.record import Record
from harness.model.status import Status


@dataclass(slots=True)
class History:
    """The records of one cell on one platform that anything reads. They may be added in any order."""

    verdict: Record | None = None
    previous: Record | None = None  # the verdict of the run before
    last_pass: Record | None = None
    last_attempt: Record | None = None  # the newest `error` or host's skip

    def add(self, record: Record) -> None:
        if not record.is_verdict:
            self.last_attempt = _newer(self.last_attempt, record)
            return
        if record.status is Status.PASS:
            self.last_pass = _newer(self.last_pass, record)
        newest = _newer(self.verdict, record)
        other = self.verdict if newest is record else record
        # A run speaks once of a cell, however often its file was copied.
        if other and other.run != newest.run:
            same_run = self.previous and self.previous.run == newest.run
            self.previous = other if same_run else _newer(self.previous, other)
        self.verdict = newest

    def may_hold(self, recorded: str, *, passed: bool) -> bool:
        """False if a record of that time is sure to be outdated."""
        floors = [self.previous, self.last_pass] if passed else [self.previous]
        return any(not floor or recorded.removesuffix("Z") >= _age(floor)[0] for floor in floors)

    @property
    def standing(self) -> Record:
        """The newest verdict. An `error` or a host's skip stands only where there is none."""
        standing = self.verdict or self.last_attempt
        assert standing, "a history starts with a record"
        return standing

    @property
    def attempt(self) -> Record | None:
        """An `error` or a host's skip that is newer than the verdict, and did not displace it."""
        newer = self.verdict and self.last_attempt and _age(self.last_attempt) > _age(self.verdict)
        return self.last_attempt if newer else None

    @property
    def records(self) -> list[Record]:
        return [r for r in (self.standing, self.previous, self.last_pass, self.attempt) if r]


def histories(records: Iterable[Record]) -> list[History]:
    found: dict[tuple[str, str], History] = {}
    for record in records:
        found.setdefault((record.id, record.platform), History()).add(record)
    return list(found.values())


def current(records: Iterable[Record]) -> list[Record]:
    """The standing record of each cell, on each platform."""
    return [history.standing for history in histories(records)]


def _newer(held: Record | None, record: Record) -> Record:
    return record if held is None or _age(record) >= _age(held) else held


def _age(record: Record) -> tuple[str, str]:
    return (record.recorded or record.time).removesuffix("Z"), record.run  # so that 00.5 comes after 00
