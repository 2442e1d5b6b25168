"""What `check` answers to a bug report."""

from dataclasses import replace
from pathlib import Path

import pytest

from compatgrid.commands.check.check_json import check_json
from compatgrid.commands.check.question import CheckInputs, read_request
from compatgrid.commands.check.recorded_names import RecordedCatalogue
from compatgrid.commands.check.result import check_environment
from compatgrid.matrix.blocks import Known
from compatgrid.matrix.load import load_matrix
from compatgrid.matrix.selectors import read_where
from compatgrid.model.record import Failure
from compatgrid.model.status import Status
from compatgrid.results.folder import to_line
from compatgrid.rules.evidence_sources import Evidence, local_evidence, read_report
from tests.commands.check.rendered import as_reply, as_text
from tests.support.evidence import record
from tests.support.texts import traceback

ROOT = Path(__file__).parents[3]
MESSAGE = "cannot import name 'old' from 'base' (/opt/cell/base/__init__.py)"
ERROR = "ImportError: cannot import name 'old' from 'base' (C:\\env\\base\\__init__.py)"
PASTED = traceback(ERROR, "/home/ada/main.py", "app/core.py")
ENTRY = Known(
    name="old-is-gone",
    error="ImportError",
    match="cannot import name 'old'",
    where=(read_where("base>=2"), read_where("app<2")),
    link="https://example.test/issues/1",
    workaround="Upgrade app.",
)


def cells(error_type="ImportError", message=MESSAGE, through=(("app/core.py", "from base import old"),)):
    failure = Failure(type=error_type, message=message)
    log = traceback(str(failure), "/work/repro.py", *through)
    axes = {"python": "3.11", "app": "1.0"}
    return [record(axes | {"base": "1.0"}), record(axes | {"base": "2.0"}, failure, log=log)]


def check(text, records=None, entries=(), evidence=None):
    evidence = evidence or Evidence(records=records or cells(), entries=entries)
    request = read_request(CheckInputs(text="issue.md"), {"issue.md": text}, RecordedCatalogue(evidence))
    return check_environment(request, evidence)


def test_a_package_that_the_results_lack_is_not_taken_for_a_misspelling_of_one_that_they_have():
    records = [record({"python": "3.11", "transformers": "4.40.0"})]
    assert check("I have ctransformers 0.2.27.\n\n>>> import transformers", records).reading.versions == {}


@pytest.mark.parametrize(
    "text",
    [
        PASTED,
        ERROR,
        f'# Start-up fails with "{ERROR}"',
        "It says cannot import name \u2018old\u2019 from\n\u2018base\u2019, and stops.",
        f"Unable to load the handler: {ERROR.partition(': ')[2]}",
        PASTED + "\nDuring handling of the above exception, another exception occurred:\n\nKeyError: 1",
        traceback(ERROR, ("/home/ada/main.py", "import app")),
        traceback(ERROR, "/home/ada/checkouts/app/src/app/other.py"),
    ],
)
def test_a_recorded_error_is_enough_for_likely(text):
    outcome = check(text)
    assert (outcome.answer, sorted(outcome.ask_for)) == ("likely", ["app", "base"])


@pytest.mark.parametrize(
    ("said", "answer"),
    [
        ("I have app 1.0 and base 2.0.", "affected"),
        ("I have base 2.4.", "likely"),
        ("I have base 1.5.", "likely"),  # between the cell that passed and the one that failed
        ("I have app 1.0 and base 1.0.", "untested"),
        ("- base: 1.0", "untested"),
        ("Downgrading to base 1.0 fixed it.", "likely"),
        ("pip install app==1.0 base==1.0", "likely"),
        ("I have base 1.0.\n\nSame here, I have base 2.1.", "likely"),
    ],
)
def test_only_a_version_that_the_reporter_has_can_contradict_the_error(said, answer):
    assert check(f"{said}\n\n{PASTED}").answer == answer


@pytest.mark.parametrize(
    ("said", "answer", "ask_for"),
    [
        ("I have app 1.7 and base 3.1", "affected", []),
        ("I have base 3.1", "likely", ["app"]),
        ("I have app 2.0 and base 2.0", "untested", []),
    ],
)
def test_a_known_error_is_weighed_by_its_where(said, answer, ask_for):
    outcome = check(f"{said}\n{PASTED}", entries=[ENTRY])
    assert (outcome.answer, list(outcome.matches[0].ask_for)) == (answer, ask_for)
    for part in ("old-is-gone", "Upgrade app.", "https://example.test/issues/1"):
        assert part in as_text(outcome)


