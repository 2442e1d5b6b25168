"""The report as one HTML file, which works from disk and fetches nothing."""

import base64
import hashlib
import re
from importlib.resources import files

import jinja2
from markupsafe import Markup, escape

from compatgrid.base.digests import digest
from compatgrid.base.text import dumps, plural, visible
from compatgrid.output.dependencies import HEADS, DependencyTable, tables_of
from compatgrid.output.entries import (
    ABOUT_WRITERS,
    STATES,
    counts,
    glossary,
    has_writer,
    in_reading_order,
    note_lines,
    used_marks,
)
from compatgrid.output.grid_axes import axes_and_card, spell
from compatgrid.output.page.data import cell_keys, compressed, details, overview
from compatgrid.output.page.test_grid import grid_of_tests
from compatgrid.output.report_content import Report
from compatgrid.output.study_sections import ABOUT_DEPENDENTS, RANGE_HEADS
from compatgrid.output.suite_words import about_counts, count_text, failed_listing

PAGE_BYTES = 4_800_000  # logs are cut shorter to stay within it
STYLES = ("base.css", "sections.css", "grid.css", "rows.css", "tests.css")
SCRIPTS = ("base.js", "grid.js", "controls.js", "cell.js", "tests.js", "main.js")


def html(report: Report) -> str:
    style, script = _joined(STYLES), _joined(SCRIPTS)
    scenarios = in_reading_order(report.entries)
    tables = {name: tables_of(entries) for name, entries in scenarios.items()}
    keys = cell_keys(report.entries)
    tests = {name: grid for name, entries in scenarios.items() if (grid := grid_of_tests(entries, report, keys))}
    environment = _environment()
    environment.filters |= {"anchor": anchor, "plural": plural, "counts": counts, "key": keys}
    environment.filters["place"] = lambda record: spell(axes_and_card(record))
    environment.filters["test_count"] = count_text
    environment.filters["failed_tests"] = lambda entries: failed_listing((e.record for e in entries), report.known, 10)
    environment.tests["by_dependency"] = lambda table: isinstance(table, DependencyTable)
    environment.policies |= {"json.dumps_function": dumps, "json.dumps_kwargs": {"separators": (",", ":")}}
    page = environment.get_template("page.html").render(
        report=report,
        scenarios=scenarios,
        tables=tables,
        causes=report.causes,
        overview=overview(tables, keys, anchor, tests),
        test_grids=compressed({anchor(name, "grid"): grid for name, grid in tests.items()}),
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
    start, slot, end = page.partition('<script id="details" type="text/plain">')
    return "".join([start, slot, details(report, keys, room=PAGE_BYTES - len(page.encode())), end, "\n"])


def render_page(template: str, **values: object) -> str:
    """Another page in the same style, with no script."""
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
    """An element's id, which stays the same from one report to the next."""
    return f"{kind}-{name if re.fullmatch(r'[A-Za-z0-9_.-]+', name) else digest(name)[:8]}"


def _as_text(value: object) -> object:
    """Free of control characters, and of what a CI log would obey if the page were printed there."""
    if type(value) is not str or (value.isprintable() and "::" not in value and "##" not in value):
        return value
    return Markup(re.sub(r"(##\w*)\[", r"\1&#91;", str(escape(visible(value))).replace("::", "&#58;:")))


def _joined(names: tuple[str, ...]) -> str:
    return "\n".join((files(__name__) / "assets" / name).read_text(encoding="utf-8") for name in names)


def _hash(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
