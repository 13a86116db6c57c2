"""A job's process: waits until it is first in its lane, runs the task, and stores the outcome."""

import gc
import math
import os
import sys
import time
import traceback
from pathlib import Path

import msgspec
import psutil

from ..data.public_sets import download_set
from ..errors import LeafLensError
from ..models.sharing import import_model
from ..models.store import choose_model_directory, find_model
from ..system.atomic import is_disk_full
from ..system.paths import get_data_directory
from ..system.progress import ProgressCallback
from ..system.threads import limit_openmp_spinning
from ..training.events import CHECKPOINT_FILE, EVENTS_FILE, write_events
from .job import LOG_FILE, Job, read_job
from .records import JobState
from .scheduler import list_queue, lock_queue
from .tasks import (
    EXPORT_FILE,
    DownloadTask,
    ExportTask,
    ImportTask,
    IndexTask,
    SurveyTask,
    TrainTask,
)

RESERVE_BYTES = 65536
"""Disk space that is released to store the failure when the disk is full."""
POLL_SECONDS = 2
PROGRESS_SECONDS = 0.5


def wait_until_first(job: Job) -> bool:
    """Mark the job as running once it is first in its lane. Return False if it left the queue."""
    while True:
        with lock_queue():
            state = job.read_state()
            if state.status != "queued" or not state.process:
                return False
            if list_queue(job.request.task.lane)[:1] == [job]:
                job.write_state(msgspec.structs.replace(state, status="running"))
                return True
        time.sleep(POLL_SECONDS)


def run_task(job: Job) -> JobState:
    """Run the job's task and return its final state."""
    task = job.request.task
    match task:
        case TrainTask():
            from ..training.pipeline import train  # Only now, so a waiting job takes little memory.

            directory = choose_model_directory(job.request.name, job.workspace)
            trained = train(
                job.directory / task.data,
                directory,
                task.settings,
                work_directory=job.work_directory,
                share_backbones=True,
            )
            assert trained is not None
            (job.work_directory / CHECKPOINT_FILE).unlink(missing_ok=True)
            version, summary = trained.model.version, trained.summary
            return JobState("done", model=directory.name, version=version, summary=summary)
        case ImportTask():
            try:
                model = import_model(job.directory / task.file, job.workspace)
            finally:
                (job.directory / task.file).unlink()
            return JobState("done", model=model.name, version=model.version)
        case ExportTask():
            from ..inference.export import export_model

            export_model(find_model(task.model), job.directory / EXPORT_FILE)
        case DownloadTask():
            download_set(task.data_set, _create_progress_writer(job))
        case SurveyTask():
            from ..surveys.database import open_survey
            from ..surveys.inbox import drain_inbox

            drain_inbox(open_survey(task.name, workspace=job.workspace))
        case IndexTask():
            from ..diagnosis.similar import build_index

            if task.data_set and not (get_data_directory() / task.data_set).exists():
                download_set(task.data_set, _create_progress_writer(job))
            build_index(_create_progress_writer(job))
        case _:
            from .research import run_research_task

            run_research_task(task, job, _create_progress_writer(job))
    return JobState("done")


def run_job(job: Job) -> None:
    reserve = job.directory / "reserve"
    try:
        reserve.write_bytes(os.urandom(RESERVE_BYTES))
        if not wait_until_first(job):
            return
        state = run_task(job)
    except Exception as error:  # Whatever it was, the page must be able to show it.
        reserve.unlink(missing_ok=True)
        job.write_state(JobState("failed", cause=describe_failure(error)))
        traceback.print_exc()
    else:
        job.write_state(state)
    finally:
        reserve.unlink(missing_ok=True)


def describe_failure(error: Exception) -> str:
    if is_disk_full(error):
        return "The disk is full. Free some space, then resume."
    return str(error) if isinstance(error, LeafLensError) else f"{type(error).__name__}: {error}"


def _create_progress_writer(job: Job) -> ProgressCallback:
    job.work_directory.mkdir(exist_ok=True)
    last_write = -math.inf

    def write_progress(step: str, fraction: float) -> None:
        nonlocal last_write
        if time.monotonic() - last_write >= PROGRESS_SECONDS:
            last_write = time.monotonic()
            event = {"kind": "stage", "doing": step, "fraction": fraction}
            write_events(job.work_directory / EVENTS_FILE, [event])

    return write_progress


def wait_for_job() -> Path:
    """Import what a training needs, and return the directory that then comes on standard input."""
    from ..training import pipeline  # noqa: F401

    gc.freeze()
    if not (path := sys.stdin.buffer.read()):  # The app has ended.
        sys.exit()
    directory = Path(os.fsdecode(path))
    with (directory / LOG_FILE).open("ab") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    return directory


if __name__ == "__main__":
    process = psutil.Process()  # Diagnoses have priority.
    process.nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", max(5, process.nice())))
    limit_openmp_spinning()
    run_job(read_job(Path(sys.argv[1]) if sys.argv[1:] else wait_for_job()))
