import gc

import pytest
from typer.testing import CliRunner

from compatgrid.base.errors import CompatgridError
from compatgrid.cli import build_app
from tests.support.cli import Result


@pytest.fixture
def view(tmp_path, monkeypatch):
    """Runs a command in tmp_path, and in this process, which saves starting one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    app = build_app()

    def run(*arguments):
        try:
            result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        except CompatgridError as error:
            return Result(error.exit_code, "", str(error))
        finally:
            gc.enable()
        return Result(result.exit_code, result.stdout, result.stderr)

    return run
