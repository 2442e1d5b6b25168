"""Where a cell ran, and what its record notes."""

import csv

import pytest

from compatgrid.results.history import histories, read_histories
from compatgrid.results.record_reader import read_records
from compatgrid.results.thin import thin
from tests.support.made import HOSTILE, project, record, store, unpacked


def on(card, status, night, driver="550"):
    return record(
        status, night=night, device="cuda", lib="1", fields={"gpu": card and {"card": card, "driver": driver}}
    )


def shown(view):
    return sorted(
        (cell["gpu"]["card"] if cell["gpu"] else "", cell["status"]) for cell in view("report", "--json").cells
    )


def counts(view, *sides):
    return {kind: n for kind, n in view("diff", *sides, "--json").json["counts"].items() if n}


class TestCardsThatDiffer:
    FAILED = on("H100", "fail", 1)

    @pytest.fixture(autouse=True)
    def records(self, tmp_path):
        project(tmp_path, [self.FAILED, *(on("T4", "pass", night) for night in (2, 3, 4)), on(None, "skipped", 5)])

    def test_each_keep_their_verdict(self, view):
        assert shown(view) == [("H100", "fail"), ("T4", "pass")]

    def test_keep_it_in_a_pruned_folder(self, view, tmp_path):
        assert thin(tmp_path / "results")[0] == 1
        assert shown(view) == [("H100", "fail"), ("T4", "pass")]

    def test_are_not_compared_with_each_other(self, view):
        assert counts(view) == {"new": 1, "unchanged": 1}

    def test_are_not_compared_between_two_runs(self, view):
        assert counts(view, "night-01", "night-04") == {"new": 1, "gone": 1}

    @pytest.mark.parametrize("form", ["terminal", "markdown", "csv", "junit", "html"])
    def test_are_both_named_and_recommend_nothing(self, view, form):
        text = view("report", "--format", form).out
        assert [part for part in ("H100", "T4", "pip install") if part in text] == ["H100", "T4"]

    @pytest.mark.parametrize("card", ["H100", "T4"])
    def test_each_have_a_link_on_the_page(self, view, card):
        assert f"{self.FAILED.id}@{card}" in unpacked(view("report", "--format", "html").out)

    def test_are_both_told_by_show(self, view):
        assert "On linux-64, H100 it is fail" in view("show", self.FAILED.id).err

    def test_need_only_one_fresh_record(self, view):
        assert view("report", "--since", "2026-01-04").code == 0


def test_cards_that_agree_are_one_cell_and_hide_no_regression(view, tmp_path):
    project(tmp_path, [on("H100", "pass", 1), on("T4", "pass", 2)])
    assert shown(view) == [("T4", "pass")]
    assert counts(view) == counts(view, "night-01", "night-02") == {"unchanged": 1}
    store(tmp_path / "results", [on("T4", "fail", 3), on("H100", "fail", 4), on("T4", "fail", 5)])
    assert (shown(view), counts(view)) == ([("T4", "fail")], {"regressions": 1})
    assert view("report", "--format", "html").code == 0


def test_a_conflict_holds_for_every_card_until_one_runs_again(view, tmp_path):
    project(tmp_path, [on("H100", "fail", 1), on("T4", "pass", 2), on(None, "conflict", 3)])
    assert (shown(view), counts(view)) == ([("", "conflict")], {"regressions": 1})
    store(tmp_path / "results", [on("T4", "pass", 4)])
    assert shown(view) == [("H100", "fail"), ("T4", "pass")]
    assert counts(view, "night-03", "night-04") == {"fixes": 1}


def test_skipping_outdated_lines_loses_no_card(tmp_path):
    store(tmp_path, [on("H100", "fail", 1), on("T4", "error", 2), *(on("T4", "pass", n) for n in range(3, 8))])
    assert read_histories(tmp_path) == histories(read_records(tmp_path))


UNLIKE_HOSTS = [
    ({"backend": "docker"}, {"backend": "local"}),
    ({"backend": "local", "host_kind": "debian 12"}, {"backend": "local", "host_kind": "fedora 41"}),
    ({"host_kind": ""}, {"host_kind": "OPENBLAS_CORETYPE=Other"}),
]


