"""The host's side of the class set: its classes, the one training, and handing the model over."""

from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

import streamlit as st

from core.data.splits import MIN_CLASS_PHOTOS
from core.errors import LeafLensError
from core.io.decoding import UnreadablePhoto
from core.io.escaping import escape_markdown
from core.jobs.job import Job, list_jobs
from core.jobs.records import ACTIVE_STATUSES
from core.jobs.scheduler import prepare_training, submit_job
from core.jobs.tasks import TrainTask
from core.server import class_set
from core.server.class_set import Room, RoomPhoto
from core.training.settings import Settings

from .callbacks import toast_errors
from .lifecycle import format_error
from .photo_input import create_thumbnail
from .session import bind, get_session

POLL_SECONDS = 2


def show_controls(room: Room) -> None:
    form = get_session().workshop
    with st.expander("Classes", expanded=not room.classes):
        title = "More classes, one a line" if room.classes else "The classes, one a line"
        st.text_area(title, max_chars=600, placeholder="healthy\nrust", **bind(form, "new_classes"))
        st.button(
            "Add them" if room.classes else "Open the class set",
            on_click=toast_errors(_add_classes),
        )
        for name in room.classes:
            with st.popover(f"Remove {escape_markdown(name)}", key=f"remove-class-{name}"):
                remove = toast_errors(class_set.remove_class)
                st.button(
                    "Delete it and its photos", f"really-{name}", on_click=remove, args=(name,)
                )
    if room.classes or room.model:
        with st.container(horizontal=True, vertical_alignment="center"):
            _show_buttons(room)
    if job := find_room_job(room):
        is_active = job.read_state().status in ACTIVE_STATUSES
        st.fragment(_show_job, run_every=POLL_SECONDS if is_active else None)(job, is_active)


def find_room_job(room: Room) -> Job | None:
    return next((job for job in list_jobs() if job.id == room.job_id), None)


def show_room_photo(photo: RoomPhoto, width: int) -> None:
    with suppress(UnreadablePhoto):  # It was removed meanwhile.
        caption = escape_markdown(photo.class_name)
        st.image(create_thumbnail(photo.path), caption, width=width)


def _show_buttons(room: Room) -> None:
    if room.classes:
        prepare_training()
        st.button("Train for the room", type="primary", on_click=toast_errors(_train))
        toggle = partial(class_set.update_room, is_open=not room.is_open)
        st.button("Close the set" if room.is_open else "Reopen the set", on_click=toggle)
        if st.button("Projector", icon=":material/cast:"):
            st.switch_page("pages/projector.py")
        with st.popover("Delete the set"):
            st.button("Delete its classes and photos for good", on_click=class_set.delete_class_set)
    if room.model:
        st.button("Take the model back", on_click=class_set.hand_model_to_room, args=(None,))


def _show_job(job: Job, was_active: bool) -> None:
    state = job.read_state()
    if state.status in ACTIVE_STATUSES:
        st.info("Training. The projector shows α as it moves.")
    elif was_active:
        st.rerun()
    elif not (model := job.find_model()) or not state.summary:
        st.error(format_error(state.cause or "The last training left no model."))
    else:
        metrics = state.summary.metrics
        with st.container(horizontal=True, vertical_alignment="center"):
            st.write(
                f"**{escape_markdown(model.name)}** is right on {metrics.correct_count} of "
                f"{metrics.photo_count} photos that it did not learn from."
                + " It is too unreliable to give a diagnosis."
                * (not model.config.calibration.is_reliable)
            )
            if model != class_set.find_room_model() and st.button(
                "Hand it to the room", type="primary"
            ):
                class_set.hand_model_to_room(model)
                st.rerun()
            if st.button("See its mistakes"):
                get_session().job_id = job.id
                st.switch_page("pages/train.py")


def _add_classes() -> None:
    form = get_session().workshop
    class_set.add_classes([line[:100] for line in st.session_state["new_classes"].splitlines()])
    form.new_classes = ""


def _train() -> None:
    room, counts = (
        class_set.read_room(),
        Counter(x.class_name for x in class_set.list_room_photos()),
    )
    if short := [name for name in room.classes if counts[name] < MIN_CLASS_PHOTOS]:
        raise LeafLensError(
            f"Each class needs {MIN_CLASS_PHOTOS} photos. Too few in: {', '.join(short)}."
        )
    if (job := find_room_job(room)) and job.read_state().status in ACTIVE_STATUSES:
        raise LeafLensError("The room's training is already running.")
    task = TrainTask("photos", Settings())

    def copy_photos(directory: Path) -> None:
        from core.data.dataset import check_named_classes  # It is slow to import.

        class_set.copy_class_set(directory / task.data)
        check_named_classes(directory / task.data, room.classes)

    job = submit_job("room", task, None, copy_photos)
    class_set.update_room(job_id=job.id)
