"""Asks the page's selector, in Chromium."""

import shutil

import pytest
from selenium.webdriver import Keys

from tests.support.made import HOSTILE, own, project, record

pytestmark = pytest.mark.browser

ABI = "ValueError: dtype size changed"
KNOWN = {
    "abi": {
        "title": "Built for array 1",
        "description": "Its layout changed.",
        "match": "size changed",
        "where": {"array": ">=2", "lib": "<2"},
        "workaround": "Keep array below 2.",
    }
}
LINE = "pip install lib==2.0.0 tensor==2.3.1 array==2.0.0"


def train(status, lib, array, tensor="2.3.1", python="3.11", **more):
    """Here `array` is in the lock, and on no axis."""
    error = ABI if status == "fail" else None
    also = {"array": array, "dep": "0.5"}
    return record(status, "train", error=error, python=python, lib=lib, tensor=tensor, also=also, **more)


RECORDS = [
    train("pass", "2.0.0", "2.0.0"),
    train("pass", "1.0.0", "1.26.4", tensor="2.2.2"),
    train("fail", "1.0.0", "2.0.0"),
    train("pass", "1.0.0", "1.26.4", tensor="2.30.0", python="3.9"),
    train("pass", "2.0.0", "2.0.0", tensor="2.4.0rc1"),
    train("pass", "3.0.0", "2.0.0", tensor="2.5.0"),
    record("fail", "export", error="OSError: no exporter", python="3.11", tensor="2.5.0"),
    record("pass", "export", python="3.11", tensor="2.2.2", array="1.26.4"),
    record("conflict", "export", python="3.11", tensor="2.2.2", array="3.0.0"),
    train("pass", "2.0.0", "2.0.0", tensor="1.1.0", device="stub", cuda="11.8"),
    train("skipped", "2.0.0", "2.0.0", device="cuda", cuda="12.1"),
    train("pass", "2.0.0", "2.0.0", tensor="1.2.0", fields={"forced": True}),
    train("fail", "0.1.0", "2.0.0", tensor="1.4.0", fields={"probe": True}),
    train("pass", "2.0.0", "2.0.0", tensor="1.4.0", fields={"probe": True}),
    train("pass", "2.0.0", "2.0.0", tensor="1.3.0", fields={"run": "lost"}),
]


@pytest.fixture
def page(tab, view, tmp_path):
    project(tmp_path, RECORDS, known=KNOWN)
    (tmp_path / "results/runs/lost.jsonl").unlink()
    matrix = tmp_path / "matrix.yaml"
    words = "  train:\n    title: Train a model\n    description: It takes two steps.\n"
    matrix.write_text(matrix.read_text().replace("  train:\n", words))
    view("report", "-o", "index.html")
    tab.open(tab.address)
    return tab


def ask(page, picks):
    """Follows a link with these picks, and returns the verdict."""
    script = "addEventListener('hashchange', () => arguments[1](), {once: true}); location.hash = arguments[0]"
    page.browser.execute_async_script(script, picks)
    return verdict(page)


def verdict(page):
    return page.one("#verdict strong").text


def click(page, name, value, group="minor"):
    page.one(f'input[name="{group}:{name}"][value="{value}"]').click()


def symbols(page, name):
    """Each version in a row, with its symbol."""
    script = "return arguments[0].map(input => [input.value, input.nextSibling.textContent])"
    return dict(page.browser.execute_script(script, page.all(f'input[name="minor:{name}"]')[1:]))


def test_it_is_the_first_screen_and_the_grids_are_folded(page):
    assert [part.get_attribute("id") for part in page.all("main > section")][:3] == ["selector", "known", "grids"]
    assert [name.text for name in page.all(".choice .name b")] == ["Python", "tensor", "lib", "array", "CUDA"]
    assert not page.all("main > details[open], #grids details[open], .square")
    page.one("#grid-train summary").click()
    page.one(".square")
    assert page.one("#grid-train h3").text == "Train a model" and "It takes two steps." in page.one("#grid-train").text


