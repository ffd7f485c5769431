"""Headless Chromium, with name resolution disabled for every host but localhost."""

import os
import shutil

from selenium import webdriver


def start_chromium() -> webdriver.Chrome:
    """Start the `chromium` and `chromedriver` that are on PATH."""
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    options.add_argument("--headless")
    options.add_argument("--disable-dev-shm-usage")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost")
    if os.geteuid() == 0:  # Chromium's sandbox does not support root.
        options.add_argument("--no-sandbox")
    # Without a driver path, Selenium would download a driver.
    service = webdriver.ChromeService(shutil.which("chromedriver") or "chromedriver")
    return webdriver.Chrome(options, service)
