"""Reads the JUnit file that a command wrote."""

import re
from collections.abc import Callable
from xml.etree import ElementTree

from harness.model.outcome import SuiteResults
from harness.model.record import Failure

# `ValueError: text`, or `pkg.errors.Oops`, at the start of a message or on one of pytest's `E` lines.
RAISED = re.compile(r"(?:[\w<>]+\.)*([A-Z_]\w*)(?::\s?(.*))?", re.DOTALL)
MOST_MESSAGE = 1000


def read_junit(text: str, clean: Callable[[str], str]) -> SuiteResults:
    """`clean` is applied within the markup, where a secret is escaped and a replacement could break a tag."""
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError:
        return SuiteResults(readable=False)
    for element in root.iter():
        element.text = element.text and clean(element.text)
        element.attrib = {name: clean(value) for name, value in element.attrib.items()}
    cases = list(root.iter("testcase"))
    failures = tuple(_failure(case, item) for case in cases for item in case if item.tag in ("failure", "error"))
    tests = {_id(case): "passed" if case.find("skipped") is None else "skipped" for case in cases}
    return SuiteResults(tests=tests | {str(failure.test): "failed" for failure in failures}, failures=failures)


def _id(case: ElementTree.Element) -> str:
    return "::".join(filter(None, (case.get("classname"), case.get("name"))))


def _failure(case: ElementTree.Element, item: ElementTree.Element) -> Failure:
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
    return Failure(type=kind, message=message[:MOST_MESSAGE], phase="import" if collecting else "run", test=_id(case))
