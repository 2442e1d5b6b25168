import csv
import io
import json
import re
from importlib.resources import files
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt

from compatgrid.base.text import printable
from compatgrid.output.json_report import CellsJson
from tests.support.made import HOSTILE, hostile_records, project, record, store, tables, unpacked

FORMATS = ("terminal", "markdown", "rst", "html", "json", "csv", "junit", "badge", "summary")
STATUSES = ("pass", "fail", "flaky", "conflict", "unavailable", "skipped", "error")
SCHEMA = json.loads((files("compatgrid.output") / "report.schema.json").read_text())
KNOWN = {
    "abi": {
        "error": "ValueError",
        "match": "size changed",
        "where": {"lib": [">=2", "pre"]},
        "link": "https://example.test/1",
        "workaround": "Stay on lib 1.",
    }
}


@pytest.fixture
def every_status(tmp_path):
    records = [record(status, lib=f"1.{n}") for n, status in enumerate(STATUSES)]
    records.append(record("fail", lib="2.0", error="ValueError: dtype size changed, expected 96"))
    versions = [one.axes["lib"] for one in records]
    project(
        tmp_path,
        [*records, record("error", lib="1.0", night=2)],
        {"demo": {"matrix": {"lib": [*versions, "3"]}}},
        KNOWN,
    )
    return records


def test_json_follows_its_schema_which_names_every_field(view, every_status):
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    described = {*SCHEMA["$defs"]["cell"]["properties"], *SCHEMA["$defs"]["place"]["properties"]}
    for data in (view("report", "--format", "json").json, json.loads(CellsJson(cells=every_status).to_text())):
        jsonschema.validate(data, SCHEMA)
        assert set(data["cells"][0]) <= described
        assert [cell["id"] for cell in data["cells"]] == [one.id for one in every_status]
        del data["cells"][0]["axes"]
        assert not jsonschema.Draft202012Validator(SCHEMA).is_valid(data)


def test_json_carries_the_known_issues_with_their_rules(view, every_status):
    data = view("report", "--json").json
    assert (data["cells"][-1]["status"], data["cells"][-1]["known"]) == ("known", "abi")
    rule = {"rule": "lib>=2.0", "rule_data": {"terms": [["lib>=2.0"]], "on_probes": False}}
    unstated = {"title": "", "description": "", "test": None, "scenarios": []}
    assert data["known"] == [{"name": "abi", **KNOWN["abi"], **unstated, **rule}]


def test_csv_has_a_row_for_each_cell_and_a_column_for_each_axis(view, every_status):
    rows = list(csv.DictReader(io.StringIO(view("report", "--format", "csv").out)))
    assert [row["status"] for row in rows] == [*STATUSES, "known", "missing"]
    assert [rows[1][name] for name in ("lib", "error", "installed", "probe")] == [
        "1.1",
        "ValueError",
        "lib==1.1",
        "false",
    ]


def test_junit_fails_on_news_alone(view, every_status, tmp_path):
    def outcomes():
        root = ElementTree.fromstring(view("report", "--format", "junit").out)
        return [case[0].tag if len(case) else "" for case in root.iter("testcase")], root.attrib

    tags, counts = outcomes()
    assert tags == ["", "failure", "failure", "skipped", "skipped", "skipped", "error", "skipped", "error"]
    assert [counts[name] for name in ("tests", "failures", "errors", "skipped")] == ["9", "2", "2", "4"]
    project(tmp_path, [], {"demo": {"expect": ["pass", "fail"], "matrix": {"lib": ["1.1", "1.3"]}}})
    assert outcomes()[0] == ["skipped", "failure"]


@pytest.mark.parametrize(
    ("second", "message", "colour"),
    [
        (record(lib="2"), "2 pass", "#2e7d32"),
        (record(lib="2", fields={"probe": True}), "1 pass", "#2e7d32"),
        (record("fail", lib="2"), "1 pass, 1 fail", "#c62828"),
        (record("error", lib="2"), "1 pass, 1 not measured", "#a15c00"),
        (record("conflict", lib="1", night=2), "0 pass", "#616161"),
    ],
)
def test_the_badge_is_green_only_on_proof(view, tmp_path, second, message, colour):
    store(tmp_path / "results", [record(lib="1"), second])
    view("report", "-o", "badge.svg")
    svg = ElementTree.parse(tmp_path / "badge.svg").getroot()
    assert (svg[-1].text, svg[-2].get("fill")) == (message, colour)


