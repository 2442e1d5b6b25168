"""`bounds`, `oldest` and `resolution: lowest-direct`, through the real command."""

from types import SimpleNamespace

import pytest
from docutils import nodes
from docutils.core import publish_doctree

from tests.support.index import source_tree
from tests.support.made import tables
from tests.support.shared_project import shared_project

BROKEN = "raise RuntimeError('no <b>frob</b> | here')"
shares_one_run = pytest.mark.xdist_group("bounds")


def publish(index, name, line, **options):
    """A release 1.N for each sign: + works, and - does not."""
    for minor, sign in enumerate(line):
        index.add(name, f"1.{minor}", code=BROKEN * (sign == "-"), released=f"2020-01-{minor + 1:02}", **options)


def checkout(cli, code, *requires):
    """A project whose build reads its dependencies from pyproject.toml."""
    build = "import re\nREQUIRES = re.findall(r'^  \"(.*)\",', open('pyproject.toml').read(), re.M)"
    files = source_tree("app", "1.0", code=code, build=build)
    listed = "".join(f'  "{line}",  # kept\n' for line in requires)
    files["pyproject.toml"] += f'[project]\nname = "app"\nversion = "1.0"\ndependencies = [\n{listed}]\n'
    for name, text in files.items():
        cli.write(name, text)


@pytest.fixture
def bounds(cli):
    cli.write("repro.py", "import app")
    return lambda *more: cli("bounds", "repro.py", "--confirm", "1", *more)


def ends(result):
    keys = "oldest_working", "newest_working", "declared_holds", "suggested"
    return {found["name"]: tuple(map(found.get, keys)) for found in result.json["dependencies"]}


@pytest.fixture(scope="module")
def written(tmp_path_factory, shared_cache):
    """One run of `--write` on a project with four dependencies."""
    with shared_project(tmp_path_factory, shared_cache) as (cli, index):
        publish(index, "low", "--+-++")
        index.add("low", "1.6", code=BROKEN, yanked=True)
        index.add("low", "2.0rc1", code=BROKEN)
        publish(index, "new", "++--")
        publish(index, "tight", "-+++")
        publish(index, "idle", "++")
        checkout(cli, "import low, new, tight", "low>=1.0", "new", "tight>=1.2,<1.3", "idle>=1.1")
        cli.write("repro.py", "import app")
        before = (cli.folder / "pyproject.toml").read_text()
        result = cli("bounds", "repro.py", "--confirm", "1", "--write", "--json")
        yield SimpleNamespace(cli=cli, before=before, result=result)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("idle", ("1.0", "1.1", None, ">=1.1")),
        ("low", ("1.2", "1.5", False, ">=1.2,!=1.3")),
        ("new", ("1.0", "1.1", False, "<1.2")),
        ("tight", ("1.1", "1.3", True, ">=1.1")),
    ],
)
@shares_one_run
def test_each_dependency_gets_its_range(written, name, expected):
    assert ends(written.result)[name] == expected


@shares_one_run
def test_a_wrong_range_gives_exit_code_1(written):
    assert written.result.code == 1


@shares_one_run
def test_the_file_is_corrected_and_never_loosened(written):
    after = written.before.replace("low>=1.0", "low>=1.2,!=1.3").replace('"new"', '"new<1.2"')
    assert (written.cli.folder / "pyproject.toml").read_text() == after


@shares_one_run
def test_the_json_has_the_diff(written):
    assert '+  "new<1.2",' in written.result.json["diff"]


@shares_one_run
def test_the_corrected_floors_run_together_and_then_the_suggested_ones(written):
    together = [(each["floors"]["tight"], each["works"]) for each in written.result.json["together"]]
    assert together == [("1.2", True), ("1.1", True)]


@shares_one_run
def test_a_later_report_shows_the_ranges(written):
    report = written.cli("report", "--format", "markdown").out.partition("## Declared ranges")[2]
    assert ["low", "1.2", "1.5", ">=1.0", "❌ no", ">=1.2,!=1.3"] in [[r[0], *r[2:]] for r in tables(report)[0]]
    assert "low 1.3, between releases that work" in report


def test_one_broken_release_is_found_and_a_sample_that_misses_it_claims_nothing(bounds, cli, index):
    publish(index, "lib", "++-+++++++")
    index.add("app", "1.0", code="import lib", requires=["lib>=1"])
    sampled = bounds("--of", "app", "--sample", "--json")
    assert sampled.code == 3
    assert sampled.json["dependencies"][0]["declared_holds"] is None
    assert "not known whether the declared range holds for lib" in cli("report").out
    assert bounds("--of", "app", "--json").json["dependencies"][0]["failing"] == ["1.2"]


