"""Records made by hand."""

from dataclasses import replace

from harness.matrix.model import cell_id
from harness.matrix.values import is_distribution, is_version, package_of
from harness.records.folder import to_line
from harness.records.record import Failure, Record
from harness.status import Status

HOSTILE = [
    "</script><img src=x onerror=alert(1)>",
    "a|b\\|c",
    "`a` ``` b",
    "=cmd()|' /C calc'!A0",
    "${{ secrets.TOKEN }}",
    "::error::boom",
    "\x1b[31mred\x1b[0m",
    "nul\0byte",
    "日本語 Привет",
    "@octocat [x](javascript:y) *b* <!-- ]]> &amp;",
    "two\nlines ##[error]x",
    "half \udcff",
]


def record(status="pass", scenario="demo", *, night=1, error=None, axes=None, fields=None, also=None, **more):
    """A cell with these axes, as recorded on that night of January 2026. `also` are further installed packages."""
    axes = {**(axes or {}), **more}
    ran = status in ("pass", "fail", "flaky")
    if status == "fail" and error is None:
        error = "ValueError: boom"
    installed = {package_of(a): v for a, v in axes.items() if is_distribution(a) and is_version(v)} | (also or {})
    when = f"2026-01-{night:02}T06:00:00Z"
    made = Record(
        id=cell_id(scenario, axes, {}),
        scenario=scenario,
        axes=axes,
        status=Status(status),
        error=error and Failure(type=error.partition(": ")[0], message=error.partition(": ")[2]),
        reason=None if ran else f"the reason for {status}",
        installed=installed if ran else {},
        python=f"{axes.get('python', '3.11')}.7" if ran else None,
        run=f"night-{night:02}",
        time=when,
        recorded=when,
        backend="docker",
        platform="linux-64",
        executed=ran,
        probe=axes.get("device") == "stub",
        recipe={"script": f"scenarios/{scenario}.py"},
    )
    return replace(made, **(fields or {}))


def store(folder, records):
    (folder / "runs").mkdir(parents=True, exist_ok=True)
    for one in records:
        with (folder / "runs" / f"{one.run}.jsonl").open("a") as stream:
            stream.write(to_line(one))
    return folder
