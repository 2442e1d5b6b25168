"""The cards that nvidia-smi lists, and those of them that CUDA_VISIBLE_DEVICES leaves us."""

import re
from collections.abc import Callable, Sequence

from harness.cuda.fit import capability_of
from harness.errors import Skipped
from harness.model.host import Card

FIELDS = "index,uuid,name,driver_version,memory.total,memory.free"
ROW = re.compile(r"^(\d+), *(GPU-[\w-]+), *(.+?), *(\d+(?:\.\d+)*), *([^,]+), *([^,\n]+)(?:, *(.+))?$", re.MULTILINE)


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