def test_a_step_summary_keeps_what_matters_within_the_limit(view, tmp_path):
    huge = [record("pass", "huge", axes={"env.X": f"{n:0600}"}) for n in range(2000)]
    store(tmp_path / "results", [*huge, record(lib="1"), record("fail", lib="1", night=2)])
    text = view("report", "--format", "summary").out
    assert len(text.encode()) < 1024**2
    assert "1 regression" in text and "### demo" in text and "1 section did not fit" in text


@pytest.fixture
def hostile(tmp_path):
    store(tmp_path / "results", hostile_records())


@pytest.mark.parametrize("form", FORMATS)
def test_no_format_holds_a_control_character_or_a_workflow_command(view, hostile, form):
    result = view("report", "--format", form, "--title", "".join(HOSTILE[:7]))
    assert result.code == 0
    assert not re.search(r"[\x00-\x08\x0b-\x1f]|^\s*::|##\w*\[", result.out, re.MULTILINE)


def test_text_stays_text_in_json(view, hostile):
    assert {cell["axes"]["env.X"] for cell in view("report", "--json").cells} == set(HOSTILE)


def test_text_stays_text_in_the_json_of_a_diff(view, hostile):
    assert {change["scenario"] for change in view("diff", "--json").json["regressions"]} == {"demo", *HOSTILE}


def test_text_makes_no_row_and_no_formula_in_csv(view, hostile):
    rows = list(csv.reader(io.StringIO(view("report", "--format", "csv").out)))
    assert len(rows) == 1 + 2 * len(HOSTILE)
    assert not [field for row in rows for field in row if field.startswith(("=", "+", "-", "@"))]


def test_text_stays_text_in_junit(view, hostile):
    suites = ElementTree.fromstring(view("report", "--format", "junit").out)
    assert {suite.get("name") for suite in suites} == {"demo", *map(printable, HOSTILE)}


def test_a_title_stays_text_in_a_badge(view, hostile):
    svg = ElementTree.fromstring(view("report", "--format", "badge", "--title", HOSTILE[0]).out)
    assert HOSTILE[0] in svg[0].text


@pytest.mark.parametrize(
    "command",
    [
        ("report", "--format", "markdown"),
        ("report", "--compact"),
        ("report", "--format", "summary"),
        ("diff", "--format", "markdown"),
    ],
)
def test_text_stays_text_in_markdown(view, hostile, command):
    text = view(*command).out
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    inline = [child for token in tokens for child in token.children or ()]
    assert not {token.type for token in tokens + inline} & {
        "html_block",
        "html_inline",
        "link_open",
        "em_open",
        "image",
    }
    assert not [token for token in inline if token.type == "text" and re.search(r"@\w", token.content)]
    assert "日本語 Привет" in text


def test_a_markdown_table_keeps_its_shape_and_its_values(view, hostile):
    *_, table = tables(view("report", "demo", "--format", "markdown").out)
    assert sorted(table[1:]) == sorted([printable(text.replace("\n", " ")), "❌ fail"] for text in HOSTILE)


@pytest.mark.parametrize("form", FORMATS)
def test_no_report_holds_a_secret_or_a_host_path(view, tmp_path, form):
    wheel, path = "https://me:SECRET@example.test/a-1-py3-none-any.whl?token=SECRET", "/home/SECRET/checkout"
    recipe = {"script": "demo.py", "with": [f"dep @ file://{path}", f"other @ {wheel}"]}
    records = [
        record(
            status, night=night, lib=value, error=f"E: {value} broke" * (night - 1) or None, fields={"recipe": recipe}
        )
        for value in (wheel, path, f"git+file://{path}@main")
        for night, status in ((1, "pass"), (2, "fail"))
    ]
    records = [*records, record(lib=path, dep="1", fields={"recipe": recipe, "log": f"in {path}"})]
    folder = store(tmp_path / "results", records)
    text = view("report", "--format", form, "--results", folder).out
    if form == "html":
        text += unpacked(text)
    assert "SECRET" not in text and str(tmp_path) not in text


def test_a_published_regression_does_not_condemn_the_versions_that_passed_before_it(view, tmp_path):
    project(tmp_path, [record(app="1", also={"dep": "1"}), record("fail", app="1", night=2, also={"dep": "2"})])
    view("report", "-o", "grid.json")
    (tmp_path / "old.txt").write_text("app==1\ndep==1\n")
    (tmp_path / "new.txt").write_text("app==1\ndep==3\n")
    assert view("check", "old.txt", "--report", "grid.json", "--json").json["answer"] == "passes"
    said = view("check", "new.txt", "--report", "grid.json").out
    assert "dep 3 -> 1 (the same cell passed with those versions on 2026-01-01)" in said
    assert "other packages differ from that cell's: dep" in said