def test_a_known_issue_needs_no_records():
    assert check(f"I have base 2.0\n{PASTED}", evidence=Evidence(records=[], entries=[ENTRY])).answer == "likely"


@pytest.mark.parametrize("frames", [["other/core.py"], ["app/core.py", "other/core.py"], ["/home/ada/a.py"]])
def test_the_same_message_from_another_place_is_no_match_even_if_the_title_quotes_it(frames):
    outcome = check(f"# {ERROR}\n\n" + traceback(ERROR, *frames), entries=[ENTRY])
    answer = check_json(outcome)
    assert (answer.answer, answer.traceback, answer.elsewhere[0].name) == ("untested", [], "old-is-gone")
    assert "the recorded error is raised in app" in as_text(outcome)


def test_a_library_s_error_must_come_through_the_caller_that_is_blamed():
    records = cells(through=["app/core.py", "base/api.py"])
    answers = [
        check(traceback(ERROR, first, "base/api.py"), records, [ENTRY]).answer for first in ("app/a.py", "b/a.py")
    ]
    assert answers == ["likely", "untested"]


def test_an_error_that_the_scenario_itself_raised_may_come_from_anywhere():
    assert check(traceback(ERROR, "other/core.py"), cells(through=())).answer == "likely"


def test_a_published_report_knows_the_place_too(view, tmp_path):
    (tmp_path / "results/runs").mkdir(parents=True)
    (tmp_path / "results/runs/made.jsonl").write_text("".join(map(to_line, cells())))
    view("report", "-o", "grid.json")
    evidence = read_report(str(tmp_path / "grid.json"))
    answers = [check(traceback(ERROR, file), evidence=evidence).answer for file in ("app/a.py", "other/a.py")]
    assert answers == ["likely", "untested"]


def test_another_class_of_error_with_the_same_words_is_no_match():
    outcome = check(PASTED.replace("ImportError", "TypeError"))
    assert outcome.matches == [] and "matches no known issue" in as_text(outcome)


@pytest.mark.parametrize(
    ("text", "answer"), [("KeyError: 'size'", "likely"), ("KeyError: 'a size'", "untested"), ("size", "untested")]
)
def test_a_short_message_counts_only_behind_its_class(text, answer):
    assert check(text, cells("KeyError", "'size'")).answer == answer


@pytest.mark.parametrize(("file", "answer"), [("app/core.py", "likely"), ("app/other.py", "untested")])
def test_an_error_with_no_message_must_come_from_the_same_file(file, answer):
    assert check(traceback("AssertionError", file), cells("AssertionError", "")).answer == answer


def test_a_failed_build_is_recognised_by_the_exception_in_its_log():
    passing, failing = cells()
    failing = replace(failing, error=Failure(type="BuildFailed", message="app 1.0 does not build"))
    assert check(f"pip stops with:\n  {ERROR}", [passing, failing]).answer == "likely"


def test_a_release_that_does_not_build_is_recognised_though_its_cell_is_unavailable():
    passing, failing = cells()
    unavailable = replace(failing, status=Status.UNAVAILABLE, error=None, reason="base 2.0 does not build")
    outcome = check(f"pip stops with:\n  {ERROR}", [passing, unavailable])
    assert outcome.answer == "likely" and "base 2.0 does not build" in as_reply(outcome)


@pytest.mark.parametrize("failure", ["KeyError: 'x'", PASTED.removesuffix(f"{ERROR}\n")])
def test_a_text_that_shows_a_failure_never_passes(failure):
    said = "I have app 1.0 and base 1.0.\n"
    assert (check(said).answer, check(said + failure).answer) == ("passes", "untested")


@pytest.mark.parametrize(
    "failure",
    ["It crashes.", "Segmentation fault", "app.exceptions.NoLid: pot", "FAILED test_a.py::test_b", "A RecursionError"],
)
def test_a_text_that_tells_of_a_failure_in_words_never_passes(failure):
    outcome = check(f"I have app 1.0 and base 1.0.\n{failure}")
    assert outcome.answer == "untested" and "ask for its traceback" in as_text(outcome)


