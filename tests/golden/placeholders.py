"""Replaces what differs between machines and days. A string stays a string, a number a number, and null stays null."""

import hashlib
import re
from datetime import UTC, datetime

from tests.support.scripts import PYTHON

AGE = r"just now|\d+ \w+ ago"
BULKY_FIELDS = {"lock", "log", "runtime"}
VARYING_FIELDS = {"bytes", "download_bytes", "freed_bytes", "host_kind", "runtime", "seconds", "software"}
VARYING_TEXT = [
    (r"Oldest verdict: .+ Newest: ", "Measured "),  # the wording where a run has crossed into another minute
    (r"(?m)^Runtime\n(  .+\n)+", "Runtime\n  <packages of conda-forge>\n"),
    (r"\d{8}T\d{6}Z-[0-9a-f]{6}", "<run>"),
    (r"\b[0-9a-f]{24,}\b", "<digest>"),
    (rf"\b{re.escape(PYTHON)}\.\d+", f"{PYTHON}.<patch>"),
    (r'File "[^"]+/site-packages/', 'File "<site-packages>/'),
    (r"linux-(x86_64|aarch64)", "<platform>"),
    (r"\bin \d+(\.\d+)? ?s\b", "in <seconds>"),
    (r"(?s)Because .+?unsatisfiable\.", "<uv's explanation>"),
]


def blank(name, value):
    """A value of the same type that says nothing."""
    if isinstance(value, str):
        return f"<{name}>"
    if type(value) in (int, float):
        return 0
    return value


class Placeholders:
    """For stored results, of which only the age and the folder vary."""

    def __init__(self, places):
        self.places = places  # {a path or an address: its placeholder}

    def text(self, text):
        for place in sorted(self.places, key=len, reverse=True):
            text = text.replace(place, self.places[place])
        return re.sub(AGE, "<age>", text)

    def json(self, value, name=""):
        if isinstance(value, dict):
            return {key: self.json(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.json(item, name) for item in value]
        return self.scalar(value, name)

    def scalar(self, value, name):
        if not isinstance(value, str):
            return value
        if name in BULKY_FIELDS and value:  # a digest pins them as well, in one line
            return f"<text with the digest {hashlib.sha256(value.encode()).hexdigest()[:12]}>"
        return self.text(value)


class FreshPlaceholders(Placeholders):
    """For results that the test has just measured, which also tell of the day and the host."""

    def __init__(self, places):
        super().__init__(places)
        self.first_day = today()

    def text(self, text):
        text = super().text(text)
        for day in (self.first_day, today()):  # a test may run across midnight
            text = re.sub(rf"{day}[T ]\d\d:\d\d(:[\d.]+)?Z?", "<time>", text)
            text = text.replace(day, "<today>")
        for pattern, placeholder in VARYING_TEXT:
            text = re.sub(pattern, placeholder, text)
        return text

    def scalar(self, value, name):
        if name in VARYING_FIELDS:
            return blank(name, value)
        return self.text(value) if isinstance(value, str) else value


def today():
    return datetime.now(UTC).date().isoformat()
