"""What the records say of a list of packages."""

from dataclasses import replace

import pytest

from compatgrid.commands.check.compare import as_advice
from compatgrid.commands.check.environment import Environment, of_interpreter
from compatgrid.commands.check.question import CheckRequest
from compatgrid.commands.check.result import check_environment
from compatgrid.matrix.blocks import Known
from compatgrid.matrix.selectors import read_where
from compatgrid.model.record import WriterRecord
from compatgrid.model.status import Status
from compatgrid.rules.evidence_sources import Evidence
from compatgrid.rules.known_rules import read_published_rule
from tests.commands.check.rendered import as_reply, as_text
from tests.support.evidence import CAPSULE, dlpack, environment, grid, install, record

KNOWN = Known(name="capsule", error="RuntimeError", match="received an invalid capsule", workaround="Upgrade torch.")
BAD = {"torch": "1.9.0", "numpy": "1.22.0", "thinc": "8.1.0"}


def check(records, installed, python="3.9.7", device="cpu", entries=(KNOWN,), rules=None, complete=False, **more):
    mine = Environment(source="mine", installed=installed, python=python, device=device, complete=complete, **more)
    evidence = Evidence(records=records, entries=entries, rules=rules or {})
    return check_environment(CheckRequest(environment=mine), evidence)


def change(outcome):
    return list(map(as_advice, outcome.verdicts[0].remedy.changes))


@pytest.mark.parametrize(
    ("differs", "answer"),
    [
        ({}, "affected"),
        ({"torch": "1.9.0+cu111", "numpy": "1.22"}, "affected"),
        ({"torch": "1.9.1", "numpy": "1.23.1"}, "likely"),
        ({"torch": "1.10.0"}, "passes"),
        ({"numpy": "1.21.6", "blis": "9.9"}, "passes"),
        ({"torch": "2.0.0"}, "untested"),
        ({"numpy": "1.21.9"}, "untested"),
        ({"numpy": "file:///build/numpy/work"}, "untested"),
    ],
)
def test_answers(differs, answer):
    assert check(dlpack(), BAD | differs).answer == answer


def test_an_affected_environment_gets_the_issue_its_workaround_and_one_upgrade():
    outcome = check(dlpack(), BAD)
    assert change(outcome) == ["torch 1.9.0 -> 1.10.0"]
    for said in ("Known issue capsule", "Workaround: Upgrade torch.", "pip install torch==1.10.0", "is affected"):
        assert said in as_text(outcome)


def test_the_smallest_change_lands_on_a_cell_that_really_passed():
    assert change(check(dlpack(), BAD | {"numpy": "1.23.1"})) == ["numpy 1.23.1 -> 1.21.6"]
    records = [record({"a": "1.0"}, CAPSULE), *(record({"a": a}) for a in ("2.0", "1.3.1", "1.3.0", "0.9"))]
    assert change(check(records, {"a": "1.0"})) == ["a 1.0 -> 1.3.0"]


def test_a_pass_on_another_python_is_no_pass():
    outcome = check(dlpack(), BAD | {"torch": "1.10.0"}, python="3.8.10")
    assert (outcome.answer, change(outcome)) == ("untested", ["python 3.8 -> 3.9"])
    assert "never tested" in as_text(outcome)
    assert "does not say which Python" in as_text(check(dlpack(), BAD | {"torch": "1.10.0"}, python=None))


def test_an_environment_without_the_packages_is_never_tested():
    outcome = check(dlpack(), {"numpy": "1.22.0"}, complete=True)
    assert (outcome.answer, outcome.verdicts[0].notes) == (
        "untested",
        ("it needs thinc, torch, which this environment lacks",),
    )


@pytest.mark.parametrize(
    "doubt",
    [{"inferred": True}, {"forced": True}, {"probe": True}, {"status": Status.FLAKY}, {"status": Status.SKIPPED}],
)
def test_a_doubtful_pass_neither_clears_an_environment_nor_is_offered_as_the_cure(doubt):
    records = [record({"a": "1.0"}, CAPSULE), record({"a": "2.0"}, **doubt)]
    assert check(records, {"a": "2.0"}).answer == "untested"
    assert check(records, {"a": "1.0"}).verdicts[0].remedy is None