@pytest.mark.parametrize("show", [as_text, as_reply])
def test_a_version_that_is_only_mentioned_is_never_called_the_reporter_s(show):
    shown = show(check(f"{PASTED}\npip install base==0.9"))
    (line,) = [line for line in shown.splitlines() if "0.9" in line]
    assert "mention" in line.lower()


def test_the_json_says_which_versions_are_only_mentioned():
    assert check_json(check(f"I have app 1.0\n{PASTED}\npip install base==0.9")).read.mentioned == ["base"]


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (f"{PASTED}\nThanks.\n\nI have base 1.0, and get\nKeyError: 'x'", "likely"),
        (f"I have base 1.0\n{PASTED}\nThanks.\n\nI get\nKeyError: 'x'", "untested"),
        (f"{PASTED}\nDuring handling of the above exception:\n\nKeyError: 'x'\nI have base 1.0", "untested"),
    ],
    ids=["beside the other error", "beside this one", "below its chain"],
)
def test_in_a_thread_a_version_contradicts_only_the_error_that_it_stands_beside(text, answer):
    assert check(text).answer == answer


def test_a_recognised_error_is_shown_with_its_entry_s_where_and_no_rival_rule():
    assert "Fails where: base>=2 and app<2\n" in as_text(check(PASTED, entries=[ENTRY]))


def test_the_summary_does_not_ask_for_another_python_that_nothing_blames():
    summary = as_text(check(f"I have app 1.0 and base 2.0 on Python 3.9\n{ERROR}"))
    assert "Smallest change: base 2.0 -> 1.0 (" in summary and "passed, on Python 3.11)" in summary


def test_a_change_of_python_does_not_start_from_a_version_that_the_text_never_gave():
    failure = Failure(type="ImportError", message=MESSAGE)
    records = [record({"python": "3.10", "app": "1.0"}), record({"python": "3.11", "app": "1.0"}, failure)]
    assert "Smallest change: use python 3.10" in as_text(check(ERROR, records))


def test_another_error_is_no_sign_of_the_one_that_a_rule_predicts():
    said = "I have app 1.0 and base 2.1.\n"
    assert (check(said).answer, check(f"{said}KeyError: 'x'").answer) == ("likely", "untested")


def test_a_thread_gets_an_answer_for_each_error_and_is_told_where_it_disagrees():
    second = [replace(cell, scenario="second") for cell in cells("ValueError", "the pot has no lid")]
    text = f"I have base 2.0\n{PASTED}\nI have base 2.2 and get ValueError: the pot has no lid"
    outcome = check(text, cells() + second)
    assert [(match.occurrence.line, match.answer) for match in outcome.matches] == [(7, "likely"), (9, "likely")]
    assert "several versions of base (2.0, 2.2)" in as_text(outcome)


def test_a_recognised_error_leaves_the_other_scenarios_out_of_the_summary():
    other = record({"app": "3.0"}, scenario="other")
    shown = [
        ("other: never tested" in as_text(check(f"I have app 1.0\n{text}", [*cells(), other]))) for text in ("", ERROR)
    ]
    assert shown == [True, False]


def test_an_error_that_is_not_recognised_does_not_list_the_scenarios_that_do_not_apply():
    assert "does not apply" not in as_text(check("KeyError: 'x'"))


def test_the_reply_has_the_issue_the_cure_and_the_question():
    reply = as_reply(check(f"I have base 2.0\n{PASTED}", entries=[ENTRY]))
    for part in ("`old-is-gone`", "<https://example.test/issues/1>", "pip install base==1.0", "your version of app?"):
        assert part in reply


def test_the_reply_does_not_ask_for_another_python_that_nothing_blames():
    reply = as_reply(check(f"I have app 1.0 and base 2.0 on Python 3.9\n{ERROR}"))
    assert "our test, on Python 3.11, passes: `base 2.0 -> 1.0`." in reply


def test_the_reporter_s_text_stays_text_in_the_reply():
    frame = "/home/ada/@team [x](y) <img>`.py"
    reply = as_reply(check("app @ https://me:hush@example.test/@team\n" + traceback(ERROR, frame), entries=[ENTRY]))
    assert "`` the recorded error is raised in app, and this one in @team [x](y) <img>`.py ``" in reply
    assert "hush" not in reply


