import re

import pytest

from compatgrid.cli import load_command
from compatgrid.commands.shared.help import COMMANDS


@pytest.mark.parametrize("columns", [80, 52, 30])
def test_help_groups_every_command_and_gives_its_whole_first_sentence(cli, columns):
    text = cli("--help", env={"COLUMNS": columns}).out
    groups = text[text.index("Make a grid:") :]
    assert len(groups.split("\n\n")) > 3
    assert max(map(len, groups.splitlines())) <= max(columns, 52)  # typer lays out no narrower
    for name in COMMANDS:
        sentence = re.split(r"(?<=\.)\s", load_command(name).__doc__)[0]
        assert re.sub(r"\s", "", name + sentence) in re.sub(r"\s", "", groups)
