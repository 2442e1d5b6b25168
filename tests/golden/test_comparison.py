"""The comparison allows added fields, and nothing else."""

import pytest

from tests.golden.comparison import json_differences, text_differences

CELL = {"status": "pass", "cached": True, "axes": {"lib": "1.0"}, "notes": [], "conda": {}}


def test_an_added_field_is_allowed():
    assert json_differences({"cells": [CELL]}, {"cells": [CELL | {"origin": "run"}], "more": 1}) == []


def test_a_removed_field_is_named():
    assert json_differences({"cells": [{"known": None}]}, {"cells": [{}]}) == [".cells[0].known is gone"]


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ({"status": "fail"}, '.status was "pass", and is now "fail"'),
        ({"cached": 1}, ".cached was true, and is now 1"),
        ({"notes": {}}, ".notes was [], and is now {}"),
        ({"notes": ["new"]}, ".notes had 0 items, and now has 1"),
        ({"axes": {"lib": "1.0", "app": "2.0"}}, ".axes has the further key app"),
        ({"conda": {"zlib": "1.3"}}, ".conda has the further key zlib"),
    ],
)
def test_a_changed_field_is_named(change, difference):
    assert json_differences(CELL, CELL | change) == [difference]


def test_an_added_line_of_text_is_a_difference():
    [difference] = text_differences("one\n", "one\ntwo\n")
    assert "+two" in difference
