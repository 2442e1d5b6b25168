"""reStructuredText, as docutils reads it and as Sphinx builds it."""

import subprocess
import sys

import pytest
from docutils import nodes
from docutils.core import publish_doctree
from hypothesis import given, settings
from hypothesis import strategies as st

from compatgrid.base.marked_sections import without_sections
from compatgrid.base.text import printable
from compatgrid.output.rst_renderer import to_rst
from compatgrid.output.text_blocks import (
    Code,
    CodeBlock,
    Emphasis,
    Facts,
    Heading,
    Items,
    LineBreak,
    Name,
    Paragraph,
    Strong,
    TextTable,
    WebLink,
)
from tests.support.made import HOSTILE, hostile_records, project, record, store

LIKE_MARKUP = [
    *(".. include:: /etc/passwd", ".. compatgrid:end", ":doc:`x`", "|sub|", "ref_", "[1]_", "_`target`", "ends::"),
    *("- a", "1. a", "(a) b", "#. a", "• a", ":field: a", "--flag  a", ">>> 1", "====", "\\\\\\\\", "+-+-+", "== =="),
    *("a\\", "javascript:alert(1)", "me@example.test", "a\u2028.. raw:: html", "__ x", "2.15.*", "``", "*"),
]
PIECES = st.sampled_from([*"\\`*|_:.-#<>[]()'\"@ a1\n", "http", "::", "``", "**", "\u2028", "\xa0", "日"])


def parsed(text):
    """Raises at any warning."""
    return publish_doctree(text, settings_overrides={"halt_level": 2, "doctitle_xform": False})


def squeezed(text):
    return "".join(text.split())


def assert_stays_text(text):
    spans = [text, Code(text), Name(text), Strong(text), Emphasis(text), text]
    blocks = [Heading(text, level=1), Paragraph(text), Paragraph(spans), Paragraph(text, strong=True)]
    blocks += [Items([text, Items([Code(text)])]), CodeBlock(text), TextTable([text], [[[text, LineBreak(), text]]])]
    tree = parsed(to_rst(blocks))
    for message in list(tree.findall(nodes.system_message)):  # remarks below the level of a warning
        message.parent.remove(message)
    assert squeezed(tree.astext()).replace("\\", "") == squeezed(printable(text)).replace("\\", "") * 15
    assert squeezed(tree[0][1].astext()) == squeezed(printable(text.replace("\n", " ")))
    kinds = [type(node) for node in tree[0]]
    assert kinds == [nodes.title, *[nodes.paragraph] * 3, nodes.bullet_list, nodes.literal_block, nodes.table]
    assert not list(tree.findall(nodes.reference))


@pytest.mark.parametrize("text", HOSTILE + LIKE_MARKUP)
def test_a_users_text_stays_text(text):
    assert_stays_text(text)


@settings(deadline=None, max_examples=40, derandomize=True)
@given(st.lists(PIECES, min_size=1, max_size=6).map("".join).filter(str.strip))
def test_any_punctuation_stays_text(text):
    assert_stays_text(text)


def test_only_a_web_address_is_a_link():
    tree = parsed(to_rst([Facts([("A", WebLink("https://example.test/a b_")), ("B", WebLink("javascript:x"))])]))
    assert [link["refuri"] for link in tree.findall(nodes.reference)] == ["https://example.test/a%20b_"]


KNOWN = {"abi": {"match": "size changed", "link": "https://example.test/1", "workaround": 'pip install --pre "lib<2"'}}
GUIDE = """\
#####
Guide
#####

Versions
^^^^^^^^

Write this::

    .. compatgrid:start

.. compatgrid:start
old
.. compatgrid:end

More
^^^^

Detail
======
"""


@pytest.fixture
def results(tmp_path):
    cells = [record(lib="1", dep="1"), record(lib="1", dep="2"), record(lib="2", dep="1")]
    return project(tmp_path, [*cells, record("fail", lib="2", dep="2", error="E: size changed")], known=KNOWN)


def test_sphinx_builds_every_form_with_no_warning(view, results, tmp_path):
    docs = tmp_path / "docs"
    docs.mkdir()
    (docs / "conf.py").write_text("nitpicky = True\n")
    (docs / "index.rst").write_text("Docs\n====\n\n.. toctree::\n   :glob:\n\n   *\n")
    (docs / "guide.rst").write_text(GUIDE)
    (docs / "short.rst").write_text(GUIDE)
    hostile = store(tmp_path / "other" / "results", hostile_records()).parent
    assert view("report", "-o", docs / "whole.rst").code == 0
    assert view("report", "-o", docs / "guide.rst").code == 0
    assert view("report", "-o", docs / "short.rst", "--compact").code == 0
    (tmp_path / "matrix.yaml").unlink()
    assert view("report", "-o", docs / "hostile.rst", "--results", hostile / "results").code == 0

    command = [sys.executable, "-m", "sphinx", "-q", "-W", "-b", "html", docs, tmp_path / "site"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    pages = {page.stem: page.read_text() for page in (tmp_path / "site").glob("*.html")}
    assert "<h1>Compatibility of " in pages["whole"] and "<p>Works with</p></th>" in pages["whole"]
    assert 'href="https://example.test/1"' in pages["whole"]
    assert "pip install --pre &quot;lib&lt;2&quot;" in pages["whole"], "with no dash or curled quotation mark"
    assert all(title in pages["guide"] for title in ("<h3>Known issues", "<h4>abi", "<h2>More", "<h3>Detail"))
    assert "<table" in pages["short"] and "Known issues<a" not in pages["short"]
    assert "<img src=x" not in pages["hostile"] and "&lt;img src=x" in pages["hostile"]
    assert not any("compatgrid-stamp" in page for page in pages.values())


def test_a_whole_file_is_replaced_only_while_it_is_unedited(view, results, tmp_path):
    page = tmp_path / "grid.rst"
    view("report", "-o", page)
    assert page.read_text().startswith(view("report", "--format", "rst").out)
    store(results, [record("fail", lib="1", dep="1", night=2)])
    assert view("report", "-o", page, "--check").code == 1
    assert view("report", "-o", page).code == view("report", "-o", page, "--check").code == 0
    page.write_text(f"Mine\n{page.read_text()}")
    refused = view("report", "-o", page)
    assert refused.code == 2 and "a line .. compatgrid:start and" in " ".join(refused.err.split())


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_marked_section_is_all_that_changes(view, results, tmp_path, start, newline):
    page = tmp_path / "guide.rst"
    before = start + GUIDE.replace("\n", newline)
    page.write_bytes(before.encode())
    assert view("report", "-o", page).code == view("report", "-o", page, "--check").code == 0
    after = page.read_bytes().decode()
    assert f"Grids{newline}====={newline}" in after and "\nold" not in after
    assert without_sections(after) == without_sections(before) == before.replace(f"old{newline}", "")

    page.write_bytes(after.replace("Grids", "Tables").encode())
    assert "was edited" in view("report", "-o", page).err
