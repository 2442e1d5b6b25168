"""A bisection's result as a document to paste into a bug report."""

import shlex
from collections.abc import Iterator, Sequence

from compatgrid.base.text import plural, shorten
from compatgrid.commands.bisect.result import Bisection, CommitBoundary, Conclusion, Untested, other_breaks
from compatgrid.model.change import VersionChange
from compatgrid.model.record import Failure, Record
from compatgrid.output.text_blocks import Document, Facts, Paragraph, Wrap
from compatgrid.resolve.commits import Commit
from compatgrid.results.causes import signatures
from compatgrid.search.trials import describe

MOST_LISTED = 12
ERROR_LINES = 8


def bisection_document(finding: Bisection, command: str, options: Sequence[str] = ()) -> Document:
    """Describes what was found. `options` say where the matrix file and the records are."""
    rows = [
        *_boundary(finding),
        *_failure(finding),
        *_use(finding),
        *_advice(finding),
        *_context(finding),
        ("Command", command),
    ]
    if finding.good_cell:
        records = filter(None, [finding.bad_cell, finding.good_cell])
        commands = [shlex.join(["compatgrid", "show", record.id, *options]) for record in records]
        rows.append(("Logs", "\n".join(commands)))
    return [Paragraph(_headline(finding), wrap=Wrap.NEVER), Facts(rows, colons=True)]


def _headline(finding: Bisection) -> str:
    """The first sentence, which names the culprits, or says why there are none."""
    if finding.outcome is not Conclusion.FOUND:
        return str(finding.reason)
    commits = finding.commits
    if commits:
        verb = "Fixed" if commits.is_fix else "Broken"
        doubt = ", or by an untested commit" if commits.between else ""
        return f'{verb} by {finding.over} commit {commits.culprit.short} "{commits.culprit.subject}"{doubt}.'
    if finding.seems_unused:
        change = finding.culprits[0]
        return (
            f"The cause may be having {change.package} at all:"
            f" {change.old} seems to pass only because it is not used, and {change.new} fails."
        )
    is_fix = all(change.is_downgrade for change in finding.culprits)  # the good end is the newer one
    if is_fix:
        answer = "Fixed by " + " or ".join(map(_fixing_release, finding.culprits))
    else:
        answer = "Broken by " + " together with ".join(map(_breaking_release, finding.culprits))
    if finding.is_certain:
        return f"{answer}."
    untested = "; ".join(f"{change.package} {_between(change)}" for change in finding.culprits if change.between)
    return f"{answer}, or by an untested release: {untested}."


def _fixing_release(change: VersionChange) -> str:
    return f"{change.package} {_marked(change, change.old)}{change.role}"


def _breaking_release(change: VersionChange) -> str:
    _, at_bad_end = change.installed
    if not at_bad_end:
        return f"the absence of {change.package}"
    return f"{change.package} {_marked(change, change.new)}{change.role}"


def _marked(change: VersionChange, version: str) -> str:
    return f"{version} (yanked)" if version in change.yanked else version


def _between(change: VersionChange) -> str:
    versions = [_marked(change, version) for version in change.between]
    if len(versions) > MOST_LISTED:
        return f"{versions[0]} to {versions[-1]} ({len(versions)} releases)"
    return ", ".join(versions)


def _boundary(finding: Bisection) -> Iterator[tuple[str, str]]:
    """The rows that say where good turns to bad."""
    if finding.over == "date" and finding.last_good:
        yield "Days", f"good as of {finding.last_good}, bad as of {finding.first_bad}"
    if finding.commits:
        yield from _commits(finding.commits, found=finding.outcome is Conclusion.FOUND)
    else:
        for change in finding.culprits:
            good, bad = change.installed
            yield "Good", _release(change, good, change.old_released)
            yield "Bad", _release(change, bad, change.new_released)
    if finding.along:
        yield "With it", _listed([_moved(change) for change in finding.along])
    if finding.suspects and not finding.commits:
        yield "So far", _listed([_moved(change) for change in finding.suspects])


def _failure(finding: Bisection) -> Iterator[tuple[str, str]]:
    """The rows that say what fails."""
    test = finding.test
    if test:
        yield "Test", f"{test.id}, run alone" if test.alone else test.id
        if test.whole_because:
            yield "Whole suite", f"was run each time, since {test.whole_because}"
        if test.others:
            yield "Also new", _listed(test.others) + "\nThese may have another cause. Search for one with --test."
    if finding.bad_cell:
        yield "Error", _error(finding.bad_cell)
        if finding.bad_end and signatures(finding.bad_end)[0] not in signatures(finding.bad_cell):
            yield "Bad end", describe(finding.bad_end)


