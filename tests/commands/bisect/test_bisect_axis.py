"""`bisect --over AXIS`, through the real command."""

from functools import cache, partial
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt

from compatgrid.model.cell import cell_id
from tests.support.waiting import recorded

BROKEN = "raise RuntimeError(f'no frob in {__version__} at {__file__}, {object()}')"
OTHER = "raise ImportError('something else')"


def bisect_with(cli):
    cli.write("repro.py", "import lib")
    return lambda good, bad, *more: cli("bisect", "repro.py", "--over", "lib", "--good", good, "--bad", bad, *more)


@pytest.fixture
def bisect(cli):
    return bisect_with(cli)


def publish(index, codes):
    for minor, code in enumerate(codes):
        index.add("lib", f"1.{minor}", code=code, released=f"2020-01-{minor + 1:02}")


def boundary(result):
    return result.json["last_good"], result.json["first_bad"]


@pytest.fixture(scope="module")
def yanked(new_project):
    """A search of 17 releases, of which 1.11 is yanked and the first bad one: as JSON, and then again as text."""
    cli, index = new_project()
    for minor in range(17):
        code = BROKEN if minor >= 11 else ""
        index.add("lib", f"1.{minor}", code=code, yanked=minor == 11, released=f"2020-01-{minor + 1:02}")
    index.add("lib", "1.11rc1", code=BROKEN)
    bisect = bisect_with(cli)
    result = bisect("1.0", "1.16", "-j1", "--json")
    return SimpleNamespace(result=result, text=bisect("1.0", "1.16", "-j1", "--confirm", "0").out, cli=cli)


def test_a_yanked_release_is_found_and_a_prerelease_is_not_tried(yanked):
    assert boundary(yanked.result) == ("1.10", "1.11")
    assert yanked.result.json["culprits"][0]["yanked"] == ["1.11"]


def test_an_answer_with_nothing_untested_is_certain(yanked):
    assert (yanked.result.code, yanked.result.json["certain"], yanked.result.json["untested"]) == (0, True, [])


def test_a_search_takes_log2_runs(yanked):
    assert yanked.result.json["runs"] == 2 + 4 + 4  # the ends, log2(16), and two confirmations of each side


def test_a_repeated_search_reuses_every_result(yanked):
    assert "0 runs" in yanked.text


def test_each_record_names_the_search_and_its_first_cell(yanked):
    origins = [record["origin"] for record in recorded(yanked.cli)]
    assert {(origin["search"], origin["cell"]) for origin in origins} == {("bisect", cell_id("repro", {}, {}))}


@pytest.mark.parametrize(
    "part",
    [
        "Broken by lib 1.11 (yanked).\n",
        "1.10, released 2020-01-11",
        "(yanked), released 2020-01-12",
        "lib<1.11",
        "RuntimeError: no frob in 1.11",
        "compatgrid bisect repro.py --over lib --good 1.0 --bad 1.16",
    ],
)
def test_the_text_has_what_a_bug_report_needs(yanked, part):
    assert part in yanked.text


def test_a_fix_is_found(bisect, index):
    publish(index, [BROKEN] * 3 + [""] * 2)
    result = bisect("latest", "1.0")
    assert result.code == 0
    assert "Fixed by lib 1.3." in result.out
    assert "lib>=1.3" in result.out


def test_swapped_ends_are_named(bisect, index):
    publish(index, [BROKEN, ""])
    swapped = bisect("1.0", "1.1", "--json")
    assert (swapped.code, swapped.json["outcome"], *boundary(swapped)) == (2, "reversed", None, None)
    assert "wrong way round" in swapped.err


@pytest.fixture(scope="module")
def rough(new_project):
    """Searches a line in which 1.2 to 1.5 fail otherwise, skip, do not build and do not install."""
    cli, index = new_project()
    publish(index, ["", "", OTHER, "raise SystemExit(77)"])
    index.add("lib", "1.4", sdist=True, build="raise SystemExit('no good')")
    index.add("lib", "1.5", tag="py3-none-win_amd64")
    index.add("lib", "1.6", code=BROKEN)
    index.add("lib", "1.7", code=BROKEN)
    return cache(partial(bisect_with(cli), "1.0", "1.7", "--confirm", "0"))


def test_other_failures_are_stepped_around(rough):
    assert (rough("--json").code, *boundary(rough("--json"))) == (0, "1.1", "1.6")


