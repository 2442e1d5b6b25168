"""Corrects the dates of records that a fast clock wrote, so that they hide no later result.

Records are ordered by date. A run that finds some dated in the future notes when it saw them, in a file beside the
records. From then on they are read as no later than that, also once their own date has passed.
"""

import json
import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Protocol, TypeVar

from pydantic import TypeAdapter

from compatgrid.model.record import Record, timestamp
from compatgrid.model.status import Status
from compatgrid.project.generated import DETAILS

log = logging.getLogger(__name__)
FOLDER = Path(DETAILS, "clock")
TICK = timedelta(microseconds=1)
DRIFT = timedelta(minutes=10)  # by which sound clocks may differ
LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)


class Dated(Protocol):
    """A record, or a part of one that says when it was made."""

    @property
    def run(self) -> str: ...
    @property
    def time(self) -> str: ...
    @property
    def recorded(self) -> str: ...


D = TypeVar("D", bound=Dated)


@dataclass(frozen=True)
class Sighting:
    """Says that a run's records, up to the one `dated` so, were already there when they were `seen`."""

    dated: str
    seen: str


class RecordDates:
    """Corrects dates by the sightings that are stored in these results folders."""

    def __init__(self, results_folders: Iterable[Path]) -> None:
        self._sightings: dict[str, list[Sighting]] = {}
        self._now = _as_text(datetime.now(UTC))
        self._ahead: dict[str, str] = {}  # the latest date of each run that is in the future
        for folder in results_folders:
            for path in (folder / FOLDER).glob("*.json"):
                with suppress(OSError, ValueError):
                    self._read_sightings(path)

    def _read_sightings(self, path: Path) -> None:
        by_run = TypeAdapter(dict[str, Sighting]).validate_json(path.read_bytes())
        for run, sighting in by_run.items():
            self._sightings.setdefault(run, []).append(sighting)

    def is_sound(self, record: Dated) -> bool:
        """Returns whether the record's dates count as they are written."""
        return sortable(record.recorded) <= self._now and record.run not in self._sightings

    def correct(self, record: Record) -> Record:
        """Returns the record with the dates by which it counts, which are never later than those written."""
        if self.is_sound(record):
            return record
        self._now = _as_text(datetime.now(UTC))  # another run may have recorded it a moment ago
        written = sortable(record.recorded)
        recorded = written
        measured = sortable(record.time)
        first_seen = self._now
        for sighting in self._sightings.get(record.run, ()):
            if written <= sighting.dated:
                recorded = min(recorded, sighting.seen)
                measured = min(measured, sighting.seen.partition(".")[0])  # `time` has whole seconds
                first_seen = min(first_seen, sighting.seen)
        if recorded > self._now:
            self._ahead[record.run] = max(written, self._ahead.get(record.run, ""))

        # Nobody knows when it really ran. A pass then replaces only the results that its run is known to have followed.
        is_far_ahead = _as_time(written) - _as_time(first_seen) > DRIFT
        if is_far_ahead and record.status is Status.PASS and record.not_before:
            recorded = min(recorded, sortable(record.not_before))
        return replace(record, recorded=f"{recorded}Z", time=f"{measured}Z")

    def note_future_runs(self, results: Path, own_run: str) -> bool:
        """Writes down the runs in which `correct` has met a future date. Returns whether it wrote any."""
        if not self._ahead:
            return False
        sightings = {}
        seen = datetime.now(UTC)
        for run in sorted(self._ahead, key=lambda run: self._ahead[run], reverse=True):
            seen -= TICK  # so that they keep their order
            sightings[run] = {"dated": self._ahead[run], "seen": _as_text(seen)}
        latest = max(self._ahead.values())[:19]
        log.warning("Some records are dated as late as %s, so a clock is wrong. This run counts as newer.", latest)
        try:
            (results / FOLDER).mkdir(parents=True, exist_ok=True)
            (results / FOLDER / f"{own_run}.json").write_text(json.dumps(sightings))
        except OSError:  # the run cannot write its records either, and says so
            return False
        return True


def age_order(record: Dated) -> tuple[str, str, str]:
    """Returns a key that sorts records from the oldest to the newest.

    The outcomes of one bundle are all recorded as of its packing, and differ in when they were measured.
    """
    return sortable(record.recorded or record.time), record.time, record.run


def newer(held: D | None, record: D) -> D:
    """Returns the newer of the two. The second wins a tie."""
    if held and age_order(held) > age_order(record):
        return held
    return record


def just_after(recorded: str) -> str:
    """Returns the first moment after a record's date."""
    return timestamp("microseconds", _as_time(recorded) + TICK)


def sortable(time: str) -> str:
    """Returns a record's time as text that sorts. With its Z, 00.5 would come before 00."""
    return time.removesuffix("Z")


def _as_text(moment: datetime) -> str:
    return sortable(timestamp("microseconds", moment))


def _as_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text).replace(tzinfo=UTC)
    except ValueError:
        return LONG_AGO
