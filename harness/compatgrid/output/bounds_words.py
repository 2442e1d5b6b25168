"""Puts what `bounds` found into words, for the command itself and for later reports."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatgrid.base.text import plural, shorten
from compatgrid.output.public import without_secrets
from compatgrid.output.text_blocks import Code, Document, Items, Paragraph, Text, TextTable, Wrap
from compatgrid.results.bounds_facts import BoundsFacts, FloorsFacts, Neighbour, Obstacle, OwnDay, RangeFacts

_HOLDS = {True: "yes", False: "no", None: "unknown"}
_PLACE = re.compile(r" \(/[^()]*\)")  # an ImportError ends with the module's path in the cell


@dataclass(frozen=True, kw_only=True)
class RangeRow:
    """A row of the table, as it is shown."""

    name: str
    pythons: str
    declared: str
    holds: str  # yes, no or unknown
    oldest: str
    newest: str
    suggested: str

    @property
    def state(self) -> str:
        """The status whose colour it takes."""
        return {"yes": "pass", "no": "fail"}.get(self.holds, "missing")


class Note(NamedTuple):
    dependency: str  # empty if it is about no single one
    text: str


def bounds_document(facts: BoundsFacts, *, errors_in_table: bool) -> Document:
    """Returns what the command prints. A terminal has no room for the errors in the table, so they come below it."""
    blocks: Document = [
        Paragraph(without_secrets(bounds_title(facts)), strong=True, wrap=Wrap.NEVER),
        _table(facts, with_errors=errors_in_table),
    ]
    if not errors_in_table:
        blocks.append(_listed(_notes_on_neighbours(facts)))
    blocks.append(_listed([*_notes_on_findings(facts), *_note_on_caps(facts)]))
    blocks.append(Paragraph(_conclusion(facts), wrap=Wrap.NEVER))
    return blocks


def bounds_title(facts: BoundsFacts, *, with_revision: bool = False) -> str:
    title = facts.project
    if with_revision and facts.revision:
        title += f" at {facts.revision}"
    if facts.pythons:
        title += f" on Python {', '.join(facts.pythons)}"
    if facts.as_of != "today":
        title += f", as of {facts.as_of}"
    return title


def range_rows(facts: BoundsFacts) -> dict[RangeRow, RangeFacts]:
    """Returns the rows, each with the facts of its first Python. Pythons with the same answer share a row."""
    rows = {}
    for dependency in facts.dependencies:
        alike: dict[RangeRow, list[RangeFacts]] = {}
        for found in dependency.pythons:
            alike.setdefault(_row_without_python(dependency.name, found), []).append(found)
        for row, group in alike.items():
            pythons = ", ".join(found.python for found in group)
            rows[replace(row, pythons=pythons)] = group[0]
    return rows


def notes_for_report(facts: BoundsFacts) -> list[Note]:
    notes = dict.fromkeys([*_notes_on_neighbours(facts), *_notes_on_findings(facts)])
    return [Note(note.dependency, without_secrets(note.text)) for note in notes]


def _row_without_python(name: str, found: RangeFacts) -> RangeRow:
    suggested = ""
    if SpecifierSet(found.suggested) != SpecifierSet(found.declared):
        suggested = found.suggested or "any"
    return RangeRow(
        name=name,
        pythons="",
        declared=found.declared or "any",
        holds=_HOLDS[found.declared_holds],
        oldest=found.oldest_working or "",
        newest=found.newest_working or "",
        suggested=suggested,
    )


def _table(facts: BoundsFacts, *, with_errors: bool) -> TextTable:
    """Returns the table of ranges. It has no column of Pythons where they all agree."""
    with_pythons = _differs_by_python(facts)
    heads = ["dependency"]
    if with_pythons:
        heads.append("python")
    heads += ["declared", "holds", "oldest", "newest", "suggested"]
    if with_errors:
        heads += ["just below", "just above"]

    rows = []
    for row, found in range_rows(facts).items():
        texts: list[Text] = [row.name]
        if with_pythons:
            texts.append(row.pythons)
        texts += [Code(row.declared), row.holds, row.oldest, row.newest, Code(row.suggested)]
        if with_errors:
            texts += [_what_happened(found.below), _what_happened(found.above)]
        rows.append(texts)
    return TextTable(heads, rows)


def _differs_by_python(facts: BoundsFacts) -> bool:
    """Returns whether some dependency has several rows, or was measured on only some of the Pythons."""
    if len(range_rows(facts)) != len(facts.dependencies):
        return True
    return any(len(dependency.pythons) != len(facts.pythons) for dependency in facts.dependencies)


def _listed(notes: Sequence[Note]) -> Items:
    texts = dict.fromkeys(note.text for note in notes)
    return Items([without_secrets(text).replace("\n", " ") for text in texts], wrap=Wrap.AT_SPACES)


def _what_happened(neighbour: Neighbour | None) -> str:
    if neighbour is None:
        return ""
    return without_secrets(f"{neighbour.version} {_brief(neighbour.reason)}")


def _brief(reason: str) -> str:
    one_line = " ".join(reason.split())
    return shorten(_PLACE.sub("", one_line), 240)


def _notes_on_neighbours(facts: BoundsFacts) -> list[Note]:
    """Says what happened just outside each range. A release is named again only if it met another obstacle."""
    notes = {}
    for row, found in range_rows(facts).items():
        for neighbour in (found.below, found.above):
            if neighbour is None:
                continue
            has_own_note = neighbour.obstacle is Obstacle.UNDECIDED and neighbour.version in found.cells
            if not has_own_note:
                key = (row.name, neighbour.version, neighbour.obstacle)
                notes[key] = Note(row.name, f"{row.name} {_what_happened(neighbour)}")
    return list(notes.values())


def _notes_on_findings(facts: BoundsFacts) -> Iterator[Note]:
    for python, why in facts.unmeasured.items():
        yield Note("", f"Nothing was measured on Python {python}: {why}.")
    for dependency in facts.dependencies:
        name = dependency.name
        for found in dependency.pythons:
            for text in [*_hidden_failures(name, found), *_doubts(name, found)]:
                yield Note(name, text)
    for text in [*facts.notes, *_floors_together(facts.together)]:
        yield Note("", text)


def _hidden_failures(name: str, found: RangeFacts) -> Iterator[str]:
    """Yields a sentence for each failure that the two ends of a range do not show."""
    if found.dead_floor:
        text = f"The floor {name} {found.dead_floor} does not install on any supported Python."
        if found.dead_floor in found.reasons:
            text += f" It {_brief(found.reasons[found.dead_floor])}."
        yield text
    if found.oldest_working and found.newest_working:
        for version in found.failing:
            if Version(found.oldest_working) < Version(version) < Version(found.newest_working):
                yield f"{name} {version}, between releases that work, {_brief(found.reasons[version])}."
    if found.work_in_their_day:
        yield _works_in_its_day(name, found.work_in_their_day)


def _works_in_its_day(name: str, day: OwnDay) -> str:
    if day.oldest == day.newest:
        text = f"{name} {day.newest} fails only with today's versions of its own dependencies."
    else:
        text = f"{name} {day.oldest} to {day.newest} fail only with today's versions of their own dependencies."
    pins = ", ".join(f"{other} {version}" for other, version in day.pins.items())
    return f"{text} {day.newest} works with the versions from when it was released: {pins}."


def _doubts(name: str, found: RangeFacts) -> Iterator[str]:
    """Yields a sentence for each thing that the answer leaves open, or leaves out."""
    for version, tests in found.skipping.items():
        skips = f"{plural(len(tests), 'more test')}, such as {tests[0]}"
        yield f"With {name} {version} the suite skips {skips}, so it may not work in full."
    if found.untried:
        untried = plural(found.untried, "release")
        yield f"On Python {found.python}, {untried} of {name} went untried, so any range may still admit a broken one."
    if found.not_built:
        if len(found.not_built) == 1:
            which = f"{found.not_built[0]}, which has"
        else:
            which = f"{found.not_built[0]} to {found.not_built[-1]}, which have"
        yield f"The answer for Python {found.python} leaves out {name} {which} wheels only for other Pythons."
    if found.needless_holes:
        yield f"The range leaves out {name} {', '.join(found.needless_holes)}, with which the scenario works."
    if found.unused:
        yield f"The scenario passes without {name}, so it says nothing about that range."
    for version, reason in found.undecided.items():
        if version not in found.cells:
            continue  # it was never run
        text = f"{name} {version} {_brief(reason).rstrip('.')}."
        if SpecifierSet(found.declared).contains(version, prereleases=True):
            text += " The suggested range does not take that into account."
        yield text


def _floors_together(together: Sequence[FloorsFacts]) -> Iterator[str]:
    not_working = [floors for floors in together if not floors.works]
    has_several = any(len(floors.floors) > 1 for floors in together)
    if has_several and not not_working:
        yield "The suggested floors work together."
    for floors in not_working:
        which = "floors" if floors.declared else "lowered floors"
        named = " with ".join(f"{name} {floors.floors[name]}" for name in floors.culprits or floors.floors)
        outcome = f"{named} {_brief(floors.reason or '')}"
        text = f"When the {which} are installed together on Python {floors.python}, {outcome}."
        if floors.culprits and floors.declared:
            text += " Raise one of them."
        yield text


def _note_on_caps(facts: BoundsFacts) -> list[Note]:
    """Offers an upper bound as a precaution, for the dependencies whose newest release works."""
    caps = {}
    for dependency in facts.dependencies:
        for found in dependency.pythons:
            if found.unused or "<" in found.suggested:
                continue
            if found.newest_working and found.newest_working == found.newest_release:
                caps[dependency.name] = _next_breaking_release(Version(found.newest_working))
    if not caps:
        return []
    listed = ", ".join(f"{name}<{cap}" for name, cap in caps.items())
    return [Note("", f"No upper bound is needed. If you want one as a precaution, it could be {listed}.")]


def _next_breaking_release(newest: Version) -> str:
    if newest.major:
        return str(newest.major + 1)
    return f"0.{newest.minor + 1}"


def _conclusion(facts: BoundsFacts) -> str:
    if not facts.dependencies:
        return "No range was tested." if facts.unmeasured else "It has no dependency to test."
    answers = [dependency.declared_holds for dependency in facts.dependencies]
    wrong = answers.count(False)
    unknown = answers.count(None)
    verdict = f"{wrong or 'none'} found wrong"
    if unknown:
        verdict += f", {unknown} not known to hold"
    return f"{plural(len(answers), 'range')}, {verdict}, in {plural(facts.runs, 'run')}."
