"""The whole answer of `check`, and its JSON."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from harness.matrix.blocks import Block, Known
from harness.model.record import Record
from harness.studies.check.answers import Answer, ScenarioAnswer, answer_for
from harness.studies.check.environment import Environment
from harness.studies.check.hits import Hit
from harness.studies.check.published import with_published_rule
from harness.studies.check.remedy import Remedy
from harness.studies.check.tracebacks import Sighting, sightings
from harness.studies.check.trial import ScenarioRun, missing_for
from harness.studies.explain.findings import find
from harness.studies.explain.sources import Evidence


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    environment: Environment
    verdicts: Sequence[ScenarioAnswer]
    sightings: Sequence[Sighting] | None  # None if no traceback was given
    trials: Sequence[ScenarioRun]

    @property
    def answer(self) -> Answer:
        """The gravest of all. What ran in the environment itself outweighs the records."""
        ran = {trial.scenario for trial in self.trials if trial.answer is not Answer.UNTESTED}
        answers = {trial.answer for trial in self.trials} | {v.answer for v in self.verdicts if v.scenario not in ran}
        if any(sighting.versions_match for sighting in self.sightings or ()):
            answers.add(Answer.AFFECTED)
        elif self.sightings is not None and Answer.PASSES in answers:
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
            "traceback": None if self.sightings is None else list(map(_sighting, self.sightings)),
            "runs": list(map(_trial, self.trials)),
        }


def weigh(
    environment: Environment,
    evidence: Evidence,
    traceback: str | None,
    trials: Sequence[ScenarioRun] = (),
    unrecorded: Sequence[Block] = (),
) -> CheckResult:
    findings = [with_published_rule(finding, evidence.rules) for finding in find(evidence.records, evidence.entries)]
    by_scenario: dict[str, list[Record]] = defaultdict(list)
    for record in evidence.records:
        by_scenario[record.scenario].append(record)
    verdicts = [
        answer_for(environment, cells, [finding for finding in findings if finding.scenario == scenario])
        for scenario, cells in sorted(by_scenario.items())
    ]
    verdicts += [_unrecorded(environment, name, unrecorded) for name in sorted({b.scenario.name for b in unrecorded})]
    verdicts.sort(key=lambda verdict: list(Answer).index(verdict.answer))
    seen = None if traceback is None else sightings(traceback, evidence.entries, findings, environment)
    return CheckResult(environment=environment, verdicts=verdicts, sightings=seen, trials=trials)


def _unrecorded(environment: Environment, scenario: str, blocks: Sequence[Block]) -> ScenarioAnswer:
    if missing := min((missing_for(b, environment) for b in blocks if b.scenario.name == scenario), key=len):
        return ScenarioAnswer(scenario=scenario, answer=Answer.UNRELATED, notes=(f"it needs {', '.join(missing)}",))
    return ScenarioAnswer(scenario=scenario, answer=Answer.UNTESTED, notes=("no cell is recorded",))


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
        "rule": finding.sharpest and str(finding.sharpest.rule),
        "provided": list(map(str, hit.provided)),
        "probe": finding.probe,
    }


def _remedy(remedy: Remedy) -> dict[str, Any]:
    return {"cell": remedy.cell.id, "changes": list(map(asdict, remedy.changes)), "install": remedy.requirements}


def _sighting(sighting: Sighting) -> dict[str, Any]:
    rule = sighting.rule and str(sighting.rule)
    return {**_entry(sighting.entry), "rule": rule, "versions_match": sighting.versions_match, "why": sighting.why}


def _trial(trial: ScenarioRun) -> dict[str, Any]:
    return {
        "scenario": trial.scenario,
        "answer": trial.answer,
        "cell": trial.record and trial.record.to_json(),
        "issue": trial.entry and _entry(trial.entry),
        "note": trial.note or None,
    }


def _entry(entry: Known) -> dict[str, Any]:
    return {name: getattr(entry, name) for name in ("name", "error", "match", "link", "workaround")}
