"""Clicks through the page in Chromium."""

import random
import shutil
from itertools import product

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.ui import Select

from compatgrid.base.text import visible
from compatgrid.output import page as page_module
from tests.support.made import HOSTILE, hostile_records, own, project, record, store, suite, unpacked

ERROR = "RuntimeError: received an invalid capsule at 0x1"
KNOWN = {
    "capsule": {"match": "invalid capsule", "link": "https://example.test/1", "workaround": "Upgrade torch."},
    "unseen": {"match": "never raised", "link": "javascript:alert(1)"},
}
FIELDS = {"log": "first line\nlast line", "gpu": {"card": "Tesla T4"}}


def made(night, torch, numpy, thinc):
    broken = night == 2 and (torch, numpy, thinc) == ("1.9.0", "1.22.0", "8.1.0")
    return record(
        "fail" if broken else "pass",
        night=night,
        error=ERROR if broken else None,
        axes={"python": "3.9", "torch": torch, "numpy": numpy, "thinc": thinc},
        also={"dep": f"{night}.0"},
        fields=FIELDS,
    )


RECORDS = [made(*cell) for cell in product((1, 2), ("1.9.0", "1.10.0"), ("1.21.6", "1.22.0"), ("8.0.17", "8.1.0"))]
[BROKEN] = (one for one in RECORDS if one.error)


@pytest.fixture
def page(tab, view, tmp_path):
    project(tmp_path, [*RECORDS, record("pass", "probed", device="stub", cupy="8.0.0")], known=KNOWN)
    view("report", "-o", "index.html")
    tab.open(f"{tab.address}#grid-demo")
    return tab


