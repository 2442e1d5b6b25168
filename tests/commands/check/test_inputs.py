"""What `check` reads: interpreters, pastes and reports."""

import json
import platform

import pytest

from compatgrid.base.errors import HarnessError, UsageError
from compatgrid.commands.check.question import CheckInputs, load_texts, read_request
from compatgrid.commands.check.recorded_names import RecordedCatalogue
from compatgrid.rules.evidence_sources import Evidence, read_report
from tests.support.evidence import dlpack, environment

TRACEBACK = 'Traceback (most recent call last):\n  File "/e/lib/python3.8/a.py", line 1\n    return 1.0\nKeyError: 1\n'


def ask(text=None, traceback=None, python=None):
    inputs = CheckInputs(text=text and str(text), traceback=traceback and str(traceback), python=python and str(python))
    return read_request(inputs, load_texts(inputs), RecordedCatalogue(Evidence(records=[])))


def test_the_active_interpreter_is_the_users_and_never_a_tools(tmp_path, monkeypatch):
    for name in ("venv", "conda", "path", "tool", "archive-v0/uvx"):
        environment(tmp_path / name, **{name.rpartition("/")[2]: "1.0"})
    (tmp_path / "tool/uv-receipt.toml").touch()
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PATH", ":".join(str(tmp_path / name / "bin") for name in ("archive-v0/uvx", "tool", "path")))
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "venv"))
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "conda"))
    for variable, found in (("VIRTUAL_ENV", "venv"), ("CONDA_PREFIX", "conda"), ("PATH", "path")):
        assert ask().environment.installed == {found: "1.0"}
        monkeypatch.setenv(variable, "")
    with pytest.raises(UsageError, match="no Python is active"):
        ask()


def test_a_named_interpreter_is_read_as_it_would_import(tmp_path, monkeypatch):
    mine = environment(tmp_path / "my env", a="1.0")
    (shadow,) = environment(tmp_path / "shadow", a="2.0").glob("lib/*/site-packages")
    (shadow / "torn-1.0.dist-info").mkdir()
    (tmp_path / "json.py").write_text("raise SystemExit('the working folder was on the path')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(shadow))
    for named in (mine, "my env/bin/python"):
        found = ask(python=named).environment
        assert (found.installed, found.python) == ({"a": "2.0"}, platform.python_version())


@pytest.mark.parametrize(
    ("python", "cause"), [("/no/such", "is not a Python interpreter"), ("true", "is not Python 3.6")]
)
def test_what_is_no_interpreter_is_refused(python, cause):
    with pytest.raises(UsageError, match=cause):
        ask(python=python)


def test_one_paste_may_hold_a_traceback_and_a_listing(tmp_path):
    (paste := tmp_path / "issue.txt").write_text(f"It fails:\n```\n{TRACEBACK}```\nI have\nsix==1.16.0\n", "utf-16")
    for question in (ask(paste), ask(traceback=paste)):
        assert question.readings[0].tracebacks and not question.interpreter
        assert (question.environment.installed, question.environment.python) == ({"six": "1.16.0"}, "3.8")
    assert ask(paste, python="3.9").environment.python == "3.9"


def test_a_traceback_is_about_an_interpreter_only_if_one_is_named(tmp_path):
    (paste := tmp_path / "error.txt").write_text(TRACEBACK)
    assert "a" in ask(paste, python=environment(tmp_path / "env", a="1.0")).environment.installed
    for question in (ask(paste), ask(traceback=paste)):
        assert (question.interpreter, question.environment.installed, question.environment.python) == (None, {}, "3.8")


def test_a_traceback_gives_its_python_to_a_list_in_another_file(tmp_path):
    (tmp_path / "error.txt").write_text(TRACEBACK)
    (tmp_path / "freeze.txt").write_text("six==1.16.0")
    found = ask(tmp_path / "freeze.txt", tmp_path / "error.txt").environment
    assert (found.installed, found.python) == ({"six": "1.16.0"}, "3.8")


@pytest.mark.parametrize(("text", "python", "cause"), [("", None, "is empty"), ("a==1\n", "env", "must be a version")])
def test_a_useless_paste_is_refused(tmp_path, text, python, cause):
    (tmp_path / "paste").write_text(text)
    with pytest.raises(UsageError, match=cause):
        ask(tmp_path / "paste", python=python)


CELL = {"id": "x-1", "scenario": "x", "axes": {"a": "1"}, "status": "pass"}


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        ("<html>", "is not a report"),
        ([], "is not a report"),
        ({"version": 2, "cells": []}, "upgrade compatgrid"),
        ({"version": 1, "cells": []}, "contains no cells"),
        ({"version": 1, "cells": [CELL | {"installed": {"a": 1}}]}, "is not a report"),
        ({"version": 1, "cells": [CELL | {"recipe": {"with": 1}}]}, "is not a report"),
        ({"version": 1, "cells": [CELL], "known": [{"name": "k", "where": {"a": ["<<"]}}]}, "is not a report"),
    ],
)
def test_a_bad_report_is_refused(tmp_path, report, cause):
    (tmp_path / "r.json").write_text(report if isinstance(report, str) else json.dumps(report))
    with pytest.raises(UsageError, match=cause):
        read_report(str(tmp_path / "r.json"))


def test_a_report_at_an_address_and_what_may_go_wrong_there(index):
    index.files["r.json"] = json.dumps({"version": 1, "cells": [cell.to_json() for cell in dlpack()]}).encode()
    assert len(read_report(f"{index.root}/files/r.json").records) == 8
    with pytest.raises(UsageError, match="HTTP status 404") as refusal:
        read_report(f"{index.root}/files/other.json?token=hush".replace("://", "://me:hush@"))
    assert "hush" not in str(refusal.value)
    index.fail("r.json", "cut")
    with pytest.raises(HarnessError, match="cannot fetch"):
        read_report(f"{index.root}/files/r.json")
