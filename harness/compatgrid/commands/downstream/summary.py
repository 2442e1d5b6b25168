"""What `downstream` found: for a terminal, for a pull request's comment, and as a page."""

from collections import Counter
from collections.abc import Iterator, Sequence

from compatgrid.base.text import first_few, plural, shorten
from compatgrid.commands.downstream.result import DependentResult, DownstreamResult, Effect, SharedCause
from compatgrid.model.record import timestamp
from compatgrid.output.grid_axes import spell
from compatgrid.output.markdown_renderer import to_markdown
from compatgrid.output.page import render_page
from compatgrid.output.public import public_value, without_secrets
from compatgrid.output.screen import Screen
from compatgrid.output.study_sections import DependentRow, DownstreamSummary
from compatgrid.output.terminal_renderer import to_terminal
from compatgrid.output.text_blocks import (
    Clipped,
    Code,
    CodeBlock,
    Coloured,
    Document,
    Heading,
    Indented,
    Items,
    MarkdownOnly,
    Name,
    Paragraph,
    Strong,
    TerminalOnly,
    Text,
    TextTable,
    Together,
    Wrap,
)

STATES = {Effect.BROKEN: "fail", Effect.ERROR: "error", Effect.INCONCLUSIVE: "known", Effect.UNAFFECTED: "pass"}
MARKS = {Effect.BROKEN: "❌", Effect.ERROR: "❗", Effect.INCONCLUSIVE: "❔", Effect.UNAFFECTED: "✅"}
MOST_TESTS = 3
MOST_CAUSES = 8
MOST_ROWS = 30


def title(found: DownstreamResult) -> str:
    candidate = _side(found.candidate, found.versions("candidate"))
    baseline = _side(found.baseline, found.versions("baseline"))
    return f"{found.package} {candidate} against {baseline}"


def _side(given: str, versions: Sequence[str]) -> str:
    """What was asked for, with the versions that it came to: `2.1 (latest)`."""
    asked = "source" if given == "." else public_value(given)
    installed = " and ".join(versions)
    if installed and installed != asked:
        return f"{installed} ({asked})"
    return asked


def summary(found: DownstreamResult) -> str:
    """How many dependents had each outcome, and what weakens that answer."""
    numbers = Counter(dependent.outcome for dependent in found.dependents)
    text = ", ".join(f"{numbers[effect]} {effect}" for effect in Effect if numbers[effect])
    imported = sum(d.tested == "import" and d.outcome is Effect.UNAFFECTED for d in found.dependents)
    if imported:
        text += f" ({imported} of those had no tests, and could only be imported)"
    text += "."
    same_locks = [d.baseline.lock == d.candidate.lock for d in found.dependents if d.baseline and d.candidate]
    if same_locks and all(same_locks):
        text += " The candidate is the same release as the baseline."
    return text


def in_order(found: DownstreamResult) -> list[DependentResult]:
    return sorted(found.dependents, key=lambda d: (list(Effect).index(d.outcome), d.warnings_only))


def label(dependent: DependentResult, found: DownstreamResult) -> str:
    several = len({spell(other.axes) for other in found.dependents}) > 1
    release = f"{dependent.name} {public_value(dependent.version)}"
    return f"{release} {spell(dependent.axes)}" if several else release


def outcome(dependent: DependentResult) -> str:
    only_imported = dependent.tested == "import"
    marks = {"warnings only": dependent.warnings_only, "import only": only_imported, "forced": dependent.forced}
    shown = ", ".join(mark for mark, holds in marks.items() if holds)
    return f"{dependent.outcome} ({shown})" if shown else dependent.outcome


def counts(dependent: DependentResult) -> str:
    if not (dependent.candidate and dependent.baseline and (tests := dependent.baseline.tests)):
        return ""
    numbers = {
        "newly failing": dependent.newly_failing,
        "newly passing": dependent.newly_passing,
        "no longer run": dependent.no_longer_run,
        "flaky": dependent.flaky,
    }
    changes = [f"{len(listed):,} {what}" for what, listed in numbers.items() if listed]
    return ", ".join([*changes, f"{tests['passed']:,} passed before" if changes else f"{tests['passed']:,} pass"])


def remarks(dependent: DependentResult) -> Iterator[str]:
    if dependent.reason:
        yield shorten(" ".join(dependent.reason.split()), 500)
    if dependent.changed:
        yield f"The candidate's requirements also changed {', '.join(map(str, dependent.changed))}."
    for what, tests in (("Flaky", dependent.flaky), ("No longer run", dependent.no_longer_run)):
        if tests:
            yield f"{what}: {some(tests)}."
    yield from (shorten(note, 500) for note in dependent.notes)


def details(dependent: DependentResult) -> str:
    counted = [f"{text}."] if (text := counts(dependent)) else []
    return without_secrets(shorten(" ".join([*counted, *remarks(dependent)]), 400))


def some(tests: Sequence[str]) -> str:
    return first_few([shorten(test, 120) for test in tests], MOST_TESTS)


def kind(cause: SharedCause) -> str:
    count = sum(map(len, cause.tests.values()))
    dependents = plural(len(cause.tests), "dependent")
    where = f"{plural(count, 'test')} of {dependents}" if count else dependents
    return f"A warning that tests treat as an error, in {where}" if cause.is_warning else f"A new failure, in {where}"


