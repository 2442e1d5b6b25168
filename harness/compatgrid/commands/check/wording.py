"""Phrases that the summary, the reply and the JSON of `check` share."""

import shlex
from collections.abc import Sequence

from compatgrid.commands.check.error_matches import ErrorMatch
from compatgrid.commands.check.result import CheckResult
from compatgrid.model.axes import WRITER
from compatgrid.project.pasted.reader import source_name
from compatgrid.results.causes import first_line


def describe_versions_of(match: ErrorMatch) -> str:
    """Says where the error occurs, and what the environment has of those packages."""
    unbuilt = match.signature.unbuilt
    if unbuilt:
        return f"cell {unbuilt.id} had it: {first_line(unbuilt.reason or '')}"
    if not match.occurs_where:
        return "no rule says which versions it affects"
    text = f"it occurs where {match.occurs_where}"
    if match.stated:
        text += f", and this environment has {', '.join(match.stated)}"
    return text


def describe_other_place(match: ErrorMatch) -> str:
    """Says how the place of the error in the text differs from that of the recorded one."""
    recorded = sorted({place.packages for place in match.signature.places})[0]
    frame = match.occurrence.raised_in
    pasted = (frame.package or frame.path.rpartition("/")[2]) if frame else "another place"
    if pasted == recorded[-1]:
        return f"the recorded error comes through {listed(recorded[:-1])}, and this one does not"
    return f"the recorded error is raised in {recorded[-1]}, and this one in {pasted}"


def listed(names: Sequence[str]) -> str:
    """`numpy, torch and Python`"""
    words = list(map(_as_asked_for, names))
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} and {words[-1]}"


def _as_asked_for(name: str) -> str:
    if name.startswith(WRITER):
        return f"the {name.removeprefix(WRITER)} that wrote the data"
    return "Python" if name == "python" else name


def fix_command(outcome: CheckResult) -> str | None:
    """Returns the command that searches for a cure, if a scenario that could prove one is affected and at hand."""
    if not outcome.answer.is_bad:
        return None
    source = outcome.environment.source
    if source == source_name("-"):
        source = "-"
    affected = [trial.scenario for trial in outcome.trials if trial.answer.is_bad]
    affected += [verdict.scenario for verdict in outcome.verdicts if verdict.answer.is_bad]
    for scenario in affected:
        if scenario in outcome.runnable:
            return shlex.join(["compatgrid", "fix", outcome.runnable[scenario], "--from", source])
    return None
