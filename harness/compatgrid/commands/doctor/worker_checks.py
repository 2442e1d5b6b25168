"""Looks at each worker of a cluster."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from compatgrid.base.errors import CompatgridError, HarnessError
from compatgrid.base.run_context import in_parallel
from compatgrid.base.text import plural, size
from compatgrid.commands.doctor.checks import LEAST_DISK
from compatgrid.commands.doctor.doctor_json import Check, WorkerCard, WorkerFacts

if TYPE_CHECKING:  # only a cluster needs Dask
    from compatgrid.backends.cluster.worker import RemoteWorker


def check_workers(
    workers: Sequence["RemoteWorker"], base_images: Sequence[str], *, require_gpu: bool
) -> tuple[list[Check], list[WorkerFacts]]:
    """Returns the checks of the cluster and of each worker, and each worker's facts."""
    examined = in_parallel(lambda worker: _examine(worker, base_images), workers, 32)
    found = [facts for facts, _ in examined]
    usable = [facts for facts in found if not facts.problem]
    threads = sum(facts.threads for facts in usable)
    whole = f"{len(usable)} of {plural(len(found), 'worker')} can be used, for {plural(threads, 'cell')} at a time"
    checks = [Check(name="cluster", state="ok" if usable else "broken", found=whole)]
    checks += [check for _, check in examined]
    if not any(facts.cards for facts in usable):
        fix = "run `compatgrid doctor` on a worker that should have one"
        checks.append(Check(name="gpu", state="broken" if require_gpu else "limited", found="no card", fix=fix))
    return checks, found


def _examine(worker: "RemoteWorker", base_images: Sequence[str]) -> tuple[WorkerFacts, Check]:
    facts = WorkerFacts(
        name=worker.name,
        address=worker.address,
        threads=worker.threads,
        backend=worker.description.get("backend"),
        free_disk=worker.description.get("free"),
    )
    try:
        facts = _with_answers(facts, worker, base_images)
    except CompatgridError as error:
        check = Check(name="worker", state="limited", found=f"{worker.name}: {error.cause}", fix=error.way_out)
        return facts.model_copy(update={"problem": str(error)}), check
    return facts, _check_usable(facts)


def _with_answers(facts: WorkerFacts, worker: "RemoteWorker", base_images: Sequence[str]) -> WorkerFacts:
    """Asks a worker for its platform and its cards. Raises what stands in the way of using it."""
    if worker.refusal:
        raise worker.refusal
    if not worker.description:
        raise HarnessError("it is still starting", way_out="run `compatgrid doctor` again")
    platform = worker.answer(("host", base_images[0])).platform
    for image in base_images[1:]:
        worker.answer(("host", image))  # which raises if the worker lacks it
    cards = [WorkerCard(**card.model) for card in worker.answer(("survey", base_images[0])).cards]
    return facts.model_copy(update={"platform": str(platform), "glibc": platform.glibc, "cards": cards})


def _check_usable(facts: WorkerFacts) -> Check:
    free_disk = facts.free_disk or 0
    parts = [
        f"{facts.name}: {plural(facts.threads, 'cell')} at a time on the {facts.backend} back end",
        f"{facts.platform}, glibc {facts.glibc}",
    ]
    for card, count in Counter(facts.cards).items():
        parts.append(f"{count} x {card.card} (driver {card.driver})")
    parts.append(f"{size(free_disk)} free")
    found = ", ".join(parts)
    if free_disk < LEAST_DISK:
        return Check(name="worker", state="limited", found=found, fix="run `compatgrid prune` there")
    return Check(name="worker", state="ok", found=found)
