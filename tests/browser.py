"""Drives the report in the Chromium that is on PATH, or with SSLSDATA_BROWSER=firefox in Firefox.

Nothing is downloaded, and no host name resolves.
"""

import json
import os
import shutil
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"),
    "--window-size=1360,1000",
)


_FIREFOX_OFF = (
    *("toolkit.telemetry.enabled", "toolkit.telemetry.unified", "datareporting.healthreport.uploadEnabled"),
    *("datareporting.policy.dataSubmissionEnabled", "datareporting.usage.uploadEnabled", "app.normandy.enabled"),
    *("app.update.auto", "extensions.update.enabled", "extensions.blocklist.enabled", "browser.search.update"),
    *("extensions.systemAddon.update.enabled", "extensions.getAddons.cache.enabled", "media.gmp-manager.updateEnabled"),
    *(
        "network.captive-portal-service.enabled",
        "network.connectivity-service.enabled",
        "browser.region.update.enabled",
    ),
    *("browser.safebrowsing.malware.enabled", "browser.safebrowsing.phishing.enabled", "dom.push.connection.enabled"),
    *("browser.safebrowsing.downloads.enabled", "browser.newtabpage.enabled"),
    *("browser.download.alwaysOpenPanel", "browser.download.always_ask_before_handling_new_types"),
)
_FIREFOX_VALUES = {"network.dns.disabled": True, "network.trr.mode": 5, "browser.region.network.url": ""}
BROWSER = os.environ.get("SSLSDATA_BROWSER", "chromium")
PROGRAMS = {"chromium": ("chromium", "chromedriver"), "firefox": ("firefox-esr", "geckodriver")}[BROWSER]


def has_browser():
    return all(map(shutil.which, PROGRAMS))


def open_browser(folder):
    return {"chromium": chromium, "firefox": firefox}[BROWSER](folder)


@contextmanager
def firefox(folder):
    options, downloads = webdriver.FirefoxOptions(), folder / "downloads"
    options.binary_location = str(Path(shutil.which("firefox-esr")).resolve())
    for flag in ("--headless", "--width=1360", "--height=1000"):
        options.add_argument(flag)
    saving = {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
    for name, value in (dict.fromkeys(_FIREFOX_OFF, False) | _FIREFOX_VALUES | saving).items():
        options.set_preference(name, value)
    options.enable_bidi = True
    options.set_capability("unhandledPromptBehavior", {"beforeUnload": "accept"})
    downloads.mkdir()
    with webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver"))) as driver:
        yield Page(driver, downloads)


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

    def open(self, folder, part="overview", name="report.html"):
        self.driver.get("about:blank")
        self.driver.get(f"{(Path(folder) / name).as_uri()}#{part}")

    @contextmanager
    def sized(self, width, height):
        """Gives the page this size. A window cannot be as narrow as a phone, so Chromium is told to pretend."""
        if BROWSER == "chromium":
            metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
            self.driver.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})
            self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
            restore = partial(self.driver.execute_cdp_cmd, "Emulation.clearDeviceMetricsOverride", {})
        else:
            resize = partial(self.driver.browsing_context.set_viewport, self.driver.current_window_handle)
            resize({"width": width, "height": height})
            restore = partial(resize, {"width": 1360, "height": 900})
        try:
            self.wait_for(f"innerWidth === {width}")
            yield
        finally:
            restore()

    def value(self, expression):
        if BROWSER == "chromium":
            return self.driver.execute_script(f"return {expression}")
        # Firefox runs a driver's plain scripts apart from the page's own names.
        function = f"async () => JSON.stringify((await ({expression})) ?? null)"
        return json.loads(self.driver.script.execute(function)["value"])

    def find(self, selector):
        # Scrolling, resizing and unfolding redraw their part of the page only with the next frame.
        self.value("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        """Looks again if the element is redrawn between finding and reading it."""
        wait = WebDriverWait(self.driver, 60, 0.05, ignored_exceptions=[StaleElementReferenceException])
        return wait.until(lambda _: [self.find(selector).text], selector)[0]

    def wait_for(self, expression):
        WebDriverWait(self.driver, 60, 0.05).until(lambda _: self.value(expression), expression)

    def press(self, *keys, shift=False):
        chain = ActionChains(self.driver, duration=0)
        (chain.key_down(Keys.SHIFT).send_keys(*keys).key_up(Keys.SHIFT) if shift else chain.send_keys(*keys)).perform()

    def judge(self, *keys):
        """Presses each key once the pair on the desk has been seen."""
        for key in keys:
            self.wait_for("review.hasSeen")
            self.press(key)

    def chord(self, key, *, shift=False):
        chain, held = ActionChains(self.driver, duration=0), [Keys.CONTROL, *[Keys.SHIFT] * shift]
        for modifier in held:
            chain.key_down(modifier)
        chain.send_keys(key)
        for modifier in held:
            chain.key_up(modifier)
        chain.perform()

    def go(self, part):
        self.find(f'nav [href="#{part}"]').click()
        self.wait_for(f"!byId('{part}-page').hidden")

    def save(self):
        """Presses Ctrl+S, and gives the file."""
        earlier = set(self._downloads.glob("*.json"))
        self.chord("s")

        def saved(_):
            return [path for path in set(self._downloads.glob("*.json")) - earlier if path.stat().st_size]

        return WebDriverWait(self.driver, 60, 0.05).until(saved)[0]

    def errors(self):
        """Exceptions and breaches of the content policy since the last call. A missing file is neither."""
        entries = self.driver.get_log("browser") if BROWSER == "chromium" else []
        return [entry["message"] for entry in entries if entry["level"] == "SEVERE" and entry["source"] != "network"]
