"""Which outcome counts when a bundle comes back after the project has moved on."""

from tests.support.scripts import system, write_matrix


def test_an_old_bundle_that_runs_last_is_stale_and_replaces_nothing(cli, target):
    write_matrix(cli, {"one": system(code="")})
    target.pack()
    (target.folder / "job.pyz").rename(target.folder / "old.pyz")
    write_matrix(cli, {"one": system(code="assert False", timeout=60)})
    target.pack()
    for name in ("job", "old"):
        target(f"{name}.pyz", "-o", f"{name}.zip")
        ingested = cli("ingest", target.folder / f"{name}.zip", "--json").cell
    shown = cli("report", "--json").cell
    assert (ingested["status"], ingested["edited"]) == ("pass", ["script", "timeout"])
    assert (shown["status"], shown["stale"]) == ("fail", False)
