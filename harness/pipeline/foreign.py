"""Runs a scenario in the user's own interpreter, installing and changing nothing."""

import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from harness.cache import Cache, cache_root
from harness.errors import HarnessError, Skipped, Unrunnable
from harness.execute.cell_folder import INCELL, Job, write_job
from harness.execute.gpu.pool import CHOICE, Pool, exercised
from harness.execute.local import runner, supervised
from harness.execute.outcome import Outcome, read_outcome
from harness.judge.verdict import Expected, judge, settled
from harness.model.cell import Cell
from harness.model.lock import Lock, Runtime
from harness.model.record import Record
from harness.model.target import host_platform
from harness.pipeline.records import to_record
from harness.pipeline.work import gather
from harness.run_context import RunContext


def run_in(python: Path, cell: Cell, installed: Mapping[str, str]) -> Record:
    """The cell gives the scenario, its variables and its device. The record is not stored."""
    settings, platform, gpu = cell.settings, host_platform(), None
    # It is the user's environment that is in question, so their variables stay.
    own = {name: value for name, value in os.environ.items() if name.startswith("PYTHON") or name == "HOME"}
    env = own | cell.env | {"COMPATGRID_DEVICE": cell.device, "PYTHONDONTWRITEBYTECODE": "1"}
    with Cache(cache_root()) as cache, cache.temporary() as root:
        try:
            work = gather(cell, cache.scratch, ())
            files, command = work.unshadowed({name.replace("-", "_") for name in installed})
            arguments = (str(INCELL / "witness.py"), *command[1:]) if work.script else command[1:]
            job = Job(
                lock=Lock(runtime=Runtime(platform=platform, packages=()), packages=()),
                base_image=settings.base_image,
                command=(str(python.absolute()) if command[0] == "python" else command[0], *arguments),
                files=files,
                secrets=tuple(os.environ.get(name, "") for name in settings.pass_env),
                paths={"PATH": (str(python.absolute().parent),)},
                timeout=settings.timeout,
                memory=settings.memory,
            )
            if cell.device == "cuda":
                pool = Pool(None, cache, RunContext())
                pool.screen(cell)
                with pool.lend(exercised(job, installed, str(python.absolute()))) as (job, card):
                    gpu, outcome = card.model, _execute(replace(job, env=env | {CHOICE: card.uuid}), root)
                    if not (work.script or outcome.code):  # only a script runs under the witness here
                        raise Skipped("its command ended well, but only a script can be seen to use the GPU here")
                    pool.review(job, outcome)
            else:
                outcome = _execute(replace(job, env=env | {CHOICE: ""}), root)
            expected = Expected(
                python=None,
                versions={},
                script=bool(work.script),
                junit=work.writes_junit,
                timeout=job.timeout,
                memory=job.memory,
            )
            verdict = judge(outcome, expected)
        except (HarnessError, Unrunnable) as error:
            verdict = settled(error)
    return replace(
        to_record(cell, verdict), installed=dict(installed), backend="local", platform=str(platform), gpu=gpu
    )


def _execute(job: Job, root: Path) -> Outcome:
    write_job(root / "job", job)
    said = supervised(runner(Path(sys.executable), root), {**os.environ, "TMPDIR": str(root)}, job, RunContext())
    return read_outcome(*said, places={}, secrets=job.secrets)
