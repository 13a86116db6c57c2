"""The visitor at this page: identity, limits, and a fair share of the processor."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager

import streamlit as st

from core.errors import LeafLensError
from core.jobs.job import list_jobs
from core.jobs.records import ACTIVE_STATUSES
from core.jobs.tasks import ImportTask, TrainTask
from core.messages import translate
from core.models.config import Model
from core.models.store import list_models, list_shipped_models
from core.server import limits
from core.server.access import Visitor, identify_visitor
from core.server.class_set import find_room_model
from core.system.fair_queue import FairQueue

from .session import Upload, Value, get_session

ROOM_MODEL_TITLE = "Room: the shared model"
"""It stays when the host hands over a new model. No directory's name has a colon."""
HOST_PHOTO_LIMIT = 2000
HOST_UPLOAD_MB = 2000


def get_visitor() -> Visitor:
    return identify_visitor(st.context.cookies)


def list_visible_models() -> dict[str, Model]:
    """Return by title the shipped models, the visitor's own, and one that the room was handed."""
    visitor = get_visitor()
    models = {model.name: model for model in list_models(visitor.workspace)[0]}
    if not visitor.is_host and (handed := find_room_model()):
        models[ROOM_MODEL_TITLE] = handed
    return models


def find_model_title(model: Model) -> str:
    """Return the key of `model` in `list_visible_models`; if it is gone, that of Auto."""
    visible = list_visible_models().items()
    return next((title for title, x in visible if x.directory == model.directory), "")


@contextmanager
def wait_in_queue(queue: FairQueue) -> Iterator[None]:
    """Hold a slot of `queue`, showing the position while waiting."""
    notice = st.empty()

    def show_position(position: int) -> None:
        notice.info(
            translate("Waiting for your turn: number {position} in the queue.", position=position)
        )

    with queue.acquire(get_visitor().name, show_position):
        notice.empty()
        yield


def memoise_queued(
    slot: str, key: Hashable, queue: FairQueue, compute: Callable[[], Value]
) -> Value:
    """`Session.memoise` for work that waits in a queue. Its output has a placeholder on every
    run: if the elements below moved, an open expander would close."""

    def compute_queued() -> Value:
        with placeholder.container(), wait_in_queue(queue):
            return compute()

    placeholder = st.empty()
    result = get_session().memoise(slot, key, compute_queued)
    placeholder.empty()
    return result


def get_photo_limit() -> int:
    return HOST_PHOTO_LIMIT if get_visitor().is_host else limits.PHOTOS


def check_upload_limits(uploads: Sequence[Upload]) -> None:
    """Raise `LeafLensError` if `uploads` are too many, or too large, to hold in memory."""
    megabytes = HOST_UPLOAD_MB if get_visitor().is_host else limits.UNPACKED_BYTES // 10**6
    size = sum(len(upload.content) for upload in uploads if isinstance(upload.content, bytes))
    if len(uploads) > get_photo_limit() or size > megabytes * 10**6:
        raise LeafLensError(
            translate(
                "Nothing was added: this page holds {count} photos, or {megabytes} MB, at a time.",
                count=get_photo_limit(),
                megabytes=megabytes,
            )
        )


def check_job_limit() -> None:
    visitor = get_visitor()
    if not visitor.is_host and len(list_jobs(visitor.workspace)) >= limits.JOBS:
        raise LeafLensError(f"In a workshop you may keep {limits.JOBS} jobs. Delete one first.")


def check_model_limit() -> None:
    pending_count = sum(
        isinstance(job.request.task, TrainTask | ImportTask)
        and job.read_state().status in ACTIVE_STATUSES
        for job in list_jobs(get_visitor().workspace)
    )
    own_count = (
        len(list_models(get_visitor().workspace)[0]) - len(list_shipped_models()) + pending_count
    )
    if not get_visitor().is_host and own_count >= limits.MODELS:
        raise LeafLensError(
            f"In a workshop you may keep {limits.MODELS} models. Delete one on the Models page."
        )
