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
from compatgrid.rules.shortest import Rule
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
    """A `where` cannot say `or` across packages, so such a rule becomes several entries."""
    entries: dict[str, object] = {}
    names = {*taken, *(finding.name for finding in findings)}
    for finding in findings:
        entry, fit = finding.cause.entry, finding.fit or finding.among_failures
        for where in where_of(fit.rule) if fit else [{c.name: list(c.alternatives) for c in entry.where}]:
            fields = {
                "error": entry.error if entry.error and (entry.error.isidentifier() or not entry.match) else None,
                "match": entry.match,
                "test": entry.test,
                "where": {name: _as_read(texts) for name, texts in where.items()},
                "scenarios": [finding.scenario],
                "link": entry.link,
                "workaround": entry.workaround,
            }
            name = new_name(entry.name, names) if entry.name in entries else entry.name
            entries[name] = {key: value for key, value in fields.items() if value}
    text = yaml.dump(
        {"known": entries}, None, _LogSafeDumper, sort_keys=False, default_flow_style=None, width=sys.maxsize
    )
    return escape_commands(text)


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
        names = {name for record in records for name in record.installed if family(name) == self.name}
        bounds = self.python.bounds if self.python else ()
        marker = " and ".join(f'python_{"full_" * (v.count(".") > 1)}version {sign} "{v}"' for sign, v in bounds)
        return [f"{name}{self.specifier}{marker and '; '}{marker}" for name in sorted(names)]


def constraints_file(findings: Sequence[Finding]) -> str:
    """Such a file cannot say `or`, so it has one constraint for each term, and the others as comments."""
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
            ways = [way for way in _avoiding(term) if all(any(map(way.allows, c)) for c in allowed.values() if c)]
            if not ways:
                text = " and ".join(str(condition) for clause in term for condition in clause.conditions)
                lines.append(
                    _comment(f"No constraint avoids {text} without ruling out every passing cell of some scenario.")
                )
                alone = (line for way in _avoiding(term) for line in way.lines(cells))
                lines += [_comment(f"for this issue alone: {line}") for line in alone]
                continue
            allowed = {key: list(filter(ways[0].allows, left)) for key, left in allowed.items()}
            lines += [line for line in ways[0].lines(cells) if line not in lines]
            lines += [_comment(f"or: {line}") for way in ways[1:] for line in way.lines(cells)]
        lines.append("")
    return "\n".join(lines)


def _avoiding(term: Sequence[Clause]) -> Iterator[_Constraint]:
    """Upgrades first, then caps, the dependency's before its dependent's. Each stops at a version seen to pass."""
    python = next((clause for clause in term if clause.name == "python"), None)
    packages = [clause for clause in term if is_package(clause.name)]
    if python and python.words:
        return  # no marker tells a free-threaded build from the other
    yield from (_Constraint(c.name, f">={short(c.passes_above)}", python) for c in packages if c.passes_above)
    yield from (_Constraint(c.name, f"<={c.passes_below}", python) for c in reversed(packages) if c.passes_below)


def warning_lines(findings: Sequence[Finding]) -> str:
    """Lines to paste into a package's `__init__.py`. They need Python 3.6 and nothing else."""
    checks = [line for finding in findings for line in ("", *_warning_for(finding))]
    return _WARNING_START + "".join(f"    {line}".rstrip() + "\n" for line in checks) + _WARNING_END


def _warning_for(finding: Finding) -> Iterator[str]:
    if not finding.rule:
        yield _comment(f"{finding.title} has no rule: {finding.no_rule}")
        return
    tests = [" and ".join(found) for term in finding.rule.terms if (found := _import_tests(term))]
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
    yield f"if {' or '.join(f'({test})' if len(tests) > 1 else test for test in tests)}:"
    yield f"    warnings.warn({escape_commands(ascii(' '.join(filter(None, parts))))}, RuntimeWarning, stacklevel=2)"


def _import_tests(term: Sequence[Clause]) -> list[str]:
    """The device, `env.` axes and a package's source are unknown at import, so the message names them."""
    tests = []
    for clause in (clause for clause in term if is_package(clause.name) or clause.name == "python"):
        tests += [f'has("{clause.name}", "{sign}", "{version}")' for sign, version in clause.bounds]
        for word in clause.words:
            if word in ("none", INSTALLED):
                tests.append(f'"{clause.name}" {"not in" if word == "none" else "in"} found')
            elif clause.name == "python" and word.endswith("t"):
                sign = "!=" if word.startswith("!=") else "=="
                tests.append(
                    f'"%d.%d" % sys.version_info[:2] + getattr(sys, "abiflags", "") {sign} "{word.lstrip("!=")}"'
                )
            elif is_version(word):
                tests.append(f'found.get("{clause.name}") == "{word}"')
    return tests
