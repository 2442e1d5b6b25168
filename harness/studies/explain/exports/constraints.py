"""Findings as a constraints file for pip or uv. It cannot say `or`, so it takes one way out of each term."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet

from harness.matrix.selectors import matches
from harness.model.axes import family, is_package, is_version
from harness.model.record import Record
from harness.studies.explain.exports import comment
from harness.studies.explain.findings import Finding
from harness.studies.explain.spelling import Clause, short


@dataclass(frozen=True)
class _WayOut:
    name: str
    specifier: str
    python: Clause | None

    def allows(self, record: Record) -> bool:
        if self.python and not matches(self.python.conditions, record.versions):
            return True
        versions = (v for name, v in record.installed.items() if family(name) == self.name and is_version(v))
        return all(SpecifierSet(self.specifier).contains(version, prereleases=True) for version in versions)

    def lines(self, records: Sequence[Record]) -> list[str]:
        names = {name for record in records for name in record.installed if family(name) == self.name}
        bounds = filter(None, (self.python.lower, self.python.upper)) if self.python else ()
        marker = " and ".join(map(_marker, bounds))
        return [f"{name}{self.specifier}{marker and '; '}{marker}" for name in sorted(names)]


def constraints_file(findings: Sequence[Finding]) -> str:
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
            ways = [way for way in _ways_out(term) if all(any(map(way.allows, c)) for c in allowed.values() if c)]
            if not ways:
                text = " and ".join(str(condition) for clause in term for condition in clause.conditions)
                lines.append(comment(f"No constraint avoids {text} and leaves each scenario a cell that passed."))
                alone = (line for way in _ways_out(term) for line in way.lines(cells))
                lines += [comment(f"for this issue alone: {line}") for line in alone]
                continue
            allowed = {key: list(filter(ways[0].allows, left)) for key, left in allowed.items()}
            lines += [line for line in ways[0].lines(cells) if line not in lines]
            lines += [comment(f"or: {line}") for way in ways[1:] for line in way.lines(cells)]
        lines.append("")
    return "\n".join(lines)


def _ways_out(term: Sequence[Clause]) -> Iterator[_WayOut]:
    """Upgrades first, then caps, the dependency's before its dependent's. Each stops at a version seen to pass."""
    python = next((clause for clause in term if clause.name == "python"), None)
    packages = [clause for clause in term if is_package(clause.name)]
    yield from (_WayOut(c.name, f">={short(c.passes_above)}", python) for c in packages if c.passes_above)
    yield from (_WayOut(c.name, f"<={c.passes_below}", python) for c in reversed(packages) if c.passes_below)


def _marker(bound: str) -> str:
    version = bound.lstrip("<>=")
    variable = "python_full_version" if version.count(".") > 1 else "python_version"
    return f'{variable} {bound.removesuffix(version)} "{version}"'
