"""Reads a matrix file, and reports all that is wrong with it at once."""

import glob
import math
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from compatgrid.base.errors import did_you_mean
from compatgrid.base.text import without_credentials
from compatgrid.matrix.blocks import MOST_CELLS, Block, Dependent, Downstream, Known, Matrix
from compatgrid.matrix.document import Document, Location, read_document
from compatgrid.matrix.sections import (
    BlockSection,
    DependentSection,
    DownstreamSection,
    KnownSection,
    MatrixFile,
    ScenarioSection,
    WriterSection,
    keys_at,
)
from compatgrid.matrix.selectors import Selector, read_condition
from compatgrid.matrix.shape import read_shape
from compatgrid.matrix.values import check_path, read_package_axis, read_range, read_single_value, read_value
from compatgrid.model.axes import SETTING_AXES, Value, identity, package_of, read_axis
from compatgrid.model.cell import Scenario, Writer
from compatgrid.model.settings import FILE_OPTION, Settings, read_source
from compatgrid.project.pinned_versions import read_pins
from compatgrid.project.pyproject import read_group
from compatgrid.project.requirement_files import read_line
from compatgrid.project.settings_files import read_files, writer_with_files

# These belong beside `matrix`, though two may be either. A package of such a name can be an axis as `Timeout`.
NOT_AXES = frozenset({*keys_at(("defaults",)), "matrix", "include", "exclude", "blocks"} - set(SETTING_AXES))
NOT_FOR_WRITERS = ("profiles", "expect", "probe", "repeat", "keep")  # these are about a cell's record


def load_matrix(path: Path) -> Matrix:
    document = read_document(path)
    file = read_shape(document)
    reader = _Reader(document, path.parent.resolve(), file)
    reader.check_files(file.defaults, ("defaults",))
    blocks: list[Block] = []
    for name, section in file.scenarios.items():
        blocks += reader.scenario(name, section)
    known = tuple(reader.known(name, section) for name, section in file.known.items())
    downstream = reader.downstream(file.downstream) if file.downstream else None
    document.raise_problems()
    return Matrix(root=reader.root, blocks=tuple(blocks), known=known, downstream=downstream)


