"""Names the packages whose change turns a good environment bad, and narrows each to its release."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import replace

from compatgrid.base.text import plural
from compatgrid.commands.bisect.bisector import REPEATABLE, Bisector
from compatgrid.commands.bisect.mixes import Mixer, Versions
from compatgrid.commands.bisect.releases_between import Releases
from compatgrid.commands.bisect.result import Bisection, Conclusion, Stop
from compatgrid.model.axes import is_version
from compatgrid.model.cell import Cell
from compatgrid.model.change import VersionChange, version_changes
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.search.line import Bracket, Mark
from compatgrid.search.subset import Changes, smallest_set
from compatgrid.search.trials import Trial

BEFORE_THE_FIRST = -1  # the good side of a bracket in which no release has passed yet


def find_culprits(
    bisector: Bisector, mixer: Mixer, cell: Cell, finding: Bisection, *, likeliest: Iterable[str] = ()
) -> Generator[Bisection, None, Bisection]:
    """Finds the fewest changes that fail, and then the release of each. The mixer's sides are known as good and bad."""
    finding = replace(finding, suspects=_as_changes(mixer, mixer.changes))
    yield finding

    failing = _fewest_failing(bisector, mixer, likeliest)
    bad_cell = bisector.record(_trial(mixer, failing))
    finding = replace(finding, suspects=_as_changes(mixer, failing), bad_cell=bad_cell)
    yield finding

    guilty: dict[str, str] = {}  # each culprit so far, at its first bad release
    bad = {name: mixer.bad[name] for name in failing}
    for name in _dependents_first(failing, mixer, bad_cell):
        earlier_culprits = finding.culprits
        finding = yield from _narrow(bisector, mixer, cell, finding, name, guilty, bad)
        if finding.culprits != earlier_culprits and finding.bad_cell:
            guilty[name] = finding.culprits[-1].new
            bad = _moved_to(bad, mixer.versions(finding.bad_cell))
    if not finding.culprits:
        raise Stop(
            Conclusion.NO_BOUNDARY,
            "These changes cause the failure together, and undoing any single one of them does not fix it.",
        )
    finding = replace(finding, suspects=(), along=_along(mixer, finding, _as_changes(mixer, failing)))
    yield finding
    return finding


def _moved_to(suspects: Versions, first_bad: Versions) -> dict[str, str]:
    """The suspects at their versions in the first bad cell so far. One that is absent, or from an address, stays."""
    moved = dict(suspects)
    for name, value in suspects.items():
        if name in first_bad and is_version(value):
            moved[name] = first_bad[name]
    return moved


def _fewest_failing(bisector: Bisector, mixer: Mixer, likeliest: Iterable[str]) -> Changes:
    """The fewest packages whose bad versions make the good side fail."""
    if not mixer.changes:
        raise Stop(Conclusion.NO_BOUNDARY, "Both ends have the same versions, so no release is to blame.")

    def ask(sets: Sequence[Changes]) -> list[Mark]:
        return bisector.ask([_trial(mixer, changed) for changed in sets])

    likely = frozenset(likeliest).intersection(mixer.changes)
    changes = sorted(likely)
    if not likely or ask([likely]) != [Mark.BAD]:
        changes += [name for name in mixer.changes if name not in likely]
    failing = smallest_set(changes, ask, mixer.closure, jobs=bisector.runner.jobs)
    if ask([failing]) != [Mark.BAD]:
        raise Stop(
            Conclusion.NO_BOUNDARY,
            "Installing the bad end's versions does not reproduce its failure,"
            " so something other than a version is the cause.",
        )
    return failing


def _trial(mixer: Mixer, changed: Changes) -> Trial:
    names = sorted(mixer.closure(changed))
    shown = plural(len(names), "change")
    if len(names) < 4:
        shown = ", ".join(f"{name} {mixer.bad[name]}" for name in names)
    return Trial(name=f"the good end with {shown}", cell=mixer.mix(changed))


