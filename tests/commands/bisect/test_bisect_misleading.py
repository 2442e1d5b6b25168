"""Searches whose plain answer would mislead, through the real command."""

import pytest

from compatgrid.commands.bisect.over_dates import moments_between
from compatgrid.commands.bisect.result import Bisection

BROKEN = "raise RuntimeError('no frob')"
DOUBLED = "raise AssertionError('twice the rows')"
UNSUPPORTED = "raise NotImplementedError('not on this file system')"


@pytest.fixture
def bisect(cli):
    def search(script, over, good, bad, *more):
        cli.write("repro.py", script)
        return cli("bisect", "repro.py", "--over", over, "--good", good, "--bad", bad, "--confirm", "0", *more)

    return search


def culprits(result):
    assert result.code == 0, result.out + result.err
    return [(c["package"], c["good"], c["bad"], c["builds"]) for c in result.json["culprits"]]


# A patch release of Python. conda-forge first built 3.9.1 on 2021-01-26.

NEEDS_FIRST_PATCH = "import sys\nassert sys.version_info < (3, 9, 1), 'too new'"


def test_pythons_patch_release_follows_the_date_and_can_be_the_culprit(bisect, index):
    index.add("lib", "1.0")
    index.add("lib", "2.0", released="2021-01-22")
    flags = ("--axis", "python=3.9", "--with", "lib", "--json")
    result = bisect(NEEDS_FIRST_PATCH, "date", "2021-01-20", "2021-01-30", *flags)
    assert culprits(result) == [("python", "3.9.0", "3.9.1", None)]


def test_a_patch_release_that_conda_forge_built_later_is_pointed_to(bisect):
    result = bisect(NEEDS_FIRST_PATCH, "date", "2020-11-20", "2020-11-25", "--axis", "python=3.9")
    assert result.code == 1
    assert "--over python --good 3.9.0 --bad 3.9." in result.out


# A build tool that was broken for some hours.


@pytest.fixture
def built_with_tool(index):
    build = "import tool; assert tool.__version__ != '2.0', 'no dashes'"
    index.add("app", "1.0", sdist=True, build_requires=["tool"], build=build)
    index.add("tool", "1.0")
    index.add("tool", "1.1", released="2020-11-04")
    index.add("tool", "2.0", released="2020-11-05T13:00:00.000000Z")
    index.add("tool", "2.1", released="2020-11-05T19:00:00.000000Z")


@pytest.mark.usefixtures("built_with_tool")
def test_an_instant_can_be_the_bad_end(bisect):
    flags = ("--axis", "python=3.9", "--with", "app", "--json")
    result = bisect("import app", "date", "2020-11-01", "2020-11-05T16:00Z", *flags)
    assert culprits(result) == [("tool", "1.1", "2.0", "app")]
    assert (result.json["last_good"], result.json["first_bad"]) == ("2020-11-04", "2020-11-05T16:00:00Z")


@pytest.mark.usefixtures("built_with_tool")
def test_a_search_over_a_build_tool_varies_the_build(bisect):
    result = bisect("import app", "tool", "1.0", "2.0", "--with", "app", "--json")
    assert culprits(result) == [("tool", "1.1", "2.0", "app")]


def test_a_tool_that_breaks_two_builds_is_found_and_one_pin_is_not_enough(bisect, index):
    for name in ("one", "two"):
        index.add(name, "1.0", sdist=True, build_requires=["tool"], build="import tool; assert tool.__version__ < '2'")
    for version in ("1.0", "2.0"):
        index.add("tool", version)
    result = bisect("import one, two", "tool", "1.0", "2.0", "--with", "one", "--with", "two", "--json")
    assert culprits(result) == [("tool", "1.0", "2.0", "one")]
    assert result.json["pin_suffices"] is False


def test_a_build_tool_that_breaks_the_run_is_searched_as_a_package(bisect, index):
    index.add("app", "1.0", sdist=True, build_requires=["tool"])
    index.add("tool", "1.0")
    index.add("tool", "2.0", code=BROKEN)
    result = bisect("import app, tool", "tool", "1.0", "2.0", "--with", "app", "--json")
    assert culprits(result) == [("tool", "1.0", "2.0", None)]


@pytest.mark.parametrize(
    ("good", "bad", "between"),
    [
        ("2020-03-01", "2020-03-03", ["2020-03-02"]),
        ("2020-03-01T09:00:00Z", "2020-03-03T09:00:00Z", ["2020-03-01", "2020-03-02"]),
        ("2020-03-01T09:00:00Z", "2020-03-01T10:00:00Z", []),
        ("2020-03-01", "2020-03-01T10:00:00Z", []),
        ("2020-03-04", "2020-03-01", ["2020-03-03", "2020-03-02"]),
    ],
)
def test_the_moments_between_two_ends(good, bad, between):
    assert moments_between(good, bad) == [good, *between, bad]


