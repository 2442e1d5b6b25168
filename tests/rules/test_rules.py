from dataclasses import replace

import pytest

from compatgrid.judge.known import apply_known
from compatgrid.matrix.blocks import Known
from compatgrid.matrix.selectors import read_where
from compatgrid.model.record import Failure
from compatgrid.model.status import Status
from compatgrid.results.counted_records import latest_verdicts
from compatgrid.rules.findings import find
from compatgrid.rules.known_rules import rule_for
from tests.support.evidence import CAPSULE, dlpack, grid, record

DLPACK = "thinc>=8.1.0 and numpy>=1.22.0 and torch<1.10"
KNOWN = Known(name="capsule", error="RuntimeError", match="invalid capsule")


def only(records):
    (finding,) = find(latest_verdicts(records), ())
    return finding


def line(name, fails, passes, **axes):
    return [record({name: v, **axes}, CAPSULE) for v in fails] + [record({name: v, **axes}) for v in passes]


def page_rule(records, known=KNOWN):
    found = rule_for(known, [apply_known(r, [known]) for r in records])
    return found and str(found)


@pytest.mark.parametrize("later", [(), ("8.1.12", "8.2.5")])
def test_three_packages_meet(later):
    records = dlpack(("8.0.17", "8.1.0", *later))
    fit = only(records).fit
    assert str(fit.rule) == page_rule(records) == DLPACK
    assert [str(rule) for rule in fit.rivals] == [
        "blis>=0.7.9 and numpy>=1.22.0 and torch<1.10",
        "numpy>=1.22.0 and torch<1.10 and confection!=none",
    ]
    assert not fit.ties


def test_a_bound_rests_only_on_cells_that_it_alone_decides():
    # torch 1.9.1 passed for numpy's sake, so it is no evidence that 1.9.1 is the cure.
    extra = record({"python": "3.9", "torch": "1.9.1", "numpy": "1.21.6", "thinc": "8.1.0"})
    assert str(only([*dlpack(), extra]).rule) == DLPACK


@pytest.mark.parametrize(
    ("name", "fails", "passes", "rule"),
    [
        ("a", ["2.0.0"], ["1.26.4"], "a>=2.0.0"),
        ("a", ["1.9"], ["2.0.0"], "a<2"),
        ("a", ["1.2", "1.3"], ["1.1", "1.10.0"], "a>=1.2,<1.10"),
        ("a", ["1.0", "3.0"], ["2.0"], "a<2 or a>=3.0"),
        ("a", ["8.0.0a2"], ["8.0.0a3"], "a<8.0.0a3"),
        ("a", ["2.0.0rc1"], ["2.0.0"], "a<=2.0.0rc1"),
        ("a", ["2.0.0"], ["2.0.0rc1"], "a>2.0.0rc1"),
        ("a", ["1.0.post1"], ["1.0"], "a>=1.0.post1"),
        ("a", ["1.9.0+cu111"], ["1.9.0+cpu"], "a=1.9.0+cu111"),
        ("a", ["1.9.0+cu111"], ["1.10.0+cu111"], "a<1.10"),
        ("a", ["none"], ["1.0"], "a=none"),
        ("a", ["1.0", "2.0"], ["none"], "a!=none"),
        ("python", ["3.10", "3.11"], ["3.9"], "python>=3.10"),
        ("python", ["3.9"], ["3.10"], "python<3.10"),
        ("python", ["3.12.4"], ["3.12.3"], "python>=3.12.4"),
        ("cuda", ["10.2"], ["11.0"], "cuda<11"),
        ("device", ["cuda"], ["cpu"], "device=cuda"),
        ("env.MODE", ["b", "c"], ["a"], "env.MODE!=a"),
    ],
)
def test_spelling(name, fails, passes, rule):
    finding = only(line(name, fails, passes))
    assert str(finding.rule) == rule
    assert all(map(finding.rule.covers, finding.failing)) and not any(map(finding.rule.covers, finding.passing))


def test_a_checkout_is_told_from_the_release_whose_version_it_claims():
    records = [record({"a": "./a"}, CAPSULE, installed={"a": "1.0"}), record({"a": "1.0"})]
    assert str(only(records).rule) == "a=./a"


def test_every_build_of_cupy_is_cupy():
    cells = [("cupy-cuda100", "7.8.0", None), ("cupy-cuda100", "8.0.0", CAPSULE), ("cupy-cuda102", "9.0.0", CAPSULE)]
    records = [replace(record({"cupy": v}, error), installed={name: v}) for name, v, error in cells]
    assert str(only(records).rule) == "cupy>=8.0.0"


