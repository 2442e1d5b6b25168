"""Drives the page in Chromium."""

from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, address):
        self.browser.get("about:blank")
        self.browser.get(address)

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def one(self, selector):
        return WebDriverWait(self.browser, 30, 0.02).until(lambda _: self.all(selector))[0]

    def click(self, selector):
        """Clicks something far away, which the driver would scroll to a place beneath the page's bar."""
        element = self.one(selector)
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()

    def wait(self, condition):
        WebDriverWait(self.browser, 30, 0.02).until(lambda _: condition())

    def choose(self, name, text):
        Select(self.one(f'select[name="{name}"]')).select_by_visible_text(text)

    def press(self, *keys):
        webdriver.ActionChains(self.browser, duration=0).send_keys(*keys).perform()

    def escape(self):
        """Chromium closes a dialog some time after the key."""
        self.press(Keys.ESCAPE)
        self.wait(lambda: not self.all("dialog[open]") and "cell=" not in self.browser.current_url)

    def emulate(self, command, **settings):
        self.browser.execute_cdp_cmd(f"Emulation.{command}", settings)

    @property
    def rows(self):
        script = "return [...arguments[0].rows].map(row => [...row.cells].map(cell => cell.innerText))"
        rows = self.browser.execute_script(script, self.one("#grid-demo table"))
        return [[" ".join(text.split()) for text in row] for row in rows]

    @property
    def focused(self):
        return self.browser.switch_to.active_element
