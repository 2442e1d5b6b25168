import shlex

from tests.support.made import project, record, store

FULL = {"log": "step 1\n::error::x", "lock": "lib==1 --hash=sha256:abc", "gpu": {"card": "T4"}}


def test_it_shows_the_log_lock_error_and_what_is_known(view, tmp_path):
    failed = record("fail", lib="1", fields=FULL)
    project(
        tmp_path, [failed, record("error", lib="1", night=2)], known={"bang": {"match": "boom", "workaround": "Duck."}}
    )
    text = " ".join(view("show", failed.id[-8:]).out.split())
    for part in (
        "step 1 :\\:error",
        "sha256:abc",
        "ValueError: boom",
        "! known",
        "Duck.",
        "T4",
        "the reason for error",
    ):
        assert part in text
    assert "measured 2026-01-01 06:00 UTC" in text
    assert text.endswith(f"compatgrid run --cell {failed.id} --rerun")
    data = view("show", failed.id, "--json", "--results", "results").json
    assert (data["status"], data["log"], data["lock"]) == ("known", FULL["log"], FULL["lock"])
    assert data["rerun"].endswith("--rerun --results results")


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
