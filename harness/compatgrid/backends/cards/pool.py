"""Finds the cards that jobs can reach, and lends each to one job at a time."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from compatgrid.backends.cards.listing import filter_visible, list_cards
from compatgrid.backends.cards.routes import HIDDEN, Attachment, Route
from compatgrid.base.errors import HarnessError, Skipped
from compatgrid.base.run_context import Once, RunContext
from compatgrid.cuda.diagnoses import ABSENT, BROKEN, IGNORED, NO_DRIVER, NO_TOOLKIT, diagnose
from compatgrid.model.host import Card, CardSurvey, Diagnosis
from compatgrid.model.job import Job
from compatgrid.standalone.card_locks import take_card

Probe = Callable[[Sequence[str], Attachment, str], str]  # as HostExecutor._probe
ALL_HIDDEN = Diagnosis("", "CUDA_VISIBLE_DEVICES names none of this host's cards", "unset it, or name one")


class CardPool:
    def __init__(self, context: RunContext, routes: Sequence[Route], probe: Probe) -> None:
        self._context = context
        self._probe = probe
        self._routes = {route.name: route for route in routes}
        self._surveys: Once[CardSurvey] = Once()

    def survey(self, base_image: str) -> CardSurvey:
        """Returns the cards, and the route that reaches them. Raises HarnessError if the engine itself fails."""
        return self._surveys.get(base_image, lambda: self._survey(base_image))

    @contextmanager
    def lend(self, job: Job) -> Iterator[tuple[Card | None, Attachment]]:
        """Yields the job's card, if it gets one, and how to attach that or hide the others.

        A cuda job waits for a sound card that no job has, in any run or bundle on this host.
        """
        if job.device != "cuda":
            attachment = Attachment(env={}) if job.step == "build" else HIDDEN
            yield None, attachment
            return
        untried = {card.uuid: card for card in self.survey(job.base_image).cards if _suits(card, job)}
        trouble = "this host has no card of the model that the job needs"
        while untried:
            with take_card(list(untried), self._context.sleep) as uuid:
                card = untried.pop(uuid)
                now = self.look_at(card, job.base_image)
                if now is None:
                    trouble = f"the {card.name} stopped responding during the run"
                elif now.is_full:
                    trouble = f"the {card.name} has been filled by another process"
                else:
                    attachment = self._route(job.base_image).attach(card)
                    env = {**attachment.env, "CUDA_VISIBLE_DEVICES": uuid}
                    yield now, Attachment(env=env, container=attachment.container)
                    return
        raise HarnessError(f"{trouble}; check `nvidia-smi`, and run again")

    def look_at(self, card: Card, base_image: str) -> Card | None:
        """Returns the card as it is now, or None once it has gone."""
        with suppress(Skipped):
            for now in self._list(self._route(base_image), base_image):
                if now.uuid == card.uuid:
                    return now
        return None

    def _route(self, base_image: str) -> Route:
        """Returns the route that worked in the survey."""
        return self._routes[str(self.survey(base_image).route)]

    def _list(self, route: Route, base_image: str) -> list[Card]:
        return list_cards(lambda command: self._probe(command, route.attach(None), base_image))

    def _survey(self, base_image: str) -> CardSurvey:
        """Tries the routes in turn, until one lists a card."""
        refusals = {}
        for name, route in self._routes.items():
            try:
                cards = self._list(route, base_image)
            except Skipped as refusal:
                unknown = Diagnosis("", f"no GPU can be reached through {name}: {refusal}", "check `nvidia-smi`")
                refusals[name] = diagnose(str(refusal), (*BROKEN, *ABSENT)) or unknown
                continue
            visible = filter_visible(cards, os.environ.get("CUDA_VISIBLE_DEVICES"))
            problem = None if visible else ALL_HIDDEN
            return CardSurvey(route=name, cards=tuple(visible), problem=problem, refusals=refusals)
        return CardSurvey(problem=_root_cause(list(refusals.values())), refusals=refusals)


def _suits(card: Card, job: Job) -> bool:
    """Whether it is the model and the very card that the job names, as far as it names them."""
    return job.gpu in (None, card.model) and job.card in (None, card.uuid)


def _root_cause(refusals: Sequence[Diagnosis]) -> Diagnosis:
    """Picks the problem to report when every route has been refused."""
    for refusal in refusals:
        if refusal not in ABSENT:  # the route exists, and is broken
            return refusal
    engine = os.environ.get("DOCKER_HOST")
    engine_is_here = not engine or engine.startswith("unix:")
    if engine_is_here and not shutil.which("nvidia-smi"):
        return NO_DRIVER
    for ignored in IGNORED:
        if ignored in refusals:
            return ignored
    return NO_TOOLKIT
