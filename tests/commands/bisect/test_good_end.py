"""`bisect` with no --good."""

import pytest

CODES = ["raise ImportError('something else')"] * 4 + [""] + ["raise RuntimeError('no frob')"] * 3


@pytest.mark.parametrize(("over", "bad"), [("lib", "1.7"), ("date", "2020-01-11")])
def test_a_good_end_is_found_between_the_failure_and_an_older_one(cli, index, over, bad):
    for minor, code in enumerate(CODES):
        index.add("lib", f"1.{minor}", code=code, released=f"2020-01-{minor + 1:02}")
    cli.write("repro.py", "import lib")
    result = cli("bisect", "repro.py", "--with", "lib", "--over", over, "--bad", bad, "--confirm", "0", "--json")
    assert [(found["good"], found["bad"]) for found in result.json["culprits"]] == [("1.4", "1.5")]
