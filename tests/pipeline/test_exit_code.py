"""When a run that requires a card has measured enough."""

from dataclasses import replace

import pytest

from compatgrid.model.cell import Cell, Scenario
from compatgrid.model.record import Record
from compatgrid.model.settings import Settings
from compatgrid.model.status import Status
from compatgrid.pipeline.exit_code import conclude

ON_CPU = Record(id="", scenario="s", axes={}, status=Status.PASS, executed=True)
ON_CARD = replace(ON_CPU, axes={"device": "cuda"}, gpu={"card": "Tesla T4", "driver": "570"})
REUSED = replace(ON_CARD, cached=True)
SKIPPED_ITSELF = replace(ON_CARD, status=Status.SKIPPED)
NO_CARD = replace(ON_CARD, status=Status.SKIPPED, executed=False, gpu=None)
BEYOND = replace(NO_CARD, beyond_card=True)
CONFLICT = replace(NO_CARD, status=Status.CONFLICT)


def concluded(records, tmp_path, **options):
    records = [replace(record, id=str(number)) for number, record in enumerate(records)]
    scenario = Scenario(name="s", root=tmp_path)
    settings = Settings(expect=["pass", "conflict", "skipped"])
    cells = [Cell(id=record.id, scenario=scenario, axes=record.axes, settings=settings) for record in records]
    return conclude(cells, records, require_gpu=False, unrecorded=0, **{"require_card": True, **options})


@pytest.mark.parametrize(
    ("records", "whole", "shard"),
    [
        ([ON_CARD, BEYOND], 0, 0),
        ([REUSED, BEYOND], 0, 0),
        ([ON_CPU], 0, 0),
        ([BEYOND], 3, 0),
        ([ON_CPU, BEYOND], 3, 0),
        ([ON_CPU, CONFLICT], 3, 0),
        ([CONFLICT, BEYOND], 3, 0),
        ([SKIPPED_ITSELF], 3, 0),
        ([ON_CPU, NO_CARD], 3, 3),
    ],
)
def test_the_whole_needs_a_cell_on_the_card_and_a_shard_only_a_working_card(records, whole, shard, tmp_path):
    assert concluded(records, tmp_path)[0] == whole
    assert concluded(records, tmp_path, is_shard=True)[0] == shard


def test_without_the_flag_an_idle_card_is_no_failure(tmp_path):
    assert concluded([ON_CPU, BEYOND], tmp_path, require_card=False)[0] == 0


def test_a_shard_that_its_host_had_to_skip_has_measured_nothing(tmp_path):
    assert concluded([NO_CARD], tmp_path, require_card=False, is_shard=True)[0] == 3


def test_the_summary_counts_the_cells_on_the_card_and_beyond_it(tmp_path):
    _, why = concluded([ON_CPU, ON_CARD, REUSED, BEYOND, CONFLICT], tmp_path)
    assert why.endswith("Of 4 cuda cells, 2 ran on the card (1 reused), and 1 was beyond the card or its driver.")
