"""Visitors add photos, diagnose and explain on a shared app on loopback, beside a job (Linux).

Thirty browsers would take the cores that are being measured, so the visitors speak Streamlit's
own protocol: `python -m benchmarks.workshop [seconds]`.
"""

import os
import random
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from unittest.mock import patch

import psutil
import requests
from streamlit.proto.Alert_pb2 import Alert
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.Element_pb2 import Element
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import ClientConnection, connect

from core import diagnose
from core.diagnosis.presentation import format_headline
from core.io.escaping import escape_markdown
from core.jobs.scheduler import cancel_job, list_queue, submit_job
from core.jobs.tasks import TrainTask
from core.server.class_set import add_classes
from core.system.paths import get_data_directory
from core.training.settings import Settings
from tests.support.browser import App, run_app

from .measuring import format_duration, measure_memory, print_heading, print_row, sample_photos

VISITORS = 30
PAUSE_SECONDS = (15, 45)
"""Between one visitor's photos."""
ADDING = 0.5
"""The chance that a visitor also adds a photo to the class set."""
EXPLAINING = 0.3
"""The chance that a visitor asks why after a diagnosis."""
CLASSES = ("healthy", "rust")
MEMORIES = {"pss": "shared libraries counted once", "rss": "counted in each process"}


@dataclass
class Tally:
    diagnoses: list[float] = field(default_factory=list)
    explanations: list[float] = field(default_factory=list)
    additions: list[float] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    strays: int = 0


class Tab:
    """As much of a browser tab as it takes to open pages and upload."""

    def __init__(self, url: str, web: requests.Session, socket: ClientConnection) -> None:
        self.url, self.web, self.socket, self.session = url, web, socket, ""

    def receive(self) -> ForwardMsg:
        message = ForwardMsg.FromString(self.socket.recv(600))
        self.session = message.new_session.initialize.session_id or self.session
        return message

    def open(
        self, page: str, request: BackMsg | None = None, until: float = float("inf")
    ) -> list[Element]:
        request = request or BackMsg()
        request.rerun_script.page_name = page
        self.socket.send(request.SerializeToString())
        elements = []
        while (
            not (message := self.receive()).HasField("script_finished") and time.monotonic() < until
        ):
            elements.append(message.delta.new_element)
        return elements

    def select_pill(self, page: str, option: str) -> None:
        pills = next(e.button_group.id for e in self.open(page) if e.HasField("button_group"))
        request = BackMsg()
        state = request.rerun_script.widget_states.widgets.add(id=pills)
        state.string_array_value.data.append(option)
        self.open(page, request)

    def upload(self, name: str, content: bytes, page: str = "") -> tuple[float, list[Element]]:
        uploader = next(e.file_uploader.id for e in self.open(page) if e.HasField("file_uploader"))
        start, ask = time.perf_counter(), BackMsg()
        ask.file_urls_request.request_id, ask.file_urls_request.session_id = name, self.session
        ask.file_urls_request.file_names.append(name)
        self.socket.send(ask.SerializeToString())
        while not (urls := self.receive().file_urls_response.file_urls):
            pass
        token = {"X-Xsrftoken": self.web.cookies["_streamlit_xsrf"]}
        self.web.put(
            self.url + urls[0].upload_url, files={"file": (name, content)}, headers=token
        ).raise_for_status()
        request = BackMsg()
        state = request.rerun_script.widget_states.widgets.add(id=uploader)
        state.file_uploader_state_value.uploaded_file_info.add(
            name=name, size=len(content), file_id=urls[0].file_id, file_urls=urls[0]
        )
        elements = self.open(page, request)
        return time.perf_counter() - start, elements


