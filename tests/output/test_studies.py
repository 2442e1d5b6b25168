"""Bounds, dependents and writers in a report. The tests of `bounds` and `downstream` check that they store theirs."""

import shutil
from pathlib import Path

import pytest

from compatgrid.output.study_sections import stored_bounds, stored_downstream
from compatgrid.results.bounds_facts import BoundsFacts, DependencyFacts, Neighbour, Obstacle, RangeFacts
from compatgrid.results.downstream_facts import DependentFacts, DownstreamFacts, Effect, SharedCause, Side
from compatgrid.results.stored_studies import StoredBounds, StoredDownstream
from tests.support.made import HOSTILE, own, record, store, tables

EARLIER = Path(__file__).with_name("earlier_studies")  # as the last release wrote them; never edit them


def dependency(name, oldest, reason, pythons=("3.9",), **more):
    """A dependency whose release 0 is the one below those that work."""
    found = RangeFacts(
        python=pythons[0],
        declared=">=0",
        oldest_working=oldest,
        newest_working="9",
        newest_release="9",
        declared_holds=False,
        suggested=">=1",
        corrected=">=1",
        below=Neighbour(version="0", reason=reason, obstacle=Obstacle.FAILS),
    ).model_copy(update=more)
    each = [found.model_copy(update={"python": python}) for python in pythons]
    return DependencyFacts(name=name, pythons=each, **dict(found))


def study(*dependencies, day=1, only=(), scenario="demo", project="mine"):
    facts = BoundsFacts(project="mine 1.0", as_of="today", pythons=["3.9"], runs=1, dependencies=dependencies)
    return StoredBounds(project=project, scenario=scenario, only=only, time=f"2026-01-0{day}", facts=facts)


def bounds(day, oldest, **question):
    dependencies = [dependency(name, version, f"fails on day {day}") for name, version in oldest.items()]
    return study(*dependencies, day=day, **question)


def downstream(text):
    side = Side(value=text, versions=[])
    dependent = DependentFacts(name=text, version="1", outcome=Effect.BROKEN, reason=text)
    cause = SharedCause(type="ValueError", message=text, warning=False, tests={text: [text]})
    facts = DownstreamFacts(package="p", baseline=side, candidate=side, dependents=[dependent], causes=[cause])
    return StoredDownstream(time="", facts=facts)


@pytest.fixture(autouse=True)
def results(tmp_path):
    return store(tmp_path / "results", [record(lib="1")])


def test_each_dependency_has_its_newest_bounds(results):
    def shown():
        found = stored_bounds(results, {"demo"})
        return [(row.name, row.oldest) for one in found for row in one.rows], [n for one in found for _, n in one.notes]

    bounds(1, {"a": "1", "b": "1"}).save(results)
    bounds(2, {"a": "2"}, only=("a",)).save(results)
    bounds(3, {"z": "3"}, scenario="experiment").save(results)
    assert shown() == ([("a", "2"), ("b", "1")], ["a 0 fails on day 2", "b 0 fails on day 1"])
    bounds(4, {"b": "4"}).save(results)
    assert shown() == ([("b", "4")], ["b 0 fails on day 4"])
    assert len(list(results.rglob("*.bounds.json"))) == 3


def test_a_study_replaces_its_older_answer_and_not_a_copy_of_it(results):
    bounds(1, {"a": "1"}).save(results)
    [old] = results.rglob("*.bounds.json")
    copy = shutil.copy(old, old.with_name(old.name.replace(".bounds", "-kept.bounds")))
    bounds(2, {"a": "2"}).save(results)
    assert (old.exists(), copy.exists()) == (False, True)


def test_the_bounds_of_an_earlier_release_still_open(results):
    shutil.copytree(EARLIER, results / "run-details/studies")
    [found] = stored_bounds(results, {"answer"})
    assert [(row.name, row.holds, row.suggested) for row in found.rows] == [("lib", "no", ">=1.0,<1.3")]
    assert found.notes == (("lib", "lib 1.3 fails (ValueError: no <b>answer</b> | here)"),)


def test_the_dependents_of_an_earlier_release_still_open(view, results):
    shutil.copytree(EARLIER, results / "run-details/studies")
    report = view("report", "--format", "markdown").out
    assert "lib 1.3 against 1.2" in report
    assert "|app 1.0|❌ broken|1 newly failing, 2 passed before." in report


def test_a_new_answer_for_one_dependency_joins_those_of_an_earlier_release(results):
    shutil.copytree(EARLIER, results / "run-details/studies")
    newer = bounds(1, {"other": "2"}, only=("other",), scenario="answer", project="app")
    newer.model_copy(update={"time": "2099-01-01"}).save(results)
    assert [row.name for found in stored_bounds(results, {"answer"}) for row in found.rows] == ["other", "lib"]


def test_a_release_that_fails_alike_on_two_pythons_is_named_once(results):
    on_old = dependency("a", "1", "fails (ValueError)")
    on_new = dependency("a", "2", "fails (KeyError)", pythons=("3.12",))
    study(on_old.model_copy(update={"pythons": on_old.pythons + on_new.pythons})).save(results)
    [found] = stored_bounds(results, {"demo"})
    assert len(found.rows) == 2
    assert len(found.notes) == 1


def test_an_undecided_neighbour_is_named_once(results):
    flaky = Neighbour(version="0", reason="is flaky", obstacle=Obstacle.UNDECIDED)
    study(dependency("a", "1", "", below=flaky, undecided={"0": "is flaky"}, cells={"0": "demo-0"})).save(results)
    [found] = stored_bounds(results, {"demo"})
    assert found.notes == (("a", "a 0 is flaky. The suggested range does not take that into account."),)


def test_an_error_that_is_not_valid_unicode_is_stored(results):
    downstream("caf\udce9").save(results)
    [found] = stored_downstream(results, ())
    assert found.causes[0][1].startswith("ValueError: caf")


@pytest.mark.parametrize("text", ["{", "[]", "{}", '{"rows": 1}', '{"facts": {}}'])
def test_a_damaged_summary_costs_only_itself(view, results, text):
    bounds(1, {"a": "1"}).save(results)
    next(results.rglob("*.bounds.json")).write_text(text)
    result = view("report", "--format", "markdown")
    assert result.code == 0 and "Declared ranges" not in result.out and "✅ pass" in result.out


@pytest.mark.parametrize("text", [HOSTILE[0], HOSTILE[1], HOSTILE[6], HOSTILE[-1]])
def test_each_has_a_section_in_which_text_stays_text(view, results, text):
    bounds(1, {text: text}).save(results)
    downstream(text).save(results)
    store(results, [record(scenario="a_load", axes={"writer.lib": "1"}, fields={"recipe": {"writer": {}}})])
    page, markdown = (view("report", "--format", form).out for form in ("html", "markdown"))
    assert "Each cell saves data with" in page and "\n## Data across versions\n" in markdown
    headings = ["Declared ranges", "Dependents"]
    assert all(f"<h2>{heading}</h2>" in page and f"\n## {heading}\n" in markdown for heading in headings)
    assert "<img" not in page and "\x1b" not in page + markdown
    assert [len(table[1]) for table in tables(markdown)[-2:]] == [7, 3]
    assert "Dependents" not in view("report", "demo", "--format", "markdown").out
    store(results, [own("3.9")])
    assert "Dependents" not in view("report", "--format", "markdown").out, "they are another package's"
