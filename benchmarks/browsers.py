"""Plain Selenium, for the benchmarks that drive a browser themselves."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from selenium import webdriver

from civicflow.scrapers.browser.chrome import SHELLS
from civicflow.scrapers.browser.reaper import end_chromes


@contextmanager
def plain_selenium(options: webdriver.ChromeOptions, driver: str | Path) -> Iterator[webdriver.Chrome]:
    """Start a browser, and end it afterwards. Selenium's own `quit` leaves the headless shell running."""
    if Path(options.binary_location).stem in SHELLS:
        options.set_capability("browserName", "chrome-headless-shell")
    folder = tempfile.mkdtemp()
    options.add_argument(f"--user-data-dir={Path(folder, 'profile')}")
    try:
        with webdriver.Chrome(options, webdriver.ChromeService(str(driver))) as browser:
            yield browser
    finally:
        end_chromes(folder)
