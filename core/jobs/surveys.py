"""Starting and restarting the job that adds a survey's waiting photos."""

from filelock import FileLock

from ..surveys.database import Survey
from ..surveys.inbox import count_waiting_photos
from ..system.paths import create_home_directory
from .job import Job, list_jobs
from .records import ACTIVE_STATUSES
from .scheduler import delete_job, submit_job
from .tasks import SurveyTask


def ensure_survey_job(survey: Survey) -> str | None:
    """Start a job if photos wait and none is active, as after a kill. If the last one failed by
    itself, return its cause instead: it would only fail again."""
    with FileLock(create_home_directory() / "survey-jobs.lock"):
        jobs, is_waiting = _list_survey_jobs(survey), count_waiting_photos(survey) > 0
        if any(job.read_state().status in ACTIVE_STATUSES for job in jobs):
            return None
        for job in jobs:
            if is_waiting and (state := job.read_stored_state()).status == "failed":
                return state.cause
            delete_job(job)
        if is_waiting:
            submit_job(survey.name, SurveyTask(survey.name), survey.directory.parents[1])
    return None


def delete_survey_jobs(survey: Survey) -> None:
    for job in _list_survey_jobs(survey):
        delete_job(job)


def _list_survey_jobs(survey: Survey) -> list[Job]:
    jobs = list_jobs(survey.directory.parents[1])
    return [job for job in jobs if job.request.task == SurveyTask(survey.name)]
