"""What `explain --json` prints."""

from collections.abc import Sequence

from compatgrid.base.json_model import JsonModel
from compatgrid.commands.explain.known_entries import Where, where_of
from compatgrid.rules.findings import Finding
from compatgrid.rules.loose_bounds import LooseBound, loose_bounds
from compatgrid.rules.reach import Reach, Releases, reach_of


class CauseErrorJson(JsonModel):
    type: str
    message: str


class CauseJson(JsonModel):
    """The fields from `rule` to `exhaustive`, and the last two, are empty if there is no rule."""

    scenario: str
    name: str
    known: str | None
    error: CauseErrorJson
    match: str
    test: str | None
    probe: bool
    failing: list[str]
    passing: int
    rule: str | None = None
    reason: str | None = None  # why there is no rule
    where: Sequence[Where] = ()
    rivals: Sequence[str] = ()
    ambiguous: bool = False
    exhaustive: bool = False
    rule_among_failures: str | None
    reach: Reach | None = None
    loose_bounds: Sequence[LooseBound] = ()


class ExplainJson(JsonModel):
    version: int = 1
    causes: list[CauseJson]


def cause_json(finding: Finding, releases: Releases) -> CauseJson:
    cause = finding.cause
    without_rule = CauseJson(
        scenario=finding.scenario,
        name=finding.name,
        known=finding.name if cause.is_known else None,
        error=CauseErrorJson(type=cause.failures[0].type, message=cause.failures[0].message),
        match=cause.entry.match,
        test=cause.entry.test,
        probe=finding.probe,
        failing=[record.id for record in finding.failing],
        passing=len(finding.passing),
        rule_among_failures=str(finding.among_failures.rule) if finding.among_failures else None,
    )
    fit = finding.fit
    if not fit:
        return without_rule.model_copy(update={"reason": finding.no_rule})
    return without_rule.model_copy(
        update={
            "rule": str(fit.rule),
            "where": where_of(fit.rule),
            "rivals": [str(rule) for rule in fit.rivals],
            "ambiguous": bool(fit.ties),
            "exhaustive": fit.exhaustive,
            "reach": reach_of(fit.rule, finding.failing, finding.passing, releases),
            "loose_bounds": loose_bounds(fit.rule, cause),
        }
    )
