"""Selectors and ranges, by example and by property."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compatgrid.matrix.selectors import read_condition, read_where
from compatgrid.matrix.values import read_range, read_value
from compatgrid.model.axes import Range


@pytest.mark.parametrize(
    ("text", "yes", "no"),
    [
        ("torch<1.10", "1.9.0 1.9.1+cu111", "1.10.0 1.10.0rc1 none ./a"),
        ("torch>=2", "2.0.0rc1 2.0.0.dev1 2.0+cpu 10", "1.13.1 none"),
        ("torch>=2.0.0rc2", "2.0.0rc2 2.0.0", "2.0.0rc1"),
        ("torch=2.0", "2.0.0 2.0.0+cpu 2.0.0rc1", "2.0.1 2.0.post1 none"),
        ("torch==2.0+cpu", "2.0.0+cpu", "2.0.0 2.0.0+cu118"),
        ("torch == v2.0.*", "2.0.1", "2.1"),
        ("torch!=2.0", "2.0.1 2.0.post1", "2.0.0 none"),
        ("torch>=1.9, <1.11", "1.9 1.10.2", "1.8 1.11"),
        ("torch~=1.9.0", "1.9.1", "1.10"),
        ("torch=1.9..1.10", "1.9 1.10.0", "1.10.1"),
        ("torch=None", "none", "1.0 latest"),
        ("torch!=none", "1.0 latest", "none"),
        ("torch=latest", "latest", "2.0 pre"),
        ("torch=./a,b", "./a,b", "./a"),
        ("python<=3.9", "3.9.18 3.9 3.8.1", "3.10 3.10.0"),
        ("python>3.9", "3.10", "3.9.18"),
        ("python=3.1", "", "3.10 3.11.1"),
        ("python=3.12.4", "3.12.4", "3.12.3"),
        ("python=3.9,3.10", "3.9.1 3.10", "3.11"),
        ("python=3.14", "3.14 3.14.2", "3.14t 3.14.2t"),
        ("python=3.14t", "3.14t 3.14.2t", "3.14 3.14.2 3.13t latest"),
        ("python!=3.14t", "3.14 3.13t", "3.14t 3.14.2t"),
        ("python>=3.14", "3.14 3.14t 3.14.2t", "3.13t"),
        ("base_image=a/b:1,2.0", "a/b:1 2.0", "a/b:2 2.0.0 none"),
        ("base_image!=a/b:1", "a/b:2", "a/b:1"),
        ("conda/gdal<=3.8", "3.7.2 3.8.0", "3.8.1 none"),
        ("conda/openssl=1.1.1w", "1.1.1w", "1.1.1v 3.0.0"),
        ("cuda=11", "11.0 11.8", "12.0 none"),
        ("device=cuda", "cuda", "cpu stub"),
        ("device!=cuda", "cpu stub", "cuda"),
        ("env.A=1.0,b", "1.0,b", "1.0 1.00,b"),
    ],
)
def test_examples(text, yes, no):
    condition = read_where(text)
    assert [value for value in f"{yes} {no}".split() if condition.holds({condition.name: value})] == yes.split()


def test_an_absent_package_matches_only_none():
    assert [text for text in ("a<9", "a!=1", "a!=latest", "a=none") if read_where(text).holds({})] == ["a=none"]


def test_cupy_is_any_of_its_distributions():
    assert read_where("CuPy<9").holds({"cupy-cuda100": "8.6.0"})
    assert not read_where("cupy=none").holds({"cupy-cuda100": "8.6.0"})
    assert not read_where("torch<9").holds({"torch-geometric": "1.0"})


@pytest.mark.parametrize(
    "text", ["a", "<1", "a<", "a=>1", "a=<1", "a===1", "a>1,=2", "a=2..1", "a=..2", "a<1/2", "a>1 <2", "device=gpu"]
)
def test_what_is_no_selector_is_refused(text):
    with pytest.raises(ValueError, match=r"write|did you mean"):
        read_where(text)


releases = st.tuples(*[st.integers(0, 11)] * 3)
tails = st.sampled_from(["", "rc1", ".dev3", "+cpu", "a1+cu118"])
PIECES = [*"0139.,*<>=!~ v+/[]\n", "..", "rc1", "none", "latest", "3.9", "1.0", "\N{SUPERSCRIPT TWO}"]
scraps = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)
axes = st.sampled_from(["a", "python", "cuda", "device", "env.A"])


def spell(release):
    return ".".join(map(str, release))


@given(releases, releases, tails)
def test_a_package_compares_as_its_numbers_do(version, bound, tail):
    truths = {"<": version < bound, "<=": version <= bound, ">": version > bound, ">=": version >= bound}
    for operator, truth in (truths | {"=": version == bound, "==": version == bound, "!=": version != bound}).items():
        assert read_where(f"a{operator}{spell(bound)}").holds({"a": spell(version) + tail}) == truth


@given(releases, releases, st.integers(1, 3))
def test_python_compares_at_the_precision_written(version, bound, precision):
    ours, theirs = version[:precision], bound[:precision]
    for operator, truth in {"<=": ours <= theirs, ">": ours > theirs, "=": ours == theirs}.items():
        assert read_where(f"python{operator}{spell(theirs)}").holds({"python": spell(version)}) == truth


@given(st.sets(releases), releases, releases)
def test_a_range_is_the_releases_between_its_ends(published, one, other):
    low, high = sorted([one, other])
    inside, text = sorted(r for r in published if low <= r <= high), f"{spell(low)}..{spell(high)}"
    offered = [spell(release) + tail for release in published for tail in ("", "rc1")]
    assert read_value("a", text).pick(offered) == list(map(spell, inside))
    assert [r for r in sorted(published) if read_condition("a", [text]).holds({"a": spell(r)})] == inside
    for each, width in (("minor", 2), ("major", 1)):
        newest = [r for r in inside if r == max(s for s in inside if s[:width] == r[:width])]
        assert read_range("a", text, each).pick(offered) == list(map(spell, newest))


@given(axes, scraps)
def test_any_text_is_refused_or_can_be_used(axis, text):
    condition = value = None
    with suppress(ValueError):
        condition = read_condition(axis, [text])
    with suppress(ValueError):
        value = read_value(axis, text)
    if condition:
        assert condition.holds({axis: "3.9.1"}) in (True, False)
    if isinstance(value, Range):
        assert set(value.pick(["1.0", "3.9.1"])) <= {"1.0", "3.9.1"}
    elif value is not None:
        assert read_value(axis, value) == value
