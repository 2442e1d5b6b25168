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

Probe = Callable[[Sequence[str], Attachment, str], str]


class CardPool:
    def __init__(self, context: RunContext, routes: Sequence[Route], probe: Probe) -> None:
        self._context, self._probe = context, probe
        self._routes = {route.name: route for route in routes}
        self._surveys: Once[CardSurvey] = Once()

    def survey(self, base_image: str) -> CardSurvey:
        """Raises HarnessError if the engine fails for a reason that has nothing to do with GPUs."""
        return self._surveys.get(base_image, lambda: self._survey(base_image))

    @contextmanager
    def lend(self, job: Job) -> Iterator[tuple[Card | None, Attachment]]:
        """A cuda job waits for a sound card that no job has, in any run or bundle on this host."""
        if job.device != "cuda":
            yield None, Attachment(env={}) if job.step == "build" else HIDDEN
            return
        survey, trouble = self.survey(job.base_image), "this host has no card of the model that the job needs"
        cards = {
            card.uuid: card for card in survey.cards if job.gpu in (None, card.model) and job.card in (None, card.uuid)
        }
        while cards:
            with take_card(list(cards), self._context.sleep) as uuid:
                card = cards.pop(uuid)
                now = self.look_at(card, job.base_image)
                if now and not now.is_full:
                    attachment = self._routes[str(survey.route)].attach(card)
                    env = {**attachment.env, "CUDA_VISIBLE_DEVICES": uuid}
                    yield now, Attachment(env=env, container=attachment.container)
                    return
            if now:
                trouble = f"the {card.name} has been filled by another process"
            else:
                trouble = f"the {card.name} stopped responding during the run"
        raise HarnessError(f"{trouble}; check `nvidia-smi`, and run again")

    def look_at(self, card: Card, base_image: str) -> Card | None:
        """The card as it is now, or None once it has gone."""
        with suppress(Skipped):
            cards = self._list(self._routes[str(self.survey(base_image).route)], base_image)
            return next((now for now in cards if now.uuid == card.uuid), None)
        return None

    def _list(self, route: Route, base_image: str) -> list[Card]:
        return list_cards(lambda command: self._probe(command, route.attach(None), base_image))

    def _survey(self, base_image: str) -> CardSurvey:
        refusals = {}
        for name, route in self._routes.items():
            try:
                cards = filter_visible(self._list(route, base_image), os.environ.get("CUDA_VISIBLE_DEVICES"))
            except Skipped as refusal:
                unknown = Diagnosis("", f"no GPU can be reached through {name}: {refusal}", "check `nvidia-smi`")
                refusals[name] = diagnose(str(refusal), (*BROKEN, *ABSENT)) or unknown
                continue
            hidden = Diagnosis("", "CUDA_VISIBLE_DEVICES names none of this host's cards", "unset it, or name one")
            return CardSurvey(route=name, cards=tuple(cards), problem=None if cards else hidden, refusals=refusals)
        return CardSurvey(problem=_root_cause(list(refusals.values())), refusals=refusals)


def _root_cause(refusals: Sequence[Diagnosis]) -> Diagnosis:
    if broken := next((refusal for refusal in refusals if refusal not in ABSENT), None):
        return broken
    is_remote = not (os.environ.get("DOCKER_HOST") or "unix:").startswith("unix:")
    if not (is_remote or shutil.which("nvidia-smi")):
        return NO_DRIVER
    return next((ignored for ignored in IGNORED if ignored in refusals), NO_TOOLKIT)