def test_a_sample_is_never_written(bounds):
    assert "a sample cannot show" in bounds("--sample", "--write").err


def test_a_release_that_only_a_test_tool_forbids_leaves_the_range_open(bounds, index):
    publish(index, "lib", "-+")
    index.add("tool", "1.0", requires=["lib>=1.1"])
    index.add("app", "1.0", code="import lib", requires=["lib>=1"])
    [found] = bounds("--of", "app", "--with", "tool", "--json").json["dependencies"]
    assert found["declared_holds"] is None


def test_a_declared_release_that_lacks_its_wheel_is_built(bounds, index):
    index.add("lib", "1.0")
    index.add("lib", "1.1", code=BROKEN, sdist=True)
    index.add("lib", "1.1", tag="cp36-cp36m-manylinux1_x86_64")
    index.add("lib", "1.2")
    index.add("app", "1.0", code="import lib", requires=["lib>=1"])
    [found] = bounds("--of", "app", "--confirm", "0", "--json").json["dependencies"]
    assert found["failing"] == ["1.1"]


def test_the_cause_of_a_failure_is_told_apart(bounds, index):
    index.add("base", "1.0", code="old = 1")
    index.add("base", "2.0", released="2021-01-01")
    index.add("web", "1.0", code=BROKEN, requires=["base"])
    index.add("web", "1.1", code="from base import old", requires=["base"])
    index.add("web", "2.0", requires=["base"], released="2021-01-01")
    index.add("src", "1.0", sdist=True, build="raise SystemExit('too old')")
    index.add("src", "1.1")
    publish(index, "down", "-+")
    index.fail("down-1.0", 503)
    requires = ["web>=1", "src>=1", "down>=1 ; extra == 'more'", "win; os_name == 'nt'"]
    index.add("app", "1.0", code="import web, src", requires=requires, extras=["more"])
    result = bounds("--of", "app==1.0", "--format", "markdown")
    assert result.code == 1
    for part in (
        "web 1.1 fails only with today's versions of its own dependencies."
        " 1.1 works with the versions from when it was released: base 1.0",
        "The floor src 1.0 does not install on any supported Python",
        "`>=1.1`",
        "win was not tested",
    ):
        assert part in result.out
    assert "--of 'app[EXTRA]'" in bounds("--of", "app==1.0", "--only", "down").err
    result = bounds("--of", "app[more]==1.0", "--only", "down", "--json")
    assert (result.code, ends(result)) == (3, {"down": ("1.1", "1.1", None, ">=1")})


def test_rst_is_a_table_that_docutils_reads(bounds, index):
    publish(index, "lib", "-+")
    index.add("app", "1.0", code="import lib", requires=["lib>=1"])
    result = bounds("--of", "app", "--format", "rst")
    assert result.code == 1

    document = publish_doctree(result.out, settings_overrides={"halt_level": 2})  # which raises at any warning
    rows = []
    for row in next(document.findall(nodes.table)).findall(nodes.row):
        rows.append([entry.astext() for entry in row.children])
    heads, row = rows
    assert heads == ["dependency", "declared", "holds", "oldest", "newest", "suggested", "just below", "just above"]
    assert row[:6] == ["lib", ">=1", "no", "1.1", "1.1", ">=1.1"]
    assert "no <b>frob</b> | here" in row[6]


def test_others_bounds_still_hold_and_floors_may_clash(bounds, index):
    publish(index, "one", "+++")
    publish(index, "two", "++", requires=["one>=1.1"])
    code = "import one, two\nassert (one.__version__, two.__version__) != ('1.1', '1.0')"
    index.add("app", "1.0", code=code, requires=["one>=1.1", "two>=1"])
    result = bounds("--of", "app", "--json")
    assert (result.code, result.json["together"][0]["culprits"]) == (1, ["one", "two"])
    assert result.json["dependencies"][0]["below"]["reason"].startswith("conflicts")


def test_each_python_has_its_floor_and_learns_from_the_others(bounds, index):
    new_python_only = "import sys\nassert sys.version_info < (3, 12)"
    for minor in range(9):
        index.add("lib", f"1.{minor}", code=BROKEN if minor == 1 else new_python_only * (minor == 0))
    index.add("app", "1.0", code="import lib", requires=["lib>=1"])
    (found,) = bounds("--of", "app", "--axis", "python=3.12,3.11", "--confirm", "0", "--sample", "--json").json[
        "dependencies"
    ]
    assert {each["python"]: each["suggested"] for each in found["pythons"]} == {"3.11": ">=1,!=1.1", "3.12": ">=1.2"}
    assert found["oldest_working"] == "1.2"


