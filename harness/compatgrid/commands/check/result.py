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
from compatgrid.commands.check.scenario_answers import Answer, ScenarioAnswer, answer_for, note_on_missing
from compatgrid.commands.check.tracebacks import TracebackMatch, match_traceback
from compatgrid.matrix.blocks import Known
from compatgrid.model.record import Record
from compatgrid.results.counted_records import of_newest_definition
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
        answers = {trial.answer for trial in self.trials}
        settled = {trial.scenario for trial in self.trials if trial.answer is not Answer.UNTESTED}
        answers |= {verdict.answer for verdict in self.verdicts if verdict.scenario not in settled}
        if self.matches is not None:
            if any(match.versions_match for match in self.matches):
                return Answer.AFFECTED
            answers.discard(Answer.PASSES)  # something does fail here, and no cell shows it
        answers.discard(Answer.UNRELATED)
        return min(answers, key=_worst_first, default=Answer.UNTESTED)

    @property
    def is_affected(self) -> bool:
        return self.answer in (Answer.AFFECTED, Answer.LIKELY)

    def to_json(self) -> dict[str, Any]:
        environment = self.environment
        return {
            "version": 1,
            "answer": self.answer,
            "environment": {"source": environment.source, "python": environment.python, "device": environment.device},
            "scenarios": list(map(_verdict_json, self.verdicts)),
            "traceback": None if self.matches is None else list(map(_match_json, self.matches)),
            "runs": list(map(_trial_json, self.trials)),
        }


def check_environment(
    environment: Environment, evidence: Evidence, traceback: str | None, trials: Sequence[ScenarioRun] = ()
) -> CheckResult:
    """Judges the environment by each scenario's records, and looks for their failures in the traceback."""
    by_scenario: dict[str, list[Record]] = defaultdict(list)
    for record in of_newest_definition(evidence.records, evidence.blocks):
        by_scenario[record.scenario].append(record)

    all_findings = []
    verdicts = []
    for scenario in sorted(by_scenario):
        records = with_origins(by_scenario[scenario], evidence.blocks)
        findings = [_with_published_rule(finding, evidence.rules) for finding in find(records, evidence.entries)]
        all_findings += findings
        verdicts.append(answer_for(environment, records, findings))

    defined = {block.scenario.name for block in evidence.blocks}
    just_run = {trial.scenario for trial in trials}
    for scenario in sorted(defined - by_scenario.keys() - just_run):
        verdicts.append(_unrecorded(environment, scenario, evidence))
    verdicts.sort(key=lambda verdict: _worst_first(verdict.answer))

    matches = None
    if traceback is not None:
        matches = match_traceback(traceback, evidence.entries, all_findings, environment)
    return CheckResult(environment=environment, verdicts=verdicts, matches=matches, trials=trials)


def _worst_first(answer: Answer) -> int:
    return list(Answer).index(answer)


def _unrecorded(environment: Environment, scenario: str, evidence: Evidence) -> ScenarioAnswer:
    """Answers for a scenario of the matrix file that has no record."""
    blocks = [block for block in evidence.blocks if block.scenario.name == scenario]
    missing = min((missing_for(block, environment) for block in blocks), key=len)
    if missing:
        return ScenarioAnswer(scenario=scenario, answer=Answer.UNRELATED, notes=(note_on_missing(missing),))
    note = "it has changed since its cells were recorded" if scenario in evidence.edited else "no cell is recorded"
    return ScenarioAnswer(scenario=scenario, answer=Answer.UNTESTED, notes=(note,))


def _verdict_json(verdict: ScenarioAnswer) -> dict[str, Any]:
    return {
        "scenario": verdict.scenario,
        "answer": verdict.answer,
        "cell": verdict.cell and verdict.cell.id,
        "issues": list(map(_hit_json, verdict.hits)),
        "nearest_pass": verdict.remedy and _remedy_json(verdict.remedy),
        "notes": verdict.notes,
    }


def _hit_json(hit: Hit) -> dict[str, Any]:
    finding = hit.finding
    return {
        **_entry_json(finding.cause.entry),
        "known": finding.name if finding.cause.is_known else None,
        "rule": finding.narrowest and str(finding.narrowest.rule),
        "provided": list(map(str, hit.provided)),
        "probe": finding.probe,
    }


def _remedy_json(remedy: Remedy) -> dict[str, Any]:
    changes = [{"package": change.package, "have": change.old, "want": change.new} for change in remedy.changes]
    return {"cell": remedy.cell.id, "changes": changes, "install": remedy.requirements}


def _match_json(match: TracebackMatch) -> dict[str, Any]:
    rule = match.rule and str(match.rule)
    return {**_entry_json(match.entry), "rule": rule, "versions_match": match.versions_match, "why": match.why}


def _trial_json(trial: ScenarioRun) -> dict[str, Any]:
    return {
        "scenario": trial.scenario,
        "answer": trial.answer,
        "cell": trial.record and trial.record.to_json(),
        "issue": trial.entry and _entry_json(trial.entry),
        "note": trial.note or None,
    }


def _entry_json(entry: Known) -> dict[str, Any]:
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
