import shutil

import pytest

from tests.support.made import project, record, store, tables

KNOWN = {"abi": {"match": "size changed", "link": "https://example.test/1", "workaround": "Use *lib* <2, @you."}}
ERROR = "ValueError: dtype size changed\n<!-- compatgrid:end -->\n```\nexpected 96"
RECORDS = [
    record("fail" if (lib, dep) == ("2", "2") else "pass", lib=lib, dep=dep, error=ERROR if lib == dep == "2" else None)
    for lib in "12"
    for dep in "12"
]


@pytest.fixture(autouse=True)
def results(tmp_path):
    return project(tmp_path, RECORDS, {"demo": {"matrix": {"lib": [1, 2], "dep": [1, 2]}}}, KNOWN)


def test_the_page_has_what_works_the_grid_and_the_known_issues(view):
    text = view("report", "--format", "markdown").out
    [grid] = tables(text)
    assert text.startswith("# Compatibility of lib and dep\n") and "1 known. *Known* (⚠️) means broken" in text
    assert "Python 3.11:\n\n```sh\npip install lib==2 dep==1\n```\n\nThey passed demo." in text
    assert grid == [["lib", "dep 1", "dep 2"], ["1", "✅ pass", "✅ pass"], ["2", "✅ pass", "⚠️ abi"]]
    assert ERROR in text and "<https://example.test/1>" in text and "Use \\*lib\\* \\<2" in text
    assert "lib>=2" in text and "dep>=2" in text


def test_the_same_verdicts_give_the_same_page_however_they_are_filed(view, results):
    before = view("report", "--format", "markdown").out
    shutil.rmtree(results)
    for n, one in enumerate(reversed(RECORDS)):
        store(results / f"shard-{n}", [one])
    assert view("report", "--format", "markdown").out == before
    assert " ago" not in before


def test_check_tells_a_stale_file_and_writes_nothing(view, results, tmp_path):
    assert view("report", "-o", "docs/grid.md", "--check").code == 1
    assert not (tmp_path / "docs").exists()
    assert view("report", "-o", "docs/grid.md").code == view("report", "-o", "docs/grid.md", "--check").code == 0
    store(results, [record("fail", lib="1", dep="1", night=2)])
    result = view("report", "-o", "docs/grid.md", "--check")
    assert result.code == 1 and "docs/grid.md is out of date" in result.err


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("flags", [(), ("--compact",)])
def test_only_the_marked_section_is_replaced(view, tmp_path, newline, flags):
    example = b"```\n<!-- compatgrid:start -->\n```\n"
    before = (b"# Caf\xe9\n" + example + b"## Versions\n<!-- compatgrid:start -->\n").replace(b"\n", newline)
    after = b"<!-- compatgrid:end -->" + newline + b"The end"
    readme = tmp_path / "README.md"
    readme.write_bytes(before + b"old" + newline + after)
    view("report", "-o", readme, *flags)
    once = readme.read_bytes()
    assert once.startswith(before) and once.endswith(after) and b"\nold" not in once and b"dep 2" in once
    assert once.count(b"\n") == once.count(newline)
    assert (b"\n### Known issues" in once) != bool(flags)
    assert view("report", "-o", readme, *flags, "--check").code == 0


def test_sections_may_have_names(view, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("".join(f"<!-- compatgrid:start {n} -->\nold {n}\n<!-- compatgrid:end -->\n" for n in "ab"))
    assert "or give --section a" in view("report", "-o", page).err
    view("report", "-o", page, "--section", "b")
    assert "old a" in page.read_text() and "old b" not in page.read_text()


@pytest.mark.parametrize("text", ["# Mine\n", "<!-- compatgrid:start -->\nMine\n", "<!-- compatgrid:end -->\nMine\n"])
def test_a_readme_without_both_markers_is_left_alone(view, tmp_path, text):
    (tmp_path / "README.md").write_text(text)
    result = view("report", "-o", "README.md")
    assert result.code == 2 and "<!-- compatgrid:start -->" in result.err
    assert (tmp_path / "README.md").read_text() == text
