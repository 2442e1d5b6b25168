"""The versions that a report recommends."""

from compatgrid.judge.known import apply_known
from compatgrid.matrix.blocks import Known
from compatgrid.matrix.selectors import read_where
from compatgrid.output.entries import ReportCell
from compatgrid.output.pip_line import other_pins, pip_command
from compatgrid.output.working import failures_beside, working_sets
from tests.support.made import record


def best(*records):
    return working_sets([ReportCell(record=one) for one in records])


def lines(*records):
    return [(*found.pythons, found.device, found.pip) for found in best(*records)]


def test_each_python_and_device_gets_its_newest_and_equal_ones_share_a_line():
    records = [
        record("fail" if (python, lib) == ("3.9", "1.10") else "pass", python=python, lib=lib)
        for python in ("3.9", "3.10", "3.11")
        for lib in ("1.9", "1.10")
    ]
    assert lines(*records, record(python="3.11", device="cuda", lib="1.9")) == [
        ("3.10", "3.11", "cpu", "pip install lib==1.10"),
        ("3.11", "cuda", "pip install lib==1.9"),
        ("3.9", "cpu", "pip install lib==1.9"),
    ]


def test_only_a_real_pass_counts():
    weak = [record(lib=f"2.{n}", fields={mark: True}) for n, mark in enumerate(["probe", "forced", "inferred"])]
    others = [record(status, python="3.11", lib=f"3.{n}") for n, status in enumerate(["skipped", "error", "flaky"])]
    assert lines(record(lib="1"), *weak, *others) == [("3.11", "cpu", "pip install lib==1")]
    assert lines(*weak, *others) == [("3.11", "cpu", None)]
    assert lines(record(device="stub", lib="1")) == []


def test_where_nothing_passed_a_device_gets_one_line():
    skips = [
        record("skipped", python=p, device="cuda", cuda=c) for p in ("3.9", "3.10", "3.11") for c in ("11.8", "12.6")
    ]
    passed = record(python="3.11", device="cuda", cuda="12.6", lib="1")
    assert lines(*skips[:-1], passed) == [("3.11", "cuda 12.6", "pip install lib==1"), ("3.9", "3.10", "cuda", None)]


def test_a_failure_anywhere_rules_a_set_out():
    passes = [record(lib="1", also={"dep": "1"}), record(lib="2", also={"dep": "2"})]
    for failure in (
        record("fail", "other", lib="2"),
        record("fail", axes={"lib": "2", "env.MODE": "fast"}),
        record("fail", "other", lib="latest", also={"lib": "2.0"}),
        record("fail", "other", dep="2"),
    ):
        assert best(*passes, failure)[0].pip == "pip install lib==1"


def test_a_failing_probe_rules_a_set_out_for_the_gpu():
    passes = [record(device="cuda", lib=lib) for lib in "12"]
    assert lines(*passes, record("fail", "other", device="stub", lib="2")) == [("3.11", "cuda", "pip install lib==1")]


def test_a_gap_or_a_skip_is_no_pass():
    records = [record(lib="1"), record(lib="2"), record(lib="3"), record("pass", "other", lib="1")]
    [found] = best(*records, record("skipped", "other", python="3.11", lib="2"))
    assert (found.pip, found.passed, found.untried) == ("pip install lib==1", ("demo", "other"), ())


def test_where_no_set_ran_everything_it_says_what_was_not_run():
    [found] = best(record(lib="3", dep="2"), record("pass", "old", dep="1"))
    assert (found.pip, found.passed, found.untried) == ("pip install lib==3 dep==2", ("demo",), ("old",))


def test_a_release_is_preferred_to_a_pre_release():
    assert best(record(lib="1"), record(lib="pre", also={"lib": "2.0rc1"}))[0].pip == "pip install lib==1"


