import random

from compatgrid.results.history import histories, read_histories
from compatgrid.results.record_reader import read_records
from tests.support.made import record, store


def test_it_finds_what_reading_everything_finds(tmp_path):
    pick = random.Random(2).choice
    decoy = '"status":"pass","recorded":"1999","seconds":1,"backend":"x","platform":"linux-64"'
    for night in range(1, 21):
        run = f"{pick(range(1000)):03}-{night}"  # files in no order
        for _ in range(30):
            fields = {"run": run, "platform": pick(["linux-64", "linux-aarch64"]), "reason": decoy}
            status, scenario = pick(["pass", "fail", "fail", "error", "skipped"]), pick(["a", "名"])
            made = record(status, scenario, night=night, platform=pick("123456"), also={"recorded": "1"}, fields=fields)
            store(tmp_path, [made])

    def by_cell(found):
        return {(history.current.id, history.current.platform): history.records for history in found}

    assert by_cell(read_histories(tmp_path)) == by_cell(histories(read_records(tmp_path)))


def test_only_the_newest_skip_of_a_cell_that_never_ran_is_parsed(tmp_path):
    store(tmp_path, [record("skipped", night=night) for night in range(1, 10)])
    parsed = []
    read_histories(tmp_path, lambda one: parsed.append(one.run) or one)
    assert parsed == ["night-09"]


def test_outdated_records_are_never_parsed(tmp_path):
    store(tmp_path, [record("pass" if night < 4 else "fail", night=night) for night in range(1, 10)])
    parsed = []
    read_histories(tmp_path, lambda one: parsed.append(one.run) or one)
    assert parsed == ["night-09", "night-08", "night-03"]
