"""Predicting on the session's photos, in batches."""

from collections.abc import Hashable, Sequence
from functools import partial

import streamlit as st

from core.diagnosis.leaves import Scope, predict_photo
from core.diagnosis.selection import ModelSet
from core.io.decoding import UnreadablePhoto
from core.io.photos import encode_image, fit_size
from core.messages import translate
from core.server.queues import DIAGNOSIS_QUEUE
from core.system.threads import CPU_COUNT, map_ordered

from .session import PhotoState, PredictedUpload
from .visitor import wait_in_queue

PREVIEW_SIZE = 800


def predict_photos(
    states: Sequence[PhotoState], models: ModelSet, crop: str | None
) -> list[PredictedUpload]:
    """Return each photo's prediction, making those that are missing or stale. Batches are small,
    so that other visitors get in between, and a click that restarts the page loses little."""

    def get_key(state: PhotoState) -> Hashable:
        return models, models.select_model(crop), state.boxes

    stale, bar = [state for state in states if state.predicted_key != get_key(state)], st.empty()
    for start in range(0, len(stale), 4 * CPU_COUNT):
        batch = stale[start : start + 4 * CPU_COUNT]
        text = translate("Looking at the photos.")
        bar.progress(start / len(stale), f"{start} / {len(stale)}" if start else text)
        with wait_in_queue(DIAGNOSIS_QUEUE):
            results = map_ordered(partial(_predict_state, models, crop), batch)
            for state, predicted in zip(batch, results, strict=True):
                state.predicted, state.predicted_key = predicted, get_key(state)
    bar.empty()
    return [state.predicted for state in states if state.predicted]


def _predict_state(models: ModelSet, crop: str | None, state: PhotoState) -> PredictedUpload:
    try:
        photo = state.upload.read()
        prediction = predict_photo(photo, models, crop, Scope(boxes=state.boxes, outline=True))
    except UnreadablePhoto as error:
        return PredictedUpload(error.copy_without_traceback(), None)
    return PredictedUpload(
        prediction, encode_image(photo.image.resize(fit_size(photo.size, PREVIEW_SIZE)), quality=88)
    )
