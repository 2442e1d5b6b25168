"""Scenarios run in the very interpreter that is in question."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from harness.explain.check.environment import Environment
from harness.explain.check.judge import Answer
from harness.explain.evidence import family
from harness.matrix.model import Block, Cell, Known, Matrix, cell_id
from harness.matrix.values import is_distribution, package_of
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
        block = min(blocks, key=lambda block: len(_missing(block, environment)), default=None)
        if block is None:
            yield Trial(scenario=name, answer=Answer.UNRELATED, note=f"it has no {environment.device} cell")
        elif missing := _missing(block, environment):
            yield Trial(scenario=name, answer=Answer.UNRELATED, note=f"it needs {', '.join(missing)}")
        elif block.settings.setup:
            yield Trial(scenario=name, answer=Answer.UNTESTED, note="its `setup` could change this environment")
        else:
            for cell in _cells([other for other in blocks if other is block or _is_like(other, block)], environment):
                record = apply_known(run(cell), matrix.known)
                entry = next((entry for entry in matrix.known if entry.name == record.known), None)
                yield Trial(scenario=name, record=record, entry=entry, answer=_answer(record.status))


def _for_device(blocks: Sequence[Block], device: str) -> list[Block]:
    """A scenario with no cuda cell is offered the GPU all the same, but never with a probe's settings."""
    real = [block for block in blocks if not block.settings.probe]
    order = ("cuda", "stub", "cpu") if device == "cuda" else ("cpu",)
    return next(filter(None, ([b for b in real if wanted in b.axes.get("device", ("cpu",))] for wanted in order)), [])


def _missing(block: Block, environment: Environment) -> list[str]:
    needed = (family(package_of(axis)) for axis, values in block.axes.items() if "none" not in values)
    return [name for name in needed if is_distribution(name) and name not in environment.versions]


def _is_like(one: Block, other: Block) -> bool:
    return one.settings.env == other.settings.env and one.axes.keys() == other.axes.keys()


def _cells(blocks: Sequence[Block], environment: Environment) -> Iterator[Cell]:
    """The environment settles every axis but the switches, so there is a cell for each setting of those."""
    switches = [axis for axis in blocks[0].axes if axis.startswith("env.")]
    for values in dict.fromkeys(
        values for block in blocks for values in product(*map(block.axes.__getitem__, switches))
    ):
        axes = {"device": environment.device, **dict(zip(switches, map(str, values), strict=True))}
        scenario = blocks[0].scenario
        yield Cell(
            id=cell_id(scenario.name, axes, {"check": True}), scenario=scenario, axes=axes, settings=blocks[0].settings
        )


def _answer(status: Status) -> Answer:
    if status in (Status.FAIL, Status.KNOWN, Status.FLAKY):
        return Answer.AFFECTED
    return Answer.PASSES if status is Status.PASS else Answer.UNTESTED
