"""The whole answer of `check`, and its JSON."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from compatgrid.commands.check.compare import with_origins
from compatgrid.commands.check.environment import Environment
from compatgrid.commands.check.hits import Hit
from compatgrid.commands.check.remedy import Remedy
from compatgrid.commands.check.runs import ScenarioRun, missing_for
from compatgrid.commands.check.scenario_answers import Answer, ScenarioAnswer, answer_for
from compatgrid.commands.check.tracebacks import TracebackMatch, match_traceback
from compatgrid.matrix.blocks import Known
from compatgrid.model.record import Record
from compatgrid.results.history import of_newest_definition
from compatgrid.rules.evidence_sources import Evidence
from compatgrid.rules.findings import Finding, find
from compatgrid.rules.known_rules import KnownRule
from compatgrid.rules.shortest import Fit


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    environment: Environment
    verdicts: Sequence[ScenarioAnswer]
    matches: Sequence[TracebackMatch] | None  # None if no traceback was given
    trials: Sequence[ScenarioRun]

    @property
    def answer(self) -> Answer:
        """The worst of all. What ran in the environment itself outweighs the records."""
        ran = {trial.scenario for trial in self.trials if trial.answer is not Answer.UNTESTED}
        answers = {trial.answer for trial in self.trials} | {v.answer for v in self.verdicts if v.scenario not in ran}
        if any(match.versions_match for match in self.matches or ()):
            answers.add(Answer.AFFECTED)
        elif self.matches is not None and Answer.PASSES in answers:
            answers.add(Answer.UNTESTED)  # something does fail here, and no cell shows it
        return next((a for a in Answer if a in answers and a is not Answer.UNRELATED), Answer.UNTESTED)

    @property
    def is_affected(self) -> bool:
        return self.answer in (Answer.AFFECTED, Answer.LIKELY)

    def to_json(self) -> dict[str, Any]:
        environment = self.environment
        return {
            "version": 1,
            "answer": self.answer,
            "environment": {"source": environment.source, "python": environment.python, "device": environment.device},
            "scenarios": list(map(_verdict, self.verdicts)),
            "traceback": None if self.matches is None else list(map(_match, self.matches)),
            "runs": list(map(_trial, self.trials)),
        }


def check_environment(
    environment: Environment, evidence: Evidence, traceback: str | None, trials: Sequence[ScenarioRun] = ()
) -> CheckResult:
    by_scenario: dict[str, list[Record]] = defaultdict(list)
    for record in of_newest_definition(evidence.records, evidence.blocks):
        by_scenario[record.scenario].append(record)
    findings, verdicts = [], []
    for scenario in sorted(by_scenario):
        records = with_origins(by_scenario[scenario], evidence.blocks)
        found = [_with_published_rule(finding, evidence.rules) for finding in find(records, evidence.entries)]
        findings += found
        verdicts.append(answer_for(environment, records, found))
    unrecorded = {block.scenario.name for block in evidence.blocks} - by_scenario.keys() - {t.scenario for t in trials}
    verdicts += [_unrecorded(environment, name, evidence) for name in sorted(unrecorded)]
    verdicts.sort(key=lambda verdict: list(Answer).index(verdict.answer))
    seen = None if traceback is None else match_traceback(traceback, evidence.entries, findings, environment)
    return CheckResult(environment=environment, verdicts=verdicts, matches=seen, trials=trials)


def _unrecorded(environment: Environment, scenario: str, evidence: Evidence) -> ScenarioAnswer:
    if missing := min((missing_for(b, environment) for b in evidence.blocks if b.scenario.name == scenario), key=len):
        return ScenarioAnswer(
            scenario=scenario,
            answer=Answer.UNRELATED,
            notes=(f"it needs {', '.join(missing)}, which this environment lacks",),
        )
    note = "it has changed since its cells were recorded" if scenario in evidence.edited else "no cell is recorded"
    return ScenarioAnswer(scenario=scenario, answer=Answer.UNTESTED, notes=(note,))


def _verdict(verdict: ScenarioAnswer) -> dict[str, Any]:
    return {
        "scenario": verdict.scenario,
        "answer": verdict.answer,
        "cell": verdict.cell and verdict.cell.id,
        "issues": list(map(_hit, verdict.hits)),
        "nearest_pass": verdict.remedy and _remedy(verdict.remedy),
        "notes": verdict.notes,
    }


def _hit(hit: Hit) -> dict[str, Any]:
    finding = hit.finding
    return {
        **_entry(finding.cause.entry),
        "known": finding.name if finding.cause.is_known else None,
        "rule": finding.narrowest and str(finding.narrowest.rule),
        "provided": list(map(str, hit.provided)),
        "probe": finding.probe,
    }


def _remedy(remedy: Remedy) -> dict[str, Any]:
    changes = [{"package": change.package, "have": change.old, "want": change.new} for change in remedy.changes]
    return {"cell": remedy.cell.id, "changes": changes, "install": remedy.requirements}


def _match(match: TracebackMatch) -> dict[str, Any]:
    rule = match.rule and str(match.rule)
    return {**_entry(match.entry), "rule": rule, "versions_match": match.versions_match, "why": match.why}


def _trial(trial: ScenarioRun) -> dict[str, Any]:
    return {
        "scenario": trial.scenario,
        "answer": trial.answer,
        "cell": trial.record and trial.record.to_json(),
        "issue": trial.entry and _entry(trial.entry),
        "note": trial.note or None,
    }


def _entry(entry: Known) -> dict[str, Any]:
    return {name: getattr(entry, name) for name in ("name", "error", "match", "test", "link", "workaround")}


def _with_published_rule(finding: Finding, rules: Mapping[str, KnownRule]) -> Finding:
    """Gives the finding the report's own rule, unless the report's cells contradict that.

    That rule is more precise, since it rests on records that the report leaves out, such as a bisection's.
    """
    published = rules.get(finding.name)
    if not finding.cause.is_known or published is None or published.on_probes != finding.probe:
        return finding
    rule = published.rule
    if not all(map(rule.covers, finding.failing)) or any(map(rule.covers, finding.passing)):
        return finding
    return replace(finding, among_failures=Fit(rule=rule, rivals=(), ties=(), exhaustive=False))
