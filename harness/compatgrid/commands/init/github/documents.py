"""Loads a workflow's file, and expands a job's matrix as GitHub does."""

import re
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from compatgrid.commands.init.github.expressions import as_text
from compatgrid.project.file_contents import read_text

PLAIN_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
MOST_COMBINATIONS = 10_000  # GitHub runs 256, but counts them after `exclude`


def load_document(path: Path) -> dict[str, Any]:
    """Returns a workflow or an action. `on` stays a word, and `3.10` a text. Raises ValueError."""
    # GitHub takes a tab within a line for a space, and PyYAML does not.
    text = re.sub(r"(?<=\S)[ \t]*\t", " ", read_text(path, path.name))
    text = re.sub(r"^[ \t]+$", "", text.replace("\r\n", "\n"), flags=re.MULTILINE)
    try:
        document = _value(yaml.compose(text, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(" ".join(str(error).split())) from None
    return table(document)


def _value(node: yaml.Node | None) -> Any:
    if isinstance(node, yaml.MappingNode):
        return {as_text(key.value): _value(value) for key, value in node.value if isinstance(key, yaml.ScalarNode)}
    if isinstance(node, yaml.SequenceNode):
        return [_value(item) for item in node.value]
    if not isinstance(node, yaml.ScalarNode):
        return None
    if node.style:
        return node.value
    if re.fullmatch(r"0|[1-9]\d{0,9}", node.value):
        return int(node.value)
    return PLAIN_WORDS.get(node.value.lower(), node.value)


def table(value: Any) -> dict[str, Any]:
    """Returns the value if it is a mapping, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}


def tables(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def combinations(matrix: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Returns the values of each job that a `strategy.matrix` makes. Raises ValueError."""
    axes = {name: values for name, values in matrix.items() if name not in ("include", "exclude")}
    for name, values in matrix.items():
        if not isinstance(values, list):
            raise ValueError(f"only a real run can tell its matrix's {name}")
    original = []
    for number, values in enumerate(product(*axes.values()) if axes else ()):
        if number > MOST_COMBINATIONS:
            raise ValueError("its matrix is too large")
        combination = dict(zip(axes, values, strict=True))
        if not any(_matches(entry, combination) for entry in tables(matrix.get("exclude"))):
            original.append(combination)

    # An entry of `include` extends each original job whose axes it agrees with, or else is a job of its own.
    added = []
    for entry in tables(matrix.get("include")):
        on_axes = {name: value for name, value in entry.items() if name in axes}
        extended = [combination for combination in original if _matches(on_axes, combination)]
        for combination in extended:
            combination.update(entry)
        if not extended:
            added.append(entry)
    return original + added


def _matches(wanted: Any, value: Any) -> bool:
    if isinstance(wanted, dict):
        return all(_matches(inner, table(value).get(key)) for key, inner in wanted.items())
    return as_text(wanted) == as_text(value)