def _use(finding: Bisection) -> Iterator[tuple[str, str]]:
    """The rows that say whether the good side uses the culprit at all."""
    if finding.warnings:
        yield "Only good warns", "\n".join(finding.warnings)
    if finding.passes_without:
        change = finding.culprits[0]
        yield "Without it", f"the good side passes too, so {change.package} {change.old} may go unused"


def _advice(finding: Bisection) -> Iterator[tuple[str, str]]:
    """The row that says how to avoid the failure, and whether that was seen to be enough."""
    if finding.outcome is not Conclusion.FOUND:
        return
    if finding.seems_unused:
        yield "Avoid with", f"no {finding.culprits[0].package}"
        return
    advice = " or ".join(map(_way_out, finding.culprits))
    if finding.pin_suffices is False:  # None means that it was not tried
        advice += "; the bad end still fails with that, so there is a second cause"
    elif finding.pin_suffices and len(finding.culprits) == 1:
        subject = "the test" if finding.test else "the bad end"
        advice += f" ({subject} passes with it)"
    if advice:
        yield "Avoid with", advice


def _commits(boundary: CommitBoundary, *, found: bool) -> Iterator[tuple[str, str]]:
    def line(commit: Commit) -> str:
        return f"{commit.hash} {commit.date} {commit.subject}"

    yield "Good", line(boundary.good)
    yield "Bad", line(boundary.bad)
    if boundary.between and found:
        yield "Or", _listed([line(commit) for commit in boundary.between])
    elif boundary.between:
        yield "Between", plural(len(boundary.between), "commit")
    if boundary.merged_by:
        yield "Merged by", line(boundary.merged_by)
    if boundary.needs_both_sides:
        yield "Merge", f"each of the merged branches {'fails' if boundary.is_fix else 'passes'} on its own"


def _way_out(change: VersionChange) -> str:
    if change.builds:
        return f'build_constraints: {{{change.builds}: "{change.pin}"}}'
    return change.pin


def _context(finding: Bisection) -> Iterator[tuple[str, str]]:
    """The rows that say what else the search met, where it ran, and what it cost."""
    breaks = [f"{_some_of(one.at)}: {_one_line(one.error)}" for one in other_breaks(finding.untested)]
    if breaks:
        yield "Other breaks", _listed(breaks)
    untested = [item for item in finding.untested if not item.error]
    if untested:
        yield "Untested", _grouped(untested)
    if finding.errors:
        yield "Harness errors", _grouped(finding.errors)
    if finding.bad_cell and finding.bad_cell.python:
        yield "On", _where_run(finding.bad_cell)
    yield "Cost", plural(finding.runs, "run")


def _where_run(record: Record) -> str:
    facts = [f"Python {record.interpreter}", record.platform]
    if record.device != "cpu":
        facts.append(f"device {record.device}")
    if record.probe:
        facts.append("a probe")
    if record.forced:
        facts.append("declared bounds ignored")
    return ", ".join(facts)


def _release(change: VersionChange, version: str | None, released: str | None) -> str:
    shown = _marked(change, version) if version else "not installed"
    if released:
        shown += f", released {released}"
    return f"{change.package} {shown}"


def _moved(change: VersionChange) -> str:
    sides = (_marked(change, version or "absent") for version in change.installed)
    return f"{change.package} {' -> '.join(sides)}{change.role}"


def _error(record: Record) -> str:
    error = record.error
    text = str(error) if error else f"{record.status}: {record.reason}"
    lines = text.strip().splitlines()
    if len(lines) > ERROR_LINES:
        lines[ERROR_LINES:] = ["…"]
    if record.cause:
        lines.append(f"Caused by {record.cause}")
    return "\n".join(line[:500] for line in lines)


def _grouped(items: Sequence[Untested]) -> str:
    by_reason: dict[str, list[str]] = {}
    for item in items:
        by_reason.setdefault(item.reason, []).append(item.value)
    return _listed([f"{_some_of(values)}: {reason}" for reason, values in by_reason.items()])


def _one_line(error: Failure) -> str:
    return shorten(" ".join(str(error).split()), 200)


def _some_of(values: Sequence[str]) -> str:
    if len(values) > MOST_LISTED:
        return f"{values[0]}, {values[-1]} and {len(values) - 2} others"
    return ", ".join(values)


def _listed(lines: Sequence[str]) -> str:
    shown = list(lines[:MOST_LISTED])
    if len(lines) > MOST_LISTED:
        shown.append(f"and {len(lines) - MOST_LISTED} more; --json lists all")
    return "\n".join(shown)