@pytest.mark.parametrize(("first", "second"), UNLIKE_HOSTS)
class TestAPassOnAnotherKindOfHost:
    @pytest.fixture(autouse=True)
    def records(self, view, tmp_path, first, second):
        passes = [record(night=night, fields=second) for night in (2, 3, 4)]
        project(tmp_path, [record("fail", fields=first), *passes])

    def test_does_not_replace_a_failure(self, view):
        assert shown(view) == [("", "fail"), ("", "pass")]

    def test_is_no_fix(self, view):
        assert counts(view) == {"new": 1, "unchanged": 1}

    def test_is_no_fix_between_two_runs(self, view):
        assert counts(view, "night-01", "night-02") == {"changed": 1}

    @pytest.mark.parametrize("form", ["terminal", "markdown", "junit"])
    def test_is_shown_with_its_host(self, view, second, form):
        assert (second.get("host_kind") or second["backend"]) in view("report", "--format", form).out.replace("\\", "")

    def test_leaves_the_failure_in_a_pruned_folder(self, view, tmp_path):
        thin(tmp_path / "results")
        assert shown(view) == [("", "fail"), ("", "pass")]


def test_back_ends_that_agree_are_one_cell(view, tmp_path):
    project(tmp_path, [record(), record(night=2, fields={"backend": "local"})])
    assert shown(view) == [("", "pass")]


def test_an_error_on_another_back_end_is_no_cell_of_its_own(view, tmp_path):
    project(tmp_path, [record(), record("error", night=2, fields={"backend": "local"})])
    assert view("report", "--json").cell["attempt"]["status"] == "error"


def test_an_older_record_with_no_kind_of_host_is_replaced_on_its_back_end(view, tmp_path):
    project(tmp_path, [record("fail"), record(night=2, fields={"host_kind": ""})])
    assert counts(view) == {"fixes": 1}


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ({"software": "aa"}, {"software": "bb"}, "The system's software changed: aa → bb."),
        ({"image": "sha256:aa"}, {"image": "sha256:bb"}, "The image changed: aa → bb."),
        ({}, {"host": "node7"}, "The host changed: this host → node7."),
        ({"gpu": {"card": "T4", "driver": "1"}}, {"gpu": {"card": "T4", "driver": "2"}}, "The driver changed: 1 → 2."),
    ],
)
def test_a_diff_names_what_changed_about_the_host(view, tmp_path, old, new, said):
    project(tmp_path, [record("fail", fields=old), record(night=2, fields=new)])
    for form in ("terminal", "markdown"):
        assert f"{said} No package changed." in view("diff", "--format", form).out
    [change] = view("diff", "--json").json["fixes"][0]["ran_on"]
    assert "The {name} changed: {old} → {new}.".format(**change) == said


class TestAPassWithNotes:
    @pytest.fixture
    def text_of(self, view, tmp_path):
        notes = ("Built from source at https://me:hunter2@example.test/x", *HOSTILE)
        made = record(fields={"notes": notes, "tests": {"passed": 1461, "failed": 0}, "host": "node7"})
        project(tmp_path, [made])

        def text_of(form):
            if form == "show":
                return view("show", made.id).out
            if form == "compact":
                return view("report", "--compact").out
            if form == "panel":
                return unpacked(text_of("html"))
            return view("report", "--format", form).out

        return text_of

    @pytest.mark.parametrize(
        "form", ["terminal", "markdown", "summary", "json", "csv", "junit", "html", "compact", "show", "panel"]
    )
    def test_shows_them_with_no_secret_or_escape(self, text_of, form):
        text = text_of(form)
        assert [part for part in ("Built from source", "hunter2", "\x1b") if part in text] == ["Built from source"]

    @pytest.mark.parametrize("form", ["html", "junit"])
    def test_makes_no_markup_of_them(self, text_of, form):
        assert "<img src=x" not in text_of(form)

    def test_has_them_beside_its_host_in_csv(self, text_of):
        assert next(csv.reader(text_of("csv").splitlines()))[-8:-4] == ["installed", "notes", "card", "host"]

    @pytest.mark.parametrize("form", ["show", "panel"])
    @pytest.mark.parametrize("part", ["1,461 passed, 0 failed", "node7"])
    def test_has_its_counts_and_host_among_its_details(self, text_of, form, part):
        assert part in text_of(form)
