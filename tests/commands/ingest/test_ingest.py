"""`ingest`, on the outcomes of one real bundle, as they may come back: whole, in part, twice, damaged or foreign."""

import json
import shutil
import subprocess
import sys
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pytest

from compatgrid.base.errors import UsageError
from compatgrid.commands.ingest.ingestion import ingest
from tests.support.cli import Result
from tests.support.scripts import system, write_matrix
from tests.support.shared_project import shared_project

pytestmark = pytest.mark.xdist_group("ingest")
STATUSES = {"fine": "pass", "broken": "fail", "absent": "unavailable"}


@pytest.fixture(scope="module")
def packed(tmp_path_factory, shared_cache):
    """A project that holds its bundle and the outcomes. Resolving settled `absent`, so the bundle ran two cells."""
    with shared_project(tmp_path_factory, shared_cache) as (cli, index):
        index.add("lib", "1.0")
        write_matrix(cli, {"fine": system(), "broken": system(code="1 / 0"), "absent": system({"lib": ["9.0"]})})
        result = cli("pack")
        assert result.code == 0, result.err
        command = [
            sys.executable,
            "job.pyz",
            "-o",
            "outcomes.zip",
            "--work",
            tmp_path_factory.mktemp("target") / "work",
        ]
        subprocess.run(command, cwd=cli.folder, env=cli.env, check=True)
    return cli.folder


