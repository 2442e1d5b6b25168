"""A bisection's result as text to paste into a bug report."""

import shlex
import textwrap
from collections.abc import Iterator, Sequence

from compatgrid.base.text import plural, printable
from compatgrid.commands.bisect.result import Bisection, CommitBoundary, Conclusion, Untested
from compatgrid.model.change import VersionChange
from compatgrid.model.record import Record
from compatgrid.resolve.commits import Commit
from compatgrid.results.causes import signatures
from compatgrid.search.trials import describe

MOST_LISTED = 12
ERROR_LINES = 8


def summary(finding: Bisection, command: str, options: Sequence[str] = ()) -> str:
    """`options` say where the matrix file and the records are."""
    rows = [*_boundary(finding), *_context(finding), ("Command", command)]
    if finding.good_cell:
        cells = (record.id for record in (finding.bad_cell, finding.good_cell) if record)
        rows.append(("Logs", "\n".join(shlex.join(["compatgrid", "show", cell, *options]) for cell in cells)))
    width = max(len(label) for label, _ in rows) + 2
    table = (f"{label}:".ljust(width) + textwrap.indent(text, " " * width).lstrip() for label, text in rows)
    return printable("\n".join([_headline(finding), "", *table]))


def _headline(finding: Bisection) -> str:
    if finding.outcome is not Conclusion.FOUND:
        return str(finding.reason)
    if commits := finding.commits:
        answer = f"{'Fixed' if commits.is_fix else 'Broken'} by {finding.over} commit {commits.culprit.short}"
        doubt = ", or by an untested commit" if commits.between else ""
        return f'{answer} "{commits.culprit.subject}"{doubt}.'
    if all(change.is_downgrade for change in finding.culprits):
        answer = "Fixed by " + " or ".join(f"{c.package} {_marked(c, c.old)}{c.role}" for c in finding.culprits)
    else:
        answer = "Broken by " + " together with ".join(
            f"{c.package} {_marked(c, c.new)}{c.role}" if c.installed[1] else f"the absence of {c.package}"
            for c in finding.culprits
        )
    if finding.is_certain:
        return f"{answer}."
    untested = "; ".join(f"{change.package} {_between(change)}" for change in finding.culprits if change.between)
    return f"{answer}, or by an untested release: {untested}."


def _marked(change: VersionChange, version: str) -> str:
    return f"{version} (yanked)" if version in change.yanked else version


def _between(change: VersionChange) -> str:
    versions = [_marked(change, version) for version in change.between]
    if len(versions) > MOST_LISTED:
        return f"{versions[0]} to {versions[-1]} ({len(versions)} releases)"
    return ", ".join(versions)


def _boundary(finding: Bisection) -> Iterator[tuple[str, str]]:
    found = finding.outcome is Conclusion.FOUND
    if finding.over == "date" and finding.last_good:
        yield "Days", f"good as of {finding.last_good}, bad as of {finding.first_bad}"
    if finding.commits:
        yield from _commits(finding.commits, found=found)
    for change in () if finding.commits else finding.culprits:
        yield "Good", _release(change, change.installed[0], change.old_released)
        yield "Bad", _release(change, change.installed[1], change.new_released)
    if finding.along:
        yield "With it", _listed([_moved(change) for change in finding.along])
    if finding.suspects and not finding.commits:
        yield "So far", _listed([_moved(change) for change in finding.suspects])
    if test := finding.test:
        yield "Test", f"{test.id}, run alone" if test.alone else test.id
        if test.whole_because:
            yield "Whole suite", f"was run each time, since {test.whole_because}"
        if test.others:
            yield "Also new", _listed(test.others) + "\nThese may have another cause. Search for one with --test."
    if finding.bad_cell:
        yield "Error", _error(finding.bad_cell)
        if finding.bad_end and signatures(finding.bad_end)[0] not in signatures(finding.bad_cell):
            yield "Bad end", describe(finding.bad_end)
    if found:
        note = {
            True: f" ({'the test' if finding.test else 'the bad end'} passes with it)"
            if len(finding.culprits) == 1
            else "",
            False: "; the bad end still fails with that, so there is a second cause",
            None: "",
        }[finding.pin_suffices]
        yield "Avoid with", " or ".join(map(_way_out, finding.culprits)) + note


def _commits(boundary: CommitBoundary, *, found: bool) -> Iterator[tuple[str, str]]:
    def line(commit: Commit) -> str:
        return f"{commit.hash} {commit.date} {commit.subject}"

    yield "Good", line(boundary.good)
    yield "Bad", line(boundary.bad)
    if boundary.between:
        yield (
            ("Or", _listed(list(map(line, boundary.between))))
            if found
            else ("Between", plural(len(boundary.between), "commit"))
        )
    if boundary.merged_by:
        yield "Merged by", line(boundary.merged_by)
    if boundary.needs_both_sides:
        yield "Merge", f"each of the merged branches {'fails' if boundary.is_fix else 'passes'} on its own"


def _way_out(change: VersionChange) -> str:
    return f'build_constraints: {{{change.builds}: "{change.pin}"}}' if change.builds else change.pin


def _context(finding: Bisection) -> Iterator[tuple[str, str]]:
    if finding.untested:
        yield "Untested", _grouped(finding.untested)
    if finding.errors:
        yield "Harness errors", _grouped(finding.errors)
    if (record := finding.bad_cell) and record.python:
        device = "" if record.device == "cpu" else f", device {record.device}"
        marks = (", a probe" if record.probe else "") + (", declared bounds ignored" if record.forced else "")
        yield "On", f"Python {record.interpreter}, {record.platform}{device}{marks}"
    yield "Cost", plural(finding.runs, "run")


def _release(change: VersionChange, version: str | None, released: str | None) -> str:
    shown = _marked(change, version) if version else "not installed"
    return f"{change.package} {shown}" + (f", released {released}" if released else "")


def _moved(change: VersionChange) -> str:
    sides = (_marked(change, version or "absent") for version in change.installed)
    return f"{change.package} {' -> '.join(sides)}{change.role}"


def _error(record: Record) -> str:
    error = record.error
    text = str(error) if error else f"{record.status}: {record.reason}"
    lines = text.strip().splitlines()
    if len(lines) > ERROR_LINES:
        lines[ERROR_LINES:] = ["…"]
    if cause := record.cause:
        lines.append(f"Caused by {cause}")
    return "\n".join(line[:500] for line in lines)


def _grouped(items: Sequence[Untested]) -> str:
    by_reason: dict[str, list[str]] = {}
    for item in items:
        by_reason.setdefault(item.reason, []).append(item.value)
    return _listed([f"{', '.join(values)}: {reason}" for reason, values in by_reason.items()])


def _listed(lines: Sequence[str]) -> str:
    rest = len(lines) - MOST_LISTED
    return "\n".join([*lines[:MOST_LISTED], *([f"and {rest} more; --json lists all"] if rest > 0 else [])])
