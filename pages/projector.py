"""For the back of the room: how to join, the photos as they arrive, and α as it learns."""

import io
import os
from collections import Counter

import segno
import streamlit as st

from core.io.escaping import escape_markdown
from core.server.access import CODE_VARIABLE, URL_VARIABLE, is_shared
from core.server.class_set import Room, list_room_photos, read_room
from core.training.events import select_series
from pages.widgets import charts
from pages.widgets.job_charts import split_by_branch
from pages.widgets.room_host import POLL_SECONDS, find_room_job, show_room_photo
from pages.widgets.visitor import get_visitor

SHOWN_PHOTOS, FONT_SIZE = 6, 26


@st.fragment(run_every=POLL_SECONDS)
def show_invitation() -> None:
    if not is_shared():
        st.info("For phones to join, start LeafLens with `leaflens app --share`.")
        return
    url, code, file = os.environ[URL_VARIABLE], os.environ[CODE_VARIABLE], io.BytesIO()
    page = "room" if read_room().is_open else ""
    segno.make(f"{url}/{page}?code={code}", micro=False).save(file, "png", scale=16, border=3)
    st.image(file.getvalue(), alt="The QR code to join", width="stretch", output_format="PNG")
    st.header(escape_markdown(url.removeprefix("http://")), anchor=False, text_alignment="center")
    st.title(code, anchor=False, text_alignment="center")


@st.fragment(run_every=POLL_SECONDS)
def show_activity() -> None:
    if not (room := read_room()).classes:
        st.header("Scan the code to join. No class set is open yet.", anchor=False)
        return
    photos = list_room_photos()
    counts = Counter(photo.class_name for photo in photos)
    totals = (f"{escape_markdown(name)}: {counts[name]}" for name in room.classes)
    st.title(" · ".join(totals), anchor=False)
    with st.container(horizontal=True, gap="xsmall"):
        for photo in photos[:SHOWN_PHOTOS]:
            show_room_photo(photo, 120)
    show_alpha(room)


def show_alpha(room: Room) -> None:
    if not (job := find_room_job(room)):
        return
    state = job.read_state()
    metrics = state.summary.metrics if state.summary else None
    outcome = f": {metrics.correct_count} of {metrics.photo_count} right" if metrics else ""
    st.header(f"α by branch. Training is {state.status}{outcome}", anchor=False)
    if series := split_by_branch(select_series(job.read_events(), "step"), "step", "alpha"):
        charts.show_lines(
            series, "alpha", "Step", font_size=FONT_SIZE, tickformat=".2f", rangemode="tozero"
        )


if not get_visitor().is_host:
    st.info("The projector view is the host's.")
    st.stop()
left, right = st.columns([1, 2], gap="large")
with left:
    show_invitation()
with right:
    show_activity()
