"""Cells as JSON. report.schema.json describes it."""

from collections.abc import Iterable, Iterator
from typing import Any

from compatgrid.base.text import dumps
from compatgrid.model.record import FORMAT_VERSION, Record
from compatgrid.output.entries import ReportCell
from compatgrid.output.known_issues import Issue
from compatgrid.output.report_content import Report

UNPUBLISHED = ("key", "lock", "locked", "runtime", "log")  # the bulk of a record; `show --json` has them


def cells_json(records: Iterable[Record]) -> dict[str, Any]:
    return {"version": FORMAT_VERSION, "cells": [record.to_json() for record in records]}


def report_json(report: Report) -> Iterator[str]:
    """A cell to a line, so that changes to a published report can be read."""
    absent = (entry.record for entry in report.entries if entry.missing)
    lists: dict[str, Iterable[object]] = {
        "cells": (_cell(entry) for entry in report.entries if not entry.missing),
        "earlier": map(_published, report.earlier),
        "missing": ({"id": record.id, "scenario": record.scenario, "axes": record.axes} for record in absent),
        "known": map(_known, report.issues),
    }
    yield f'{{"version": {FORMAT_VERSION}'
    for key, items in lists.items():
        yield f',\n"{key}": ['
        separator = "\n"
        for item in items:
            yield separator + dumps(item)
            separator = ",\n"
        yield "]"
    yield "}\n"


def attempt_json(attempt: Record | None) -> dict[str, Any] | None:
    return None if attempt is None else {name: getattr(attempt, name) for name in ("status", "reason", "time", "run")}


def _published(record: Record) -> dict[str, Any]:
    return {name: value for name, value in record.to_json().items() if name not in UNPUBLISHED}


def _cell(entry: ReportCell) -> dict[str, Any]:
    extra = {"stale": entry.stale, "edited": entry.edited, "attempt": attempt_json(entry.attempt)}
    return _published(entry.record) | extra


def _known(issue: Issue) -> dict[str, Any]:
    known = issue.known
    return {
        "name": known.name,
        "error": known.error,
        "match": known.match,
        "test": known.test,
        "where": {condition.name: condition.alternatives for condition in known.where},
        "scenarios": known.scenarios,
        "link": known.link,
        "workaround": known.workaround,
        "rule": issue.rule,
        "rule_data": issue.known_rule.to_json() if issue.known_rule else None,
    }
