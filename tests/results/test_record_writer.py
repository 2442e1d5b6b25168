"""Which earlier record a run may reuse."""

from compatgrid.results.record_writer import RecordWriter
from compatgrid.results.thin import thin
from tests.support.made import record, store

CELL = record().id


def keyed(status="pass", *, night, key="k", **axes):
    return record(status, night=night, fields={"key": key}, **axes)


def test_the_newest_record_with_the_key_is_reused(tmp_path):
    store(tmp_path, [keyed(night=1), keyed("fail", night=2), keyed(night=3, key="other")])
    assert RecordWriter(tmp_path).reusable("k", CELL) == keyed("fail", night=2)


def test_no_record_is_reused_over_a_newer_timeout(tmp_path):
    store(tmp_path, [keyed(night=1), keyed("fail", night=2, key=None)])
    assert RecordWriter(tmp_path).reusable("k", CELL) is None


def test_a_record_is_found_though_pruning_has_moved_its_line(tmp_path):
    repeated = [keyed(night=night, key="other", lib="2") for night in (1, 2, 3)]
    store(tmp_path, [*repeated, keyed(night=1), keyed(night=1, key="last", lib="3")])
    writer = RecordWriter(tmp_path)
    assert thin(tmp_path)[0] == 1
    assert writer.reusable("k", CELL) == keyed(night=1)


def test_a_record_whose_file_has_gone_is_not_reused(tmp_path):
    store(tmp_path, [keyed(night=1)])
    writer = RecordWriter(tmp_path)
    (tmp_path / "runs/night-01.jsonl").unlink()
    assert writer.reusable("k", CELL) is None
