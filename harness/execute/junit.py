"""Reads the JUnit file that a command wrote."""

import re
from dataclasses import dataclass
from xml.etree import ElementTree

from harness.model.record import Failure

# `ValueError: text`, or `pkg.errors.Oops`, at the start of a message or on one of pytest's `E` lines.
RAISED = re.compile(r"(?:[\w<>]+\.)*([A-Z_]\w*)(?::\s?(.*))?", re.DOTALL)
MOST_MESSAGE = 1000


@dataclass(frozen=True, kw_only=True)
class Suite:
    tests: int
    skipped: int
    failures: tuple[Failure, ...]


def read_junit(text: str) -> Suite | None:
    """None for a file that is cut short or is no XML."""
    try:
        cases = list(ElementTree.fromstring(text).iter("testcase"))
    except ElementTree.ParseError:
        return None
    failures = tuple(_failure(case, item) for case in cases for item in case if item.tag in ("failure", "error"))
    return Suite(tests=len(cases), skipped=sum(case.find("skipped") is not None for case in cases), failures=failures)


def _failure(case: ElementTree.Element, item: ElementTree.Element) -> Failure:
    test = "::".join(filter(None, (case.get("classname"), case.get("name"))))
    message, kind = item.get("message") or (item.text or "").strip(), (item.get("type") or "").rpartition(".")[2]
    collecting = message == "collection failure"
    if collecting:
        raised = re.findall(r"^E {1,3}([\w.]+: .*(?:\nE .*)*)", item.text or "", re.MULTILINE)
        message = re.sub(r"^E +", "", raised[-1], flags=re.MULTILINE) if raised else (item.text or message).strip()
    elif wrapped := re.fullmatch(r'failed on \w+ with "(.*)"', message, re.DOTALL):
        message = wrapped[1]
    if (found := RAISED.fullmatch(message)) and kind in ("", found[1]):
        kind, message = found[1], found[2] or ""
    kind = kind or ("AssertionError" if message.startswith("assert") else "Failure")
    return Failure(type=kind, message=message[:MOST_MESSAGE], phase="import" if collecting else "run", test=test)
