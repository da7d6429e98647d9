"""Running the program, and opening its pages in headless Chromium."""

import os
import subprocess
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("OPCONFORM_BUILD", ROOT / "build"))


def opconform(folder: Path, *arguments: object) -> int:
    command = [BUILD / "bin/opconform", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, check=False).returncode


def start_browser() -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    # The sandbox does not start as root, which CI is.
    for argument in ("--headless=new", "--no-sandbox", "--disable-dev-shm-usage"):
        options.add_argument(argument)
    options.add_argument("--window-size=1280,1000")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    browser = webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)
    browser.execute_cdp_cmd("Network.enable", {})
    offline = {"offline": True, "latency": 0, "downloadThroughput": 0, "uploadThroughput": 0}
    browser.execute_cdp_cmd("Network.emulateNetworkConditions", offline)
    return browser


def use_scheme(browser: webdriver.Chrome, scheme: str) -> None:
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