@pytest.fixture(autouse=True)
def project(packed, tmp_path, monkeypatch):
    """Each test works in a copy of that project."""
    monkeypatch.chdir(shutil.copytree(packed, tmp_path / "project"))
    monkeypatch.setenv("COMPATGRID_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def run_ingest(capsys):
    def run(*names, results=None, packed_elsewhere=False):
        code = ingest(
            [Path(name) for name in names],
            None,
            results,
            packed_elsewhere=packed_elsewhere,
            require_gpu=False,
            require_card=False,
            as_json=True,
        )
        return Result(code, *capsys.readouterr())

    return run


def members():
    with zipfile.ZipFile("outcomes.zip") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def entry(scenario, *, without=(), **changes):
    """Returns what the bundle wrote about that scenario's cell, with some fields changed."""
    entries = [json.loads(data) for name, data in members().items() if name.startswith("outcomes/")]
    [found] = [one for one in entries if one["cell"].startswith(scenario)]
    return {key: value for key, value in found.items() if key not in without} | changes


def manifest():
    return json.loads(members()["manifest.json"])


def outcomes(name, *entries, replacing=None):
    """Writes a file of outcomes that has only these entries. `replacing` maps other members to their text, or None."""
    kept = {member: data for member, data in members().items() if not member.startswith("outcomes/")}
    kept |= {f"outcomes/{number:06}.json": json.dumps(one) for number, one in enumerate(entries)}
    with zipfile.ZipFile(name, "w") as archive:
        for member, data in (kept | (replacing or {})).items():
            if data is not None:
                archive.writestr(member, data)
    return name


def recorded(results="results"):
    """Returns the scenario of each stored record."""
    lines = [line for path in Path(results).rglob("*.jsonl") for line in path.read_text().splitlines()]
    return sorted(json.loads(line)["scenario"] for line in lines)


def test_every_cell_gets_its_status(run_ingest):
    assert run_ingest("outcomes.zip").by("scenario") == STATUSES


def test_it_exits_as_run_does(run_ingest):
    assert run_ingest("outcomes.zip").code == 1


def test_a_second_time_records_nothing_and_shows_the_same(run_ingest):
    run_ingest("outcomes.zip")
    again = run_ingest("outcomes.zip")
    assert recorded() == sorted(STATUSES)
    assert again.by("scenario") == STATUSES
    assert "Recorded 0 cells, and skipped 3 already ingested" in again.err


def test_a_copy_given_at_the_same_time_counts_once(run_ingest):
    result = run_ingest("outcomes.zip", shutil.copy("outcomes.zip", "copy.zip"))
    assert len(result.cells) == 3
    assert recorded() == sorted(STATUSES)


def test_a_partial_file_is_recorded_and_the_rest_is_missed(run_ingest):
    result = run_ingest(outcomes("part.zip", entry("fine")))
    assert recorded() == ["absent", "fine"]
    assert result.code == 3
    assert "no outcome yet for 1 cell;" in result.err


def test_the_whole_file_after_a_partial_one_adds_only_the_rest(run_ingest):
    run_ingest(outcomes("part.zip", entry("fine")))
    assert "Recorded 1 cell, and skipped 2" in run_ingest("outcomes.zip").err
    assert recorded() == sorted(STATUSES)


def test_two_partial_files_of_one_bundle_make_a_whole(run_ingest):
    result = run_ingest(outcomes("one.zip", entry("fine")), outcomes("two.zip", entry("broken")))
    assert result.by("scenario") == STATUSES
    assert result.code == 1


def test_an_early_copy_beside_the_finished_file_leaves_nothing_missing(run_ingest):
    assert run_ingest("outcomes.zip", outcomes("early.zip", entry("fine"))).code == 1


def test_a_cell_that_passes_in_one_file_and_fails_in_another_is_flaky(run_ingest):
    failed = entry("broken", cell=entry("fine")["cell"])
    run_ingest("outcomes.zip")
    assert run_ingest(outcomes("again.zip", failed)).by("scenario")["fine"] == "flaky"


@pytest.mark.parametrize("order", [("outcomes.zip", "login.zip"), ("login.zip", "outcomes.zip")])
def test_a_host_that_could_not_run_a_cell_does_not_hide_its_outcome_from_another(run_ingest, order):
    outcomes("login.zip", entry("broken", without=["answers"], no_card="no nvidia-smi on PATH"), entry("fine"))
    assert run_ingest(*order).by("scenario") == STATUSES


@pytest.mark.parametrize(
    ("why", "status", "reason"),
    [
        ({"no_card": "no nvidia-smi on PATH"}, "skipped", "no GPU"),
        ({"lacking": ["ffmpeg"]}, "skipped", "ffmpeg"),
        ({"problem": "No space left on device, on the target"}, "error", "No space left"),
    ],
)
def test_a_cell_that_the_target_could_not_run_is_no_failure(run_ingest, why, status, reason):
    file = outcomes("not-run.zip", entry("fine", without=["answers"], **why))
    cell = run_ingest(file).by("scenario", None)["fine"]
    assert cell["status"] == status
    assert reason in cell["reason"]


@pytest.mark.parametrize("clock", [0, 4 * 10**9])
def test_a_wrong_clock_dates_nothing_before_packing_or_in_the_future(run_ingest, clock):
    cell = run_ingest(outcomes("clock.zip", entry("fine", time=clock))).by("scenario", None)["fine"]
    packed_at = datetime.fromisoformat(manifest()["packed"]).replace(microsecond=0)
    assert packed_at <= datetime.fromisoformat(cell["time"]) <= datetime.now(UTC)


def test_a_script_that_was_edited_since_packing_is_stale(run_ingest):
    Path("scenarios/fine.py").write_text("edited = True\n")
    assert run_ingest("outcomes.zip").by("scenario", "edited") == {"fine": ["script"], "broken": [], "absent": []}


def test_it_needs_no_matrix_file(run_ingest):
    Path("matrix.yaml").unlink()
    assert run_ingest("outcomes.zip").by("scenario") == STATUSES


def test_outcomes_of_another_checkout_are_refused(run_ingest):
    with pytest.raises(UsageError, match="--packed-elsewhere"):
        run_ingest("outcomes.zip", results=Path("other"))
    assert not Path("other").exists()


def test_outcomes_of_another_checkout_are_taken_once_on_request(run_ingest):
    for _ in range(2):
        run_ingest("outcomes.zip", results=Path("other"), packed_elsewhere=True)
    assert recorded("other") == sorted(STATUSES)


def test_outcomes_of_another_release_are_named_as_that_whatever_their_fields(run_ingest):
    file = outcomes("later.zip", replacing={"manifest.json": json.dumps({"format": 2, "renamed": {}})})
    with pytest.raises(UsageError, match="another release of compatgrid"):
        run_ingest(file)


def test_an_outcome_of_a_cell_that_the_bundle_lacks_is_refused(run_ingest):
    with pytest.raises(UsageError, match="other-00000000, which is not in its bundle"):
        run_ingest(outcomes("stray.zip", entry("fine", cell="other-00000000")))


def test_an_outcome_of_a_cell_that_was_settled_when_packed_is_refused(run_ingest):
    [settled] = [name for name in manifest()["cells"] if name.startswith("absent")]
    with pytest.raises(UsageError, match="not in its bundle"):
        run_ingest(outcomes("stray.zip", entry("fine", cell=settled)))


def written(data):
    Path("bad.zip").write_bytes(data)
    return "bad.zip"


DAMAGED = {
    "empty": lambda: written(b""),
    "text": lambda: written(b"slurmstepd: error: job cancelled\n"),
    "cut short": lambda: written(Path("outcomes.zip").read_bytes()[:-100]),
    "the bundle itself": lambda: "job.pyz",
    "no manifest": lambda: outcomes("bad.zip", entry("fine"), replacing={"manifest.json": None}),
    "half a manifest": lambda: outcomes("bad.zip", replacing={"manifest.json": members()["manifest.json"][:200]}),
    "an entry that is no object": lambda: outcomes("bad.zip", []),
    "an entry without its host": lambda: outcomes("bad.zip", entry("fine", without=["host"])),
    "an entry without a time": lambda: outcomes("bad.zip", entry("fine", time="noon")),
    "an entry without a result": lambda: outcomes("bad.zip", entry("fine", without=["answers"])),
    "an entry with no run": lambda: outcomes("bad.zip", entry("fine", answers=[])),
    "an empty answer": lambda: outcomes("bad.zip", entry("fine", answers=[{}])),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_file_is_refused_and_nothing_beside_it_is_recorded(run_ingest, damage):
    with pytest.raises(UsageError, match="is damaged, or is not the outcomes file"):
        run_ingest("outcomes.zip", DAMAGED[damage]())
    assert recorded() == []


@pytest.mark.parametrize("name", ["absent.zip", "scenarios"])
def test_a_path_that_is_no_file_is_named(run_ingest, name):
    with pytest.raises(UsageError, match=f"cannot read {name}"):
        run_ingest(name)
