"""Drives the report in the Chromium that is on PATH. Nothing is downloaded, and no host name resolves."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"),
    "--window-size=1360,1000",
)


def has_chromium():
    return bool(shutil.which("chromium") and shutil.which("chromedriver"))


@contextmanager
def chromium(folder):
    """A `Page`, whose profile and downloads lie in `folder`."""
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in (*_FLAGS, f"--user-data-dir={folder / 'profile'}", *["--no-sandbox"] * is_root):
        options.add_argument(flag)
    downloads = folder / "downloads"
    options.add_experimental_option(
        "prefs",
        {"download.default_directory": str(downloads), "profile.default_content_setting_values.automatic_downloads": 1},
    )
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield Page(driver, downloads)


class Page:
    def __init__(self, driver, downloads):
        self.driver, self._downloads = driver, downloads

    def open(self, workspace, part="overview"):
        self.driver.get("about:blank")
        self.driver.get(f"{(Path(workspace) / 'report.html').as_uri()}#{part}")

    def value(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        return self.find(selector).text

    def wait_for(self, expression):
        WebDriverWait(self.driver, 60, 0.05).until(lambda _: self.value(expression), expression)

    def press(self, *keys, shift=False):
        chain = ActionChains(self.driver, duration=0)
        (chain.key_down(Keys.SHIFT).send_keys(*keys).key_up(Keys.SHIFT) if shift else chain.send_keys(*keys)).perform()

    def save(self):
        """Presses Ctrl+S, and gives the file."""
        earlier = set(self._downloads.glob("*.json"))
        ActionChains(self.driver, duration=0).key_down(Keys.CONTROL).send_keys("s").key_up(Keys.CONTROL).perform()

        def saved(_):
            return [path for path in set(self._downloads.glob("*.json")) - earlier if path.stat().st_size]

        return WebDriverWait(self.driver, 60, 0.05).until(saved)[0]

    def errors(self):
        """Exceptions and breaches of the content policy since the last call. A missing file is neither."""
        entries = self.driver.get_log("browser")
        return [entry["message"] for entry in entries if entry["level"] == "SEVERE" and entry["source"] != "network"]
