"""Cards as values, from what nvidia-smi says of them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from compatgrid.base.errors import Skipped
from compatgrid.cuda.fit import capability_of
from compatgrid.model.host import Card
from compatgrid.standalone.card_locks import query_cards, visible_uuids


def list_cards(run: Callable[[Sequence[str]], str]) -> list[Card]:
    """Returns the cards that nvidia-smi lists, through `run`. Raises Skipped with its words if it lists none."""
    try:
        return list(map(card_of, query_cards(run)))
    except LookupError as error:
        raise Skipped(str(error)) from None


def card_of(row: Mapping[str, Any]) -> Card:
    capability = row["capability"] or capability_of(row["name"])  # an old driver does not say
    return Card(**{**row, "capability": capability})


def filter_visible(cards: Sequence[Card], setting: str | None) -> list[Card]:
    """Returns the cards that this value of CUDA_VISIBLE_DEVICES leaves."""
    by_uuid = {card.uuid: card for card in cards}
    uuid_by_index = {card.index: card.uuid for card in cards}
    return [by_uuid[uuid] for uuid in visible_uuids(uuid_by_index, setting)]
