"""Keeps an answer short where many scenarios, or many known issues, would say the same or give rival advice."""

from collections.abc import Sequence
from dataclasses import replace

from compatgrid.commands.check.answer_kinds import Answer
from compatgrid.commands.check.compare import tested_packages
from compatgrid.commands.check.error_matches import ErrorMatch
from compatgrid.commands.check.scenario_answers import ScenarioAnswer
from compatgrid.matrix.blocks import Known


def repeating_scenarios(verdicts: Sequence[ScenarioAnswer]) -> list[str]:
    """Lists the affected scenarios whose failures another one shows too, more surely or with a smaller cure."""

    def precedence(verdict: ScenarioAnswer) -> tuple[int, bool, int, int]:
        return verdict.answer.rank, not verdict.remedy, len(verdict.ask_for), len(verdict.advised_changes)

    shown: set[Known] = set()
    repeating = []
    for verdict in sorted(verdicts, key=precedence):
        entries = {hit.finding.cause.entry for hit in verdict.hits}
        if entries and entries <= shown:
            repeating.append(verdict.scenario)
        shown |= entries
    return repeating


def without_ruled_out(matches: Sequence[ErrorMatch]) -> list[ErrorMatch]:
    """Leaves out an issue that the versions rule out, if another issue explains the same error."""
    explained = {match.occurrence.line for match in matches if match.answer.is_bad}
    return [match for match in matches if match.answer.is_bad or match.occurrence.line not in explained]


def without_rival_advice(verdicts: Sequence[ScenarioAnswer]) -> list[ScenarioAnswer]:
    """Drops an untested scenario's nearest pass, if that would undo another scenario's pass, cure or nearer pass."""

    def precedence(verdict: ScenarioAnswer) -> tuple[bool, int]:
        return verdict.answer is Answer.UNTESTED, len(verdict.advised_changes)

    spoken_for: set[str] = set()
    kept = {}
    for verdict in sorted(verdicts, key=precedence):
        kept[verdict.scenario] = verdict
        changed = {change.package for change in verdict.advised_changes}
        cell = verdict.remedy.cell if verdict.remedy else verdict.cell
        if verdict.answer is Answer.UNTESTED and changed & spoken_for:
            kept[verdict.scenario] = replace(verdict, remedy=None)
        elif cell:
            spoken_for |= tested_packages(cell)
    return [kept[verdict.scenario] for verdict in verdicts]
