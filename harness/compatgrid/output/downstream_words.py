"""Puts what `downstream` found into words: for a terminal, for a pull request's comment, and for pages."""

from collections import Counter
from collections.abc import Iterator, Sequence

from compatgrid.base.text import first_few, plural, shorten
from compatgrid.model.change import VersionChange
from compatgrid.output.grid_axes import spell
from compatgrid.output.public import public_value, without_secrets
from compatgrid.output.text_blocks import (
    Clipped,
    Code,
    CodeBlock,
    Coloured,
    Document,
    Heading,
    Indented,
    Items,
    Name,
    Paragraph,
    Strong,
    Text,
    TextTable,
    Together,
    Wrap,
)
from compatgrid.results.causes import first_line
from compatgrid.results.downstream_facts import DependentFacts, DownstreamFacts, Effect, SharedCause, Side, Tested

STATES = {Effect.BROKEN: "fail", Effect.ERROR: "error", Effect.INCONCLUSIVE: "known", Effect.UNAFFECTED: "pass"}
MARKS = {Effect.BROKEN: "❌", Effect.ERROR: "❗", Effect.INCONCLUSIVE: "❔", Effect.UNAFFECTED: "✅"}
MOST_TESTS = 3
MOST_CAUSES = 8
MOST_ROWS = 30
OUTCOME_WIDTH = max(len(effect) for effect in Effect)


def title(found: DownstreamFacts) -> str:
    return f"{found.package} {_side(found.candidate)} against {_side(found.baseline)}"


def _side(side: Side) -> str:
    """Returns what was asked for, with the versions that it came to: `2.1 (latest)`."""
    asked = "source" if side.value == "." else public_value(side.value)
    installed = " and ".join(side.versions)
    if installed and installed != asked:
        return f"{installed} ({asked})"
    return asked


def conclusion(found: DownstreamFacts) -> str:
    """Says how many dependents had each outcome, and what weakens that answer."""
    numbers = Counter(dependent.outcome for dependent in found.dependents)
    text = ", ".join(f"{numbers[effect]} {effect}" for effect in Effect if numbers[effect])
    imported = sum(passed_only_an_import(dependent) for dependent in found.dependents)
    if imported:
        text += f" ({imported} of those had no tests, and could only be imported)"
    text += "."
    if found.same_release:
        text += " The candidate is the same release as the baseline."
    return text


def passed_only_an_import(dependent: DependentFacts) -> bool:
    return dependent.outcome is Effect.UNAFFECTED and dependent.tested is Tested.IMPORT


def is_weak(dependent: DependentFacts) -> bool:
    """Whether it is unaffected, but with a caveat."""
    return dependent.outcome is Effect.UNAFFECTED and bool(_caveats(dependent))


def worst_first(found: DownstreamFacts) -> list[DependentFacts]:
    effects = list(Effect)
    return sorted(found.dependents, key=lambda dependent: (effects.index(dependent.outcome), dependent.warnings_only))


def label(dependent: DependentFacts, found: DownstreamFacts) -> str:
    """Returns its name and version, and its axes if others were tried too."""
    release = f"{dependent.name} {public_value(dependent.version)}"
    if all(other.axes == dependent.axes for other in found.dependents):
        return release
    return f"{release} {spell(dependent.axes)}"


def outcome(dependent: DependentFacts) -> str:
    """Such as `broken (warnings only)`."""
    return f"{dependent.outcome}{_in_brackets(_caveats(dependent))}"


def _caveats(dependent: DependentFacts) -> list[str]:
    caveats = []
    if dependent.warnings_only:
        caveats.append("warnings only")
    if dependent.tested is Tested.IMPORT:
        caveats.append("import only")
    if dependent.forced:
        caveats.append("forced")
    return caveats


def _in_brackets(caveats: Sequence[str]) -> str:
    return f" ({', '.join(caveats)})" if caveats else ""


def counts(dependent: DependentFacts) -> str:
    """Such as `5 newly failing, 7 passed before`. It is empty unless a suite ran on both sides."""
    if not dependent.candidate or not dependent.baseline_tests:
        return ""
    passed = dependent.baseline_tests["passed"]
    changed_tests = {
        "newly failing": dependent.newly_failing,
        "newly passing": dependent.newly_passing,
        "no longer run": dependent.no_longer_run,
        "flaky": dependent.flaky,
    }
    changes = [f"{len(tests):,} {what}" for what, tests in changed_tests.items() if tests]
    if not changes:
        return f"{passed:,} pass"
    return f"{', '.join(changes)}, {passed:,} passed before"


def remarks(dependent: DependentFacts) -> Iterator[str]:
    if dependent.reason:
        yield shorten(" ".join(dependent.reason.split()), 500)
    if dependent.changed:
        changes = [VersionChange(one.package, one.old or "none", one.new or "none") for one in dependent.changed]
        yield f"The candidate's requirements also changed {', '.join(map(str, changes))}."
    if dependent.flaky:
        yield f"Flaky: {_a_few(dependent.flaky)}."
    if dependent.no_longer_run:
        yield f"No longer run: {_a_few(dependent.no_longer_run)}."
    for note in dependent.notes:
        yield shorten(note, 500)


