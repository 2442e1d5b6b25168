"""What one scenario's records say of an environment."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from compatgrid.base.text import first_few
from compatgrid.commands.check.answer_kinds import Answer, worst_of
from compatgrid.commands.check.compare import as_advice, changes, has_versions_of, open_questions, tested_packages
from compatgrid.commands.check.conditions import has_versions
from compatgrid.commands.check.environment import Environment
from compatgrid.commands.check.hits import Hit, blamed, failed_here, hit_by_error, hit_by_versions, may_affect
from compatgrid.commands.check.remedy import Remedy, nearest
from compatgrid.commands.check.shortfalls import shortfalls
from compatgrid.commands.check.untested import note_on_missing, notes_on_untested, ran_on_same_device
from compatgrid.matrix.blocks import Known
from compatgrid.model.axes import is_version
from compatgrid.model.change import VersionChange
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.rules.findings import Finding
from compatgrid.rules.seen_versions import by_family, has_passed

MOST_OTHER_PACKAGES = 10
MOST_CELLS_TRIED = 5  # of those that passed with the environment's versions, for one that it does not fall short of


@dataclass(frozen=True, kw_only=True)
class ErrorsInText:
    has_error: bool = False  # of any kind
    recognised: Mapping[Known, Answer] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class ScenarioAnswer:
    scenario: str
    answer: Answer
    cell: Record | None = None  # the one that has the environment's versions
    hits: tuple[Hit, ...] = ()
    remedy: Remedy | None = None
    notes: tuple[str, ...] = ()
    ask_for: tuple[str, ...] = ()  # the packages whose versions would make the answer surer

    @property
    def advised_changes(self) -> list[VersionChange]:
        """The remedy's changes. Python's is left out if no rule blames it: it only was not the one that was tried."""
        steps = list(self.remedy.changes) if self.remedy else []
        if self.hits and len(steps) > 1 and "python" not in blamed(*(hit.finding for hit in self.hits)):
            return [change for change in steps if change.package != "python"]
        return steps

    @property
    def conditions(self) -> list[str]:
        """What must be so for each failure to apply, and is not known. It is empty if one applies in any case."""
        if not all(hit.provided for hit in self.hits):
            return []
        return list(dict.fromkeys(" and ".join(map(str, hit.provided)) for hit in self.hits))


@dataclass(frozen=True, kw_only=True)
class ScenarioEvidence:
    cells: Sequence[Record]  # the verdicts that count
    records: Sequence[Record]  # those, and the records that are no verdict, the oldest first
    findings: Sequence[Finding]
    conda_subjects: Sequence[str] = ()  # conda packages without which its failures do not bear on an environment


def with_conda_subjects(scenarios: Sequence[ScenarioEvidence]) -> list[ScenarioEvidence]:
    """Finds the scenarios that add only conda packages to what others test. Those packages are what they are about."""
    tested_without_conda: set[str] = set()
    for scenario in scenarios:
        for cell in scenario.cells:
            if not _conda_beside_python(cell):
                tested_without_conda |= tested_packages(cell)
    found = []
    for scenario in scenarios:
        cells = scenario.cells
        tested = [tested_packages(cell) for cell in cells]
        if cells and all(names and names <= tested_without_conda for names in tested):
            in_all = set.intersection(*map(_conda_beside_python, cells))
            scenario = replace(scenario, conda_subjects=sorted(in_all))
        found.append(scenario)
    return found


def _conda_beside_python(cell: Record) -> set[str]:
    """Returns the conda packages that the cell names, but no server: that is never part of a user's environment."""
    return cell.conda_requested.keys() - cell.servers


def answer_for(environment: Environment, evidence: ScenarioEvidence, errors: ErrorsInText) -> ScenarioAnswer:
    """Judges the environment by one scenario: by its error if the text has that, and otherwise by the versions."""
    passing = [cell for cell in evidence.cells if has_passed(cell) and ran_on_same_device(environment, cell)]
    in_text = [finding for finding in evidence.findings if finding.cause.entry in errors.recognised]
    if not in_text:
        return _answer_by_versions(environment, evidence, passing, has_other_error=errors.has_error)
    hits = [hit_by_error(finding, environment) for finding in in_text]
    answer = worst_of(errors.recognised[finding.cause.entry] for finding in in_text)
    return _affected(environment, answer, hits, passing)


