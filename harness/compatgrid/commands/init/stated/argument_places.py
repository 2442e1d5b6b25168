"""Finds where a tool puts the user's own arguments, by comparing a run that was given one with a run that was not."""

from collections.abc import Sequence
from dataclasses import replace

from compatgrid.commands.init.stated.program_calls import Call
from compatgrid.model.arguments import place_for_arguments

MARKER = "compatgrid-arguments"  # the argument that is given


def with_place(plain: Sequence[str], marked: Sequence[str]) -> list[str]:
    """Returns the plain command, with `{args:...}` around the words that the marker replaced."""
    if marked.count(MARKER) != 1:
        return list(plain)
    position = marked.index(MARKER)
    before = list(marked[:position])
    after = list(marked[position + 1 :])
    default = list(plain[position : len(plain) - len(after)])
    if [*before, *default, *after] != list(plain) or not (default or after):
        return list(plain)
    return [*before, place_for_arguments(default), *after]


def with_places(plain: Sequence[Call], marked: Sequence[Call]) -> list[Call]:
    """Does the same for each run of tests among these calls."""
    marked_tests = [call for call in marked if call.runs_tests]
    calls = []
    for call in plain:
        if call.runs_tests and marked_tests:
            call = replace(call, words=with_place(call.words, marked_tests.pop(0).words))
        calls.append(call)
    return calls
