"""Finds the known issue in a traceback. Its text alone does not identify a bug, so the versions are compared too."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from compatgrid.base.text import visible
from compatgrid.commands.check.conditions import evaluate, with_gaps
from compatgrid.commands.check.environment import Environment
from compatgrid.matrix.blocks import Known
from compatgrid.matrix.selectors import Selector
from compatgrid.model.axes import is_package
from compatgrid.model.test_ids import dotted_name, matches_test
from compatgrid.rules.findings import Finding
from compatgrid.rules.shortest import Rule

MOST_EXCEPTIONS = 2000  # of a long log, the last
LONGEST_MESSAGE = 4000
# As Python, pytest and IPython print it, perhaps quoted in a reply or stamped by a CI log.
_RAISED = re.compile(
    r"^[ \t>|]{0,20}(?:E {1,8}|\d{4}-\S{1,40} )?(?:\w{1,80}\.){0,10}(?P<type>[A-Z]\w{0,80})(?::[ \t]|:?$)", re.MULTILINE
)
_NEXT = re.compile(r"Traceback \(most recent|During handling of the above|The above exception was")
_CLASS = re.compile(r"Error|Exception|Warning|Exit|Interrupt")
_TEST_ID = re.compile(r"(?<!\S)[\w./-]+(?:::\w+)+(?:\[.*?\](?=[\s:]|$))?")
_CRASH = ("Exit", "Signal", "Timeout", "OutOfMemory", "BuildFailed")  # no traceback names these


@dataclass(frozen=True, kw_only=True)
class TracebackMatch:
    entry: Known
    rule: Rule | None
    versions_match: bool | None  # None where the environment cannot tell
    why: str


def has_traceback(text: str) -> bool:
    """Whether the text has a traceback's heading, or a line that names an exception."""
    if "Traceback (most recent call last)" in text:
        return True
    return any(_CLASS.search(found["type"]) for found in _RAISED.finditer(visible(text)))


def without_frames(text: str) -> str:
    """Removes a traceback's frames. Their source, such as `return 1.0`, can look like a package and its version."""
    return re.sub(r'(?m)^[ \t>]{0,20}File ".*\n[ \t>]{4}.*', "", text)


def python_in(text: str) -> str | None:
    """The minor version that the paths of its frames agree on."""
    found = set(re.findall(r"(?i)[/\\]python(3)\.?(\d\d?)[/\\]", text))
    return ".".join(found.pop()) if len(found) == 1 else None


def match_traceback(
    text: str, entries: Sequence[Known], findings: Sequence[Finding], environment: Environment
) -> list[TracebackMatch]:
    """Finds the issues whose error is in the text. Those whose versions match come first.

    Failures that no entry names yet are looked for too.
    """
    pasted = _PastedText(text)
    candidates = list(entries)
    for finding in findings:
        if finding.cause.entry.error not in _CRASH:  # "exit code 1" is in any log
            candidates.append(finding.cause.entry)
    matches = []
    for entry in dict.fromkeys(candidates):
        if pasted.shows(entry):
            its_findings = [finding for finding in findings if finding.cause.entry == entry]
            matches.append(_match_versions(entry, its_findings, environment))
    best_first = [True, None, False]
    return sorted(matches, key=lambda match: best_first.index(match.versions_match))


class _PastedText:
    """A text in which the errors of known issues are looked for."""

    def __init__(self, text: str) -> None:
        self._text = visible(text)
        self._in_one_line = _flat(self._text)
        self._exceptions = list(_exceptions_in(self._text))
        self._has_traceback = has_traceback(text)

    def shows(self, entry: Known) -> bool:
        message = _flat(entry.match)
        if entry.test and not message:  # its class alone, or nothing at all, would fit any traceback
            return self._names_test(entry.test) and (entry.error or "") in self._in_one_line
        for raised_type, raised_message in self._exceptions:
            if entry.error in (None, raised_type) and message in raised_message:
                return True
        # The message alone will do where there is no class of exception to compare.
        if entry.error is None or entry.error in _CRASH or not self._has_traceback:
            return bool(message) and message in self._in_one_line
        return False

    def _names_test(self, glob: str) -> bool:
        return any(matches_test(dotted_name(glob), dotted_name(test)) for test in _TEST_ID.findall(self._text))


def _exceptions_in(text: str) -> Iterator[tuple[str, str]]:
    """Yields the class and the message of each exception. A message ends where the next traceback starts."""
    for found in deque(_RAISED.finditer(text), maxlen=MOST_EXCEPTIONS):
        following = text[found.end() : found.end() + LONGEST_MESSAGE]
        message = _NEXT.split(following)[0]
        yield found["type"], _flat(message)


def _flat(text: str) -> str:
    """Joins the lines, since pasting may have wrapped them."""
    return " ".join(text.split())


def _match_versions(entry: Known, findings: Sequence[Finding], environment: Environment) -> TracebackMatch:
    """Compares the versions with the issue's rule. The device is ignored, since the traceback shows that it ran."""
    fits = [finding.narrowest for finding in findings if finding.narrowest]
    selectors: list[Selector] = []
    for fit in fits:
        for best_rule in fit.best_rules:
            selectors.extend((*entry.where, *selector) for selector in with_gaps(best_rule))
    versions_match, detail = _compare(selectors or [entry.where], environment)

    rule = fits[0].rule if fits else None
    if rule:
        why = f"it occurs where {rule}{detail}"
    elif entry.where:
        why = f"it occurs where {_in_words(entry.where)}{detail}"
    else:
        why = "no rule says which versions it affects"
    return TracebackMatch(entry=entry, rule=rule, versions_match=versions_match, why=why)


def _in_words(selector: Selector) -> str:
    parts = []
    for condition in selector:
        has_alternatives = len(condition.alternatives) > 1
        parts.append(f"({condition})" if has_alternatives else str(condition))
    return " and ".join(parts)


def _compare(selectors: Sequence[Selector], environment: Environment) -> tuple[bool | None, str]:
    """Returns whether the versions match, or None if that cannot be told, and the end of a sentence that says why."""
    names = _listed_names(selectors)
    evaluation = evaluate(selectors, environment, ignore_device=True)
    if evaluation.is_possible:
        unknown = [condition.name for condition in evaluation.unsettled if condition.name in names]
        if unknown:
            return None, f", and the package list gives no version for {', '.join(unknown)}"
        if not names:  # there were no versions to compare
            return None, ""
        return True, ""
    packages = set(filter(is_package, names))
    if packages and packages.isdisjoint(environment.versions):
        return None, ", and this environment has none of those packages"
    have = []
    for name in names:
        if name in environment.versions:
            have.append(f"{name} {environment.versions[name]}")
        else:
            have.append(f"no {name}")
    return False, f", and this environment has {', '.join(have)}"


def _listed_names(selectors: Sequence[Selector]) -> list[str]:
    """Returns what the selectors name that a list of packages can show: packages, and Python."""
    names = dict.fromkeys(condition.name for condition in chain.from_iterable(selectors))
    return [name for name in names if is_package(name) or name == "python"]
