"""One cell in full, for `show` and the page's panel."""

from collections.abc import Mapping, Sequence

from compatgrid.judge.known import entry_for
from compatgrid.matrix.blocks import Known
from compatgrid.model.record import Failure, Record
from compatgrid.output.entries import MARKS, ReportCell
from compatgrid.output.grid_axes import spell
from compatgrid.output.suite_words import full_count
from compatgrid.output.text_blocks import Code, CodeBlock, Document, Facts, Heading, Indented, Text, Together, Wrap
from compatgrid.output.times import age

MARGIN = 12  # the width of the column of labels
KEPT_LABELS = {"log": "whole log", "junit": "JUnit", "files": "kept files"}


def failure_lines(record: Record, entries: Sequence[Known], most: int | None = None) -> str:
    """Returns a line for each of the cell's first failures, with its test and known issue."""
    return "\n".join(_failure_line(record, failure, entries) for failure in record.all_failures[:most])


def _failure_line(record: Record, failure: Failure, entries: Sequence[Known]) -> str:
    if not failure.test:
        return str(failure)
    issue = entry_for(record, failure, entries)
    if issue:
        return f"{failure.test} (known: {issue.name}): {failure}"
    return f"{failure.test}: {failure}"


def ran_on(record: Record) -> str:
    return ", ".join(filter(None, [record.backend, record.platform]))


def card_text(record: Record) -> str:
    return ", ".join(f"{name} {value}" for name, value in (record.gpu or {}).items())


def cell_document(
    entry: ReportCell, entries: Sequence[Known], command: str, kept: Mapping[str, str | None] | None
) -> Document:
    """Describes a cell. `command` runs it again, and `kept` has the paths of its kept files.

    What is long comes first, so that the verdict stays on the screen. Nothing that one might copy is wrapped.
    """
    blocks: Document = []
    for title, text in _long_texts(entry.record, entries).items():
        if text.strip():
            blocks.append(Together(Heading(title, level=2), Indented(CodeBlock(text, wrap=Wrap.NEVER))))

    facts = []
    for label, fact in _facts(entry, entries).items():
        if fact:
            facts.append((label, " ".join(fact.split())))
    to_copy = [*_kept_files(entry.record, kept), ("rerun", Code(command))]
    blocks.append(Together(Facts(facts, wrap=Wrap.ANYWHERE, margin=MARGIN), Facts(to_copy, margin=MARGIN)))
    return blocks


def _kept_files(record: Record, kept: Mapping[str, str | None] | None) -> list[tuple[str, Text]]:
    if kept:
        return [(KEPT_LABELS[what], Code(path)) for what, path in kept.items() if path]
    if record.kept:
        return [(KEPT_LABELS["log"], "not in this host's cache")]
    return []


def _long_texts(record: Record, entries: Sequence[Known]) -> dict[str, str]:
    """Returns the texts of many lines, by their titles. Any may be empty."""
    writer = record.writers_view
    writers_lock = ""
    if writer and writer.python:
        writers_lock = f"Python {writer.interpreter}\n{writer.lock}"
    installed = "\n".join(f"{name}=={version}" for name, version in record.installed.items())
    build_tools = []
    for package, tools in record.build_tools.items():
        pins = " ".join(f"{tool}=={version}" for tool, version in tools.items())
        build_tools.append(f"{package}: {pins}")
    return {
        "Runtime": record.runtime,
        "Writer": writers_lock,
        "Lock": record.lock or installed,
        "Build tools": "\n".join(build_tools),
        "Log": record.log,
        "Error": failure_lines(record, entries),
        "Notes": "\n".join(record.notes),
    }


def _facts(entry: ReportCell, entries: Sequence[Known]) -> dict[str, str | None]:
    record = entry.record
    known = {issue.name: issue for issue in entries}.get(record.known or "")
    meanings = [MARKS[mark] for mark in entry.marks]
    duration = f", in {record.seconds:.1f} s" if record.executed else ""
    python = f"Python {record.interpreter}" if record.python else ""
    return {
        "cell": record.id,
        "axes": spell(record.axes),
        "status": "; ".join([entry.word, *meanings]),
        "changed": ", ".join(entry.edited),
        "tests": full_count(record),
        "reason": record.reason,
        "known": record.known,
        "workaround": known.workaround if known else None,
        "see": known.link if known else None,
        "measured": age(record.time) + duration,
        "reused": age(record.recorded) if record.cached else None,
        "since": _later_attempt(entry.attempt),
        "ran on": ", ".join(filter(None, [ran_on(record), python])),
        "host": record.host,
        "torch build": record.torch_backend,
        "card": card_text(record),
        "run": record.run,
    }


def _later_attempt(attempt: Record | None) -> str:
    if not attempt:
        return ""
    return f"{attempt.status} ({age(attempt.time)}), which does not replace the verdict: {attempt.reason}"
