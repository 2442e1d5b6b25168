import shlex

import pytest

from tests.support.made import project, record, store

FULL = {"log": "step 1\n::error::x", "lock": "lib==1 --hash=sha256:abc", "gpu": {"card": "T4"}}


@pytest.fixture
def failed(tmp_path):
    """A cell with a known issue, whose next run ended in an error."""
    cell = record("fail", lib="1", fields=FULL)
    known = {"bang": {"match": "boom", "workaround": "Duck."}}
    project(tmp_path, [cell, record("error", lib="1", night=2)], known=known)
    return cell


@pytest.mark.parametrize(
    "part",
    [
        "step 1 :\\:error",
        "sha256:abc",
        "ValueError: boom",
        "! known",
        "Duck.",
        "T4",
        "the reason for error",
        "measured 2026-01-01 06:00 UTC",
    ],
)
def test_it_shows_the_log_lock_error_and_what_is_known(view, failed, part):
    assert part in " ".join(view("show", failed.id).out.split())


def test_the_end_of_an_id_is_enough_and_the_last_line_runs_the_cell_again(view, failed):
    assert view("show", failed.id[-8:]).out.endswith(f"compatgrid run --cell {failed.id} --rerun\n")


def test_its_json_has_the_whole_record(view, failed):
    data = view("show", failed.id, "--json").json
    assert (data["status"], data["log"], data["lock"]) == ("known", FULL["log"], FULL["lock"])


def test_the_command_names_the_same_results_folder(view, failed):
    assert view("show", failed.id, "--json", "--results", "results").json["rerun"].endswith("--rerun --results results")


def test_a_date_that_a_flag_gave_is_given_again(view, tmp_path):
    made = record(fields={"recipe": {"as_of": "2022-03-01"}})
    project(tmp_path, [made], {"demo": {}})
    assert "--as-of 2022-03-01" in view("show", made.id, "--json").json["rerun"]


def test_a_script_is_rerun_with_its_flags_quoted(view, tmp_path):
    recipe = {"script": "my repro.py", "with": ["numpy<2", "dep"], "as_of": "2024-01-01", "timeout": 20.0}
    made = record(axes={"lib": "1.*", "env.X": "$(a) 'b'"}, fields={"recipe": recipe})
    project(tmp_path, [made], {"demo": {"matrix": {"lib": [9]}}})
    assert shlex.split(view("show", made.id, "--json").json["rerun"]) == [
        *("compatgrid", "run", "my repro.py", "--axis", "lib=1.*", "--axis", "env.X=$(a) 'b'"),
        *("--with", "numpy<2", "--with", "dep", "--as-of", "2024-01-01", "--timeout", "20", "--rerun"),
    ]


def test_a_cell_that_no_flags_can_express_is_reproduced_instead(view, tmp_path):
    made = record(fields={"recipe": {"script": "demo.py", "env": {"A": "1"}}})
    store(tmp_path / "results", [made])
    assert view("show", made.id, "--json").json["rerun"] == f"compatgrid repro {made.id}"


def test_an_unknown_cell_gets_a_hint(view, tmp_path):
    assert "nothing is recorded" in view("show", "demo-1").err
    store(tmp_path / "results", [record()])
    result = view("show", record().id[:-1])
    assert result.code == 2 and f"did you mean {record().id!r}" in result.err
