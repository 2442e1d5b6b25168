"""Bisects one axis of a cell: a package, Python, or any other."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from harness.errors import UsageError
from harness.model.axes import FLOATING, is_package, is_version, kind_of, package_of
from harness.model.cell import Cell
from harness.studies.search.finding import Bisection
from harness.studies.search.line import Bracket, Mark
from harness.studies.search.pinning import pinned
from harness.studies.search.releases import Dates, change_at, release_dates, releases_between, spelled
from harness.studies.search.trials import Trial, Trials


def bisect_axis(
    trials: Trials, cell: Cell, axis: str, good: str, bad: str, listed: Sequence[str]
) -> Iterator[Bisection]:
    """An axis that has no releases is searched along the values `listed` for it."""
    name = package_of(axis)

    def trial(value: str) -> Trial:
        return Trial(name=f"{name} {value}", cell=pinned(cell, {axis: value}, as_axes=True))

    def search(values: Sequence[str]) -> Iterator[Bisection]:
        tried.update((value, trial(value)) for value in values)
        for bracket in trials.narrow(Bracket(good=0, bad=len(values) - 1), lambda point: tried[values[point]]):
            yield Bisection(
                over=name,
                last_good=values[bracket.good],
                first_bad=values[bracket.bad],
                suspects=(change_at(name, values, bracket.good, bracket.bad, dates),),
                untested=tuple(item for value in tried for item in trials.untested(value, tried[value])),
                good_cell=trials.record(trial(values[bracket.good])),
                bad_cell=trials.record(trial(values[bracket.bad])),
            )

    tried: dict[str, Trial] = {}
    dates = release_dates(trials.runner, axis, cell)
    values = _values(trials, cell, axis, good, bad, listed, dates)
    trials.check_ends(trial(values[0]), trial(values[-1]))
    for finding in search(values):
        yield finding
    if axis == "python" and (patches := _patches(finding, dates)):
        # A minor version runs as its newest patch, so the boundary may lie among the patches of the newer one.
        is_fix = finding.suspects[0].is_downgrade
        if trials.ask([trial(patches[1])]) != [Mark.GOOD if is_fix else Mark.BAD]:
            for finding in search(patches[::-1] if is_fix else patches):
                yield finding
    trials.confirm([trial(str(finding.last_good)), trial(str(finding.first_bad))])
    yield replace(finding, culprits=finding.suspects, suspects=())


def _values(
    trials: Trials, cell: Cell, axis: str, good: str, bad: str, listed: Sequence[str], dates: Dates
) -> list[str]:
    """From the good end to the bad."""
    if not is_package(axis) and axis != "python":
        order = list(dict.fromkeys(listed if {good, bad} <= set(listed) else [good, bad]))
        if axis == "cuda":
            order = sorted({good, bad, *listed}, key=Version)
        start, end = order.index(good), order.index(bad)
        values = order[start : end + 1] if start <= end else order[end : start + 1][::-1]
    else:
        by_minor = axis == "python" and good.count(".") == bad.count(".") == 1
        if by_minor:
            dates = dict.fromkeys(version.rpartition(".")[0] for version in dates)
        ends = (_end(trials, cell, axis, value, dates, by_minor) for value in (good, bad))
        values = releases_between(dates, *ends)
    if values[0] == values[-1]:
        raise UsageError(f"--good and --bad are both {package_of(axis)} {values[0]}; give two ends")
    return values


def _end(trials: Trials, cell: Cell, axis: str, value: str, dates: Dates, by_minor: bool) -> str:
    name = package_of(axis)
    floats = (value.count(".") < 2 and not by_minor) if axis == "python" else kind_of(value) in FLOATING
    if floats:
        floating = pinned(cell, {axis: value}, as_axes=True)
        key = next(key for key in floating.axes if package_of(key) == name)
        if not (version := trials.runner.catalog.resolve(floating, key)):
            raise UsageError(f"{name} has no release for {value} that installs here; give an exact version")
        return version
    if not is_version(value):
        return value
    if not dates:
        raise UsageError(f"--over {name}: the index has no such project; give a package, an axis, date or freeze")
    if not (version := spelled(dates, value)):
        below = [other for other in dates if Version(other) < Version(value)]
        above = [other for other in dates if Version(other) > Version(value)]
        raise UsageError(f"{name} has no release {value}; the nearest: {', '.join(below[-1:] + above[:1])}")
    return version


def _patches(finding: Bisection, dates: Dates) -> list[str]:
    """Where two minor versions of Python are the boundary: the older, and then each patch of the newer."""
    older, newer = sorted([str(finding.last_good), str(finding.first_bad)], key=Version)
    newest = finding.good_cell if newer == finding.last_good else finding.bad_cell
    if newer.count(".") > 1 or not newest or not newest.python:
        return []
    patches = [v for v in dates if v.startswith(f"{newer}.") and Version(v) < Version(newest.python)]
    return [older, *patches, newest.python] if patches else []
