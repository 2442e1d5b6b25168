"""The table of `bounds`, for a terminal or as Markdown."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatgrid.base.text import plural, shorten
from compatgrid.commands.bounds.ranges import admits, spell
from compatgrid.commands.bounds.result import Bounds, FloorsTogether, FoundRange, Holds
from compatgrid.model.axes import package_of
from compatgrid.model.record import timestamp
from compatgrid.output.markdown_renderer import to_markdown
from compatgrid.output.measured_project import measured_code
from compatgrid.output.public import without_secrets
from compatgrid.output.screen import Screen
from compatgrid.output.study_sections import BoundsSummary, RangeRow
from compatgrid.output.terminal_renderer import to_terminal
from compatgrid.output.text_blocks import (
    Code,
    Document,
    Items,
    MarkdownOnly,
    Paragraph,
    TerminalOnly,
    Text,
    TextTable,
    Wrap,
)
from compatgrid.search.line import Mark

NARROWEST_SCREEN = 60
_PLACE = re.compile(r" \(/[^()]*\)")  # an ImportError ends with the module's path in the cell


@dataclass(frozen=True)
class _Row:
    """A dependency's answer, and the errors of the releases just outside its range."""

    answer: RangeRow
    just_below: tuple[str, str] | None  # a version, and what happened with it
    just_above: tuple[str, str] | None


def bounds_text(bounds: Bounds, width: int) -> str:
    return to_terminal(_document(bounds), Screen(width=max(width, NARROWEST_SCREEN), colour=False))


def bounds_markdown(bounds: Bounds) -> str:
    return to_markdown(_document(bounds))


def _document(bounds: Bounds) -> Document:
    """In a terminal the errors come below the table, where there is room for them."""
    rows = _rows(bounds)
    notes = list(_notes(bounds))
    errors = [error for _, error in _errors(rows, notes)]
    return [
        Paragraph(without_secrets(_title(bounds)), strong=True, wrap=Wrap.NEVER),
        TerminalOnly(_table(bounds, rows, with_errors=False), _listed(errors)),
        MarkdownOnly(_table(bounds, rows, with_errors=True)),
        _listed(notes),
        Paragraph(_conclusion(bounds), wrap=Wrap.NEVER),
    ]


def _listed(notes: Sequence[str]) -> Items:
    items = [without_secrets(note).replace("\n", " ") for note in dict.fromkeys(notes)]
    return Items(items, wrap=Wrap.AT_SPACES)


def _table(bounds: Bounds, rows: Sequence[_Row], *, with_errors: bool) -> TextTable:
    """The table of ranges. It has no column of Pythons where they all agree."""
    answers = [row.answer for row in rows]
    columns: dict[str, Sequence[Text]] = {
        "dependency": [answer.name for answer in answers],
        "python": [answer.pythons for answer in answers],
        "declared": [Code(answer.declared) for answer in answers],
        "holds": [answer.holds for answer in answers],
        "oldest": [answer.oldest for answer in answers],
        "newest": [answer.newest for answer in answers],
        "suggested": [Code(answer.suggested) for answer in answers],
    }
    if all(answer.pythons == ", ".join(bounds.pythons) for answer in answers):
        del columns["python"]
    if with_errors:
        columns["just below"] = [without_secrets(_error_text(row.just_below)) for row in rows]
        columns["just above"] = [without_secrets(_error_text(row.just_above)) for row in rows]
    return TextTable(list(columns), list(zip(*columns.values(), strict=True)))


def _error_text(error: tuple[str, str] | None) -> str:
    if not error:
        return ""
    version, said = error
    return f"{version} {_brief(said)}"


def bounds_summary(bounds: Bounds, project: str, scenario: str, only: Sequence[str]) -> BoundsSummary:
    """What later reports show."""
    revision = _revision(bounds, package_of(project))
    measured = f"{bounds.project} at {revision}" if revision else bounds.project
    rows = _rows(bounds)
    return BoundsSummary(
        project=project,
        scenario=scenario,
        only=tuple(sorted(only)),
        time=timestamp("microseconds"),
        title=_title(replace(bounds, project=measured)),
        rows=tuple(row.answer for row in rows),
        notes=_stored_notes(bounds, rows),
    )


def _revision(bounds: Bounds, package: str) -> str:
    """The revision of the project's code that was measured, if any record has one."""
    for found in bounds.ranges:
        for attempt in found.attempts.values():
            revision = attempt.record and measured_code(attempt.record, package).revision
            if revision:
                return revision
    return ""


def _stored_notes(bounds: Bounds, rows: Sequence[_Row]) -> tuple[tuple[str, str], ...]:
    """Each note, after the name of the dependency that it is about. A general note has no name."""
    on_ranges: list[tuple[str, str]] = []
    for found in bounds.ranges:
        on_ranges += [(found.name, note) for note in _notes_on_range(found)]
    errors = _errors(rows, [note for _, note in on_ranges])
    general = [("", note) for note in [*_unmeasured(bounds), *bounds.notes, *_notes_on_floors(bounds.together)]]
    unique = dict.fromkeys([*errors, *on_ranges, *general])
    return tuple((name, without_secrets(note)) for name, note in unique)


def _errors(rows: Sequence[_Row], notes: Sequence[str]) -> list[tuple[str, str]]:
    """Each dependency's errors just outside its range, unless a note has them. Each release is told once."""
    told = {}
    for row in rows:
        name = row.answer.name
        for error in filter(None, (row.just_below, row.just_above)):
            text = _error_text(error)
            # A release is told again only if it ended in another way on another Python.
            version_and_verb = tuple(text.split()[:2])
            told[name, version_and_verb] = f"{name} {text}"
    errors = []
    for (name, _), text in told.items():
        if not any(note.startswith(text.rstrip(".")) for note in notes):
            errors.append((name, text))
    return errors


def _unmeasured(bounds: Bounds) -> Iterator[str]:
    return (f"Nothing was measured on Python {python}: {why}." for python, why in bounds.unmeasured.items())


def _title(bounds: Bounds) -> str:
    title = bounds.project
    if bounds.pythons:
        title += f" on Python {', '.join(bounds.pythons)}"
    if bounds.as_of != "today":
        title += f", as of {bounds.as_of}"
    return title


def _rows(bounds: Bounds) -> list[_Row]:
    """The rows of the table. The Pythons on which a dependency has the same answer share one."""
    rows = []
    for ranges in bounds.by_name.values():
        alike: dict[RangeRow, list[FoundRange]] = {}
        for found in ranges:
            alike.setdefault(_answer(found), []).append(found)
        for answer, group in alike.items():
            shared = replace(answer, pythons=", ".join(found.python for found in group))
            rows.append(_Row(shared, group[0].beyond(newer=False), group[0].beyond(newer=True)))
    return rows


def _answer(found: FoundRange) -> RangeRow:
    """What was found for a dependency, with the Python left blank."""
    is_unchanged = SpecifierSet(found.suggested) == found.declared
    return RangeRow(
        name=found.name,
        pythons="",
        declared=spell(found.declared) or "any",
        holds=found.holds.value,
        oldest=found.working[0] if found.working else "",
        newest=found.working[-1] if found.working else "",
        suggested="" if is_unchanged else found.suggested or "any",
    )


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
    yield from _notes_on_failures(found)
    yield from _notes_on_doubts(found)


def _notes_on_failures(found: FoundRange) -> Iterator[str]:
    """On releases that fail in a way that the two ends of a range do not show."""
    name = found.name
    working = found.working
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


def _notes_on_doubts(found: FoundRange) -> Iterator[str]:
    """On what the answer leaves open, or leaves out."""
    name = found.name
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
