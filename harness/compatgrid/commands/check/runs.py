"""Scenarios run in the interpreter that is checked."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from compatgrid.base.errors import UsageError
from compatgrid.commands.check.environment import Environment
from compatgrid.commands.check.question import CheckRequest
from compatgrid.commands.check.scenario_answers import Answer
from compatgrid.judge.known import apply_known
from compatgrid.matrix.adhoc import adhoc_matrix
from compatgrid.matrix.blocks import Block, Known, Matrix
from compatgrid.matrix.expand import Selection, select_blocks
from compatgrid.matrix.scripts import check_script
from compatgrid.model.axes import family, is_package, is_variable, package_of
from compatgrid.model.cell import Cell, cell_id
from compatgrid.model.record import Record
from compatgrid.model.settings import Settings
from compatgrid.model.status import Status
from compatgrid.model.system_python import SYSTEM
from compatgrid.results.recipes import recipe_of
from compatgrid.results.search_steps import requested

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ScenarioRun:
    scenario: str
    record: Record | None = None  # None if it was not run
    entry: Known | None = None
    answer: Answer
    note: str = ""


def run_scenarios(matrix: Matrix | None, wanted: Sequence[str], request: CheckRequest) -> list[ScenarioRun]:
    """`wanted` holds scripts and the names of scenarios. If it is empty, every scenario runs."""
    python, environment, known = request.interpreter, request.environment, matrix.known if matrix else ()
    if python is None:
        raise UsageError(
            "--run needs an interpreter, not a list of packages; activate the environment, or use --python"
        )
    runs: list[ScenarioRun] = []
    for script in (name for name in wanted if name.endswith(".py")):
        runs += _run_matrix(replace(adhoc_matrix(Path(script), (), Settings()), known=known), (), environment, python)
    names = [name for name in wanted if not name.endswith(".py")]
    if runs and not names:
        return runs
    if matrix is None:
        raise UsageError("--run needs scenarios; name a matrix file with -f, or a script with --scenario repro.py")
    select_blocks(matrix, Selection(scenarios=tuple(names), profiles=None))  # which refuses an unknown name
    return [*runs, *_run_matrix(matrix, names, environment, python)]


def _run_matrix(matrix: Matrix, names: Sequence[str], environment: Environment, python: Path) -> Iterator[ScenarioRun]:
    for name in names or matrix.scenarios:
        blocks = _for_device([block for block in matrix.blocks if block.scenario.name == name], environment.device)
        if not blocks:
            yield ScenarioRun(scenario=name, answer=Answer.UNRELATED, note=f"it has no {environment.device} cell")
            continue
        check_script(blocks[0].scenario)
        block = min(blocks, key=lambda block: len(missing_for(block, environment)))
        tools = ", ".join(sorted(requested(block.settings.requirements).keys() - environment.versions.keys()))
        if missing := missing_for(block, environment):
            yield ScenarioRun(
                scenario=name,
                answer=Answer.UNRELATED,
                note=f"it needs {', '.join(missing)}, which this environment lacks",
            )
        elif block.scenario.writer:
            yield ScenarioRun(scenario=name, answer=Answer.UNTESTED, note="its writer needs another environment")
        elif block.settings.setup:
            yield ScenarioRun(scenario=name, answer=Answer.UNTESTED, note="its `setup` could change this environment")
        elif tools and block.scenario.command:  # PATH might lend it another environment's
            yield ScenarioRun(scenario=name, answer=Answer.UNTESTED, note=f"its command needs {tools}")
        else:
            for cell in _cells(block, [other for other in blocks if _is_like(other, block)], environment.device):
                log.info("Running %s", name)
                record = apply_known(_run_in(python, cell, block, environment), matrix.known)
                yield _trial(record, matrix.known, tools)


def _run_in(python: Path, cell: Cell, block: Block, environment: Environment) -> Record:
    """As a cell with `python: system` that adds nothing, and has the user's variables. The record is not kept."""
    from compatgrid.backends.local import LocalExecutor  # slow to import, and only --run needs these
    from compatgrid.pipeline.cell_runner import CellRunner
    from compatgrid.store.store import open_store

    named = {*map(package_of, block.axes), *requested(block.settings.requirements), "torch", "cupy"}
    axes = {name: "installed" for name in environment.installed if {name, family(name)} & named}
    theirs = {name: value for name, value in os.environ.items() if name.startswith("PYTHON") or name == "HOME"}
    kept = {name: getattr(cell.settings, name) for name in ("files", "pass_env", "timeout", "memory", "network")}
    settings = Settings().model_copy(update={**kept, "env": theirs | cell.settings.env})
    with open_store() as store:
        runner = CellRunner(store, LocalExecutor(store, python=python), cell.scenario.root / "results", record=False)
        record = runner.measure(replace(cell, axes={**cell.axes, **axes, "python": SYSTEM}, settings=settings))
    return replace(record, axes=cell.axes, recipe=recipe_of(cell), installed=dict(environment.installed))


def _for_device(blocks: Sequence[Block], device: str) -> list[Block]:
    """The blocks to run on this device. For cuda, it falls back to stub and then cpu blocks, but never to probes."""
    real = [block for block in blocks if not block.settings.probe]
    order = ("cuda", "stub", "cpu") if device == "cuda" else ("cpu",)
    return next(filter(None, ([b for b in real if wanted in b.axes.get("device", ("cpu",))] for wanted in order)), [])


def missing_for(block: Block, environment: Environment) -> list[str]:
    needed = (family(package_of(axis)) for axis, values in block.axes.items() if "none" not in values)
    return [name for name in needed if is_package(name) and name not in environment.versions]


def _is_like(one: Block, other: Block) -> bool:
    return one.settings.env == other.settings.env and one.axes.keys() == other.axes.keys()


def _cells(block: Block, alike: Sequence[Block], device: str) -> Iterator[Cell]:
    """The environment settles every axis but the `env.` ones, so there is a cell for each of their values."""
    switches = [axis for axis in block.axes if is_variable(axis)]
    for values in dict.fromkeys(values for other in alike for values in product(*(other.axes[s] for s in switches))):
        axes = {"device": device, **dict(zip(switches, map(str, values), strict=True))}
        name = cell_id(block.scenario.name, axes, {"check": True})
        yield Cell(id=name, scenario=block.scenario, axes=axes, settings=block.settings)


def _trial(record: Record, entries: Sequence[Known], lacking: str) -> ScenarioRun:
    if lacking and not record.known and record.error and record.error.type == "ModuleNotFoundError":
        return ScenarioRun(scenario=record.scenario, record=record, answer=Answer.UNTESTED, note=f"it needs {lacking}")
    entry = next((entry for entry in entries if entry.name == record.known), None)
    failed = record.status in (Status.FAIL, Status.KNOWN, Status.FLAKY)
    answer = Answer.AFFECTED if failed else Answer.PASSES if record.status is Status.PASS else Answer.UNTESTED
    return ScenarioRun(scenario=record.scenario, record=record, entry=entry, answer=answer)
