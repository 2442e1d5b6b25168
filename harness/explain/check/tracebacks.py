"""Finds the known issue in a traceback. Its text alone does not identify a bug, so the versions are weighed too."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.explain.check.compare import provided
from harness.explain.check.environment import Environment
from harness.explain.findings import Finding
from harness.explain.rules import Rule
from harness.matrix.model import Known
from harness.matrix.selectors import Selector
from harness.matrix.values import is_distribution
from harness.text import visible

# As Python, pytest and IPython print it, perhaps quoted in a reply or stamped by a CI log.
_RAISED = re.compile(
    r"^[ \t>|]{0,20}(?:E {1,8}|\d{4}-\S{1,40} )?(?:\w{1,80}\.){0,10}(?P<type>[A-Z]\w{0,80})(?::[ \t]|:?$)", re.MULTILINE
)
_CLASS = re.compile(r"Error|Exception|Warning|Exit|Interrupt")
_CRASH = ("Exit", "Signal", "Timeout", "OutOfMemory", "BuildFailed")  # no traceback names these


@dataclass(frozen=True, kw_only=True)
class Sighting:
    entry: Known
    rule: Rule | None
    versions_match: bool | None  # None where the environment cannot tell
    why: str


def has_traceback(text: str) -> bool:
    return "Traceback (most recent call last)" in text or any(_CLASS.search(kind) for kind, _ in _raised(text))


def python_in(text: str) -> str | None:
    """The minor version that the paths of its frames agree on."""
    found = set(re.findall(r"(?i)[/\\]python(3)\.?(\d\d?)[/\\]", text))
    return ".".join(found.pop()) if len(found) == 1 else None


def sightings(
    text: str, entries: Sequence[Known], findings: Sequence[Finding], environment: Environment
) -> list[Sighting]:
    """Those whose versions match come first. Failures that no entry names yet are looked for too."""
    raised, whole = list(_raised(text)), _flat(visible(text))
    found = []
    for entry in dict.fromkeys([*entries, *(finding.cause.entry for finding in findings)]):
        match = _flat(entry.match)
        if any(entry.error in (None, kind) and match in message for kind, message in raised) or (
            match and match in whole and (entry.error in (None, *_CRASH) or not has_traceback(text))
        ):
            found.append(_weigh(entry, [f for f in findings if f.cause.entry == entry], environment))
    return sorted(found, key=lambda sighting: (True, None, False).index(sighting.versions_match))


def _raised(text: str) -> Iterator[tuple[str, str]]:
    text = visible(text)
    for found in _RAISED.finditer(text):
        message = re.split(
            r"\n\s*(?:Traceback \(|During handling|The above exception)", text[found.end() : found.end() + 4000]
        )[0]
        yield found["type"], _flat(message)


def _flat(text: str) -> str:
    """Pasting wraps lines."""
    return " ".join(text.split())


def _weigh(entry: Known, findings: Sequence[Finding], environment: Environment) -> Sighting:
    """The traceback shows that the code ran, wherever that was, so the device is not held against it."""
    fits = [fit for finding in findings if (fit := finding.sharpest)]
    rules = [selector for fit in fits for rule in (fit.rule, *fit.peers) for selector in rule.selectors]
    selectors: list[Selector] = [(*entry.where, *selector) for selector in rules or [()]]
    rule = fits[0].rule if fits else None
    where = str(rule) if rule else " and ".join(f"({c})" if c.alternatives[1:] else str(c) for c in entry.where)
    names = dict.fromkeys(
        c.name for selector in selectors for c in selector if is_distribution(c.name) or c.name == "python"
    )
    have = ", ".join(f"{name} {environment.versions[name]}" for name in names if name in environment.versions)
    left_open = provided(selectors, environment, ["device"])
    if not names:
        verdict, why = None, "no rule says which versions it strikes"
    elif (
        left_open is None
        and any(map(is_distribution, names))
        and not any(is_distribution(n) and n in environment.versions for n in names)
    ):
        verdict, why = None, f"it strikes where {where}, and this environment has none of those packages"
    elif left_open is None:
        absent = "".join(f", no {name}" for name in names if is_distribution(name) and name not in environment.versions)
        verdict, why = False, f"it strikes where {where}, and this environment has {have}{absent}"
    elif unknown := [c.name for c in left_open if c.name in names]:
        verdict, why = None, f"it strikes where {where}, and the listing gives no version for {', '.join(unknown)}"
    else:
        verdict, why = True, f"it strikes where {where}"
    return Sighting(entry=entry, rule=rule, versions_match=verdict, why=why)
