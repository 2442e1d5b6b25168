"""The report as one HTML file, which works from disk and fetches nothing."""

import base64
import hashlib
import operator
import re
from collections.abc import Iterable
from importlib.resources import files

import jinja2
from markupsafe import Markup, escape

from compatgrid.base.digests import digest
from compatgrid.base.text import dumps, plural, visible
from compatgrid.output.change_groups import groups_of
from compatgrid.output.dependencies import HEADS, DependencyTable, tables_of
from compatgrid.output.entries import (
    ABOUT_WRITERS,
    STATES,
    ReportCell,
    counts,
    glossary,
    has_writer,
    in_reading_order,
    note_lines,
    used_marks,
)
from compatgrid.output.grid_axes import axes_and_card, spell
from compatgrid.output.measured_project import is_own_suite
from compatgrid.output.page.data import Keys, cell_keys, compressed, details, overview
from compatgrid.output.page.selector_data import SelectorData
from compatgrid.output.page.test_grid import grid_of_tests
from compatgrid.output.pip_line import other_pins
from compatgrid.output.report_content import Report
from compatgrid.output.screen import is_harmless
from compatgrid.output.study_sections import ABOUT_DEPENDENTS, RANGE_HEADS
from compatgrid.output.suite_words import ListedTests, about_counts, count_text, failed_listing

PAGE_BYTES = 4_800_000  # logs are cut shorter to stay within it
TESTS_LISTED = 10
STYLES = ("base.css", "sections.css", "selector.css", "grid.css", "rows.css", "tests.css")
SCRIPTS = (
    "base.js",
    *("choice.js", "answer.js", "selector.js"),
    *("grid.js", "controls.js", "cell.js", "tests.js"),
    "main.js",
)


def html(report: Report) -> str:
    """Returns the whole page."""
    keys = cell_keys(report.entries)
    page = _page_without_details(report, keys)
    # The details go in last, since they are cut to the room that the rest has left.
    room = PAGE_BYTES - len(page.encode())
    start, opening_tag, end = page.partition('<script id="details" type="text/plain">')
    return "".join([start, opening_tag, details(report, keys, room=room), end, "\n"])


def _page_without_details(report: Report, keys: Keys) -> str:
    scenarios = in_reading_order(report.entries)
    tables = {name: tables_of(entries) for name, entries in scenarios.items()}
    test_grids = {}
    for name, entries in scenarios.items():
        grid = grid_of_tests(entries, report, keys)
        if grid:
            test_grids[name] = grid
    selector = SelectorData(report, keys, anchor)
    style = _joined(STYLES)
    script = _joined(SCRIPTS)
    template = _report_environment(report, keys).get_template("page.html")
    return template.render(
        report=report,
        scenarios=scenarios,
        tables=tables,
        issues=sorted(report.issues, key=lambda issue: -len(issue.entries)),
        causes=report.causes,
        groups_of=groups_of,
        overview=overview(report, tables, keys, anchor, test_grids),
        selector=selector,
        pip_lines=compressed(selector.lines()),
        test_grids=compressed({anchor(name, "grid"): grid for name, grid in test_grids.items()}),
        writers=[name for name, entries in scenarios.items() if has_writer(entries)],
        glossary=glossary(report.entries),
        about_counts=about_counts(entry.record for entry in report.entries),
        STATES=STATES,
        HEADS=HEADS,
        RANGE_HEADS=RANGE_HEADS,
        ABOUT_WRITERS=ABOUT_WRITERS,
        ABOUT_DEPENDENTS=ABOUT_DEPENDENTS,
        marks=used_marks(report.entries),
        notes=note_lines(report.entries),
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; img-src data:; style-src '{_hash(style)}'; script-src '{_hash(script)}'",
    )


def _report_environment(report: Report, keys: Keys) -> jinja2.Environment:
    """Returns the templates' environment, with the filters that those of the report use."""

    def failed_tests(entries: Iterable[ReportCell]) -> ListedTests:
        return failed_listing((entry.record for entry in entries), report.known, TESTS_LISTED)

    environment = _environment()
    environment.filters |= {
        "anchor": anchor,
        "counts": counts,
        "failed_tests": failed_tests,
        "key": keys,
        "other_pins": other_pins,
        "place": lambda record: spell(axes_and_card(record)),
        "plural": plural,
        "test_count": count_text,
        "title_of": report.title_of,
        "used_marks": used_marks,
    }
    environment.tests["by_dependency"] = lambda table: isinstance(table, DependencyTable)
    environment.tests["holding"] = operator.contains
    environment.tests["own_suite"] = is_own_suite
    environment.policies |= {"json.dumps_function": dumps, "json.dumps_kwargs": {"separators": (",", ":")}}
    return environment


def render_page(template: str, **values: object) -> str:
    """Returns another page in the same style, with no script."""
    style = _joined(STYLES)
    policy = f"default-src 'none'; img-src data:; style-src '{_hash(style)}'"
    return _environment().get_template(template).render(values, style=Markup(style), policy=policy) + "\n"


def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_as_text,
    )


def anchor(name: str, kind: str) -> str:
    """Returns an element's id, which stays the same from one report to the next."""
    if not re.fullmatch(r"[A-Za-z0-9_.-]+", name):
        name = digest(name)[:8]
    return f"{kind}-{name}"


def _as_text(value: object) -> object:
    """Frees a value of control characters, and of what a CI log would obey if the page were printed there."""
    if type(value) is not str or is_harmless(value):  # Markup is a subclass, and is ours
        return value
    text = str(escape(visible(value)))
    text = text.replace("::", "&#58;:")
    return Markup(re.sub(r"(##\w*)\[", r"\1&#91;", text))


def _joined(names: tuple[str, ...]) -> str:
    return "\n".join((files(__name__) / "assets" / name).read_text(encoding="utf-8") for name in names)


def _hash(text: str) -> str:
    """Returns the name by which the page's security policy allows this style or script."""
    checksum = hashlib.sha256(text.encode()).digest()
    return f"sha256-{base64.b64encode(checksum).decode()}"
