"""The answer of `check`, for the person who ran it."""

import shlex
from collections.abc import Iterable, Iterator

from compatgrid.base.text import plural
from compatgrid.commands.check.answer_kinds import Answer
from compatgrid.commands.check.compare import as_advice
from compatgrid.commands.check.conditions import Truth
from compatgrid.commands.check.error_matches import ErrorMatch
from compatgrid.commands.check.hits import Hit
from compatgrid.commands.check.repeats import repeating_scenarios, without_rival_advice, without_ruled_out
from compatgrid.commands.check.result import CheckResult
from compatgrid.commands.check.runs import ScenarioRun
from compatgrid.commands.check.scenario_answers import ScenarioAnswer
from compatgrid.commands.check.wording import describe_other_place, describe_versions_of, fix_command, listed
from compatgrid.matrix.blocks import Known
from compatgrid.model.axes import is_variable, shorten_python
from compatgrid.output.reading_words import describe_reading
from compatgrid.output.text_blocks import Document, Indented, Paragraph, Together, Wrap
from compatgrid.results.causes import first_line

MOST_BARE_VERDICTS = 3  # of those that say little, before they share a line
_SHORT = {
    Answer.AFFECTED: "affected",
    Answer.LIKELY: "likely affected",
    Answer.UNTESTED: "never tested",
    Answer.PASSES: "seen to pass",
    Answer.UNRELATED: "does not apply",
}
_LABELS_OF_LISTS = {
    Answer.AFFECTED: "Affected in the same way",
    Answer.LIKELY: "Likely affected in the same way",
    Answer.UNTESTED: "Never tested",
    Answer.UNRELATED: "About other packages",
}


def summary_document(outcome: CheckResult) -> Document:
    blocks: Document = [_block(*_environment(outcome))]
    if outcome.reports_failure and not outcome.matches:
        blocks.append(_block("traceback: it matches no known issue and no recorded failure"))
    for match in without_ruled_out(outcome.matches):
        blocks.append(_block(*_match(match)))
    for trial in outcome.trials:
        blocks.append(_block(*_trial(trial)))
    blocks += _scenario_blocks(outcome)
    blocks.append(_block("\n".join(_next_steps(outcome))))
    blocks.append(_block(_last_line(outcome)))
    return blocks


def _block(title: str, *details: str) -> Together:
    """A title, with its details set in below it."""
    lines = []
    for detail in details:
        lines += detail.splitlines()
    return Together(Paragraph(title, wrap=Wrap.NEVER), Indented(Paragraph("\n".join(lines), wrap=Wrap.NEVER)))


def _scenario_blocks(outcome: CheckResult) -> Document:
    """Gives a block to each scenario that has something of its own to say, and then only names the rest."""
    verdicts = without_rival_advice(_verdicts_to_show(outcome))
    only_named = [verdict.scenario for verdict in verdicts if _says_little(verdict)]
    if len(only_named) <= MOST_BARE_VERDICTS:
        only_named = []
    only_named += repeating_scenarios(verdicts)

    suffix = " by the records" if outcome.trials else ""
    advised = {match.entry for match in outcome.matches if match.answer.is_bad}
    blocks: Document = []
    names: dict[str, list[str]] = {}
    for verdict in verdicts:
        if verdict.scenario in only_named:
            names.setdefault(_LABELS_OF_LISTS[verdict.answer], []).append(verdict.scenario)
        else:
            blocks.append(_block(*_verdict(verdict, outcome.titles.get(verdict.scenario), suffix, advised)))
    lines = [f"{label}: {', '.join(scenarios)}" for label, scenarios in names.items()]
    return [*blocks, _block("\n".join(lines))]


def _verdicts_to_show(outcome: CheckResult) -> list[ScenarioAnswer]:
    """What the records say, as far as it bears on the question. After a run, that is only a change of versions."""
    if not outcome.trials:
        if any(match.answer.is_bad for match in outcome.matches):  # which makes the rest beside the point
            return [verdict for verdict in outcome.verdicts if verdict.answer.is_bad]
        applying = [verdict for verdict in outcome.verdicts if verdict.answer is not Answer.UNRELATED]
        if outcome.environment.complete or not (applying or outcome.reports_failure):
            return list(outcome.verdicts)
        return applying  # a report is silent on most scenarios
    tried = {trial.scenario for trial in outcome.trials}
    in_doubt = {trial.scenario for trial in outcome.trials if trial.answer in (Answer.AFFECTED, Answer.UNTESTED)}
    settled = tried - in_doubt
    return [verdict for verdict in outcome.verdicts if verdict.remedy and verdict.scenario not in settled]


def _says_little(verdict: ScenarioAnswer) -> bool:
    if verdict.answer is Answer.UNTESTED:
        return not (verdict.advised_changes or verdict.notes)
    return verdict.answer is Answer.UNRELATED


def _environment(outcome: CheckResult) -> Iterator[str]:
    environment = outcome.environment
    packages = plural(len(environment.installed), "package")
    yield f"{environment.source}: Python {environment.python or 'unknown'}, {packages}, {environment.device}"
    if outcome.reading:
        yield from describe_reading(outcome.reading, first=outcome.suspects)
    yield outcome.basis.sentence


