"""A cell that has a GPU gets conda-forge's builds for one. The real solver reads a tiny channel."""

import json
from types import SimpleNamespace

import pytest

from compatgrid.base.cache import Cache
from compatgrid.model.cell import Cell, Scenario
from compatgrid.model.host import Card, CardSurvey
from compatgrid.model.settings import Settings
from compatgrid.resolve.catalog import IndexCatalog
from compatgrid.resolve.conda_packages import with_libraries
from compatgrid.resolve.runtime import RuntimeSolver
from tests.resolve.conftest import TARGET

# As on conda-forge, a build for a GPU has a higher number than the one for the CPU, and needs `__cuda`.
BUILDS = [
    {"name": "python", "version": "3.11.9", "build": "0_cpython"},
    {"name": "cuda-version", "version": "11.8", "constrains": ["__cuda >=11"]},
    {"name": "cuda-version", "version": "12.6", "constrains": ["__cuda >=12"]},
    {"name": "cuda-version", "version": "12.9", "constrains": ["__cuda >=12"]},
    {"name": "boost", "build": "cpu"},
    {"name": "boost", "build": "cuda118", "build_number": 1, "depends": ["__cuda", "cuda-version 11.8.*"]},
    {"name": "boost", "build": "cuda126", "build_number": 2, "depends": ["__cuda", "cuda-version 12.6.*"]},
    {"name": "boost", "build": "cuda129", "build_number": 3, "depends": ["__cuda", "cuda-version 12.9.*"]},
]


@pytest.fixture
def solver(tmp_path, monkeypatch):
    packages = {}
    for given in BUILDS:
        build = {"version": "1.0", "build": "0", "build_number": 0, "depends": [], "subdir": "linux-64"} | given
        packages["{name}-{version}-{build}.conda".format(**build)] = build
    for subdir, held in (("linux-64", packages), ("noarch", {})):
        (tmp_path / subdir).mkdir()
        (tmp_path / subdir / "repodata.json").write_text(json.dumps({"packages.conda": held}))
    monkeypatch.setenv("COMPATGRID_CHANNEL", tmp_path.as_uri())
    with Cache(tmp_path / "cache") as cache:
        yield RuntimeSolver(cache)


def runtime_of(solver, axes, driver):
    """The executor stands in for a host that has a card with this driver, or for a bundle's unknown one."""
    card = Card(index="0", uuid="", name="T4", driver=driver, capability="7.5", total=None, free=None)
    survey = CardSurvey(cards=(card,) if driver else ())
    executor = SimpleNamespace(host=lambda _: TARGET, survey=lambda _: survey)
    scenario = Scenario(name="s", root=None)
    cell = Cell(id="", scenario=scenario, axes={"python": "3.11", **axes}, settings=Settings(conda=["boost"]))
    return IndexCatalog(None, solver, executor).python(cell)


def build_in(runtime):
    return next(package["build"] for package in runtime.packages if package["name"] == "boost")


@pytest.mark.parametrize(
    ("axes", "driver", "build"),
    [
        ({"device": "cpu"}, "550.54", "cpu"),
        ({"device": "cuda"}, "550.54", "cuda129"),
        ({"device": "cuda"}, "470.82", "cuda118"),
        ({"device": "cuda"}, None, "cuda129"),
        ({"device": "cuda", "cuda": "12.6"}, "550.54", "cuda126"),
        ({"device": "stub", "cuda": "11.8"}, None, "cuda118"),
    ],
)
def test_the_build_fits_the_cuda_axis_or_else_the_driver(solver, axes, driver, build):
    assert build_in(runtime_of(solver, axes, driver)) == build


def test_a_build_for_a_gpu_does_not_conflict_with_cudas_libraries(solver):
    runtime = runtime_of(solver, {"device": "cuda", "cuda": "12.6"}, "550.54")
    with_cuda = with_libraries(solver, runtime, ["cuda-version 12.6.*"], past=False, driver_cuda="12.6")
    assert build_in(with_cuda) == "cuda126"
