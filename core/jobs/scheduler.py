"""Submitting, queueing and cancelling jobs. Each has its own process while it waits or runs."""

import os
import shutil
import subprocess
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import psutil
from filelock import FileLock

from ..system.atomic import get_temporary_path, stage_directory, write_atomically
from ..system.fair_queue import assign_round
from ..system.paths import create_home_directory, get_home_directory, list_workspaces
from ..system.processes import start_module
from ..training.settings import make_plan
from .job import LOG_FILE, Job, find_process, list_jobs
from .records import ACTIVE_STATUSES, JOB_FORMAT, JobRequest, JobState
from .standby import assign_standby_worker, start_standby_worker
from .tasks import Lane, StudyTask, Task, TrainTask

QUEUE_CAPACITY = 24
WORKSPACE_CAPACITY = 3
"""The most jobs of one lane that may wait or run: in all, and from one workspace."""


def list_queue(lane: Lane) -> list[Job]:
    """Return a lane's active jobs in execution order: the running one, then each workspace's
    first, then each workspace's second."""
    jobs = (job for workspace in list_workspaces() for job in list_jobs(workspace))
    states = [(job.read_state(), job) for job in jobs if job.request.task.lane == lane]
    states.sort(key=lambda pair: (pair[0].status != "running", pair[0].round, pair[0].queued))
    return [job for state, job in states if state.status in ACTIVE_STATUSES]


def lock_queue() -> FileLock:
    """Return the lock that is held while a job joins a queue, leaves it or starts running."""
    return FileLock(create_home_directory() / "queue.lock")


def submit_job(
    name: str,
    task: Task,
    workspace: Path | None = None,
    write_inputs: Callable[[Path], object] = lambda directory: None,
) -> Job:
    """Queue a job. `write_inputs` gets its directory, to put there the files that `task` names."""
    workspace = workspace or get_home_directory()
    if isinstance(task, TrainTask | StudyTask):
        make_plan(task.settings)
    _assign_round(workspace, task.lane)  # Raises before any input is written.
    directory = workspace / "jobs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
    with stage_directory(directory) as staging:
        write_inputs(staging)
        request = JobRequest(JOB_FORMAT, name, task, time.time())
        write_atomically(staging / "job.json", msgspec.json.encode(request))
    resume_job(job := Job(directory, request))
    return job


def resume_job(job: Job) -> None:
    """Queue a job that is new, failed or cancelled. Training continues from its checkpoint."""
    with lock_queue():
        if job.read_state().status not in ("failed", "cancelled"):
            return
        number = _assign_round(job.workspace, job.request.task.lane)
        is_training = isinstance(job.request.task, TrainTask)
        if not (child := assign_standby_worker(job.directory) if is_training else None):
            with (job.directory / LOG_FILE).open("ab") as log:
                output = {"stdout": log, "stderr": subprocess.STDOUT}
                child = start_module("jobs.worker", job.directory, **output, **_get_options())
        process = (child.pid, psutil.Process(child.pid).create_time())
        job.write_state(JobState("queued", time.time(), number, process))
        threading.Thread(target=child.wait, daemon=True).start()


def prepare_training() -> None:
    """Have a worker ready for the next training, unless a job is running or waiting."""
    if not list_queue(TrainTask.lane):
        start_standby_worker(**_get_options())


def cancel_job(job: Job) -> None:
    with lock_queue():
        if process := find_process(job.read_state()):
            with suppress(psutil.Error):
                tree = [process, *process.children(recursive=True)]
                for member in tree:
                    member.kill()
                psutil.wait_procs(tree, timeout=2)
        if job.read_stored_state().status in ACTIVE_STATUSES:
            job.write_state(JobState("cancelled"))


def delete_job(job: Job) -> None:
    """Remove a job with its inputs. A model or data set that it added stays."""
    cancel_job(job)
    with suppress(FileNotFoundError):
        shutil.rmtree(job.directory.rename(get_temporary_path(job.directory)), ignore_errors=True)


def _get_options() -> dict[str, Any]:
    """Not a new process session: Linux would give that half the CPU, whatever its priority."""
    detached = {"process_group": 0} if os.name == "posix" else {"creationflags": 0x08000200}
    return {"cwd": create_home_directory(), **detached}


def _assign_round(workspace: Path, lane: Lane) -> int:
    pending = [(job.workspace, job.read_state().round) for job in list_queue(lane)]
    return assign_round(pending, workspace, QUEUE_CAPACITY, WORKSPACE_CAPACITY, "jobs")
