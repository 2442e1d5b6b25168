"""A diff for a terminal, for a GitHub issue, and as JSON."""

from collections.abc import Iterator
from typing import Any

from compatgrid.base.text import shorten
from compatgrid.model.record import FORMAT_VERSION, Record
from compatgrid.output.changes import CellChange, ChangeGroup, ChangeKind, Diff
from compatgrid.output.grid_axes import axes_and_card, spell
from compatgrid.output.markup import code, fenced, prose, table
from compatgrid.output.screen import BOLD, COLOURS, FAINT, Screen, one_line
from compatgrid.output.suite_words import ListedTests
from compatgrid.results.causes import headline
from compatgrid.results.test_changes import SuiteChanges

ISSUE_LENGTH = 58_000  # GitHub takes 65,536 characters, and a workflow adds some of its own
SIDE_FIELDS = ("status", "known", "reason", "error", "run", "time", "probe", "forced", "backend", "gpu", "notes")
SIDE_IDENTITY = ("id", "axes", "tests")  # of two cells, each side has its own
TESTS_LISTED = 30
STYLES = {ChangeKind.REGRESSION: COLOURS["fail"], ChangeKind.FIX: COLOURS["pass"]}


def _listed(group: ChangeGroup, most: int) -> list[CellChange]:
    """Every regression matters; of other kinds, a few show what is meant."""
    return group.changes[: most if group.changes[0].kind is ChangeKind.REGRESSION else min(most, 5)]


def diff_terminal(diff: Diff, screen: Screen) -> str:
    lines = []
    for kind in diff.kinds:
        lines += screen.wrap(diff.count(kind), style=STYLES.get(kind, BOLD))
        for group in diff.groups(kind):
            lines += screen.wrap(one_line(group.title), indent=2, style=BOLD)
            lines += screen.wrap(group.headline, indent=4) + screen.wrap(group.blame, indent=4, hang=2)
            lines += tests_terminal(group, TESTS_LISTED, screen, indent=4)
            lines += screen.wrap("Cells:", indent=4) if group.tests(1) else []
            for change in (listed := _listed(group, 50)):
                record, others = change.record, group.others(change)
                lines += screen.wrap(
                    one_line(f"{record.id}  {spell(axes_and_card(record))}".rstrip()), indent=6, hang=4
                )
                lines += screen.wrap(change.counts, indent=8, hang=2)
                lines += screen.wrap(", ".join(others), indent=8, style=FAINT)
                lines += screen.wrap(change.bisect or "", indent=8, hang=2)
            if more := len(group.changes) - len(listed):
                lines += screen.wrap(f"and {more:,} more", indent=6, style=FAINT)
            lines.append("")
    return "\n".join(lines + screen.wrap(diff.summary, style=BOLD)) + "\n"


def tests_terminal(group: ChangeGroup, most: int, screen: Screen, *, indent: int) -> list[str]:
    lines = []
    for label, listed in group.tests(most).items():
        lines += screen.wrap(f"{label}:", indent=indent) + screen.unwrapped(listed.lines, indent=indent + 2)
    return lines + screen.wrap(group.not_run, indent=indent)


def tests_markdown(group: ChangeGroup, most: int) -> Iterator[str]:
    for label, listed in group.tests(most).items():
        yield f"{label}:\n\n{bullets(listed)}"
    yield group.not_run


def bullets(listed: ListedTests, indent: str = "") -> str:
    items = [f"{code(test)} {prose(remark)}".rstrip() for test, remark in listed.tests]
    return "\n".join(f"{indent}- {item}" for item in items + listed.lines[len(items) :])


def diff_markdown(diff: Diff, *, level: int = 2) -> str:
    """Lists fewer cells of each cause, and then fewer causes, until it fits in an issue."""
    groups = {kind: diff.groups(kind) for kind in diff.kinds}
    for most in (200, 20, 3, 1):
        parts = [f"**{diff.summary}**"]
        for kind, found in groups.items():
            heading = f"{'#' * level} {diff.count(kind)}"
            texts = ["\n\n".join(filter(None, _group_markdown(group, most))) for group in found]
            parts += [f"{heading}\n\n{texts[0]}", *texts[1:]]
        if _length(parts) <= ISSUE_LENGTH:
            return "\n\n".join(parts) + "\n"
    total = _length(parts)
    while total > ISSUE_LENGTH:
        total -= _length([parts.pop()])
    return "\n\n".join([*parts, "The rest does not fit here; `compatgrid diff` prints it."]) + "\n"


def _length(parts: list[str]) -> int:
    return sum(len(part.encode()) + 2 for part in parts)


def _group_markdown(group: ChangeGroup, most: int) -> Iterator[str]:
    listed = _listed(group, most)
    columns = {
        "Cell": [change.bisect or change.record.id for change in listed],
        "Axes": [spell(axes_and_card(change.record)) for change in listed],
        "Tests": [change.counts for change in listed],
        "Its other changes" if group.shared else "Changed": [", ".join(group.others(change)) for change in listed],
    }
    filled = {head: texts for head, texts in columns.items() if any(texts)}
    rows = ([text and code(shorten(text, 1000)) for text in row] for row in zip(*filled.values(), strict=True))
    yield f"**{prose(shorten(group.title, 300))}**"
    yield group.headline and fenced(group.headline)
    yield prose(shorten(group.blame, 3000))
    yield from tests_markdown(group, min(most, TESTS_LISTED))
    yield table(list(filled), rows, padded=False)
    if more := len(group.changes) - len(listed):
        yield f"And {more:,} more."


def diff_json(diff: Diff) -> dict[str, Any]:
    lists = {kind.value: [_change_json(change) for change in diff.of(kind)] for kind in ChangeKind}
    counts = {key: len(changes) for key, changes in lists.items()} | {"unchanged": diff.unchanged}
    return {"version": FORMAT_VERSION, "counts": counts, **lists}


def _change_json(change: CellChange) -> dict[str, Any]:
    record = change.record
    old, new = (record, None) if change.kind is ChangeKind.GONE else (change.old, record)
    return {
        "id": record.id,
        "scenario": record.scenario,
        "axes": record.axes,
        "platform": record.platform,
        "old": old and _side_json(old),
        "new": new and _side_json(new),
        "cause": headline(change.cause) or None,
        "packages": [
            dict(zip(("package", "old", "new"), (m.package, *m.installed), strict=True))
            for m in change.moves
            if not m.builds
        ],
        "build_tools": [
            {"package": m.package, "old": m.old, "new": m.new, "builds": m.builds} for m in change.tool_moves
        ],
        "tests": change.tests and _tests_json(change, change.tests),
        "scenario_changed": change.edited,
        "ran_on": [{"name": name, "old": was, "new": now} for name, (was, now) in change.relocations.items()],
        "bisect": change.bisect,
    }


def _tests_json(change: CellChange, tests: SuiteChanges) -> dict[str, Any]:
    return tests.to_json() | {
        "known": {test: change.covered[test] for test in tests.newly_failing if test in change.covered}
    }


def _side_json(record: Record) -> dict[str, Any]:
    data = record.to_json()
    return {name: data[name] for name in (*SIDE_FIELDS, *SIDE_IDENTITY)}
