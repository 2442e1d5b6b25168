"""The table of `bounds`, for a terminal or as Markdown."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version
from tabulate import tabulate

from compatgrid.base.text import plural, printable, shorten
from compatgrid.commands.bounds.ranges import admits, spell
from compatgrid.commands.bounds.result import Bounds, FloorsTogether, FoundRange, Holds
from compatgrid.model.axes import package_of
from compatgrid.model.record import timestamp
from compatgrid.output import markup
from compatgrid.output.measured_project import measured_code
from compatgrid.output.public import without_secrets
from compatgrid.output.study_sections import BoundsSummary, RangeRow
from compatgrid.search.line import Mark

HEADS = ("dependency", "python", "declared", "holds", "oldest", "newest", "suggested")
BEYOND = ("just below", "just above")
_PLACE = re.compile(r" \(/[^()]*\)")  # an ImportError ends with the module's path in the cell


def bounds_text(bounds: Bounds, width: int) -> str:
    """The errors come below the table, where a terminal has room for them."""
    rows = _rows(bounds)
    heads, body = _columns(bounds, HEADS, [row[: len(HEADS)] for row in rows])
    notes = list(_notes(bounds))
    errors = [error for _, error in _errors(rows, notes)]

    def wrapped(lines: Sequence[str]) -> str:
        options = {"subsequent_indent": "  ", "break_long_words": False, "break_on_hyphens": False}
        return "\n".join(textwrap.fill(line, max(width, 60), **options) for line in dict.fromkeys(lines))  # type: ignore[arg-type]

    table = tabulate(body, heads, disable_numparse=True) if rows else ""
    parts = _title(bounds), table, wrapped(errors), wrapped(notes), _conclusion(bounds)
    return printable(without_secrets("\n\n".join(filter(None, parts))))


def bounds_markdown(bounds: Bounds) -> str:
    def cell(text: str, head: str) -> str:
        is_range = head in ("declared", "suggested") and text
        return markup.code(text) if is_range else markup.prose(without_secrets(text))

    heads, body = _columns(bounds, (*HEADS, *BEYOND), _rows(bounds))
    table = markup.table(heads, [list(map(cell, row, heads)) for row in body]) if body else ""
    notes = "\n".join(f"- {markup.prose(without_secrets(note))}" for note in dict.fromkeys(_notes(bounds)))
    return "\n\n".join(filter(None, (f"**{markup.prose(_title(bounds))}**", table, notes, _conclusion(bounds))))


def bounds_summary(bounds: Bounds, project: str, scenario: str, only: Sequence[str]) -> BoundsSummary:
    """What later reports show."""
    rows, names = _rows(bounds), [spec.name for spec in fields(RangeRow)]
    notes = [(found.name, note) for found in bounds.ranges for note in _notes_on_range(found)]
    notes = [*_errors(rows, [note for _, note in notes]), *notes]
    general = [*_unmeasured(bounds), *bounds.notes, *_notes_on_floors(bounds.together)]
    records = (attempt.record for found in bounds.ranges for attempt in found.attempts.values() if attempt.record)
    revision = next(filter(None, (measured_code(record, package_of(project)).revision for record in records)), "")
    return BoundsSummary(
        project=project,
        scenario=scenario,
        only=tuple(sorted(only)),
        time=timestamp("microseconds"),
        title=_title(replace(bounds, project=" at ".join(filter(None, [bounds.project, revision])))),
        rows=tuple(RangeRow(**dict(zip(names, row, strict=False))) for row in rows),
        notes=tuple((name, without_secrets(n)) for name, n in dict.fromkeys([*notes, *(("", n) for n in general)])),
    )


def _errors(rows: Sequence[Sequence[str]], notes: Sequence[str]) -> list[tuple[str, str]]:
    """Each dependency's errors just outside its range, unless a note has them. Each release is told once."""
    ends = {(row[0], *end.split()[:2]): f"{row[0]} {end}" for row in rows for end in row[len(HEADS) :] if end}
    return [(key[0], end) for key, end in ends.items() if not any(note.startswith(end.rstrip(".")) for note in notes)]


def _unmeasured(bounds: Bounds) -> Iterator[str]:
    return (f"Nothing was measured on Python {python}: {why}." for python, why in bounds.unmeasured.items())


def _title(bounds: Bounds) -> str:
    pythons = f" on Python {', '.join(bounds.pythons)}" if bounds.pythons else ""
    return bounds.project + pythons + ("" if bounds.as_of == "today" else f", as of {bounds.as_of}")


def _rows(bounds: Bounds) -> list[list[str]]:
    """The Pythons on which a dependency has the same answer share a row."""
    rows = []
    for name, ranges in bounds.by_name.items():
        alike: dict[tuple[str, ...], list[FoundRange]] = {}
        for found in ranges:
            ends = (found.working[0], found.working[-1]) if found.working else ("", "")
            suggested = "" if SpecifierSet(found.suggested) == found.declared else found.suggested or "any"
            alike.setdefault((spell(found.declared) or "any", found.holds.value, *ends, suggested), []).append(found)
        for values, group in alike.items():
            beyond = (group[0].beyond(newer=newer) for newer in (False, True))
            errors = [f"{end[0]} {_brief(end[1])}" if end else "" for end in beyond]
            rows.append([name, ", ".join(found.python for found in group), *values, *errors])
    return rows


