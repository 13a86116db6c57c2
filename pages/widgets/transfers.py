"""Import, export and download jobs: starting them, and their progress and results."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import cast

import streamlit as st

from core.io.escaping import escape_markdown
from core.jobs.job import Job, list_jobs
from core.jobs.records import ACTIVE_STATUSES
from core.jobs.scheduler import delete_job, list_queue, submit_job
from core.jobs.tasks import EXPORT_FILE, DownloadTask, ExportTask, ImportTask, Task
from core.messages import translate

from .downloads import show_file_button
from .lifecycle import format_error
from .session import get_session
from .visitor import check_job_limit, get_visitor

POLL_SECONDS = 1


def submit_transfer(
    title: str, task: Task, write_inputs: Callable[[Path], object] = lambda directory: None
) -> None:
    check_job_limit()
    submit = partial(submit_job, title, task, get_visitor().workspace, write_inputs)
    get_session().debounce("transfer", task, submit)


def show_download_button(title: str, data_set: str) -> None:
    show_task_button(title, DownloadTask(data_set), translate("Download of {name}", name=data_set))


def show_task_button(title: str, task: Task, job_name: str, key: str | None = None) -> None:
    """Offer the host a task, unless it is under way."""
    visitor = get_visitor()
    is_active = any(job.request.task == task for job in list_queue(task.lane))
    if visitor.is_host and st.button(
        title, key, icon=":material/download:", disabled=is_active, wrap=True
    ):
        submit_transfer(job_name, task)
        st.rerun()


def show_transfers(*task_types: type) -> None:
    """Show the visitor's jobs of these types, until they dismiss them."""
    with st.container():
        for job in list_jobs(get_visitor().workspace):
            if isinstance(job.request.task, task_types):
                with st.container(border=True):
                    _show_transfer(job)


def _show_transfer(job: Job) -> None:
    state, task, title = job.read_state(), job.request.task, escape_markdown(job.request.name)
    is_active = state.status in ACTIVE_STATUSES
    if is_active:
        st.fragment(_show_progress, run_every=POLL_SECONDS)(job)
    elif state.status != "done":
        st.error(f"{title}: {format_error(state.cause or state.status)}")
    elif isinstance(task, ImportTask):
        st.success(f"Imported as {escape_markdown(state.model)}.")
    else:
        st.success(translate("{title}: done.", title=title))
    with st.container(horizontal=True):
        if state.status == "done" and isinstance(task, ExportTask):
            name, read = f"{Path(task.model).name}.onnx", (job.directory / EXPORT_FILE).read_bytes
            show_file_button("Save the ONNX file", read, name, f"file-{job.id}")
        action = translate("Cancel") if is_active else translate("Dismiss")
        st.button(action, f"delete-{job.id}", on_click=delete_job, args=(job,))


def _show_progress(job: Job) -> None:
    if (status := job.read_state().status) not in ACTIVE_STATUSES:
        st.rerun()
    event = ([{"doing": status, "fraction": 0.0}, *job.read_events()])[-1]
    text = escape_markdown(f"{job.request.name}: {event['doing']}")
    st.progress(min(cast(float, event["fraction"]), 1.0), text)
