"""Gives the packages of `--want` their releases, and finds the nearest that works where the wanted one does not."""

from collections.abc import Mapping
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatgrid.commands.fix.cure_search import CureSearch, Hints
from compatgrid.commands.fix.experiment import Experiment
from compatgrid.commands.fix.lab import Lab
from compatgrid.commands.fix.settling import Moves
from compatgrid.commands.fix.shelf import PYTHON
from compatgrid.commands.fix.walks import Walk
from compatgrid.search.version_lines import minor_of, newer, older, towards

MOST_BREAKS = 3  # on the way back from a wanted release, each costs a search of its own

Wanted = Mapping[str, SpecifierSet]


@dataclass(frozen=True, kw_only=True)
class Compromise:
    package: str  # the wanted one that falls short
    cures: list[Experiment]
    beyond: Experiment | None  # the next release towards the wanted one, if there is one that installs


def wanted_moves(lab: Lab, wanted: Wanted, python: Moves | None = None) -> dict[str, str]:
    """Returns the release of each wanted package that is nearest to the start. One that has none is left out."""
    moves = dict(python or {})
    for name in sorted(wanted, key=lambda name: name != PYTHON):  # Python decides which releases install
        now = lab.start.versions.get(name) or lab.start.left_out.get(name)
        if now and wanted[name].contains(now, prereleases=True):
            moves.setdefault(name, now)
            continue
        allowed = [version for version in lab.versions_of(name, moves) if version in wanted[name]]
        if allowed:
            moves[name] = _nearest(allowed, now, whole_minor=name == PYTHON)
    return moves


def _nearest(allowed: list[str], now: str | None, *, whole_minor: bool) -> str:
    above = newer(allowed, now) if now else []
    if not above:
        return allowed[-1]
    if whole_minor:  # whoever wants a Python means its newest patch release
        return [version for version in above if minor_of(version) == minor_of(above[0])][-1]
    return above[0]


def moves_that_grant(lab: Lab, wanted: Wanted) -> dict[str, str] | None:
    """Returns moves that grant every wish: on this Python, or else on the nearest that has all the wanted releases."""
    moves = wanted_moves(lab, wanted)
    if wanted.keys() <= moves.keys():
        return moves
    if PYTHON in wanted:
        return None
    now = lab.start.versions[PYTHON]
    newest_patches = {minor_of(version): version for version in lab.versions_of(PYTHON, {})}
    pythons = list(newest_patches.values())
    for python in [*newer(pythons, now), *older(pythons, now)]:
        moves = wanted_moves(lab, wanted, {PYTHON: python})
        if wanted.keys() <= moves.keys():
            return moves
    return None


def find_compromise(lab: Lab, wanted: Wanted, hints: Hints, published: Mapping[str, str]) -> Compromise | None:
    """Gives up one wish at a time. `published` has a release that each wish allows, whether or not it installs."""
    moves = wanted_moves(lab, wanted)
    out_of_reach = [name for name in wanted if name not in moves]
    for name in out_of_reach or wanted:
        goal = moves.get(name) or published[name]
        compromise = _fall_back(lab, {**moves, name: goal}, name, wanted, hints, is_in_reach=name in moves)
        if compromise:
            return compromise
    return None


def _fall_back(
    lab: Lab, moves: Moves, name: str, wanted: Wanted, hints: Hints, *, is_in_reach: bool
) -> Compromise | None:
    """Walks back from the wanted release towards the start's, over one break after another."""
    line = _way_back(lab, moves, name)
    if not line:
        return None
    if is_in_reach:
        broken = lab.run(moves)
    else:
        broken = lab.run({**moves, name: line.pop(0)})
        cures = _cures_at(lab, broken, name, wanted, hints)
        if cures:
            return Compromise(package=name, cures=cures, beyond=None)

    for _ in range(MOST_BREAKS):
        walk = Walk.to_the_end(lab, broken, name, line)
        place = walk.end_of_failure()
        if place is None:
            return None
        cures = _cures_at(lab, walk.at(place), name, wanted, hints)
        if cures:
            return Compromise(package=name, cures=cures, beyond=walk.before(place))
        broken = walk.at(place)
        line = line[place + 1 :]

    # There are too many breaks to cure each, so take the nearest release that passes as it is.
    walk = Walk.to_the_end(lab, broken, name, line)
    cure = walk.quick_look()
    if not cure:
        return None
    return Compromise(package=name, cures=[cure], beyond=walk.before(line.index(cure.moves[name])))


def _way_back(lab: Lab, moves: Moves, name: str) -> list[str]:
    versions = lab.versions_of(name, moves)
    now = lab.start.versions.get(name)
    if not now:
        return older(versions, moves[name])
    if Version(now) == Version(moves[name]):
        return []
    if name == PYTHON:
        versions = list({minor_of(version): version for version in versions}.values())
    return towards(versions, moves[name], now)


def _cures_at(lab: Lab, experiment: Experiment, name: str, wanted: Wanted, hints: Hints) -> list[Experiment]:
    if experiment.passes:
        return [experiment]
    lesser = {**wanted, name: SpecifierSet(f"=={experiment.moves[name]}")}
    return CureSearch(lab, experiment, lesser, hints).cures()