def test_for_a_gpu_only_a_gpu_counts_though_a_probe_can_warn():
    records = [
        record({"a": "1.0", "device": "stub"}, CAPSULE),
        record({"a": "2.0", "device": "stub"}),
        record({"a": "2.0"}),
    ]
    assert check(records, {"a": "2.0"}, device="cuda").answer == "untested"
    warned = check(records, {"a": "1.0"}, device="cuda")
    assert (warned.answer, warned.verdicts[0].remedy) == ("likely", None)
    assert "works on a GPU: a 1.0 -> 2.0" in as_text(warned)
    assert "again with --device cuda" in as_text(check(records, {"a": "1.0"}))
    assert check([*records, record({"a": "1.0", "device": "cuda"})], {"a": "1.0"}, device="cuda").answer == "passes"


def test_a_rule_does_not_reach_a_package_that_was_never_varied():
    given = {"installed": {"app": "8.2.4"}, "recipe": {"with": ["app==8.2.4", "pytest"]}}
    records = [record({"dep": "1.26"}, **given), record({"dep": "2.0"}, CAPSULE, **given)]
    assert check(records, {"app": "8.2.4", "dep": "2.1"}).answer == "likely"
    other = check(records, {"app": "8.3.0", "dep": "2.0"})
    assert other.answer == "untested" and "never tried with app 8.3.0" in as_text(other)


def test_what_a_cell_was_given_matters_if_it_depends_on_an_axis():
    given = {
        "installed": {"app": "1", "tool": "1"},
        "recipe": {"with": ["app", "tool"]},
        "declared": {"app": {"dep": ""}},
    }
    records = [record({"dep": "1"}, **given)]
    assert [check(records, {"dep": "1", "app": app, "tool": "2"}).answer for app in "12"] == ["passes", "untested"]


@pytest.mark.parametrize(("dep", "answer"), [("0.9", "passes"), ("1.5", "untested"), ("2.0", "affected")])
def test_a_guilty_transitive_package_decides_between_cells_with_the_same_axes(dep, answer):
    records = [record({"app": "1"}, installed={"dep": "1.0"}), record({"app": "1"}, CAPSULE, installed={"dep": "2.0"})]
    assert check(records, {"app": "1", "dep": dep}).answer == answer


@pytest.mark.parametrize(
    ("python", "answer"),
    [("3.12.3", "passes"), ("3.12.4", "affected"), ("3.12.9", "likely"), ("3.12", "likely"), (None, "likely")],
)
def test_a_patch_release_of_python_is_not_guessed(python, answer):
    records = [record({"python": "3.12.3", "a": "1"}), record({"python": "3.12.4", "a": "1"}, CAPSULE)]
    assert check(records, {"a": "1"}, python=python).answer == answer


def test_a_switch_is_named_as_the_condition_and_the_cure():
    records = [record(axes, CAPSULE if axes["env.ON"] == "1" else None) for axes in grid(**{"a": "1", "env.ON": "01"})]
    outcome = check(records, {"a": "1"})
    assert (outcome.answer, change(outcome)) == ("affected", ["env.ON 1 -> 0"])
    assert "Only if: env.ON=1" in as_text(outcome) and as_text(outcome).endswith("only if env.ON=1.")


def test_a_failure_that_takes_a_switch_does_not_condemn_every_later_release():
    cells = grid(**{"a": "12", "env.ON": "01"})
    records = [record(axes, CAPSULE if axes == {"a": "2", "env.ON": "1"} else None) for axes in cells]
    outcome = check(records, {"a": "9"})
    assert outcome.answer == "untested"
    assert "may be within capsule" in as_text(outcome)


@pytest.mark.parametrize(("host", "answer"), [("2.6.3", "likely"), ("2.7.0", "untested")])
def test_an_earlier_patch_of_a_release_that_passed_is_not_condemned(host, answer):
    records = [record({"host": "2.6.0", "plugin": "0.4"}, CAPSULE), record({"host": "2.7.1", "plugin": "0.4"})]
    assert check(records, {"host": host, "plugin": "0.4"}).answer == answer


