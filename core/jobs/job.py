"""A job's directory: `job.json`, `state.json`, `work/` (events and checkpoint), and its inputs."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import psutil
from msgspec import Struct

from ..errors import LeafLensError
from ..models.config import Model
from ..models.reader import read_model
from ..models.store import get_models_directory
from ..system.atomic import write_atomically
from ..system.paths import get_home_directory
from ..training.events import EVENTS_FILE, Event, read_events
from .migration import migrate_request, migrate_state
from .records import ACTIVE_STATUSES, JOB_FORMAT, JobRequest, JobState

LOG_FILE = "log.txt"


@dataclass(frozen=True)
class Job:
    directory: Path
    request: JobRequest

    @property
    def id(self) -> str:
        return self.directory.name

    @property
    def workspace(self) -> Path:
        return self.directory.parents[1]

    @property
    def work_directory(self) -> Path:
        return self.directory / "work"

    def read_events(self) -> list[Event]:
        return read_events(self.work_directory / EVENTS_FILE)

    def read_state(self) -> JobState:
        """Return the state. An active job without a process has failed."""
        state = self.read_stored_state()
        if state.status not in ACTIVE_STATUSES or find_process(state):
            return state
        if (latest := self.read_stored_state()) != state:  # It ended in between.
            return latest
        cause = "Its process was killed, for instance by a restart or for lack of memory."
        return msgspec.structs.replace(state, status="failed", cause=cause)

    def read_stored_state(self) -> JobState:
        try:
            state = msgspec.json.decode((self.directory / "state.json").read_bytes(), type=JobState)
        except (OSError, ValueError, msgspec.DecodeError):
            return JobState("failed", cause="Its state was not saved.")
        return migrate_state(state, self.workspace) if self.request.format == 1 else state

    def write_state(self, state: JobState) -> None:
        write_atomically(self.directory / "state.json", msgspec.json.encode(state))

    def find_model(self) -> Model | None:
        """Return the model that the job added, unless it has been deleted or replaced."""
        state = self.read_state()
        with suppress(LeafLensError):
            model = read_model(get_models_directory(self.workspace) / state.model)
            return model if model.version == state.version else None
        return None


class _FormatHeader(Struct):
    format: int


def read_job(directory: Path) -> Job:
    try:
        content = (directory / "job.json").read_bytes()
        version = msgspec.json.decode(content, type=_FormatHeader).format
        if version == 1:
            return Job(directory, migrate_request(content))
        if version != JOB_FORMAT:
            raise ValueError(f"it has format {version}; this release reads 1 to {JOB_FORMAT}")
        return Job(directory, msgspec.json.decode(content, type=JobRequest))
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise LeafLensError(f"The job {directory.name} cannot be read ({error}).") from error


def list_jobs(workspace: Path | None = None) -> list[Job]:
    """Return the readable jobs of a workspace, newest first."""
    jobs = []
    for directory in (workspace or get_home_directory()).glob("jobs/[!.]*"):
        with suppress(LeafLensError):
            jobs.append(read_job(directory))
    return sorted(jobs, key=lambda job: -job.request.created)


def find_process(state: JobState) -> psutil.Process | None:
    """Return the job's process, if it is alive."""
    if state.process:
        with suppress(psutil.Error):
            process = psutil.Process(state.process[0])
            if abs(process.create_time() - state.process[1]) < 2 and process.status() != "zombie":
                return process
    return None
