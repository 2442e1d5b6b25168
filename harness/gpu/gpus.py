"""All that the pipeline asks about devices."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace

from filelock import Timeout

from harness.activity import Activity, Once
from harness.backends.job import INCELL, Backend, Job
from harness.backends.outcome import Outcome
from harness.cuda.cupy import installed_cupy
from harness.cuda.facts import TOOLKIT_FOLDERS
from harness.cuda.fit import builds, misfit
from harness.cuda.toolkit import is_split, toolkit
from harness.errors import HarnessError, Skipped
from harness.gpu.cards import Card
from harness.gpu.review import review_outcome, review_probe
from harness.gpu.routes import HIDDEN, Attachment, Prober, Survey
from harness.gpu.stub import solve_stub, stub_folder, stub_version
from harness.locks.model import Lock, Runtime
from harness.locks.runtime import RuntimeSolver
from harness.matrix.model import Cell
from harness.store.environment import Store

CHOICE = "CUDA_VISIBLE_DEVICES"


class Gpus:
    def __init__(self, backend: Backend, store: Store, runtimes: RuntimeSolver, activity: Activity) -> None:
        self._store, self._runtimes, self._activity = store, runtimes, activity
        self._prober = Prober(backend, activity)
        self._surveys: Once[Survey] = Once()
        self._lent: dict[str, Card] = {}  # by UUID, each as it was just before its cell started

    def survey(self, base_image: str) -> Survey:
        return self._surveys.get(base_image, lambda: self._prober.survey(base_image))

    def screen(self, cell: Cell) -> None:
        """Before resolving: raises Skipped if this host cannot run the cell, whatever its lock."""
        if cell.device == "cuda" and (lack := self.survey(cell.settings.base_image).lack):
            raise Skipped(str(lack))
        if CHOICE in cell.env and (cell.device == "cuda" or cell.env[CHOICE] not in ("", "-1")):
            raise HarnessError(f"`env` sets {CHOICE}, but `device` decides what a cell sees; set it on the host")

    def admit(self, cell: Cell, lock: Lock) -> Mapping[str, str] | None:
        """Before downloading: the card and driver that the cell will get, which enter its reuse key. Raises Skipped."""
        if cell.device == "cpu":
            return None
        if cell.device == "stub":
            return {"card": "none", "driver": f"stub {stub_version(self._stub(cell, lock))}"}
        own_torch = "torch" in cell.settings.indexes or any(p.name == "torch" and p.built_from for p in lock.packages)
        default_torch = lock.runtime.platform.machine == "x86_64" and not own_torch
        needs, reasons = list(builds(_toolkit(cell, lock), lock.versions, default_torch=default_torch)), []
        for card in self.survey(cell.settings.base_image).cards:
            found = (misfit(need, card=card.name, capability=card.capability, driver=card.driver) for need in needs)
            if (reason := next(filter(None, found), None)) is None:
                return card.model
            reasons.append(reason)
        raise Skipped("; ".join(dict.fromkeys(reasons)))

    @contextmanager
    def equip(self, cell: Cell, job: Job, gpu: Mapping[str, str] | None) -> Iterator[Job]:
        """The job with its device, which is the cell's alone until the block ends."""
        if release := _toolkit(cell, job.lock):
            folder = f"/{TOOLKIT_FOLDERS[job.lock.runtime.platform.machine]}" if is_split(release) else ""
            job = replace(job, paths={**job.paths, "CUDA_PATH": (f"runtime{folder}",)})
        if cell.device == "stub":
            folders = {**job.folders, "stub": stub_folder(self._stub(cell, job.lock), self._store)}
            job = replace(job, folders=folders, paths={**job.paths, "LD_LIBRARY_PATH": ("stub",)})
        if cell.device != "cuda":
            yield _attached(job, HIDDEN)
            return
        route, source = self.survey(job.base_image).route, (INCELL / "exercise.py").read_text()
        assert route, "the cell was screened"
        held = {"torch": "torch" in job.lock.versions, "cupy": installed_cupy(job.lock.versions)}
        before = tuple(("python", "-c", source, name) for name, holds in held.items() if holds)
        with self._borrow(job.base_image, gpu) as card:
            job = replace(job, before=before, outer_env={**job.outer_env, CHOICE: card.uuid})
            yield _attached(job, route.attach(card))

    def review(self, cell: Cell, job: Job, outcome: Outcome) -> None:
        """Inside that block: raises Skipped or HarnessError if the outcome speaks of the hardware, not of the cell."""
        if cell.device == "stub":
            review_probe(outcome)
        elif cell.device == "cuda":
            card = self._lent[job.outer_env[CHOICE]]
            review_outcome(outcome, card, lambda: self._look_at(card, job.base_image))

    def _stub(self, cell: Cell, lock: Lock) -> Runtime:
        return solve_stub(self._runtimes, lock.runtime.platform, _toolkit(cell, lock))

    @contextmanager
    def _borrow(self, base_image: str, model: Mapping[str, str] | None) -> Iterator[Card]:
        """Waits for a sound card of this model that no cell has, in this run or in another with the same cache."""
        cards = [card for card in self.survey(base_image).cards if card.model == model]
        while True:
            for card in list(cards):
                guard = self._store.cache.guard(f"card-{card.uuid}")
                with suppress(Timeout):
                    guard.acquire(blocking=False)
                if not guard.is_locked:
                    continue
                try:
                    if (now := self._look_at(card, base_image)) and not now.is_full:
                        self._lent[card.uuid] = now
                        yield card
                        return
                finally:
                    guard.release()
                cards.remove(card)
                if not cards:
                    trouble = "has been filled by another process" if now else "was lost in mid-run"
                    raise HarnessError(f"the {card.name} {trouble}; check `nvidia-smi`, and run again")
            self._activity.sleep(0.05)

    def _look_at(self, card: Card, base_image: str) -> Card | None:
        """None once it has gone."""
        if route := self.survey(base_image).route:
            with suppress(Skipped):
                return next((now for now in self._prober.cards(route, base_image) if now.uuid == card.uuid), None)
        return None


def _toolkit(cell: Cell, lock: Lock) -> str | None:
    return toolkit(cell.device, cell.axes.get("cuda"), lock.versions)


def _attached(job: Job, attachment: Attachment) -> Job:
    container = {**job.container, **attachment.container}
    return replace(job, outer_env={**job.outer_env, **attachment.env}, container=container)
