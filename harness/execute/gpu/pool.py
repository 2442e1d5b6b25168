"""Lends each card to one `cuda` cell at a time."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace

from filelock import Timeout

from harness.cache import Cache
from harness.cuda.cupy import installed_cupy
from harness.errors import HarnessError, Skipped
from harness.execute.cell_folder import INCELL, Job
from harness.execute.docker.executor import DockerExecutor
from harness.execute.gpu.cards import Card
from harness.execute.gpu.review import review_outcome
from harness.execute.gpu.routes import Prober, Survey
from harness.execute.outcome import Outcome
from harness.model.cell import Cell
from harness.run_context import Once, RunContext

CHOICE = "CUDA_VISIBLE_DEVICES"


def exercised(job: Job, installed: Mapping[str, str], python: str = "python") -> Job:
    """With one device operation first, in each of torch and cupy: test suites skip silently when those are broken."""
    source = (INCELL / "exercise.py").read_text()
    held = {"torch": "torch" in installed, "cupy": installed_cupy(installed)}
    return replace(job, before=tuple((python, "-c", source, name) for name, holds in held.items() if holds))


class Pool:
    """The cards that containers can reach, or with no `docker`, those of local processes."""

    def __init__(self, docker: DockerExecutor | None, cache: Cache, context: RunContext) -> None:
        self._cache, self._context, self._prober = cache, context, Prober(docker, context)
        self._surveys: Once[Survey] = Once()
        self._lent: dict[str, Card] = {}  # by UUID, each as it was just before its cell started

    def survey(self, base_image: str) -> Survey:
        return self._surveys.get(base_image, lambda: self._prober.survey(base_image))

    def screen(self, cell: Cell) -> None:
        if cell.device == "cuda" and (lack := self.survey(cell.settings.base_image).lack):
            raise Skipped(str(lack))
        if CHOICE in cell.env and (cell.device == "cuda" or cell.env[CHOICE] not in ("", "-1")):
            raise HarnessError(f"`env` sets {CHOICE}, but `device` decides what a cell sees; set it on the host")

    @contextmanager
    def lend(self, job: Job, *, model: Mapping[str, str] | None = None) -> Iterator[tuple[Job, Card]]:
        """The job of a screened cell, with a card of this model, or of any."""
        route = self.survey(job.base_image).route
        assert route, "the cell was screened"
        with self._borrow(job.base_image, model) as card:
            job = replace(job, outer_env={**job.outer_env, CHOICE: card.uuid})
            yield route.attach(card).to(job), card

    def review(self, job: Job, outcome: Outcome) -> None:
        """While the job still has its card."""
        card = self._lent[job.outer_env[CHOICE]]
        review_outcome(outcome, card, lambda: self._look_at(card, job.base_image))

    @contextmanager
    def _borrow(self, base_image: str, model: Mapping[str, str] | None) -> Iterator[Card]:
        """Waits for a sound card that no cell has, in this run or in another with the same cache."""
        cards = [card for card in self.survey(base_image).cards if model in (None, card.model)]
        while True:
            for card in list(cards):
                guard = self._cache.guard(f"card-{card.uuid}")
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
            self._context.sleep(0.05)

    def _look_at(self, card: Card, base_image: str) -> Card | None:
        """None once it has gone."""
        if route := self.survey(base_image).route:
            with suppress(Skipped):
                return next((now for now in self._prober.cards(route, base_image) if now.uuid == card.uuid), None)
        return None