def test_a_floor_for_another_python_stands_and_skipped_tests_are_named(bounds, cli, index):
    index.add("lib", "1.0", tag="cp39-cp39-manylinux2014_x86_64")
    publish(index, "other", "-+")
    index.add("lib", "1.1")
    index.add("app", "1.0", requires=["lib>=1", "other>=1.1"])
    suite = """
        import unittest
        class T(unittest.TestCase):
            def test_lib(self): import lib
            def test_other(self):
                try: import other
                except RuntimeError: self.skipTest("no frob")
        unittest.main()
    """
    cli.write("repro.py", suite)
    result = bounds("--of", "app", "--confirm", "0")
    assert result.code == 0
    assert "With other 1.0 the suite skips 1 more test" in result.out


def test_a_flaky_failure_moves_no_bound(bounds, index, tmp_path):
    mark = tmp_path / "failed once"
    index.add("lib", "1.0", code=f"import os\nif not os.path.exists({str(mark)!r}): open({str(mark)!r}, 'w'); 1 / 0")
    index.add("lib", "1.1")
    index.add("app", "1.0", code="import lib", requires=["lib>=1"])
    result = bounds("--of", "app", "--json")
    assert (result.code, ends(result)) == (3, {"lib": ("1.1", "1.1", None, ">=1")})


def test_a_bare_command_runs_the_suite_and_finds_a_cap_among_old_failures(cli, index):
    cli.add_public_index()
    publish(index, "compatgrid-lib", "-+-")
    checkout(cli, "", "compatgrid-lib>=1")
    cli.write("tests/test_app.py", "def test_a(): pass\ndef test_b(): 1 / 0\ndef test_c(): import compatgrid_lib")
    result = cli("bounds", "--confirm", "0")
    assert result.code == 1
    assert ">=1.1,<1.2" in result.out
    assert "1 test failed before any dependency was changed" in result.out


def test_trials_leave_the_grid_and_its_requirements_alone(cli, index):
    publish(index, "lib", "-++")
    index.add("app", "1.0", code="import lib", requires=["lib"])
    cli.write("repro.py", "import app")
    cli.write("matrix.yaml", "version: 1\nscenarios:\n  use: {script: repro.py, matrix: {app: 1.0}}")
    cli.write("freeze.txt", "app==1.0\n")
    cli("run")
    before = cli("report", "--json").cells
    assert cli("bounds", "--of", "app==1.0", "--confirm", "0", "--as-of", "2020-01-02").code == 1
    assert cli("report", "--json").cells == before
    assert "it needs" not in cli("check", "freeze.txt", "--json").out


def test_an_extra_that_does_not_exist_is_refused_with_those_that_do(bounds, cli, index):
    index.add("app", "1.0")
    index.add("app", "2.0", extras=["fast", "cli"])
    typo, none = bounds("--of", "app[fast,typo]"), bounds("--of", "app[fast]==1.0")
    assert typo.code == 2 and "app has no extra named typo; its extras are cli, fast" in typo.err
    assert none.code == 2 and "app has no extra named fast; it has no extras" in none.err
    assert not list((cli.folder / "results").rglob("*.jsonl"))


def test_oldest_and_lowest_direct(cli, index):
    index.add("lib", "0.9")
    index.add("lib", "1.0", yanked=True)
    index.add("lib", "1.1", sdist=True, build="raise SystemExit('too old')")
    index.add("lib", "1.2", sdist=True)
    index.add("lib", "1.2", tag="cp36-cp36m-manylinux1_x86_64")
    for version in ("1.3", "1.4"):
        index.add("lib", version, requires=["deep"])
    for name in ("deep", "tool", "other"):
        publish(index, name, "++")
    index.add("app", "0.1", requires=["lib"])
    index.add("app", "1.0", requires=["lib>=1", "other"])
    cli.write("repro.py", "import app")
    cli.write(
        "matrix.yaml",
        """
        version: 1
        defaults: {with: [app, tool]}
        scenarios:
          one: {script: repro.py, matrix: {lib: oldest}}
          all: {script: repro.py, resolution: lowest-direct, matrix: {app: 1.0}}
        """,
    )
    cells = cli("run", "--json").by("scenario", None)
    rest = {"app": "1.0", "lib": "1.3", "deep": "1.1", "tool": "1.1"}
    assert (cells["one"]["installed"], cells["all"]["installed"]) == (rest | {"other": "1.1"}, rest | {"other": "1.0"})
    assert cells["one"]["notes"][0].startswith("lib 1.1 is older, and does not build")
