"""Finds the known issue in a traceback. Its text alone does not identify a bug, so the versions are compared too."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from compatgrid.base.text import visible
from compatgrid.commands.check.compare import unknown_conditions, with_gaps
from compatgrid.commands.check.environment import Environment
from compatgrid.matrix.blocks import Known
from compatgrid.matrix.selectors import Selector
from compatgrid.model.axes import is_package
from compatgrid.model.test_ids import dotted_name, matches_test
from compatgrid.rules.findings import Finding
from compatgrid.rules.shortest import Rule

MOST_EXCEPTIONS = 2000  # of a long log, the last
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
    kinds = (found["type"] for found in _RAISED.finditer(visible(text)))
    return "Traceback (most recent call last)" in text or any(map(_CLASS.search, kinds))


def without_frames(text: str) -> str:
    """A frame's line of source, such as `return 1.0`, can look like a package and its version."""
    return re.sub(r'(?m)^[ \t>]{0,20}File ".*\n[ \t>]{4}.*', "", text)


def python_in(text: str) -> str | None:
    """The minor version that the paths of its frames agree on."""
    found = set(re.findall(r"(?i)[/\\]python(3)\.?(\d\d?)[/\\]", text))
    return ".".join(found.pop()) if len(found) == 1 else None


def match_traceback(
    text: str, entries: Sequence[Known], findings: Sequence[Finding], environment: Environment
) -> list[TracebackMatch]:
    """Those whose versions match come first. Failures that no entry names yet are looked for too."""
    raised, whole, is_bare = list(_raised(text)), _flat(visible(text)), not has_traceback(text)
    found = []
    unnamed = (f.cause.entry for f in findings if f.cause.entry.error not in _CRASH)  # "exit code 1" is in any log
    for entry in dict.fromkeys([*entries, *unnamed]):
        match = _flat(entry.match)
        if entry.test and not match:  # its class alone, or nothing at all, would fit any traceback
            fits = _names_test(text, entry.test) and (entry.error or "") in whole
        else:
            fits = any(entry.error in (None, kind) and match in message for kind, message in raised) or bool(
                match and match in whole and (entry.error in (None, *_CRASH) or is_bare)
            )
        if fits:
            found.append(_match_versions(entry, [f for f in findings if f.cause.entry == entry], environment))
    return sorted(found, key=lambda one: (True, None, False).index(one.versions_match))


def _names_test(text: str, glob: str) -> bool:
    return any(matches_test(dotted_name(glob), dotted_name(test)) for test in _TEST_ID.findall(visible(text)))


def _raised(text: str) -> Iterator[tuple[str, str]]:
    text = visible(text)
    for found in deque(_RAISED.finditer(text), maxlen=MOST_EXCEPTIONS):
        yield found["type"], _flat(_NEXT.split(text[found.end() : found.end() + 4000])[0])


def _flat(text: str) -> str:
    """Joins the lines, since pasting may have wrapped them."""
    return " ".join(text.split())


def _match_versions(entry: Known, findings: Sequence[Finding], environment: Environment) -> TracebackMatch:
    """Compares the versions with the issue's rule. The device is ignored, since the traceback shows that it ran."""
    fits = [fit for finding in findings if (fit := finding.narrowest)]
    rules = [selector for fit in fits for rule in fit.best_rules for selector in with_gaps(rule)]
    selectors = [(*entry.where, *selector) for selector in rules or [()]]
    rule = fits[0].rule if fits else None
    where = str(rule) if rule else " and ".join(f"({c})" if c.alternatives[1:] else str(c) for c in entry.where)
    match, detail = _compare(selectors, environment)
    why = f"it occurs where {where}{detail}" if where else "no rule says which versions it affects"
    return TracebackMatch(entry=entry, rule=rule, versions_match=match, why=why)


def _compare(selectors: Sequence[Selector], environment: Environment) -> tuple[bool | None, str]:
    names = [name for name in dict.fromkeys(c.name for selector in selectors for c in selector) if _is_listed(name)]
    left_open = unknown_conditions(selectors, environment, ["device"])
    if left_open is not None:
        if unknown := [condition.name for condition in left_open if condition.name in names]:
            return None, f", and the package list gives no version for {', '.join(unknown)}"
        return bool(names) or None, ""
    packages = set(filter(is_package, names))
    if packages and not packages & environment.versions.keys():
        return None, ", and this environment has none of those packages"
    have = (f"{name} {environment.versions[name]}" if name in environment.versions else f"no {name}" for name in names)
    return False, f", and this environment has {', '.join(have)}"


def _is_listed(name: str) -> bool:
    return is_package(name) or name == "python"
