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
from compatgrid.output.terminal_renderer import to_terminal
from compatgrid.output.text_blocks import Indented, Paragraph, Together, Wrap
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
    packages = plural(len(environment.installed), "package")
    python = environment.python or "unknown"
    blocks = [_block(f"{environment.source}: Python {python}, {packages}, {environment.device}")]
    if outcome.matches == []:  # None means that no traceback was given
        blocks.append(_block("traceback: it matches no known issue and no recorded failure"))
    for match in outcome.matches or ():
        blocks.append(_block(*_match(match)))
    for trial in outcome.trials:
        blocks.append(_block(*_trial(trial)))
    basis = " by the records" if outcome.trials else ""
    for verdict in _verdicts_to_show(outcome):
        blocks.append(_block(*_verdict(verdict, basis)))
    blocks.append(_block(_last_line(outcome)))
    return to_terminal(blocks)


def _block(title: str, *details: str) -> Together:
    """A title, with its details set in below it."""
    lines = []
    for detail in details:
        lines += detail.splitlines()
    return Together(Paragraph(title, wrap=Wrap.NEVER), Indented(Paragraph("\n".join(lines), wrap=Wrap.NEVER)))


def _verdicts_to_show(outcome: CheckResult) -> list[ScenarioAnswer]:
    """What the records say. After a run, they are needed only to suggest a change of versions."""
    if not outcome.trials:
        return list(outcome.verdicts)
    tried = {trial.scenario for trial in outcome.trials}
    in_doubt = {trial.scenario for trial in outcome.trials if trial.answer in (Answer.AFFECTED, Answer.UNTESTED)}
    settled = tried - in_doubt
    return [verdict for verdict in outcome.verdicts if verdict.remedy and verdict.scenario not in settled]


def _last_line(outcome: CheckResult) -> str:
    some_passed = any(verdict.answer is Answer.PASSES for verdict in outcome.verdicts)
    if outcome.answer is Answer.UNTESTED and outcome.matches is not None and some_passed:
        return "Cells with this environment's versions passed, and none of them had the failure in the traceback."
    line = _LAST_LINE[outcome.answer].format(" in full" if some_passed else "")
    if conditions := _conditions(outcome):
        line += f" That holds only if {' or '.join(conditions)}."
    return line


def _conditions(outcome: CheckResult) -> list[str]:
    """The conditions of which one must be met for the answer to hold. Empty if it holds in any case."""
    was_seen = outcome.trials or any(match.versions_match for match in outcome.matches or ())
    if was_seen:
        return []
    conditions = []
    for verdict in outcome.verdicts:
        for hit in verdict.hits:
            if not hit.provided:
                return []
            conditions.append(" and ".join(map(str, hit.provided)))
    return list(dict.fromkeys(conditions))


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
        if verdict.cell and verdict.cell.id == passed.id:
            proof = f"the same cell passed with those versions on {passed.time[:10]}"
        else:
            proof = f"cell {passed.id} passed"
        yield f"{label}: {', '.join(map(as_advice, verdict.remedy.changes))} ({proof})"
        if verdict.remedy.requirements:
            yield f"  pip install {shlex.join(verdict.remedy.requirements)}"
    elif verdict.hits and not verdict.remedy:
        yield "No cell has passed on this device, so there is no change to suggest."
    yield from _notes(verdict.notes)


def _hit(hit: Hit) -> Iterator[str]:
    finding = hit.finding
    known = f"Known issue {finding.name}: " if finding.cause.is_known else ""
    yield known + finding.cause.headline[:300]
    if finding.narrowest:
        caveat = " (seen on probes, not on a GPU)" if finding.probe else ""
        yield f"Fails where: {finding.narrowest.rule}{caveat}"
    elif finding.probe:
        yield "Seen on probes, not on a GPU."
    if hit.provided:
        yield f"Only if: {' and '.join(map(str, hit.provided))}"
    yield from _advice(finding.cause.entry)


def _match(match: TracebackMatch) -> Iterator[str]:
    name = match.entry.name
    if match.versions_match is None:
        yield f"traceback: the text matches {name}; the versions cannot be compared"
    elif match.versions_match:
        yield f"traceback: this is {name}; the text and the versions match"
    else:
        yield f"traceback: the text matches {name}, but the versions do not, so the cause may be something else"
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
    if trial.entry:
        yield from _advice(trial.entry)
    if trial.note:
        yield from _notes([trial.note])


def _advice(entry: Known) -> Iterator[str]:
    if entry.workaround:
        yield f"Workaround: {entry.workaround}"
    if entry.link:
        yield f"Link: {entry.link}"


def _notes(notes: Iterable[str]) -> Iterator[str]:
    return (f"Note: {note}" for note in notes)