class _Reader:
    """Turns the file's sections into blocks. It notes each problem in the document and goes on, to find them all."""

    def __init__(self, document: Document, root: Path, file: MatrixFile) -> None:
        self.document = document
        self.root = root
        self.file = file

    @contextmanager
    def at(self, *where: str | int) -> Iterator[None]:
        """Notes a ValueError as a problem at this place in the file."""
        try:
            yield
        except ValueError as error:
            self.document.note(where, str(error))

    def was_dropped(self, where: Location, *keys: str) -> bool:
        """Whether this mapping, or one of these keys, was dropped for a problem that is already noted."""
        enclosing = [where[:depth] for depth in range(1, len(where) + 1)]
        inner = [(*where, key) for key in keys]
        return not self.document.dropped.isdisjoint(enclosing + inner)

    def check_files(self, settings: Settings, where: Location) -> None:
        """Notes the files that the settings name, and that are missing or cannot be read."""
        self.check_requirement_files(settings, where)
        if settings.files_from:  # its `files` lie in another project
            return
        for n, pattern in enumerate(settings.files):
            exists = pattern and os.path.exists(self.root / pattern)
            if not exists and not any(glob.iglob(pattern, root_dir=self.root, recursive=True)):
                problem = f"nothing matches {pattern!r}; paths are relative to this file"
                self.document.note((*where, "files", n), problem)

    def check_requirement_files(self, settings: Settings, where: Location) -> None:
        for n, text in enumerate(settings.requirements):
            if FILE_OPTION.fullmatch(text):
                with self.at(*where, "with", n):
                    read_line(text, self.root, self.root)
        for n, group in enumerate(settings.groups):
            with self.at(*where, "groups", n):
                read_group(group, self.root)
        for n, name in enumerate(settings.pins_from):
            with self.at(*where, "pins_from", n):
                read_pins(self.root / name)

    def with_files(self, settings: Settings) -> Settings:
        with suppress(ValueError):  # it is noted where the file is named
            return read_files(settings, self.root)
        return settings

    @cached_property
    def published(self) -> tuple[str, ...]:
        """The texts that `known` entries look for."""
        texts: list[str] = []
        for entry in self.file.known.values():
            texts += filter(None, (entry.error, entry.match, entry.test))
        return tuple(texts)

    def scenario(self, name: str, section: ScenarioSection) -> Iterator[Block]:
        """Yields all the blocks of a scenario: its own, and then those under `blocks`."""
        where = ("scenarios", name)
        script = None
        if not section.command:
            script = section.script or f"scenarios/{name}.py"
        with self.at(*where):
            if not name.strip() or name.startswith(("-", ".")) or re.search(r"[\x00-\x1f]", name):
                raise ValueError("a scenario's name must not be empty, start with - or ., or hold control characters")
            if section.command and section.script:
                raise ValueError("has both script and command; keep one")
        with self.at(*where, "script"):
            if script and not os.path.isfile(self.root / script) and not self.was_dropped(where, "script", "command"):
                raise ValueError(f"there is no file {script}; write it, or give `script` or `command`")
        writer = self.writer(section.writer, (*where, "writer")) if section.writer else None
        scenario = Scenario(
            name=name,
            root=self.root,
            script=script,
            command=section.command,
            writer=writer,
            published=self.published,
            title=_on_one_line(section.title),
            description=_on_one_line(section.description),
        )
        settings = self.file.defaults.overlaid(section)
        base = Block(scenario=scenario, settings=settings, inherited=settings, axes={})
        yield from self.blocks(base, section, where, bare=not section.blocks)
        for n, block in enumerate(section.blocks):
            inner = replace(base, settings=settings.overlaid(block))
            yield from self.blocks(inner, block, (*where, "blocks", n), bare=True)

    def writer(self, section: WriterSection, where: Location) -> Writer:
        self.check_files(section, where)
        if bool(section.script) == bool(section.command) and not self.was_dropped(where, "script", "command"):
            self.document.note(where, "needs either `script` or `command`, as in {script: save.py}")
        elif section.script and not os.path.isfile(self.root / section.script):
            self.document.note(
                (*where, "script"), f"there is no file {section.script}; paths are relative to this file"
            )
        for key in section.model_fields_set.intersection(NOT_FOR_WRITERS):
            self.document.note((*where, key), "does not apply to a writer; move it up, to the scenario")
        return Writer(script=section.script or None, command=section.command, settings=Settings().overlaid(section))

    def blocks(self, base: Block, section: BlockSection, where: Location, *, bare: bool) -> Iterator[Block]:
        """Yields a block for the section's `matrix` and one for each `include`.

        With neither, a section that may be `bare` is one cell.
        """
        self.check_files(section, where)
        base = self.block_with_files(base)
        has_writer = bool(base.scenario.writer)
        axes = self.axes(section.matrix or {}, (*where, "matrix"), has_writer=has_writer)
        if base.settings.services.redis and "conda/redis" in axes:
            self.document.note((*where, "matrix", "conda/redis"), "is not the server; write conda/redis-server")
        exclude = self.exclusions(section, where, base.scenario, axes)
        if section.matrix is not None or (bare and not section.include):
            yield replace(base, axes=axes, exclude=exclude)
        for n, item in enumerate(section.include):
            yield replace(base, axes=self.axes(item, (*where, "include", n), has_writer=has_writer))

    def block_with_files(self, block: Block) -> Block:
        """Spells out the requirements files and groups of a block and of its writer."""
        writer = block.scenario.writer
        if writer:
            with suppress(ValueError):  # it is noted where the file is named
                writer = writer_with_files(writer, block.settings, self.root)
        scenario = replace(block.scenario, writer=writer)
        return replace(block, scenario=scenario, settings=self.with_files(block.settings), written=block.settings)

    def exclusions(
        self, section: BlockSection, where: Location, scenario: Scenario, axes: Collection[str]
    ) -> tuple[Selector, ...]:
        # Where an axis was refused, an `exclude` that names it is not a second problem.
        lost_an_axis = self.was_dropped(where, "matrix") or len(axes) < len(section.matrix or {})
        names = None
        if section.matrix is not None and not lost_an_axis:
            names = [*scenario.default_axes, *axes]
        if section.exclude and section.matrix is None and not lost_an_axis:
            problem = "needs a `matrix` beside it; move it next to the `matrix` that it narrows"
            self.document.note((*where, "exclude"), problem)
        return tuple(self.exclusion(item, (*where, "exclude", n), names) for n, item in enumerate(section.exclude))

    def axes(
        self, written: Mapping[str, object], where: Location, *, has_writer: bool = False
    ) -> dict[str, tuple[Value, ...]]:
        axes: dict[str, tuple[Value, ...]] = {}
        if math.prod(len(given) for given in written.values() if isinstance(given, list)) > MOST_CELLS:
            self.document.note(where, f"is over the limit of {MOST_CELLS:,} cells; narrow it, or use `map`")
            return axes
        packages = set()
        for key, given in written.items():
            with self.at(*where, key):
                if key in NOT_AXES:
                    raise ValueError(f"{key} is not an axis; move it up, beside `matrix`")
                axis = read_axis(key, has_writer=has_writer)
                if package_of(axis) in packages:
                    raise ValueError(f"{package_of(axis)} is given twice as an axis; keep one")
                packages.add(package_of(axis))
                axes[axis] = self.values(axis, given if isinstance(given, list) else [given], (*where, key))
        return axes

    def values(self, axis: str, items: list[object], where: Location) -> tuple[Value, ...]:
        if not items:
            raise ValueError("has no values; give at least one")
        values: dict[object, Value] = {}
        for n, item in enumerate(items):
            try:  # `at` is too slow for a long list
                value = _value(axis, item)
                check_path(axis, value, self.root)
                spelling = identity(axis, value) if isinstance(value, str) else value
                values.setdefault(spelling, value)
            except ValueError as error:
                self.document.note((*where, n), str(error))
                if "://" in str(item) and any("@" in str(rest) for rest in items[n + 1 :]):
                    break  # YAML may have cut a password at a comma, and the next messages would quote its parts
        return tuple(values.values())

    def exclusion(self, written: Mapping[str, object], where: Location, axes: list[str] | None) -> Selector:
        tests = {key: value for key, value in written.items() if key != "reason"}
        if not tests and not self.was_dropped(where):
            self.document.note(where, "names no axis, and would exclude every cell")
        return self.selector(tests, where, axes)

    def selector(self, written: Mapping[str, object], where: Location, axes: list[str] | None = None) -> Selector:
        """Reads a selector. Unless `axes` is None, it may test only those."""
        conditions = []
        for key, given in written.items():
            with self.at(*where, key):
                tests = given if isinstance(given, list) else [given]
                if not tests or not all(isinstance(test, str) for test in tests):
                    raise ValueError("must be a value or a test such as '<1.10', or a list of them")
                condition = read_condition(key, map(str, tests))
                conditions.append(condition)
                if axes and not condition.subject(axes):
                    raise ValueError(f"is not an axis of this matrix{did_you_mean(condition.name, axes)}")
        return tuple(conditions)

    def downstream(self, section: DownstreamSection) -> Downstream:
        # Of the defaults, those that are about this project's own files are not for others' tests.
        own = {"files": (), "files_from": "", "setup": (), "groups": (), "pins_from": ()}
        defaults = self.file.defaults.model_copy(update=own)
        self.check_requirement_files(section, ("downstream",))
        shared = defaults.overlaid(section)
        package = ""
        values = {}
        with self.at("downstream", "package"):
            package = read_package_axis(section.package) if section.package else ""
        for side in ("baseline", "candidate"):
            with self.at("downstream", side):
                values[side] = read_single_value("package", getattr(section, side))
                check_path("package", values[side], self.root)
        return Downstream(
            root=self.root,
            package=package,
            baseline=values.get("baseline", ""),
            candidate=values.get("candidate", ""),
            axes=self.axes(section.matrix, ("downstream", "matrix")),
            settings=self.with_files(shared),
            dependents=tuple(self.dependent(name, own, shared) for name, own in section.dependents.items()),
        )

    def dependent(self, name: str, section: DependentSection, shared: Settings) -> Dependent:
        where = ("downstream", "dependents", name)
        version = ""
        with self.at(*where):
            name = read_package_axis(name)
        with self.at(*where, "version"):
            version = read_single_value("package", section.version)
            check_path("package", version, self.root)
        with self.at(*where, "tests"):
            if section.tests:
                check_path("package", read_source(section.tests.replace("{version}", "0")), self.root)
        both = {"requirements": (*shared.requirements, *section.requirements), "env": shared.env | section.env}
        self.check_requirement_files(section, where)
        settings = self.with_files(shared.overlaid(section).model_copy(update=both))
        return Dependent(name=name, version=version, tests=section.tests, command=section.command, settings=settings)

    def known(self, name: str, section: KnownSection) -> Known:
        where = ("known", name)
        with self.at(*where):
            described = section.error or section.match.strip() or section.test is not None
            if not (described or self.was_dropped(where, "error", "match", "test")):
                raise ValueError("would match every failure; give `error`, `match` or `test`")
        with self.at(*where, "test"):
            if section.test is not None and not section.test.strip():
                raise ValueError("is empty; write a test's id as `compatgrid show` gives it, or a glob")
        with self.at(*where, "error"):
            if section.error and not section.error.isidentifier():
                raise ValueError(f"write the exception's bare class name, such as {section.error.split('.')[-1]}")
        for n, scenario in enumerate(section.scenarios):
            with self.at(*where, "scenarios", n):
                if scenario not in self.file.scenarios:
                    raise ValueError(f"there is no scenario {scenario!r}{did_you_mean(scenario, self.file.scenarios)}")
        # An entry is published, and is compared with records, so it spells an address as they do.
        conditions = []
        for condition in self.selector(section.where, (*where, "where")):
            conditions.append(replace(condition, alternatives=tuple(map(without_credentials, condition.alternatives))))
        return Known(
            name=name,
            error=section.error,
            match=without_credentials(section.match),
            test=section.test.strip() if section.test else None,
            where=tuple(conditions),
            scenarios=section.scenarios,
            link=section.link,
            workaround=section.workaround,
            title=_on_one_line(section.title),
            description=_on_one_line(section.description),
        )


def _on_one_line(text: str) -> str:
    return " ".join(text.split())


def _value(axis: str, item: object) -> Value:
    """Reads one item of an axis: a text, or a mapping that gives a range."""
    if isinstance(item, str):
        return read_value(axis, item)
    if not isinstance(item, dict) or not all(isinstance(part, str) for part in item.values()):
        raise ValueError("must be a value, or {range: '>=1.21,<2', each: minor}")
    for key in sorted(item.keys() - {"range", "each"}):
        if key.startswith(("<", ">", "!", "=", "~")):
            raise ValueError("a range that holds a comma needs quotes: {range: '>=1.21,<2'}")
        raise ValueError(f"unknown key {key!r}{did_you_mean(key, ['range', 'each'])}")
    if "range" not in item:
        raise ValueError("`range` is missing; write {range: '>=1.21,<2', each: minor}")
    return read_range(axis, item["range"], item.get("each", "release"))
