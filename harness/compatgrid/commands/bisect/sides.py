"""Bisects between two whole environments: the locks of two records, or any two lists of versions."""

import re
from collections.abc import Generator, Iterator
from dataclasses import replace

from compatgrid.commands.bisect.among_build_tools import find_guilty_tools
from compatgrid.commands.bisect.bisector import Bisector
from compatgrid.commands.bisect.culprits import check_pin, find_culprits
from compatgrid.commands.bisect.mixes import Mixer
from compatgrid.commands.bisect.result import Bisection, Conclusion, Stop
from compatgrid.model.axes import FLOATING, WRITER, as_writers, kind_of, split_python
from compatgrid.model.cell import Cell
from compatgrid.model.change import version_changes
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.resolve.pins import name_of
from compatgrid.search.pinning import direct_sources, pinned
from compatgrid.search.trials import Trial, describe

_GIT_REF = re.compile(r"^((?:[^/]*//[^/]*)?[^@#]*)(?:@[^#]*)?")  # an @ before the path belongs to a login


def bisect_sides(
    bisector: Bisector, mixer: Mixer, cell: Cell, over: str, names: tuple[str, str]
) -> Iterator[Bisection]:
    """Checks the mixer's two sides, which have these `names`, and finds the culprits among their differences."""
    good = Trial(name=names[0], cell=mixer.mix(frozenset()))
    bad = Trial(name=names[1], cell=mixer.mix(frozenset(mixer.changes)))
    bisector.check_ends(good, bad)
    finding = Bisection(over=over, good_cell=bisector.record(good), bad_cell=bisector.record(bad))
    finding = yield from find_culprits(bisector, mixer, cell, finding)
    finding = _with_versions(finding)
    yield finding
    yield check_pin(bisector, mixer, finding)


def _with_versions(finding: Bisection) -> Bisection:
    """Makes the versions of a single culprit the answer's boundary."""
    if len(finding.culprits) > 1:
        return finding
    good, bad = finding.culprits[0].installed
    return replace(finding, last_good=good, first_bad=bad)


def bisect_recorded(bisector: Bisector, cell: Cell, last_pass: Record, current: Record) -> Iterator[Bisection]:
    """Compares the last pass with the recorded failure's own lock, or with a fresh lock if there is no failure."""
    current = bisector.as_followed(current)
    if current.status is Status.PASS or not current.installed:
        current = bisector.record(Trial(name="the current lock", cell=cell.vary()))
    if not current.is_verdict:
        raise Stop(Conclusion.ERROR, f"The current lock {describe(current)}.")
    if current.status is Status.PASS:
        subject = "test" if bisector.test else "cell"
        raise Stop(Conclusion.NO_BOUNDARY, f"The {subject} passes with its current lock, so there is nothing to find.")
    finding = Bisection(over="lock", bad_cell=current)
    yield finding

    bisector.bad_end = current
    guilty = yield from blame_tools(bisector, cell, last_pass, current, cell.vary(), finding)
    if guilty:
        yield _with_versions(guilty)
        return
    mixer = mixer_of(bisector, cell, last_pass, current, bad_cell=cell)
    if not mixer.changes:
        raise Stop(Conclusion.NO_BOUNDARY, _why_nothing_is_suspect(last_pass, current))
    yield from bisect_sides(bisector, mixer, cell, "lock", ("the last passing lock", "the current lock"))


def _why_nothing_is_suspect(last_pass: Record, current: Record) -> str:
    moved = version_changes(last_pass.conda_versions, current.conda_versions)
    if moved:
        return (
            f"Only dependencies of its conda packages have changed: {', '.join(map(str, moved))}."
            " To search one, name it with --over, --good and --bad."
        )
    return (
        "No version has changed since the cell last passed. The cause may be a change in"
        " the scenario, its settings, code from a path, the index or the host."
    )


def blame_tools(
    bisector: Bisector, cell: Cell, good: Record, bad: Record, bad_cell: Cell, finding: Bisection
) -> Generator[Bisection, None, Bisection | None]:
    """Looks for a culprit among the build tools. They come first, since every mix is built with the bad side's."""
    versions = _side(good, cell)
    if good.build_tools and good.python != (bad.python or bisector.runner.catalog.resolve(cell, "python")):
        versions["python"] = str(good.interpreter)
    return find_guilty_tools(bisector, pinned(cell, versions), good, bad, bad_cell, finding)


def mixer_of(bisector: Bisector, cell: Cell, good: Record, bad: Record, *, bad_cell: Cell) -> Mixer:
    """The mixer between two records' environments."""
    if not bad.installed and not bad.executed:
        return _mixer_of_floating_axes(bisector, cell, good, bad_cell)
    good_side = _side(good, cell)
    bad_side = _side(bad, cell)
    if good.python and bad.python and good.python != bad.python:
        good_side["python"] = str(good.interpreter)
        bad_side["python"] = str(bad.interpreter)
    writers_python = f"{WRITER}python"
    if writers_python in cell.axes and all(end.writer and end.writer.python for end in (good, bad)):
        good_side[writers_python] = good.versions[writers_python]
        bad_side[writers_python] = bad.versions[writers_python]
    return Mixer(bisector, cell, good_side, bad_side)


def _mixer_of_floating_axes(bisector: Bisector, cell: Cell, good: Record, bad_cell: Cell) -> Mixer:
    """For a bad end that does not resolve. Only its Python, and what its floating axes stand for, are known."""
    good_side = {}
    bad_side = {}
    for axis, value in bad_cell.packages.items():
        if kind_of(value) not in FLOATING:
            continue
        name = name_of(axis, cell)
        version = bisector.runner.catalog.resolve(bad_cell, axis)
        if version and name in good.installed:
            good_side[name] = good.installed[name]
            bad_side[name] = version
    python = bisector.runner.catalog.resolve(bad_cell, "python")
    if good.python and python and python != good.python:
        _, free_threaded = split_python(bad_cell.python)
        good_side["python"] = good.python + free_threaded
        bad_side["python"] = python + free_threaded
    return Mixer(bisector, cell, good_side, bad_side, may_unpin=False)


def _side(record: Record, cell: Cell) -> dict[str, str]:
    """A record's versions, with each git ref as its recorded commit. A path or URL is installed as it is now."""
    own = direct_sources(cell)
    side = {name: version for name, version in record.installed.items() if name not in own}
    if record.conda_versions:  # its Python packages come and go with the conda packages that hold them
        side = {name: version for name, version in side.items() if name in record.locked} | record.conda_requested
    for name in own:
        commit = record.source_commit(name)
        if commit:
            side[name] = _GIT_REF.sub(rf"\1@{commit}", own[name], count=1)
    if cell.writer and record.writers_view:
        side |= as_writers(_side(record.writers_view, cell.writer))
    return side
