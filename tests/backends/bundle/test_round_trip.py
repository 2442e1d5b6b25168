"""One bundle is packed, run on the target's own Python, and ingested. Each test looks at one fact of that."""

import secrets
import zipfile
from types import SimpleNamespace

import pytest

from tests.backends.bundle.conftest import make_target
from tests.support.cli import Cli
from tests.support.evidence import install
from tests.support.index import LocalIndex, source_tree
from tests.support.scripts import system, write_matrix
from tests.support.waiting import recorded

pytestmark = pytest.mark.xdist_group("round_trip")
STATUSES = {"vandal": "pass", "layered": "pass", "secret": "fail", "clash": "unavailable", "on_cuda": "skipped"}
APP = {"app": ["1.0"], "vendor": ["installed"]}
SCENARIOS = {
    "vandal": system(APP, code="import app; open(app.__file__, 'a').write('raise SystemExit(9)')"),
    "layered": system(APP | {"mine": ["./mine"]}, code="import app, mine, vendor; print(vendor.__version__)"),
    "secret": system(code="import os; raise KeyError(os.environ['KEY'], __file__)", pass_env=["KEY"]),
    "clash": system({"app": ["1.0"], "lib": ["9.0"]}),
    "on_cuda": system({"device": ["cuda"]}),
}


@pytest.fixture(scope="module")
def trip(tmp_path_factory, shared_cache):
    folder = tmp_path_factory.mktemp("trip")
    index = LocalIndex()
    index.add("vendor", "2.5.0", files={"vendor/bulk": secrets.token_bytes(2 * 10**6)})
    index.add("app", "1.0", requires=["vendor"], files={"app/bulk": secrets.token_bytes(10**6)})
    index.add("lib", "1.0")
    cli = Cli(folder / "project", shared_cache, index.url)
    for name, text in source_tree("mine", "2.0").items():
        cli.write(f"mine/{name}", text)
    write_matrix(cli, SCENARIOS)
    target = make_target(cli, folder)
    install(target.venv, "vendor", "2.6.0+nv24")

    seen = SimpleNamespace(cli=cli, target=target, index=index, outcomes=target.folder / "outcomes.zip")
    seen.packed = target.pack("--label", "node 7")
    seen.recorded_by_pack = recorded(cli)
    seen.ran = target("job.pyz", "-j1", KEY="a-made-up-key")
    seen.ingested = target.ingest()
    seen.cells = seen.ingested.by("scenario", None)
    seen.report = cli("report", "--json")
    cli.write("scenarios/layered.py", "edited = True")
    seen.ingested_again = target.ingest()
    yield seen
    index.close()


def test_pack_foresees_the_cells_that_cannot_run(trip):
    assert trip.packed.by("scenario", "outlook")["clash"] == "unavailable"


def test_a_wheel_is_packed_once_and_what_the_target_has_is_not(trip):
    assert 10**6 < trip.packed.json["bytes"] < 1.5 * 10**6
    assert "1 MB" in trip.packed.err


def test_pack_records_nothing(trip):
    assert trip.recorded_by_pack == []


def test_a_cell_that_fails_is_no_failure_of_the_bundle(trip):
    assert trip.ran.code == 0, trip.ran.err
    assert "[4/4]" in trip.ran.err


def test_the_outcomes_hold_no_secret_and_no_index_address(trip):
    with zipfile.ZipFile(trip.outcomes) as archive:
        everything = b"".join(map(archive.read, archive.namelist()))
    assert b"made-up" not in everything
    assert trip.index.root.encode() not in everything


def test_the_cells_get_the_verdicts_of_a_run(trip):
    assert trip.ingested.by("scenario") == STATUSES
    assert trip.ingested.code == 1


def test_a_cell_has_the_targets_packages_below_its_own(trip):
    assert trip.cells["layered"]["log"] == "2.6.0+nv24\n"
    assert trip.cells["layered"]["installed"] == {"app": "1.0", "mine": "2.0", "vendor": "2.6.0+nv24"}


def test_a_record_names_the_target(trip):
    assert trip.cells["layered"].items() >= {"host": "node 7", "backend": "bundle"}.items()


def test_an_error_has_neither_the_secret_nor_the_targets_path(trip):
    assert trip.cells["secret"]["error"]["message"] == "('***', 'scenarios/secret.py')"


def test_a_target_without_a_card_says_so(trip):
    assert "no GPU" in trip.cells["on_cuda"]["reason"]


def test_the_results_are_fresh(trip):
    assert not any(cell["stale"] for cell in trip.report.cells)
    assert "stale" not in trip.ingested.err


def test_a_scenario_that_was_edited_since_is_named(trip):
    assert "The inputs of layered have changed" in trip.ingested_again.err


def test_an_outcome_is_recorded_once(trip):
    assert "Recorded 0 cells, and skipped 5 already ingested" in trip.ingested_again.err
    assert trip.ingested_again.by("scenario") == STATUSES
    assert len(recorded(trip.cli)) == 5
