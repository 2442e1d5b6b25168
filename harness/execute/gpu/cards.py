"""The cards that nvidia-smi lists, and those of them that CUDA_VISIBLE_DEVICES leaves us."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness.cuda.fit import capability_of
from harness.errors import Skipped

FIELDS = "index,uuid,name,driver_version,memory.total,memory.free"
ROW = re.compile(r"^(\d+), *(GPU-[\w-]+), *(.+?), *(\d+(?:\.\d+)*), *([^,]+), *([^,\n]+)(?:, *(.+))?$", re.MULTILINE)
LEAST_FREE = 512  # MiB; a CUDA context alone takes most of this
OTHERS_SHARE = 0.1  # an idle card shows a few percent in use, for the driver and a desktop


@dataclass(frozen=True, kw_only=True)
class Card:
    index: str
    uuid: str
    name: str
    driver: str
    capability: str | None
    total: int | None  # MiB; a card that shares the host's memory reports none
    free: int | None

    @property
    def model(self) -> dict[str, str]:
        """What is recorded. Two cards that agree in it give the same results."""
        return {"card": self.name, "driver": self.driver}

    @property
    def is_full(self) -> bool:
        return self.free is not None and self.free < LEAST_FREE

    @property
    def is_shared(self) -> bool:
        """Whether something holds much of its memory. Ask while no cell does."""
        return self.total is not None and self.free is not None and self.total - self.free > OTHERS_SHARE * self.total


def list_cards(run: Callable[[Sequence[str]], str]) -> list[Card]:
    """`run` gives all that a command prints. Raises Skipped with nvidia-smi's words if it lists no card."""
    for fields in (f"{FIELDS},compute_cap", FIELDS):  # old drivers lack the last field
        said = run(["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"])
        if "compute_cap" not in said:
            break
    if cards := [_card(*row) for row in ROW.findall(said)]:
        return cards
    raise Skipped(" ".join(said.split())[:500] or "No devices were found")


def visible(cards: Sequence[Card], setting: str | None) -> list[Card]:
    """As CUDA reads it: indexes or the starts of UUIDs, up to the first that names no card."""
    if setting is None:
        return list(cards)
    chosen: list[Card] = []
    for word in map(str.strip, setting.split(",")):
        found = [card for card in cards if word == card.index or (word[:4] == "GPU-" and card.uuid.startswith(word))]
        if len(found) != 1:
            break
        chosen += found
    return list(dict.fromkeys(chosen))


def _card(index: str, uuid: str, name: str, driver: str, total: str, free: str, capability: str) -> Card:
    return Card(
        index=index,
        uuid=uuid,
        name=name,
        driver=driver,
        capability=capability if re.fullmatch(r"\d+\.\d+", capability) else capability_of(name),
        total=int(total) if total.isdigit() else None,
        free=int(free) if free.isdigit() else None,
    )
