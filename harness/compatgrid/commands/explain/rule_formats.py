"""Findings in the forms that other tools read: `known` entries, a constraints file, and a warning at import."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import yaml
from packaging.specifiers import SpecifierSet

from compatgrid.base.text import escape_commands, printable, visible
from compatgrid.matrix.selectors import matches
from compatgrid.model.axes import family, is_package, is_version
from compatgrid.model.record import Record
from compatgrid.results.causes import new_name
from compatgrid.rules.bit_table import INSTALLED
from compatgrid.rules.findings import Finding
from compatgrid.rules.shortest import Rule, selector_of
from compatgrid.rules.spelling import Clause, short

Where = dict[str, list[str]]

# It reads the names of metadata folders: importing torch to learn its version would take seconds.
_WARNING_START = r"""def _warn_of_known_issues():
    import glob, os, re, sys, warnings

    found = {"python": "%d.%d.%d" % sys.version_info[:3]}
    for folder in sys.path:
        for path in glob.glob(os.path.join(glob.escape(str(folder)), "*-info")):
            for name, version in re.findall(r"^(.+?)-(\d[^-]*).*\.(?:dist|egg)-info$", os.path.basename(path)):
                found.setdefault(re.sub(r"^cupy-.*", "cupy", re.sub(r"[-_.]+", "-", name.lower())), version)

    def key(version, whole):
        numbers, stage, count = re.match(r"(\d+(?:\.\d+)*)\.?([a-z]*)(\d*)", version).groups()
        stage = {"dev": 0, "a": 1, "b": 2, "rc": 3, "post": 5}.get(stage, 4)
        return ([int(n) for n in numbers.split(".")] + [0] * 6)[:6] + ([stage, int(count or 0)] if whole else [])

    def has(name, sign, bound):
        whole = re.search("[a-z]", bound)
        ours, theirs = key(found.get(name, bound), whole), key(bound, whole)
        return name in found and ("<" if ours < theirs else ">" if ours > theirs else "=") in sign
"""
_WARNING_END = "\n\n_warn_of_known_issues()\n"


def _comment(text: str) -> str:
    """One line of YAML, Python or a requirements file, whatever the text. pip would continue after a backslash."""
    return printable(f"# {' '.join(visible(text).split())}").rstrip("\\ ")


class _LogSafeDumper(yaml.SafeDumper):
    """Text that a CI log might obey goes in double quotes, which keep it on one line and allow escapes."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        risky = "##" in data or "::" in data or not data.isprintable()
        return self.represent_scalar("tag:yaml.org,2002:str", data, style='"' if risky else None)


_LogSafeDumper.add_representer(str, _LogSafeDumper.represent_str)


def known_section(findings: Sequence[Finding], taken: Iterable[str]) -> str:
    """Writes the findings as YAML. A `where` cannot say `or` across packages, so such a rule makes several entries."""
    entries: dict[str, object] = {}
    names = {*taken, *(finding.name for finding in findings)}
    for finding in findings:
        for where in _wheres(finding):
            name = finding.name
            if name in entries:
                name = new_name(name, names)
            entries[name] = _known_entry(finding, where)
    text = yaml.dump(
        {"known": entries}, None, _LogSafeDumper, sort_keys=False, default_flow_style=None, width=sys.maxsize
    )
    return escape_commands(text)


def _wheres(finding: Finding) -> list[Where]:
    """Returns the selectors of the finding's rule. With no rule, its entry keeps the `where` that it has."""
    fit = finding.fit or finding.among_failures
    if fit:
        return where_of(fit.rule)
    return [{condition.name: list(condition.alternatives) for condition in finding.cause.entry.where}]


def _known_entry(finding: Finding, where: Where) -> dict[str, object]:
    entry = finding.cause.entry
    error = entry.error
    if error and entry.match and not error.isidentifier():
        error = None
    fields = {
        "error": error,
        "match": entry.match,
        "test": entry.test,
        "where": {name: _as_read(texts) for name, texts in where.items()},
        "scenarios": [finding.scenario],
        "link": entry.link,
        "workaround": entry.workaround,
    }
    return {key: value for key, value in fields.items() if value}


