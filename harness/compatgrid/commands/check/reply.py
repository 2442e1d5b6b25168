"""The answer of `check` as a reply to the reporter, which a maintainer can post as it is.

Whatever comes from the reporter's text is shown as code, so that it can be neither a link nor a mention.
"""

import shlex
from collections.abc import Iterator

from compatgrid.base.text import first_few, without_credentials
from compatgrid.commands.check.answer_kinds import Answer
from compatgrid.commands.check.compare import as_advice
from compatgrid.commands.check.error_matches import ErrorMatch
from compatgrid.commands.check.repeats import repeating_scenarios, without_ruled_out
from compatgrid.commands.check.result import CheckResult
from compatgrid.commands.check.scenario_answers import ScenarioAnswer
from compatgrid.commands.check.wording import describe_other_place, listed
from compatgrid.matrix.blocks import Known
from compatgrid.model.axes import is_package, shorten_python
from compatgrid.output.reading_words import MOST_PACKAGES, mentioned_versions, stated_versions
from compatgrid.output.text_blocks import (
    Code,
    CodeBlock,
    DocumentBlock,
    Facts,
    Items,
    Paragraph,
    Span,
    Text,
    WebLink,
    join_texts,
)
from compatgrid.results.causes import first_line

_OPENING = {
    Answer.AFFECTED: "This is a problem that we have reproduced.",
    Answer.LIKELY: "This looks like a problem that we have reproduced.",
    Answer.UNTESTED: "Our test results cannot say whether these versions work together.",
    Answer.PASSES: "These versions pass our compatibility tests.",
}


def reply_document(outcome: CheckResult) -> list[DocumentBlock]:
    blocks: list[DocumentBlock] = [Paragraph(_opening(outcome), strong=True)]
    repeating = repeating_scenarios(outcome.verdicts)
    verdicts = [verdict for verdict in outcome.verdicts if verdict.scenario not in repeating]
    for match in without_ruled_out(outcome.matches):
        blocks += _match(match)
        for verdict in verdicts:
            if any(hit.finding.cause.entry == match.entry for hit in verdict.hits):
                blocks += _remedy(verdict)
    recognised = {match.entry for match in outcome.matches if match.answer.is_bad}
    for verdict in verdicts:
        blocks += _issues_by_versions(verdict, outcome.titles.get(verdict.scenario), recognised)
        blocks += _remedy(verdict)
    for trial in outcome.trials:
        if trial.record and trial.record.error:
            error = str(trial.record.error).partition("\n")[0][:300]
            blocks.append(Paragraph([Code(trial.scenario), " fails with ", Code(error), "."]))
            blocks += [_advice(trial.entry)] if trial.entry else []
    blocks += _question(outcome)
    blocks += _what_was_read(outcome)
    blocks.append(Paragraph(outcome.basis.sentence))
    return _without_repeats(blocks)


def _opening(outcome: CheckResult) -> Text:
    if outcome.answer is Answer.LIKELY and outcome.conditions:
        conditions = Code(" or ".join(outcome.conditions))
        return ["If ", conditions, ", this may be a problem that we have reproduced. Your report leaves that open."]
    if outcome.answer is Answer.UNTESTED and outcome.tells_of_failure:
        if not outcome.reports_failure:
            return "Our test results do not explain this failure. Please post its whole traceback."
        return "This error matches no problem that we have reproduced."
    was_reproduced = any(verdict.answer.is_bad for verdict in outcome.verdicts) or outcome.trials
    is_known = any(match.signature.is_known for match in outcome.matches)
    if outcome.answer.is_bad and is_known and not was_reproduced:
        return "This is a known issue." if outcome.answer is Answer.AFFECTED else "This looks like a known issue."
    return _OPENING[outcome.answer]


