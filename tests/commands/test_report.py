"""Which cells a report holds."""

import subprocess
import sys

import pytest

from compatgrid.model.origin import Origin
from tests.support.made import project, record, store


def values(result, key="cells"):
    return [cell["axes"]["lib"] for cell in result.json[key]]


def test_cells_that_left_the_matrix_are_dropped_and_new_ones_are_missing(view, tmp_path):
    project(tmp_path, [record(lib="1"), record(lib="2"), record("pass", "gone")], {"demo": {"matrix": {"lib": [2, 3]}}})
    result = view("report", "--json")
    assert (result.code, values(result), values(result, "missing")) == (0, ["2"], ["3"])
    assert "3      ? missing" in view("report").out


PROFILES = {
    "demo": {
        "blocks": [
            {"profiles": ["quick"], "matrix": {"lib": [1]}},
            {"profiles": ["full"], "matrix": {"lib": [1, 2, 3]}},
        ]
    }
}


def test_only_a_profile_that_was_run_has_missing_cells(view, tmp_path):
    results = project(tmp_path, [record(lib="1")], PROFILES)
    assert values(view("report", "--json"), "missing") == []
    assert values(view("report", "--json", "--profile", "full"), "missing") == ["2", "3"]
    store(results, [record(lib="2")])
    assert values(view("report", "--json"), "missing") == ["3"]
    assert values(view("report", "--json", "--profile", "quick")) == ["1"]


@pytest.mark.parametrize("with_matrix", [True, False])
def test_scenarios_and_where_select(view, tmp_path, with_matrix):
    records = [record(lib="1"), record(lib="latest", also={"lib": "3.0"}), record("pass", "other", lib="9")]
    project(tmp_path, records) if with_matrix else store(tmp_path / "results", records)
    assert values(view("report", "--json", "other")) == ["9"]
    assert values(view("report", "--json", "demo", "--where", "lib>=2")) == ["latest"]
    assert "did you mean 'other'" in view("report", "otter").err
    assert view("report", "--where", "lib>10").code == 2


def test_a_script_with_no_matrix_entry_is_shown_by_name_or_when_nothing_else_is_recorded(view, tmp_path):
    results = project(tmp_path, [record("pass", "repro", lib="7")], {"demo": {"matrix": {"lib": [1]}}})
    assert values(view("report", "--json")) == ["7"]
    store(results, [record(lib="1")])
    assert values(view("report", "--json")) == ["1"]
    assert values(view("report", "--json", "repro.py")) == ["7"]


def test_the_steps_of_a_search_are_left_out_with_no_matrix_too(view, tmp_path):
    step = record(lib="2", fields={"origin": Origin(search="bisect", cell="demo-1")})
    store(tmp_path / "results", [record(lib="1"), step])
    assert values(view("report", "--json")) == ["1"]


class TestSince:
    @pytest.fixture(autouse=True)
    def results(self, tmp_path):
        reused = record(lib="2", fields={"cached": True, "run": "night-05", "recorded": "2026-01-05T06:00:00Z"})
        return project(tmp_path, [record(lib="1"), reused])

    def test_marks_the_cells_that_were_neither_run_nor_reused(self, view):
        assert view("report", "--json", "--since", "2026-01-05").by("lib", "stale") == {"1": True, "2": False}

    def test_exits_with_3_and_says_why(self, view):
        result = view("report", "--since", "2026-01-05")
        assert (result.code, result.err) == (3, "The report is incomplete: 1 stale cell.\n")

    def test_still_writes_the_page(self, view, tmp_path):
        assert view("report", "--since", "2026-01-05", "-o", "site/index.html").code == 3
        assert "incomplete" in (tmp_path / "site/index.html").read_text()

    @pytest.mark.parametrize(("since", "code"), [("2026-01-05T07:00:00+01:00", 0), ("2026-01-05T06:00:01Z", 3)])
    def test_is_exact_to_the_second_in_any_zone(self, view, results, since, code):
        store(results, [record(lib="1", night=5)])
        assert view("report", "--since", since).code == code

    def test_must_be_a_time(self, view):
        assert "is not a time" in view("report", "--since", "last night").err


def test_a_night_that_was_wholly_beyond_the_card_is_incomplete(view, tmp_path):
    project(tmp_path, [record(lib="1"), record("skipped", "gpu", device="cuda", fields={"beyond_card": True})])
    result = view("report", "--since", "2026-01-01")
    assert (result.code, "0 ran on the card, and 1 was beyond" in result.err) == (3, True)