def _answer_by_versions(
    environment: Environment, evidence: ScenarioEvidence, passing: Sequence[Record], *, has_other_error: bool
) -> ScenarioAnswer:
    """Judges an environment whose text has none of the scenario's errors."""
    cells = evidence.cells
    records = evidence.records
    findings = evidence.findings
    missing = _missing_packages(environment, cells or records)
    if any(map(environment.lacks, missing)):
        return _unrelated(environment, records[-1], missing)

    if evidence.conda_subjects:
        return _answer_without_conda(environment, evidence)

    matching = [cell for cell in passing if has_versions_of(environment, cell)]
    relevant = _relevant(environment, findings, has_real_pass=bool(matching))
    hits = list(filter(None, (hit_by_versions(finding, environment) for finding in relevant)))
    seen = [hit for hit in hits if hit.seen]
    if seen:
        return _affected(environment, Answer.AFFECTED, seen, passing)
    if hits and not has_other_error:  # another error is no sign of this one
        return _affected(environment, Answer.LIKELY, hits, passing)
    if missing and not hits:
        return _unrelated(environment, records[-1], missing)

    doubts = [finding for finding in relevant if may_affect(finding, environment)]
    if matching and not hits and not doubts and not _was_flaky(environment, cells):
        return _passes_unless_short(environment, matching)
    return ScenarioAnswer(
        scenario=records[0].scenario,
        answer=Answer.UNTESTED,
        remedy=_nearest_pass(environment, passing, doubts),
        notes=tuple(dict.fromkeys(notes_on_untested(environment, records, findings))),
        ask_for=_unknown_packages(environment, cells or records, doubts),
    )


def _answer_without_conda(environment: Environment, evidence: ScenarioEvidence) -> ScenarioAnswer:
    """Answers for a scenario about conda packages, which the environment may or may not have.

    So its failures cannot condemn the environment. But where one fits the versions, no pass can be claimed either.
    """
    scenario = evidence.records[-1].scenario
    subjects = ", ".join(evidence.conda_subjects)
    notes = []
    for finding in _relevant(environment, evidence.findings, has_real_pass=False):
        has_failed_cell = any(has_versions_of(environment, cell) for cell in failed_here(finding, environment))
        if has_failed_cell or hit_by_versions(finding, environment):
            notes.append(
                f"{finding.name} may affect these versions if {subjects} is installed,"
                " which no list of Python packages shows"
            )
    if notes:
        return ScenarioAnswer(scenario=scenario, answer=Answer.UNTESTED, notes=tuple(notes))
    note = f"it is about {subjects}, which no list of Python packages shows"
    return ScenarioAnswer(scenario=scenario, answer=Answer.UNRELATED, notes=(note,))


def _missing_packages(environment: Environment, cells: Sequence[Record]) -> list[str]:
    """Lists the fewest tested packages that a cell had, and that the environment is not known to have."""
    candidates = []
    for cell in cells:
        missing = tested_packages(cell) - environment.versions.keys()
        if missing:
            had = by_family(cell.versions)
            missing = {name for name in missing if had.get(name) != "none"}
        if not missing:
            return []
        candidates.append(sorted(missing))
    return min(candidates, key=len)


def _unrelated(environment: Environment, cell: Record, missing: Sequence[str]) -> ScenarioAnswer:
    """Answers for a scenario whose packages are not all there. If a text names some, the rest are worth asking for."""
    names_some = any(name in environment.versions for name in tested_packages(cell))
    may_apply = names_some and not any(map(environment.lacks, missing))
    return ScenarioAnswer(
        scenario=cell.scenario,
        answer=Answer.UNRELATED,
        notes=(note_on_missing(environment, missing),),
        ask_for=tuple(missing) if may_apply else (),
    )


def _relevant(environment: Environment, findings: Sequence[Finding], *, has_real_pass: bool) -> list[Finding]:
    """Returns the findings for the environment's device. A real pass with its versions outweighs a probe."""
    relevant = [finding for finding in findings if failed_here(finding, environment)]
    if has_real_pass:
        return [finding for finding in relevant if not finding.probe]
    return relevant