def test_the_line_installs_what_was_run():
    axes = {"spacy[ja]": "latest", "cupy": "13.*", "torch": "2.1", "extra": "none"}
    also = {"spacy": "3.8.1", "cupy-cuda12x": "13.3.0", "torch": "2.1.0+cpu", "packaging": "24.0", "unasked": "1"}
    [found] = best(record(axes=axes, also=also, fields={"recipe": {"with": ["Packaging>=20"], "as_of": "2025-01-01"}}))
    assert found.pip == "pip install 'spacy[ja]==3.8.1' cupy-cuda12x==13.3.0 torch==2.1.0+cpu packaging==24.0"
    assert "as of 2025-01-01" in found.caveat and "build of torch" in found.caveat


def test_a_scenario_counts_only_for_versions_that_it_held_and_a_stale_pass_for_none():
    both, other = record(scenario="a", lib="2", numpy="1"), record(scenario="b", numpy="1", also={"lib": "1"})
    assert [(found.passed, found.untried) for found in best(both, other)] == [(("a",), ("b",))]
    assert working_sets([ReportCell(record=record(python="3.11", lib="1"), overdue=True)])[0].pip is None


def has_failure_beside(passed, failed, known=()):
    entries = [ReportCell(record=apply_known(one, known)) for one in (passed, failed)]
    return bool(failures_beside(entries, known)(passed))


def test_a_pass_that_has_the_cure_of_a_known_issue_is_not_ruled_out_by_it():
    known = [Known(name="lacks-dep", match="boom", where=(read_where("dep=none"),), scenarios=("other",))]
    failed = record("fail", "other", lib="1")
    cured = record(lib="1", also={"dep": "1"})
    assert has_failure_beside(cured, failed)
    assert not has_failure_beside(cured, failed, known)
    assert has_failure_beside(record(lib="1"), failed, known)


def test_a_pass_that_never_uses_the_packages_that_a_known_issue_blames_is_ruled_out_by_it():
    known = [Known(name="abi", match="boom", where=(read_where("tensor<2"), read_where("array>=2")))]
    failed = record("fail", "images", tensor="1", vision="1", also={"array": "2"})
    passed = record(scenario="sound", tensor="1", audio="1", also={"array": "2"})
    assert has_failure_beside(passed, failed, known)
    assert not has_failure_beside(record(scenario="sound", tensor="1", audio="1", also={"array": "1"}), failed, known)

    # This pass shows that `where` leaves out a part of the cause.
    disproof = record(scenario="images", tensor="1", vision="2", also={"array": "2"})
    entries = [ReportCell(record=apply_known(one, known)) for one in (passed, failed, disproof)]
    assert not failures_beside(entries, known)(passed)


def test_a_failure_that_had_none_of_the_packages_of_a_pass_is_not_beside_it():
    assert not has_failure_beside(record(lib="1"), record("fail", "other"))
    assert has_failure_beside(record(lib="1"), record("fail", "other", also={"lib": "1"}))
    assert has_failure_beside(record(python="3.11"), record("fail", "other"))


def test_another_python_conda_package_or_build_of_torch_is_not_the_same_versions():
    def cell(status, python="3.11", ffmpeg="7", backend="cpu"):
        axes = {"python": python, "torch": "2.3", "conda/ffmpeg": ffmpeg}
        return record(status, axes=axes, fields={"conda": {"ffmpeg": ffmpeg}, "recipe": {"torch_backend": backend}})

    assert has_failure_beside(cell("pass"), cell("fail"))
    for difference in ({"python": "3.12"}, {"ffmpeg": "8"}, {"backend": "cu126"}):
        assert not has_failure_beside(cell("pass"), cell("fail", **difference))


def test_the_whole_line_pins_nothing_that_came_from_a_path_or_a_repository():
    also = dict.fromkeys(["array", "dep", "sibling", "forked", "local"], "1")
    built = {"dep": "sha256:0", "sibling": "tree:0", "forked": "commit:0"}
    passed = record(lib="1", also=also, fields={"built_from": built, "recipe": {"with": ["local @ …/local.whl"]}})
    assert pip_command(passed, ["array", "sibling", "absent"]) == "pip install lib==1 array==1"
    assert other_pins(passed, ["array"]) == ["dep==1"]