def test_what_each_choice_gets(page):
    expected = {
        "tensor=2.3": "◐ Works with the right other versions",
        "tensor=2.3&lib=2": "✓ Works",
        "array=2.0&lib=1.0": "✗ Broken in every run",  # array is only in the lock
        "Tensor=v2.3.1%2Bcu121&lib=2.0.*&python=3.11.4&cuda=none": "✓ Works",
        "tensor=2.3.0": "? Never tried",  # only 2.3.1 was
        "tensor=2.3&python=3.9": "? Never tried",  # 2.30 is not 2.3
        "tensor=2.4": "? Never tried",  # only its pre-release was
        "tensor=2.4.0rc1": "✓ Works",
        "lib=3.0": "! Works only in part",  # another scenario fails on its tensor
        "tensor=2.5&lib=1.0": "? Never tried, and a part of it failed",
        "array=3": "✗ Could not be installed",
        "tensor=1.1": "? Not shown to work",  # on a stub
        "tensor=1.2": "? Not shown to work",  # forced
        "tensor=1.3": "? Not shown to work",  # missing
        "tensor=1.4": "! Failed in some runs, and not shown to work",
        "tensor=1.4&lib=0.1": "✗ Broken in every run (probe)",
        "tensor=1.4&cuda=none": "? Never tried",  # the probe ran on the CPU, and stood in for a GPU
        "tensor=2.3&cuda=12.1": "? Not shown to work",  # skipped
        "tensor=2.3&lib=2&stranger=1": "? Never tried",
        "tensor=nonsense": "? Never tried",
    }
    answers = {}
    for picks in expected:
        answers[picks] = ask(page, picks)
        assert bool(page.all(".install")) == (answers[picks][0] in "✓◐"), picks
    assert answers == expected


def test_a_stale_pass_is_no_pass(page, view):
    view("report", "-o", "index.html", "--since", "2026-02-01")
    page.open(page.address)
    assert ask(page, "tensor=2.3&lib=2") == "? Not shown to work"
    assert not page.all("#selector .pass, #selector .depends, .install")


def test_a_pick_marks_what_goes_with_it_and_lives_in_the_address(page):
    click(page, "array", "2.0")
    click(page, "tensor", "2.3")
    assert symbols(page, "lib") == {"3.0": "?", "2.0": "✓", "1.0": "✗", "0.1": "?"}
    assert symbols(page, "cuda") == {"unstated": "?", "12.1": "?", "11.8": "?", "none": "◐"}
    click(page, "tensor", "2.3.1", group="release")
    assert page.browser.current_url.endswith("#array=2.0&tensor=2.3.1")
    page.open(page.browser.current_url)
    assert [box.get_attribute("value") for box in page.all(".name input")] == ["", "2.3.1", "", "2.0", ""]
    page.one("#clear").click()
    assert page.browser.current_url == page.address


def test_what_is_broken_has_its_cause_its_cure_and_the_nearest_that_passed(page):
    ask(page, "lib=1.0&array=2.0")
    assert all(text in page.one(".problems").text for text in ("Built for array 1", ABI, "Keep array below 2."))
    assert [button.text for button in page.all(".nearest button")] == ["lib 2.0.0", "array 1.26.4"]
    page.one(".problems a").click()
    assert page.focused.get_attribute("id") == "known-abi" and "Its layout changed." in page.focused.text
    page.click(".nearest button")
    assert verdict(page) == "✓ Works" and page.browser.current_url.endswith("#lib=2.0.0&array=2.0")


def test_a_pass_does_not_hide_another_scenarios_failure(page, view, tmp_path):
    ask(page, "lib=3.0")
    assert "OSError: no exporter" in page.one(".problems").text

    # The pass had a cure that the visitor may lack.
    failed = record("fail", "alone", python="3.11", lib="1.0")
    cured = record("pass", "both", python="3.11", lib="1.0", tensor="2.0", also={"dep": "1.0"})
    shutil.rmtree(tmp_path / "results")
    project(tmp_path, [failed, cured], known={"needs-dep": {"match": "boom", "where": {"dep": "none"}}})
    view("report", "-o", "index.html")
    page.open(f"{page.address}#lib=1.0&tensor=2.0")
    assert verdict(page).startswith("◐") and symbols(page, "tensor") == {"2.0.0": "◐"}
    assert "needs-dep" in page.one(".problems").text and "dep==1.0" in page.one(".install code").text


