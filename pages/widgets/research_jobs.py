"""Choosing a data set, starting a job on it, and following that job."""

import io
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import streamlit as st

from core.data.layouts import read_layout
from core.data.public_sets import list_local_sets
from core.errors import LeafLensError
from core.io.archives import MAX_ARCHIVE_BYTES, extract_archive
from core.io.escaping import escape_markdown, get_unique_path, sanitize_filename
from core.jobs.job import Job, list_jobs
from core.jobs.records import ACTIVE_STATUSES
from core.jobs.scheduler import cancel_job, delete_job, list_queue, resume_job, submit_job
from core.jobs.tasks import Task
from core.server import limits

from .callbacks import toast_errors
from .lifecycle import format_error
from .session import Upload, bind, bind_value, get_session
from .visitor import check_job_limit, get_visitor

POLL_SECONDS = 1.5
COPY_DIRECTORY = "photos"
ZIP_SOURCE, SESSION_SOURCE = "A zip", "The Diagnose page's photos"


@dataclass(frozen=True)
class DataChoice:
    title: str
    path: str = COPY_DIRECTORY
    """Absolute, or relative to the job's directory."""
    write_copy: Callable[[Path], object] = lambda directory: None
    """Puts the photos in a directory, if they are not on this computer yet."""


def select_data(needs_labels: bool) -> DataChoice | None:
    session, form = get_session(), get_session().research
    local = {f"The set {d.name}": d for d in list_local_sets()} if get_visitor().is_host else {}
    sources = [ZIP_SOURCE, *[SESSION_SOURCE] * (bool(session.photos) and not needs_labels), *local]
    form.source = form.source if form.source in sources else ZIP_SOURCE
    source = st.selectbox("Photos", sources, width=400, **bind(form, "source", "research-source"))
    if source in local:
        return DataChoice(local[source].name, str(local[source]))
    if source == SESSION_SOURCE:
        uploads = [state.upload for state in session.photos]
        return DataChoice("My photos", write_copy=partial(_write_uploads, uploads))
    title = "A zip of class folders" if needs_labels else "A zip of photos"
    st.file_uploader(title, "zip", key="research-zip", on_change=_store_archive)
    if not (archive := form.archive):
        return None
    st.caption(f"Using {escape_markdown(archive[0])}.")
    return DataChoice(Path(archive[0]).stem, write_copy=partial(_extract, archive[1]))


def show_start_button(
    title: str, data: DataChoice | None, create_task: Callable[[str], Task]
) -> None:
    """create_task: gets the path of the photos."""

    def submit(data: DataChoice) -> None:
        check_job_limit()
        task, session = create_task(data.path), get_session()

        def write_inputs(directory: Path) -> None:
            data.write_copy(directory / COPY_DIRECTORY)

        start = partial(submit_job, data.title, task, get_visitor().workspace, write_inputs)
        session.research.job_id = session.debounce("research", (data.title, task), start).id

    st.button(title, type="primary", disabled=not data, on_click=toast_errors(submit), args=(data,))


def show_jobs(
    task_type: type, show_results: Callable[[Job], None], has_partial_results: bool = False
) -> None:
    """Show one of the visitor's jobs of this type: the chosen one, or else the newest."""
    own = list_jobs(get_visitor().workspace)
    if not (jobs := {job.id: job for job in own if isinstance(job.request.task, task_type)}):
        return
    form = get_session().research
    job = jobs.get(form.job_id) or next(iter(jobs.values()))
    state = job.read_state()
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            binding = bind_value("research-job", job.id, partial(setattr, form, "job_id"))
            st.selectbox("Job", jobs, 0, lambda key: _format_title(jobs[key]), width=400, **binding)
            if state.status in ACTIVE_STATUSES:
                st.button("Cancel", on_click=cancel_job, args=(job,))
            else:
                if state.status != "done":
                    st.button("Resume", on_click=toast_errors(resume_job), args=(job,))
                with st.popover("Delete job", key=f"delete-{job.id}"):
                    st.button("Delete it and its results", on_click=delete_job, args=(job,))
        if state.status in ACTIVE_STATUSES:
            st.fragment(_show_progress, run_every=POLL_SECONDS)(job)
        elif state.status != "done":
            cause = state.cause.replace(f"{job.directory / COPY_DIRECTORY}", job.request.name)
            st.error(format_error(cause or "It was cancelled."))
        if state.status == "done" or has_partial_results:
            show_results(job)


def _show_progress(job: Job) -> None:
    if (status := job.read_state().status) not in ACTIVE_STATUSES:
        st.rerun()
    queue = list_queue(job.request.task.lane) if status == "queued" else []
    if job in queue[1:]:
        st.progress(0.0, f"Waiting for your turn: number {queue.index(job)} in the queue.")
    else:
        event = [{"doing": "Starting", "fraction": 0.0}, *job.read_events()][-1]
        st.progress(min(float(event["fraction"]), 1.0), str(event["doing"]))  # type: ignore[arg-type]


def _format_title(job: Job) -> str:
    started = time.strftime("%d %b %H:%M:%S", time.localtime(job.request.created))
    return f"{job.request.name}, {started}"


def _store_archive() -> None:
    file = st.session_state["research-zip"]
    get_session().research.archive = (file.name, file.getvalue()) if file else None


def _extract(content: bytes, directory: Path) -> None:
    is_host = get_visitor().is_host
    directory.mkdir()
    extract_archive(
        io.BytesIO(content), directory, MAX_ARCHIVE_BYTES if is_host else limits.UNPACKED_BYTES
    )
    if not is_host and len(read_layout(directory).entries) > limits.JOB_PHOTOS:
        raise LeafLensError(f"In a workshop, a job takes up to {limits.JOB_PHOTOS:,} photos.")


def _write_uploads(uploads: list[Upload], directory: Path) -> None:
    for upload in uploads:
        content = (
            upload.content if isinstance(upload.content, bytes) else upload.content.read_bytes()
        )
        name = sanitize_filename(upload.name)
        # A walk finds photos by their suffix, which an example's or a camera's name may lack.
        get_unique_path(directory / (name if Path(name).suffix else f"{name}.jpg")).write_bytes(
            content
        )
