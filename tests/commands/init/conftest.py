import textwrap

import pytest

from compatgrid.commands.init.starter import first_matrix
from compatgrid.matrix.expand import Selection, expand
from compatgrid.matrix.load import load_matrix
from compatgrid.project.package import read_package
from tests.commands.init.projects import PROJECT, releases
from tests.matrix.files import Catalog


@pytest.fixture
def init(tmp_path):
    """Returns a function that writes a project's files, and gives the cells of its first matrix."""
    tmp_path /= "my côde"

    def cells(files, folder=".", **options):
        for name, text in {"pyproject.toml": PROJECT, "tests/test_a.py": "", **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text))
        before = set(tmp_path.rglob("*"))
        text = first_matrix(read_package(tmp_path), tmp_path / folder, releases, **options)
        assert set(tmp_path.rglob("*")) == before
        (path := tmp_path / folder / "matrix.yaml").write_text(text)
        return expand(load_matrix(path), Selection(profiles=None), Catalog())

    return cells
