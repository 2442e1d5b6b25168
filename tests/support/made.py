"""Records made by hand."""

import base64
import gzip
import re
from dataclasses import replace

import yaml
from markdown_it import MarkdownIt

from compatgrid.model.axes import is_package, is_version, package_of
from compatgrid.model.cell import cell_id
from compatgrid.model.record import Failure, Record
from compatgrid.model.status import Status
from compatgrid.results.folder import to_line
from compatgrid.results.test_results import SuiteResultStore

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
    "a ##vso[task.complete] ##teamcity[message]",
    "half \udcff",
]


def record(status="pass", scenario="demo", *, night=1, error=None, axes=None, fields=None, also=None, **more):
    """A cell with these axes, as recorded on that night of January 2026. `also` are further installed packages."""
    axes = {**(axes or {}), **more}
    ran = status in ("pass", "fail", "flaky")
    if status == "fail" and error is None:
        error = "ValueError: boom"
    installed = {package_of(a): v for a, v in axes.items() if is_package(a) and is_version(v)} | (also or {})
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


def own(python, status="pass", *, version="1.0", error=None, also=None, fields=None, **axes):
    """A cell that runs the tests of `mine`, a project at `.` that needs lib and dep."""
    facts = {
        "recipe": {"command": ["true"], "with": ["pytest", "helper"]},
        "declared": {"mine": {"lib": ">=1", "dep": ""}},
    }
    installed = {"mine": version, "lib": "3.0", "dep": "3.0", "pytest": "8.0", "helper": "1.0"}
    installed |= {axis: value for axis, value in axes.items() if is_version(value)} | (also or {})
    axes = {"mine": ".", "python": python, **axes}
    return record(status, error=error, axes=axes, also=installed, fields=facts | (fields or {}))


def suite(folder, tests, *, stored=True, fields=None, **more):
    """A suite's cell, for a project in that folder. `import` is a module that failed to; None is a crash."""
    fields = {"recipe": {"command": ["pytest"]}} | (fields or {})
    if tests is None:
        return record("fail", error="Signal: killed by SIGSEGV", fields=fields, **more)
    failures = tuple(
        Failure(type="ValueError", message="boom", phase="import" if result == "import" else "run", test=test)
        for test, result in tests.items()
        if result in ("failed", "import")
    )
    fields |= {"failures": failures, "error": next(iter(failures), None)}
    if stored:
        results = {test: result.replace("import", "failed") for test, result in tests.items()}
        fields["tests"] = {name: list(results.values()).count(name) for name in ("passed", "failed", "skipped")}
        fields["test_results"] = SuiteResultStore(folder / "results").write(results)
    return record("fail" if failures else "pass", fields=fields, **more)


def store(folder, records):
    (folder / "runs").mkdir(parents=True, exist_ok=True)
    for one in records:
        with (folder / "runs" / f"{one.run}.jsonl").open("a") as stream:
            stream.write(to_line(one))
    return folder


def project(folder, records, scenarios=None, known=None):
    """Stores the records, and writes a matrix file: by default one that includes each of their cells."""
    if scenarios is None:
        scenarios = {}
        for one in records:
            given = {"with": one.recipe["with"]} if "with" in one.recipe else {}
            scenarios.setdefault(one.scenario, {"include": [], **given})["include"].append(dict(one.axes))
    sections = {name: {"command": ["true"], **section} for name, section in scenarios.items()}
    (folder / "matrix.yaml").write_text(yaml.safe_dump({"version": 1, "scenarios": sections, "known": known or {}}))
    return store(folder / "results", records)


def tables(markdown):
    """Each table as a Markdown parser sees it: rows of texts."""
    found, inside = [], False
    for token in MarkdownIt("commonmark").enable("table").parse(markdown):
        inside = token.type == "table_open" or (inside and token.type != "table_close")
        if token.type == "table_open":
            found.append([])
        elif token.type == "tr_open":
            found[-1].append([])
        elif inside and token.type == "inline":
            found[-1][-1].append("".join(child.content for child in token.children))
    return found


def hostile_records():
    """Regressions with hostile text as their scenario, axis value, error and log."""
    return [
        record(status, scenario, night=night, error=f"E: {text}\n{text}", axes={"env.X": text}, fields={"log": text})
        for text in HOSTILE
        for scenario in ("demo", text)
        for night, status in ((1, "pass"), (2, "fail"))
    ]


def unpacked(page):
    """The details of the cells, which the page holds compressed."""
    return gzip.decompress(base64.b64decode(re.search(r'id="details"[^>]*>([^<]*)', page)[1])).decode()
