"""What `check --json` prints."""

from typing import Any

from compatgrid.base.json_model import JsonModel
from compatgrid.commands.check.answer_kinds import Answer
from compatgrid.commands.check.basis import ResultsSource
from compatgrid.commands.check.conditions import Truth
from compatgrid.commands.check.error_matches import ErrorMatch
from compatgrid.commands.check.hits import Hit
from compatgrid.commands.check.remedy import Remedy
from compatgrid.commands.check.result import CheckResult
from compatgrid.commands.check.runs import ScenarioRun
from compatgrid.commands.check.scenario_answers import ScenarioAnswer
from compatgrid.commands.check.wording import describe_other_place, describe_versions_of
from compatgrid.matrix.blocks import Known
from compatgrid.output.reading_words import shown_line
from compatgrid.project.pasted.reading import Reading

MOST_UNUSED_LINES = 100


class CheckedEnvironmentJson(JsonModel):
    source: str
    python: str | None
    device: str


class UnusedLineJson(JsonModel):
    line: int
    text: str


class ReadingJson(JsonModel):
    versions: dict[str, str]
    mentioned: list[str]  # those of the `versions`, and perhaps Python, that may not be the installed ones
    absent: list[str]
    complete: bool
    disagreements: dict[str, tuple[str, ...]]
    cures: dict[str, tuple[str, ...]]
    unused: list[UnusedLineJson]


class IssueEntryJson(JsonModel):
    name: str
    error: str | None
    match: str
    test: str | None
    link: str | None
    workaround: str | None


class HitJson(IssueEntryJson):
    known: str | None
    rule: str | None
    provided: list[str]
    probe: bool


class ErrorMatchJson(IssueEntryJson):
    known: str | None
    answer: Answer
    line: int
    rule: str | None
    versions_match: bool | None  # None where the environment cannot tell
    why: str
    ask_for: tuple[str, ...]


class RemedyChangeJson(JsonModel):
    package: str
    have: str
    want: str


class RemedyJson(JsonModel):
    cell: str
    changes: list[RemedyChangeJson]
    install: list[str]


class ScenarioAnswerJson(JsonModel):
    scenario: str
    answer: Answer
    cell: str | None
    issues: list[HitJson]
    nearest_pass: RemedyJson | None
    notes: tuple[str, ...]


class ScenarioRunJson(JsonModel):
    scenario: str
    answer: Answer
    cell: dict[str, Any] | None
    issue: IssueEntryJson | None
    note: str | None


class BasisJson(JsonModel):
    source: ResultsSource
    first_day: str | None
    last_day: str | None


class CheckJson(JsonModel):
    version: int = 1
    answer: Answer
    environment: CheckedEnvironmentJson
    scenarios: list[ScenarioAnswerJson]
    traceback: list[ErrorMatchJson] | None  # None if the text has no error
    runs: list[ScenarioRunJson]
    elsewhere: list[ErrorMatchJson]  # recorded messages that the text has from another place
    ask_for: list[str]
    read: ReadingJson | None  # None for an interpreter
    results: BasisJson


def check_json(outcome: CheckResult) -> CheckJson:
    environment = outcome.environment
    basis = outcome.basis
    matches = [_match(match) for match in outcome.matches if not match.is_from_elsewhere]
    return CheckJson(
        answer=outcome.answer,
        environment=CheckedEnvironmentJson(
            source=environment.source, python=environment.python, device=environment.device
        ),
        scenarios=list(map(_verdict, outcome.verdicts)),
        traceback=matches if outcome.reports_failure else None,
        runs=list(map(_trial, outcome.trials)),
        elsewhere=[_match(match) for match in outcome.matches if match.is_from_elsewhere],
        ask_for=outcome.ask_for,
        read=_reading(outcome.reading) if outcome.reading else None,
        results=BasisJson(source=basis.source, first_day=basis.first_day, last_day=basis.last_day),
    )


def _reading(reading: Reading) -> ReadingJson:
    unused = reading.unused[:MOST_UNUSED_LINES]
    return ReadingJson(
        versions=reading.labels | reading.versions,
        mentioned=sorted(reading.only_mentioned),
        absent=sorted(reading.absent),
        complete=reading.complete,
        disagreements=reading.disagreements,
        cures=reading.cures,
        unused=[UnusedLineJson(line=line.number, text=shown_line(line.text)) for line in unused],
    )


def _verdict(verdict: ScenarioAnswer) -> ScenarioAnswerJson:
    return ScenarioAnswerJson(
        scenario=verdict.scenario,
        answer=verdict.answer,
        cell=verdict.cell.id if verdict.cell else None,
        issues=list(map(_hit, verdict.hits)),
        nearest_pass=_remedy(verdict.remedy) if verdict.remedy else None,
        notes=verdict.notes,
    )


def _hit(hit: Hit) -> HitJson:
    finding = hit.finding
    return HitJson(
        **_entry_fields(finding.cause.entry),
        known=finding.name if finding.cause.is_known else None,
        rule=hit.fails_where or None,
        provided=list(map(str, hit.provided)),
        probe=finding.probe,
    )


def _remedy(remedy: Remedy) -> RemedyJson:
    changes = [RemedyChangeJson(package=change.package, have=change.old, want=change.new) for change in remedy.changes]
    return RemedyJson(cell=remedy.cell.id, changes=changes, install=remedy.requirements)


def _match(match: ErrorMatch) -> ErrorMatchJson:
    as_json = {Truth.YES: True, Truth.NO: False, Truth.UNKNOWN: None}
    return ErrorMatchJson(
        **_entry_fields(match.entry),
        known=match.entry.name if match.signature.is_known else None,
        answer=match.answer,
        line=match.occurrence.line,
        rule=str(match.rule) if match.rule else None,
        versions_match=as_json[match.versions_match],
        why=describe_other_place(match) if match.is_from_elsewhere else describe_versions_of(match),
        ask_for=match.ask_for,
    )


def _trial(trial: ScenarioRun) -> ScenarioRunJson:
    return ScenarioRunJson(
        scenario=trial.scenario,
        answer=trial.answer,
        cell=trial.record.to_json() if trial.record else None,
        issue=IssueEntryJson(**_entry_fields(trial.entry)) if trial.entry else None,
        note=trial.note or None,
    )


def _entry_fields(entry: Known) -> dict[str, Any]:
    return {name: getattr(entry, name) for name in IssueEntryJson.model_fields}
