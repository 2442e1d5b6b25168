"""Reads a matrix file, and reports all that is wrong with it at once."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from harness.errors import did_you_mean
from harness.matrix.document import Document, Location, read_document
from harness.matrix.model import Block, Known, Matrix, Scenario
from harness.matrix.sections import BlockSection, KnownSection, MatrixFile, ScenarioSection, keys_at
from harness.matrix.selectors import Selector, read_condition
from harness.matrix.settings import Settings
from harness.matrix.values import Value, identity, package_of, read_axis, read_range, read_value
from harness.status import Status


def load_matrix(path: Path) -> Matrix:
    document = read_document(path)
    file = _validate(document)
    reader = _Reader(document, path.parent.resolve(), file)
    blocks = tuple(block for name, section in file.scenarios.items() for block in reader.scenario(name, section))
    known = tuple(reader.known(name, section) for name, section in file.known.items())
    document.raise_problems()
    return Matrix(root=reader.root, blocks=blocks, known=known)


def explain(problem: ErrorDetails) -> str:
    """One of pydantic's findings, in the words of a matrix file."""
    *parent, key = problem["loc"] or ("",)
    match problem["type"]:
        case "extra_forbidden":
            return f"unknown key{did_you_mean(str(key), keys_at(tuple(parent)))}"
        case "missing":
            return "is missing; add `version: 1`" if key == "version" else "is missing"
        case "literal_error":
            return f"this release reads version 1, not {problem['input']!r}; upgrade compatgrid"
        case "enum":
            return f"{problem['input']!r} is not a status{did_you_mean(str(problem['input']), Status)}"
        case "model_type" | "dict_type":
            return "must be a mapping of `key: value` pairs"
        case "string_type":
            return "must be a single value; quote text that holds [, { or a colon"
        case "too_short":
            return "must not be empty"
        case "value_error":
            return str(problem["ctx"]["error"])
    return problem["msg"].replace("Input should", "must", 1)


def _validate(document: Document) -> MatrixFile:
    """Keys at fault are noted and dropped, so that the rest of the file is still checked."""
    try:
        return MatrixFile.model_validate(document.data)
    except ValidationError as error:
        for problem in error.errors():
            where = tuple(part for part in problem["loc"] if part != "[key]")
            document.problems.append((where, explain(problem)))
            _drop(document.data, where)
    with suppress(ValidationError):
        if isinstance(document.data, dict):
            return MatrixFile.model_validate(document.data | {"version": "1"})
    document.raise_problems()
    raise AssertionError("a file that is not valid has problems")


def _drop(data: Any, where: Location) -> None:
    holder, key = None, None
    for part in where:
        if isinstance(data, dict) and part in data:
            holder, key, data = data, part, data[part]
        elif isinstance(data, list) and isinstance(part, int):
            data = data[part]
        elif not isinstance(part, int):  # a number here is a single value that stands for a list
            return
    if holder is not None:
        del holder[key]


