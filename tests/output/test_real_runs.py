"""Views of what the engine really records."""

import json
import shlex
from importlib.resources import files

import jsonschema

from tests.support.made import unpacked


def test_two_nights_around_a_breakage_are_diffed_shown_and_published(cli, index, view, monkeypatch):
    index.add("dep", "1.0", code="old = 1", released="2020-01-01")
    index.add("dep", "2.0", released="2021-01-01")
    index.add("lib", "1.0", requires=["dep"], code="from dep import old", released="2020-01-01")
    index.add("lib", "2.0", requires=["dep"], released="2020-01-01")
    index.add("lib", "3.0", requires=["unreachable"], released="2020-01-01")
    index.fail("unreachable", 403)
    cli.write("use.py", "import lib")
    for night in ("2020-06-01", "2021-06-01"):
        ran = cli("run", "use.py", "--axis", "lib=1.0,2.0,3.0", "--as-of", night, "--json")
    monkeypatch.chdir(cli.folder)

    [regression] = view("diff", "--json").json["regressions"]
    assert regression["packages"] == [{"package": "dep", "old": "1.0", "new": "2.0"}]

    report = view("report", "--json")
    assert report.by("lib") == {"1.0": "fail", "2.0": "pass", "3.0": "error"}
    for data in (ran.json, report.json):
        jsonschema.validate(data, json.loads((files("compatgrid.output") / "report.schema.json").read_text()))
    page = view("report", "--format", "html").out
    for private in (str(cli.folder), str(cli.cache), "127.0.0.1"):
        assert private not in report.out + page + unpacked(page)

    _, *rerun = shlex.split(view("show", regression["id"], "--json").json["rerun"])
    again = cli(*rerun, "--json").cell
    assert (again["id"], again["status"], again["cached"]) == (regression["id"], "fail", False)
