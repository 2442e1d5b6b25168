"""`{args:DEFAULT}` in a command."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from compatgrid.matrix.sections import ScenarioSection
from compatgrid.model.arguments import command_line, drops_arguments, place_for_arguments, split_command


@pytest.mark.parametrize(
    ("written", "alone", "with_arguments"),
    [
        (["pytest", "{args:tests}", "-q"], "pytest|tests|-q", "pytest|-k|a b|-q"),
        (["pytest", "{args}", "-q"], "pytest|-q", "pytest|-k|a b|-q"),
        (["pytest", "{args:}"], "pytest", "pytest|-k|a b"),
        (["pytest", "tests"], "pytest|tests", "pytest|tests|-k|a b"),
        ("pytest {args:tests -m 'not slow'} -q", "pytest|tests|-m|not slow|-q", "pytest|-k|a b|-q"),
        ('pytest "{args:tests docs}"', "pytest|tests|docs", "pytest|-k|a b"),
        ("pytest {args:${COMPATGRID_DATA}/t x}", "pytest|${COMPATGRID_DATA}/t|x", "pytest|-k|a b"),
        ("sh -c 'cd t; ls {args:*.py}; true'", "sh|-c|cd t; ls *.py; true", "sh|-c|cd t; ls -k 'a b'; true"),
        (["sh", "-c", "echo '{args}' ${args}"], "sh|-c|echo '{args}' ${args}", "sh|-c|echo '{args}' ${args}|-k|a b"),
        (["python", "-c", "args = 1; {args}"], "python|-c|args = 1; {args}", "python|-c|args = 1; {args}|-k|a b"),
    ],
)
def test_the_arguments_go_where_the_command_says(written, alone, with_arguments):
    command = ScenarioSection(command=written).command
    assert "|".join(command_line(command)) == alone
    assert "|".join(command_line(command, ["-k", "a b"])) == with_arguments


@given(st.lists(st.text("ab '\"\\{}$:\n"), max_size=3))
def test_any_words_can_be_the_default(words):
    place = place_for_arguments(words)
    assert command_line(["run", place]) == ("run", *words)
    assert split_command(f"run {place}") == ["run", place]


def test_a_shell_reads_the_arguments_as_text():
    words = ["a b", "$(echo no)", "it's", "{args}", r"\1"]
    command = command_line(["sh", "-c", r"printf '%s\n' {args:x}"], words)
    assert subprocess.run(command, capture_output=True, text=True).stdout.splitlines() == words


@pytest.mark.parametrize(
    ("command", "drops"),
    [
        (["/bin/bash", "-e", "-c", "pytest"], True),
        (["xvfb-run", "sh", "-ec", "pytest"], True),
        (["sh", "-c", 'pytest "$@"', "sh"], False),
        (["sh", "-c", "pytest {args}"], False),
        (["python", "-c", "pass"], False),
    ],
)
def test_a_shell_must_pass_the_arguments_on(command, drops):
    assert drops_arguments(command) is drops


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"command": "pytest {posargs:tests}"}, "write {args:tests}"),
        ({"command": ["pytest", "--pyargs={args:lib}"]}, "word of its own"),
        ({"command": ["pytest", "{args:tests", "docs}"]}, "word of its own"),
        ({"command": ["pytest", "{args:it's}"]}, "not closed"),
        ({"command": ["{args}"]}, "no program"),
        ({"setup": "fetch {args}"}, "takes no arguments"),
    ],
)
def test_a_place_that_would_not_work_is_refused(section, message):
    with pytest.raises(ValidationError, match=message):
        ScenarioSection(**section)
