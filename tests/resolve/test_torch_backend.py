"""`torch_backend`, against a local index with the layout of PyTorch's."""

import base64
import gzip
import json
import re

import pytest

from compatgrid.model.torch_builds import chosen_backend
from tests.support.cli import Cli
from tests.support.index import LocalIndex
from tests.support.scripts import run_matrix, write_matrix
from tests.support.torch_index import TorchIndex

pytestmark = pytest.mark.xdist_group("torch_backend")
SCENARIOS = {
    "axis": {"code": "import torch", "matrix": {"torch_backend": ["none", "cpu", "cu126"], "torch": ["2.6.0"]}},
    "setting": {"torch_backend": "cu126", "with": ["torchvision"]},
    "auto": {"torch_backend": "auto", "matrix": {"torch": ["latest"]}},
    "dated": {"torch_backend": "cpu", "as_of": "2025-01-01", "with": ["torch"]},
    "release_day": {"torch_backend": "cpu", "as_of": "release", "matrix": {"torch": ["2.5.0"]}},
    "ranged": {"matrix": {"torch_backend": ["cpu", "cu126"], "torch": ["2.5..2.6"]}},
    "no_release": {"torch_backend": "cu126", "matrix": {"torch": ["2.5.0"]}},
    "no_project": {"torch_backend": "cpu", "matrix": {"xformers": ["1.0"]}},
    "no_backend": {"torch_backend": "cu125", "matrix": {"torch": ["2.6.0"]}},
    "no_torch": {"matrix": {"torch_backend": ["none", "cpu"], "filelock": ["1.0"]}},
}


def publish(ordinary, pytorch):
    ordinary.add("filelock", "1.0", released="2024-01-01")
    ordinary.add("filelock", "2.0", released="2025-01-15")
    ordinary.add("xformers", "1.0")
    pytorch.add_build("cu126", "filelock", "3.0")  # it has copies of torch's dependencies, which must not be taken
    for version, released in {"2.5.0": "2024-10-17", "2.6.0": "2025-01-29"}.items():
        ordinary.add("torch", version, released=released, requires=["filelock"])
        pytorch.add_build("cpu", "torch", f"{version}+cpu", requires=["filelock"])
    pytorch.add_build("cpu", "torch", "2.6.0", tag="cp311-none-macosx_11_0_arm64")
    pytorch.add_build("cpu", "torch", "2.6.0+cpu.cxx11.abi")
    pytorch.add_build("cu126", "torch", "2.6.0+cu126", requires=["filelock"])
    pytorch.add_build("cu126", "torchvision", "0.21.0+cu126", requires=["torch==2.6.0"])


@pytest.fixture(scope="module")
def project(tmp_path_factory, shared_cache):
    ordinary = LocalIndex()
    pytorch = TorchIndex()
    publish(ordinary, pytorch)
    cli = Cli(tmp_path_factory.mktemp("project"), shared_cache, ordinary.url)
    cli.env["COMPATGRID_TORCH_INDEX"] = pytorch.url
    yield cli
    ordinary.close()
    pytorch.close()


@pytest.fixture(scope="module")
def cells(project):
    """Each scenario's cells."""
    found = {}
    for cell in run_matrix(project, SCENARIOS).cells:
        found.setdefault(cell["scenario"], []).append(cell)
    return found


def test_as_an_axis_it_gives_a_cell_for_each_build(cells):
    found = {cell["axes"]["torch_backend"]: (cell["status"], cell["installed"]["torch"]) for cell in cells["axis"]}
    assert found == {"none": ("pass", "2.6.0"), "cpu": ("pass", "2.6.0+cpu"), "cu126": ("pass", "2.6.0+cu126")}


def test_pytorchs_packages_come_from_its_index_and_no_others_do(cells):
    (cell,) = cells["setting"]
    assert cell["installed"] == {"filelock": "2.0", "torch": "2.6.0+cu126", "torchvision": "0.21.0+cu126"}


def test_auto_takes_the_plain_cpu_build_for_a_cpu_cell(cells):
    assert cells["auto"][0]["installed"]["torch"] == "2.6.0+cpu"


@pytest.mark.parametrize(
    ("axes", "backend"),
    [({"device": "cuda", "cuda": "12.6"}, "cu126"), ({"cuda": "9.2"}, "cu92"), ({"device": "cuda"}, None)],
)
def test_auto_follows_the_cuda_axis(axes, backend):
    assert chosen_backend("auto", axes) == backend


@pytest.mark.parametrize("scenario", ["dated", "release_day"])
def test_as_of_goes_by_the_dates_of_the_ordinary_index(cells, scenario):
    assert cells[scenario][0]["installed"] == {"filelock": "1.0", "torch": "2.5.0+cpu"}


def test_a_range_holds_the_releases_that_each_backend_has(cells):
    found = {(cell["axes"]["torch_backend"], cell["axes"]["torch"]) for cell in cells["ranged"]}
    assert found == {("cpu", "2.5.0"), ("cpu", "2.6.0"), ("cu126", "2.6.0")}


@pytest.mark.parametrize(
    ("scenario", "status", "reason"),
    [
        ("no_release", "unavailable", "torch has no release 2.5.0 among PyTorch's cu126 builds"),
        ("no_project", "unavailable", "PyTorch has no cpu builds of xformers"),
        ("no_backend", "error", "answered 403 for torch and the back end cu125"),
    ],
)
def test_a_build_that_is_missing_is_never_replaced_by_another(cells, scenario, status, reason):
    (cell,) = cells[scenario]
    assert cell["status"] == status
    assert reason in cell["reason"]


def test_it_is_in_the_lock_and_the_key(cells):
    assert cells["setting"][0]["lock"].startswith("# torch_backend: cu126\n")
    assert len({cell["key"] for cell in cells["axis"]}) == 3


def test_a_cell_with_none_of_pytorchs_packages_keeps_its_lock_and_key(cells):
    without, with_it = cells["no_torch"]
    assert without["key"]
    assert (without["key"], without["lock"]) == (with_it["key"], with_it["lock"])


def test_the_page_shows_the_build_that_auto_chose(project, cells):
    assert project("report", "auto", "-o", "page.html").code == 0
    page = (project.folder / "page.html").read_text()
    packed = [json.loads(gzip.decompress(base64.b64decode(text))) for text in re.findall(r"H4sI[\w+/=]+", page)]
    assert '"torchBuild": "cpu"' in json.dumps(packed)


def test_a_visitors_pip_command_names_the_index(project, cells):
    command = "pip install torch==2.6.0+cpu --extra-index-url https://download.pytorch.org/whl/cpu"
    assert command in project("report", "auto", "--format", "markdown").out


def test_another_word_is_refused(cli):
    write_matrix(cli, {"bug": {"matrix": {"torch_backend": ["12.6"]}}})
    result = cli("plan", "--no-costs")
    assert result.code == 2
    assert "such as cu126" in " ".join(result.err.split())
