"""Checks a document against the shape of a matrix file, and drops what is wrong so that the rest can be checked."""

from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from compatgrid.base.errors import did_you_mean
from compatgrid.matrix.document import Document, Location
from compatgrid.matrix.sections import MatrixFile, keys_at, section_at
from compatgrid.model.settings import Service
from compatgrid.model.status import Status

NOT_MAPPINGS = ("model_type", "dict_type")
PLAIN_PROBLEMS = {  # by pydantic's name for them
    "model_type": "must be a mapping of `key: value` pairs",
    "dict_type": "must be a mapping of `key: value` pairs",
    "string_type": "must be a single value; quote text that holds [, { or a colon",
    "tuple_type": "must be a list of words, or one line of them",
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "int_parsing": "must be a whole number",
    "int_type": "must be a whole number",
    "too_short": "must not be empty",
}


def read_shape(document: Document) -> MatrixFile:
    """Reads the document as a matrix file. What is wrong is noted, and dropped from the data."""
    data = document.data
    if isinstance(data, dict):
        _check_has_scenarios(document, data)
    try:
        return MatrixFile.model_validate(data)
    except ValidationError as error:
        problems = error.errors(include_url=False)

    # Missing keys come last, since one that was misspelled is no second problem.
    for problem in sorted(problems, key=lambda problem: problem["type"] == "missing"):
        _note_and_drop(document, problem)
    has_more_to_check = isinstance(data, dict) and (data.get("scenarios") or data.get("downstream"))
    if not has_more_to_check:
        document.raise_problems()
    assert isinstance(data, dict)
    return MatrixFile.model_validate(data | {"version": "1"})


def _check_has_scenarios(document: Document, data: dict[str, object]) -> None:
    if data.get("scenarios") or "downstream" in data:
        return
    if "scenarios" in data:
        document.note(("scenarios",), "must not be empty")
    elif not get_close_matches("scenarios", list(data)):  # a misspelling is reported as an unknown key
        document.note(("scenarios",), "is missing")


def _note_and_drop(document: Document, problem: ErrorDetails) -> None:
    kind = problem["type"]
    where = tuple(part for part in problem["loc"] if part != "[key]")
    if kind == "extra_forbidden":
        parent = where[:-1]
        for meant in get_close_matches(str(where[-1]), keys_at(parent), n=1):
            document.dropped.add((*parent, meant))
    was_misspelled = kind == "missing" and where in document.dropped
    if not was_misspelled:
        document.note(where, describe_problem(problem))
    document.dropped.add(_drop(document.data, where, leave_empty=kind in NOT_MAPPINGS))


def describe_problem(problem: ErrorDetails) -> str:
    """Puts one of pydantic's findings into the words of a matrix file."""
    *parent, key = problem["loc"] or ("",)
    match problem["type"]:
        case "extra_forbidden":
            return f"unknown key{_hint(str(key), tuple(parent))}"
        case "missing":
            return "is missing; add `version: 1`" if key == "version" else "is missing"
        case "literal_error":
            return f"this release reads version 1, not {problem['input']!r}; write `version: 1`, or upgrade compatgrid"
        case "enum":
            return f"{problem['input']!r} is not a status{did_you_mean(str(problem['input']), map(str, Status))}"
        case "model_type" if key == "writer" and len(parent) == 2 and parent[0] == "scenarios":
            return "must be a mapping, such as {script: save.py}"
        case kind if kind in PLAIN_PROBLEMS:
            return PLAIN_PROBLEMS[kind]
        case "value_error":
            return str(problem["ctx"]["error"])
    return problem["msg"].replace("Input should", "must", 1)


def _hint(key: str, parent: Location) -> str:
    """Returns the end of the message on an unknown key: where it belongs, or what was probably meant."""
    if issubclass(section_at(parent), Service):
        return did_you_mean(key, keys_at(parent))
    if not parent and key in keys_at(("defaults",)):
        return "; a setting goes under `defaults`, a scenario or a block"
    if parent[2:] == ("writer",) and key in ("matrix", "python", "device", "cuda"):
        return "; the writer's axes go under the scenario's `matrix`, as writer.python or writer.numpy"
    if parent[:1] in ((), ("defaults",), ("scenarios",)) and key in ("python", "device", "cuda"):
        return "; an axis goes under a scenario's `matrix`"
    if key in keys_at(("scenarios",)) and parent[:1] not in (("known",), ("downstream",)):
        return "; it goes directly under a scenario"
    return did_you_mean(key, keys_at(parent))


def _drop(data: Any, where: Location, *, leave_empty: bool) -> Location:
    """Removes the innermost key on the way, or with `leave_empty` leaves an empty mapping. Returns the place."""
    steps: list[tuple[Any, str | int, int]] = []
    for depth, part in enumerate(where, 1):
        is_key = isinstance(data, dict) and part in data
        is_index = isinstance(data, list) and isinstance(part, int)
        if is_key or is_index:
            steps.append((data, part, depth))
            data = data[part]
        elif not isinstance(part, int):  # a number here is a single value that stands for a list
            return where
    for holder, key, depth in reversed(steps):
        if leave_empty:
            holder[key] = {}
            return where[:depth]
        if isinstance(holder, dict):
            del holder[key]
            return where[:depth]
    return where
