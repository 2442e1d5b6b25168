"""What tracebacks and scripts tell."""

from types import SimpleNamespace

import pytest

from compatgrid.commands.fix.clues import (
    errors_without_a_type,
    lacks_what_the_script_imports,
    named_packages,
    shows_error,
)
from compatgrid.commands.fix.frame_evidence import placed_in_package
from compatgrid.commands.fix.other_starts import sweep
from compatgrid.commands.fix.traceback_fit import ON_ITS_LINE, best_places, points_of
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.project.module_names import imported_modules, packages_of, sure_imports
from compatgrid.project.pasted.tracebacks import Frame, read_tracebacks
from tests.commands.fix.made_lab import fails


def record_of(failure):
    return Record(id="", scenario="", axes={}, status=Status.FAIL, **failure)


def test_a_few_looks_find_the_few_releases_among_hundreds_that_fit():
    [traceback] = read_tracebacks('  File "/site-packages/lib/core.py", line 42, in f\n    go( 1 )\nKeyError: 1')
    looked_into = []

    def score(places):
        looked_into.extend(places)
        return [points_of(traceback.frames, {"lib/core.py": "\n" * (place // 3) + "go(1)"}) for place in places]

    assert best_places(600, score, ON_ITS_LINE) == ([123, 124, 125], ON_ITS_LINE)
    assert len(looked_into) < 60


def test_a_fit_of_hundreds_of_releases_is_found_by_its_ends():
    looked_into = []

    def score(places):
        looked_into.extend(places)
        return [ON_ITS_LINE if 700 <= place < 1900 else 0.6 for place in places]

    assert best_places(2500, score, ON_ITS_LINE)[0] == list(range(700, 1900))
    assert len(looked_into) < 40


@pytest.mark.parametrize(
    ("path", "in_package"),
    [
        ("C:/game/Src/app/client.py", "app/client.py"),
        ("/src/app/app/a/b.py", "app/a/b.py"),
        ("/game/app.py", None),
        ("/usr/lib/python3.9/json/decoder.py", None),
    ],
)
def test_a_frame_outside_site_packages_is_placed_by_the_scripts_imports(path, in_package):
    assert placed_in_package(Frame(path=path), ["app", "json"]).path_in_package == in_package


def test_a_sweep_finds_an_error_that_lies_between_a_pass_and_another_error():
    def run_at(value):
        message = "ours" if value in ("10", "11") else "theirs"
        passes = Record(id="", scenario="", axes={}, status=Status.PASS)
        return SimpleNamespace(value=value, record=passes if int(value) < 10 else record_of(fails(message)))

    line = [str(number) for number in range(1, 40)]
    tried = [run.value for run in sweep(run_at("0"), line, [0, 3, 19, 38], run_at)]
    assert tried == ["1", "4", "20", "12", "8", "10", "9", "39"]


def test_only_an_unconditional_import_from_outside_python_is_sure_to_need_a_package(tmp_path):
    script = tmp_path / "repro.py"
    script.write_text("import os, imp, lib\ntry:\n    import fast\nexcept ImportError:\n    pass")
    assert sure_imports(script) == ["lib"]


def test_no_release_fits_if_none_has_the_line():
    assert best_places(30, lambda places: [0.0] * len(places), ON_ITS_LINE) == ([], 0)


@pytest.mark.parametrize(
    ("ours", "theirs", "is_same"),
    [
        (fails("cannot import name 'a' from 'x' (/a/x.py)"), fails("cannot import name 'a' from 'x' (/b/x.py)"), True),
        (fails("cannot import name 'a' from 'x'", "p", "q"), fails("cannot import name 'b' from 'x'", "p", "q"), False),
        (fails("bad value", kind="KeyError"), fails("bad value", kind="ValueError"), False),
        (fails("'mine'", "p", "q", kind="KeyError"), fails("'yours'", "p", "q", kind="KeyError"), True),
        (fails("'mine'", "q", kind="KeyError"), fails("'yours'", "q", kind="KeyError"), False),
    ],
)
def test_an_error_is_the_same_by_its_message_or_by_where_it_is_raised(ours, theirs, is_same):
    assert shows_error(record_of(ours), read_tracebacks(theirs["log"])) is is_same


@pytest.mark.parametrize(
    ("text", "failure"),
    [
        ("I get `cannot import name 'a' from 'x'`, why?", fails("cannot import name 'a' from 'x' (/a/x.py)")),
        ("# module 'x.y' has no attribute 'a'", fails("module 'x.y' has no attribute 'a'", kind="AttributeError")),
        (
            "It got an unexpected keyword argument 'a'",
            fails("f() got an unexpected keyword argument 'a'", kind="TypeError"),
        ),
    ],
)
def test_one_of_pythons_own_messages_is_an_error_without_its_type(text, failure):
    assert shows_error(record_of(failure), errors_without_a_type(text))
    assert not shows_error(record_of(failure), errors_without_a_type(text.replace("'a'", "'b'")))


def test_the_package_that_raises_comes_before_those_in_the_message_and_its_callers():
    record = record_of(fails("cannot import name 'x' from 'yaml' (/home/flask/site-packages/y.py)", "app", "sklearn"))
    assert named_packages(record, ["app", "flask", "pyyaml", "scikit-learn"]) == ["scikit-learn", "pyyaml", "app"]


def test_a_package_on_the_line_that_raised_is_named():
    failure = fails("'Points' object has no attribute 'get'", "app", kind="AttributeError")
    failure["log"] = failure["log"].replace("in go\n    go()", "in go\n    entry_lib.points().get(name)")
    assert named_packages(record_of(failure), ["app", "entry-lib", "other"]) == ["app", "entry-lib"]


@pytest.mark.parametrize(
    ("failure", "expected"),
    [(fails("No module named 'lib.old'"), True), (fails("No module named 'lib.old'", "app"), False)],
)
def test_only_the_scripts_own_import_points_at_one_package_alone(failure, expected):
    assert lacks_what_the_script_imports(record_of(failure), ["app", "lib"]) is expected


def test_a_scripts_imports_name_packages_but_not_the_files_beside_it(tmp_path):
    (tmp_path / "helpers.py").touch()
    (tmp_path / "repro.py").write_text("import helpers, PIL.Image\ndef f():\n    from dateutil import tz")
    modules = imported_modules(tmp_path / "repro.py")
    listed = ["helpers", "pillow", "python-dateutil"]
    assert [packages_of(module, listed) for module in modules] == [["pillow"], ["python-dateutil"]]