@pytest.mark.browser
class TestInChromium:
    def test_the_tests_that_differ_have_a_grid_that_fits_a_phone(self, page, view, tmp_path):
        passing = {f"m::test_many[{n}]": "passed" for n in range(3000)} | {"m::same": "passed", HOSTILE[0]: "passed"}
        many = passing | {test: "failed" for test in passing if "many" in test}
        cells = {"1": passing, "2": many, "3": passing | {HOSTILE[0]: "failed"}}
        project(tmp_path, [suite(tmp_path, tests, scenario="s", lib=lib) for lib, tests in cells.items()])
        view("report", "-o", "index.html")
        page.emulate("setDeviceMetricsOverride", width=360, height=700, deviceScaleFactor=1, mobile=True)
        page.open(f"{page.address}#grid-s")
        assert page.one(".suite h4").text == "3,001 tests that differ"
        assert page.one(".tests tbody tr").text.split() == [*HOSTILE[0].split(), "✓", "✓", "✗"]
        assert len(page.all(".tests tbody tr")) == 25
        assert page.browser.execute_script("return document.documentElement.scrollWidth") == 360
        page.one(".suite input").send_keys("[2999")
        page.one(".tests .fail").click()
        assert all(text in page.one("dialog").text for text in ("m::test_many[2999]", "ValueError: boom", "lib 2"))

    def test_what_changed_follows_the_grids(self, page):
        changes = page.one("#grids ~ #changes").text
        assert all(text in changes for text in ("1 regression", "dep 1.0 → 2.0", f"compatgrid bisect {BROKEN.id}"))

    def test_the_top_counts_regressions_and_the_grids_explain_their_words(self, page):
        assert "1 regression" in page.one("nav").text
        assert all(text in page.one("#grids").text for text in ("Known means broken", "Probe means run without"))

    def test_it_fetches_nothing(self, page):
        assert page.browser.execute_script("return performance.getEntriesByType('resource')") == []

    def test_one_dependency_at_a_time_is_one_table_whose_cells_open(self, page, view, tmp_path):
        shutil.rmtree(tmp_path / "results")
        project(tmp_path, [own("3.9"), own("3.9", "fail", lib="1.0"), own("3.9", dep="1.0")])
        view("report", "-o", "index.html")
        page.emulate("setDeviceMetricsOverride", width=320, height=640, deviceScaleFactor=1, mobile=True)
        page.open(page.address)
        assert page.one("h1").text == "Compatibility of mine 1.0" and not page.all("#changes, select")
        assert len(page.all("#grids table")) == 1 and page.one("html").get_property("scrollWidth") == 320
        page.one(".dependencies .fail").click()
        assert "ValueError: boom" in page.one("dialog[open]").text
        page.open(f"{page.address}#demo:is:lib=1.0")
        assert page.rows[1:] == [["✗"]]

    def test_axes_and_filters_are_picked_and_live_in_the_address(self, page):
        assert page.rows[3] == ["1.9.0", "1.22.0", "✓ pass", "! known"]
        page.choose("rows", "thinc")
        page.choose("columns", "torch")
        page.choose("is:numpy", "1.22.0")
        chosen = [
            ["thinc", "torch"],
            ["1.9.0", "1.10.0"],
            ["8.0.17", "✓ pass", "✓ pass"],
            ["8.1.0", "! known", "✓ pass"],
        ]
        assert page.rows == chosen
        page.one("#grid-demo [name=differences]").click()
        page.open(page.browser.current_url)
        assert page.rows == [*chosen[:2], chosen[3]]
        assert Select(page.one('[name="is:numpy"]')).first_selected_option.text == "1.22.0"
        assert "Hidden: 1 row of nothing but pass" in page.one("#grid-demo").text

    def test_a_square_of_cells_that_disagree_shows_it_and_lists_them(self, page):
        page.choose("rows", "torch")
        assert page.rows[2:] == [["1.9.0", "✓ 2 pass", "✓ 1 ! 1"], ["1.10.0", "✓ 2 pass", "✓ 2 pass"]]
        page.one(".mixed button").click()
        assert [" ".join(item.text.split()) for item in page.all(".members li")] == [
            "! known numpy 1.22.0",
            "✓ pass numpy 1.21.6",
        ]
        page.one(".members button").click()
        page.wait(lambda: ERROR in page.one("dialog").text)

    def test_a_cell_opens_to_all_that_is_known_and_can_be_linked(self, page):
        page.one("#grid-demo td .known").click()
        page.one("dialog[open]")
        page.open(page.browser.current_url)
        text = page.one("dialog[open]").text
        for part in (
            ERROR,
            "last line",
            "dep==2.0",
            "ago (2026-01-02 06:00 UTC)",
            "docker",
            "Tesla T4",
            "Upgrade torch.",
        ):
            assert part in text
        assert f"compatgrid run --cell {BROKEN.id}" in text
        page.one("dialog a").click()
        assert not page.all("dialog[open]") and page.focused.get_attribute("id") == "known-capsule"
        page.browser.back()
        assert ERROR in page.one("dialog[open]").text

    def test_links_that_have_gone_out_of_date_say_so(self, page):
        page.open(f"{page.address}#demo:is:torch=0.4&demo:rows=gone&cell=demo-0")
        assert "not in the report" in page.one("dialog[open]").text
        page.escape()
        assert "No cell matches" in page.one("#grid-demo").text
        page.choose("is:torch", "all")
        assert len(page.rows) == 6

    def test_the_keyboard_is_enough(self, page):
        page.one("#grid-demo [name=differences]").send_keys(Keys.TAB)
        page.press(Keys.DOWN, Keys.RIGHT, Keys.RIGHT)
        square = page.focused
        assert square.accessible_name == "torch 1.9.0, numpy 1.22.0, thinc 8.1.0: known: capsule"
        page.press(Keys.ENTER)
        assert ERROR in page.one("dialog[open]").text
        page.escape()
        assert page.focused == square
        page.press(Keys.TAB)
        assert page.focused.text == page.one("#grid-probed summary").text

    def test_a_known_issue_has_its_error_rule_and_way_out_and_is_found_by_a_traceback(self, page):
        page.click("#known-capsule summary")
        text = page.one("#known-capsule").text
        assert page.one("#known h2").text == "Known issues" and "Workaround" in text
        assert all(part in text for part in (ERROR, "torch<1.10", "numpy>=1.22.0", "thinc 8.1.0", "Upgrade torch."))
        assert [link.get_attribute("href") for link in page.all("#known a[rel]")] == ["https://example.test/1"]
        page.one("#traceback").send_keys("Traceback:\nRuntimeError: an invalid\n capsule at 0x9")
        assert [issue.is_displayed() for issue in page.all(".issue")] == [True, False]

    def test_tables_are_readable_with_scripts_off(self, page):
        page.emulate("setScriptExecutionDisabled", value=True)
        page.open(page.address)
        page.one("#grid-demo summary").click()
        assert page.all("#grid-demo tbody tr")[1].text == "1.9.0 1.22.0 ✓ pass ! known\ncapsule"
        assert ERROR in page.one("#known-capsule").text
        assert not [button for button in page.all("button") if button.is_displayed()]

    def test_it_fits_a_phone(self, page):
        page.emulate("setDeviceMetricsOverride", width=320, height=640, deviceScaleFactor=2, mobile=True)
        page.open(f"{page.address}#cell={BROKEN.id}")
        widths = [page.one(part).get_property("scrollWidth") for part in ("html", "dialog[open]")]
        assert max(widths) <= 320
        assert page.rows[3] == ["1.9.0", "1.22.0", "✓", "!"]
        page.open(f"{page.address}#grid-probed")
        assert page.one("#grid-probed .key").text == "✓* pass (probe)"

    def test_both_schemes_have_enough_contrast(self, page):
        script = """return [...document.querySelectorAll(".legend .chip:not(.weak), #meanings .chip, body")].map(one =>
            ["color", "backgroundColor"].map(name => getComputedStyle(one)[name].match(/\\d+/g).map(Number)))"""

        def luminance(rgb):
            linear = [((channel / 255 + 0.055) / 1.055) ** 2.4 for channel in rgb]
            return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

        for scheme in ("light", "dark"):
            page.emulate("setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
            pairs = [list(map(luminance, pair)) for pair in page.browser.execute_script(script)]
            assert (pairs[0][0] > pairs[0][1]) == (scheme == "dark")
            assert min(max(pair) / min(pair) for pair in pairs) >= 4.5

    def test_a_large_grid_is_drawn_as_it_is_scrolled(self, page, view, tmp_path):
        store(tmp_path / "large", [record(a=f"1.{a}", b=f"2.{b}") for a, b in product(range(60), range(50))])
        (tmp_path / "matrix.yaml").unlink()
        view("report", "--results", "large", "-o", "index.html")
        page.open(f"{page.address}#grid-demo")
        scroll = """const rows = document.querySelector(".grid tbody").rows;
            rows[rows.length - 1].scrollIntoView(); return document.querySelectorAll(".square").length"""
        assert page.browser.execute_script(scroll) < 3000
        page.wait(lambda: page.browser.execute_script(scroll) == 3000)

    def test_text_stays_text(self, page, view, tmp_path):
        store(tmp_path / "hostile", hostile_records())
        (tmp_path / "matrix.yaml").unlink()
        view("report", "--results", "hostile", "-o", "index.html", "--title", HOSTILE[0])
        page.open(f"{page.address}#grid-demo")
        assert page.one("h1").text == HOSTILE[0] and not page.all("img")
        assert {row[0] for row in page.rows[1:]} == {" ".join(visible(text).split()) for text in HOSTILE}
        headings = {heading.get_attribute("textContent") for heading in page.all(".scenario h3")}
        assert headings == {"demo", *map(visible, HOSTILE)}
        page.choose("is:env.X", HOSTILE[0])
        page.open(page.browser.current_url)
        assert len(page.rows) == 2
        for link in page.all("#causes a[data-cell]")[::3]:
            page.browser.execute_script("arguments[0].click()", link)
            assert "Error" in page.one("dialog[open]").text and not page.all("img")
            page.escape()


def test_logs_are_cut_to_keep_a_large_page_small(view, tmp_path, monkeypatch):
    noise = random.Random(1)
    logs = ["\n".join([*(noise.randbytes(30).hex() for _ in range(50)), f"end {n}"]) for n in range(200)]
    store(tmp_path / "results", [record(lib=f"1.{n}", fields={"log": log}) for n, log in enumerate(logs)])
    assert len(view("report", "--format", "html").out) > 400_000
    monkeypatch.setattr(page_module, "PAGE_BYTES", 200_000)
    text = view("report", "--format", "html").out
    assert len(text.encode()) <= 200_000 and "end 199" in unpacked(text)
