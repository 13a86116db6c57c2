"""Every feature through the page, in Chromium, from the click to what the visitor sees."""

import re
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from playwright.sync_api import Page

from tests.support.browser import (
    count_alpha_points,
    launch_chromium,
    navigate_to,
    new_page,
    run_app,
    select_option,
    upload,
    wait_until_idle,
)

from .measuring import format_duration, print_heading, print_row, sample_photos, write_enlarged


def until(page: Page, act: Callable[[], object], *texts: str) -> list[float]:
    """Seconds from an act until each text in turn is on the page."""
    start, times = perf_counter(), []
    act()
    for text in texts:
        page.wait_for_function(
            "text => document.body?.textContent.includes(text)", arg=text, polling=20
        )
        times.append(perf_counter() - start)
    return times


def slider(page: Page, name: str) -> float:
    """Seconds from a key press until the last new picture has loaded."""
    page.evaluate("""() => {
        document.addEventListener("keydown", key => { window.pressed = key.timeStamp }, true);
        const loaded = () => { window.took = performance.now() - window.pressed };
        document.addEventListener("load", loaded, true);
    }""")
    times = []
    for _ in range(7):
        page.get_by_role("slider", name=name).focus()
        wait_until_idle(page)
        page.wait_for_timeout(300)
        page.evaluate("window.took = null")
        page.keyboard.press("ArrowLeft")
        page.wait_for_timeout(1000)
        times.append(page.evaluate("window.took") / 1000)
    return median(times)


def diagnose(page: Page, title: str, paths: list[Path]) -> None:
    times = []
    for path in paths:
        if page.get_by_text("Adjust the severity").count():
            wait_until_idle(page)
            page.get_by_role("button", name=re.compile("Remove$")).click()
        page.get_by_text("How to take the photo").wait_for()
        wait_until_idle(page)
        times += until(page, lambda path=path: upload(page, path), "Adjust the severity")
    print_row(f"Upload to verdict, {title}", format_duration(median(times)))


def explore(page: Page) -> None:
    wait_until_idle(page)
    navigate_to(page, "Views")
    print_row("A HOG control", format_duration(slider(page, "Orientations")))
    page.get_by_role("tab", name="CDC").click()
    print_row("CDC's θ", format_duration(slider(page, "θ")))
    (seconds,) = until(page, lambda: navigate_to(page, "Explain"), "most evidence")
    print_row("Opening Explain to LayerCAM", format_duration(seconds))
    times = until(page, page.get_by_role("button", name="Run LIME").click, "Refining", "R² =")
    for title, time in zip(("its first overlay", "its last"), times, strict=True):
        print_row(f"Asking for LIME to {title}", format_duration(time))
    check = page.get_by_text("Check the maps against random orders").click
    print_row(
        "Deletion and insertion curves", format_duration(*until(page, check, "The mean area"))
    )


def survey(page: Page, paths: list[Path]) -> None:
    navigate_to(page, "Survey")
    page.get_by_label("Name of the survey").fill("benchmark")
    page.get_by_role("button", name="Create").click()
    page.get_by_text("Walk the plot").wait_for()
    wait_until_idle(page)
    upload(page, *paths)
    start = page.get_by_role("button", name=f"Add these photos ({len(paths)})")
    start.wait_for()
    print_row(
        f"A survey of {len(paths)} photos",
        format_duration(*until(page, start.click, "All visits")),
    )


def train(page: Page) -> None:
    navigate_to(page, "Train")
    page.get_by_text("Data folder").click()
    select_option(page, "A set in the data folder", "blackgram")
    button = page.get_by_role("button", name=re.compile("Train$")).last
    page.get_by_text(re.compile("^About .*, on ")).wait_for()
    page.wait_for_timeout(15_000)  # The user looks over the photos, while a worker gets ready.
    start = perf_counter()
    button.click()
    while count_alpha_points(page) < 2:
        page.wait_for_timeout(200)
    print_row(
        "Train to the first learned point on the α chart", format_duration(perf_counter() - start)
    )
    page.get_by_text("Confusion matrix").wait_for(timeout=600_000)
    print_row("Train to results, black gram", format_duration(perf_counter() - start))


def main() -> None:
    print_heading("Through the page", "Time")
    with TemporaryDirectory() as temporary_directory, launch_chromium() as browser:
        small = sample_photos("plantdoc/test", 5)
        large = write_enlarged(small, Path(temporary_directory, "large"), (4032, 3024))
        page, start = new_page(browser), perf_counter()
        with run_app(LEAFLENS_HOME=temporary_directory) as app:
            until(page, lambda: page.goto(app.url, wait_until="commit"), "Photograph a leaf")
            print_row("Launch to the first page", format_duration(perf_counter() - start))
            page.wait_for_timeout(12_000)  # The app warms up.
            diagnose(page, "320 px", small)
            diagnose(page, "12 MP", large)
            explore(page)
            survey(page, sample_photos("plantdoc/test", 200))
            train(page)


if __name__ == "__main__":
    main()