class _Reader:
    def __init__(self, document: Document, root: Path, file: MatrixFile) -> None:
        self.document, self.root, self.file = document, root, file

    @contextmanager
    def at(self, *where: str | int) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            self.document.problems.append((where, str(error)))

    def scenario(self, name: str, section: ScenarioSection) -> Iterator[Block]:
        where = ("scenarios", name)
        script = None if section.command else section.script or f"scenarios/{name}.py"
        with self.at(*where):
            if not name.strip() or name.startswith(("-", ".")) or re.search(r"[\x00-\x1f]", name):
                raise ValueError("a scenario's name must not be empty, start with - or ., or hold control characters")
            if section.command and section.script:
                raise ValueError("has both script and command; keep one")
        with self.at(*where, "script"):
            if script and not (self.root / script).is_file():
                raise ValueError(f"there is no file {script}; write it, or give `script` or `command`")
        scenario = Scenario(name=name, root=self.root, script=script, command=section.command)
        settings = self.file.defaults.overlaid(section)
        yield from self.blocks(scenario, settings, section, where, bare=not section.blocks)
        for n, block in enumerate(section.blocks):
            yield from self.blocks(scenario, settings.overlaid(block), block, (*where, "blocks", n), bare=True)

    def blocks(
        self, scenario: Scenario, settings: Settings, section: BlockSection, where: Location, *, bare: bool
    ) -> Iterator[Block]:
        axes = self.axes(section.matrix or {}, (*where, "matrix"))
        names = ["python", "device", *axes]
        exclude = tuple(self.exclusion(item, (*where, "exclude", n), names) for n, item in enumerate(section.exclude))
        if section.matrix is not None or (bare and not section.include):
            yield Block(scenario=scenario, settings=settings, axes=axes, exclude=exclude)
        for n, item in enumerate(section.include):
            yield Block(scenario=scenario, settings=settings, axes=self.axes(item, (*where, "include", n)))

    def axes(self, written: Mapping[str, object], where: Location) -> dict[str, tuple[Value, ...]]:
        axes: dict[str, tuple[Value, ...]] = {}
        for key, given in written.items():
            with self.at(*where, key):
                if key in keys_at(("scenarios",)) and key not in ("script", "command", "network", "memory"):
                    raise ValueError(f"{key} is not an axis; move it up, beside `matrix`")
                axis = read_axis(key)
                if package_of(axis) in map(package_of, axes):
                    raise ValueError(f"{package_of(axis)} is an axis twice; keep one")
                axes[axis] = self.values(axis, given if isinstance(given, list) else [given], (*where, key))
        return axes

    def values(self, axis: str, items: list[object], where: Location) -> tuple[Value, ...]:
        if not items:
            raise ValueError("has no values; give at least one")
        values: dict[object, Value] = {}
        for n, item in enumerate(items):
            with self.at(*where, n):
                value = _value(axis, item)
                values.setdefault(identity(axis, value) if isinstance(value, str) else value, value)
        return tuple(values.values())

    def exclusion(self, written: Mapping[str, object], where: Location, axes: list[str]) -> Selector:
        tests = {key: value for key, value in written.items() if key != "reason"}
        with self.at(*where):
            if not tests:
                raise ValueError("names no axis, and would exclude every cell")
        selector = self.selector(tests, where)
        for condition in selector:
            with self.at(*where, condition.name):
                if not condition.subject(axes):
                    raise ValueError(f"is no axis of this matrix{did_you_mean(condition.name, axes)}")
        return selector

    def selector(self, written: Mapping[str, object], where: Location) -> Selector:
        conditions = []
        for key, given in written.items():
            with self.at(*where, key):
                tests = given if isinstance(given, list) else [given]
                if not tests or not all(isinstance(test, str) for test in tests):
                    raise ValueError("must be a value or a test such as '<1.10', or a list of them")
                conditions.append(read_condition(key, map(str, tests)))
        return tuple(conditions)

    def known(self, name: str, section: KnownSection) -> Known:
        where = ("known", name)
        with self.at(*where):
            if not (section.error or section.match):
                raise ValueError("would match every failure; give `error`, `match` or both")
        with self.at(*where, "error"):
            if section.error and not section.error.isidentifier():
                raise ValueError(f"write the exception's bare class name, such as {section.error.split('.')[-1]}")
        for n, scenario in enumerate(section.scenarios):
            with self.at(*where, "scenarios", n):
                if scenario not in self.file.scenarios:
                    raise ValueError(f"there is no scenario {scenario!r}{did_you_mean(scenario, self.file.scenarios)}")
        fields: dict[str, Any] = dict(section) | {"where": self.selector(section.where, (*where, "where"))}
        return Known(name=name, **fields)


def _value(axis: str, item: object) -> Value:
    if isinstance(item, str):
        return read_value(axis, item)
    if not isinstance(item, dict) or not all(isinstance(part, str) for part in item.values()):
        raise ValueError("must be a value, or {range: '>=1.21,<2', each: minor}")
    for key in item.keys() - {"range", "each"}:
        raise ValueError(f"unknown key {key!r}{did_you_mean(key, ['range', 'each'])}")
    if "range" not in item:
        raise ValueError("`range` is missing; write {range: '>=1.21,<2', each: minor}")
    return read_range(axis, item["range"], item.get("each", "release"))
