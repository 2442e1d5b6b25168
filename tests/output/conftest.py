import shutil

import pytest
from selenium import webdriver

from tests.support.browser import Page


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("--headless=new", "--no-sandbox", "--disable-dev-shm-usage", "--disable-background-networking"):
        options.add_argument(flag)
    options.add_argument("--window-size=1280,900")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as chromium:
        yield chromium


@pytest.fixture
def tab(browser, tmp_path):
    """A tab for the index.html in tmp_path, which it has not opened yet."""
    opened = Page(browser)
    opened.address = (tmp_path / "index.html").as_uri()
    yield opened
    opened.emulate("setScriptExecutionDisabled", value=False)
    opened.emulate("clearDeviceMetricsOverride")
    opened.emulate("setEmulatedMedia", features=[])
    assert browser.get_log("browser") == []  # no script failed, and the page's policy blocked no request
