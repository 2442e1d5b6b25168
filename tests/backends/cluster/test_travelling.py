"""One run takes builds, data, files and secrets to two workers and back. Each test looks at one fact of it."""

import base64
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from distributed import Client, Security

from compatgrid.backends.cluster.parcels import PIECE_BYTES
from tests.support.cli import Cli
from tests.support.index import LocalIndex, source_tree
from tests.support.scripts import run_matrix, system

pytestmark = pytest.mark.xdist_group("cluster")
LARGE = os.urandom(PIECE_BYTES + 1)
READER = """
    import os, shutil, time, lib, mine
    time.sleep(0.5)
    shutil.copy("large.bin", "copy.bin")
    print(open(os.environ["COMPATGRID_DATA"] + "/saved").read(), os.environ["TOKEN"], len(os.environ["TOKEN"]))
    print("made-up" + "/password")
    assert lib.__version__ != "2.0", mine.__version__
"""


@pytest.fixture(scope="module")
def trip(tmp_path_factory, shared_cache, shared_cluster):
    index = LocalIndex()
    cli = Cli(tmp_path_factory.mktemp("project"), shared_cache, index.url)
    cli.env |= shared_cluster.settings
    shared_cluster.wait()
    index.add("lib", "1.0")
    index.add("lib", "2.0")
    index.add("lib", "3.0", sdist=True)
    index.login = "Basic " + base64.b64encode(b"me:made-up/password").decode()
    cli.env |= {"UV_DEFAULT_INDEX": index.url.replace("://", "://me:made-up%2Fpassword@"), "TOKEN": "a-made-up-token"}
    for name, text in source_tree("mine", "7.0").items():
        cli.write(f"mine/{name}", text)
    (cli.folder / "large.bin").write_bytes(LARGE)
    save = ["sh", "-c", "printf weights > $COMPATGRID_DATA/saved"]
    common = {"code": READER, "files": ["large.bin"], "keep": ["copy.bin"], "pass_env": ["TOKEN"]}
    scenarios = {
        "set_up": system({"lib": ["1.0", "2.0", "3.0"], "mine": ["./mine"]}, setup=save, **common),
        "written": system({"lib": ["1.0"], "mine": ["./mine"]}, writer={"command": save}, **common),
    }
    result = run_matrix(cli, scenarios, "--cluster", shared_cluster.file)
    paths = cli("show", result.cells[0]["id"], "--json").json["kept_paths"]
    yield SimpleNamespace(cli=cli, index=index, result=result, cells=result.cells, kept_paths=paths)
    index.close()


def test_the_cells_get_the_verdicts_of_one_machine(trip):
    assert [cell["status"] for cell in trip.cells] == ["pass", "fail", "pass", "pass"], trip.result.out
    assert trip.result.code == 1


def test_a_build_of_the_users_code_arrives(trip):
    assert trip.cells[1]["error"]["message"] == "7.0"


def test_both_workers_are_used_and_named(trip):
    assert {(cell["host"], cell["backend"]) for cell in trip.cells} == {("a", "local"), ("b", "local")}


def test_data_and_secrets_arrive(trip):
    assert all(cell["log"].startswith("weights *** 15") for cell in trip.cells)


def test_each_worker_downloads_a_wheel_once(trip):
    assert trip.index.count(r"lib-1\.0.*whl$") <= 2


def test_a_large_file_goes_there_and_back(trip):
    assert Path(trip.kept_paths["files"], "copy.bin").read_bytes() == LARGE


def test_the_log_is_masked(trip):
    assert "made-up" not in Path(trip.kept_paths["log"]).read_text()


def test_no_kept_file_stays_on_a_worker(trip, shared_cluster):
    assert not list(shared_cluster.folder.glob("*/v1/kept/*"))


def test_the_results_are_reused(trip, shared_cluster):
    again = trip.cli("run", "--json", "--cluster", shared_cluster.address)
    assert [(cell["cached"], cell["host"]) for cell in again.cells] == [(True, cell["host"]) for cell in trip.cells]
    assert "on 2 workers: 0 run" in again.err


def test_no_secret_reaches_dasks_logs_or_our_output(trip, shared_cluster):
    files = {"tls_client_cert": "certificate.pem", "tls_ca_file": "certificate.pem", "tls_client_key": "key.pem"}
    security = Security(**{name: str(shared_cluster.folder / file) for name, file in files.items()})
    with Client(shared_cluster.address, security=security) as client:
        history = client.run_on_scheduler(lambda dask_scheduler: str(dask_scheduler.transition_log))
    assert "compatgrid-" in history
    said = [history, trip.result.out, trip.result.err, *map(shared_cluster.log, shared_cluster.processes)]
    assert not any("made-up" in text for text in said)