def _match(match: ErrorMatch) -> Iterator[DocumentBlock]:
    if match.signature.is_known:
        subject: list[Span] = ["the known issue ", Code(match.entry.name)]
    else:
        subject = ["a failure in our tests, ", Code(match.signature.headline[:300])]
    if match.is_from_elsewhere:
        reason = Code(describe_other_place(match))
        yield Paragraph(["Your error has the message of ", *subject, ", but comes from another place: ", reason, "."])
        return
    if match.answer.is_bad:
        yield Paragraph(["Your error matches ", *subject, "."])
    else:
        yield Paragraph(
            ["Your error has the message of ", *subject, ", but your versions are not among those affected."]
        )
    facts: list[tuple[str, Text]] = []
    if match.signature.unbuilt:
        facts.append(("Cause", Code(first_line(match.signature.unbuilt.reason or "")[:300])))
    if match.occurs_where:
        facts.append(("Occurs with", Code(match.occurs_where)))
    if match.stated:
        facts.append(("You have", join_texts(", ", map(Code, match.stated))))
    yield _advice(match.entry, *facts)


def _issues_by_versions(verdict: ScenarioAnswer, title: str | None, recognised: set[Known]) -> Iterator[DocumentBlock]:
    """Yields the failures that the versions point to, apart from those that were `recognised` by their error."""
    test: Span = f"“{title}”" if title else Code(verdict.scenario)
    for hit in verdict.hits:
        cause = hit.finding.cause
        if cause.entry in recognised:
            continue
        fails = "fails with your versions" if hit.seen else "probably fails with your versions"
        yield Paragraph(["Our test ", test, f" {fails}: ", Code(cause.headline[:300])])
        facts: list[tuple[str, Text]] = []
        if cause.is_known:
            facts.append(("Known issue", Code(cause.entry.name)))
        if hit.fails_where:
            facts.append(("Occurs with", Code(hit.fails_where)))
        if hit.provided:
            facts.append(("Only if", Code(" and ".join(map(str, hit.provided)))))
        yield _advice(cause.entry, *facts)


def _advice(entry: Known, *facts: tuple[str, Text]) -> Facts:
    rows = list(facts)
    if entry.description or entry.title:
        rows.append(("Cause", entry.description or entry.title))
    if entry.workaround:
        rows.append(("Workaround", entry.workaround))
    if entry.link:
        rows.append(("More", WebLink(entry.link)))
    return Facts(rows)


def _remedy(verdict: ScenarioAnswer) -> Iterator[DocumentBlock]:
    remedy = verdict.remedy
    if not verdict.hits or not remedy or not remedy.changes:
        return
    changes = verdict.advised_changes
    test = "our test"
    if len(changes) < len(remedy.changes):
        test = f"our test, on Python {shorten_python(remedy.cell.python or '')},"
    steps = join_texts(", ", (Code(without_credentials(as_advice(change))) for change in changes))
    yield Paragraph([f"The smallest change with which {test} passes: ", *steps, "."])
    if remedy.requirements:
        yield CodeBlock(f"pip install {shlex.join(remedy.requirements)}", "sh")


def _question(outcome: CheckResult) -> Iterator[DocumentBlock]:
    names = outcome.ask_for
    if names:
        how: list[Span] = []
        if any(map(is_package, names)):
            how = [" The output of ", Code("python -m pip list"), " will do."]
        yield Paragraph([f"To be sure, could you tell us your version of {listed(names)}?", *how])
    elif outcome.answer is Answer.UNTESTED and not outcome.environment.complete:
        yield Paragraph(["Could you post the whole output of ", Code("python -m pip list"), "?"])


def _what_was_read(outcome: CheckResult) -> Iterator[DocumentBlock]:
    reading = outcome.reading
    if not reading:
        return
    lines: list[Text] = []
    versions = stated_versions(reading, first=outcome.suspects)
    if versions:
        lines.append(["Read from your report: ", Code(first_few(versions, MOST_PACKAGES))])
    mentioned = mentioned_versions(reading)
    if mentioned:
        lines.append(["It mentions, though you may not have it: ", Code(first_few(mentioned, MOST_PACKAGES))])
    for name, rivals in list(reading.disagreements.items())[:MOST_PACKAGES]:
        lines.append(["It gives several versions of ", Code(name), ": ", Code(", ".join(rivals))])
    for name, cures in list(reading.cures.items())[:MOST_PACKAGES]:
        lines.append(["It names as working: ", Code(f"{name} {' or '.join(cures)}")])
    yield Items(lines)


def _without_repeats(blocks: list[DocumentBlock]) -> list[DocumentBlock]:
    """Several scenarios may have one cure."""
    kept: list[DocumentBlock] = []
    for block in blocks:
        if block not in kept:
            kept.append(block)
    return kept
