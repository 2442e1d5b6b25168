import json
import random
from dataclasses import replace

from compatgrid.results.record_reader import read_records
from compatgrid.results.record_writer import RecordWriter
from compatgrid.results.test_results import read_test_results
from compatgrid.results.thin import thin
from tests.support.made import record

OUTCOMES = {"tests.test_a::test_b[\udcff]": "passed", "tests.test_a::test_c": "skipped"}


def stored(folder):
    return list(folder.rglob("*.xz"))


def test_ten_thousand_tests_take_little_room_and_a_reused_result_no_more(tmp_path):
    pick, words = (
        random.Random(0).choice,
        sorted(
            {word for name in dir(json.decoder) + dir(str) + dir(random) for word in name.lower().split("_") if word}
        ),
    )
    outcomes = {
        f"tests.unit.test_{words[n // 100]}.Test{words[n // 20 % 50].title()}::"
        f"test_{pick(words)}_{pick(words)}_{pick(words)}[{pick(['int8', 'float32', 'None'])}-{n % 20}]": "passed"
        for n in range(10_000)
    }
    first = RecordWriter(tmp_path).write(record(fields={"key": "k"}), outcomes)
    assert sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) < 100_000
    writer = RecordWriter(tmp_path)
    reused = writer.write(replace(record(night=2), test_results=writer.reusable("k", first.id).test_results))
    assert len(stored(tmp_path)) == 1
    assert read_test_results(tmp_path, reused) == outcomes


def test_pruning_drops_what_nothing_refers_to_but_not_beside_a_run(tmp_path):
    for night in range(1, 5):
        written = RecordWriter(tmp_path).write(record(night=night), {f"test_{night}": "passed"})
        if night < 3:
            (tmp_path / "runs" / f"{written.run}.jsonl").unlink()
    running = RecordWriter(tmp_path)
    thin(tmp_path)
    assert len(stored(tmp_path)) == 4
    del running
    assert thin(tmp_path)[1] > 0
    kept = [name for one in read_records(tmp_path) for name in read_test_results(tmp_path, one)]
    assert (sorted(kept), len(stored(tmp_path))) == (["test_3", "test_4"], 2)


def test_pruning_keeps_what_a_line_in_a_newer_format_refers_to(tmp_path):
    written = RecordWriter(tmp_path).write(record(), OUTCOMES)
    (tmp_path / "runs" / f"{written.run}.jsonl").write_text(json.dumps({"version": 2, "suite": written.test_results}))
    thin(tmp_path)
    assert len(stored(tmp_path)) == 1


def test_show_gives_them_and_a_damaged_file_costs_only_itself(cli):
    made = RecordWriter(cli.folder / "results").write(record(), OUTCOMES)
    assert cli("show", made.id, "--json").json["test_outcomes"] == OUTCOMES
    stored(cli.folder)[0].write_bytes(b"\xfd7zXZ")
    shown = cli("show", made.id, "--json")
    assert (shown.json["status"], shown.json["test_outcomes"]) == ("pass", None) and "--rerun" in shown.err


def test_the_folder_of_runs_holds_only_records(tmp_path):
    RecordWriter(tmp_path).write(record(), OUTCOMES)
    assert [path.suffix for path in (tmp_path / "runs").iterdir()] == [".jsonl"]


def test_the_record_is_written_where_they_cannot_be(tmp_path):
    (tmp_path / "run-details").touch()
    RecordWriter(tmp_path).write(record(), OUTCOMES)
    assert [one.test_results for one in read_records(tmp_path)] == [None]
