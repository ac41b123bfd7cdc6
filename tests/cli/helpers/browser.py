"""Headless Chromium, for the tests of pages."""

import contextlib
import os
import shutil
import tempfile

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1240,900"
)


@contextlib.contextmanager
def chromium():
    """A Selenium driver. Starting one takes a second or two, so share it through a module's fixture."""
    program, driver_program = shutil.which("chromium"), shutil.which("chromedriver")
    assert program and driver_program, "install chromium and chromium-driver"
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        # Chromium's sandbox does not start as root.
        for flag in [*FLAGS.split(), f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]:
            options.add_argument(flag)
        driver = webdriver.Chrome(service=Service(driver_program), options=options)
        try:
            yield driver
        finally:
            driver.quit()


def errors(driver):
    """What the page has logged as errors since the last call."""
    return [entry["message"] for entry in driver.get_log("browser") if entry["level"] == "SEVERE"]


def open_page(driver, address):
    """Loads the page of hotfeed view, and waits until it has unpacked and drawn its data."""
    driver.get(address)
    driver.execute_async_script("""
        const check = () => document.body.classList.contains("ready") ? arguments[0]() : setTimeout(check, 5);
        check();""")
