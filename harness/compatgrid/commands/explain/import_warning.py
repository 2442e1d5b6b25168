"""Findings as Python code that warns, at import, of an affected environment."""

from collections.abc import Iterator, Sequence

from compatgrid.base.text import escape_commands
from compatgrid.commands.explain.comments import comment
from compatgrid.model.axes import is_package, is_version
from compatgrid.rules.bit_table import INSTALLED
from compatgrid.rules.findings import Finding
from compatgrid.rules.spelling import Clause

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
        yield comment(f"{finding.title} has no rule: {finding.no_rule}")
        return
    tests = []
    for term in finding.rule.terms:
        conditions = _import_tests(term)
        if conditions:
            tests.append(" and ".join(conditions))
    if not tests:
        yield comment(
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
            test = _import_test_of_word(clause.name, word)
            if test:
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