def _columns(bounds: Bounds, heads: Sequence[str], rows: list[list[str]]) -> tuple[list[str], list[list[str]]]:
    """With no column of Pythons where they all agree."""
    if any(row[1] != ", ".join(bounds.pythons) for row in rows):
        return list(heads), rows
    return [heads[0], *heads[2:]], [[row[0], *row[2:]] for row in rows]


def _brief(said: str) -> str:
    return shorten(_PLACE.sub("", " ".join(said.split())), 240)


def _notes(bounds: Bounds) -> Iterator[str]:
    yield from _unmeasured(bounds)
    for found in bounds.ranges:
        yield from _notes_on_range(found)
    yield from bounds.notes
    yield from _notes_on_floors(bounds.together)
    uncapped = {found.name: found.working[-1] for found in bounds.ranges if _needs_no_cap(found)}
    caps = [_precaution(name, Version(newest)) for name, newest in uncapped.items()]
    if caps:
        yield f"No upper bound is needed. If you want one as a precaution, it could be {', '.join(caps)}."


def _needs_no_cap(found: FoundRange) -> bool:
    newest_works = bool(found.working) and found.working[-1] == found.releases[-1]
    return newest_works and "<" not in found.suggested and not found.unused


def _precaution(name: str, newest: Version) -> str:
    return f"{name}<{newest.major + 1}" if newest.major else f"{name}<0.{newest.minor + 1}"


def _notes_on_range(found: FoundRange) -> Iterator[str]:
    name, working = found.name, found.working
    if found.dead_floor:
        attempt = found.attempts.get(found.dead_floor)
        said = f" It {_brief(attempt.said)}." if attempt else ""
        yield f"The floor {name} {found.dead_floor} does not install on any supported Python.{said}"
    for version in found.marked(Mark.BAD):
        if working and Version(working[0]) < Version(version) < Version(working[-1]):
            yield f"{name} {version}, between releases that work, {_brief(found.attempts[version].said)}."
    if day := found.own_day:
        one = day.oldest == day.newest
        pins = ", ".join(f"{other} {version}" for other, version in day.pins.items())
        which = f"{day.newest} fails" if one else f"{day.oldest} to {day.newest} fail"
        yield (
            f"{name} {which} only with today's versions of {'its' if one else 'their'} own dependencies."
            f" {day.newest} works with the versions from when it was released: {pins}."
        )
    for version, tests in found.skipping.items():
        skips = f"{plural(len(tests), 'more test')}, such as {tests[0]}"
        yield f"With {name} {version} the suite skips {skips}, so it may not work in full."
    if found.untried:
        untried = plural(len(found.untried), "release")
        yield f"On Python {found.python}, {untried} of {name} went untried, so any range may still admit a broken one."
    if found.not_built:
        first, last = found.not_built[0], found.not_built[-1]
        which = f"{first}, which has" if first == last else f"{first} to {last}, which have"
        yield f"The answer for Python {found.python} leaves out {name} {which} wheels only for other Pythons."
    if found.needless_holes:
        yield f"The range leaves out {name} {', '.join(found.needless_holes)}, with which the scenario works."
    if found.unused:
        yield f"The scenario passes without {name}, so it says nothing about that range."
    undecided = [v for v in found.undecided if found.attempts[v].record]
    for version in undecided:
        moved = " The suggested range does not take that into account." if admits(found.declared, version) else ""
        yield f"{name} {version} {_brief(found.attempts[version].said).rstrip('.')}.{moved}"


def _notes_on_floors(together: Sequence[FloorsTogether]) -> Iterator[str]:
    several = [floors for floors in together if len(floors.floors) > 1 or floors.attempt.mark is not Mark.GOOD]
    if several and all(floors.attempt.mark is Mark.GOOD for floors in several):
        yield "The suggested floors work together."
    for floors in (floors for floors in several if floors.attempt.mark is not Mark.GOOD):
        named = " with ".join(f"{name} {floors.floors[name]}" for name in floors.culprits or floors.floors)
        advice = " Raise one of them." if floors.culprits and floors.is_declared else ""
        which = "floors" if floors.is_declared else "lowered floors"
        outcome = f"{named} {_brief(floors.attempt.said)}"
        yield f"When the {which} are installed together on Python {floors.python}, {outcome}.{advice}"


def _conclusion(bounds: Bounds) -> str:
    if not bounds.ranges:
        return "No range was tested." if bounds.unmeasured else "It has no dependency to test."
    wrong = {found.name for found in bounds.ranges if found.holds is Holds.NO}
    unknown = {found.name for found in bounds.ranges if found.holds is Holds.UNKNOWN} - wrong
    verdict = f"{len(wrong)} found wrong" if wrong else "none found wrong"
    if unknown:
        verdict += f", {len(unknown)} not known to hold"
    return f"{plural(len(bounds.by_name), 'range')}, {verdict}, in {plural(bounds.runs, 'run')}."
