import json
import shutil

import psutil
import pytest

from core import Settings
from core.data.dataset import read_dataset
from core.errors import LeafLensError
from core.jobs import worker
from core.jobs.job import list_jobs, read_job
from core.jobs.records import ACTIVE_STATUSES
from core.jobs.scheduler import cancel_job, list_queue, prepare_training, resume_job, submit_job
from core.jobs.tasks import ImportTask, TrainTask
from core.models.reader import read_model
from core.models.sharing import pack_model
from core.models.store import find_model
from core.training.checkpoints import load_checkpoint
from core.training.events import select_series
from core.training.identity import compute_run_ids
from core.training.pipeline import build_starting_network, train
from core.training.settings import make_plan
from tests.support.fixtures import FORMAT_1, FORMAT_2, wait_until

FINISHED, UNFINISHED = (path.name for path in sorted(FORMAT_1.glob("jobs/*")))


def wait_for_end(job):
    wait_until(lambda: job.read_state().status not in ACTIVE_STATUSES)
    return job.read_state()


@pytest.fixture
def submit(home, tiny, synthetic_set):
    jobs = []

    def submit(epochs, workspace=None):
        settings = Settings(start=str(tiny.directory), epochs=epochs)
        jobs.append(submit_job("tiny", TrainTask(str(synthetic_set), settings), workspace))
        return jobs[-1]

    yield submit
    for job in jobs:
        cancel_job(job)


@pytest.mark.parametrize(
    ("version", "is_offered"), [(None, True), ("d12f67a76eb2", True), ("of-another", False)]
)
def test_a_finished_format_1_job_offers_its_own_model(home, version, is_offered):
    shutil.copytree(FORMAT_1, home, dirs_exist_ok=True)
    path = home / "jobs" / FINISHED / "state.json"
    if version:
        path.write_text(json.dumps(json.loads(path.read_bytes()) | {"version": version}))
    job = read_job(path.parent)
    assert job.find_model() == (find_model("tiny") if is_offered else None)
    assert job.read_state().summary.metrics == find_model("tiny").config.metrics["validation"]
    assert job.request.task.settings.branches == ("hog",)
    assert select_series(job.read_events(), "epoch")[-1]["shares"] == {"hog": 1}


def test_a_finished_format_2_job_offers_its_model(home):
    shutil.copytree(FORMAT_2, home, dirs_exist_ok=True)
    models = [job.find_model() for job in list_jobs()]
    assert [model.name for model in models if model] == ["stored"]


@pytest.mark.parametrize("fixtures", [FORMAT_1, FORMAT_2])
def test_an_unfinished_job_resumes_from_its_checkpoint(home, fixtures):
    shutil.copytree(fixtures, home, dirs_exist_ok=True)
    (job,) = (job for job in list_jobs() if job.read_state().status == "failed")
    event_count, events = len(job.read_events()), []

    def stop_after_an_epoch(event):
        if event["kind"] == "epoch":
            events.append(event)
            raise KeyboardInterrupt

    task = job.request.task
    with pytest.raises(KeyboardInterrupt):
        data = job.directory / task.data
        train(data, home / "out", task.settings, stop_after_an_epoch, job.work_directory)
    assert events[0]["epoch"] > 20
    dataset, plan = read_dataset(data), make_plan(task.settings)
    path = fixtures / "jobs" / job.id / "work" / "checkpoint.safetensors"
    weights = load_checkpoint(path, compute_run_ids(plan, dataset), plan.branches).weights
    assert set(weights) == {
        f"network.{key}" for key in build_starting_network(plan, 3).state_dict()
    }
    lines = (job.work_directory / "events.jsonl").read_text("utf-8").splitlines()
    assert len(list(map(json.loads, lines))) > event_count


def test_a_killed_job_fails_resumes_and_overwrites_nothing(submit, home, tiny):
    shutil.copytree(tiny.directory, home / "models" / "tiny")
    job = submit(epochs=350)
    wait_until((job.work_directory / "checkpoint.safetensors").exists)
    psutil.Process(job.read_state().process[0]).kill()
    assert "killed" in wait_for_end(job).cause
    event_count = len(job.read_events())
    prepare_training()
    standby_ids = {child.pid for child in psutil.Process().children()}
    resume_job(job)
    assert job.read_state().process[0] in standby_ids
    assert (wait_for_end(job).status, job.find_model().name) == ("done", "tiny-2")
    assert select_series(job.read_events()[event_count:], "epoch")[0]["epoch"] > 1
    assert read_model(home / "models" / "tiny").version == tiny.version
    assert not (home / "models" / "tiny-2" / "backbones").exists()


def test_the_queue_is_fair_and_bounded_and_an_import_passes_it(submit, home, tiny):
    first, second, third = (submit(10**5) for _ in range(3))
    with pytest.raises(LeafLensError, match="3 jobs in the queue"):
        submit(1)
    guest = submit(10**5, home / "visitors" / "guest")
    wait_until(lambda: first.read_state().status == "running")
    assert list_queue("compute") == [first, guest, second, third]
    assert list_jobs(guest.workspace) == [guest]
    cancel_job(first)
    wait_until(lambda: guest.read_state().status == "running")
    psutil.Process(guest.read_state().process[0]).suspend()
    statuses = [job.read_state().status for job in (first, second, third)]
    assert statuses == ["cancelled", "queued", "queued"]
    transfer = submit_job(
        "a", ImportTask("a.zip"), write_inputs=lambda d: (d / "a.zip").write_bytes(pack_model(tiny))
    )
    assert (wait_for_end(transfer).status, guest.read_state().status) == ("done", "running")
    assert transfer.find_model().version == tiny.version


@pytest.mark.skipif(not psutil.LINUX, reason="limits another process's file size")
def test_a_full_disk_is_named_as_the_cause(submit, home):
    job = submit(epochs=2000)
    limits = (worker.RESERVE_BYTES,) * 2
    psutil.Process(job.read_state().process[0]).rlimit(psutil.RLIMIT_FSIZE, limits)
    assert "disk is full" in wait_for_end(job).cause
    assert not list(home.glob("models/*"))
