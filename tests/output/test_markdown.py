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


@pytest.fixture
def page(view):
    return view("report", "--format", "markdown").out


def test_the_title_names_the_packages(page):
    assert page.startswith("# Compatibility of lib and dep\n")


def test_the_grid_has_a_known_issue_by_its_name(page):
    assert tables(page)[1:] == [[["lib", "dep 1", "dep 2"], ["1", "✅ pass", "✅ pass"], ["2", "✅ pass", "⚠️ abi"]]]


def test_the_first_table_says_what_works_with_each_release(page):
    assert tables(page)[0] == [
        ["lib", "Works with", "Broken with"],
        ["2", "✅ dep 1", "⚠️ dep 2: abi"],
        ["1", "✅ dep 1, 2", ""],
    ]


@pytest.mark.parametrize("flags", [("markdown",), ("markdown", "--compact"), ("summary",)])
def test_readers_see_titles_in_place_of_names(view, tmp_path, flags):
    demo = {"title": "Train *a* model", "description": "It takes ten steps.", "matrix": {"lib": [1, 2], "dep": [1, 2]}}
    project(tmp_path, [], {"demo": demo}, {"abi": {**KNOWN["abi"], "title": "Built for another dep"}})
    text = view("report", "--format", *flags).out
    assert "Train \\*a\\* model" in text and "Built for another dep" in text and "demo" not in text
    assert ("It takes ten steps." in text) != ("--compact" in flags)
    assert "Train *a* model (demo)" in view("report").out


def test_a_known_issues_description_is_called_its_cause(view, tmp_path):
    demo = {"matrix": {"lib": [1, 2], "dep": [1, 2]}}
    project(tmp_path, [], {"demo": demo}, {"abi": {**KNOWN["abi"], "description": "Its layout changed."}})
    assert "**Cause:** Its layout changed." in view("report", "--format", "markdown").out


PARTS = {
    "tally": "1 known. *Known* (⚠️) means broken",
    "what works": "Python 3.11:\n\n```sh\npip install lib==2 dep==1\n```\n\nThey passed demo.",
    "error": ERROR,
    "link": "<https://example.test/1>",
    "workaround": "Use \\*lib\\* \\<2",
    "rule on lib": "lib>=2",
    "rule on dep": "dep>=2",
}


@pytest.mark.parametrize("part", PARTS)
def test_the_page_has(page, part):
    assert PARTS[part] in page


def test_the_same_verdicts_give_the_same_page_however_they_are_filed(view, results):
    before = view("report", "--format", "markdown").out
    shutil.rmtree(results)
    for n, one in enumerate(reversed(RECORDS)):
        store(results / f"shard-{n}", [one])
    assert view("report", "--format", "markdown").out == before
    assert " ago" not in before


def test_check_tells_a_missing_file_and_writes_nothing(view, tmp_path):
    assert view("report", "-o", "docs/grid.md", "--check").code == 1
    assert not (tmp_path / "docs").exists()


def test_check_accepts_a_current_file(view):
    view("report", "-o", "docs/grid.md")
    assert view("report", "-o", "docs/grid.md", "--check").code == 0


def test_check_tells_a_file_that_a_run_has_outdated(view, results):
    view("report", "-o", "docs/grid.md")
    store(results, [record("fail", lib="1", dep="1", night=2)])
    result = view("report", "-o", "docs/grid.md", "--check")
    assert result.code == 1
    assert "docs/grid.md is out of date" in result.err


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("flags", [(), ("--compact",)])
class TestAMarkedSection:
    BEFORE = b"# Caf\xe9\n```\n<!-- compatgrid:start -->\n```\n## Versions\n<!-- compatgrid:start -->\n"
    AFTER = b"<!-- compatgrid:end -->\nThe end"

    @pytest.fixture
    def filled(self, view, tmp_path, newline, flags):
        readme = tmp_path / "README.md"
        readme.write_bytes((self.BEFORE + b"old\n" + self.AFTER).replace(b"\n", newline))
        view("report", "-o", readme, *flags)
        return readme.read_bytes()

    def test_is_replaced(self, filled):
        assert b"\nold" not in filled
        assert b"dep 2" in filled

    def test_is_all_that_changes(self, filled, newline):
        assert filled.startswith(self.BEFORE.replace(b"\n", newline))
        assert filled.endswith(self.AFTER.replace(b"\n", newline))

    def test_has_the_files_line_endings(self, filled, newline):
        assert filled.count(b"\n") == filled.count(newline)

    def test_has_its_headings_under_the_one_before_it_unless_it_is_compact(self, filled, flags):
        assert (b"\n### Known issues" in filled) != bool(flags)

    def test_is_then_current(self, view, filled, flags):
        assert view("report", "-o", "README.md", *flags, "--check").code == 0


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