def test_a_transitive_package_wins_where_it_is_shorter():
    records = [record({"app": f"{n}.0"}, CAPSULE if n % 2 else None, installed={"dep": f"{n % 2}.0"}) for n in range(4)]
    fit = only(records).fit
    assert (str(fit.rule), [str(rule) for rule in fit.rivals]) == ("dep>=1.0", ["app>=1.0,<2 or app>=3.0"])


def test_packages_that_moved_together_leave_the_page_without_a_rule_unless_the_entry_names_one():
    night = {"id": "demo-nightly", "axes": {"python": "3.9"}}
    records = [
        record(**night, installed={"a": "1", "b": "1"}),
        record(**night, error=CAPSULE, installed={"a": "2", "b": "2"}),
    ]
    assert [str(rule) for rule in only(records).fit.ties] == ["b>=2"]
    assert page_rule(records) is None
    assert page_rule(records, replace(KNOWN, where=(read_where("b>1"),))) == "b>=2"


@pytest.mark.parametrize(
    "doubt",
    [
        {"inferred": True},
        {"forced": True},
        {"probe": True},
        {"scenario": "other"},
        *({"status": s} for s in (Status.FLAKY, Status.SKIPPED, Status.ERROR, Status.CONFLICT, Status.UNAVAILABLE)),
    ],
)
def test_what_is_no_evidence_of_passing(doubt):
    records = [record({"a": "2.0"}, CAPSULE), record({"a": "1.0"}, **doubt)]
    assert only(records).rule is None and page_rule(records) is None
    assert "no cell has passed" in only(records).no_rule


def test_an_inferred_failure_is_no_evidence():
    assert str(only([*line("a", ["3.0"], ["1.0"]), record({"a": "2.0"}, CAPSULE, inferred=True)]).rule) == "a>=3.0"


def test_a_probe_never_clears_a_gpu():
    probes = line("a", ["1.0"], ["2.0"], device="stub")
    real, probed = find([*probes, record({"a": "1.0", "device": "cuda"}, CAPSULE)], ())
    assert (real.probe, real.rule, probed.probe, str(probed.rule)) == (False, None, True, "a<2")
    assert page_rule(probes) == "a<2 (on probes)"


def test_the_newest_verdict_of_an_environment_stands_whichever_cell_gave_it():
    stale, fixed = record({"a": "1.0"}, CAPSULE), record({"a": "1.0"})
    assert str(only([fixed, stale, record({"a": "2.0"}, CAPSULE)]).rule) == "a>=2.0"


def test_cells_that_disagree_on_the_same_versions_give_no_rule():
    one, other = record({"a": "1.0"}, CAPSULE, platform="x"), record({"a": "1.0"}, platform="y")
    finding = only([one, other, record({"a": "2.0"})])
    assert finding.rule is None and f"{one.id} failed and {other.id} passed" in finding.no_rule


def test_two_errors_under_one_switch_are_told_apart():
    refusal = Failure(type="ValueError", message="not supported", phase="run")
    records = [
        record(axes, None if axes["env.ON"] == "0" else CAPSULE if axes["a"] == "1.0" else refusal)
        for axes in grid(**{"a": ["1.0", "2.0"], "env.ON": ["0", "1"]})
    ]
    assert [(str(f.rule), str(f.among_failures.rule)) for f in find(records, ())] == [
        ("env.ON=1", "a<2 and env.ON=1"),
        ("env.ON=1", "a>=2.0 and env.ON=1"),
    ]
    assert page_rule(records) == "a<2 and env.ON=1"


def test_a_failed_import_hides_a_later_failure_and_does_not_disprove_it():
    masked = record({"a": "3.0"}, Failure(type="ImportError", message="no b", phase="import"))
    assert page_rule([*line("a", ["2.0"], ["1.0"]), masked]) == "a>=2.0"


def test_one_fault_is_one_cause_whatever_its_numbers_and_paths():
    texts = [f"size changed in /cell/{n}/x.so at 0x7f{n}0, may be binary incompatible. Expected {n}" for n in (88, 96)]
    records = [record({"a": f"{n}"}, Failure(type="ValueError", message=text)) for n, text in enumerate(texts)]
    assert only(records).cause.entry.match == ", may be binary incompatible"


def test_each_failed_test_of_a_suite_has_its_own_rule():
    other = Failure(type="KeyError", message="x")
    records = [
        record({"a": "1"}),
        record({"a": "2"}, CAPSULE, failures=(CAPSULE,)),
        record({"a": "3"}, other, failures=(other, CAPSULE)),
    ]
    assert [str(finding.rule) for finding in find(records, ())] == ["a>=2", "a>=3"]
    assert page_rule(records) == "a>=2"
