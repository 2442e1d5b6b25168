"""The whole answer of `check`: for the errors in the text, for each scenario's records, and for what ran."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from compatgrid.commands.check.answer_kinds import Answer, worst_of
from compatgrid.commands.check.basis import Basis
from compatgrid.commands.check.compare import tested_packages, with_origins
from compatgrid.commands.check.environment import Environment
from compatgrid.commands.check.error_matches import ErrorMatch, match_errors
from compatgrid.commands.check.hits import blamed
from compatgrid.commands.check.question import CheckRequest
from compatgrid.commands.check.repeats import repeating_scenarios
from compatgrid.commands.check.representatives import representatives, with_only
from compatgrid.commands.check.runs import ScenarioRun, missing_for
from compatgrid.commands.check.scenario_answers import (
    ErrorsInText,
    ScenarioAnswer,
    ScenarioEvidence,
    answer_for,
    with_conda_subjects,
)
from compatgrid.commands.check.signatures import signatures_of, signatures_of_builds
from compatgrid.commands.check.untested import note_on_missing
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.project.pasted.reading import Reading
from compatgrid.project.pasted.tracebacks import Traceback
from compatgrid.results.counted_records import latest_verdicts, of_newest_definition
from compatgrid.rules.evidence_sources import Evidence
from compatgrid.rules.findings import Finding, find
from compatgrid.rules.known_rules import KnownRule
from compatgrid.rules.shortest import Fit

MOST_SIDE_QUESTIONS = 3  # beyond these, a whole list of packages is the thing to ask for


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    request: CheckRequest
    verdicts: Sequence[ScenarioAnswer]
    matches: Sequence[ErrorMatch]
    trials: Sequence[ScenarioRun]
    runnable: Mapping[str, str]  # for each scenario that is at hand, what a command calls it
    titles: Mapping[str, str]  # of the scenarios that have one
    basis: Basis = field(default_factory=Basis)

    @property
    def environment(self) -> Environment:
        return self.request.environment

    @property
    def reading(self) -> Reading | None:
        """The text that describes the environment, unless that is an interpreter's."""
        if self.request.interpreter or not self.request.readings:
            return None
        return self.request.readings[0]

    @property
    def tracebacks(self) -> list[Traceback]:
        return [traceback for reading in self.request.readings for traceback in reading.tracebacks]

    @property
    def reports_failure(self) -> bool:
        """Whether the text shows that something fails, be it recorded or not."""
        return bool(self.request.reports_failure or self.tracebacks or self.matches)

    @property
    def tells_of_failure(self) -> bool:
        """Whether the text shows a failure, or only says that there is one."""
        return self.reports_failure or any(reading.tells_of_failure for reading in self.request.readings)

    @property
    def answer(self) -> Answer:
        """The worst of all. What ran in the environment itself outweighs the records."""
        answers = {trial.answer for trial in self.trials}
        settled = {trial.scenario for trial in self.trials if trial.answer is not Answer.UNTESTED}
        answers.update(verdict.answer for verdict in self.verdicts if verdict.scenario not in settled)
        answers.update(match.answer for match in self.matches)
        if self.tells_of_failure:
            answers.discard(Answer.PASSES)
        return worst_of(answers)

    @property
    def conditions(self) -> list[str]:
        """The answer holds only if one of these does. It is empty if the answer holds in any case."""
        if self.trials or any(match.answer.is_bad for match in self.matches):
            return []
        conditions = []
        for verdict in self.verdicts:
            if verdict.hits and not verdict.conditions:
                return []
            conditions += verdict.conditions
        return list(dict.fromkeys(conditions))

    @property
    def suspects(self) -> set[str]:
        """The packages that the recognised errors and the rules that apply are about."""
        names: set[str] = set()
        for match in self.matches:
            names |= match.signature.suspects
        for verdict in self.verdicts:
            names |= blamed(*(hit.finding for hit in verdict.hits))
            if verdict.cell:
                names |= tested_packages(verdict.cell)
        return names

    @property
    def ask_for(self) -> list[str]:
        """The packages whose versions would make the answer surer."""
        answer = self.answer
        repeating = repeating_scenarios(self.verdicts)
        names: list[str] = []
        for match in self.matches:
            if match.answer is answer:
                names += match.ask_for
        for_others: list[str] = []  # which would tell whether further scenarios apply
        for verdict in self.verdicts:
            if verdict.answer is answer and verdict.scenario not in repeating:
                names += verdict.ask_for
            elif answer is Answer.UNTESTED and verdict.answer is Answer.UNRELATED:
                for_others += verdict.ask_for
        if len(set(for_others)) <= MOST_SIDE_QUESTIONS:
            names += for_others
        return list(dict.fromkeys(names))


