"""Finding and starting one headless Chrome, which has no network of its own and ends with its owner."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver.chrome.remote_connection import ChromeRemoteConnection
from selenium.webdriver.common.proxy import Proxy
from selenium.webdriver.common.selenium_manager import SeleniumManager
from selenium.webdriver.remote.client_config import ClientConfig

from civicflow.errors import CivicflowError
from civicflow.processes import APART
from civicflow.scrapers.browser import reaper
from civicflow.scrapers.browser.devtools import DevTools
from civicflow.settings import Settings

SHELLS = ["chromium-headless-shell", "chrome-headless-shell"]
"""Chrome built without its windows and toolbars. It draws a page in half the processor time."""
PLACES = [
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Google\Chrome\Application\chrome.exe",
    os.path.expandvars(r"%LOCALAPPDATA%\Google\Chrome\Application\chrome.exe"),
]
HOW_TO_GET = (
    "Debian: apt install chromium chromium-driver. macOS and Windows: install Google Chrome. "
    "If it is in an unusual place, name it in CIVICFLOW_CHROME."
)


class Programs(NamedTuple):
    chrome: str
    driver: str


def find_chrome(places: Sequence[str] = (*SHELLS, *PLACES)) -> Programs:
    """Return the paths of Chrome and of its driver, or say how to get them."""
    named = Settings().chrome
    chrome = next(filter(None, map(shutil.which, [str(named.expanduser())] if named else places)), None)
    if not chrome:
        missing = f"CIVICFLOW_CHROME names {named}, which is no program" if named else "none was found"
        raise CivicflowError(f"This source needs Chrome or Chromium, and {missing}.\n{HOW_TO_GET}")
    folders = os.pathsep.join([str(Path(chrome).parent), *os.get_exec_path()])
    chrome = str(Path(chrome).absolute())
    # Selenium Manager goes online even if a driver is installed, so it is asked only when none is.
    driver = shutil.which("chromedriver", path=folders) or _managed_driver(chrome)
    return Programs(chrome, str(Path(driver).absolute()))


def _managed_driver(chrome: str) -> str:
    """Have Selenium Manager find this Chrome's driver in its cache, or download it from Google."""
    options = ["--browser", "chrome", "--browser-path", chrome, "--avoid-stats", "--avoid-browser-download"]
    with suppress(WebDriverException):
        if driver := SeleniumManager().binary_paths([*options, "--timeout", "60"])["driver_path"]:
            return str(driver)
    raise CivicflowError(
        f"This source needs chromedriver as well as {chrome}, and none could be downloaded.\n"
        "Check the network, or put a chromedriver of Chrome's version on the PATH."
    )


DRIVER_SECONDS = 120
UNUSED = [
    # These make a new process or frame for each page,
    *(
        "BackForwardCache",
        "RenderDocument",
        "ProactivelySwapBrowsingInstance",
        "SpareRendererForSitePerProcess",
    ),
    # these draw a toolbar that nobody sees,
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "PreloadTopChromeWebUI", "InitialWebUI"),
    # and these would call out.
    *("MediaRouter", "OptimizationHints", "Translate", "AutofillServerCommunication"),
]
FLAGS = [
    "--headless",
    "--window-size=1366,900",
    # No name or address resolves, so whatever is not handed to the crawl's fetcher goes nowhere.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-breakpad",
    "--disable-extensions",
    "--disable-gpu",
    "--blink-settings=imagesEnabled=false",
    f"--disable-features={','.join(UNUSED)}",
]
_closing = threading.Lock()


def available() -> bool:
    """Whether Chrome and its driver are installed, and start."""
    try:
        Chrome("civicflow").close()
    except CivicflowError:
        return False
    return True


class Chrome:
    """One running Chrome, with Selenium's driver and a DevTools connection to it."""

    def __init__(self, user_agent: str) -> None:
        binary, driver = find_chrome()
        folder = self._folder = Path(tempfile.mkdtemp(prefix="civicflow-chrome-"))
        # Set apart, the reaper outlives a signal to the whole process group.
        self._reaper = subprocess.Popen(
            [sys.executable, "-P", reaper.__file__, folder], stdin=subprocess.PIPE, **APART
        )
        # Selenium has its own name for one of Popen's keywords.
        apart = {name.replace("creationflags", "creation_flags"): value for name, value in APART.items()}
        self._service = webdriver.ChromeService(
            driver,
            service_args=[f"--log-path={folder / 'driver.log'}", "--log-level=OFF"],
            env=_environment(folder),
            popen_kw=apart | {"cwd": folder},
        )
        try:
            self._service.start()
            address = self._service.service_url
            direct = ClientConfig(address, proxy=Proxy({"proxyType": "DIRECT"}), timeout=DRIVER_SECONDS)
            options = _options(binary, folder / "profile", user_agent)
            connection = ChromeRemoteConnection(address, client_config=direct)
            self.driver = webdriver.Remote(connection, options=options)
            debugger = self.driver.capabilities["goog:chromeOptions"]["debuggerAddress"]
            self.devtools = DevTools(int(debugger.rpartition(":")[2]))
        except (WebDriverException, OSError) as error:
            self.close()
            cause = " ".join(str(getattr(error, "msg", error)).split())
            remedy = f"Check that it runs, and that {driver} is of its version."
            raise CivicflowError(f"{binary} did not start: {cause:.200}\n{remedy}") from None
        except BaseException:
            self.close()
            raise

    def close(self, *others: "Chrome") -> None:
        """End this browser, and any others in the same pass. Any thread may call this, at any time."""
        with _closing:
            running = [chrome for chrome in (self, *others) if chrome._reaper.returncode is None]
            if running:
                reaper.end_chromes(*(str(chrome._folder) for chrome in running))
            for chrome in running:
                chrome._reaper.kill()
                chrome._reaper.communicate()
                if process := getattr(chrome._service, "process", None):
                    process.kill()
                    process.wait()
                    chrome._service.stop()


def _options(binary: str, profile: Path, user_agent: str) -> webdriver.ChromeOptions:
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    if Path(binary).stem in SHELLS:
        options.set_capability("browserName", "chrome-headless-shell")
    options.page_load_strategy = "none"
    options.unhandled_prompt_behavior = "accept"
    blank_start = {"session.restore_on_startup": 4, "session.startup_urls": ["about:blank"]}
    options.add_experimental_option("prefs", blank_start)
    for flag in [*FLAGS, f"--user-data-dir={profile}", f"--user-agent={user_agent}"]:
        options.add_argument(flag)
    if not Settings().chrome_sandbox or (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument("--no-sandbox")  # Chrome does not start as root with it.
    return options


def _environment(folder: Path) -> dict[str, str]:
    """Return our environment without secrets, set so that Chrome writes only inside the folder."""
    secret = ("KEY", "TOKEN", "SECRET", "PASSWORD", "_URL")
    kept = {name: value for name, value in os.environ.items() if not any(word in name for word in secret)}
    # Chrome runs in the folder, whose whole path could be too long for the socket that it makes there.
    return kept | {"TMPDIR": ".", "XDG_CONFIG_HOME": str(folder)}
