import re
from importlib import import_module
from pathlib import Path

import pytest

import harness.cli


@pytest.mark.parametrize("columns", [80, 52, 30])
def test_help_groups_every_command_and_gives_its_whole_first_sentence(cli, columns):
    text = cli("--help", env={"COLUMNS": columns}).out
    groups = text[text.index("Make a grid:") :]
    assert len(groups.split("\n\n")) > 3
    assert max(map(len, groups.splitlines())) <= max(columns, 52)  # typer lays out no narrower
    for path in Path(harness.cli.__file__).parent.glob("[a-z]*.py"):
        if command := getattr(import_module(f"harness.cli.{path.stem}"), "command", None):
            sentence = re.split(r"(?<=\.)\s", command.__doc__)[0]
            assert re.sub(r"\s", "", path.stem.replace("_", "-") + sentence) in re.sub(r"\s", "", groups)