def terminal(found: DownstreamResult, screen: Screen) -> str:
    return to_terminal(_document(found), screen) + "\n"


def markdown(found: DownstreamResult) -> str:
    """However many dependents there are, it stays far below the 65,536 characters of a comment."""
    return without_secrets(to_markdown(_document(found))) + "\n"


def _document(found: DownstreamResult) -> Document:
    """A terminal has every detail, and ends with the answer. A comment starts with the answer, and is kept short."""
    answer = Paragraph(summary(found))
    return [
        Heading(title(found), level=3),
        TerminalOnly(_every_dependent(found), *map(_whole_cause, found.causes), Together(answer, *_next_step(found))),
        MarkdownOnly(answer, *_notable_dependents(found), *_main_causes(found.causes), *_fine_dependents(found)),
    ]


def _every_dependent(found: DownstreamResult) -> Together:
    width = min(max(len(label(dependent, found)) for dependent in found.dependents), 40)
    blocks: Document = []
    for dependent in in_order(found):
        marks = outcome(dependent).ljust(12).removeprefix(dependent.outcome)
        row: Text = [
            f"{label(dependent, found):{width}}  ",
            Coloured(dependent.outcome, STATES[dependent.outcome]),
            f"{marks}  {counts(dependent)}",
        ]
        below = Indented(*map(Paragraph, remarks(dependent)))
        blocks += [Paragraph(row, hang=4), Indented(below)]
    return Together(*blocks)


def _whole_cause(cause: SharedCause) -> Together:
    return Together(
        Paragraph(f"{kind(cause)}:", strong=True),
        Indented(CodeBlock(shorten(cause.headline, 400)), Indented(Items(_places(cause)))),
    )


def _places(cause: SharedCause) -> list[Text]:
    """Each dependent that this cause struck, with a few of its tests."""
    places: list[Text] = []
    for dependent, tests in cause.tests.items():
        places.append([Name(dependent), ": ", Code(some(tests)) if tests else "its command fails"])
    return places


def _next_step(found: DownstreamResult) -> Document:
    """The command that shows more of the first dependent that needs attention."""
    for dependent in in_order(found):
        if dependent.outcome is Effect.UNAFFECTED or not dependent.baseline:
            continue
        if dependent.candidate:
            command = f"compatgrid diff {dependent.baseline.id} {dependent.candidate.id}"
        else:
            command = f"compatgrid show {dependent.baseline.id}"
        return [Paragraph(["For more: ", Code(command)], wrap=Wrap.NEVER)]
    return []


def _is_fine(dependent: DependentResult) -> bool:
    """Whether it is unaffected, with nothing more to say."""
    return outcome(dependent) == Effect.UNAFFECTED and not (dependent.flaky or dependent.no_longer_run)


def _notable_dependents(found: DownstreamResult) -> Document:
    notable = [dependent for dependent in in_order(found) if not _is_fine(dependent)]
    rows: list[list[Text]] = []
    for dependent in notable[:MOST_ROWS]:
        result = f"{MARKS[dependent.outcome]} {outcome(dependent)}"
        rows.append([Name(label(dependent, found)), result, details(dependent)])
    blocks: Document = [TextTable(["Dependent", "Outcome", "Details"], rows, padded=False)]
    if len(notable) > MOST_ROWS:
        blocks.append(Paragraph(f"And {len(notable) - MOST_ROWS} more."))
    return blocks


def _main_causes(causes: Sequence[SharedCause]) -> Document:
    blocks: Document = []
    for cause in causes[:MOST_CAUSES]:
        blocks.append(Paragraph([Strong(f"{kind(cause)}:"), " ", Code(shorten(cause.headline, 200))]))
        blocks.append(Items(_places(cause)[:5]))
    if len(causes) > MOST_CAUSES:
        blocks.append(Paragraph(f"And {plural(len(causes) - MOST_CAUSES, 'other cause')}."))
    return blocks


def _fine_dependents(found: DownstreamResult) -> Document:
    labels = [label(dependent, found) for dependent in found.dependents if _is_fine(dependent)]
    if not labels:
        return []
    return [Paragraph([f"{MARKS[Effect.UNAFFECTED]} Unaffected: ", Clipped(", ".join(labels), 2000)])]


def stored_summary(found: DownstreamResult) -> DownstreamSummary:
    """What later reports show."""
    return DownstreamSummary(
        package=found.package,
        time=timestamp("microseconds"),
        title=title(found),
        conclusion=summary(found),
        rows=tuple(
            DependentRow(name=label(d, found), state=STATES[d.outcome], outcome=outcome(d), details=details(d))
            for d in in_order(found)
        ),
        causes=tuple(
            (f"{kind(cause)} ({first_few(cause.tests, 5)})", without_secrets(shorten(cause.headline, 300)))
            for cause in found.causes[:MOST_CAUSES]
        ),
    )


def html(found: DownstreamResult) -> str:
    views = {view.__name__: view for view in (title, summary, in_order, label, outcome, counts, remarks, kind)}
    return render_page("downstream.html", found=found, STATES=STATES, **views)
