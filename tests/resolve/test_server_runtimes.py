"""Which release of a server a cell gets. The real solver reads a tiny channel."""

import json
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from compatgrid.base.cache import Cache
from compatgrid.base.errors import Unavailable
from compatgrid.model.cell import Cell, Scenario
from compatgrid.model.settings import Settings
from compatgrid.resolve.catalog import IndexCatalog
from compatgrid.resolve.runtime import RuntimeSolver
from tests.resolve.conftest import TARGET

BUILDS = [
    ("python", "3.11.9", 2020, []),
    ("icu", "70", 2020, []),
    ("postgresql", "15.0", 2022, ["icu"]),
    ("postgresql", "15.4", 2023, ["icu"]),
    ("postgresql", "16.1", 2024, ["icu"]),
    ("pgvector", "0.5", 2023, ["postgresql 15.*"]),
]


@pytest.fixture
def catalog(tmp_path, monkeypatch):
    packages = {}
    for name, version, year, depends in BUILDS:
        built = int(datetime(year, 1, 1, tzinfo=UTC).timestamp() * 1000)
        build = {"name": name, "version": version, "build": "0_cpython", "build_number": 0, "timestamp": built}
        packages[f"{name}-{version}-0_cpython.conda"] = build | {"depends": depends, "subdir": "linux-64"}
    for subdir, held in (("linux-64", packages), ("noarch", {})):
        (tmp_path / subdir).mkdir()
        (tmp_path / subdir / "repodata.json").write_text(json.dumps({"packages.conda": held}))
    monkeypatch.setenv("COMPATGRID_CHANNEL", tmp_path.as_uri())
    with Cache(tmp_path / "cache") as cache:
        yield IndexCatalog(None, RuntimeSolver(cache), SimpleNamespace(host=lambda _: TARGET))


def cell_with(value, **settings):
    axes = {"python": "3.11"} | ({"conda/postgresql": value} if value else {})
    settings = Settings.model_validate({"services": "postgresql", **settings})
    return Cell(id="", scenario=Scenario(name="s", root=None), axes=axes, settings=settings)


@pytest.mark.parametrize(
    ("value", "settings", "version"),
    [
        (None, {}, "16.1"),
        ("15", {}, "15.4"),
        ("15.0", {}, "15.0"),
        ("latest", {"as_of": "2023-06-01"}, "15.4"),
        ("15.*", {"as_of": "2022-06-01"}, "15.0"),
        ("16", {"as_of": "2022-06-01"}, "16.1"),
        (None, {"conda": "postgresql=15"}, "15.4"),
        (None, {"services": {"postgresql": {"conda": "pgvector"}}}, "15.4"),
    ],
)
def test_the_server_is_chosen_apart_from_the_cells_python(catalog, value, settings, version):
    cell = cell_with(value, **settings)
    assert catalog.servers(cell)["postgresql"].versions["postgresql"] == version
    python = catalog.python(cell)
    assert (python.versions, python.is_layered) == ({"python": "3.11.9"}, False)


def test_none_leaves_the_server_out(catalog):
    cell = cell_with("none")
    assert (catalog.servers(cell), cell.uses_conda) == ({}, False)


def test_a_release_that_is_not_there_is_unavailable(catalog):
    with pytest.raises(Unavailable, match=r"conda-forge has no postgresql 99\.\*"):
        catalog.servers(cell_with("99"))
