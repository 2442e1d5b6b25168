"""Looks at each worker of a cluster."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from compatgrid.base.errors import CompatgridError
from compatgrid.base.run_context import in_parallel
from compatgrid.base.text import plural, size
from compatgrid.commands.doctor.checks import LEAST_DISK, Check

if TYPE_CHECKING:
    from compatgrid.backends.cluster.worker import RemoteWorker


def check_workers(
    workers: Sequence["RemoteWorker"], base_images: Sequence[str], *, require_gpu: bool
) -> tuple[list[Check], list[dict[str, Any]]]:
    """The checks, and the same facts as data."""
    found = in_parallel(lambda worker: _describe(worker, base_images), workers, 32)
    usable = [facts for facts in found if not facts["problem"]]
    threads = sum(facts["threads"] for facts in usable)
    whole = f"{len(usable)} of {plural(len(found), 'worker')} can be used, for {plural(threads, 'cell')} at a time"
    checks = [Check(name="cluster", state="ok" if usable else "broken", found=whole), *map(_check, found)]
    if not any(facts["cards"] for facts in usable):
        fix = "run `compatgrid doctor` on a worker that should have one"
        checks.append(Check(name="gpu", state="broken" if require_gpu else "limited", found="no card", fix=fix))
    return checks, found


def _describe(worker: "RemoteWorker", base_images: Sequence[str]) -> dict[str, Any]:
    """Asks a worker about itself. What stands in the way of using it is under `problem`."""
    facts: dict[str, Any] = {
        "name": worker.name,
        "address": worker.address,
        "threads": worker.threads,
        "backend": worker.description.get("backend"),
        "free_disk": worker.description.get("free"),
        "platform": None,
        "glibc": None,
        "cards": [],
        "problem": worker.refusal,
    }
    if not worker.description:
        return facts | {"problem": worker.refusal or "it is still starting; run `compatgrid doctor` again"}
    try:
        platform, *_ = (worker.answer(("host", image)).platform for image in base_images)
        cards = [card.model for card in worker.answer(("survey", base_images[0])).cards]
    except CompatgridError as error:
        return facts | {"problem": str(error)}
    return facts | {"platform": str(platform), "glibc": platform.glibc, "cards": cards}


def _check(facts: dict[str, Any]) -> Check:
    if facts["problem"]:
        cause, parted, fix = facts["problem"].rpartition("; ")
        return Check(
            name="worker", state="limited", found=f"{facts['name']}: {cause or fix}", fix=fix if parted else None
        )
    cards = Counter(f"{card['card']} (driver {card['driver']})" for card in facts["cards"])
    parts = [
        f"{facts['name']}: {plural(facts['threads'], 'cell')} at a time on the {facts['backend']} back end",
        f"{facts['platform']}, glibc {facts['glibc']}",
        *(f"{count} x {card}" for card, count in cards.items()),
        f"{size(facts['free_disk'])} free",
    ]
    fix = "run `compatgrid prune` there" if facts["free_disk"] < LEAST_DISK else None
    return Check(name="worker", state="limited" if fix else "ok", found=", ".join(parts), fix=fix)
