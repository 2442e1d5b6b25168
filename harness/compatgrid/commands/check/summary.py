"""The answer of `check`, for people."""

import shlex
from collections.abc import Iterable, Iterator

from compatgrid.base.text import plural
from compatgrid.commands.check.compare import as_advice
from compatgrid.commands.check.hits import Hit
from compatgrid.commands.check.result import CheckResult
from compatgrid.commands.check.runs import ScenarioRun
from compatgrid.commands.check.scenario_answers import Answer, ScenarioAnswer
from compatgrid.commands.check.tracebacks import TracebackMatch
from compatgrid.matrix.blocks import Known
from compatgrid.model.axes import is_variable
from compatgrid.results.causes import first_line

_SHORT = {
    Answer.AFFECTED: "affected",
    Answer.LIKELY: "likely affected",
    Answer.UNTESTED: "never tested",
    Answer.PASSES: "seen to pass",
    Answer.UNRELATED: "does not apply",
}
_LAST_LINE = {
    Answer.AFFECTED: "This environment is affected.",
    Answer.LIKELY: "This environment is likely affected, though it was never tested as it is.",
    Answer.UNTESTED: "This environment was never tested{}, so the records cannot say whether it works.",
    Answer.PASSES: "Cells with this environment's versions passed every scenario that applies.",
}


def as_text(outcome: CheckResult) -> str:
    environment = outcome.environment
    python = f"Python {environment.python or 'unknown'}"
    parts = [[f"{environment.source}: {python}, {plural(len(environment.installed), 'package')}, {environment.device}"]]
    if outcome.matches == []:
        parts.append(["traceback: it matches no known issue and no recorded failure"])
    parts += [_block(*_match(match)) for match in outcome.matches or ()]
    parts += [_block(*_trial(trial)) for trial in outcome.trials]
    # After a run, the records are needed only to suggest a change of versions.
    settled = {trial.scenario for trial in outcome.trials}
    settled -= {trial.scenario for trial in outcome.trials if trial.answer in (Answer.AFFECTED, Answer.UNTESTED)}
    verdicts = [v for v in outcome.verdicts if v.scenario not in settled and (v.remedy or not outcome.trials)]
    parts += [_block(*_verdict(verdict, " by the records" if outcome.trials else "")) for verdict in verdicts]
    partly = any(verdict.answer is Answer.PASSES for verdict in outcome.verdicts)
    last = _LAST_LINE[outcome.answer].format(" in full" if partly else "")
    hits = [hit for verdict in outcome.verdicts for hit in verdict.hits]
    is_matched = any(match.versions_match for match in outcome.matches or ())
    if hits and all(hit.provided for hit in hits) and not (outcome.trials or is_matched):
        conditions = dict.fromkeys(" and ".join(map(str, hit.provided)) for hit in hits)
        last += f" That holds only if {' or '.join(conditions)}."
    if outcome.answer is Answer.UNTESTED and outcome.matches is not None and partly:
        last = "Cells with this environment's versions passed, and none of them had the failure in the traceback."
    return "\n\n".join(map("\n".join, [*parts, [last]]))


def _block(title: str, *lines: str) -> list[str]:
    return [title, *(f"  {line}" for text in lines for line in text.splitlines())]


def _verdict(verdict: ScenarioAnswer, basis: str) -> Iterator[str]:
    yield f"{verdict.scenario}: {_SHORT[verdict.answer]}{basis}"
    if verdict.cell:
        day = f" on {verdict.cell.time[:10]}" if verdict.cell.time else ""
        yield f"Cell {verdict.cell.id} has these versions, and {'failed' if verdict.hits else 'passed'}{day}."
    for hit in verdict.hits:
        yield from _hit(hit)
    if verdict.remedy and verdict.remedy.changes:
        label = "Smallest change" if verdict.hits else "Nearest pass"
        passed = verdict.remedy.cell
        is_same = verdict.cell and verdict.cell.id == passed.id
        proof = (
            f"the same cell passed with those versions on {passed.time[:10]}" if is_same else f"cell {passed.id} passed"
        )
        yield f"{label}: {', '.join(map(as_advice, verdict.remedy.changes))} ({proof})"
        if verdict.remedy.requirements:
            yield f"  pip install {shlex.join(verdict.remedy.requirements)}"
    elif verdict.hits and not verdict.remedy:
        yield "No cell has passed on this device, so there is no change to suggest."
    yield from _notes(verdict.notes)


def _hit(hit: Hit) -> Iterator[str]:
    finding = hit.finding
    yield f"{f'Known issue {finding.name}: ' if finding.cause.is_known else ''}{finding.cause.headline[:300]}"
    if finding.narrowest:
        yield f"Fails where: {finding.narrowest.rule}{' (seen on probes, not on a GPU)' if finding.probe else ''}"
    elif finding.probe:
        yield "Seen on probes, not on a GPU."
    if hit.provided:
        yield f"Only if: {' and '.join(map(str, hit.provided))}"
    yield from _advice(finding.cause.entry)


def _match(match: TracebackMatch) -> Iterator[str]:
    name = match.entry.name
    yield {
        True: f"traceback: this is {name}; the text and the versions match",
        False: f"traceback: the text matches {name}, but the versions do not, so the cause may be something else",
        None: f"traceback: the text matches {name}; the versions cannot be compared",
    }[match.versions_match]
    yield from _notes([match.why])
    yield from _advice(match.entry)


def _trial(trial: ScenarioRun) -> Iterator[str]:
    if not (record := trial.record):
        yield f"{trial.scenario}: not run"
        yield from _notes([trial.note])
        return
    switches = "".join(f" {axis}={value}" for axis, value in record.axes.items() if is_variable(axis))
    said = {Answer.PASSES: "passed here", Answer.AFFECTED: "failed here"}
    untested = "could not run" if trial.note else record.status
    yield f"{trial.scenario}{switches}: {said.get(trial.answer, untested)}"
    if record.error:
        known = f"Known issue {record.known}: " if record.known else ""
        yield f"{known}{record.error.type}: {first_line(record.error.message)[:300]}"
    elif record.reason:
        yield record.reason
    yield from _advice(trial.entry) if trial.entry else ()
    yield from _notes(filter(None, [trial.note]))


def _advice(entry: Known) -> Iterator[str]:
    yield from (f"{label}: {text}" for label, text in (("Workaround", entry.workaround), ("Link", entry.link)) if text)


def _notes(notes: Iterable[str]) -> Iterator[str]:
    return (f"Note: {note}" for note in notes)