def _next_steps(outcome: CheckResult) -> Iterator[str]:
    if outcome.ask_for:
        yield f"To be sure, ask for the version of {listed(outcome.ask_for)}."
    elif outcome.answer is Answer.UNTESTED and outcome.reports_failure and not outcome.environment.complete:
        yield "To learn more, ask for the output of `python -m pip list`."
    command = fix_command(outcome)
    if command:
        yield f"To search for the smallest change that works, and prove it by running: {command}"


def _last_line(outcome: CheckResult) -> str:
    passed = [verdict.scenario for verdict in outcome.verdicts if verdict.answer is Answer.PASSES]
    conditions = " or ".join(outcome.conditions)
    match outcome.answer:
        case Answer.AFFECTED if conditions:
            return f"This environment is affected. That holds only if {conditions}."
        case Answer.AFFECTED:
            return "This environment is affected."
        case Answer.LIKELY if conditions:
            return f"If {conditions}, this environment is likely affected. Whether that holds is not known."
        case Answer.LIKELY if any(match.answer.is_bad for match in outcome.matches):
            return "This environment is likely affected: it has a recorded error, and nothing speaks against that."
        case Answer.LIKELY:
            return "This environment is likely affected, though it was never tested as it is."
        case Answer.PASSES:
            return "Cells with this environment's versions passed every scenario that applies."
    if passed and outcome.reports_failure:
        return "Cells with this environment's versions passed, and none of them had the failure in the traceback."
    if passed and outcome.tells_of_failure:
        return "Cells with this environment's versions passed, but the text tells of a failure; ask for its traceback."
    if passed:
        return (
            f"Cells with this environment's versions passed {', '.join(passed)}."
            " It was never tested in full, so the records cannot say more."
        )
    return "This environment was never tested, so the records cannot say whether it works."


def _verdict(verdict: ScenarioAnswer, title: str | None, suffix: str, advised: set[Known]) -> Iterator[str]:
    """Yields a scenario's answer, with the suffix after it, and then its details.

    `advised` are the issues whose workaround and link have been shown already.
    """
    name = f"{title} ({verdict.scenario})" if title else verdict.scenario
    heading = f"{name}: {_SHORT[verdict.answer]}{suffix}"
    if verdict.answer is Answer.LIKELY and verdict.conditions:
        heading += f", but only if {' or '.join(verdict.conditions)}"
    yield heading
    if verdict.cell:
        day = f" on {verdict.cell.time[:10]}" if verdict.cell.time else ""
        ended = "failed" if verdict.hits else "passed"
        yield f"Cell {verdict.cell.id} has these versions, and {ended}{day}."
    for hit in verdict.hits:
        yield from _hit(hit)
        if hit.finding.cause.entry not in advised:
            yield from _advice(hit.finding.cause.entry)
    yield from _remedy(verdict)
    yield from _notes(verdict.notes)


def _remedy(verdict: ScenarioAnswer) -> Iterator[str]:
    remedy = verdict.remedy
    if not remedy:
        if verdict.hits:
            yield "No pass on this device counts as evidence, so there is no change to suggest."
        return
    if not remedy.changes:
        return
    label = "Smallest change" if verdict.hits else "Nearest pass"
    if verdict.cell and verdict.cell.id == remedy.cell.id:
        proof = f"the same cell passed with those versions on {remedy.cell.time[:10]}"
    else:
        proof = f"cell {remedy.cell.id} passed"
    changes = verdict.advised_changes
    if len(changes) < len(remedy.changes):
        proof += f", on Python {shorten_python(remedy.cell.python or '')}"
    yield f"{label}: {', '.join(map(as_advice, changes))} ({proof})"
    if remedy.requirements:
        yield f"  pip install {shlex.join(remedy.requirements)}"


def _hit(hit: Hit) -> Iterator[str]:
    finding = hit.finding
    known = f"Known issue {finding.name}: " if finding.cause.is_known else ""
    yield known + finding.cause.headline[:300]
    if hit.fails_where:
        caveat = " (seen on probes, not on a GPU)" if finding.probe else ""
        yield f"Fails where: {hit.fails_where}{caveat}"
    elif finding.probe:
        yield "Seen on probes, not on a GPU."
    if hit.provided:
        yield f"Only if: {' and '.join(map(str, hit.provided))}"


def _match(match: ErrorMatch) -> Iterator[str]:
    name = match.entry.name
    start = f"traceback, line {match.occurrence.line}:"
    if match.is_from_elsewhere:
        yield f"{start} this has the message of {name}, but is no match"
        yield from _notes([describe_other_place(match)])
        return
    if match.versions_match is Truth.NO:
        yield f"{start} the text matches {name}, but the versions do not, so the cause may be something else"
    elif match.versions_match is Truth.YES:
        yield f"{start} this is {name}; the text and the versions match"
    else:
        yield f"{start} the text matches {name}, and no version speaks against it"
    yield from _notes([describe_versions_of(match)])
    yield from _advice(match.entry)


def _trial(trial: ScenarioRun) -> Iterator[str]:
    record = trial.record
    if not record:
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
    if entry.description or entry.title:
        yield f"Cause: {entry.description or entry.title}"
    if entry.workaround:
        yield f"Workaround: {entry.workaround}"
    if entry.link:
        yield f"Link: {entry.link}"


def _notes(notes: Iterable[str]) -> Iterator[str]:
    return (f"Note: {note}" for note in notes)
