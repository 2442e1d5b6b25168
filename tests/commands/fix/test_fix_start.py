"""What `fix` takes for the start when a report says little, or names versions that the writer does not have."""

import sys

import pytest

FLAGS = ("--from", "report.md", "--axis", "python={}.{}".format(*sys.version_info), "--confirm", "1", "--json")
CUT_OFF = """
    Traceback (most recent call last):
      File "/v/site-packages/app/__init__.py", line 2, in <module>
        raise KeyError('broken')
"""


@pytest.fixture
def fix(cli, index):
    """Only app 2.0 is broken."""
    index.add("app", "1.0", released="2020-01-01")
    index.add("app", "2.0", code="raise KeyError('broken')", released="2020-02-01")
    index.add("app", "3.0", requires=["helper"], released="2020-03-01")
    index.add("helper", "1.0", released="2020-01-01")
    cli.write("repro.py", "import app")

    def run(report, *flags):
        cli.write("report.md", report)
        return cli("fix", "repro.py", *FLAGS, *flags).json

    return run


def test_a_package_that_the_start_lacks_is_added_at_its_stated_version(cli, index):
    index.add("helper", "1.0")
    index.add("helper", "2.0")
    index.add("app", "1.0", code="import helper")
    cli.write("repro.py", "import app")
    cli.write("report.md", "ModuleNotFoundError: No module named 'helper'\n\n$ pip install helper==1.0\n")
    answer = cli("fix", "repro.py", *FLAGS).json
    assert answer["changes"] == [{"package": "helper", "old": None, "new": "1.0"}]
    assert answer["commands"] == ["pip install helper==1.0"]


def test_a_traceback_without_its_error_gives_the_start(fix):
    answer = fix(CUT_OFF)
    assert answer["changes"] == [{"package": "app", "old": "2.0", "new": "3.0"}]
    assert answer["new_dependencies"] == ["helper"]


def test_a_traceback_without_its_error_never_works(fix):
    assert fix(CUT_OFF, "--with", "app==1.0")["outcome"] == "not-reproduced"


@pytest.mark.parametrize("error", ["KeyError: 'broken'", ""])
def test_the_release_after_one_that_is_only_mentioned_is_tried(fix, error):
    answer = fix(f"In app version 1.0, the method is called otherwise.\n\n{error}\n")
    assert answer["changes"] == [{"package": "app", "old": "2.0", "new": "3.0"}]


def test_a_listed_version_is_believed(fix):
    assert fix("KeyError: 'broken'\n\n$ pip freeze\napp==1.0\nhelper==1.0\n")["outcome"] == "not-reproduced"


def test_going_back_in_time_passes_over_a_package_that_did_not_exist_yet(cli, index):
    """app needs both of its old dependencies. Only the new glue needs `late`, which needs a new base."""
    index.add("base", "1.0", released="2018-01-01")
    index.add("base", "2.0", released="2023-01-01")
    index.add("late", "1.0", requires=["base>=2"], released="2023-01-01")
    index.add("glue", "1.0", requires=["base"], released="2018-01-01")
    index.add("glue", "2.0", requires=["late"], released="2023-01-01")
    for name in ("left", "right"):
        index.add(name, "1.0", code="old = True", released="2018-01-01")
        index.add(name, "2.0", code="old = False", released="2023-01-01")
    code = "import left, right\nold = left.old and right.old\nassert old"
    index.add("app", "1.0", code=code, requires=["glue", "left", "right"], released="2018-02-01")
    cli.write("repro.py", "import app")
    answer = cli("fix", "repro.py", "--with", "app==1.0", "--hold", "python", "--confirm", "1", "--json").json
    assert answer["commands"] == ["pip install left==1.0 right==1.0"]