def _as_changes(mixer: Mixer, names: Iterable[str]) -> tuple[VersionChange, ...]:
    return tuple(VersionChange(name, mixer.good[name], mixer.bad[name]) for name in sorted(names))


def _dependents_first(failing: Changes, mixer: Mixer, record: Record) -> list[str]:
    """Orders suspects with dependents first, so that a package which only changed with another is not blamed."""

    def rank(name: str) -> tuple[int, int, str]:
        brings_along = len(mixer.closure(frozenset({name})))
        dependents = [other for other in failing if name in record.declared.get(other, {})]
        return -brings_along, len(dependents), name

    return sorted(failing, key=rank)


def _narrow(
    bisector: Bisector, mixer: Mixer, cell: Cell, start: Bisection, name: str, guilty: Versions, bad: Versions
) -> Generator[Bisection, None, Bisection]:
    """Bisects one suspect while the others stay bad. It is a culprit if some release of it then passes."""
    ends = [mixer.good[name], bad[name]]
    releases = Releases(bisector, name, cell, ask_index=any(map(is_version, ends)))
    values = releases.between(*ends) if all(map(is_version, ends)) else ends

    def cell_with(value: str, needed: Versions) -> Cell:
        return mixer.around({**needed, **guilty, name: value}, bad)

    line = releases.candidates(values, cell_with)
    others = tuple(change for change in start.suspects if change.package != name)
    # Its own good release may be ruled out by the other culprits, so even that is not taken on trust.
    for bracket in line.narrow(Bracket(good=BEFORE_THE_FIRST, bad=len(values) - 1)):
        change = releases.change(values, bracket)
        if bracket.bad:
            yield replace(start, suspects=(change, *others))
    if bracket.good == BEFORE_THE_FIRST:
        return replace(start, suspects=others)

    sides = [line[bracket.good], line[bracket.bad]]
    if bisector.ask(sides) != [Mark.GOOD, Mark.BAD]:
        raise Stop(
            Conclusion.FLAKY,
            f"{sides[1].name} gave different results in two runs, so the scenario is flaky. {REPEATABLE}",
        )
    bisector.confirm(sides)
    return replace(
        start,
        culprits=(*start.culprits, change),
        suspects=others,
        untested=(*start.untested, *line.untested(f"{name}==")),
        good_cell=bisector.record(sides[0]),
        bad_cell=bisector.record(sides[1]),
    )


def _along(mixer: Mixer, finding: Bisection, failing: Sequence[VersionChange]) -> tuple[VersionChange, ...]:
    """The other changes: those that the culprits require, and whatever else differs across their boundary."""
    good = mixer.versions(finding.good_cell) if finding.good_cell else {}
    bad = mixer.versions(finding.bad_cell) if finding.bad_cell else {}
    changes = {change.package: change for change in failing}
    if bad:
        changes.update({change.package: change for change in version_changes(good, bad)})
    for culprit in finding.culprits:
        changes.pop(culprit.package, None)
    return tuple(changes[name] for name in sorted(changes))


def check_pin(bisector: Bisector, mixer: Mixer, finding: Bisection) -> Bisection:
    """Tries the first culprit's pin on the whole bad side, to learn whether there is a second cause."""
    culprit = finding.culprits[0]
    if mixer.changes == [culprit.package] or culprit.package not in mixer.changes:
        return finding
    cell = mixer.around({culprit.package: culprit.old}, {name: mixer.bad[name] for name in mixer.changes})
    return with_pin_tried(bisector, finding, Trial(name=f"the bad end with {culprit.pin}", cell=cell))


def with_pin_tried(bisector: Bisector, finding: Bisection, with_pin: Trial) -> Bisection:
    """Notes whether the trial passes. One that does not install tells nothing, unless it is a build that is bad."""
    record = bisector.record(with_pin)
    has_bad_build = bool(record.build_tools) and bisector.judge(record) is Mark.BAD
    if not (record.executed or has_bad_build):
        return finding
    return replace(finding, pin_suffices=record.status is Status.PASS)
