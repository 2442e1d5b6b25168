"""Cells as JSON, for `report`, `run` and `map`. report.schema.json describes it."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from pydantic import SerializerFunctionWrapHandler, model_serializer

from compatgrid.base.json_model import JsonModel
from compatgrid.base.text import dumps
from compatgrid.model.record import FORMAT_VERSION, Record
from compatgrid.model.status import Status
from compatgrid.output.entries import ReportCell, by_scenario
from compatgrid.output.known_issues import Issue
from compatgrid.output.report_content import Report
from compatgrid.rules.places import ErrorPlace, PublishedPlaces, places_to_publish

# A compact report leaves out these fields, which `check` does not read.
NOT_FOR_CHECK = (
    *("notes", "host_suspicions", "seconds", "image", "host", "software", "not_before"),
    *("input_digests", "test_results", "kept", "attempt"),
)
# It also leaves out every empty field but these, which the schema requires.
REQUIRED = ("axes", "known", "reason", "error", "installed", "run", "time", "backend", "cached", "probe", "inferred")


class CellsJson(JsonModel):
    """The whole records of the cells that a command has measured."""

    version: int = FORMAT_VERSION
    cells: Sequence[Record]


class RecordJson(JsonModel):
    """A record whose fields are written as this object's own, beside those that a subclass adds."""

    LEFT_OUT: ClassVar[tuple[str, ...]] = ()
    record: Record

    @model_serializer(mode="wrap")
    def _flatten(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        added = serialize(self)
        recorded: dict[str, Any] = added.pop("record")
        for name in self.LEFT_OUT:
            del recorded[name]
        return {**recorded, **added}


class AttemptJson(JsonModel):
    """An error or a host's skip that is newer than the cell's verdict."""

    status: Status
    reason: str | None
    time: str
    run: str


class PublishedRecordJson(RecordJson):
    LEFT_OUT = ("key", "lock", "locked", "runtime", "log")  # the bulk of a record; `show --json` has them


class ReportCellJson(PublishedRecordJson):
    stale: bool
    edited: Sequence[str]
    attempt: AttemptJson | None
    raised_at: ErrorPlace | None  # in place of the log, for `check --report`


class MissingCellJson(JsonModel):
    id: str
    scenario: str
    axes: Mapping[str, str]


class ScenarioJson(JsonModel):
    name: str
    title: str
    description: str


class KnownIssueJson(JsonModel):
    name: str
    title: str
    description: str
    error: str | None
    match: str
    test: str | None
    where: Mapping[str, Sequence[str]]
    scenarios: Sequence[str]
    link: str | None
    workaround: str | None
    rule: str | None
    rule_data: Any  # in the shape that `rules/known_rules.py` reads back


class ReportJson(JsonModel):
    version: int = FORMAT_VERSION
    cells: list[ReportCellJson]
    earlier: list[PublishedRecordJson]
    missing: list[MissingCellJson]
    known: list[KnownIssueJson]
    scenarios: list[ScenarioJson]  # those that have a title or a description

    def pieces(self, *, compact: bool = False) -> Iterator[str]:
        """Yields the JSON with a cell to a line, so that changes to a published report can be read."""
        yield f'{{"version": {self.version}'
        for name in ("cells", "earlier", "missing", "known", "scenarios"):
            yield f',\n"{name}": ['
            yield from _one_to_a_line(getattr(self, name), compact=compact)
            yield "]"
        yield "}\n"


def _one_to_a_line(items: Iterable[JsonModel], *, compact: bool) -> Iterator[str]:
    separator = "\n"
    for item in items:
        text = item.to_text()
        if compact and isinstance(item, RecordJson):
            text = _compacted(text)
        yield separator + text
        separator = ",\n"


def _compacted(record_text: str) -> str:
    kept = {}
    for name, value in json.loads(record_text).items():
        if name in REQUIRED or (value and name not in NOT_FOR_CHECK):
            kept[name] = value
    if "writer" in kept:
        kept["writer"] |= {"lock": "", "locked": []}
    return dumps(kept, separators=(",", ":"))


def report_json(report: Report) -> ReportJson:
    cells = []
    missing = []
    places = places_to_publish(entry.record for entry in report.entries)
    for entry in report.entries:
        record = entry.record
        if entry.missing:
            missing.append(MissingCellJson(id=record.id, scenario=record.scenario, axes=record.axes))
        else:
            cells.append(_cell_json(entry, places))
    return ReportJson(
        cells=cells,
        earlier=[PublishedRecordJson(record=record) for record in report.earlier],
        missing=missing,
        known=[_issue_json(issue) for issue in report.issues],
        scenarios=_scenarios_json(report),
    )


def _scenarios_json(report: Report) -> list[ScenarioJson]:
    described = []
    for name in by_scenario(report.entries):
        scenario = ScenarioJson(name=name, title=report.title_of(name), description=report.description_of(name))
        if scenario.title != name or scenario.description:
            described.append(scenario)
    return described


def attempt_json(attempt: Record | None) -> AttemptJson | None:
    if not attempt:
        return None
    return AttemptJson(status=attempt.status, reason=attempt.reason, time=attempt.time, run=attempt.run)


def _cell_json(entry: ReportCell, places: PublishedPlaces) -> ReportCellJson:
    record = entry.record
    return ReportCellJson(
        record=record,
        stale=entry.stale,
        edited=entry.edited,
        attempt=attempt_json(entry.attempt),
        raised_at=places.get((record.scenario, record.error)) if record.error else None,
    )


def _issue_json(issue: Issue) -> KnownIssueJson:
    known = issue.known
    return KnownIssueJson(
        name=known.name,
        title=known.title,
        description=known.description,
        error=known.error,
        match=known.match,
        test=known.test,
        where={condition.name: condition.alternatives for condition in known.where},
        scenarios=known.scenarios,
        link=known.link,
        workaround=known.workaround,
        rule=issue.rule,
        rule_data=issue.known_rule.to_json() if issue.known_rule else None,
    )