def test_what_was_stepped_around_leaves_the_answer_uncertain(rough):
    found = rough("--json").json
    assert found["untested"] == found["culprits"][0]["between"] == ["1.2", "1.3", "1.4", "1.5"]
    assert found["certain"] is False
    assert rough().out.startswith("Broken by lib 1.6, or by an untested release: lib 1.2, 1.3, 1.4, 1.5.\n")


def test_the_pin_keeps_out_what_was_stepped_around(rough):
    assert rough("--json").json["culprits"][0]["pin"] == "lib<=1.1"


def test_only_a_failure_of_the_scenario_is_named_as_another_break(rough):
    assert [one["at"] for one in rough("--json").json["other_breaks"]] == [["1.2"]]
    assert "Other breaks: 1.2: ImportError: something else\n" in rough().out


@pytest.mark.parametrize("flags", [("--match", "Error"), ("--any-failure",)])
def test_flags_widen_what_counts_as_bad(rough, flags):
    assert boundary(rough(*flags, "--json")) == ("1.1", "1.2")


def test_a_release_that_rewords_the_error_is_not_blamed(bisect, index):
    reworded = "class FrobError(RuntimeError): ...\nraise FrobError('lib: no `frob`; call knob')"
    publish(index, ["", OTHER, "", "raise RuntimeError('no frob')", OTHER, reworded, reworded])
    text = bisect("1.0", "1.6", "--confirm", "0").out
    assert text.startswith("Broken by lib 1.3.\n")
    assert "RuntimeError: no frob" in text and "call knob" in text


def test_failures_of_a_child_process_are_told_apart(cli, bisect, index):
    publish(index, ["", OTHER, BROKEN, BROKEN])
    cli.write("repro.py", "import subprocess, sys\nsubprocess.run([sys.executable, '-c', 'import lib'], check=True)")
    for more in ((), ("--match", "no frob")):
        result = bisect("1.0", "1.3", "--confirm", "0", "--json", *more)
        assert boundary(result) == ("1.0", "1.2")
        assert "something else" in result.json["untested_because"]["1.1"]


def test_no_release_newer_than_as_of_is_tried_unless_it_is_an_end(bisect, index):
    for version, day in {"1.0": 1, "1.1": 20, "2.0.dev1": 5, "2.0.dev2": 6, "2.0": 21, "2.1": 22}.items():
        index.add("lib", version, code=BROKEN * (version > "2"), released=f"2020-01-{day:02}")
    flags = ("--as-of", "2020-01-10", "--confirm", "0", "--json")
    then = bisect("1.0", "pre", *flags)
    assert (*boundary(then), then.json["certain"]) == ("1.0", "2.0.dev1", True)
    named = bisect("1.0", "2.1", *flags)
    assert (*boundary(named), named.json["certain"]) == ("1.0", "2.1", False)
    assert named.json["untested_because"] == dict.fromkeys(["1.1", "2.0"], "is newer than as_of 2020-01-10")


def test_a_yanked_release_gets_the_yanked_one_that_it_requires(bisect, index):
    for minor in range(3):
        index.add("lib", f"1.{minor}", requires=[f"core==1.{minor}"], code="import core", yanked=minor == 1)
        index.add("core", f"1.{minor}", code=BROKEN * (minor > 0), yanked=minor == 1)
    assert boundary(bisect("1.0", "1.2", "--confirm", "0", "--json")) == ("1.0", "1.1")


def test_linear_finds_the_first_boundary(bisect, index):
    publish(index, ["", BROKEN, "", "", "", BROKEN])
    assert boundary(bisect("1.0", "1.5", "-j1", "--confirm", "0", "--json")) == ("1.4", "1.5")
    assert boundary(bisect("1.0", "1.5", "--linear", "--confirm", "0", "--json")) == ("1.0", "1.1")


