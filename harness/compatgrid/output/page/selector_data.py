"""What the selector's scripts read: the choices, the problems, each cell's part in them, and the lines to copy."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from compatgrid.base.text import visible
from compatgrid.model.axes import ABSENT, is_package
from compatgrid.output.entries import NOT_WORKING, CellGroup, ReportCell, by_cause
from compatgrid.output.measured_project import is_own_suite
from compatgrid.output.page.choices import UNDECIDED, ChoiceKind, Versions, choice_name, find_choices
from compatgrid.output.page.data import Keys
from compatgrid.output.pip_line import caveat_of, other_pins, pip_command
from compatgrid.output.report_content import Report
from compatgrid.output.working import failures_beside, is_released, newest_first
from compatgrid.results.causes import headline

# In place of the index of a cell's version. assets/choice.js has the same numbers.
CODES = {ABSENT: -1, None: -2, UNDECIDED: -3}
BROKEN = (*NOT_WORKING, "unavailable")
ERROR_LENGTH = 200


class SelectorData:
    def __init__(self, report: Report, keys: Keys, anchor: Callable[[str, str], str]) -> None:
        self._report = report
        self._keys = keys
        self._anchor = anchor
        self._entries = _best_first(report.entries)
        self._choices, self._versions = find_choices(self._entries, report.known)
        self._problems = by_cause([entry for entry in self._entries if entry.state in BROKEN], report.known)

    def to_json(self) -> dict[str, Any]:
        """Returns what is needed to answer any choice.

        A cell is a list. After its key come indexes: of its versions, of the packages on its axes, and of the failures
        beside it. If it is broken, those of its problem and its error follow.
        """
        problem_of: dict[int, int] = {}
        for number, problem in enumerate(self._problems):
            problem_of |= {id(entry): number for entry in problem.entries}
        errors: dict[str, int] = {}
        cells = []
        for entry, versions, beside in zip(self._entries, self._versions, self._beside, strict=True):
            cell: list[object] = [self._keys(entry.record), self._indexes(versions), self._asked_for(entry), beside]
            if entry.state in BROKEN:
                error = visible(headline(entry.record, ERROR_LENGTH))
                cell += [problem_of[id(entry)], errors.setdefault(error, len(errors))]
            cells.append(cell)
        return {
            "choices": self._choices_json(),
            "problems": [self._problem_json(problem) for problem in self._problems],
            "errors": list(errors),
            "cells": cells,
        }

    def lines(self) -> dict[str, Any]:
        """Returns the pip line of each cell that may be recommended. A pin is stored once, and named by its index."""
        packages = [choice.name for choice in self._choices if is_package(choice.name)]
        pins: dict[str, int] = {}
        lines = []
        for entry, beside in zip(self._entries, self._beside, strict=True):
            if not entry.is_plain_pass or beside:
                continue
            record = entry.record
            line = {
                "command": visible(pip_command(record, packages) or ""),
                "others": [pins.setdefault(pin, len(pins)) for pin in other_pins(record, packages)],
                "caveat": visible(caveat_of(record)),
                "caveatIfPinned": visible(caveat_of(record, with_date=False)),
                "platform": visible(record.platform),
                "isOwnSuite": is_own_suite(record),  # then its other packages include the test tools
            }
            lines.append([self._keys(record), line])
        return {"pins": list(map(visible, pins)), "lines": lines}

    @cached_property
    def _beside(self) -> list[list[int]]:
        """For each pass, the indexes of cells that failed on its versions: one for each scenario and known issue."""
        failures = failures_beside(self._entries, self._report.known)
        index_of = {id(entry): number for number, entry in enumerate(self._entries)}
        found = []
        for entry in self._entries:
            examples = {}
            if entry.is_plain_pass:
                for failed in failures(entry.record):
                    examples[failed.record.scenario, failed.record.known] = index_of[id(failed)]
            found.append(list(examples.values()))
        return found

    @cached_property
    def _value_indexes(self) -> list[dict[str | None, int]]:
        found = []
        for choice in self._choices:
            indexes: dict[str | None, int] = {value: number for number, value in enumerate(choice.values)}
            found.append(indexes | CODES)
        return found

    def _indexes(self, versions: Versions) -> list[int]:
        pairs = zip(self._choices, self._value_indexes, strict=True)
        return [indexes[versions.get(choice.name)] for choice, indexes in pairs]

    def _asked_for(self, entry: ReportCell) -> list[int]:
        names = set(map(choice_name, entry.record.axes))
        found = []
        for number, choice in enumerate(self._choices):
            if choice.kind is ChoiceKind.PACKAGE and choice.name in names:
                found.append(number)
        return found

    def _choices_json(self) -> list[dict[str, Any]]:
        found = []
        for choice in self._choices:
            found.append(
                {
                    "name": visible(choice.name),
                    "label": visible(choice.label),
                    "kind": choice.kind,
                    "values": list(map(visible, choice.values)),
                    "isMain": choice.is_main,
                    "mayBeAbsent": choice.may_be_absent,
                }
            )
        return found

    def _problem_json(self, problem: CellGroup) -> dict[str, Any]:
        """Describes a problem. Its `about` lists the choices that are named beside it, besides its cells' packages."""
        known = problem.known
        blamed = {choice_name(condition.name) for condition in known.where} if known else set()
        about = []
        for number, choice in enumerate(self._choices):
            is_setting = choice.kind in (ChoiceKind.CUDA, ChoiceKind.CONDITION)
            may_matter = not blamed and choice.kind is not ChoiceKind.PACKAGE
            if choice.name in blamed or is_setting or may_matter:
                about.append(number)
        return {
            "title": visible(known.title or known.name) if known else None,
            "anchor": self._anchor(known.name, "known") if known else None,
            "workaround": visible(known.workaround or "") if known else "",
            "about": about,
        }


def _best_first(entries: Sequence[ReportCell]) -> list[ReportCell]:
    """Puts first the passes, in the order in which they are recommended: released, on the CPU, and then the newest."""
    passes = {id(entry.record): entry for entry in entries if entry.is_plain_pass}
    records = newest_first([entry.record for entry in passes.values()])
    records.sort(key=lambda record: (not is_released(record), record.device != "cpu"))
    return [passes[id(record)] for record in records] + [entry for entry in entries if not entry.is_plain_pass]
