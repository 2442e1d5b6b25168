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


@pytest.fixture
def two_folders(tmp_path):
    store(tmp_path / "results/old", [record(lib="1"), record(lib="2")])
    store(tmp_path / "results/new", [record("fail", lib="1", night=2), record(lib="3", night=2)])


@pytest.mark.parametrize("sides", [("night-01", "night-02"), ("results/old", "results/new/runs/night-02.jsonl")])
def test_runs_files_and_folders_can_be_compared(view, two_folders, sides):
    assert nonzero(view("diff", *sides, "--json")) == {"regressions": 1, "new": 1, "gone": 1}


def test_where_selects_on_both_sides(view, two_folders):
    assert nonzero(view("diff", "night-01", "night-02", "--json", "--where", "lib>=3")) == {"new": 1}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["night-01", "night-2"], "did you mean 'night-0"),
        (["night-01"], "both OLD and NEW"),
        (["--results", "nowhere"], "nothing is recorded"),
        ([record(lib="1").id, "night-01"], "give two cells"),
        ([record(lib="1").id, record(lib="2").id, "--where", "lib=1"], "drop them to compare these two"),
    ],
)
def test_bad_usage_names_the_cause(view, two_folders, arguments, message):
    assert message in view("diff", *arguments).err


class TestTwoRegressionsWithOneCause:
    @pytest.fixture(autouse=True)
    def failed(self, tmp_path):
        old = [record(lib=lib, also={"dep": "1.0", "idle": "1"}) for lib in "12"]
        new = [record("fail", lib=lib, night=2, also={"dep": "2.0", "idle": lib}) for lib in "12"]
        store(tmp_path / "results", old + new)
        return new

    @pytest.fixture(params=["terminal", "markdown"])
    def text(self, view, request):
        return view("diff", "--format", request.param).out

    def test_share_their_error(self, text):
        assert text.count("ValueError: boom") == 1

    def test_name_once_the_package_that_moved_in_both(self, text):
        assert "Changed in every cell: dep 1.0 → 2.0\n" in text
        assert text.count("dep 1.0 → 2.0") == 1

    def test_name_what_moved_in_only_one(self, text):
        assert "idle 1 → 2" in text

    def test_each_have_a_command_that_finds_the_culprit(self, text, failed):
        assert all(f"compatgrid bisect {one.id}" in text for one in failed)

    def test_have_their_packages_and_that_command_in_json(self, view, failed):
        first = view("diff", "--json").json["regressions"][0]
        assert first["packages"] == [{"package": "dep", "old": "1.0", "new": "2.0"}]
        assert first["bisect"] == f"compatgrid bisect {failed[0].id}"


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
