"""Compares a command's output with its golden file. Added JSON fields are allowed, and nothing else is."""

import difflib
import json

# The keys of these objects are data, such as names of packages, so a further key is a change and not a new field.
# The same holds for an object that was empty.
KEYED_BY_DATA = {"axes", "cells", "declared", "floors", "installed", "test_outcomes", "where"}


def json_differences(expected, actual, path=""):
    """One sentence for each field that has gone or changed."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return _object_differences(expected, actual, path)
    if isinstance(expected, list) and isinstance(actual, list):
        return _list_differences(expected, actual, path)
    if expected == actual and isinstance(expected, bool) == isinstance(actual, bool):  # in Python, True == 1
        return []
    return [f"{path} was {json.dumps(expected)}, and is now {json.dumps(actual)}"]


def _object_differences(expected, actual, path):
    found = []
    for name, value in expected.items():
        if name in actual:
            found += json_differences(value, actual[name], f"{path}.{name}")
        else:
            found.append(f"{path}.{name} is gone")
    if not expected or path.rpartition(".")[2] in KEYED_BY_DATA:
        found += [f"{path} has the further key {name}" for name in actual if name not in expected]
    return found


def _list_differences(expected, actual, path):
    if len(expected) != len(actual):
        return [f"{path} had {len(expected)} items, and now has {len(actual)}"]
    found = []
    for position, value in enumerate(expected):
        found += json_differences(value, actual[position], f"{path}[{position}]")
    return found


def text_differences(expected, actual):
    if expected == actual:
        return []
    lines = difflib.unified_diff(expected.split("\n"), actual.split("\n"), "golden", "now", lineterm="", n=1)
    return ["the text has changed:\n" + "\n".join(lines)]
