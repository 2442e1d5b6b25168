import pytest

from tests.support.made import project, record, store, tables


def nonzero(result):
    return {kind: count for kind, count in result.json["counts"].items() if count}


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        *(("pass", status, "regressions") for status in ("fail", "flaky", "conflict", "unavailable")),
        *(("pass", status, "changed") for status in ("skipped", "error")),
        *((status, "pass", "fixes") for status in ("fail", "conflict")),
        ("error", "pass", "changed"),
        ("conflict", "fail", "changed"),
        ("fail", "fail", "unchanged"),
    ],
)
def test_only_a_lost_pass_is_a_regression(view, tmp_path, old, new, kind):
    store(tmp_path / "results", [record(old), record(new, night=2)])
    result = view("diff", "night-01", "night-02", "--json")
    assert (nonzero(result), result.code) == ({kind: 1}, kind == "regressions")


def test_by_default_each_cells_last_two_verdicts_are_compared(view, tmp_path):
    results = project(tmp_path, [record(lib="1"), record("fail", lib="1", night=2), record("error", lib="1", night=3)])
    assert view("diff").code == 1
    assert view("diff", "--since", "2026-01-03").code == 0
    store(results, [record("fail", lib="1", night=4, fields={"cached": True})])
    result = view("diff")
    assert (result.code, result.out) == (0, "No change in 1 cell.\n")


def test_a_known_failure_is_still_a_regression_and_one_that_left_the_matrix_is_none(view, tmp_path):
    records = [record(status, lib=lib, night=night) for lib in "12" for night, status in ((1, "pass"), (2, "fail"))]
    project(tmp_path, records, {"demo": {"matrix": {"lib": [1]}}}, {"bang": {"match": "boom"}})
    [change] = view("diff", "--json").json["regressions"]
    assert (change["axes"], change["new"]["known"]) == ({"lib": "1"}, "bang")


def test_runs_files_and_folders_can_be_compared(view, tmp_path):
    store(tmp_path / "results/old", [record(lib="1"), record(lib="2")])
    store(tmp_path / "results/new", [record("fail", lib="1", night=2), record(lib="3", night=2)])
    for sides in (("night-01", "night-02"), ("results/old", "results/new/runs/night-02.jsonl")):
        assert nonzero(view("diff", *sides, "--json")) == {"regressions": 1, "new": 1, "gone": 1}
    assert nonzero(view("diff", "night-01", "night-02", "--json", "--where", "lib>=3")) == {"new": 1}
    assert "did you mean 'night-0" in view("diff", "night-01", "night-2").err
    assert "both OLD and NEW" in view("diff", "night-01").err
    assert "nothing is recorded" in view("diff", "--results", "nowhere").err


def test_a_cause_names_the_packages_that_moved_in_all_its_cells(view, tmp_path):
    old = [record(lib=lib, also={"dep": "1.0", "idle": "1", "dropped": "1"}) for lib in "12"]
    new = [record("fail", lib=lib, night=2, also={"dep": "2.0", "idle": lib, "dropped": "1"}) for lib in "12"]
    store(tmp_path / "results", old + new)
    for form in ("terminal", "markdown"):
        text = view("diff", "--format", form).out
        assert text.count("ValueError: boom") == 1
        assert "Changed in every cell: dep 1.0 → 2.0\n" in text and "idle 1 → 2" in text
        assert all(f"compatgrid bisect {one.id}" in text for one in new)
    first = view("diff", "--json").json["regressions"][0]
    assert first["packages"] == [{"package": "dep", "old": "1.0", "new": "2.0"}]
    assert first["bisect"] == f"compatgrid bisect {new[0].id}"


def test_python_and_commits_are_changes_too_but_a_lost_lock_is_not(view, tmp_path):
    def built(commit):
        return {"built_from": {"lib": commit * 40}, "python": f"3.11.{commit}"}

    old, new = record(lib="1", fields=built("1")), record("fail", lib="1", night=2, fields=built("2"))
    store(tmp_path / "results", [old, new, record(lib="2"), record("conflict", lib="2", night=2)])
    assert "Changed: lib 1 (11111111) → 1 (22222222), python 3.11.1 → 3.11.2" in view("diff").out
    assert view("diff", "--json").json["regressions"][1]["packages"] == []


@pytest.mark.parametrize("causes", [3, 1000])
def test_markdown_fits_in_an_issue(view, tmp_path, causes):
    records = [record(lib=f"1.{n}") for n in range(1000)]
    records += [record("fail", lib=f"1.{n}", night=2, error=f"E{n % causes}: {'長' * 500}") for n in range(1000)]
    store(tmp_path / "results", records)
    text = view("diff", "--format", "markdown").out
    assert len(text) < 60_000 and text.startswith("**1,000 regressions")
    assert len(tables(text)) == 3 if causes == 3 else text.endswith("`compatgrid diff` prints it.\n")


def test_the_bisect_command_finds_the_same_files_and_publishes_no_host_path(view, tmp_path):
    results = project(tmp_path, [red := record("fail", lib="1", night=2), record(lib="1")])
    where = ("-f", (tmp_path / "matrix.yaml").rename(tmp_path / "grid.yaml"), "--results", results.name)
    assert "--results results" in " ".join(view("diff", *where).out.split())
    command = f"compatgrid bisect {red.id} -f grid.yaml"
    assert view("diff", *where, "--json").json["regressions"][0]["bisect"] == command
    assert command in view("report", *where, "--format", "html").out
