"""Which of a cell's settings its writer gets."""

from compatgrid.model.cell import WRITER_INHERITS
from compatgrid.model.settings import Settings

NOT_INHERITED = {
    *("constraints", "override", "ignore_bounds", "resolution"),  # they steer the reader's own versions
    *("env", "pass_env", "setup", "files", "files_from", "keep", "memory", "repeat", "network", "services"),
    *("probe", "profiles", "expect"),
}


def test_it_is_decided_for_every_setting_whether_a_writer_inherits_it():
    """Add a new setting to WRITER_INHERITS in harness/compatgrid/model/cell.py, or to NOT_INHERITED here."""
    assert sorted([*WRITER_INHERITS, *NOT_INHERITED]) == sorted(Settings.model_fields)
