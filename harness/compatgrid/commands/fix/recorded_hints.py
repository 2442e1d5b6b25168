"""What the recorded results suggest: the passing cell of the same scenario that is most like the start."""

from pathlib import Path

from compatgrid.commands.fix.starting_point import Start
from compatgrid.model.record import Record
from compatgrid.results.history import read_histories
from compatgrid.results.search_steps import is_search_step


def most_similar_pass(results: Path, start: Start) -> dict[str, str]:
    """Returns that cell's versions of the start's packages, those on its axes first.

    The steps of searches are left out, so that a search which is run again takes the same way, and reuses them.
    """
    passes = []
    for history in read_histories(results) if results.exists() else ():
        record = history.last_pass
        if record and record.scenario == start.record.scenario and not is_search_step(record):
            passes.append(record)

    def distance(record: Record) -> tuple[int, str]:
        differences = sum(record.versions.get(name) != version for name, version in start.versions.items())
        return differences, record.id

    if not passes:
        return {}
    nearest = min(passes, key=distance)
    names = sorted(start.versions.keys() & nearest.installed.keys(), key=lambda name: (name not in nearest.axes, name))
    return {name: nearest.installed[name] for name in names}