# Written in the shape of the threads that the project's own scenarios come from.
def with_companion(name):
    """The same cells in a scenario that also needs another package."""
    return [
        replace(
            cell,
            id=f"{name}-{cell.id}",
            scenario=name,
            axes={**cell.axes, name: "1"},
            installed={**cell.installed, name: "1"},
        )
        for cell in cells()
    ]


def test_an_issue_that_several_scenarios_have_gets_one_cure_and_no_question_on_their_other_packages():
    outcome = check(f"I have app 1.0.\n{PASTED}", [*with_companion("audio"), *cells()], [ENTRY])
    assert outcome.ask_for == ["base"]
    assert as_text(outcome).count("pip install") == as_reply(outcome).count("pip install") == 1
    assert "Likely affected in the same way: audio" in as_text(outcome)


def test_of_two_issues_with_one_message_the_one_that_is_ruled_out_is_not_told():
    twin = replace(ENTRY, name="twin", where=(read_where("base<1"),), workaround="Upgrade base.")
    outcome = check(f"I have app 1.0 and base 2.0.\n{PASTED}", entries=[ENTRY, twin])
    assert len(outcome.matches) == 2
    assert "twin" not in as_text(outcome) + as_reply(outcome)


@pytest.mark.parametrize(("companions", "asked"), [("ab", "version of a and b."), ("abcd", "`python -m pip list`")])
def test_a_list_is_asked_for_in_place_of_many_versions(companions, asked):
    records = [cell for name in companions for cell in with_companion(name)]
    outcome = check("I have app 1.0 and base 1.0.\nKeyError: 'x'", records)
    assert asked in as_text(outcome) and asked.replace("version of", "your version of").rstrip(".") in as_reply(outcome)


OUR_THREADS = {
    "dlpack-capsule": (
        "affected",
        "Our tests break for me.\n```\nnumpy      1.23.2\nspacy      3.4.1    (a checkout)\n"
        "thinc      8.1.1    (a checkout)\ntorch      1.9.1+cu111\n```\n"
        "```\n>     tensor = from_dlpack(array)\nE     RuntimeError: from_dlpack received an invalid capsule.\n```\n"
        "numpy v1.23 works with a newer torch.",
    ),
    "grad-scaler-assertion": (
        "likely",
        "Training works well on a GPU, but not on the CPU:\n"
        + traceback(
            "AssertionError: Gradient scaling is only supported for CUDA tensors",
            "spacy/language.py",
            "thinc/shims/pytorch_grad_scaler.py",
        )
        + "- **spaCy version:** 3.2.3\n",
    ),
    "cupy-scatter-add": (
        "likely",
        "```\n$ pip freeze | grep -E 'spacy|cupy'\ncupy-cuda100==8.0.0b1\nspacy==2.2.3\n```\n"
        '  File "ops.pyx", line 1000, in thinc.neural.ops.CupyOps.scatter_add\n'
        "AttributeError: module 'cupy' has no attribute 'scatter_add'\n\n* Python Version Used: 3.6.9\n",
    ),
    "coref-cpu-indices": (
        "likely",
        "I get `RuntimeError: indices should be either on cpu or on the same device as the indexed tensor (cpu)`\n\n"
        "I see that you have Torch 1.13.0. Can you go back to Torch 1.12?\n\nYes, all is fine with PyTorch 1.12.1!",
    ),
    "textcat-host-arrays": (
        "affected",
        traceback("TypeError: Only cupy arrays can be concatenated", "spacy/_ml.py", "cupy/manipulation/join.py")
        + "* **spaCy version:** 2.0.5\n",
    ),
}


@pytest.fixture(scope="module")
def our_evidence():
    return local_evidence(ROOT / "results", load_matrix(ROOT / "matrix.yaml"))


@pytest.mark.parametrize("issue", OUR_THREADS)
def test_the_threads_behind_our_own_scenarios_are_recognised(our_evidence, issue):
    answer, text = OUR_THREADS[issue]
    outcome = check(text, evidence=our_evidence)
    assert ([match.entry.name for match in outcome.matches], outcome.answer) == ([issue], answer)