def check_environment(request: CheckRequest, evidence: Evidence, trials: Sequence[ScenarioRun] = ()) -> CheckResult:
    """Looks for the recorded errors in the text, and judges the environment by each scenario's records."""
    environment = request.environment
    records = _records_by_scenario(evidence)
    scenarios = [_scenario_evidence(its_records, evidence, environment) for its_records in records.values()]
    scenarios = with_conda_subjects(scenarios)

    without_hearsay = environment.forgetting(environment.hearsay)
    matches = []
    if request.readings:
        findings = [finding for scenario in scenarios for finding in scenario.findings]
        signatures = signatures_of(evidence.entries, findings, evidence.places)
        signatures += signatures_of_builds(record for scenario in scenarios for record in scenario.records)
        matches = match_errors(request.readings, signatures, without_hearsay)
    if matches:  # beside an error, a version that is only mentioned is often its cure
        environment = without_hearsay
        request = replace(request, environment=environment)
    errors = ErrorsInText(
        has_error=bool(matches) or any(map(_has_error, request.readings)),
        recognised={match.entry: match.answer for match in matches if match.answer.is_bad},
    )

    verdicts = [answer_for(environment, scenario, errors) for scenario in scenarios]
    defined = {block.scenario.name for block in evidence.blocks}
    just_run = {trial.scenario for trial in trials}
    for scenario in sorted(defined - records.keys() - just_run):
        verdicts.append(_unrecorded(environment, scenario, evidence))
    verdicts.sort(key=lambda verdict: verdict.answer.rank)
    return CheckResult(
        request=request,
        verdicts=verdicts,
        matches=matches,
        trials=trials,
        runnable=_runnable(records, defined),
        titles=evidence.titles,
    )


def _runnable(records: Mapping[str, Sequence[Record]], defined: set[str]) -> dict[str, str]:
    """A scenario that the matrix file lacks is named by its script. A published report brings neither."""
    runnable = {scenario: scenario for scenario in defined}
    for scenario in records.keys() - defined:
        script = records[scenario][-1].recipe.get("script")
        if isinstance(script, str) and os.path.isfile(script):
            runnable[scenario] = script
    return runnable


def _records_by_scenario(evidence: Evidence) -> dict[str, list[Record]]:
    by_scenario: dict[str, list[Record]] = defaultdict(list)
    for record in of_newest_definition(evidence.records, evidence.blocks):
        by_scenario[record.scenario].append(record)
    return {scenario: with_origins(by_scenario[scenario], evidence.blocks) for scenario in sorted(by_scenario)}


def _scenario_evidence(records: Sequence[Record], evidence: Evidence, environment: Environment) -> ScenarioEvidence:
    """Finds the rules from all of a scenario's verdicts, and then keeps only the records that can change an answer."""
    verdicts = latest_verdicts(records)
    findings = [_with_published_rule(finding, evidence.rules) for finding in find(verdicts, evidence.entries)]
    cells = representatives(verdicts, findings, environment)
    kept = set(map(id, cells))
    ran = (Status.PASS, Status.FAIL, Status.KNOWN, Status.FLAKY)
    return ScenarioEvidence(
        cells=cells,
        records=[record for record in records if id(record) in kept or record.status not in ran or record.inferred],
        findings=[with_only(finding, kept) for finding in findings],
    )


def _has_error(reading: Reading) -> bool:
    return any(traceback.type for traceback in reading.tracebacks)


def _unrecorded(environment: Environment, scenario: str, evidence: Evidence) -> ScenarioAnswer:
    """Answers for a scenario of the matrix file that has no record."""
    blocks = [block for block in evidence.blocks if block.scenario.name == scenario]
    missing = min((missing_for(block, environment) for block in blocks), key=len)
    if missing:
        note = note_on_missing(environment, missing)
        return ScenarioAnswer(scenario=scenario, answer=Answer.UNRELATED, notes=(note,))
    note = "it has changed since its cells were recorded" if scenario in evidence.edited else "no cell is recorded"
    return ScenarioAnswer(scenario=scenario, answer=Answer.UNTESTED, notes=(note,))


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
