"""Findings as a constraints file for pip."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet

from compatgrid.commands.explain.comments import comment
from compatgrid.matrix.selectors import matches
from compatgrid.model.axes import family, is_package, is_version
from compatgrid.model.record import Record
from compatgrid.rules.findings import Finding
from compatgrid.rules.shortest import selector_of
from compatgrid.rules.spelling import Clause, short


@dataclass(frozen=True)
class _Constraint:
    name: str
    specifier: str
    python: Clause | None

    def allows(self, record: Record) -> bool:
        """Whether the cell could still be installed under this constraint."""
        if self.python and not matches(self.python.conditions, record.versions):
            return True
        allowed = SpecifierSet(self.specifier)
        for name, version in record.installed.items():
            is_constrained = family(name) == self.name and is_version(version)
            if is_constrained and not allowed.contains(version, prereleases=True):
                return False
        return True

    def lines(self, records: Sequence[Record]) -> list[str]:
        """Writes a line for each name under which these cells had the package."""
        names: set[str] = set()
        for record in records:
            names.update(name for name in record.installed if family(name) == self.name)
        return [f"{name}{self.specifier}{self._marker()}" for name in sorted(names)]

    def _marker(self) -> str:
        if not self.python or not self.python.bounds:
            return ""
        tests = []
        for sign, version in self.python.bounds:
            variable = "python_full_version" if version.count(".") > 1 else "python_version"
            tests.append(f'{variable} {sign} "{version}"')
        return f"; {' and '.join(tests)}"


def constraints_file(findings: Sequence[Finding]) -> str:
    """Writes pip's constraints. They cannot say `or`, so each term gets one, and its alternatives are comments."""
    lines = []
    # The passing cells that the constraints so far still allow. No scenario may be left with none.
    allowed = {(finding.scenario, finding.probe): list(finding.passing) for finding in findings}
    for finding in findings:
        if not finding.rule:
            lines += [comment(f"{finding.title} has no rule: {finding.no_rule}"), ""]
            continue
        lines.append(comment(f"{finding.title} fails where {finding.rule}"))
        cells = finding.failing + finding.passing
        for term in finding.rule.terms:
            candidates = _avoiding(term)
            usable = [constraint for constraint in candidates if _leaves_a_pass(constraint, allowed.values())]
            if not usable:
                text = " and ".join(map(str, selector_of(term)))
                lines.append(
                    comment(f"No constraint avoids {text} without ruling out every passing cell of some scenario.")
                )
                lines += _as_comments("for this issue alone", candidates, cells)
                continue
            chosen, *alternatives = usable
            allowed = {key: list(filter(chosen.allows, left)) for key, left in allowed.items()}
            lines += [line for line in chosen.lines(cells) if line not in lines]
            lines += _as_comments("or", alternatives, cells)
        lines.append("")
    return "\n".join(lines)


def _leaves_a_pass(constraint: _Constraint, passing_by_scenario: Iterable[Sequence[Record]]) -> bool:
    """Whether each scenario that has passing cells keeps one."""
    return all(any(map(constraint.allows, passing)) for passing in passing_by_scenario if passing)


def _as_comments(label: str, constraints: Iterable[_Constraint], cells: Sequence[Record]) -> Iterator[str]:
    for constraint in constraints:
        for line in constraint.lines(cells):
            yield comment(f"{label}: {line}")


def _avoiding(term: Sequence[Clause]) -> list[_Constraint]:
    """Lists the constraints that each avoid the term, and stop at a version seen to pass.

    Upgrades come first, then caps, the dependency's before its dependent's.
    """
    python = next((clause for clause in term if clause.name == "python"), None)
    if python and python.words:
        return []  # no marker tells a free-threaded build from the other
    packages = [clause for clause in term if is_package(clause.name)]
    constraints = []
    for clause in packages:
        if clause.passes_above:
            constraints.append(_Constraint(clause.name, f">={short(clause.passes_above)}", python))
    for clause in reversed(packages):
        if clause.passes_below:
            constraints.append(_Constraint(clause.name, f"<={clause.passes_below}", python))
    return constraints
