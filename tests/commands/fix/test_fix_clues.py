"""What tracebacks and scripts tell."""

import pytest

from compatgrid.commands.fix.clues import lacks_what_the_script_imports, named_packages, shows_error
from compatgrid.commands.fix.module_names import imported_modules, packages_of
from compatgrid.commands.fix.traceback_fit import ON_ITS_LINE, best_places, points_of
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.project.pasted.tracebacks import read_tracebacks
from tests.commands.fix.made_lab import fails


def record_of(failure):
    return Record(id="", scenario="", axes={}, status=Status.FAIL, **failure)


def test_a_few_looks_find_the_few_releases_among_hundreds_that_fit():
    [traceback] = read_tracebacks('  File "/site-packages/lib/core.py", line 42, in f\n    go( 1 )\nKeyError: 1')
    looked_into = []

    def score(places):
        looked_into.extend(places)
        return [points_of(traceback.frames, {"lib/core.py": "\n" * (place // 3) + "go(1)"}) for place in places]

    assert best_places(600, score, ON_ITS_LINE) == [123, 124, 125]
    assert len(looked_into) < 60


def test_no_release_fits_if_none_has_the_line():
    assert best_places(30, lambda places: [0.0] * len(places), ON_ITS_LINE) == []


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
