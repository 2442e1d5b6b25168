"""Runs a scenario in the user's own interpreter, for `check --run`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from harness.errors import HarnessError, Unrunnable
from harness.execute.local import InterpreterExecutor
from harness.execute.store.environment import open_store
from harness.judge.gpu import check_device
from harness.judge.preparation import judge_exception
from harness.judge.rules import judge
from harness.model.cell import Cell
from harness.model.lock import Lock, Runtime
from harness.model.record import Record
from harness.pipeline.jobs import JobMaker
from harness.pipeline.records import to_record


def run_in(python: Path, cell: Cell, installed: Mapping[str, str]) -> Record:
    """The job's lock is empty, since nothing is installed. The record is not stored."""
    with open_store() as store:
        executor = InterpreterExecutor(store, python, installed)
        maker, host, gpu = (
            JobMaker(store, executor, cell.scenario.root / "results"),
            executor.host(cell.settings.base_image),
            None,
        )
        try:
            check_device(cell, executor.survey(cell.settings.base_image) if cell.device == "cuda" else None)
            job = maker.resolve(cell, Lock(runtime=Runtime(platform=host.platform, packages=()), packages=())).job
            verdict, gpu = judge(job, executor.execute(job)), job.gpu
        except (HarnessError, Unrunnable) as error:
            verdict = judge_exception(error)
    return replace(to_record(cell, verdict, host), installed=dict(installed), gpu=gpu)