def test_ends_with_no_boundary_between_them(bisect, index):
    publish(index, ["", "", BROKEN, BROKEN])
    for ends, message in ((("1.0", "1.1"), "Both ends pass"), (("1.2", "1.3"), "Neither end passes")):
        result = bisect(*ends, "--json")
        assert (result.code, result.json["culprits"]) == (1, [])
        assert message in result.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("repro.py --over lib --good 1.0 --bad 1.7", "lib has no release 1.7; the nearest: 1.1"),
        ("repro.py --over lib --good 1.0 --bad 1.0.0", "both lib 1.0"),
        ("repro.py --over lib --good 1.0 --bad 1.1 --any-failure --match x", "drop one of them"),
        ("repro.py --over lib --good 1.0..1.1 --bad 1.1", "is a range"),
        ("repro.py --over lib --good 1.0 --bad 1.1 --axis env.A=1,2", "--where env.A=1"),
        ("repro.py --over lob --good 1 --bad 2", "no such project"),
        ("repro.py --over lib --good 1.0", "give --bad"),
        ("repro.py --over date --good May --bad today", "is not a date"),
        ("repro.py --over date --good 2020-01-01T10:00 --bad today", "has no time zone"),
        ("repro.py --over freeze --good a.txt --bad b.txt", "cannot read a.txt"),
        ("repro-12345678", "no cell 'repro-12345678' is recorded"),
    ],
)
def test_bad_input_names_its_cause(cli, index, words, message):
    publish(index, ["", BROKEN])
    cli.write("repro.py", "import lib")
    result = cli("bisect", *words.split())
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_a_pass_by_luck_is_not_a_boundary(bisect, index, tmp_path):
    lucky = f"import os\nif os.path.exists({str(tmp_path / 'ran')!r}): {BROKEN}\nopen({str(tmp_path / 'ran')!r}, 'w')"
    publish(index, ["", BROKEN, lucky, BROKEN, BROKEN])
    result = bisect("1.0", "1.4", "-j1", "--json")
    assert (result.code, result.json["outcome"], result.json["culprits"]) == (1, "flaky", [])
    assert boundary(result) == (None, None)
    assert "lib 1.2" in result.json["reason"]


def test_a_bad_end_that_conflicts(bisect, index):
    index.add("base", "1.0")
    for minor in range(5):
        index.add("lib", f"1.{minor}", requires=["base>=2"] * (minor >= 2))
    index.add("base", "2.0")
    result = bisect("1.0", "1.4", "--with", "base==1.0", "--with", "lib==1.4", "--json")
    assert (result.code, *boundary(result)) == (0, "1.1", "1.2")


def test_a_fault_of_the_harness_is_never_silent(bisect, index):
    publish(index, ["", "", "", BROKEN, BROKEN])
    index.fail(r"lib-1\.2-", 403)
    result = bisect("1.0", "1.4", "--json")
    assert (result.code, *boundary(result), list(result.json["errors"])) == (3, "1.1", "1.3", ["lib 1.2"])
    at_the_end = bisect("1.0", "1.2", "--json")
    assert (at_the_end.code, at_the_end.json["outcome"]) == (3, "error")


def test_the_budget_leaves_the_range_so_far(bisect, index):
    publish(index, ["", "", "", "", "", BROKEN])
    assert bisect("1.0", "1.5", "--budget", "0", "--json").json["runs"] == 0
    index.add("lib", "1.6", code=f"import time; time.sleep(3)\n{BROKEN}")
    result = bisect("1.0", "1.6", "--budget", "3", "--json")
    assert (result.code, result.json["outcome"], *boundary(result)) == (1, "out-of-time", "1.0", "1.6")
    assert (result.json["culprits"], result.json["suspects"][0]["package"]) == ([], "lib")
    assert "still untested" in result.json["reason"] and not result.json["certain"]


def test_a_switch_of_a_matrix_scenario_and_markdown(cli):
    cli.write("s.py", "import os\nassert os.environ['LEVEL'] in 'ab', '\\n```\\n@someone <b>x</b>\\n::error::'")
    cli.write(
        "matrix.yaml", "version: 1\nscenarios: {s: {script: s.py, matrix: {env.LEVEL: [a, b, c, d], env.X: [1, 2]}}}"
    )
    ends = ("--over", "env.LEVEL", "--good", "a", "--bad", "d")
    result = cli("bisect", "s", "--where", "env.X=1", *ends, "--format", "markdown")
    [block] = MarkdownIt().parse(result.out)
    assert (result.code, block.type) == (0, "fence")
    assert "Broken by env.LEVEL c." in block.content
    assert "@someone <b>x</b>" in block.content
    assert "::error::" not in result.out


def test_minor_versions_of_python_are_narrowed_to_the_patch(cli):
    cli.write("repro.py", "import sys\nassert sys.version_info < (3, 9, 1)")
    ends = ("--over", "python", "--good", "3.8", "--bad", "3.9")
    result = cli("bisect", "repro.py", *ends, "--linear", "-j1", "--confirm", "0", "--json")
    assert (result.code, *boundary(result)) == (0, "3.9.0", "3.9.1")