@pytest.mark.parametrize("reader", ["1", "0.5"])
def test_a_failure_that_takes_newer_data_does_not_condemn_the_reader(reader):
    records = []
    for axes in grid(**{"a": "12", "writer.a": "12"}):
        error = CAPSULE if axes["writer.a"] > axes["a"] else None
        made = record(axes, error, writer=WriterRecord(installed={"a": axes["writer.a"]}))
        records.append(replace(made, installed={"a": axes["a"]}))
    outcome = check(records, {"a": reader})
    assert outcome.answer == "untested" and "writer.a>=2" in as_text(outcome)


def test_a_scenario_that_only_adds_a_conda_package_does_not_condemn_those_who_may_lack_it():
    conda = {"conda": {"codec": "7"}, "recipe": {"conda": ["codec"]}}
    records = [record({"a": "1"}), record({"a": "1"}, CAPSULE, scenario="beside", **conda)]
    outcome = check(records, {"a": "1"})
    assert outcome.answer == "untested"
    assert "capsule may affect these versions if conda/codec is installed" in as_text(outcome)
    records.append(record({"a": "1", "plugin": "1"}, CAPSULE, scenario="plugin", **conda))
    assert check(records, {"a": "1", "plugin": "1"}).answer == "affected"


@pytest.mark.parametrize(("version", "answer"), [("1", "passes"), ("2", "untested"), ("3", "untested")])
def test_a_scenario_that_only_adds_a_conda_package_stands_in_the_way_only_where_it_fails(version, answer):
    conda = {"conda": {"codec": "7"}, "recipe": {"conda": ["codec"]}, "scenario": "beside"}
    records = [record({"a": a}) for a in "123"]
    records += [record({"a": "0"}, **conda), record({"a": "1.5"}, **conda), record({"a": "2"}, CAPSULE, **conda)]
    assert check(records, {"a": version}).answer == answer


def with_server(version, error, server):
    axes = {"orm": version, "conda/postgresql": server}
    made = record(axes, error, scenario="postgres", conda={"postgresql": server}, recipe={"services": ["postgresql"]})
    return replace(made, installed={"orm": version})


def test_a_suite_that_fails_against_a_server_counts_like_any_other():
    records = [record({"orm": version}, scenario="sqlite") for version in "123"]
    records += [with_server("1", None, "16"), with_server("2", CAPSULE, "16")]
    answers = [check(records, {"orm": version}, complete=True).answer for version in "123"]
    assert answers == ["passes", "affected", "likely"]


def test_a_failure_with_one_release_of_a_server_is_not_passed_over():
    records = [record({"orm": "1"}, scenario="sqlite"), with_server("1", None, "15"), with_server("1", CAPSULE, "16")]
    outcome = check(records, {"orm": "1"}, complete=True)
    assert outcome.answer == "untested" and "conda/postgresql>=16" in as_text(outcome)


def test_an_answer_that_hangs_on_a_package_which_the_text_omits_leads_with_that():
    records = [record({"host": "2.4", "plugin": "0.1"}, CAPSULE), record({"host": "2.5", "plugin": "0.1"})]
    entry = replace(KNOWN, where=(read_where("plugin<0.2"), read_where("host<2.5")))
    outcome = check(records, {"host": "2.4"}, entries=[entry])
    assert (outcome.answer, outcome.ask_for) == ("likely", ["plugin"])
    assert "\ndemo: likely affected, but only if plugin<0.2\n" in as_text(outcome)
    assert as_text(outcome).splitlines()[-1].startswith("If plugin<0.2, this environment is likely affected.")
    assert as_reply(outcome).startswith("**If `plugin<0.2`, this may be a problem")

    stated = check(records, {"host": "2.3", "plugin": "0.1"}, entries=[entry])
    assert "\ndemo: likely affected\n" in as_text(stated)
    assert as_reply(stated).startswith("**This looks like a problem")


