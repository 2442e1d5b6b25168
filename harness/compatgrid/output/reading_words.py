"""Says what was read from a text, and what was not."""

from collections.abc import Collection

from compatgrid.base.text import first_few, plural, shorten, without_credentials
from compatgrid.project.pasted.reading import Reading

MOST_PACKAGES = 12
MOST_UNUSED_LINES = 3


def describe_reading(reading: Reading, first: Collection[str] = ()) -> list[str]:
    """Returns a few sentences. In a long list of packages, those in `first` are the ones that are named."""
    sentences = [describe_versions(reading, first), *describe_doubts(reading)]
    for line in reading.unused[:MOST_UNUSED_LINES]:
        sentences.append(f"Not used: line {line.number}, {shown_line(line.text)}")
    if len(reading.unused) > MOST_UNUSED_LINES:
        sentences.append(f"Not used: {plural(len(reading.unused) - MOST_UNUSED_LINES, 'more line')} like these.")
    return sentences


def stated_versions(reading: Reading, first: Collection[str] = ()) -> list[str]:
    """Lists what the writer has: `Python 3.12`, `numpy 2.0.0`, `no numba`."""
    names = sorted(reading.installed, key=lambda name: (name not in first, name))
    if reading.python:
        names.insert(0, "python")
    parts = [_with_version(reading, name) for name in names if name not in reading.only_mentioned]
    return parts + [f"no {name}" for name in sorted(reading.absent)]


def mentioned_versions(reading: Reading) -> list[str]:
    """Lists the versions that the text names, and that its writer may not have."""
    return [_with_version(reading, name) for name in sorted(reading.only_mentioned)]


def _with_version(reading: Reading, name: str) -> str:
    if name == "python":
        return f"Python {reading.python}"
    version = reading.versions.get(name) or reading.labels.get(name, "with no version")
    return f"{name} {version}"


def describe_versions(reading: Reading, first: Collection[str] = ()) -> str:
    """Says which versions were read, and whether they are all that is installed."""
    parts = stated_versions(reading, first)
    if not parts:
        return "Read no version that is surely installed." if reading.only_mentioned else "Read no versions."
    if reading.complete:
        return f"Read a complete list: {first_few(parts, MOST_PACKAGES)}."
    return f"Read {first_few(parts, MOST_PACKAGES)}. Other packages are unknown."


def describe_doubts(reading: Reading) -> list[str]:
    """Says where the text disagrees with itself, and which versions it only mentions or names as working."""
    sentences = []
    mentioned = mentioned_versions(reading)
    if mentioned:
        sentences.append(f"Mentioned, but perhaps not installed: {first_few(mentioned, MOST_PACKAGES)}.")
    if reading.disagreements:
        listed = [f"{name} ({', '.join(versions)})" for name, versions in reading.disagreements.items()]
        sentences.append(f"The text gives several versions of {first_few(listed, MOST_PACKAGES)}.")
    if reading.cures:
        listed = [f"{name} {' or '.join(versions)}" for name, versions in reading.cures.items()]
        sentences.append(f"Named as working, and so left out: {first_few(listed, MOST_PACKAGES)}.")
    return sentences


def shown_line(text: str) -> str:
    """Returns a line of someone's text as it may be repeated."""
    return shorten(" ".join(without_credentials(text).split()), 100)
