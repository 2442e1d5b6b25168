import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from compatgrid.base.errors import HarnessError, UsageError
from compatgrid.model.record import Failure
from compatgrid.results.folder import RunFile, to_line
from compatgrid.results.record_reader import read_records
from tests.support.made import HOSTILE, record, store


@pytest.mark.parametrize("text", HOSTILE)
def test_a_record_comes_back_as_it_was_written(tmp_path, text):
    failures = (Failure(type="E", message=text, test="t"),)
    fields = {"log": text, "failures": failures, "gpu": {"card": "T4"}, "declared": {"a": {"b": "<2"}}}
    written = record("fail", error=f"E: {text}", axes={"env.X": text}, fields=fields)
    RunFile(tmp_path, "one").append(written)
    assert list(read_records(tmp_path)) == [written]


def test_threads_never_mix_their_lines(tmp_path):
    file = RunFile(tmp_path, "one")
    written = [record(lib=f"1.{n}", fields={"log": "x" * 20_000}) for n in range(50)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(file.append, written))
    assert sorted(r.id for r in read_records(tmp_path)) == sorted(r.id for r in written)


def test_a_run_goes_on_recording_after_its_folder_is_deleted(tmp_path):
    file = RunFile(tmp_path / "results", "one")
    file.append(record(lib="1"))
    shutil.rmtree(tmp_path / "results")
    file.append(record(lib="2"))
    assert [r.axes for r in read_records(tmp_path)] == [{"lib": "2"}]


def test_a_folder_that_cannot_be_written_is_named_as_the_cause(tmp_path):
    (tmp_path / "runs").write_text("")
    with pytest.raises(HarnessError, match="cannot write to the results folder"):
        RunFile(tmp_path, "one").append(record())


GOOD = json.loads(to_line(record(lib="2")))


@pytest.mark.parametrize(
    "line",
    [
        to_line(record(lib="2"))[:-40].encode(),
        b"\0\0\0\xff",
        b"[1]",
        b"[" * 100_000,
        json.dumps(GOOD | {"axes": None}).encode(),
        json.dumps(GOOD | {"installed": {"lib": 2}}).encode(),
        json.dumps(GOOD | {"status": "great"}).encode(),
    ],
    ids=["torn", "binary", "list", "deep", "axes", "installed", "status"],
)
def test_a_damaged_line_costs_only_itself(tmp_path, caplog, line):
    store(tmp_path, [record(lib="1")])
    with (tmp_path / "runs" / "night-01.jsonl").open("ab") as stream:
        stream.write(line)
    assert [r.axes for r in read_records(tmp_path)] == [{"lib": "1"}]
    assert "night-01.jsonl:2 is incomplete or damaged" in caplog.text


def test_unknown_fields_are_passed_over_but_a_newer_format_is_refused(tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps(GOOD | {"novel": 1}))
    assert len(list(read_records(tmp_path))) == 1
    (tmp_path / "b.jsonl").write_text('{"version":2,"cell":{}}\n')
    with pytest.raises(UsageError, match=r"b\.jsonl:1 is in format 2.*upgrade"):
        list(read_records(tmp_path))
