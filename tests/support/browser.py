"""Starting the app and driving it in Chromium, for the benchmarks and the browser tests."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import Browser, Page, expect, sync_playwright

LEAFLENS = [sys.executable, "-P", "-m", "leaflens.core.cli"]
VERDICT = re.compile("Diagnosed|Uncertain|Unsupported")
TIMEOUT_MS = 120_000


@dataclass(frozen=True)
class App:
    url: str
    process: subprocess.Popen[bytes]
    log: Path

    def codes(self) -> tuple[str, str]:
        """A shared app's access code, and the host's own."""
        printed = self.log.read_text("utf-8")
        return re.findall(r"Access code: +(\w+)", printed)[0], re.findall(r"code=(\w+)", printed)[0]


@contextmanager
def run_app(
    share: bool = False, command: list[str] = LEAFLENS, **environment: str
) -> Iterator[App]:
    """`leaflens app` on a free loopback port, started from an empty folder."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = [
        "app",
        "--port",
        str(port),
        *(["--share", "--address", "127.0.0.1"] if share else []),
    ]
    with tempfile.TemporaryDirectory() as directory, Path(directory, "log").open("wb") as log:
        process = subprocess.Popen(
            [*command, *arguments],
            cwd=directory,
            env=os.environ | environment,
            stdout=log,
            stderr=log,
        )
        try:
            app = App(f"http://127.0.0.1:{port}", process, Path(log.name))
            _wait_until_up(app)
            yield app
        finally:
            process.kill()
            process.wait()


def _wait_until_up(app: App) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(1200):
        with suppress(OSError), direct.open(f"{app.url}/_stcore/health"):
            return
        if app.process.poll() is not None:
            break
        time.sleep(0.05)
    raise RuntimeError(f"The app did not start:\n{app.log.read_text('utf-8')}")


@contextmanager
def launch_chromium() -> Iterator[Browser]:
    names = ("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=next(filter(None, map(shutil.which, names)), None)
        )


def new_page(
    browser: Browser,
    width: int = 1366,
    height: int = 900,
    dark: bool = False,
    locale: str = "en-GB",
) -> Page:
    """A tab with cookies of its own."""
    page = browser.new_page(
        viewport={"width": width, "height": height},
        color_scheme="dark" if dark else "light",
        locale=locale,
    )
    page.set_default_timeout(TIMEOUT_MS)
    return page


def upload(page: Page, *paths: Path, uploader: int = 0) -> None:
    page.locator("input[type=file]").nth(uploader).set_input_files(paths)


def navigate_to(page: Page, title: str) -> None:
    """Follow the navigation, which keeps the visit."""
    if title not in ("Diagnose", "Survey", "Guide"):
        page.locator(".st-key-menu").get_by_role("button").first.click()
    page.get_by_role("link", name=title).first.click()


def select_option(page: Page, label: str, option: str) -> None:
    page.get_by_role("combobox", name=label).first.click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type(option)
    page.get_by_role("option", name=option, exact=True).click()


def wait_until_idle(page: Page) -> None:
    """Wait until no script runs. First wait for an element that shows the run has begun."""
    page.locator("[data-test-script-state=notRunning]").wait_for()


def count_alpha_points(page: Page) -> int:
    """How many points the α chart has; 0 while there is none."""
    return page.evaluate(
        "document.querySelector('.st-key-alpha .js-plotly-plot')?.calcdata?.[0]?.length ?? 0"
    )
