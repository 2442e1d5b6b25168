"""Only records of one definition are evidence, and a search's pins are no part of it."""

from pathlib import Path

import pytest

from compatgrid.commands.check.environment import Environment
from compatgrid.commands.check.question import CheckRequest
from compatgrid.commands.check.result import check_environment
from compatgrid.matrix.blocks import Block
from compatgrid.model.cell import Scenario, cell_id
from compatgrid.model.older_records import upgrade
from compatgrid.model.origin import Origin
from compatgrid.model.settings import Settings
from compatgrid.results.counted_records import of_newest_definition
from compatgrid.rules.evidence_sources import Evidence
from tests.support.evidence import CAPSULE, record

BASE = {"command": ["pytest"], "files": ["tests"]}


def made(lib, run, digest="a", error=None, **settings):
    return record({"lib": lib}, error, id=f"demo-{lib}", run=run, recipe=BASE | settings, files_digest=digest)


def block(**settings):
    settings = Settings.model_validate({"files": ["tests"], **settings})
    return Block(scenario=Scenario(name="demo", root=Path()), settings=settings, axes={"lib": ("1",)})


def step(axes, error, installed, indexes=None, **settings):
    origin = Origin(search="bisect", cell="demo-start", axes={"lib": axes["lib"]})
    name = f"demo-step{axes['lib']}"
    return record(axes, error, installed=installed, id=name, run="search", recipe=BASE | settings, origin=origin)


def older_step(axes, error, installed, indexes=None, **settings):
    """As a release that stored no origin wrote it. Only its id tells that a search made it."""
    marks = {"files": ["tests"], **settings} | ({"indexes": indexes} if indexes else {})
    name = cell_id("demo", axes, {"search": marks})
    stored = record(axes, error, installed=installed, id=name, run="search", recipe=BASE | settings)
    return upgrade(stored, stored.to_json().keys() - {"origin"})


@pytest.mark.parametrize("edit", [{"digest": "b"}, {"command": ["pytest", "-x"]}])
def test_an_edit_outdates_the_other_cells_too(edit):
    old, new = made("1", "first"), made("2", "second", **edit)
    assert of_newest_definition([new, old]) == [new]


@pytest.mark.parametrize("own", [{"env": {"A": "1"}}, {"with": ["dep"]}, {"setup": ["true"]}, {"files": ["other"]}])
def test_blocks_may_differ_but_settings_that_were_replaced_do_not_count(own):
    old, new = made("1", "first"), made("2", "second", "b" if "files" in own else "a", **own)
    assert of_newest_definition([old, new]) == of_newest_definition([old, new], [block(), block(**own)]) == [old, new]
    assert of_newest_definition([old, new], [block(**own)]) == [new]
    before = made("2", "first")
    again = made("2", "third", new.files_digest, **own)
    assert of_newest_definition([old, before, again]) == [again]


def test_a_record_with_no_digest_of_its_files_counts_until_they_are_seen_to_change():
    old, new, edited = made("1", "first", None), made("2", "second"), made("3", "third", "b")
    assert of_newest_definition([old, new]) == [old, new]
    assert of_newest_definition([old, new, edited]) == [edited]


@pytest.mark.parametrize(
    ("step", "indexes"), [(step, None), (older_step, None), (older_step, {"lib": "https://example.test/simple"})]
)
@pytest.mark.parametrize(("axes", "settings"), [({}, {"with": ["dep==1"]}), ({"dep": "1"}, {})])
def test_a_search_does_not_change_what_a_scenario_requires(step, axes, settings, indexes):
    cells = [("1", None), ("2", CAPSULE)]
    grid = [record({"lib": lib}, error, installed={"dep": "1"}, recipe=BASE) for lib, error in cells]
    steps = [step({"lib": lib, **axes}, error, {"dep": "1"}, indexes, **settings) for lib, error in cells]
    blocks = [block(indexes=indexes or {})]
    assert of_newest_definition(grid + steps, blocks) == grid + steps
    for records in (grid, grid + steps, steps):
        listings = ({"lib": "2"}, {"lib": "2", "dep": "1.1"}, {"lib": "1"}, {"dep": "1"})
        environments = (Environment(source="", installed=one, python="3.9", device="cpu") for one in listings)
        answers = [
            check_environment(CheckRequest(environment=one), Evidence(records=records, blocks=blocks))
            .verdicts[0]
            .answer
            for one in environments
        ]
        assert answers == ["affected", "affected", "passes", "unrelated"]


def test_fixing_a_test_blames_no_release_and_bisecting_changes_no_answer(cli, index):
    index.add("dep", "1.0")
    for version, code in (("1.0", ""), ("2.0", ""), ("3.0", "raise ValueError")):
        index.add("lib", version, code=code, requires=["dep"])
        cli.write(f"{version}.txt", f"dep==1.0\nlib=={version}")
    for test, versions in (("import lib, typo", "1.0"), ("import lib", "2.0, 3.0")):
        cli.write("t.py", test)
        scenario = f"{{command: [python, t.py], files: [t.py], matrix: {{lib: [{versions}]}}}}"
        cli.write("matrix.yaml", f"version: 1\nscenarios:\n  s: {scenario}")
        cli("run")
    assert (
        cli("bisect", "s", "--where", "lib=3.0", "--over", "freeze", "--good", "2.0.txt", "--bad", "3.0.txt").code == 0
    )
    assert [cause["rule"] for cause in cli("explain", "--offline", "--json").json["causes"]] == ["lib>=3.0"]
    answers = [cli("check", "-", "--json", stdin=f"lib=={version}").json["answer"] for version in ("1.0", "3.0")]
    assert answers == ["untested", "affected"]


def test_an_edit_that_has_not_run_yet_leaves_no_evidence(cli, index):
    index.add("dep", "1.0")
    index.add("lib", "1.0")
    index.add("lib", "2.0", code="raise ValueError")
    matrix = "version: 1\nscenarios:\n  s: {script: s.py, matrix: {lib: ['1.0', '2.0']}}"
    cli.write("matrix.yaml", matrix)
    cli.write("s.py", "import lib")
    cli("run")
    for name, edited, original in (
        ("s.py", "import os", "import lib"),
        ("matrix.yaml", f"{matrix}\ndefaults: {{with: dep}}", matrix),
    ):
        cli.write(name, edited)
        explained = cli("explain", "s", "--offline")
        assert (explained.code, explained.out) == (3, "") and "s has changed since it was run" in explained.err
        (answer,) = cli("check", "-", "--json", stdin="lib==2.0").json["scenarios"]
        assert (answer["answer"], answer["notes"]) == ("untested", ["it has changed since its cells were recorded"])
        cli.write(name, original)
    # The matrix file does not define a script that is run with flags, though they share a name.
    cli("run", "s.py", "--axis", "lib=1.0,2.0", "--with", "dep", "--results", "other")
    for folder in ("results", "other"):
        assert "lib>=2.0" in cli("explain", "--offline", "--results", folder).out