# An optional package that is ignored while it is too old.

FRAMES = """
import warnings
try:
    import speedup
except ImportError:
    speedup = None
if speedup and speedup.__version__ < "1.1":
    WARN(f"frames needs speedup 1.1, and {speedup.__version__} is installed")
    speedup = None
assert not speedup, "wrong sum"
"""


def publish_frames(index, warn):
    index.add("frames", "1.0", code=FRAMES.replace("WARN", warn))
    for minor in range(3):
        index.add("speedup", f"1.{minor}")


def test_a_good_end_that_is_ignored_with_a_warning_clears_the_release(bisect, index):
    publish_frames(index, "warnings.warn")
    search = ("import frames", "speedup", "1.0", "1.2", "--with", "frames")
    found = bisect(*search, "--json").json
    assert found["warnings"] == ["UserWarning: frames needs speedup 1.1, and 1.0 is installed"]
    assert (found["seems_unused"], found["certain"]) == (True, False)
    assert bisect(*search).out.startswith("The cause may be having speedup at all: 1.0 seems to pass only because")


def test_a_good_end_that_is_ignored_in_silence_is_said_to_be_optional(bisect, index):
    publish_frames(index, "str")
    text = bisect("import frames", "speedup", "1.0", "1.2", "--with", "frames").out
    assert "the good side passes too, so speedup 1.0 may go unused" in text


def test_a_deprecation_shows_that_the_good_end_is_used():
    warning = "FutureWarning: speedup will drop frob"
    assert not Bisection(over="speedup", passes_without=True, warnings=(warning,)).seems_unused


def test_a_warning_of_a_package_that_is_needed_does_not_clear_it(bisect, index):
    index.add("lib", "1.0", code="import warnings; warnings.warn('lib will drop frob')")
    index.add("lib", "2.0", code=BROKEN)
    found = bisect("import lib", "lib", "1.0", "2.0", "--json").json
    assert found["warnings"] == ["UserWarning: lib will drop frob"]
    assert (found["passes_without"], found["certain"]) == (False, True)


# Several breaks in a row.


def publish_daily(index, name, codes):
    """Release N of the package comes out on day N of January 2020."""
    for day, code in enumerate(codes, 1):
        index.add(name, f"{day}.0", code=code, released=f"2020-01-{day:02}")


def test_a_date_search_passes_over_earlier_breaks_and_names_them(bisect, index):
    for day in range(1, 32):  # so that no two days have the same lock
        index.add("busy", f"{day}.0", released=f"2020-01-{day:02}")
    for day, code in {1: "", 4: DOUBLED, 14: UNSUPPORTED, 28: BROKEN}.items():
        index.add("lib", f"{day}.0", code=code, released=f"2020-01-{day:02}")
    result = bisect("import lib", "date", "2020-01-01", "2020-01-31", "--with", "lib", "--with", "busy", "--json")
    assert culprits(result) == [("lib", "1.0", "28.0", None)]
    assert result.json["first_bad"] == "2020-01-28"
    assert {one["error"]["type"] for one in result.json["other_breaks"]} == {"AssertionError", "NotImplementedError"}
    assert result.json["runs"] <= 2 + 5 + 5  # the ends, log2(30) days, and then the releases


def test_the_first_bad_day_is_found_though_a_later_break_hides_it_for_a_while(bisect, index):
    index.add("lib", "1.0")
    index.add("lib", "2.0", code=BROKEN, released="2020-01-03")
    for day, code in {1: "", 6: DOUBLED, 20: ""}.items():
        index.add("other", f"{day}.0", code=code, released=f"2020-01-{day:02}")
    flags = ("--with", "lib", "--with", "other", "--json")
    result = bisect("import other, lib", "date", "2020-01-01", "2020-01-31", *flags)
    assert culprits(result) == [("lib", "1.0", "2.0", None)]
    assert (result.json["last_good"], result.json["first_bad"]) == ("2020-01-02", "2020-01-03")


def test_a_long_stretch_of_another_break_is_not_tried_release_by_release(bisect, index):
    publish_daily(index, "lib", ["", *[DOUBLED] * 29, BROKEN])
    result = bisect("import lib", "lib", "1.0", "31.0", "-j1", "--json")
    assert (result.json["first_bad"], result.json["certain"]) == ("31.0", False)
    assert len(result.json["untested"]) == 29
    assert result.json["runs"] <= 2 + 4 + 2 * 3  # the ends, the sightings, and each edge
