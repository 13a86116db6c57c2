"""A survey of 20,000 photos on the page and the command line, and kills while photos are added."""

import os
import random
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from tempfile import TemporaryDirectory

import psutil

from core.io.photos import encode_image, read_photo
from core.surveys.adding import COPY_SIZE, store_photo
from core.surveys.database import open_survey, set_keeps_positions
from core.surveys.photos import read_copy, read_photos
from tests.support.browser import (
    LEAFLENS,
    launch_chromium,
    navigate_to,
    new_page,
    run_app,
    select_option,
    wait_until_idle,
)
from tests.support.surveys import KINDS, create_new_photo

from .measuring import (
    format_duration,
    print_heading,
    print_row,
    run_measured,
    sample_photos,
    time_call,
)
from .pages import until

PHOTO_COUNT = 20_000
KILL_COUNT = 20


def measure_size() -> None:
    """The records are made up, and stored as real ones are, each with a working copy."""
    survey, rng, memory = open_survey("large", create=True), random.Random(0), []
    set_keeps_positions(survey, True)
    image = read_photo(sample_photos("beans/test", 1)[0]).image.resize((COPY_SIZE, 768))
    jpeg = encode_image(image, quality=82)
    for index in range(PHOTO_COUNT):
        position = (0.3 + rng.random() / 500, 32.5 + rng.random() / 500)
        placement = f"Plot {index % 10}", index // 1000 * 7, rng.uniform(1, 30), position
        new = create_new_photo(rng.choice(list(KINDS)), f"{index}.jpg", *placement)
        store_photo(survey, replace(new, jpeg=jpeg))
        if index + 1 in (1000, PHOTO_COUNT):
            memory.append(f"{psutil.Process().memory_info().rss / 1e6:.0f} MB")
    print_heading(f"{PHOTO_COUNT:,} photos in 200 visits", "Measured")
    print_row("Memory after storing 1,000 and all", ", ".join(memory))
    commands = {
        "`survey show`": ["show", "large"],
        "`survey export`": ["export", "large", "--out", "-"],
    }
    for title, arguments in commands.items():
        print_row(title, format_duration(run_measured([*LEAFLENS, "survey", *arguments])[0]))
    with launch_chromium() as browser, run_app() as app:
        (page := new_page(browser)).goto(app.url)
        page.wait_for_timeout(25_000)  # The app warms up.
        steps = {
            "Opening it, with the charts and the map": (
                lambda: navigate_to(page, "Survey"),
                "All visits",
            ),
            "The gallery": (page.get_by_role("radio", name="Photos").click, "Details"),
            "Filtering it": (
                lambda: select_option(page, "Plot and visit", "Plot 3, 2026-05-08"),
                "Plot 3 · 2026-05-08",
            ),
        }
        for title, (act, text) in steps.items():
            seconds = until(page, act, text)[0] + time_call(wait_until_idle, page)
            print_row(title, format_duration(seconds))


def measure_kills() -> None:
    paths, rng, reported = sample_photos("plantvillage/test", 160), random.Random(0), Counter()
    command, kill_count = [*LEAFLENS, "survey", "add", "killed", *map(str, paths)], 0
    while True:
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        for line in process.stdout:
            if line.startswith("added"):
                reported[line.removeprefix("added").strip().partition("  ")[0]] += 1
                if kill_count < KILL_COUNT and process.poll() is None:
                    time.sleep(rng.uniform(0, 0.6))
                    process.kill()
                    process.wait()
                    kill_count += 1
        if process.wait() == 0:
            break
    survey = open_survey("killed")
    stored = Counter(p.result.file for p in read_photos(survey) if read_copy(survey, p.id))
    print_heading(f"{kill_count} kills while adding {len(paths)} photos", "Measured")
    print_row("Stored", stored.total())
    print_row("Reported as added, and lost", len(reported.keys() - stored.keys()))
    print_row("Reported or stored twice", sum(n > 1 for n in (reported | stored).values()))


def main(*names: str) -> None:
    with TemporaryDirectory() as directory:
        os.environ["LEAFLENS_HOME"] = directory
        for part in (measure_size, measure_kills):
            if part.__name__.removeprefix("measure_") in names or not names:
                part()


if __name__ == "__main__":
    main(*sys.argv[1:])
