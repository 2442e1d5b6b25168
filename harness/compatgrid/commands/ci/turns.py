"""Keeps, among the results, which share ran last. Shares take turns by that, so a night that is missed skips none."""

from pathlib import Path

from compatgrid.commands.ci.handover import RESULTS, handed_over
from compatgrid.project.generated import DETAILS

LAST_NIGHT = Path(DETAILS, "last-night.txt")


def note_turn(results: Path, number: int) -> None:
    path = results / LAST_NIGHT
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{number}\n", encoding="utf-8")


def next_turns(results: Path, count: int) -> list[int]:
    """Returns the number of every share, starting with the one whose turn it is."""
    last = _last_turn(results)
    if last >= count:
        last = 0
    return [*range(last + 1, count + 1), *range(1, last + 1)]


def _last_turn(results: Path) -> int:
    """Returns 0 if no share has run. Results from the cache are newer than any that are committed."""
    for folder in (handed_over(RESULTS), results):
        try:
            return max(0, int((folder / LAST_NIGHT).read_text(encoding="utf-8-sig")))
        except (FileNotFoundError, ValueError):
            continue
    return 0
