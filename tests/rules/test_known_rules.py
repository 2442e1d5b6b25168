"""A known issue's rule, as a JSON report publishes it."""

import pytest

from compatgrid.rules.known_rules import KnownRule, read_published_rule
from compatgrid.rules.shortest import Rule
from compatgrid.rules.spelling import Clause

PAIR = (Clause(name="a", lower=">=2", upper="<3"), Clause(name="b", words=("none",)))
RULE = Rule((PAIR, (Clause(name="device", words=("cuda",)),)))


@pytest.mark.parametrize("on_probes", [False, True])
def test_the_published_data_gives_the_rule_back(on_probes):
    published = KnownRule(RULE, on_probes)
    from_data = read_published_rule({"rule_data": published.to_json()})
    assert str(from_data) == str(published)


def test_the_sentence_is_not_read_where_there_is_data():
    published = KnownRule(Rule(((Clause(name="env.MODE", words=("this or that",)),),)), on_probes=False)
    assert read_published_rule({"rule": str(published), "rule_data": published.to_json()}) == published


@pytest.mark.parametrize("data", [None, "a", {"terms": 1}, {"terms": [["a"]], "on_probes": False}])
def test_a_rule_that_cannot_be_read_is_left_out(data):
    assert read_published_rule({"rule_data": data}) is None
