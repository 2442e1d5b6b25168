"""What a gated run is compared with."""

from pathlib import Path

import pytest

from compatgrid.grid_run.baseline import AcceptedVerdicts
from compatgrid.model.cell import Cell, Scenario
from compatgrid.model.settings import Settings
from compatgrid.output.changes import DiffContext
from compatgrid.results.thin import thin
from tests.support.made import record, store


def night(number, words):
    """The record that words such as `gated local fail` describe."""
    *marks, status = words.split()
    fields = {"gated": "gated" in marks, "backend": "local" if "local" in marks else "docker"}
    if "partial" in marks:
        fields["part_of"] = "whole"
    return record(status, night=number, fields=fields)


@pytest.mark.parametrize(
    ("history", "tonight", "regressed"),
    [
        ("pass", "fail", True),
        ("pass", "conflict", True),
        ("fail", "fail", False),
        ("pass, fail", "fail", False),
        ("pass, gated fail", "fail", True),
        ("pass, gated fail, gated fail, gated fail", "fail", True),
        ("pass, gated fail", "pass", False),
        ("pass, gated fail, fail, gated fail, gated fail, gated fail", "fail", False),
        ("gated fail", "fail", False),
        ("fail, gated pass", "fail", True),
        ("fail, gated pass, gated fail", "fail", True),
        ("pass, error", "fail", True),
        ("pass, partial fail", "fail", True),
        ("pass", "local fail", True),
        ("pass, gated local fail", "local fail", True),
        ("pass, local fail", "local fail", False),
        ("pass, local fail", "fail", True),
    ],
)
def test_the_baseline_is_the_last_verdict_that_no_gate_refused(tmp_path, history, tonight, regressed):
    store(tmp_path, [night(number, words) for number, words in enumerate(history.split(","), 1)])
    thin(tmp_path)
    new = night(20, tonight)
    cell = Cell(id=new.id, scenario=Scenario(name="demo", root=Path()), axes={}, settings=Settings())
    baseline = AcceptedVerdicts(tmp_path, [cell], DiffContext())
    assert baseline.has(new)
    assert bool(baseline.regression(new, DiffContext())) is regressed
