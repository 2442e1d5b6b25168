"""Refuses a script that Python could not read, which would fail in every cell and say nothing about any."""

import zipfile
from importlib.util import decode_source

from compatgrid.base.errors import UsageError
from compatgrid.model.cell import Scenario


def check_script(scenario: Scenario) -> None:
    """Raises UsageError if Python cannot decode the scenario's script, or its writer's."""
    if writer := scenario.writer_scenario:
        check_script(writer)
    path = scenario.root / (scenario.script or "")
    if not path.is_file() or path.suffix == ".pyc" or zipfile.is_zipfile(path):  # Python runs those too
        return
    if not _is_source_text(path.read_bytes()):
        raise UsageError(
            f"Python cannot decode {scenario.script}: it is neither UTF-8 nor in an encoding that its first lines"
            " declare; save it as UTF-8"
        )


def _is_source_text(data: bytes) -> bool:
    try:
        text = decode_source(data)
    except (SyntaxError, UnicodeError, LookupError):
        return False
    return "\0" not in text  # which UTF-16 without a byte-order mark has
