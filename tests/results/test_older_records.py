"""A record of an earlier release gets as data what it kept only in words."""

import json

import pytest
from pydantic import TypeAdapter

from compatgrid.backends.bundle.manifest import PackedCell
from compatgrid.judge.notes import DeepestCause
from compatgrid.model.cell import cell_id
from compatgrid.model.origin import Origin
from compatgrid.model.record import Failure
from compatgrid.results.folder import from_line, to_line

LOCK = "dep==2.0 --hash=sha256:abc\nlib==1.0  # built from commit:0123abcd"
BARE = {"version": 1, "id": "s-1", "scenario": "s", "axes": {}, "status": "fail"}


def older(**fields):
    return from_line(json.dumps(BARE | fields, separators=(",", ":")).encode())


def test_the_cause_comes_from_its_note():
    record = older(notes=["Caused by the test t::a: KeyError: 'x'"])
    assert record.cause == Failure(type="KeyError", message="'x'", test="t::a")


@pytest.mark.parametrize(
    "cause",
    [
        DeepestCause("KeyError"),
        DeepestCause("a.b.Error: two\n  lines", in_child=True),
        DeepestCause("ValueError: " + "word " * 400, test="t::a"),
        DeepestCause("no exception's name"),
    ],
)
def test_an_older_cause_equals_the_one_that_is_recorded_today(cause):
    assert older(notes=[cause.as_note()]).cause == cause.as_failure()


def test_suspicions_are_picked_from_the_notes():
    killed = "It was killed, perhaps by the kernel because memory ran out."
    assert older(notes=["The GIL was on.", killed]).host_suspicions == (killed,)


@pytest.mark.parametrize(("reason", "beyond"), [("CUDA 13 needs driver 580 or newer", True), ("no GPU", False)])
def test_a_skip_is_beyond_the_card_by_its_reason(reason, beyond):
    assert older(status="skipped", reason=reason).beyond_card is beyond


def test_an_early_stop_is_read_from_the_log():
    assert older(log="!!!! stopping after 1 failures !!!!\n").stopped_early


def test_packages_come_from_the_lock():
    record = older(lock=LOCK)
    assert record.locked == ("dep", "lib")
    assert record.source_commit("lib") == "0123abcd"


def test_a_writers_packages_come_from_its_lock():
    assert older(writer={"lock": LOCK}).writer.built_from == {"lib": "commit:0123abcd"}


def test_a_record_in_an_older_bundle_is_upgraded():
    packed = TypeAdapter(PackedCell).validate_json(json.dumps({"record": BARE | {"lock": LOCK}, "job": None}))
    assert packed.record.locked == ("dep", "lib")


def test_an_upgraded_record_is_stored_whole():
    record = older(lock=LOCK, notes=["Caused by KeyError"], writer={"lock": LOCK})
    assert from_line(to_line(record).encode()) == record


def test_a_step_of_a_search_is_known_by_its_id():
    assert older(id=cell_id("s", {}, {"search": {}})).origin == Origin()
    assert older(id=cell_id("s", {}, {})).origin is None


def test_words_do_not_overrule_a_stored_field():
    assert older(notes=["Caused by KeyError"], cause=None).cause is None
