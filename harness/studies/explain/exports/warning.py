"""Findings as lines to paste into a package's `__init__.py`. They need Python 3.6 and nothing else."""

from collections.abc import Iterator, Sequence

from harness.model.axes import is_package, is_version
from harness.studies.explain.exports import comment
from harness.studies.explain.findings import Finding
from harness.studies.explain.spelling import Clause
from harness.studies.explain.table import INSTALLED
from harness.text import escape_commands

# It reads the names of metadata folders: importing torch to learn its version would take seconds.
_OPENING = r"""def _warn_of_known_issues():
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
_CLOSING = "\n\n_warn_of_known_issues()\n"


def warning_lines(findings: Sequence[Finding]) -> str:
    checks = [line for finding in findings for line in ("", *_check(finding))]
    return _OPENING + "".join(f"    {line}".rstrip() + "\n" for line in checks) + _CLOSING


def _check(finding: Finding) -> Iterator[str]:
    if not finding.rule:
        yield comment(f"{finding.title} has no rule: {finding.no_rule}")
        return
    tests = [" and ".join(found) for term in finding.rule.terms if (found := _tests(term))]
    if not tests:
        yield comment(f"{finding.title} fails where {finding.rule}, which no installed version shows")
        return
    entry = finding.cause.entry
    parts = (
        f"{finding.scenario} fails where {finding.rule} ({': '.join(filter(None, (entry.error, entry.match)))}).",
        entry.workaround,
        entry.link,
    )
    yield f"if {' or '.join(f'({test})' if len(tests) > 1 else test for test in tests)}:"
    yield f"    warnings.warn({escape_commands(ascii(' '.join(filter(None, parts))))}, RuntimeWarning, stacklevel=2)"


def _tests(term: Sequence[Clause]) -> list[str]:
    """The device, a scenario's switches and a package's source are unknown at import, so the message names them."""
    tests = []
    for clause in (clause for clause in term if is_package(clause.name) or clause.name == "python"):
        for bound in filter(None, (clause.lower, clause.upper)):
            version = bound.lstrip("<>=")
            tests.append(f'has("{clause.name}", "{bound.removesuffix(version)}", "{version}")')
        for word in clause.words:
            if word in ("none", INSTALLED):
                tests.append(f'"{clause.name}" {"not in" if word == "none" else "in"} found')
            elif is_version(word):
                tests.append(f'found.get("{clause.name}") == "{word}"')
    return tests
