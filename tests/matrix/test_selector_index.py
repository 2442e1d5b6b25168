"""The index of selectors agrees with testing each, at a fraction of the work."""

from hypothesis import given
from hypothesis import strategies as st

from compatgrid.matrix.selector_index import SelectorIndex
from compatgrid.matrix.selectors import Condition, matches, read_condition

VERSIONS = ["1", "1.0.0", "1.0rc1", "1.0.post1", "1.0+cpu", "2.0", "none", "latest"]
VALUES = {
    "python": ["3.9", "3.9.1", "3.14t", "system"],
    "lib": [*VERSIONS, "1.*", "."],
    "cupy-cuda12x[all]": VERSIONS,
    "env.MODE": ["1", "1.0", "none"],
}
TESTS = {
    "python": ["3.9", "3.9.1", ">=3.9.2", "!=3.14t", "3.14"],
    "lib": [*VERSIONS, "<2", "!=1.0", "1.*", "!=latest", "."],
    "cupy": [*VERSIONS, ">1"],
    "env.MODE": ["1", "1.0", "!=1", "none"],
}
conditions = st.one_of(
    st.builds(read_condition, st.just(name), st.lists(st.sampled_from(tests), min_size=1, max_size=2))
    for name, tests in TESTS.items()
)
cells = st.fixed_dictionaries({}, optional={axis: st.sampled_from(values) for axis, values in VALUES.items()})


@given(
    st.lists(st.lists(conditions, max_size=3).map(tuple), min_size=10, max_size=30),
    st.lists(st.tuples(cells, st.sampled_from([None, "1.0", "3.9.1", "3.9.5"])), min_size=5, max_size=10),
)
def test_it_agrees_with_each_selector(selectors, tried):
    index = SelectorIndex(selectors)
    for values, version in tried:
        resolve = dict.fromkeys(values, version).get
        expected = sum(matches(selector, values, resolve) << n for n, selector in enumerate(selectors))
        assert index.matching(values, resolve) == expected


def test_the_work_follows_the_values_and_not_the_cells(monkeypatch):
    tested, holds = [], Condition.holds
    monkeypatch.setattr(Condition, "holds", lambda *given: tested.append(1) or holds(*given))
    index = SelectorIndex([(read_condition("a", [f"1.{n}"]), read_condition("b", [">=1.5"])) for n in range(200)])
    found = [index.matching({"a": f"1.{a}", "b": f"1.{b}"}, None) for a in range(300) for b in range(10)]
    assert (sum(map(bool, found)), len(tested)) == (1000, 210)
