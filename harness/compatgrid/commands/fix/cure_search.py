"""Searches for the smallest change that makes a failing environment pass. `cures` lists the steps."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatgrid.commands.fix import group_moves
from compatgrid.commands.fix.clues import (
    lacks_a_standard_module,
    lacks_what_the_script_imports,
    line_reached,
    missing_module,
    named_packages,
    packages_in_message,
)
from compatgrid.commands.fix.experiment import Experiment
from compatgrid.commands.fix.lab import Lab
from compatgrid.commands.fix.settling import Moves
from compatgrid.commands.fix.shelf import PYTHON
from compatgrid.commands.fix.walks import Walk
from compatgrid.model.axes import ABSENT
from compatgrid.model.status import Status
from compatgrid.search.version_lines import leaps, minor_of, newer, older

MOST_SUSPECTS = 4
MOST_DEPENDENCIES = 6
MOST_FOR_LEADS = 50  # experiments
MOST_PYTHONS = 3  # minor versions, in each direction


@dataclass(frozen=True, kw_only=True)
class Hints:
    """What is known before the search starts."""

    singled_out: Sequence[str] = ()  # by the report, as by saying that another version works
    recorded: Mapping[str, str] = field(default_factory=dict)  # the versions of the most similar recorded pass


class CureSearch:
    def __init__(self, lab: Lab, broken: Experiment, wanted: Mapping[str, SpecifierSet], hints: Hints) -> None:
        """`broken` has a move for each wanted package, which may then move only within what is wanted."""
        self._lab = lab
        self._broken = broken
        self._wanted = wanted
        self._hints = hints
        self._suspects = self._suspects_of(broken)
        self._cures: list[Experiment] = []
        self._leads: list[Experiment] = []  # in each, the failure has given way to another

    def cures(self) -> list[Experiment]:
        """Returns the cures that were found, the best first."""
        steps = [
            self._add_what_is_missing,
            self._upgrade_suspects,
            self._upgrade_everything,
            self._follow_the_records,
            self._downgrade_suspects,
            self._remove_what_is_spare,
            self._go_back_in_time,
            self._move_dependencies,
        ]
        last_resorts = [self._follow_leads, self._change_python]
        if self._wanted and lacks_what_the_script_imports(self._broken.record, self._broken.versions):
            # A wanted release has dropped it, and no other package can help.
            steps = [self._upgrade_suspects, self._downgrade_suspects]
            last_resorts = [self._follow_leads]
        elif lacks_a_standard_module(self._broken.record):
            # Python has dropped it, so older dependencies are unlikely to help.
            unlikely = [self._go_back_in_time, self._move_dependencies]
            steps = [step for step in steps if step not in unlikely]
            last_resorts = [self._follow_leads, self._take_an_older_python, *unlikely, *last_resorts]

        for step in steps:
            if not self._has_cure_of_one_change():
                step()
        for step in last_resorts:
            if not self._cures:
                step()
        self._look_for_better()
        return distinct(self._cures)

    # The steps

    def _add_what_is_missing(self) -> None:
        self._search(self._additions(self._broken))

    def _upgrade_suspects(self) -> None:
        self._search([self._up(self._broken, name) for name in self._suspects])

    def _downgrade_suspects(self) -> None:
        self._search(self._downgrades(self._broken))

    def _upgrade_everything(self) -> None:
        self._try_together(group_moves.all_upgraded(self._lab, self._broken))

    def _follow_the_records(self) -> None:
        moves = {}
        for name in self._recorded_differences():
            if self._hints.recorded[name] in self._versions(self._broken, name):
                moves[name] = self._hints.recorded[name]
        self._try_together(moves)

    def _remove_what_is_spare(self) -> None:
        self._try_together(group_moves.spare_removed(self._lab, self._broken))

    def _go_back_in_time(self) -> None:
        for moves in group_moves.earlier_days(self._lab, self._broken, self._suspects[:1]):
            if self._try_together(moves):
                return

    def _follow_leads(self) -> None:
        """One break may hide the next. So the search goes on from where a failure changed, with that move kept."""
        limit = len(self._lab.tried) + MOST_FOR_LEADS
        followed: set[str] = set()
        while self._leads and not self._cures and len(self._lab.tried) < limit:
            lead = max(self._leads, key=lambda lead: (line_reached(lead.record), -len(lead.changes)))
            self._leads.remove(lead)
            if lead.trial.cell.id in followed:
                continue
            followed.add(lead.trial.cell.id)
            self._search(self._additions(lead) + [self._up(lead, name) for name in self._suspects_of(lead)])
            if not self._cures:
                self._search(self._downgrades(lead))
        self._cures = [group_moves.pared_down(self._lab, self._broken, cure, self._suspects) for cure in self._cures]

    def _move_dependencies(self) -> None:
        names: list[str] = []
        for suspect in self._suspects:
            names += self._lab.dependencies_of(suspect, self._broken)
        names = [name for name in dict.fromkeys(names) if name not in self._suspects]
        # The one that came out last is the likeliest to have changed under the rest.
        names.sort(key=lambda name: self._lab.day_of(name, self._broken.versions[name]) or "", reverse=True)
        for direction in (self._up, self._down):
            for name in names[:MOST_DEPENDENCIES]:
                if not self._has_cure_of_one_change():
                    self._keep(direction(self._broken, name).quick_look())

    def _take_an_older_python(self) -> None:
        now = minor_of(self._broken.versions[PYTHON])
        line = [version for version in self._line(self._broken, PYTHON, older) if minor_of(version) != now]
        self._search([Walk(lab=self._lab, base=self._broken, name=PYTHON, line=line, probes=range(len(line)))])

    def _change_python(self) -> None:
        self._search([self._up(self._broken, PYTHON), self._down(self._broken, PYTHON)])
        if not self._cures:
            self._follow_leads()

    def _look_for_better(self) -> None:
        """Tries alone each package that a cure changes, and the first suspects. This also finds the alternatives."""
        if not self._cures:
            return
        best = min(self._cures, key=lambda cure: cure.cost)
        culprits = [name for name in best.changed if name not in self._broken.changed and name != PYTHON]
        for name in dict.fromkeys([*culprits[:MOST_SUSPECTS], *self._suspects[:2]]):
            if name not in self._broken.versions:
                continue
            for direction in (self._up, self._down):
                if not self._is_cured_by_moving(name):
                    self._keep(direction(self._broken, name).quick_look())

    # What the steps share

    def _search(self, walks: Sequence[Walk]) -> None:
        """Takes a quick look along each walk, and only then a thorough one, until one change cures it."""
        for look in (Walk.quick_look, self._thorough_look):
            for walk in walks:
                cure = look(walk)
                self._keep(cure)
                if cure and len(cure.changes) <= len(walk.base.changes) + 1:
                    return

    def _thorough_look(self, walk: Walk) -> Experiment | None:
        """Finds where the failure ends. If another starts there, and no earlier in the script, that is a lead."""
        place = walk.end_of_failure()
        cure = walk.nearest_pass()
        if cure or place is None:
            return cure
        beyond = walk.at(place)
        if beyond.record.status is Status.FAIL and line_reached(beyond.record) >= line_reached(walk.base.record):
            self._leads.append(beyond)
        return None

    def _try_together(self, moves: Moves) -> bool:
        if not moves:
            return False
        experiment = self._lab.run({**self._broken.moves, **moves})
        if experiment.passes:
            self._keep(group_moves.pared_down(self._lab, self._broken, experiment, self._suspects))
        return experiment.passes

    def _keep(self, cure: Experiment | None) -> None:
        if cure:
            self._cures.append(cure)

    def _has_cure_of_one_change(self) -> bool:
        return any(len(cure.changes) <= len(self._broken.changes) + 1 for cure in self._cures)

    def _is_cured_by_moving(self, name: str) -> bool:
        """Whether a cure gives this package another version, and moves nothing else."""
        for cure in self._cures:
            own = [moved for moved, version in cure.moves.items() if self._broken.moves.get(moved) != version]
            if own == [name] and cure.moves[name] != ABSENT:
                return True
        return False

    # Which packages to move, and where to

    def _suspects_of(self, base: Experiment) -> list[str]:
        names = named_packages(base.record, base.versions)
        names = [*names[:2], *self._hints.singled_out, *self._recorded_differences()[:2], *names[2:]]
        if len(set(names)) < 2:
            names += self._lab.start.needed
        installed = [name for name in dict.fromkeys(names) if name in base.versions and name != PYTHON]
        return installed[:MOST_SUSPECTS]

    def _recorded_differences(self) -> list[str]:
        versions = self._broken.versions
        return [name for name, version in self._hints.recorded.items() if versions.get(name, version) != version]

    def _additions(self, base: Experiment) -> list[Walk]:
        """Returns the walk of a package that the failure lacks, from its newest release back. A stated one is first."""
        module = missing_module(base.record)
        name = self._lab.provider_of(module, base) if module else None
        if not name:
            return []
        line = self._versions(base, name)[::-1]
        if not line:
            return []
        probes = list(dict.fromkeys([0, *leaps(line, line[0])]))
        walks = [Walk(lab=self._lab, base=base, name=name, line=line, probes=probes)]
        stated = self._lab.start.left_out.get(name)
        if stated and stated in line:
            walks.insert(0, Walk.to_the_end(self._lab, base, name, [stated]))
        return walks

    def _downgrades(self, base: Experiment) -> list[Walk]:
        """A package that the message names has most likely dropped something, so its walk comes first."""
        error = base.record.error
        in_message = packages_in_message(error.message, base.versions) if error else []
        suspects = sorted(self._suspects_of(base), key=lambda name: name not in in_message)
        return [self._down(base, name) for name in suspects]

    def _up(self, base: Experiment, name: str) -> Walk:
        """If any newer release cures a failure, the newest does not have it either. So that is the only probe."""
        line = self._line(base, name, newer)
        probes = [len(line) - 1] if line else []
        return Walk(lab=self._lab, base=base, name=name, line=line, probes=_probes(name, line, probes))

    def _down(self, base: Experiment, name: str) -> Walk:
        line = self._line(base, name, older)
        probes = leaps(line, base.versions[name])
        return Walk(lab=self._lab, base=base, name=name, line=line, probes=_probes(name, line, probes))

    def _line(self, base: Experiment, name: str, away: Callable[[Sequence[str], str], list[str]]) -> list[str]:
        now = base.versions[name]
        line = away(self._versions(base, name), now)
        origin = self._broken.versions.get(name, now)
        if origin != now and away([origin], now):  # it would undo the move that made this lead
            return []
        return _python_line(line, now) if name == PYTHON else line

    def _versions(self, base: Experiment, name: str) -> list[str]:
        versions = self._lab.versions_of(name, base.moves)
        if name not in self._wanted:
            return versions
        return [version for version in versions if version in self._wanted[name]]


def _python_line(line: Sequence[str], now: str) -> list[str]:
    """Keeps the patch releases of this Python, and only the newest of each of the next few minor versions."""
    by_minor: dict[tuple[int, int], list[str]] = {}
    for version in line:
        by_minor.setdefault(minor_of(version), []).append(version)
    patches = by_minor.pop(minor_of(now), [])
    others = [max(versions, key=Version) for versions in by_minor.values()]
    return patches + others[:MOST_PYTHONS]


def _probes(name: str, line: Sequence[str], usual: list[int]) -> list[int]:
    """Each other Python forces more packages to move, so its minor versions are tried one by one."""
    if name != PYTHON:
        return usual
    last_places = {minor_of(version): place for place, version in enumerate(line)}
    return list(last_places.values())


def distinct(cures: Sequence[Experiment]) -> list[Experiment]:
    """Sorts cures, and drops each that only adds changes to a better one."""
    kept: list[Experiment] = []
    for cure in sorted(cures, key=lambda cure: cure.cost):
        if not any(_kinds_of_change(better) <= _kinds_of_change(cure) for better in kept):
            kept.append(cure)
    return kept


def _kinds_of_change(cure: Experiment) -> set[tuple[str, bool]]:
    return {(change.package, change.new == ABSENT) for change in cure.changes}
