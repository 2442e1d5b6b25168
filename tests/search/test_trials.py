from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from compatgrid.base.run_context import in_parallel
from compatgrid.model.cell import Cell, Scenario
from compatgrid.model.origin import Origin
from compatgrid.model.record import Record
from compatgrid.model.settings import Settings
from compatgrid.model.status import Status
from compatgrid.search.pinning import pinned
from compatgrid.search.trials import OutOfTime, Trial, Trials


def trial(name):
    cell = Cell(id=name, scenario=Scenario(name="s", root=Path()), axes={}, settings=Settings())
    return Trial(name=name, cell=cell)


def trials_with(first=Status.PASS, again=Status.PASS, **options):
    """Returns a runner of trials, and the list of the cells that it has started."""
    started = []

    def measure(cell, fresh):
        started.append(cell.id)
        return Record(id=cell.id, scenario="s", axes={}, status=again if fresh else first, origin=cell.origin)

    runner = SimpleNamespace(measure=measure, jobs=2, keep_to_one_kind=lambda cells: None)
    return Trials(runner, **options), started


def same_status(first, again):
    return first.status is again.status


def test_a_cell_runs_once_however_often_it_is_asked_for():
    trials, started = trials_with()
    in_parallel(trials.record, [trial("a")] * 8, 8)
    trials.records([trial("a"), trial("b"), trial("b")])
    assert started == ["a", "b"]


def test_a_steady_trial_is_confirmed_by_every_rerun():
    trials, started = trials_with()
    assert trials.confirm([trial("a")], 2, same_status) is None
    assert len(started) == 3


def test_confirming_ends_at_the_first_run_that_disagrees():
    trials, started = trials_with(again=Status.FAIL)
    assert trials.confirm([trial("a")], 5, same_status).record.status is Status.FAIL
    assert len(started) == 2


def test_reruns_of_one_environment_are_shared():
    trials, started = trials_with()
    list(trials.reruns([trial("a")], 1, shared_as="key"))
    list(trials.reruns([trial("b")], 2, shared_as="key"))
    assert started == ["a", "b"]


def test_no_cell_starts_once_the_budget_is_spent():
    trials, started = trials_with(budget=0)
    with pytest.raises(OutOfTime):
        trials.record(trial("a"))
    assert started == []


def test_a_variant_names_its_search_and_the_cell_before_any_pin():
    trials, _ = trials_with(search="bisect")
    settings = Settings.model_validate({"with": ["dep>=1", "own @ https://me:secret@example.test/own.whl"]})
    start = replace(trial("start").cell, axes={"lib": "latest"}, settings=settings)
    variant = pinned(start, {"lib": "1.0", "dep": "2.0"}).vary(as_of="2020-01-01")
    requirements = ("dep>=1", "own @ https://example.test/own.whl")
    expected = Origin(search="bisect", cell="start", axes={"lib": "latest"}, requirements=requirements)
    assert trials.record(Trial(name="variant", cell=variant)).origin == expected


def test_a_cell_of_the_grid_has_no_origin():
    trials, _ = trials_with(search="bisect")
    assert trials.record(trial("a")).origin is None


def test_errors_of_the_harness_are_kept():
    trials, _ = trials_with(first=Status.ERROR)
    trials.records([trial("a"), trial("b")])
    assert [run.trial.name for run in trials.errors] == ["a", "b"]
