"""Counts the `cuda` cells that ran on a card, and those that were beyond it."""

from collections.abc import Iterable
from dataclasses import dataclass

from compatgrid.base.text import plural
from compatgrid.model.record import Record
from compatgrid.model.status import Status


@dataclass(frozen=True, kw_only=True)
class CardUse:
    cells: int
    ran: int  # a reused result counts, since it is from the same model of card and the same driver
    reused: int  # of those that ran
    beyond: int  # they were skipped because a working card, or its driver, cannot run their builds

    @property
    def is_idle(self) -> bool:
        """Whether there were cells for the card, and none of them ran on it."""
        return self.cells > 0 and self.ran == 0

    @property
    def sentence(self) -> str:
        reused = f" ({self.reused:,} reused)" if self.reused else ""
        verb = "was" if self.beyond == 1 else "were"
        return (
            f"Of {plural(self.cells, 'cuda cell')}, {self.ran:,} ran on the card{reused},"
            f" and {self.beyond:,} {verb} beyond the card or its driver."
        )


def card_use(records: Iterable[Record]) -> CardUse:
    for_card = [record for record in records if record.device == "cuda"]
    ran = [record for record in for_card if _ran_on_card(record)]
    return CardUse(
        cells=len(for_card),
        ran=len(ran),
        reused=sum(record.cached for record in ran),
        beyond=sum(record.beyond_card for record in for_card),
    )


def _ran_on_card(record: Record) -> bool:
    """A scenario that skipped itself had a card, and measured nothing on it."""
    return record.executed and record.card is not None and record.status is not Status.SKIPPED