def test_the_terminal_and_the_reply_use_the_same_words():
    outcome = check(dlpack(), BAD, entries=[replace(KNOWN, description="It is too old.")])
    for said in (as_text(outcome), as_reply(outcome).replace("*", "")):
        assert all(words in said for words in ("Known issue", "Cause: It is too old.", "Workaround: Upgrade torch."))


def test_versions_that_pass_with_one_release_of_a_conda_package_are_not_condemned_by_another():
    records = []
    for codec, error in (("7", None), ("9", CAPSULE)):
        made = record({"a": "1", "conda/codec": codec}, error, conda={"codec": codec})
        records.append(replace(made, installed={"a": "1"}))
    outcome = check(records, {"a": "1"})
    assert outcome.answer == "untested" and "conda/codec>=9" in as_text(outcome)


def test_an_untested_scenario_does_not_advise_leaving_versions_that_pass_another():
    records = [record({"a": "9"}), record({"a": "1"}, scenario="old"), record({"b": "1"}, scenario="other")]
    said = as_text(check(records, {"a": "9", "b": "2"}))
    assert "a 9 -> 1" not in said and "b 2 -> 1" in said
    assert "versions passed demo. It was never tested in full" in said


def test_of_two_nearest_passes_for_one_package_only_the_nearer_is_advised():
    records = [record({"a": "1", "b": "1"}, scenario="far"), record({"a": "8", "b": "9"}, scenario="near")]
    said = as_text(check(records, {"a": "9", "b": "9"}))
    assert "a 9 -> 8" in said and "a 9 -> 1" not in said


def test_many_scenarios_about_other_packages_share_a_line():
    records = [record({name: "1"}, scenario=name) for name in "abcde"]
    assert "\nAbout other packages: b, c, d, e\n" in as_text(check(records, {"a": "1"}, complete=True))


def test_a_checkout_is_no_evidence_for_the_release_of_the_same_version():
    records = [record({"a": "git+https://example.test/a@main"}, installed={"a": "1.0"})]
    assert check(records, {"a": "1.0"}).answer == "untested"
    assert check(records, {"a": "1.0"}, direct=frozenset("a")).answer == "passes"


def test_an_entry_that_names_other_versions_does_not_apply():
    records, entry = (
        [record({"app": "1"}, CAPSULE, installed={"dep": "2"})],
        replace(KNOWN, where=(read_where("dep>=2"),)),
    )
    assert [check(records, {"app": "1", "dep": dep}, entries=[entry]).answer for dep in "12"] == [
        "untested",
        "affected",
    ]


@pytest.mark.parametrize(
    ("rule", "answer"), [(None, "untested"), ("a>=2", "likely"), ("a>=1", "untested"), ("?", "untested")]
)
def test_a_published_rule_reaches_further_than_the_cells_unless_they_contradict_it(rule, answer):
    published = read_published_rule({"rule_data": rule and {"terms": [[rule]], "on_probes": False}})
    rules = {"capsule": published} if published else {}
    assert check([record({"a": "1"}), record({"a": "3"}, CAPSULE)], {"a": "2"}, rules=rules).answer == answer


def test_a_listing_without_versions_gets_advice_and_no_change():
    outcome = check(dlpack(), BAD | {"numpy": "file:///build/numpy/work"})
    assert outcome.verdicts[0].remedy is None and "no version for numpy; use the output of" in as_text(outcome)


def test_the_gravest_scenario_gives_the_answer():
    records = [record({"a": "1"}), record({"a": "2"}, scenario="other"), record({"b": "1"}, CAPSULE, scenario="b")]
    outcome = check(records, {"a": "1"})
    assert [verdict.answer for verdict in outcome.verdicts] == ["untested", "passes", "unrelated"]
    assert outcome.answer == "untested"


def test_a_rule_that_holds_is_not_called_a_gap():
    other = replace(CAPSULE, message="another fault")
    records = [record({"a": "1", "b": b}, error) for b, error in (("1", None), ("2", CAPSULE), ("3", other))]
    notes = check(records, {"a": "2", "b": "3"}).verdicts[0].notes
    assert "cells fail with several different errors where b>=2" in notes
    assert not any("lie between" in note for note in notes)


