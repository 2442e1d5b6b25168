import pytest

from compatgrid.commands.explain.explain_json import cause_json
from compatgrid.commands.explain.summary import finding_document
from compatgrid.output.terminal_renderer import to_terminal
from compatgrid.rules.findings import find
from tests.support.evidence import CAPSULE, dlpack, grid, record
from tests.support.texts import traceback

RELEASES = {
    "torch": ["1.8.1", "1.9.0", "1.9.1", "1.10.0", "1.11.0"],
    "numpy": ["1.21.5", "1.21.6", "1.22.0rc1", "1.22.0", "1.22.1"],
    "thinc": ["8.0.17", "8.1.0", "8.1.1", "8.1.12"],
}


def as_json(finding, releases):
    return cause_json(finding, releases).model_dump()


def as_text(finding, releases):
    return to_terminal(finding_document(finding, releases))


def account(records, form=as_json, releases=None):
    (finding,) = find(records, ())
    return form(finding, lambda name, _: releases and releases[name])


def test_the_index_names_the_releases_that_were_never_tried():
    reach = account(dlpack(("8.0.17", "8.1.0", "8.1.12")), releases=RELEASES)["reach"]
    assert [(gap["package"], gap["where"], gap["releases"]) for gap in reach["gaps"]] == [
        ("thinc", "among", ("8.1.1",)),
        ("numpy", "above", ("1.22.1",)),
        ("torch", "below", ("1.8.1",)),
        ("torch", "above", ("1.9.1",)),
    ]
    assert reach["never_varied"] == {"device": "cpu", "python": "3.9.18"}


def test_without_the_index_the_gaps_are_given_by_their_ends():
    text = account(dlpack(), as_text)
    for said in ("torch 1.9.0 fails, 1.10.0 passes", "torch between 1.9.0 and 1.10.0", "numpy after 1.22.0", "blis>="):
        assert said in text


def test_combinations_that_the_rule_only_predicts_are_counted():
    cells = grid(a="123", b="123")
    records = [record(c, CAPSULE if "1" not in c.values() else None) for c in cells if c != {"a": "3", "b": "3"}]
    assert "1 of the 4 combinations" in account(records, as_text)


def pair(app, dep, error=None, declared=">=1.0", through=("app/core.py",), **fields):
    log = traceback(str(error), "/work/repro.py", *through) if error else ""
    return record({"app": app, "dep": dep}, error, log=log, declared={"app": {"dep": declared}, "dep": {}}, **fields)


def test_a_bound_that_admits_a_failing_version_is_too_loose():
    records = [pair("1.0", "1.5"), pair("1.0", "2.0.0", CAPSULE), pair("1.1", "2.1", CAPSULE), pair("2.0", "2.1")]
    assert "app 1.0, 1.1 declares dep>=1.0, which allows 2.0.0, 2.1; add dep<2" in account(records, as_text)


def test_a_floor_can_be_too_low_and_one_release_can_be_bad():
    floor = [pair("1", "1.0", CAPSULE), pair("1", "1.5")]
    assert [bound["add"] for bound in account(floor)["loose_bounds"]] == [">=1.5"]
    hole = [pair("1", "1.0"), pair("1", "1.1", CAPSULE), pair("1", "1.2")]
    assert [bound["add"] for bound in account(hole)["loose_bounds"]] == ["!=1.1"]


def test_a_bound_is_not_blamed_where_it_was_overridden_or_a_third_package_decides():
    assert (
        account([pair("1", "1.0", declared="<2"), pair("1", "2.0", CAPSULE, "<2", forced=True)])["loose_bounds"] == []
    )
    assert account(dlpack())["loose_bounds"] == []
    assert "cannot express this" in account(dlpack(), as_text)


@pytest.mark.parametrize(
    ("through", "advised"),
    [
        (["app/core.py"], ["app"]),
        (["app/core.py", "dep/api.py"], ["app"]),
        (["app/core.py", "other/api.py"], []),
        (["dep/api.py"], []),
        ([], []),
    ],
)
def test_a_package_that_the_rule_does_not_name_is_advised_only_if_the_error_arises_in_it(through, advised):
    records = [pair("1", "1.0"), pair("1", "2.0", CAPSULE, through=through)]
    assert [bound["package"] for bound in account(records)["loose_bounds"]] == advised