def details(dependent: DependentFacts) -> str:
    """Returns its counts and remarks, short enough for a table."""
    sentences = list(remarks(dependent))
    counted = counts(dependent)
    if counted:
        sentences.insert(0, f"{counted}.")
    return without_secrets(shorten(" ".join(sentences), 400))


def _a_few(tests: Sequence[str]) -> str:
    return first_few([shorten(test, 120) for test in tests], MOST_TESTS)


def reach(cause: SharedCause) -> str:
    """Such as `A new failure, in 5 tests of 1 dependent`."""
    where = plural(len(cause.tests), "dependent")
    if cause.test_count:
        where = f"{plural(cause.test_count, 'test')} of {where}"
    if cause.warning:
        return f"A warning that tests treat as an error, in {where}"
    return f"A new failure, in {where}"


def headline(cause: SharedCause) -> str:
    message = first_line(cause.message)
    return f"{cause.type}: {message}" if message else cause.type


def whole_document(found: DownstreamFacts) -> Document:
    """Returns every detail, and then the answer, for a terminal."""
    blocks: Document = [Heading(title(found), level=3), _every_dependent(found)]
    blocks += [_whole_cause(cause) for cause in found.causes]
    blocks.append(Together(Paragraph(conclusion(found)), *_next_step(found)))
    return blocks


def comment_document(found: DownstreamFacts) -> Document:
    """Returns the answer, and then the main details. It always stays far below the 65,536 characters of a comment."""
    return [
        Heading(title(found), level=3),
        Paragraph(conclusion(found)),
        *_notable_dependents(found),
        *_main_causes(found.causes),
        *_fine_dependents(found),
    ]


def _every_dependent(found: DownstreamFacts) -> Together:
    width = min(max(len(label(dependent, found)) for dependent in found.dependents), 40)
    blocks: Document = []
    for dependent in worst_first(found):
        caveats = _in_brackets(_caveats(dependent)).ljust(OUTCOME_WIDTH - len(dependent.outcome))
        row: Text = [
            f"{label(dependent, found):{width}}  ",
            Coloured(dependent.outcome, STATES[dependent.outcome]),
            f"{caveats}  {counts(dependent)}",
        ]
        below = Indented(*map(Paragraph, remarks(dependent)))
        blocks += [Paragraph(row, hang=4), Indented(below)]
    return Together(*blocks)


def _whole_cause(cause: SharedCause) -> Together:
    return Together(
        Paragraph(f"{reach(cause)}:", strong=True),
        Indented(CodeBlock(shorten(headline(cause), 400)), Indented(Items(_places(cause)))),
    )


def _places(cause: SharedCause) -> list[Text]:
    """Each dependent that this cause struck, with a few of its tests."""
    places: list[Text] = []
    for dependent, tests in cause.tests.items():
        what = Code(_a_few(tests)) if tests else "its command fails"
        places.append([Name(dependent), ": ", what])
    return places


def _next_step(found: DownstreamFacts) -> Document:
    """The command that shows more of the first dependent that needs attention."""
    for dependent in worst_first(found):
        if dependent.outcome is Effect.UNAFFECTED or not dependent.baseline:
            continue
        if dependent.candidate:
            command = f"compatgrid diff {dependent.baseline} {dependent.candidate}"
        else:
            command = f"compatgrid show {dependent.baseline}"
        return [Paragraph(["For more: ", Code(command)], wrap=Wrap.NEVER)]
    return []


def _is_fine(dependent: DependentFacts) -> bool:
    """Whether it is unaffected, with nothing more to say."""
    has_more_to_say = _caveats(dependent) or dependent.flaky or dependent.no_longer_run
    return dependent.outcome is Effect.UNAFFECTED and not has_more_to_say


def _notable_dependents(found: DownstreamFacts) -> Document:
    notable = [dependent for dependent in worst_first(found) if not _is_fine(dependent)]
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
        blocks.append(Paragraph([Strong(f"{reach(cause)}:"), " ", Code(shorten(headline(cause), 200))]))
        blocks.append(Items(_places(cause)[:5]))
    if len(causes) > MOST_CAUSES:
        blocks.append(Paragraph(f"And {plural(len(causes) - MOST_CAUSES, 'other cause')}."))
    return blocks


def _fine_dependents(found: DownstreamFacts) -> Document:
    labels = [label(dependent, found) for dependent in found.dependents if _is_fine(dependent)]
    if not labels:
        return []
    return [Paragraph([f"{MARKS[Effect.UNAFFECTED]} Unaffected: ", Clipped(", ".join(labels), 2000)])]
