"""Trying a newly trained model, on the page that trained it."""

import streamlit as st

from core.diagnosis.selection import resolve_models
from core.diagnosis.service import to_result
from core.models.config import Model

from .photo_input import show_camera, show_uploader
from .predictions import predict_photos
from .session import PhotoState, Upload, bind, get_session
from .verdicts import show_verdict


def show_trial(model: Model) -> None:
    def store_photo(uploads: list[Upload]) -> None:
        form.trial = PhotoState(uploads[-1])

    form, (left, right) = get_session().train, st.columns(2, gap="medium")
    with left:
        st.markdown("**Try it on a new photo**")
        if st.toggle("Camera", **bind(form, "is_trial_camera")):
            show_camera(store_photo, "trial")
        else:
            show_uploader("A photo to try", store_photo, True, "trial")
    if not form.trial:
        return
    with right:
        (predicted,) = predict_photos([form.trial], resolve_models(model), None)
        result = to_result(predicted.outcome, None)
        if predicted.preview:
            st.image(predicted.preview, alt="The photo to try", width=220)
        show_verdict(result)