def visit(number: int, app: App, expected: dict[Path, str], end: float, tally: Tally) -> None:
    def check(elements: list[Element], requested: str) -> None:
        shown = "".join(f"{e.heading.body} {e.markdown.body}" for e in elements)
        tally.errors += [
            str(e) for e in elements if e.HasField("exception") or e.alert.format == Alert.ERROR
        ]
        tally.strays += (
            set(re.findall(r"visitor(\d+)x", shown)) != {str(number)} or requested not in shown
        )

    rng, web = random.Random(number), requests.Session()
    web.trust_env = False
    for path in (f"/?code={app.codes()[0]}", "/_stcore/health"):
        web.get(app.url + path).raise_for_status()
    cookies = {"Cookie": "; ".join(f"{name}={value}" for name, value in web.cookies.items())}
    address = f"ws{app.url[4:]}/_stcore/stream"
    with connect(
        address, additional_headers=cookies, proxy=None, max_size=None, ping_interval=None
    ) as socket:
        tab = Tab(app.url, web, socket)
        time.sleep(rng.uniform(0, PAUSE_SECONDS[0]))
        tab.select_pill("room", CLASSES[number % 2])
        own, added_count = sample_photos("beans/train", 600)[number::VISITORS], 0
        while time.monotonic() + (pause := rng.uniform(*PAUSE_SECONDS)) < end:
            time.sleep(pause)
            if rng.random() < ADDING:
                seconds, elements = tab.upload("leaf.jpg", own[added_count].read_bytes(), "room")
                tally.additions.append(seconds)
                added_count += 1
                tally.strays += f"Your photos ({added_count})" not in [
                    e.heading.body for e in elements
                ]
            path = rng.choice(list(expected))
            seconds, elements = tab.upload(f"visitor{number}x.jpg", path.read_bytes())
            tally.diagnoses.append(seconds)
            check(elements, escape_markdown(expected[path]))
            if rng.random() < EXPLAINING:
                start, elements = time.monotonic(), tab.open("explain", until=end)
                if time.monotonic() < end:
                    tally.explanations.append(time.monotonic() - start)
                    check(elements, "Which branch decided?")


def main(seconds: int = 300) -> None:
    expected = {
        path: format_headline(diagnose(path))
        for path in sample_photos("plantdoc/test", 15) + sample_photos("beans/test", 15)
    }
    tally, memory, trained = Tally(), [], []
    with (
        TemporaryDirectory() as temporary_directory,
        patch.dict(os.environ, LEAFLENS_HOME=temporary_directory),
    ):
        add_classes(CLASSES)
        with run_app(share=True) as app, ThreadPoolExecutor(VISITORS) as room:
            time.sleep(30)  # The host starts the app before the room joins.
            end = time.monotonic() + seconds
            visits = [
                room.submit(visit, number, app, expected, end, tally) for number in range(VISITORS)
            ]
            while time.monotonic() < end:
                if not list_queue("compute"):
                    trained.append(
                        submit_job(
                            "blackgram",
                            TrainTask(str(get_data_directory() / "blackgram"), Settings()),
                        )
                    )
                children = psutil.Process().children()
                memory.append([measure_memory(*children, kind=kind) for kind in MEMORIES])
                time.sleep(1)
            cancel_job(trained[-1])
            tally.errors += [repr(error) for future in visits if (error := future.exception())]
            tally.errors += re.findall("Traceback.*", app.log.read_text("utf-8"))
            states = [job.read_state() for job in trained]
    tally.errors += [state.cause for state in states if state.status == "failed"]
    print_heading(f"{VISITORS} visitors for {seconds} s, while jobs train", "Measured")
    print_row("Errors", len(tally.errors))
    print_row("Results that were wrong, or another visitor's", tally.strays)
    print_row(
        f"{len(tally.diagnoses)} diagnoses: median, 95th percentile",
        f"{format_duration(median(tally.diagnoses))}, "
        f"{format_duration(quantiles(tally.diagnoses, n=20)[-1])}",
    )
    print_row(
        f"{len(tally.explanations)} first maps: median, queue included",
        format_duration(median(tally.explanations or [0])),
    )
    added = format_duration(median(tally.additions or [0]))
    print_row(f"{len(tally.additions)} photos added to the class set: median", added)
    print_row("Jobs finished", sum(state.status == "done" for state in states))
    fifth = len(memory) // 5
    for title, values in zip(MEMORIES.values(), zip(*memory, strict=True), strict=True):
        print_row(
            f"Peak memory of app and job by fifth of the run, {title}",
            ", ".join(f"{max(values[n * fifth :][:fifth]):.2f}" for n in range(5)) + " GB",
        )
    print(*tally.errors[:5], sep="\n", file=sys.stderr)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
