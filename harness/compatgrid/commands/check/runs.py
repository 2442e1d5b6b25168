"""Scenarios run in the interpreter that is checked."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from compatgrid.backends.local import LocalExecutor
from compatgrid.base.errors import UsageError
from compatgrid.commands.check.answer_kinds import Answer
from compatgrid.commands.check.environment import Environment
from compatgrid.commands.check.question import CheckRequest
from compatgrid.commands.check.untested import note_on_missing
from compatgrid.judge.known import apply_known
from compatgrid.matrix.adhoc import adhoc_matrix
from compatgrid.matrix.blocks import Block, Known, Matrix
from compatgrid.matrix.expand import Selection, select_blocks
from compatgrid.matrix.scripts import check_script
from compatgrid.model.axes import family, is_package, is_variable, package_of
from compatgrid.model.cell import Cell, cell_id
from compatgrid.model.record import Record
from compatgrid.model.setting_roles import ROLES, Role
from compatgrid.model.settings import Settings
from compatgrid.model.status import Status
from compatgrid.model.system_python import SYSTEM
from compatgrid.pipeline.cell_runner import CellRunner
from compatgrid.results.recipes import recipe_of
from compatgrid.results.search_steps import requested
from compatgrid.store.store import open_store

log = logging.getLogger(__name__)

# The user's system is taken as it is, and there is no record for kept files to belong to.
_NOT_IN_OWN_PYTHON = ("base_image", "apt", "setup", "keep")


@dataclass(frozen=True, kw_only=True)
class ScenarioRun:
    scenario: str
    record: Record | None = None  # None if it was not run
    entry: Known | None = None
    answer: Answer
    note: str = ""


def run_scenarios(matrix: Matrix | None, wanted: Sequence[str], request: CheckRequest) -> list[ScenarioRun]:
    """Runs the `wanted` scripts and scenarios in the interpreter. If none is named, every scenario runs."""
    python = request.interpreter
    if python is None:
        raise UsageError(
            "--run needs an interpreter, not a list of packages; activate the environment, or use --python"
        )
    scripts = [name for name in wanted if name.endswith(".py")]
    names = [name for name in wanted if not name.endswith(".py")]
    known = matrix.known if matrix else ()

    runs: list[ScenarioRun] = []
    for script in scripts:
        script_matrix = replace(adhoc_matrix(Path(script), (), Settings()), known=known)
        for name in script_matrix.scenarios:
            runs += _run_scenario(script_matrix, name, request.environment, python)
    if runs and not names:
        return runs

    if matrix is None:
        raise UsageError("--run needs scenarios; name a matrix file with -f, or a script with --scenario repro.py")
    select_blocks(matrix, Selection(scenarios=tuple(names), profiles=None))  # which refuses an unknown name
    for name in names or matrix.scenarios:
        runs += _run_scenario(matrix, name, request.environment, python)
    return runs


def _run_scenario(matrix: Matrix, name: str, environment: Environment, python: Path) -> list[ScenarioRun]:
    """Runs the scenario's block that suits the environment best, or says why it cannot."""
    blocks = _for_device([block for block in matrix.blocks if block.scenario.name == name], environment.device)
    if not blocks:
        return [ScenarioRun(scenario=name, answer=Answer.UNRELATED, note=f"it has no {environment.device} cell")]
    check_script(blocks[0].scenario)

    block = min(blocks, key=lambda block: len(missing_for(block, environment)))
    missing_tools = sorted(requested(block.settings.requirements).keys() - environment.versions.keys())
    missing = missing_for(block, environment)
    if missing:
        return [ScenarioRun(scenario=name, answer=Answer.UNRELATED, note=note_on_missing(environment, missing))]
    obstacle = _obstacle(block, missing_tools)
    if obstacle:
        return [ScenarioRun(scenario=name, answer=Answer.UNTESTED, note=obstacle)]

    runs = []
    alike = [other for other in blocks if _is_like(other, block)]
    for cell in _cells(block, alike, environment.device):
        log.info("Running %s", name)
        record = apply_known(_run_in(python, cell, block, environment), matrix.known)
        runs.append(_judge_run(record, matrix.known, missing_tools))
    return runs