def test_a_flaky_twin_outweighs_a_passing_one():
    good = BAD | {"torch": "1.10.0"}
    passing = next(cell for cell in dlpack() if good.items() <= cell.installed.items())
    flaky = replace(passing, id="other", status=Status.FLAKY, axes={**passing.axes, "env.X": "1"})
    assert (check([passing], good).answer, check([passing, flaky], good).answer) == ("passes", "untested")


def known_where(*conditions):
    return [replace(KNOWN, where=tuple(map(read_where, conditions)))]


def test_an_entry_s_where_comes_before_the_rule_that_the_cells_suggest():
    records = [record({"other": "1"}, installed={"mid": "1"}), record({"other": "2"}, CAPSULE, installed={"mid": "2"})]
    outcome = check(records, {"other": "1", "mid": "2"}, entries=known_where("mid>=2"))
    assert outcome.answer == "likely" and "Fails where: mid>=2\n" in as_text(outcome)


def test_a_where_that_a_passing_cell_meets_affects_nobody_by_itself():
    records = [record({"app": "1", "dep": "8"}, CAPSULE), record({"app": "2", "dep": "8"})]
    assert check(records, {"app": "3", "dep": "9"}, entries=known_where("dep>=8")).answer == "untested"


def test_a_package_that_a_short_list_omits_is_unknown_and_not_absent():
    records = [record({"app": "1"}, CAPSULE, installed={"mid": "1"}), record({"app": "2"}, installed={"mid": "2"})]
    answers = [check(records, {"app": "1"}, entries=known_where("mid<2"), complete=c).answer for c in (False, True)]
    assert answers == ["affected", "untested"]


def test_an_omitted_package_that_decides_between_two_cells_is_asked_for():
    records = [record({"app": "1"}, installed={"dep": "1.0"}), record({"app": "1"}, CAPSULE, installed={"dep": "2.0"})]
    outcome = check(records, {"app": "1"})
    assert (outcome.answer, outcome.ask_for) == ("untested", ["dep"])


def test_one_condition_of_three_is_not_enough_for_likely():
    outcome = check(dlpack(), {"numpy": "1.22.0"})
    assert (outcome.answer, outcome.ask_for[:2]) == ("untested", ["thinc", "torch"])


@pytest.mark.parametrize(("added", "answer"), [("helper", "untested"), ("pytest-cov", "passes")])
def test_a_pass_needs_all_that_the_cell_was_given_but_test_tools(added, answer):
    records = [record({"app": "1"}, installed={added: "1"}, recipe={"with": [added]})]
    assert check(records, {"app": "1"}).answer == answer


def test_a_complete_list_that_lacks_a_dependency_does_not_pass():
    records = [record({"app": "1"}, installed={"dep": "1"}, declared={"app": {"dep": ""}})]
    assert [check(records, {"app": "1"}, complete=c).answer for c in (False, True)] == ["passes", "untested"]


def answer_for_interpreter(folder):
    mine = replace(of_interpreter(folder / "bin/python", "cpu"), python="3.9.18")
    records = [record({"app": "1.0"}, installed={"dep": "1.0"})]
    return check_environment(CheckRequest(environment=mine), Evidence(records=records)).verdicts[0]


@pytest.mark.parametrize(
    ("listed", "answer"), [("app.py,,", "passes"), ("gone.py,,", "untested"), ("app.py,sha256=another,9", "untested")]
)
def test_an_interpreter_whose_files_are_gone_or_overwritten_does_not_pass(tmp_path, listed, answer):
    site = install(environment(tmp_path), "app", "1.0")
    (site / "app-1.0.dist-info/RECORD").write_text(listed)
    assert answer_for_interpreter(tmp_path).answer == answer


def test_an_interpreter_that_lacks_a_dependency_does_not_pass(tmp_path):
    install(environment(tmp_path), "app", "1.0", "dep")
    assert answer_for_interpreter(tmp_path).notes == ("app needs dep, which this environment lacks",)