def test_since_applies_only_to_the_share_of_its_night(view, tmp_path):
    records = [record(lib="1", night=9), record(lib="2")]
    project(tmp_path, records, {"demo": {"matrix": {"lib": [1, 2, 3]}}})
    answers = set()
    for night in ("1/3", "2/3", "3/3"):
        result = view("report", "--since", "2026-01-05", "--night", night)
        answers.add((result.code, result.err))
    assert answers == {
        (0, ""),
        (3, "The report is incomplete: 1 missing cell and 1 stale cell.\n"),
        (3, "The report is incomplete: 1 missing cell.\n"),
    }


def test_when_every_shard_is_lost_every_cell_is_missing(view, tmp_path):
    project(tmp_path, [], {"demo": {"matrix": {"lib": [1, 2]}}})
    for form in ("terminal", "markdown", "rst", "html", "json", "csv", "junit", "badge", "summary"):
        result = view("report", "--format", form, "--since", "2026-01-01")
        assert (result.code, result.err) == (3, "The report is incomplete: 2 missing cells.\n")


def test_a_newer_error_displaces_no_verdict_and_is_told(view, tmp_path):
    project(tmp_path, [record(lib="1"), record("error", lib="1", night=9)])
    cell = view("report", "--json").cell
    assert (cell["status"], cell["time"][:10], cell["attempt"]["status"]) == ("pass", "2026-01-01", "error")
    text = " ".join(view("report").out.split())
    assert "measured on 2026-01-01) kept an older verdict" in text and "the reason for error" in text


def test_ranges_are_expanded_by_the_index_or_else_from_the_records(cli, index):
    for version in ("1.0.0", "1.0.1", "1.1.0", "1.2.0"):
        index.add("lib", version)
    records = [record(lib=version) for version in ("1.0.0", "1.0.1", "1.1.0", "2.0.0")]
    project(cli.folder, records, {"demo": {"matrix": {"lib": [{"range": "<2", "each": "minor"}]}}})
    result = cli("report", "--json")
    assert (values(result), values(result, "missing")) == (["1.0.1", "1.1.0"], ["1.2.0"])
    index.fail("lib", 403)
    result = cli("report", "--json", env={"COMPATGRID_CACHE": cli.folder / "empty cache"})
    assert (result.code, values(result), values(result, "missing")) == (0, ["1.0.1", "1.1.0"], [])
    assert "Ranges are read from the records instead" in result.err


def test_offline_copes_with_python_ranges_and_ranges_with_no_record(view, tmp_path):
    scenarios = {"demo": {"matrix": {"python": ["3.9..3.11"], "lib": [1]}}, "idle": {"matrix": {"lib": ["5..6"]}}}
    project(tmp_path, [record(python=python, lib="1") for python in ("3.8", "3.9", "3.11")], scenarios)
    assert list(view("report", "--json", "--offline").by("python")) == ["3.9", "3.11"]


def test_a_matrix_without_ranges_needs_neither_the_index_nor_the_engine(tmp_path):
    section = {"matrix": {"lib": ["1", "latest", "pre"]}, "exclude": [{"lib": ">=5"}]}
    project(tmp_path, [record(lib="1"), record(lib="latest", also={"lib": "4"})], {"demo": section})
    code = (
        "import sys; from compatgrid.cli import build_app; build_app()(['report'], standalone_mode=False); "
        "print([m for m in ('requests', 'docker', 'rattler', 'compatgrid.pipeline', 'compatgrid.resolve')"
        " if m in sys.modules])"
    )
    out = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert out.endswith("2 cells: 2 pass\n[]\n")  # `pre` may be excluded, so it is not called missing


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--results", "nowhere"], "nothing is recorded in nowhere"),
        (["--json", "--format", "csv"], "keep one"),
        (["--check"], "name it with -o"),
        (["--format", "html", "--compact"], "go with --format markdown"),
        (["-o", "results"], "is a folder"),
        (["-o", "matrix.yaml/report.md"], "cannot write"),
        (["--profile", "nightly"], "no cell has the profile"),
    ],
)
def test_bad_usage_names_the_cause(view, tmp_path, arguments, message):
    project(tmp_path, [record(lib="1")])
    result = view("report", *arguments)
    assert result.code == 2 and message in result.err


def test_records_that_are_all_outside_the_matrix_are_not_hidden_in_silence(view, tmp_path, caplog):
    project(tmp_path, [record(lib="2")], {"demo": {"matrix": {"lib": [1]}}})
    with caplog.at_level("INFO", "compatgrid"):
        said = view("report").err + caplog.text
    assert "give its path" in said
    assert "1 pass" in view("report", "scenarios/demo.py").out