def where_of(rule: Rule) -> list[Where]:
    """A selector for each term. Terms that differ in one package alone share one, which lists the alternatives."""
    merged: list[Where] = []
    for term in rule.terms:
        # Where a clause has several tests, the first is the nearest that a `where` can come.
        where = {clause.name: list(clause.conditions[0].alternatives) for clause in term}
        for other in merged:
            differing = [name for name in where if where[name] != other.get(name)]
            if other.keys() == where.keys() and len(differing) == 1:
                other[differing[0]] += where[differing[0]]
                break
        else:
            merged.append(where)
    return merged


def _as_read(texts: list[str]) -> str | list[str]:
    texts = [f"=={text}" if text.startswith("=") else text for text in texts]  # reading drops a leading ==
    return texts[0] if len(texts) == 1 else texts


@dataclass(frozen=True)
class _Constraint:
    name: str
    specifier: str
    python: Clause | None

    def allows(self, record: Record) -> bool:
        if self.python and not matches(self.python.conditions, record.versions):
            return True
        versions = (v for name, v in record.installed.items() if family(name) == self.name and is_version(v))
        return all(SpecifierSet(self.specifier).contains(version, prereleases=True) for version in versions)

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
            lines += [_comment(f"{finding.title} has no rule: {finding.no_rule}"), ""]
            continue
        lines.append(_comment(f"{finding.title} fails where {finding.rule}"))
        cells = finding.failing + finding.passing
        for term in finding.rule.terms:
            candidates = _avoiding(term)
            usable = [constraint for constraint in candidates if _leaves_a_pass(constraint, allowed.values())]
            if not usable:
                text = " and ".join(map(str, selector_of(term)))
                lines.append(
                    _comment(f"No constraint avoids {text} without ruling out every passing cell of some scenario.")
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
            yield _comment(f"{label}: {line}")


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


def warning_lines(findings: Sequence[Finding]) -> str:
    """Lines to paste into a package's `__init__.py`. They need Python 3.6 and nothing else."""
    text = _WARNING_START
    for finding in findings:
        text += "\n"
        for line in _warning_for(finding):
            text += f"    {line}".rstrip() + "\n"
    return text + _WARNING_END


def _warning_for(finding: Finding) -> Iterator[str]:
    if not finding.rule:
        yield _comment(f"{finding.title} has no rule: {finding.no_rule}")
        return
    tests = [" and ".join(found) for found in map(_import_tests, finding.rule.terms) if found]
    if not tests:
        yield _comment(
            f"{finding.title} fails where {finding.rule}, which cannot be detected from the installed versions"
        )
        return
    entry = finding.cause.entry
    failure = ": ".join(filter(None, (entry.test, entry.error, entry.match)))
    parts = (
        f"{finding.scenario} fails where {finding.rule} ({failure}).",
        entry.workaround,
        entry.link,
    )
    message = " ".join(filter(None, parts))
    if len(tests) > 1:
        tests = [f"({test})" for test in tests]
    yield f"if {' or '.join(tests)}:"
    yield f"    warnings.warn({escape_commands(ascii(message))}, RuntimeWarning, stacklevel=2)"


def _import_tests(term: Sequence[Clause]) -> list[str]:
    """Writes a term's tests as Python expressions.

    The device, `env.` axes and a package's source are unknown at import, so only the message names them.
    """
    tests = []
    for clause in term:
        if not (is_package(clause.name) or clause.name == "python"):
            continue
        for sign, version in clause.bounds:
            tests.append(f'has("{clause.name}", "{sign}", "{version}")')
        for word in clause.words:
            if test := _import_test_of_word(clause.name, word):
                tests.append(test)
    return tests


def _import_test_of_word(name: str, word: str) -> str | None:
    if word == "none":
        return f'"{name}" not in found'
    if word == INSTALLED:
        return f'"{name}" in found'
    if name == "python" and word.endswith("t"):  # free-threaded
        sign = "!=" if word.startswith("!=") else "=="
        return f'"%d.%d" % sys.version_info[:2] + getattr(sys, "abiflags", "") {sign} "{word.lstrip("!=")}"'
    if is_version(word):
        return f'found.get("{name}") == "{word}"'
    return None