def _obstacle(block: Block, missing_tools: Sequence[str]) -> str | None:
    """Says why the block must not run in the user's own environment."""
    if block.scenario.writer:
        return "its writer needs another environment"
    if block.settings.setup:
        return "its `setup` could change this environment"
    if missing_tools and block.scenario.command:  # PATH might lend it another environment's
        return f"its command needs {', '.join(missing_tools)}"
    return None


def _run_in(python: Path, cell: Cell, block: Block, environment: Environment) -> Record:
    """Runs the cell with `python: system`, adding nothing, and with the user's variables. The record is not kept."""
    named = {*map(package_of, block.axes), *requested(block.settings.requirements), "torch", "cupy"}
    axes = {name: "installed" for name in environment.installed if {name, family(name)} & named}
    user_variables = {name: value for name, value in os.environ.items() if name.startswith("PYTHON") or name == "HOME"}
    settings = settings_for_own_python(cell.settings).model_copy(update={"env": user_variables | cell.settings.env})
    with open_store() as store:
        runner = CellRunner(store, LocalExecutor(store, python=python), cell.scenario.root / "results", record=False)
        record = runner.measure(replace(cell, axes={**cell.axes, **axes, "python": SYSTEM}, settings=settings))
    return replace(record, axes=cell.axes, recipe=recipe_of(cell), installed=dict(environment.installed))


def settings_for_own_python(settings: Settings) -> Settings:
    """Keeps the settings that say how the scenario runs and which files it sees. Nothing is to be installed."""
    kept = {}
    for name, role in ROLES.items():
        if role in (Role.RUN, Role.FILES) and name not in _NOT_IN_OWN_PYTHON:
            kept[name] = getattr(settings, name)
    return Settings().model_copy(update=kept)


def _for_device(blocks: Sequence[Block], device: str) -> list[Block]:
    """Picks the blocks to run on this device. For cuda, it falls back to stub and then cpu, but never to probes."""
    real = [block for block in blocks if not block.settings.probe]
    preferred = ("cuda", "stub", "cpu") if device == "cuda" else ("cpu",)
    for wanted in preferred:
        found = [block for block in real if wanted in block.axes.get("device", ("cpu",))]
        if found:
            return found
    return []


def missing_for(block: Block, environment: Environment) -> list[str]:
    """Lists the packages that every cell of the block has on an axis, and the environment is not known to have."""
    needed = [family(package_of(axis)) for axis, values in block.axes.items() if "none" not in values]
    return [name for name in needed if is_package(name) and name not in environment.versions]


def _is_like(one: Block, other: Block) -> bool:
    return one.settings.env == other.settings.env and one.axes.keys() == other.axes.keys()


def _cells(block: Block, alike: Sequence[Block], device: str) -> Iterator[Cell]:
    """Yields a cell for each combination of the `env.` axes. The environment settles every other axis."""
    switches = [axis for axis in block.axes if is_variable(axis)]
    combinations: list[tuple[object, ...]] = []
    for other in alike:
        combinations.extend(product(*(other.axes[switch] for switch in switches)))
    for values in dict.fromkeys(combinations):
        axes = {"device": device}
        axes.update(zip(switches, map(str, values), strict=True))
        name = cell_id(block.scenario.name, axes, {"check": True})
        yield Cell(id=name, scenario=block.scenario, axes=axes, settings=block.settings)


def _judge_run(record: Record, entries: Sequence[Known], missing_tools: Sequence[str]) -> ScenarioRun:
    lacks_a_module = record.error is not None and record.error.type == "ModuleNotFoundError"
    if missing_tools and lacks_a_module and not record.known:
        note = f"it needs {', '.join(missing_tools)}"
        return ScenarioRun(scenario=record.scenario, record=record, answer=Answer.UNTESTED, note=note)
    if record.status in (Status.FAIL, Status.KNOWN, Status.FLAKY):
        answer = Answer.AFFECTED
    elif record.status is Status.PASS:
        answer = Answer.PASSES
    else:
        answer = Answer.UNTESTED
    entry = next((entry for entry in entries if entry.name == record.known), None)
    return ScenarioRun(scenario=record.scenario, record=record, entry=entry, answer=answer)
