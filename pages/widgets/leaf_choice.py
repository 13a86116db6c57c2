"""The leaf that the Explain and Views pages show."""

import streamlit as st

from core.diagnosis.decision import rank_leaves
from core.diagnosis.leaves import read_view
from core.diagnosis.prediction import Prediction
from core.diagnosis.selection import ModelSet
from core.io.decoding import UnreadablePhoto
from core.io.photos import Photo

from .photo_input import select_source, show_photo_input
from .predictions import predict_photos
from .session import bind_value, get_session


def require_leaf(models: ModelSet, crop: str | None) -> tuple[str, Photo, Photo, Prediction]:
    """Return a key for the chosen leaf, its photo, its view and its prediction, with ways to choose
    another. Without a photo, stop the page."""
    state = get_session().current
    with st.expander("Choose a photo", expanded=state is None):
        select_source()
        show_photo_input()
    if state is None:
        st.stop()
    with st.container():
        (predicted,) = predict_photos([state], models, crop)
        if isinstance(predicted.outcome, UnreadablePhoto):
            raise predicted.outcome.copy_without_traceback()
        leaves = {leaf.box: leaf for leaf, _ in rank_leaves(predicted.outcome, crop)}
        leaf = leaves.get(state.selected_box) or next(iter(leaves.values()))
        if len(boxes := list(leaves)) > 1:
            st.pills(
                f"This photo has {len(boxes)} leaves, numbered as on the Diagnose page",
                range(len(boxes)),
                required=True,
                format_func=lambda index: f"Leaf {index + 1}",
                **bind_value(
                    "leaf",
                    boxes.index(leaf.box),
                    lambda i: setattr(state, "selected_box", boxes[i]),
                ),
            )
    key = f"{state.upload.key} {leaf.region}"
    photo = get_session().memoise("photo", state.upload.key, state.upload.read)
    return key, photo, get_session().memoise("view", key, lambda: read_view(photo, leaf)), leaf
