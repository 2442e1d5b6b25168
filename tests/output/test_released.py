"""Records that the first release wrote."""

import json
from pathlib import Path

from compatgrid.results.folder import to_line
from compatgrid.results.record_reader import read_records

SAMPLE = Path(__file__).parents[1] / "results" / "released.jsonl"
STORED = {data["id"]: data for data in map(json.loads, SAMPLE.read_text().splitlines())}


def test_every_stored_field_comes_back():
    again = {record.id: json.loads(to_line(record)) for record in read_records(SAMPLE)}
    assert {name: {key: data[key] for key in STORED[name]} for name, data in again.items()} == STORED


def test_the_commands_read_them(view, tmp_path):
    (tmp_path / "results").mkdir()
    (tmp_path / "results" / "run.jsonl").write_bytes(SAMPLE.read_bytes())
    report = view("report", "--json")
    assert {c["id"]: (c["status"], c["stale"]) for c in report.cells} == {
        name: (data["status"], False) for name, data in STORED.items()
    }
    assert view("diff", "results", "results", "--json").json["counts"]["unchanged"] == len(STORED)
    for name, data in STORED.items():
        shown = view("show", name, "--json").json
        assert {key: shown[key] for key in data} == data
    [cause] = view("explain", "from_dlpack", "--offline", "--json").json["causes"]
    assert cause["rule"] == "numpy>=1.22.0"
