"""Scenarios run in the very interpreter that is in question."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from harness.explain.check.environment import Environment
from harness.explain.check.judge import Answer
from harness.explain.evidence import requested
from harness.matrix.model import Block, Cell, Known, Matrix, cell_id
from harness.matrix.values import family, is_distribution, package_of
from harness.records.known import apply_known
from harness.records.record import Record
from harness.status import Status


@dataclass(frozen=True, kw_only=True)
class Trial:
    scenario: str
    record: Record | None = None  # None if it was not run
    entry: Known | None = None
    answer: Answer
    note: str = ""


def try_scenarios(
    matrix: Matrix, names: Sequence[str], environment: Environment, run: Callable[[Cell], Record]
) -> Iterator[Trial]:
    for name in names:
        blocks = _for_device([block for block in matrix.blocks if block.scenario.name == name], environment.device)
        if not blocks:
            yield Trial(scenario=name, answer=Answer.UNRELATED, note=f"it has no {environment.device} cell")
            continue
        block = min(blocks, key=lambda block: len(missing_for(block, environment)))
        tools = ", ".join(sorted(requested(block.settings.requirements).keys() - environment.versions.keys()))
        if missing := missing_for(block, environment):
            yield Trial(scenario=name, answer=Answer.UNRELATED, note=f"it needs {', '.join(missing)}")
        elif block.settings.setup:
            yield Trial(scenario=name, answer=Answer.UNTESTED, note="its `setup` could change this environment")
        elif tools and block.scenario.command:  # PATH might lend it another environment's
            yield Trial(scenario=name, answer=Answer.UNTESTED, note=f"its command needs {tools}")
        else:
            cells = _cells(block, [other for other in blocks if _is_like(other, block)], environment.device)
            yield from (_trial(apply_known(run(cell), matrix.known), matrix.known, tools) for cell in cells)


def _for_device(blocks: Sequence[Block], device: str) -> list[Block]:
    """A scenario with no cuda cell is offered the GPU all the same, but never with a probe's settings."""
    real = [block for block in blocks if not block.settings.probe]
    order = ("cuda", "stub", "cpu") if device == "cuda" else ("cpu",)
    return next(filter(None, ([b for b in real if wanted in b.axes.get("device", ("cpu",))] for wanted in order)), [])


def missing_for(block: Block, environment: Environment) -> list[str]:
    needed = (family(package_of(axis)) for axis, values in block.axes.items() if "none" not in values)
    return [name for name in needed if is_distribution(name) and name not in environment.versions]


def _is_like(one: Block, other: Block) -> bool:
    return one.settings.env == other.settings.env and one.axes.keys() == other.axes.keys()


def _cells(block: Block, alike: Sequence[Block], device: str) -> Iterator[Cell]:
    """The environment settles every axis but the switches, so there is a cell for each setting of those."""
    switches = [axis for axis in block.axes if axis.startswith("env.")]
    for values in dict.fromkeys(values for other in alike for values in product(*(other.axes[s] for s in switches))):
        axes = {"device": device, **dict(zip(switches, map(str, values), strict=True))}
        name = cell_id(block.scenario.name, axes, {"check": True})
        yield Cell(id=name, scenario=block.scenario, axes=axes, settings=block.settings)


def _trial(record: Record, entries: Sequence[Known], lacking: str) -> Trial:
    if lacking and not record.known and record.error and record.error.type == "ModuleNotFoundError":
        return Trial(scenario=record.scenario, record=record, answer=Answer.UNTESTED, note=f"it needs {lacking}")
    entry = next((entry for entry in entries if entry.name == record.known), None)
    failed = record.status in (Status.FAIL, Status.KNOWN, Status.FLAKY)
    answer = Answer.AFFECTED if failed else Answer.PASSES if record.status is Status.PASS else Answer.UNTESTED
    return Trial(scenario=record.scenario, record=record, entry=entry, answer=answer)
