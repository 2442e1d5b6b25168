"""One cell in full, for `show` and the page's panel."""

from collections.abc import Mapping, Sequence

from compatgrid.base.text import printable
from compatgrid.judge.known import entry_for
from compatgrid.matrix.blocks import Known
from compatgrid.model.record import Failure, Record
from compatgrid.output.entries import MARKS, ReportCell, age
from compatgrid.output.grid_axes import spell
from compatgrid.output.screen import BOLD, Screen, one_line
from compatgrid.output.suite_words import full_count


def failure_lines(record: Record, entries: Sequence[Known], most: int | None = None) -> str:
    def line(failure: Failure) -> str:
        issue = entry_for(record, failure, entries)
        return (
            f"{failure.test}{f' (known: {issue.name})' if issue else ''}: {failure}" if failure.test else str(failure)
        )

    return "\n".join(map(line, record.all_failures[:most]))


def ran_on(record: Record) -> str:
    return ", ".join(filter(None, [record.backend, record.platform]))


def card_text(record: Record) -> str:
    return ", ".join(f"{name} {value}" for name, value in (record.gpu or {}).items())


def cell_text(
    entry: ReportCell, entries: Sequence[Known], command: str, screen: Screen, kept: Mapping[str, str | None] | None
) -> str:
    """What is long comes first, so that the verdict stays on the screen. Nothing that one might copy is wrapped."""
    record, attempt = entry.record, entry.attempt
    known = next((issue for issue in entries if issue.name == record.known), None)
    lock = record.lock or "\n".join(f"{name}=={version}" for name, version in record.installed.items())
    texts = {
        "Runtime": record.runtime,
        "Writer": f"Python {writer.interpreter}\n{writer.lock}"
        if (writer := record.writers_view) and writer.python
        else "",
        "Lock": lock,
        "Build tools": "\n".join(
            f"{package}: {' '.join(map('=='.join, tools.items()))}" for package, tools in record.build_tools.items()
        ),
        "Log": record.log,
        "Error": failure_lines(record, entries),
        "Notes": "\n".join(record.notes),
    }
    facts = {
        "cell": record.id,
        "axes": spell(record.axes),
        "status": "; ".join([entry.word, *(MARKS[mark] for mark in entry.marks)]),
        "changed": ", ".join(entry.edited),
        "tests": full_count(record),
        "reason": record.reason,
        "known": record.known,
        "workaround": known and known.workaround,
        "see": known and known.link,
        "measured": age(record.time) + (f", in {record.seconds:.1f} s" if record.executed else ""),
        "reused": record.cached and age(record.recorded),
        "since": attempt
        and f"{attempt.status} ({age(attempt.time)}), which does not replace the verdict: {attempt.reason}",
        "ran on": ", ".join(filter(None, [ran_on(record), record.python and f"Python {record.interpreter}"])),
        "host": record.host,
        "card": card_text(record),
        "run": record.run,
    }
    lines = []
    for title, text in texts.items():
        if text.strip():
            lines += [
                screen.paint(title, BOLD),
                *(f"  {line}".rstrip() for line in printable(text).strip("\n").split("\n")),
                "",
            ]
    for label, fact in facts.items():
        if fact:
            lines += screen.wrap(f"{label:12}{one_line(' '.join(str(fact).split()))}", hang=12)
    labels = {"log": "whole log", "junit": "JUnit", "files": "kept files"}
    lines += [f"{labels[what]:12}{one_line(path)}" for what, path in (kept or {}).items() if path]
    if record.kept and not kept:
        lines.append(f"{labels['log']:12}not in this host's cache")
    return "\n".join([*lines, f"{'rerun':12}{one_line(command)}"])