def test_what_was_never_tried_shows_what_was_tried_near_it(page):
    ask(page, "tensor=2.3.0&lib=1.0")
    assert "Built for array 1" in page.one(".problems").text
    ask(page, "array=2.1&lib=1.0")
    assert "Broken nearby" in page.one("#answer").text and "array 2.0.0" in page.one(".problems").text
    ask(page, "tensor=2.5&lib=1.0")
    assert "OSError: no exporter" in page.one("#answer").text and "without lib" in page.one("#answer").text
    ask(page, "tensor=2.3")
    assert "No cell of: export." in page.one("#answer").text


def test_the_line_pins_all_that_passed_and_can_be_copied(page):
    ask(page, "tensor=2.3")
    page.one(".install .copy").click()
    page.wait(lambda: page.one("#announcer").get_attribute("textContent") == "Copied")
    page.one("#traceback").send_keys(Keys.CONTROL, "v")
    assert page.one("#traceback").get_attribute("value") == f"{LINE} dep==0.5"
    page.click("[name=pin]")
    assert page.one(".install code").text == LINE and "never run" in page.one(".install").text


def test_the_line_is_for_the_scenario_that_is_asked_for(page):
    ask(page, "tensor=2.2")
    page.choose("for", "export")
    page.open(page.browser.current_url)
    assert page.one(".install code").text == "pip install tensor==2.2.2 array==1.26.4"


def test_the_keyboard_is_enough(page):
    page.one('input[name="tensor"]').send_keys("2.3.1")
    page.press(Keys.TAB, Keys.TAB, Keys.TAB, Keys.TAB, Keys.RIGHT, Keys.RIGHT, Keys.RIGHT)
    assert page.focused.accessible_name == "1.0: no run passed"
    assert verdict(page) == "✗ Broken in every run"


def test_on_a_phone_the_verdict_is_in_view(page):
    page.emulate("setDeviceMetricsOverride", width=320, height=560, deviceScaleFactor=2, mobile=True)
    ask(page, "tensor=2.3")
    page.one(".install code")
    box = page.one("#verdict").rect
    assert box["y"] + box["height"] <= 560 and page.one("html").get_property("scrollWidth") == 320


def test_without_scripts_a_table_gives_the_answer(page):
    page.emulate("setScriptExecutionDisabled", value=True)
    page.open(page.address)
    assert not page.one("#selector").is_displayed() and "pip install" in page.one("#works").text
    [row] = (row.text for row in page.all("#table tr") if row.text.startswith("2.3.1"))
    assert "✓ works lib 2.0.0" in row and "! broken lib 1.0.0" in row


def test_a_projects_own_suite_offers_its_dependencies_and_not_its_test_tools(page, view, tmp_path):
    shutil.rmtree(tmp_path / "results")
    project(tmp_path, [own("3.9", also={"dep": "2.0"}), own("3.12"), own("3.9", "fail", lib="1.0")])
    view("report", "-o", "index.html")
    page.open(page.address)
    assert ask(page, "dep=2.0") == "✓ Works"
    assert [name.text for name in page.all(".choice .name b")] == ["Python", "lib", "dep"]
    assert page.one(".install code").text == "pip install mine==1.0 lib==3.0 dep==2.0"


def test_a_card_gives_the_versions_that_its_entry_blames_before_those_that_the_cells_suggest(page):
    assert "array>=2 and lib<2" in page.one("#known-abi").text and "Fails when" not in page.one("#known-abi").text
    page.click("#known-abi summary")
    assert "Fails when" in page.one("#known-abi").text


def test_a_link_may_name_a_conda_package_without_its_prefix(page, view, tmp_path):
    shutil.rmtree(tmp_path / "results")
    project(tmp_path, [record(axes={"lib": "1.0", "conda/ffmpeg": "7.1"}, fields={"conda": {"ffmpeg": "7.1"}})])
    view("report", "-o", "index.html")
    page.open(f"{page.address}#ffmpeg=7")
    assert verdict(page) == "✓ Works"
    page.one("#clear").click()
    assert page.browser.current_url == page.address


def test_a_link_stays_text(page):
    page.one('input[name="lib"]').send_keys(HOSTILE[0])
    page.open(page.browser.current_url)
    assert HOSTILE[0] in page.one("#verdict").text and not page.all("img")