def _was_flaky(environment: Environment, cells: Sequence[Record]) -> bool:
    """Whether a cell with the environment's versions both passed and failed."""
    flaky = [cell for cell in cells if cell.status is Status.FLAKY and cell.device == environment.device]
    return any(has_versions_of(environment, cell) for cell in flaky)


def _passes_unless_short(environment: Environment, matching: Sequence[Record]) -> ScenarioAnswer:
    """Answers with the passing cell that is most alike in its other packages too, if it has all that the cell had."""
    most_alike = sorted(matching, key=lambda cell: len(_all_changes(environment, cell)))
    for cell in most_alike[:MOST_CELLS_TRIED]:
        if not shortfalls(environment, cell):
            notes = tuple(_notes_on_matching_cell(environment, cell))
            return ScenarioAnswer(scenario=cell.scenario, answer=Answer.PASSES, cell=cell, notes=notes)
    cell = most_alike[0]
    return ScenarioAnswer(scenario=cell.scenario, answer=Answer.UNTESTED, notes=tuple(shortfalls(environment, cell)))


def _all_changes(environment: Environment, cell: Record) -> list[VersionChange]:
    return changes(environment, cell, also=by_family(cell.installed))


def _nearest_pass(environment: Environment, passing: Sequence[Record], doubts: Sequence[Finding]) -> Remedy | None:
    """Suggests a change for an environment that was never tested, unless a version that it omits may be right."""
    remedy = nearest(environment, passing, blamed(*doubts))
    if not remedy or open_questions(environment, remedy.cell):
        return None
    if any(change.old != "none" and not is_version(change.old) for change in remedy.changes):
        return None
    return remedy


def _unknown_packages(environment: Environment, cells: Sequence[Record], doubts: Sequence[Finding]) -> tuple[str, ...]:
    """Lists the fewest versions that are needed to compare the environment with a cell, and with the rules."""
    if environment.complete and not environment.rivals:
        return ()
    names = min((open_questions(environment, cell) for cell in cells), key=len)
    names += filter(environment.is_unknown, filter(has_versions, sorted(blamed(*doubts))))
    return tuple(dict.fromkeys(names))


def _affected(
    environment: Environment, answer: Answer, hits: Sequence[Hit], passing: Sequence[Record]
) -> ScenarioAnswer:
    first = hits[0]
    findings = [hit.finding for hit in hits]
    remedy = nearest(environment, passing, blamed(*findings), like=first.cell)
    notes: list[str] = []
    if first.seen:
        notes.extend(_notes_on_matching_cell(environment, first.cell))
    if not remedy and first.finding.probe:
        notes.extend(_notes_on_passing_probe(environment, first))
    ask_for = []
    if answer is Answer.LIKELY:
        ask_for = [condition.name for condition in first.provided if has_versions(condition.name)]
        ask_for += open_questions(environment, first.cell)
    return ScenarioAnswer(
        scenario=first.cell.scenario,
        answer=answer,
        cell=first.cell if first.seen else None,
        hits=tuple(hits),
        remedy=remedy,
        notes=tuple(notes),
        ask_for=tuple(dict.fromkeys(ask_for)),
    )


def _notes_on_matching_cell(environment: Environment, cell: Record) -> Iterator[str]:
    """Ways in which the environment may still differ from the cell that has its versions."""
    if not environment.python:
        yield (
            f"that cell had Python {cell.versions.get('python')};"
            " the text does not say which Python you have, so give it with --python"
        )
    for name in sorted(environment.direct & tested_packages(cell)):
        yield f"your {name} came from a path or a URL, so its code may differ from that cell's"
    for name, version in cell.conda_requested.items():
        if environment.is_unknown(name):
            yield f"that cell also had {name.removeprefix('conda/')} {version}, from conda-forge"
    others = [change.package for change in _all_changes(environment, cell) if change.old != "none"]
    if others:
        yield f"other packages differ from that cell's: {first_few(others, MOST_OTHER_PACKAGES)}"


def _notes_on_passing_probe(environment: Environment, hit: Hit) -> Iterator[str]:
    """The change after which a probe passed, for where no real cell did."""
    near = nearest(environment, hit.finding.passing, blamed(hit.finding), like=hit.cell)
    if near and near.changes:
        steps = ", ".join(map(as_advice, near.changes))
        yield (
            "a probe (a test without a GPU) passed after this change, which does not prove that it works on a GPU:"
            f" {steps}"
        )
