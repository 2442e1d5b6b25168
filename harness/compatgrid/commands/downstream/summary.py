"""What `downstream` found: for a terminal, for a pull request's comment, and as a page."""

from collections import Counter
from collections.abc import Iterator, Sequence

from compatgrid.base.text import first_few, plural, shorten
from compatgrid.commands.downstream.result import DependentResult, DownstreamResult, Effect, SharedCause
from compatgrid.model.record import timestamp
from compatgrid.output.grid_axes import spell
from compatgrid.output.markup import code, name, prose, table
from compatgrid.output.page import render_page
from compatgrid.output.public import public_value, without_secrets
from compatgrid.output.screen import BOLD, Screen
from compatgrid.output.study_sections import DependentRow, DownstreamSummary

STATES = {Effect.BROKEN: "fail", Effect.ERROR: "error", Effect.INCONCLUSIVE: "known", Effect.UNAFFECTED: "pass"}
MARKS = {Effect.BROKEN: "❌", Effect.ERROR: "❗", Effect.INCONCLUSIVE: "❔", Effect.UNAFFECTED: "✅"}
MOST_TESTS, MOST_CAUSES, MOST_ROWS = 3, 8, 30


def title(found: DownstreamResult) -> str:
    def side(which: str) -> str:
        asked, versions = public_value(getattr(found, which)), " and ".join(found.versions(which))
        asked = "source" if asked == "." else asked
        return f"{versions} ({asked})" if versions and versions != asked else asked

    return f"{found.package} {side('candidate')} against {side('baseline')}"


def summary(found: DownstreamResult) -> str:
    counts = Counter(dependent.outcome for dependent in found.dependents)
    shown = ", ".join(f"{counts[outcome]} {outcome}" for outcome in Effect if counts[outcome])
    imported = sum(d.tested == "import" and d.outcome is Effect.UNAFFECTED for d in found.dependents)
    sentence = f"{shown} ({imported} of those had no tests, and could only be imported)." if imported else f"{shown}."
    same = [d.baseline.lock == d.candidate.lock for d in found.dependents if d.baseline and d.candidate]
    return f"{sentence} The candidate is the same release as the baseline." if same and all(same) else sentence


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
    lines = [*screen.wrap(title(found), style=BOLD), ""]
    width = min(max(len(label(dependent, found)) for dependent in found.dependents), 40)
    for dependent in in_order(found):
        row = screen.wrap(f"{label(dependent, found):{width}}  {outcome(dependent):12}  {counts(dependent)}", hang=4)
        painted = screen.paint_state(dependent.outcome, STATES[dependent.outcome])
        lines += [row[0].replace(f"  {dependent.outcome}", f"  {painted}", 1), *row[1:]]
        lines += (line for remark in remarks(dependent) for line in screen.wrap(remark, indent=4))
    for cause in found.causes:
        lines += ["", *screen.wrap(f"{kind(cause)}:", style=BOLD), *screen.wrap(shorten(cause.headline, 400), indent=2)]
        for dependent_name, tests in cause.tests.items():
            lines += screen.wrap(f"{dependent_name}: {some(tests) or 'its command fails'}", indent=4, hang=2)
    lines += ["", *screen.wrap(summary(found))]
    if first := next((d for d in in_order(found) if d.outcome is not Effect.UNAFFECTED and d.baseline), None):
        ids = [record.id for record in (first.baseline, first.candidate) if record]
        lines.append(f"For more: compatgrid {'diff' if ids[1:] else 'show'} {' '.join(ids)}")
    return "\n".join(lines) + "\n"


def markdown(found: DownstreamResult) -> str:
    """However many there are, it stays far below the 65,536 characters of a comment."""
    fine = [d for d in found.dependents if outcome(d) == Effect.UNAFFECTED and not (d.flaky or d.no_longer_run)]
    others = [dependent for dependent in in_order(found) if dependent not in fine]
    rows = [
        [
            name(label(d, found)),
            f"{MARKS[d.outcome]} {outcome(d)}",
            prose(details(d)),
        ]
        for d in others[:MOST_ROWS]
    ]
    parts = [f"### {prose(title(found))}", summary(found)]
    if rows:
        parts.append(table(["Dependent", "Outcome", "Details"], rows, padded=False))
    if len(others) > MOST_ROWS:
        parts.append(f"And {len(others) - MOST_ROWS} more.")
    for cause in found.causes[:MOST_CAUSES]:
        places = [
            f"- {name(n)}: {code(some(tests)) if tests else 'its command fails'}" for n, tests in cause.tests.items()
        ]
        parts += [f"**{kind(cause)}:** {code(shorten(cause.headline, 200))}", "\n".join(places[:5])]
    if len(found.causes) > MOST_CAUSES:
        parts.append(f"And {plural(len(found.causes) - MOST_CAUSES, 'other cause')}.")
    if fine:
        parts.append(
            f"{MARKS[Effect.UNAFFECTED]} Unaffected: {prose(shorten(', '.join(label(d, found) for d in fine), 2000))}"
        )
    return without_secrets("\n\n".join(parts)) + "\n"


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
